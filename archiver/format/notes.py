"""Encodes and decodes signed notes and their Ed25519 keys, as C2SP's signed-note and Go's sumdb/note define them.

    note          TEXT "\\n" ("— " NAME " " base64(KEYID SIGNATURE) "\\n")+
    verifier key  NAME "+" hex(KEYID) "+" base64(01 PUBLIC)
    signing key   "PRIVATE+KEY+" NAME "+" hex(KEYID) "+" base64(01 SEED)

`cryptography` is imported where it is used, so that an unsigned archive does not pay for loading it.
"""

import re
from base64 import b64decode, b64encode
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from archiver.format.fields import Malformed

MAX_NOTE_BYTES = 2**16
MAX_SIGNATURES = 100
MAX_NAME_BYTES = 256
PRIVATE_PREFIX = "PRIVATE+KEY+"

_ED25519 = b"\x01"
_NAME = r"[^\s+\x00-\x1f\ud800-\udfff]+"
_KEY = re.compile(rf"({_NAME})\+([0-9a-f]{{8}})\+(A[Q-Za-f][A-Za-z0-9+/]{{42}})")
"""The first two characters of the base64 spell the byte 01."""
_SIGNATURE = re.compile(rf"— ({_NAME}) ([A-Za-z0-9+/=]{{8,}})")


class Signature(NamedTuple):
    name: str
    key_id: bytes
    value: bytes

    @property
    def fingerprint(self) -> str:
        """This is the start of the signer's verifier key. Anyone can claim it; only that key can check the claim."""
        return f"{self.name}+{self.key_id.hex()}"


class Note(NamedTuple):
    text: str
    signatures: tuple[Signature, ...]


def encode_note(note: Note) -> bytes:
    lines = (f"— {one.name} {b64encode(one.key_id + one.value).decode()}\n" for one in note.signatures)
    return f"{note.text}\n{''.join(lines)}".encode()


def decode_note(data: bytes) -> Note:
    """Inverts `encode_note`. It checks no signature."""
    with suppress(ValueError):
        text, blank_line, block = data.decode().rpartition("\n\n")
        lines = [_SIGNATURE.fullmatch(line) for line in block.removesuffix("\n").split("\n")]
        decoded = [(line[1], b64decode(line[2], validate=True)) for line in lines if line]
        note = Note(f"{text}\n", tuple(Signature(name, value[:4], value[4:]) for name, value in decoded))
        is_within_limits = len(data) <= MAX_NOTE_BYTES and len(lines) <= MAX_SIGNATURES
        has_values = all(signature.value for signature in note.signatures)
        if blank_line and decoded and has_values and is_within_limits and encode_note(note) == data:
            return note
    raise Malformed("is not a signed note")


def fingerprint_of(verifier_key: str) -> str:
    """Returns `NAME+KEYID`."""
    return "+".join(verifier_key.split("+")[:2])


def check_verifier_key(text: str) -> str:
    """Returns the text if it is a verifier key. The error does not repeat it, because it may be a secret."""
    _public_bytes(text)
    return text


def is_signed_by(note: Note, verifier_key: str) -> bool:
    """Returns False if the note has no signature line of this key. Raises `Malformed` if it has a wrong one."""
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    public, fingerprint = Ed25519PublicKey.from_public_bytes(_public_bytes(verifier_key)), fingerprint_of(verifier_key)
    claimed = [signature for signature in note.signatures if signature.fingerprint == fingerprint]
    try:
        for signature in claimed:
            public.verify(signature.value, note.text.encode())
    except InvalidSignature:
        raise Malformed(f"the signature of {fingerprint} is wrong") from None
    return bool(claimed)


class SigningKey:
    """A private key. Only `encode` shows the secret."""

    def __init__(self, name: str, seed: bytes) -> None:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        if not re.fullmatch(_NAME, name) or len(name.encode()) > MAX_NAME_BYTES:
            raise Malformed(f"a key's name has 1 to {MAX_NAME_BYTES} bytes, and no space, control character or +")
        self._name = name
        self._private = Ed25519PrivateKey.from_private_bytes(seed)
        public = self._private.public_key().public_bytes_raw()
        self._key_id = _key_id(name, public)
        self.verifier_key = self._spelled(public)

    @classmethod
    def decode(cls, text: str) -> "SigningKey":
        if text.startswith(PRIVATE_PREFIX) and (found := _KEY.fullmatch(text.removeprefix(PRIVATE_PREFIX))):
            key = cls(found[1], b64decode(found[3])[1:])
            if key._key_id.hex() == found[2]:
                return key
        raise Malformed("is not a signing key")

    def encode(self) -> str:
        return PRIVATE_PREFIX + self._spelled(self._private.private_bytes_raw())

    def sign(self, text: str) -> Signature:
        return Signature(self._name, self._key_id, self._private.sign(text.encode()))

    def _spelled(self, key: bytes) -> str:
        return f"{self._name}+{self._key_id.hex()}+{b64encode(_ED25519 + key).decode()}"


def _key_id(name: str, public: bytes) -> bytes:
    return sha256(name.encode() + b"\n" + _ED25519 + public).digest()[:4]


def _public_bytes(verifier_key: str) -> bytes:
    if found := _KEY.fullmatch(verifier_key):
        public = b64decode(found[3])[1:]
        if _key_id(found[1], public).hex() == found[2]:
            return public
    raise Malformed("expected a verifier key, NAME+KEYID+BASE64, as `archiver key` prints it")
