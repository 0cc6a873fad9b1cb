"""Tells mail from other files, and splits an mbox of any dialect into its mails.

Writers escape "From " in bodies unevenly or not at all, so a line is a separator only where headers follow it and it
has a date, or is Netscape's "From -" or Thunderbird's bare "From ", or has one word and follows a blank line.
A Content-Length that ends exactly at a separator overrules those within it.
"""

import re
from collections.abc import Iterator
from typing import IO, NamedTuple
from zlib import crc32

from archiver.importers.files import DAMAGE, RecordStart
from archiver.importers.mail.line_ends import FIELD, LineEnds, starts_with_cr

MAX_MAIL_BYTES = 128 * 2**20

_CHUNK = 2**20
_LOOKAHEAD = 32768
_DATED = rb"[^\n]{0,500}?\d:\d\d[^\n]{0,60}"
_TWO_FIELDS = rb"(?=%b[^\n]{0,2000}\n(?:[ \t]|%b))" % (FIELD, FIELD)
_MAIL_FIELD = rb"(?i:from|date|subject|to|message-id|received|return-path|mime-version|content-type)[ \t]?:"
_HEADERS = rb"(?=(?:(?:%b|[ \t]|>From )[^\n]{0,2000}\n){0,60}?%b)" % (FIELD, _MAIL_FIELD)
_SEPARATOR = re.compile(
    rb"\nFrom (?:%b\n|-?[ \t\r]*\n|(?:(?<=\n\nFrom )|(?<=\n\r\nFrom ))\S{0,200}[ \t\r]*\n%b)%b"
    % (_DATED, _TWO_FIELDS, _HEADERS)
)
_FIRST_LINE = re.compile(rb"\s*+From [^\n]{0,600}\n(?=%b|>From )" % FIELD)
# `git format-patch` writes this date into each separator. Within a list's mbox, it is a patch that someone pasted.
_PATCH_DATE = b" Mon Sep 17 00:00:00 2001"
_OF_PATCHES = b"patches "
_BLANK_LINE = re.compile(rb"\n\r?\n")
_CONTENT_LENGTH = re.compile(rb"\n(?i:content-length):[ \t]*(\d{1,10})[ \t\r]*\n")
_BOUNDARY = re.compile(rb'(?im)^content-type:[ \t]*multipart/(?:[^\n]|\n[ \t])*?boundary=(?:"([^"\n]+)"|([^\s;"]+))')
_BEGUN = re.compile(
    rb"\n\r?\n(From [^\n]{1,500} \w{3} \w{3} +\d\d? \d\d:\d\d[^\n]*+(?:\n(?:%b|[ \t])[^\n]*+)*+(?:\n[\w-]*+)?)\Z"
    % FIELD
)
_IN_HEADERS = "ends within its headers"
_ESCAPED = re.compile(rb"\n>(?=>*+From )")
_HEADER_BLOCK = re.compile(rb"(?:%b[^\n]*+\n(?:[ \t][^\n]*+\n)*+)++" % FIELD)


class MboxEntry(NamedTuple):
    line: int
    separator: bytes
    mail: bytes | None
    """This is None if the mail is longer than `MAX_MAIL_BYTES`."""
    has_own_time: bool = False
    """Whether its separator's time differs from its neighbours'. Some programs write one time for all mails."""
    unfinished: str | None = None
    """For the last mail, the sign that its writer has not finished it, if there is one."""
    start: RecordStart | None = None
    """Where `split_mbox` can begin, to give this mail and all later ones just as it does now."""


def is_mail(head: bytes) -> bool:
    block = _HEADER_BLOCK.match(head.lstrip() + b"\n")
    names = set(re.findall(rb"^[\w-]+", block[0].lower(), re.MULTILINE)) if block else set()
    telling = {b"from", b"message-id", b"received", b"return-path", b"mime-version", b"content-type", b"delivered-to"}
    return bool(names & telling) or {b"subject", b"to"} <= names


def is_mbox(head: bytes) -> bool:
    """Recognises an mbox, even one that starts in the middle of a mail."""
    starts = _FIRST_LINE.match(head) or starts_with_cr(head) or _BEGUN.match(b"\n\n" + head)
    return bool(starts or (not is_mail(head) and _SEPARATOR.search(head)))


def split_mbox(stream: IO[bytes], start: RecordStart | None = None) -> Iterator[MboxEntry]:
    """Gives each mail of an mbox. Text before the first separator comes as an entry with an empty `separator`."""
    window = _Window(stream)
    if start:
        offset, line, before = stream.seek(start.offset), start.line, start.state.removeprefix(_OF_PATCHES)
        separator, of_patches = stream.readline(), start.state.startswith(_OF_PATCHES)
    else:
        window.reach(_LOOKAHEAD)
        offset, line, before, separator = 0, 1, _time_digest(b""), b""
        if first := _FIRST_LINE.match(window.data):
            separator = first[0].lstrip()
            offset, line = first.end() - len(separator), first[0].count(b"\n")
            del window.data[: first.end()]
        of_patches = _PATCH_DATE in separator
    own = _time_digest(separator)
    while True:
        searched = max(0, _declared_end(window) - 1)
        dropped_bytes, dropped_lines, too_long = 0, 0, False
        while True:
            match = _SEPARATOR.search(window.data, searched)
            if match and not of_patches and _PATCH_DATE in match[0]:
                searched = match.end() - 1
            elif window.ended or (match and match.start() + _LOOKAHEAD <= len(window.data)):
                break
            else:
                searched = max(searched, len(window.data) - _LOOKAHEAD)
                if searched > MAX_MAIL_BYTES:
                    too_long = True
                    dropped_bytes += searched
                    dropped_lines += window.data.count(b"\n", 0, searched)
                    del window.data[:searched]
                    searched = 0
                window.reach(len(window.data) + 1)
        end = match.start() + 1 if match else len(window.data)
        mail = bytes(window.data[:end])
        following = bytes(match[0][1:]) if match else b""
        after = _time_digest(following)
        if not match and window.damage:
            raise window.damage
        if separator or too_long or mail.strip():
            too_long = too_long or len(mail) > MAX_MAIL_BYTES
            # The separator of the next mail, or a part of it, may be all that has been written of that one.
            begun = None if match or too_long or of_patches else _BEGUN.search(mail, max(0, len(mail) - _LOOKAHEAD))
            whole = mail[: begun.start(1)] if begun else mail
            unescaped = _ESCAPED.sub(b"\n", whole) if b">From " in whole else whole
            has_own_time = own not in (before, after)
            unfinished = None if match or begun or too_long else _sign_of_cut(mail)
            can_resume = separator and not window.line_ends.has_translated
            here = RecordStart(offset, line, _OF_PATCHES * of_patches + before) if can_resume else None
            yield MboxEntry(line, separator, None if too_long else unescaped, has_own_time, unfinished, here)
            if begun:
                yield MboxEntry(line + 1 + whole.count(b"\n"), begun[1], b"", unfinished=_IN_HEADERS)
        if not match:
            return
        offset += len(separator) + dropped_bytes + len(mail)
        line += bool(separator) + dropped_lines + mail.count(b"\n")
        separator, before, own = following, own, after
        del window.data[: match.end()]


def _time_digest(separator: bytes) -> bytes:
    """Returns a digest of the separator's time. A short separator ends in an address, which no cursor may hold."""
    return b"%08x" % crc32(separator.strip()[-24:])


def _sign_of_cut(mail: bytes) -> str | None:
    blank = _BLANK_LINE.search(mail)
    if not blank:
        return _IN_HEADERS if not mail.endswith(b"\n") or _HEADER_BLOCK.fullmatch(mail) else None
    head, size = mail[: blank.start() + 1], len(mail) - blank.end()
    if boundary := _BOUNDARY.search(head):
        delimiter = b"--" + (boundary[1] or boundary[2])
        if delimiter + b"--" in mail:
            return None
        # Some archives keep the header of a multipart mail above its plain text.
        if delimiter in mail or not size:
            return "lacks the end of its last MIME part"
    if not mail.endswith(b"\n"):
        return "ends in the middle of a line"
    if mail.endswith((b"\n\n", b"\n\r\n")) and size:
        return None
    if mail.rstrip().endswith(b"=") and b"quoted-printable" in head.lower():
        return "ends in the middle of a line"
    if b"text/html" in head.lower() and b"<html" in mail.lower() and b"</html" not in mail.lower():
        return "lacks the end of its HTML"
    declared = _CONTENT_LENGTH.search(b"\n" + head)
    # The length may have been counted with CRLF.
    if declared and int(declared[1]) > size + mail.count(b"\n", blank.end()):
        return "is shorter than its Content-Length"
    return None if size else "has no text yet"


class _Window:
    """The part of a stream that has been read and not yet split."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._read = getattr(stream, "read1", stream.read) if hasattr(stream, "peek") else stream.read
        self.data = bytearray()
        self.ended = False
        self.damage: Exception | None = None
        """A reading error is held back until the whole mails before it have been given out."""
        self.line_ends = LineEnds()

    def reach(self, length: int) -> None:
        while len(self.data) < length and not self.ended:
            try:
                chunk = self._read(_CHUNK)
            except DAMAGE as error:
                chunk, self.damage = b"", error
            self.ended = not chunk
            self.data += self.line_ends.translated(chunk)


def _declared_end(window: _Window) -> int:
    """Gives the end of the first mail in the window by its Content-Length, or 0 if that is absent or wrong."""
    window.reach(_LOOKAHEAD)
    blank = _BLANK_LINE.search(window.data, 0, _LOOKAHEAD)
    declared = blank and _CONTENT_LENGTH.search(window.data, 0, blank.start() + 1)
    if not blank or not declared or int(declared[1]) > MAX_MAIL_BYTES:
        return 0
    end = blank.end() + int(declared[1])
    window.reach(end + _LOOKAHEAD)
    at_the_end = window.ended and 0 <= len(window.data) - end <= 2 and not window.data[end:].strip()
    at_separator = any(_SEPARATOR.match(window.data, end + offset) for offset in (-1, 0, 1))
    return end if at_the_end or at_separator else 0
