"""Turns a mail's MIME tree into one body, which has its text, its patches, and a mark for each attached file."""

import binascii
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from email.message import Message
from itertools import count
from typing import Literal

from archiver.format.attachments import MAX_ATTACHMENT_BYTES
from archiver.format.events import ContentType
from archiver.importers.diffs import diff_spans
from archiver.importers.drafts import AttachedFile, Choices, Rejected, attachment_mark
from archiver.importers.mail import (
    embedded,
    file_types,
    headers,
    invitations,
    mime,
    scrubbed,
    senders,
    tnef,
    unpublished,
)
from archiver.importers.mail.charsets import decode
from archiver.importers.mail.comparable import without_footers
from archiver.importers.mail.flowed import unflowed
from archiver.importers.mail.pieces import (
    Allowance,
    Piece,
    as_markdown,
    best_version,
    ended_diff,
    joined,
    says_more,
    without_repeats,
)
from archiver.importers.markdown import split_at_diffs

MAX_TEXT_BYTES = 2**26
MAX_SHOWN_PATCH_BYTES = 2**21
MAX_UNWRAPPED_PARTS = 8
"""Each signed part or `winmail.dat` is read anew, with limits of its own, so a mail may have only a few."""

_CALENDAR_TYPES = {"text/calendar", "text/x-vcalendar", "application/ics"}
# These are text in name only: cards and reports that list people and their addresses.
_RECORD_TYPES = {"vcard", "x-vcard", "directory", "calendar", "x-vcalendar", "rfc822-headers", "rtf"}
_RECORD_FILES = (".vcf", ".vcard", ".ics", ".eml", ".mbox")
_META_CHARSET = re.compile(rb"<meta [^<>]{0,200}?charset=[\"']?([\w-]++)", re.IGNORECASE)
_DATA_URL = re.compile(r"""src=["']?data:(image/[\w.+-]{1,40});base64,([A-Za-z0-9+/=\s]++)""", re.IGNORECASE)
_ABSENT = AttachedFile("", None)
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
    files: list[AttachedFile]
    """The attachments, for each of which the text has a mark."""
    is_ascii: bool
    """Whether the text, apart from its marks, and the names of the attachments are all in ASCII."""
    unused: str
    """The text that the mail holds but the body does not show as it stands."""

    def __init__(self, mail: Message, choices: Choices, guesses: list[str], saved: Iterable[AttachedFile] = ()) -> None:
        """`saved` has the files that Mailman took out of the mail, each with its path as its name."""
        self._saved = {file.name: file for file in saved}
        self._choices = choices
        self._guesses = guesses
        self._unused: list[str] = []
        self._allowance = Allowance()
        self._text_bytes = self._lines = 0
        self._notes, self._unwrapped = count(1), count(1)
        pieces = self._pieces(mail, 0)
        pieces = without_repeats(self._with_scrubbed_parts(pieces) if choices.attachments else pieces)
        first = next((piece for piece in pieces if piece.has_words), None)
        if first is None and not any(piece.kind == "patch" for piece in pieces):
            pieces = self._with_text_from_attachment(pieces)
            first = next((piece for piece in pieces if piece.has_words), None)
        self.unused = "\n\n".join(self._unused)
        self.files = [piece.attachment for piece in pieces if piece.attachment]
        self.is_ascii = all((one.attachment.name if one.attachment else one.source).isascii() for one in pieces)
        marks = map(attachment_mark, count())
        pieces = [replace(piece, source=next(marks)) if piece.attachment else piece for piece in pieces]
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
            if (
                part.get_content_maintype() != "text"
                or self._name(part)
                or part.get_content_subtype() in file_types.PATCH_TYPES
            ):
                pieces += [one for one in version if one.is_extra and (one.source, one.attachment) not in shown]
            elif part.get_content_subtype() == "html":
                pieces += [
                    one for one in version if one.attachment and one.attachment.declared_type.startswith("image/")
                ]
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
        data = _serialised(children, is_encoded)
        return [self._note(self._name(part), data, part.get_content_type())]

    def _heading(self, enclosed: Message) -> Piece:
        lines = {
            "From": senders.sender_of(enclosed, self._guesses).public(),
            "Date": headers.field(enclosed, "date", self._guesses),
            "Subject": headers.field(enclosed, "subject", self._guesses),
        }
        shown = [f"{name}: {value}" for name, value in lines.items() if value]
        return Piece("heading", "\n".join(["[Enclosed message]", *shown]))

    def _leaf(self, part: Message, depth: int) -> list[Piece]:
        data, name, charset = mime.content_of(part), self._name(part), part.get_content_charset()
        content_type = file_types.true_type(part.get_content_type(), data, name, charset, depth)
        if content_type == "text/calendar" and part.get_content_type() != content_type:
            self._unused.append(decode(data, charset, []))  # Version 0.1 showed it, and stored such a body.
        kind, _, subtype = content_type.partition("/")
        is_attached = bool(depth or name) and part.get_content_disposition() == "attachment"
        # A multipart whose boundary is missing has its text as its payload, unless it has parts that cannot be cut.
        is_text = kind == "text" or (kind == "multipart" and not re.search(rb"(?im)^content-\w+(?:-\w+)?:", data))
        is_shown = is_text and not (is_attached or subtype in _RECORD_TYPES or name.lower().endswith(_RECORD_FILES))
        if is_shown and not (file_types.is_named_as_patch(name, content_type) and b"\0" not in data):
            pieces = self._html(data, charset) if subtype == "html" else self._plain(part, data, charset)
            return [replace(piece, is_extra=True) for piece in pieces] if name and depth else pieces
        if content_type in _CALENDAR_TYPES and not is_attached and (invitation := self._invitation(data, charset)):
            return invitation
        return self._file(name, data, content_type, charset, depth)

    def _file(self, name: str, data: bytes, content_type: str, charset: str | None, depth: int) -> list[Piece]:
        """Gives the note for a file. A patch is also shown, and a wrapper gives way to what it holds."""
        if (
            file_types.is_named_as_patch(name, content_type) or file_types.starts_like_patch(data)
        ) and b"\0" not in data:
            return self._patch(name, data, content_type, charset, depth)
        if content_type.endswith("pkcs7-mime") or name.lower() == "smime.p7m":
            if next(self._unwrapped) <= MAX_UNWRAPPED_PARTS and (signed := _signed_content(data)):
                return self._pieces(mime.parse(signed), depth + 1)
            return [self._note(name, data, content_type, withheld=unpublished.CRYPTOGRAPHY)]
        return self._opened_winmail(data) or [self._note(name, data, content_type)]

    def _opened_winmail(self, data: bytes) -> list[Piece]:
        if data.startswith(tnef.SIGNATURE) and next(self._unwrapped) <= MAX_UNWRAPPED_PARTS:
            with suppress(tnef.Unreadable):
                return self._winmail(tnef.read(data, self._guesses))
        return []

    def _patch(self, name: str, data: bytes, content_type: str, charset: str | None, depth: int) -> list[Piece]:
        if self._choices.attachments and len(data) > MAX_SHOWN_PATCH_BYTES:
            return [self._note(name or "attachment.patch", data, content_type)]
        text = self._decoded(data, charset)
        # MIME sends text with CRLF line ends. The line ends of any other type are the file's own.
        if content_type.startswith("text/"):
            text, data = _with_plain_newlines(text), _with_plain_newlines(data.decode("latin-1")).encode("latin-1")
        shown = Piece("patch", text, is_extra=True)
        if not self._choices.attachments or not (name or depth):
            return [shown]
        whole = ended_diff(data.decode("latin-1")).encode("latin-1")
        return [self._note(name or "attachment.patch", whole, content_type), shown]

    def _with_scrubbed_parts(self, pieces: list[Piece]) -> list[Piece]:
        """Puts back what Mailman took out of the mail. Signatures and the HTML version of the text are only noise."""
        found: list[Piece | scrubbed.ScrubNote] = []
        for piece in pieces:
            stretches = list(scrubbed.split_at_notes(piece.source)) if piece.kind == "plain" else [""]
            split = (replace(piece, source=one) if isinstance(one, str) else one for one in stretches)
            found += split if len(stretches) > 1 else [piece]
        if len(found) == len(pieces):
            return pieces
        # Each file is taken once, however many notes name it.
        notes = {
            one.path: one for one in found if isinstance(one, scrubbed.ScrubNote) and not one.is_signature
        }.values()
        mime.check_part_count(len(notes))
        restored = {note: self._scrubbed_part(note) for note in notes if note.content_type != "text/html"}
        text = without_footers(joined([piece for piece in _flattened(found, restored) if piece.has_words]))
        restored |= {note: self._scrubbed_html(note, text) for note in notes if note not in restored}
        return _flattened(found, restored)

    def _scrubbed_part(self, note: scrubbed.ScrubNote) -> list[Piece]:
        name = _without_folders(note.name)
        saved = self._saved.get(note.path, _ABSENT)
        if (saved.size or 0) > MAX_ATTACHMENT_BYTES:
            return [self._note(name, saved.data, note.content_type, size=saved.size)]
        if (data := saved.data) is None:
            # The URL is all that is left of the file, and may still lead to it.
            missing = self._note(name, None, note.content_type, size=note.size)
            return [missing, Piece("heading", f"<{note.url}>", is_extra=True)] if note.url else [missing]
        if note.content_type == "text/plain" and not name and b"\0" not in data:
            return self._split("plain", data, None)  # Mailman also takes out inline text that names no charset.
        return self._file(name, data, note.content_type, None, 1)

    def _scrubbed_html(self, note: scrubbed.ScrubNote, text: str) -> list[Piece]:
        """The HTML is the text of a mail that has no other, and an attachment only if it says something else."""
        if (data := self._saved.get(note.path, _ABSENT).data) is None:
            return [] if text.strip() else self._scrubbed_part(note)
        data = scrubbed.original_html(data)
        pieces = self._html(data, None)
        if not text.strip():
            return pieces
        with suppress(Rejected):
            if not any(says_more(piece, text) for piece in pieces if piece.kind == "html"):
                return [piece for piece in pieces if piece.attachment]
        return [self._note("", data, note.content_type)]

    def _plain(self, part: Message, data: bytes, charset: str | None) -> list[Piece]:
        pieces = self._split("plain", data, charset)
        if "flowed" in part.get("content-type", "").lower():
            deletes_spaces = str(part.get_param("delsp", "")).lower() == "yes"
            return [
                one if one.is_extra else replace(one, source=unflowed(one.source, deletes_spaces)) for one in pieces
            ]
        if self._choices.attachments and len(pieces) == 1 and (exact := _diff_outside_utf8(data)):
            # The body is converted to UTF-8, in which the diff no longer fits its files.
            prose, *diff = re.split(r"(?m)^(?=diff --git )", pieces[0].source, maxsplit=1)
            return [Piece("plain", prose), self._note("attachment.patch", exact), Piece("plain", "".join(diff))]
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
        return [whole, *self._pasted_images(whole.source)]

    def _pasted_images(self, html: str) -> list[Piece]:
        """Some programs put a pasted image into the HTML itself, and not into a part of its own."""
        pieces = []
        for content_type, encoded in dict.fromkeys(_DATA_URL.findall(html)) if self._choices.attachments else ():
            with suppress(binascii.Error):
                pieces.append(self._note("", binascii.a2b_base64(encoded), content_type.lower()))
        return pieces

    def _split(self, kind: Literal["plain", "html"], data: bytes, charset: str | None) -> list[Piece]:
        """Gives the stretches of a text, and a note for each encoded file between them."""
        pieces = []
        for found in embedded.split_at_files(data):
            if isinstance(found, embedded.EmbeddedFile):
                self._unused.append(decode(found.source, charset, []))
                name = _without_folders(decode(found.name, charset, self._guesses))
                withheld = "" if found.is_decoded else unpublished.NOT_DECODED
                # Exchange uuencodes its winmail.dat into a mail that is not MIME.
                pieces += self._opened_winmail(found.data) or [self._note(name, found.data, withheld=withheld)]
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
            file = piece.attachment
            name, data = (file.name, file.data or b"") if file and not file.withheld else ("", b"")
            if name in ("attachment.html", "attachment.htm") and data:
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

    def _note(
        self, name: str, data: bytes | None, content_type: str = "", withheld: str = "", size: int | None = None
    ) -> Piece:
        mime.check_part_count(next(self._notes))
        if not name and content_type:
            name = file_types.name_for(content_type) if self._choices.attachments else content_type
        withheld = withheld or unpublished.why_withheld(data or b"", content_type)
        size = len(data) if size is None and data is not None else size
        return Piece("note", "", is_extra=True, attachment=AttachedFile(name, data, size, content_type, withheld))


def _flattened(found: list[Piece | scrubbed.ScrubNote], restored: dict[scrubbed.ScrubNote, list[Piece]]) -> list[Piece]:
    unplaced = dict(restored)
    return [piece for one in found for piece in ([one] if isinstance(one, Piece) else unplaced.pop(one, []))]


def _without_folders(name: str) -> str:
    """Some mailers send the whole path, with the sender's account in it. Japanese Windows writes ¥ for a backslash."""
    return re.split(r"[/\\]|(?<=:)¥.*¥", name)[-1]


def _diff_outside_utf8(data: bytes) -> bytes | None:
    """Gives the bytes of the diff that git wrote into a text, if they are not UTF-8."""
    if data.isascii() or (start := (b"\n" + data).find(b"\ndiff --git ")) < 0:
        return None
    text = _with_plain_newlines(data[start:].decode("latin-1"))
    diff = ended_diff(text[: max((end for _, end in diff_spans(text)), default=0)]).encode("latin-1")
    return diff if diff.decode(errors="replace").encode() != diff else None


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
