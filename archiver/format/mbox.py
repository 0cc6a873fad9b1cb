"""Writes a message as one mail of an mboxrd file. The site writes the same bytes in JavaScript.

    From archiver-export Thu Jan  1 00:00:00 1970
    From: "Mira Voss" <0f3a…@archiver.invalid>          the author's key, since no address is published
    Date: Mon, 02 Mar 2020 10:00:00 +0000
    Subject: Re: The plan
    Message-ID: <two@example.org>                       or <MESSAGE_ID@archiver.invalid>
    In-Reply-To: <one@example.org>
    References: <one@example.org>                       the conversation's first message, and the parent
    X-Archiver-Event: eyJtZXNzYWdlIjp7…                 an `Envelope`, from which `import` restores the rest

The headers are written here and not by the `email` package, whose folding differs between its versions.
"""

import re
from base64 import b64encode, encodebytes
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from email.utils import format_datetime
from urllib.parse import quote

from msgspec.structs import replace

from archiver.format.attachments import Attachment, attachment_line, attachments_of
from archiver.format.canonical import Document, encode
from archiver.format.events import Message, MessageCreated, author_key_of
from archiver.format.fields import Position, Time, Uuid, parse_time
from archiver.format.header_ids import DOMAIN, header_id

SEPARATOR = b"From archiver-export Thu Jan  1 00:00:00 1970\n"
"""No mail server writes this line, so a file that starts with it is an export and not a list's mail."""
ENVELOPE_HEADER = "X-Archiver-Event"

_PATCH_START = "---\n"
_TYPES = {
    "png": "image/png", "jpg": "image/jpeg", "gif": "image/gif", "webp": "image/webp", "pdf": "application/pdf",
    "txt": "text/plain", "bin": "application/octet-stream",
}  # fmt: skip
_PLAIN_WORDS = re.compile(r"(?!.*=\?)[ -~]{0,900}")
_PLAIN_NAME = re.compile(r"[A-Za-z0-9 ._+-]{1,200}")
_UNFIT_FOR_8BIT = re.compile(rb"[\r\0]|^[^\n]{999}", re.MULTILINE)
_DIFF = re.compile(rb"^(?:@@ -|diff -|\*{15})", re.MULTILINE)
_NUMBERED_PATCH = re.compile(r"((?:\[[^\[\]]*+\] *+)*?\[[^\[\]]*?)(?<![0-9])([0-9]{1,4})(/[0-9]{1,4} ?\])")
_CHARACTERS_PER_LINE = 11
"""So many characters fit an encoded word of RFC 2047, even if each has four bytes."""


class Envelope(Document, frozen=True, kw_only=True):
    """What a mail's ordinary headers cannot say exactly."""

    message: Message
    """The message with an empty body."""
    occurred_at: Time
    parent: Uuid | None = None
    indented_from: Position | None = None
    """The number of lines of the body above those that `set_aside` has indented."""


def place_in_series(title: str | None) -> tuple[str, int] | None:
    """Return `("[PATCH v2 /7]", 3)` for a title that begins with `[PATCH v2 3/7]`."""
    found = _NUMBERED_PATCH.match(title or "")
    return (found[1] + found[3], int(found[2])) if found else None


def series_order(mails: Iterable[tuple[int, str, str | None]]) -> dict[int, int]:
    """Take each mail's position, conversation and title, and return which mail is written at each patch's position.

    `git am` applies mails in the order of the file, and the Dates of a series need not follow its numbers. So the
    patches of a series exchange places among themselves. A number that comes again belongs to a second sending.
    """
    seen, series = Counter[object](), defaultdict[object, list[tuple[int, int]]](list)
    for position, conversation_id, title in mails:
        if place := place_in_series(title):
            seen[conversation_id, place] += 1
            series[conversation_id, place[0], seen[conversation_id, place]].append((place[1], position))
    return {
        position: moved
        for patches in series.values()
        for (_, position), (_, moved) in zip(patches, sorted(patches), strict=True)
    }


def encode_mail(
    event: MessageCreated, first: str, parent: tuple[str, str] | None, read: Callable[[Attachment], bytes]
) -> Iterator[bytes]:
    """`first` is the `header_id` of the conversation's first message. `parent` is a message id and its `header_id`."""
    message, own = event.data, header_id(event.data)
    attachments = attachments_of(message)
    indented_from = _line_of_shown_patch(message, read)
    envelope = Envelope(
        message=replace(message, body=""),
        occurred_at=event.occurred_at,
        parent=parent[0] if parent else None,
        indented_from=indented_from,
    )
    references = [f"<{other}>" for other in dict.fromkeys([first, *(parent[1:] if parent else ())]) if other != own]
    fields = {
        "From": f"{_display_name(message.author)} <{author_key_of(message) or 'unknown'}@{DOMAIN}>",
        "Date": format_datetime(parse_time(event.occurred_at)),
        "Subject": _words(message.title or ""),
        "Message-ID": f"<{own}>",
        "In-Reply-To": f"<{parent[1]}>" if parent else "",
        "References": "\n ".join(references),
        ENVELOPE_HEADER: "\n ".join(encodebytes(encode(envelope)).decode().split()),
        "MIME-Version": "1.0",
    }
    yield SEPARATOR + "".join(f"{name}: {value}\n" for name, value in fields.items() if value).encode()
    boundary = f"=_{message.message_id}"
    text = _text_part(set_aside(message.body, indented_from), boundary)
    if not attachments:
        yield text + b"\n"
        return
    yield f'Content-Type: multipart/mixed; boundary="{boundary}"\n\n--{boundary}\n'.encode() + text
    for attachment in attachments:
        yield (
            f"\n--{boundary}\nContent-Type: {_TYPES[attachment.suffix]}\nContent-Transfer-Encoding: base64\n"
            f"Content-Disposition: attachment;\n {_file_name(attachment.name)}\n\n"
        ).encode() + encodebytes(read(attachment))
    yield f"\n--{boundary}--\n\n".encode()


def _line_of_shown_patch(message: Message, read: Callable[[Attachment], bytes]) -> int | None:
    """Finds the line that names the first attached patch, if the body goes on to show a diff."""
    body = message.body.encode()
    for attachment in attachments_of(message) if _DIFF.search(body) else ():
        above, _, below = body.partition(attachment_line(attachment, message.content_type).encode())
        if _DIFF.search(below) and _DIFF.search(read(attachment)):
            return above.count(b"\n")
    return None


def set_aside(body: str, line: int | None) -> str:
    """Indents the body from this line on, below `---`. Otherwise `git am` would apply an attached patch twice."""
    if line is None:
        return body
    *above, below = body.split("\n", line)
    return "\n".join([*above, _PATCH_START + "  " + below.replace("\n", "\n  ")])


def put_back(text: str, line: int | None) -> str:
    """Inverts `set_aside`."""
    if line is None:
        return text
    *above, below = text.split("\n", line)
    return "\n".join([*above, below.removeprefix(_PATCH_START + "  ").replace("\n  ", "\n")])


def _text_part(text: str, boundary: str) -> bytes:
    """The text always gains a newline at its end."""
    data = text.encode() + b"\n"
    head = b"Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: "
    if boundary in text or _UNFIT_FOR_8BIT.search(data):
        return head + b"base64\n\n" + encodebytes(data)
    return head + b"8bit\n\n" + re.sub(rb"(?m)^(?=>*From )", b">", data)


def _pieces(text: str) -> list[str]:
    return [text[start : start + _CHARACTERS_PER_LINE] for start in range(0, len(text), _CHARACTERS_PER_LINE)]


def _words(text: str) -> str:
    """Gives text for a header. Control characters become spaces, since some programs decode them into the header."""
    text = re.sub("[\0-\x1f\x7f]", " ", text)
    if _PLAIN_WORDS.fullmatch(text):
        return text
    return "\n ".join(f"=?utf-8?b?{b64encode(piece.encode()).decode()}?=" for piece in _pieces(text))


def _display_name(name: str) -> str:
    is_plain = _PLAIN_WORDS.fullmatch(name)
    return '"' + re.sub(r'(["\\])', r"\\\1", name) + '"' if is_plain else _words(name)


def _file_name(name: str) -> str:
    """Any name but a plain one is written in the continued form of RFC 2231."""
    if _PLAIN_NAME.fullmatch(name):
        return f'filename="{name}"'
    pieces = [quote(piece, safe="") for piece in _pieces(name)] or [""]
    pieces[0] = "utf-8''" + pieces[0]
    return ";\n ".join(f"filename*{number}*={piece}" for number, piece in enumerate(pieces))
