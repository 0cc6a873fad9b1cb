"""Keeps a corpus's private state at its destination, encrypted under the signing key.

    archiver/private-state/v1
    <sha256 of the snapshot that the state belongs to>
    <sha256 of the head's snapshot that this one replaced, or - for the first>
    <the verifier key>
    <12 bytes of nonce><AES-256-GCM of the MessagePack contents, with the four lines as associated data>

Each snapshot has a file of its own, which is stored before the head names that snapshot. So the swap of the head
commits events and state together, and a host cannot pass off one snapshot's state as another's.
"""

import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from archiver.corpus.private_state import PrivateState
from archiver.errors import IntegrityFailure, InvalidInput
from archiver.format.canonical import digest
from archiver.format.documents import Head
from archiver.format.notes import SigningKey
from archiver.publish.destination.state import Destination
from archiver.reader.index.cache import cache_root
from archiver.reader.objects import read_head
from archiver.storage.store import STATE, ListableStore, ObjectTooLarge, ReadStore

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

FOLDER = f"{STATE}private/"
MAX_BYTES = 2**29

_PURPOSE = b"archiver/private-state/v1"
_HEADER = re.compile(rb"archiver/private-state/v1\n([0-9a-f]{64})\n([0-9a-f]{64}|-)\n([^\n]{1,400})\n")
_NONCE_BYTES = 12
_BLOCK_BYTES = 4096
"""The contents are padded to a multiple of this, so that the file's size does not show each new opt-out."""


class SealedState(msgspec.Struct, frozen=True, kw_only=True):
    """The contents of one file."""

    state: PrivateState
    replaced: str | None
    """The digest of the snapshot that was the head before this one."""
    attempt: int
    """The number of killed runs that had stored a state to replace the same head."""
    is_only_copy: bool
    """This is true once a run without a corpus file has continued the lineage, so that any such file is outdated."""


class StateFile(NamedTuple):
    key: str
    data: bytes


class WrongKey(InvalidInput):
    """The state is encrypted under a key that this run was not given."""


def key_of(head: Head) -> str:
    return f"{FOLDER}{head.snapshot.sha256}.bin"


def seal(contents: SealedState, head: Head, key: SigningKey) -> StateFile:
    header = _PURPOSE + f"\n{head.snapshot.sha256}\n{contents.replaced or '-'}\n{key.verifier_key}\n".encode()
    plain = msgspec.msgpack.encode(contents) + b"\x80"  # This byte marks where the padding begins.
    plain += bytes(-len(plain) % _BLOCK_BYTES)
    if len(plain) > MAX_BYTES - _BLOCK_BYTES:
        raise InvalidInput(
            f"The private state has {len(plain):,} bytes, but a destination keeps at most {MAX_BYTES:,}."
        )
    nonce = secrets.token_bytes(_NONCE_BYTES)
    return StateFile(key_of(head), header + nonce + _cipher(key).encrypt(nonce, plain, header))


def read_sealed(store: ReadStore, head: Head, keys: Sequence[SigningKey | None]) -> SealedState | None:
    """Returns the state of this head's snapshot, or None if the store has none."""
    try:
        data = store.get(key_of(head), MAX_BYTES)
    except ObjectTooLarge:
        raise _damaged(store, head) from None
    if data is None:
        return None
    if not (header := _HEADER.match(data)):
        if re.match(rb"archiver/private-state/v(?!1\n)[0-9]+\n", data):
            raise InvalidInput(f"{store.location} was written by a later version of archiver. Upgrade this one.")
        raise _damaged(store, head)
    owner = header[3].decode(errors="replace")
    if not (key := next((key for key in keys if key and key.verifier_key == owner), None)):
        raise WrongKey(
            f"The private state at {store.location} is encrypted under the key {owner}, which this run was not given. "
            "Give that key's file, or put its contents in ARCHIVER_KEY."
        )
    from cryptography.exceptions import InvalidTag

    nonce, ciphertext = data[header.end() :][:_NONCE_BYTES], data[header.end() + _NONCE_BYTES :]
    if header[1].decode() == head.snapshot.sha256 and len(nonce) == _NONCE_BYTES:
        with suppress(InvalidTag):
            plain = _cipher(key).decrypt(nonce, ciphertext, header[0])
            return msgspec.msgpack.decode(plain.rstrip(b"\0")[:-1], type=SealedState)
    raise _damaged(store, head)


def _cipher(key: SigningKey) -> "AESGCM":
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF

    return AESGCM(HKDF(SHA256(), 32, salt=None, info=_PURPOSE).derive(key.encode().encode()))


def _damaged(store: ReadStore, head: Head) -> IntegrityFailure:
    return IntegrityFailure(
        f"{store.location}: {key_of(head)} is not the private state that was stored with this snapshot. It is damaged, "
        "or the host has altered it. Put the right file back. If there is no copy, see docs/private-state.md."
    )


def outdated_files(store: ListableStore) -> list[str]:
    """Returns the files whose snapshots can never be the head again.

    A file that was made to replace the present head stays, because its run may only have stalled. The head is read
    after the listing, so the answer stays true however long this run stalls.
    """
    listed = [entry.key for entry in store.list(FOLDER)]
    head = read_head(store)
    return sorted(key for key in listed if key != key_of(head) and not _follows(store, key, head))


def uncommitted_files(destination: Destination) -> frozenset[str]:
    """Returns the files of runs that stored everything for the next snapshot, but have not swapped the head."""
    store, head, marker = destination.store, destination.head, destination.marker
    if not head or (marker.revision and all(former.snapshot != head.snapshot for former in marker.former)):
        return frozenset()  # No run has announced that it would replace this head.
    return frozenset(
        entry.key for entry in store.list(FOLDER) if entry.key != key_of(head) and _follows(store, entry.key, head)
    )


def _follows(store: ReadStore, key: str, head: Head) -> bool:
    start = store.get_range(key, 0, 1024)
    header = _HEADER.match(start.data) if start else None
    return bool(header and header[2].decode() == head.snapshot.sha256)


class Seen(msgspec.Struct, frozen=True):
    """The latest head that this machine has met at a destination. It shows a host that goes back to an older one."""

    head: Head
    used_lineages: list[str]


def last_seen(store: ListableStore) -> Seen | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_seen_file(store).read_bytes(), type=Seen)
    return None


def note_seen(store: ListableStore, head: Head, state: PrivateState) -> None:
    with suppress(OSError):  # Like the rest of the cache, this is optional.
        cache_root().mkdir(0o700, parents=True, exist_ok=True)
        _seen_file(store).write_bytes(msgspec.json.encode(Seen(head, state.used_lineages)))


def _seen_file(store: ListableStore) -> Path:
    return cache_root() / f"seen-{digest(store.address.encode(errors='surrogateescape'))[:32]}.json"
