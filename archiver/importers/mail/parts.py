"""Turns a mail's MIME tree into one body, which has its text, its patches, and a note for each thing left out."""

import binascii
import re
from contextlib import suppress
from dataclasses import replace
from email.message import Message
from itertools import count
from typing import Literal

from archiver.format.events import ContentType
from archiver.importers.diffs import diff_spans
from archiver.importers.drafts import Choices, Rejected, attachment_note
from archiver.importers.mail import embedded, headers, invitations, mime, tnef
from archiver.importers.mail.charsets import decode
from archiver.importers.mail.flowed import unflowed
from archiver.importers.mail.pieces import Allowance, Piece, as_markdown, best_version, joined, without_repeats
from archiver.importers.markdown import split_at_diffs

MAX_TEXT_BYTES = 2**26
MAX_UNWRAPPED_PARTS = 8
"""Each signed part or `winmail.dat` is read anew, with limits of its own, so a mail may have only a few."""

_PATCH_TYPES = {"x-patch", "x-diff", "patch", "diff"}
_PATCH_START = re.compile(rb"diff -|Index: |--- [^\n]++\n\+\+\+ |From [0-9a-f]{40} ")
_CALENDAR_TYPES = {"text/calendar", "text/x-vcalendar", "application/ics"}
# These are text in name only: cards and reports that list people and their addresses.
_RECORD_TYPES = {"vcard", "x-vcard", "directory", "calendar", "x-vcalendar", "rfc822-headers", "rtf"}
_RECORD_FILES = (".vcf", ".vcard", ".ics", ".eml", ".mbox")
_META_CHARSET = re.compile(rb"<meta [^<>]{0,200}?charset=[\"']?([\w-]++)", re.IGNORECASE)
_NO_ARCHIVE = re.compile(r"\s*x-no-?archive:[ \t]*yes", re.IGNORECASE)


def asks_not_to_be_archived(mail: Message, text: str) -> bool:
    """A mail asks by a header, or by the first line of its text, for senders who cannot set one."""
    for name in ("x-no-archive", "x-noarchive", "archive", "x-archive"):
        for value in mail.get_all(name, []) if name in mail else ():
            says_no = re.split(r"\W", value.strip(' \t\r\n"').lower())[0] == "no"
            if says_no != name.startswith("x-no"):  # "Archive: no" asks, and "X-No-Archive: no" does not.
                return True
    return bool(_NO_ARCHIVE.match(text, 0, 200))


class Body:
    text: str
    content_type: ContentType
    attachments: int
    """The number of notes on attachments in the text."""
    files: list[tuple[str, bytes]]
    """The name and bytes of each of those, apart from enclosed mails that ask not to be archived."""
    unused: str
    """The text that the mail holds but the body does not show as it stands."""

    def __init__(self, mail: Message, choices: Choices, guesses: list[str]) -> None:
        self._choices = choices
        self._guesses = guesses
        self._unused: list[str] = []
        self._allowance = Allowance()
        self._text_bytes = self._lines = 0
        self._notes, self._unwrapped = count(1), count(1)
        pieces = without_repeats(self._pieces(mail, 0))
        first = next((piece for piece in pieces if piece.has_words), None)
        if first is None and not any(piece.kind == "patch" for piece in pieces):
            pieces = self._with_text_from_attachment(pieces)
            first = next((piece for piece in pieces if piece.has_words), None)
        self.unused = "\n\n".join(self._unused)
        self.attachments = sum(piece.kind == "note" for piece in pieces)
        self.files = [piece.attachment for piece in pieces if piece.attachment]
        # A list's plain footer after an HTML text does not make the mail a plain one.
        if first is not None and first.kind == "html":
            self.content_type, self.text = "text/markdown", as_markdown(pieces)
        else:
            self.content_type, self.text = "text/plain", joined(pieces)

    def _pieces(self, part: Message, depth: int) -> list[Piece]:
        mime.check_depth(depth)
        if not part.is_multipart():
            return self._leaf(part, depth)
        children = [child for child in part.get_payload() if isinstance(child, Message)]
        if part.get_content_maintype() == "message":
            return self._enclosure(part, children, depth)
        versions = [self._pieces(child, depth + 1) for child in children]
        if part.get_content_type() == "multipart/alternative" and versions:
            return self._one_version(children, versions)
        return [piece for version in versions for piece in version]

    def _one_version(self, parts: list[Message], versions: list[list[Piece]]) -> list[Piece]:
        """Apple Mail and others put the attachments into the HTML version only, so those of all versions are kept."""
        chosen = best_version(versions)
        pieces = list(chosen)
        shown = {(piece.source, piece.attachment) for piece in chosen}
        for part, version in zip(parts, versions, strict=True):
            if version is chosen:
                continue
            self._unused += [piece.source for piece in version if piece.kind == "plain" and not piece.is_extra]
            if part.get_content_maintype() != "text" or self._name(part) or part.get_content_subtype() in _PATCH_TYPES:
                pieces += [one for one in version if one.is_extra and (one.source, one.attachment) not in shown]
        return pieces

    def _enclosure(self, part: Message, children: list[Message], depth: int) -> list[Piece]:
        """An enclosed mail is part of the text where it is inline, as in a digest."""
        is_mail = part.get_content_type() in ("message/rfc822", "message/global") and bool(children)
        is_encoded = part.get("content-transfer-encoding", "").strip().lower() == "base64"
        is_inline = is_mail and part.get_content_disposition() != "attachment" and not is_encoded
        pieces = self._pieces(children[0], depth + 1) if is_inline else []
        is_private = (
            is_mail
            and not self._choices.include_no_archive
            and asks_not_to_be_archived(children[0], pieces[0].plain if pieces else "")
        )
        if is_inline and not is_private:
            return [replace(piece, is_extra=True) for piece in (self._heading(children[0]), *pieces)]
        note = self._note(self._name(part) or part.get_content_type(), _serialised(children, is_encoded))
        return [replace(note, attachment=None) if is_private else note]

    def _heading(self, enclosed: Message) -> Piece:
        lines = {
            "From": headers.author(enclosed, self._guesses),
            "Date": headers.field(enclosed, "date", self._guesses),
            "Subject": headers.field(enclosed, "subject", self._guesses),
        }
        shown = [f"{name}: {value}" for name, value in lines.items() if value]
        return Piece("heading", "\n".join(["[Enclosed message]", *shown]))

    def _leaf(self, part: Message, depth: int) -> list[Piece]:
        data = payload if isinstance(payload := part.get_payload(decode=True), bytes) else b""
        content_type, name, charset = part.get_content_type(), self._name(part), part.get_content_charset()
        kind, _, subtype = content_type.partition("/")
        is_attached = bool(depth or name) and part.get_content_disposition() == "attachment"
        # A multipart whose boundary is missing has its text as its payload, unless it has parts that cannot be cut.
        is_text = kind == "text" or (kind == "multipart" and not re.search(rb"(?im)^content-\w+(?:-\w+)?:", data))
        is_shown = is_text and not (is_attached or subtype in _RECORD_TYPES or name.lower().endswith(_RECORD_FILES))
        is_patch = subtype in _PATCH_TYPES or name.lower().endswith((".patch", ".diff"))
        if (is_patch or (not is_shown and _starts_like_patch(data))) and b"\0" not in data:
            text = self._decoded(data, charset)
            # MIME sends text with CRLF line ends. The line ends of any other type are the file's own.
            return [Piece("patch", _with_plain_newlines(text) if kind == "text" else text, is_extra=True)]
        if is_shown:
            pieces = self._html(data, charset) if subtype == "html" else self._plain(part, data, charset)
            return [replace(piece, is_extra=True) for piece in pieces] if name and depth else pieces
        if content_type in _CALENDAR_TYPES and not is_attached and (invitation := self._invitation(data, charset)):
            return invitation
        if subtype in ("pkcs7-mime", "x-pkcs7-mime") or name.lower() == "smime.p7m":
            if next(self._unwrapped) <= MAX_UNWRAPPED_PARTS and (signed := _signed_content(data)):
                return self._pieces(mime.parse(signed), depth + 1)
        elif data.startswith(tnef.SIGNATURE) and next(self._unwrapped) <= MAX_UNWRAPPED_PARTS:
            with suppress(tnef.Unreadable):
                return self._winmail(tnef.read(data, self._guesses))
        return [self._note(name or content_type, data)]

    def _plain(self, part: Message, data: bytes, charset: str | None) -> list[Piece]:
        pieces = self._split("plain", data, charset)
        if "flowed" in part.get("content-type", "").lower():
            deletes_spaces = str(part.get_param("delsp", "")).lower() == "yes"
            return [one if one.is_extra else Piece("plain", unflowed(one.source, deletes_spaces)) for one in pieces]
        return pieces

    def _html(self, data: bytes, charset: str | None) -> list[Piece]:
        if charset is None and (declared := _META_CHARSET.search(data, 0, 4096)):
            charset = declared[1].decode()
        whole = self._text("html", data, charset)
        self._unused.append(whole.source)
        # An encoded file stands in the text that the HTML shows, or a script has appended it to the markup.
        if embedded.may_hold_files(data):
            with suppress(Rejected):
                if len(pieces := self._split("plain", whole.plain.encode(errors="replace"), "utf-8")) > 1:
                    return pieces
            return self._split("html", data, charset)
        return [whole]

    def _split(self, kind: Literal["plain", "html"], data: bytes, charset: str | None) -> list[Piece]:
        """Gives the stretches of a text, and a note for each encoded file between them."""
        pieces = []
        for found in embedded.split_at_files(data):
            if isinstance(found, embedded.EmbeddedFile):
                self._unused.append(decode(found.source, charset, []))
                pieces.append(self._note(_without_folders(decode(found.name, charset, self._guesses)), found.data))
            else:
                pieces.append(self._text(kind, found, charset))
        return pieces

    def _text(self, kind: Literal["plain", "html"], data: bytes, charset: str | None) -> Piece:
        return Piece(kind, _with_plain_newlines(self._decoded(data, charset)), allowance=self._allowance)

    def _invitation(self, data: bytes, charset: str | None) -> list[Piece]:
        description = invitations.describe(self._decoded(data, charset))
        return [Piece("plain", description, may_repeat=True)] if description else []

    def _winmail(self, contents: tnef.Contents) -> list[Piece]:
        pieces = [self._note(_without_folders(name), data) for name, data in contents.files]
        if contents.html:
            return [replace(one, may_repeat=True) for one in self._html(contents.html.encode(), "utf-8")] + pieces
        text = self._decoded(contents.plain.encode(), "utf-8")
        if not pieces and not text.strip():
            raise tnef.Unreadable
        return [Piece("plain", _with_plain_newlines(text), may_repeat=True), *pieces]

    def _with_text_from_attachment(self, pieces: list[Piece]) -> list[Piece]:
        """Finds the text of a mail that has none inline. HyperKitty turns every HTML part into `attachment.html`."""
        for index, piece in enumerate(pieces):
            name, data = piece.attachment or ("", b"")
            if name in ("attachment.html", "attachment.htm"):
                return [*pieces[:index], *self._html(data, None), *pieces[index + 1 :]]
            if data.startswith(b"BEGIN:VCALENDAR") and (invitation := self._invitation(data, None)):
                return [*invitation, *pieces]
        return pieces

    def _decoded(self, data: bytes, charset: str | None) -> str:
        self._text_bytes += len(data)
        if self._text_bytes > MAX_TEXT_BYTES:
            raise Rejected(f"its text parts have more than {MAX_TEXT_BYTES:,} bytes")
        text = decode(data, charset, self._guesses)
        self._lines += text.count("\n")
        if self._lines > mime.MAX_LINES:
            raise Rejected(f"it has more than {mime.MAX_LINES:,} lines")
        return text

    def _name(self, part: Message) -> str:
        if "name" not in (part.get("content-type", "") + part.get("content-disposition", "")).lower():
            return ""
        name = part.get_filename() or ""
        if re.search("[\udc80-\udcff]", name):
            name = decode(name.encode("utf-8", "surrogateescape"), None, self._guesses)
        return _without_folders(headers.decode_words(name, self._guesses))

    def _note(self, name: str, data: bytes) -> Piece:
        mime.check_part_count(next(self._notes))
        return Piece("note", attachment_note(name, len(data)), is_extra=True, attachment=(name, data))


def _without_folders(name: str) -> str:
    """Some mailers send the whole path, with the sender's account in it. Japanese Windows writes ¥ for a backslash."""
    return re.split(r"[/\\]|(?<=:)¥.*¥", name)[-1]


def _starts_like_patch(data: bytes) -> bool:
    return bool(_PATCH_START.match(data)) and bool(diff_spans(data[: 2**16].decode("latin-1")))


def _with_plain_newlines(text: str) -> str:
    """Turns CRLF into LF, except in a diff whose first line ends in LF: there the CRs belong to the file."""
    if "\r" not in text:
        return text
    return "".join(
        stretch if is_diff and not stretch.partition("\n")[0].endswith("\r") else stretch.replace("\r\n", "\n")
        for stretch, is_diff in split_at_diffs(text)
    )


def _signed_content(data: bytes) -> bytes | None:
    """Gives the mail within an opaque S/MIME signature, which is not checked. Encrypted mail gives None."""
    from asn1crypto.cms import ContentInfo

    with suppress(ValueError, TypeError, KeyError, RecursionError):
        wrapper = ContentInfo.load(data)
        if wrapper["content_type"].native == "signed_data":
            content = wrapper["content"]["encap_content_info"]["content"].native
            # A signed file that is no mail has no MIME header.
            if isinstance(content, bytes) and re.match(rb"[!-9;-~]++:|\r?\n", content):
                return content.replace(b"\r\n", b"\n") if content.partition(b"\n")[0].endswith(b"\r") else content
    return None


def _serialised(enclosed: list[Message], is_base64: bool) -> bytes:
    data = b"".join(part.as_bytes() for part in enclosed)
    with suppress(binascii.Error):
        return binascii.a2b_base64(data) if is_base64 else data
    return data
