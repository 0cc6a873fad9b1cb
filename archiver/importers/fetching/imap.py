"""Downloads the new mails of an IMAP mailbox over verified TLS. It changes nothing on the server, not even a flag."""

import base64
import imaplib
import os
import re
import ssl
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec

from archiver.errors import InvalidInput, NotFound, Unavailable
from archiver.importers.mail.mbox import MAX_MAIL_BYTES
from archiver.importers.sources import Fetched, SourceFile
from archiver.runtime.batches import batches
from archiver.runtime.progress import Progress

TIMEOUT_SECONDS = 60.0
_BATCH_BYTES = 16 * 2**20
_BATCH_MAILS = 200
_SET_ASIDE = {b"\\deleted", b"\\draft", b"$junk", b"junk"}
_UID = re.compile(rb"[( ]UID (\d+)")
_FLAGS = re.compile(rb"FLAGS \(([^)]*)\)")
_SIZE = re.compile(rb"RFC822\.SIZE (\d+)")
_ARRIVED = re.compile(rb'INTERNALDATE "([^"]*)"')


class _Position(msgspec.Struct):
    """A UID names one mail for as long as the mailbox keeps its UIDVALIDITY (RFC 9051, section 2.3.1.1)."""

    uid_validity: int = 0
    last_uid: int = 0
    set_aside: list[int] = []
    """These mails were marked as deleted, draft or spam. They are taken if they lose the mark."""
    rejected: list[int] = []


class _Address(NamedTuple):
    host: str
    port: int
    starts_with_tls: bool
    user: str
    mailbox: str
    label: str
    """This lacks the user's name, since the logs of a scheduled job may be public."""


class _Mail(NamedTuple):
    uid: int
    size: int
    arrived: int
    is_set_aside: bool


def fetch(url: str, position: bytes, folder: Path, password_env: str, progress: Progress) -> Fetched:
    address = _address(url, password_env)
    if not (password := os.environ.get(password_env)):
        raise InvalidInput(f"The password for {address.label} is missing. Put it into the variable {password_env}.")
    last = msgspec.msgpack.decode(position, type=_Position) if position else _Position()
    with _session(address, password) as server:
        uid_validity, next_uid = _examine(server, address)
        # A server that was restored from a backup may give out UIDs again without saying so.
        if uid_validity != last.uid_validity or 0 < next_uid <= last.last_uid:
            last = _Position(uid_validity)
        listed = _listed(server, last)
        wanted = [mail for mail in listed if not mail.is_set_aside]
        has_news = not {mail.uid for mail in wanted} <= set(last.rejected)
        files: dict[int, SourceFile] = {}
        for mail, data in _downloaded(server, wanted if has_news else []):
            # The file has the name that it would have in a Maildir, which tells the time of its arrival.
            path = folder / "cur" / f"{mail.arrived}.{mail.uid}"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(data)
            files[mail.uid] = SourceFile(f"{address.label}/;UID={mail.uid}", str(path))
            progress.step(f"Fetching {address.label}", len(files), len(wanted))

    def next_position(rejected: Set[str]) -> bytes:
        again = [mail.uid for mail in wanted if mail.uid not in files or files[mail.uid].label in rejected]
        set_aside = [mail.uid for mail in listed if mail.is_set_aside]
        last_uid = max([last.last_uid, *(mail.uid for mail in listed)])
        return msgspec.msgpack.encode(_Position(uid_validity, last_uid, set_aside, again))

    return Fetched(address.label, list(files.values()), has_news, is_remote=True, position=next_position)


def _address(url: str, password_env: str) -> _Address:
    example = "Write it like imaps://USER@HOST/INBOX."
    try:
        parts = urlsplit(url, allow_fragments=False)
        port = parts.port or (993 if parts.scheme == "imaps" else 143)
    except ValueError:
        raise InvalidInput(f"The IMAP address has no valid host and port. {example}") from None
    if parts.password is not None:
        raise InvalidInput(f"The IMAP address holds a password. Put that into the variable {password_env} instead.")
    user, mailbox = unquote(parts.username or ""), unquote(parts.path.strip("/")) or "INBOX"
    if not (parts.hostname and user and user.isprintable()) or parts.query:
        raise InvalidInput(f"The IMAP address needs a user and a host, and takes no query. {example}")
    label = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/{mailbox}"
    return _Address(parts.hostname, port, parts.scheme == "imaps", user, mailbox, label)


@contextmanager
def _session(address: _Address, password: str) -> Iterator[imaplib.IMAP4]:
    context = ssl.create_default_context()
    try:
        server = (
            imaplib.IMAP4_SSL(address.host, address.port, ssl_context=context, timeout=TIMEOUT_SECONDS)
            if address.starts_with_tls
            else imaplib.IMAP4(address.host, address.port, TIMEOUT_SECONDS)
        )
        try:
            if not address.starts_with_tls:
                server.starttls(context)  # This fails if the server does not offer TLS.
            _log_in(server, address, password)
            yield server
            with suppress(imaplib.IMAP4.error, OSError):
                server.logout()
        finally:
            with suppress(OSError):
                server.shutdown()
    except ssl.SSLCertVerificationError as error:
        raise Unavailable(
            f"The certificate of {address.label} is not trusted: {error.verify_message.rstrip('.')}. No password was "
            "sent. If the server has its own authority, name that authority's certificate in SSL_CERT_FILE."
        ) from None
    except (imaplib.IMAP4.error, OSError, UnicodeError) as error:
        raise Unavailable(f"Cannot read {address.label}: {_in_words(error)}. Nothing was taken from it.") from None


def _log_in(server: imaplib.IMAP4, address: _Address, password: str) -> None:
    try:
        # LOGIN can carry only printable ASCII, but some servers know nothing else.
        if "AUTH=PLAIN" in server.capabilities or not re.fullmatch("[ -~]+", address.user + password):
            server.authenticate("PLAIN", lambda challenge: f"\0{address.user}\0{password}".encode())
        else:
            server.login(_quoted(address.user), password)
    except imaplib.IMAP4.abort:
        raise
    except imaplib.IMAP4.error as error:
        answer = _in_words(error).replace(password, "[password]")
        raise Unavailable(f"{address.label} refused the login: {answer}. Check the user and the password.") from None


def _examine(server: imaplib.IMAP4, address: _Address) -> tuple[int, int]:
    """Open the mailbox read-only. Return its UIDVALIDITY, and its next UID or 0."""
    status, answer = server.select(_quoted(_in_modified_utf7(address.mailbox)), readonly=True)
    if status != "OK":
        text = (answer[0] or b"").decode(errors="replace").rstrip(".")
        is_passing = any(code in text for code in ("[UNAVAILABLE]", "[INUSE]", "[SERVERBUG]"))
        raise (Unavailable if is_passing else NotFound)(f"Cannot open {address.label}: {text}.")
    uid_validity, next_uid = (server.response(name)[1][-1] or b"" for name in ("UIDVALIDITY", "UIDNEXT"))
    if not uid_validity.isdigit():
        raise imaplib.IMAP4.error("the server gives no UIDVALIDITY")
    return int(uid_validity), int(next_uid) if next_uid.isdigit() else 0


def _listed(server: imaplib.IMAP4, last: _Position) -> list[_Mail]:
    """List the mails that are new, or that the last run did not take."""
    if server.response("EXISTS")[1][-1] == b"0":
        return []
    open_uids = {*last.set_aside, *last.rejected}
    mails = {}
    for line in _fetched(server, f"{min(open_uids, default=last.last_uid + 1)}:*", "FLAGS INTERNALDATE RFC822.SIZE"):
        uid, flags, size, arrived = (pattern.search(line) for pattern in (_UID, _FLAGS, _SIZE, _ARRIVED))
        # The range N:* includes the last mail even if its UID is below N. Lines without a size only announce flags.
        if uid and size and (int(uid[1]) > last.last_uid or int(uid[1]) in open_uids):
            time = parsedate_tz(arrived[1].decode("latin-1").strip()) if arrived else None
            is_set_aside = bool(flags and _SET_ASIDE.intersection(flags[1].lower().split()))
            mails[int(uid[1])] = _Mail(int(uid[1]), int(size[1]), mktime_tz(time) if time else 0, is_set_aside)
    return sorted(mails.values())


def _downloaded(server: imaplib.IMAP4, mails: list[_Mail]) -> Iterator[tuple[_Mail, bytes]]:
    """Give each mail's bytes, up to one past the limit, which is enough for the reader to reject it."""
    for some in batches(mails, lambda mail: max(mail.size, _BATCH_BYTES // _BATCH_MAILS), _BATCH_BYTES):
        batch = {mail.uid: mail for mail in some}
        answers = _fetched(server, ",".join(map(str, batch)), f"BODY.PEEK[]<0.{MAX_MAIL_BYTES + 1}>")
        # A server may name the UID before the mail or after it.
        for answer, after in zip(answers, [*answers[1:], b""], strict=False):
            uid = isinstance(answer, tuple) and _UID.search(answer[0] + (after if isinstance(after, bytes) else b""))
            if uid and (mail := batch.pop(int(uid[1]), None)):
                yield mail, answer[1]
        if batch:
            raise imaplib.IMAP4.error(f"the mail with UID {min(batch)} was listed but not sent; run again")


def _fetched(server: imaplib.IMAP4, uids: str, items: str) -> list[Any]:
    status, answers = server.uid("FETCH", uids, f"(UID {items})")
    if status != "OK":
        raise imaplib.IMAP4.error(answers[-1])
    return [answer for answer in answers if answer]


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _in_modified_utf7(name: str) -> str:
    """Spell a mailbox's name as RFC 3501, section 5.1.3, asks."""

    def encoded(run: re.Match[str]) -> str:
        return "&" + base64.b64encode(run[0].encode("utf-16-be"), b"+,").decode().rstrip("=") + "-"

    return re.sub("[^ -~]+", encoded, name.replace("&", "&-"))


def _in_words(error: Exception) -> str:
    text = error.args[0].decode(errors="replace") if error.args and isinstance(error.args[0], bytes) else str(error)
    return text[:300].rstrip(".")
