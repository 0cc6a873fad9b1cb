"""A mail's MIME tree as one body: its text, its patches, and a note for each thing left out."""

import re
from email.message import Message
from email.parser import Parser
from email.policy import Compat32
from typing import Any, Literal, NamedTuple

from archiver.format.events import ContentType
from archiver.importers import markdown
from archiver.importers.drafts import Choices, Rejected, attachment_note
from archiver.importers.mail import headers
from archiver.importers.mail.charsets import decode

MAX_MIME_DEPTH = 50
MAX_FIELD_CHARACTERS = 4096
MAX_REFERENCES_CHARACTERS = 65536

_PATCH_TYPES = {"x-patch", "x-diff", "patch", "diff"}
# Text in name only: cards, invitations and reports that list people and their addresses.
_RECORD_TYPES = {"vcard", "x-vcard", "directory", "calendar", "x-vcalendar", "rfc822-headers", "rtf"}
_RECORD_FILES = (".vcf", ".vcard", ".ics", ".eml", ".mbox")
_FIELD = re.compile(r"([!-9;-~]++):[ \t]*+([^\n]*+(?:\n[ \t][^\n]*+)*+)\n")
_FIELDS = re.compile(r"(?:[!-9;-~]++:[^\n]*+(?:\n[ \t][^\n]*+)*+\n)++\n")
_KNOWN_FIELD = re.compile(
    r"^(?:from|to|b?cc|date|subject|message-id|in-reply-to|references|received|(?:x|mime|content|list)-[\w-]++) ?:",
    re.IGNORECASE | re.MULTILINE,
)
_SPACED_COLON = re.compile(r"^([\w-]++) :", re.MULTILINE)
_STRAY_LINE = re.compile(r"\n(?![!-9;-~]++:|[ \t])")
_NO_ARCHIVE = re.compile(r"\s*x-no-?archive:[ \t]*yes", re.IGNORECASE)


class _Raw(Compat32):
    """Fields come back as they stand, cut to a length that the library's parsers handle quickly."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        if len(value) <= MAX_FIELD_CHARACTERS:
            return value
        return value[-MAX_REFERENCES_CHARACTERS:] if name.lower() == "references" else value[:MAX_FIELD_CHARACTERS]


class _Leaf(Message):
    """A mail of one part, with its fields indexed. The library's own would search them on each of twenty look-ups."""

    def __init__(self, fields: list[tuple[str, str]], body: str) -> None:
        super().__init__(_POLICY)
        self._values: dict[str, list[str]] = {}
        for name, value in fields:
            self.set_raw(name, value)
            self._values.setdefault(name.lower(), []).append(_POLICY.header_fetch_parse(name, value))
        self.set_payload(body)

    def get(self, name: str, failobj: Any = None) -> Any:
        values = self._values.get(name.lower())
        return values[0] if values else failobj

    def get_all(self, name: str, failobj: Any = None) -> Any:
        return self._values.get(name.lower(), failobj)


_POLICY = _Raw()
_PARSER = Parser(policy=_POLICY)


def parse(data: bytes) -> Message:
    """`data` has plain newlines."""
    text = data.decode("ascii", "surrogateescape")
    # The parser walks a mail line by line, which is most of the cost of a plain one with sound headers.
    if head := _FIELDS.match(text):
        mail = _Leaf(_FIELD.findall(text, 0, head.end()), text[head.end() :])
        if mail.get_content_maintype() not in ("multipart", "message"):
            return mail
    else:
        text = _with_sound_headers(text)
    try:
        return _PARSER.parsestr(text)
    except RecursionError:
        raise _too_deep() from None


def _with_sound_headers(text: str) -> str:
    """To the parser one badly folded line ends the headers, and it would publish the rest of them as the text.

    So a stray line continues the field above it, where known fields follow. Otherwise it does begin the text.
    """
    head, blank, body = text.partition("\n\n")
    end = max((field.end() for field in _KNOWN_FIELD.finditer(head)), default=0)
    sound = _STRAY_LINE.sub("\n ", _SPACED_COLON.sub(r"\1:", head[:end]))
    return sound + head[end:] + blank + body


def _too_deep() -> Rejected:
    return Rejected(f"its MIME parts nest more than {MAX_MIME_DEPTH} deep")


def asks_not_to_be_archived(mail: Message, text: str) -> bool:
    """By a header, or by the first line of its text, for senders who cannot set one."""
    values = [*mail.get_all("x-no-archive", []), *mail.get_all("x-noarchive", [])]
    return (
        any(value.strip(' \t\n"').lower().startswith(("yes", "true")) for value in values)
        or mail.get("archive", "").strip().lower().startswith("no")
        or bool(_NO_ARCHIVE.match(text, 0, 200))
    )


class _Piece(NamedTuple):
    kind: Literal["plain", "html", "patch", "note", "forward"]
    text: str


class Body:
    def __init__(self, mail: Message, choices: Choices, guesses: list[str]) -> None:
        self._choices = choices
        self._guesses = guesses
        self._unused: list[str] = []
        pieces = self._pieces(mail, 0)
        # The text that the mail holds but the body does not show as it stands.
        self.unused = "\n\n".join(self._unused)
        self.attachments = sum(piece.kind == "note" for piece in pieces)
        first = next((piece for piece in pieces if piece.kind in ("plain", "html") and piece.text.strip()), None)
        # A list's plain footer after an HTML text does not make the mail a plain one.
        rich = first is not None and first.kind == "html"
        self.content_type: ContentType = "text/markdown" if rich else "text/plain"
        self.text = markdown.paragraphs(*(self._as_markdown(piece) if rich else piece.text for piece in pieces))

    def _as_markdown(self, piece: _Piece) -> str:
        if piece.kind == "html":
            return piece.text
        if piece.kind == "patch":
            return markdown.fenced(piece.text, "diff")
        return markdown.without_block_markup(markdown.escaped(piece.text.strip())).replace("\n", markdown.LINE_BREAK)

    def _pieces(self, part: Message, depth: int) -> list[_Piece]:
        if depth > MAX_MIME_DEPTH:
            raise _too_deep()
        kind = part.get_content_type()
        if not part.is_multipart():
            return [self._leaf(part, depth)]
        children = [child for child in part.get_payload() if isinstance(child, Message)]
        if part.get_content_maintype() == "message":
            if kind in ("message/rfc822", "message/global") and children and _is_inline(part):
                pieces = self._pieces(children[0], depth + 1)
                first = pieces[0].text if pieces else ""
                if self._choices.include_no_archive or not asks_not_to_be_archived(children[0], first):
                    return [self._heading(children[0]), *pieces]
            return [self._note(part, _size(part))]
        versions = [self._pieces(child, depth + 1) for child in children]
        if kind == "multipart/alternative" and versions:
            chosen = max(versions, key=_preference)
            self._unused += [piece.text for version in versions if version is not chosen for piece in version]
            return chosen
        return [piece for version in versions for piece in version]

    def _heading(self, enclosed: Message) -> _Piece:
        lines = {
            "From": headers.author(enclosed, self._guesses),
            "Date": headers.field(enclosed, "date", self._guesses),
            "Subject": headers.field(enclosed, "subject", self._guesses),
        }
        shown = [f"{name}: {value}" for name, value in lines.items() if value]
        return _Piece("forward", "\n".join(["[Enclosed message]", *shown]))

    def _leaf(self, part: Message, depth: int) -> _Piece:
        data = part.get_payload(decode=True)
        data = data if isinstance(data, bytes) else b""
        kind, subtype, name = part.get_content_maintype(), part.get_content_subtype(), self._name(part).lower()
        is_patch = (subtype in _PATCH_TYPES or name.endswith((".patch", ".diff"))) and b"\0" not in data
        attached = part.get_content_disposition() == "attachment" and bool(depth or name)
        # A multipart whose boundary is missing has its text as its payload, unless it has parts that cannot be cut.
        is_text = kind == "text" or (kind == "multipart" and not re.search(rb"(?im)^content-\w+(?:-\w+)?:", data))
        if not is_patch and (not is_text or attached or subtype in _RECORD_TYPES or name.endswith(_RECORD_FILES)):
            return self._note(part, len(data))
        text = decode(data, part.get_content_charset(), self._guesses).replace("\r\n", "\n")
        if is_patch:
            return _Piece("patch", text)
        if subtype == "html":
            self._unused.append(text)
            return _Piece("html", markdown.from_html(text))
        if "flowed" in part.get("content-type", "").lower():
            text = _unflowed(text, str(part.get_param("delsp", "")).lower() == "yes")
        return _Piece("plain", text)

    def _name(self, part: Message) -> str:
        if "name" not in (part.get("content-type", "") + part.get("content-disposition", "")).lower():
            return ""
        name = part.get_filename() or ""
        if re.search("[\udc80-\udcff]", name):
            name = decode(name.encode("utf-8", "surrogateescape"), None, self._guesses)
        # Some mailers send the whole path, with the sender's account in it.
        return re.split(r"[/\\]", headers.decode_words(name, self._guesses))[-1]

    def _note(self, part: Message, size: int) -> _Piece:
        return _Piece("note", attachment_note(self._name(part) or part.get_content_type(), size))


def _is_inline(enclosure: Message) -> bool:
    """Whether an enclosed mail is part of the text, as in a digest."""
    encoded = enclosure.get("content-transfer-encoding", "").strip().lower() == "base64"
    return enclosure.get_content_disposition() != "attachment" and not encoded


def _preference(version: list[_Piece]) -> tuple[bool, bool]:
    kinds = {piece.kind for piece in version if piece.text.strip()}
    return "plain" in kinds, "html" in kinds


def _size(enclosure: Message) -> int:
    """Of the fields and payloads within, which is near the size on the wire."""
    size = 0
    for part in list(enclosure.walk())[1:]:
        size += sum(len(name) + len(value) + 3 for name, value in part.raw_items()) + 1
        size += 0 if part.is_multipart() else len(part.get_payload() or "")
    return size


def _unflowed(text: str, delete_space: bool) -> str:
    """RFC 3676: a line that ends in a space goes on in the next, if that is quoted as deeply."""
    pieces: list[str] = []
    open_depth = None
    for line in text.split("\n"):
        content = line.lstrip(">")
        depth = len(line) - len(content)
        content = content.removeprefix(" ")
        if depth != open_depth or content == "-- ":
            pieces += "\n", ">" * depth, " " if depth and content else ""
        flows = content.endswith(" ") and content != "-- "
        pieces.append(content[:-1] if flows and delete_space else content)
        open_depth = depth if flows else None
    return "".join(pieces[1:])
