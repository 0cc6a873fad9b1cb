"""Reads the notes that Mailman 2 leaves in a mail for each part that it moves to the archive's `attachments/` folder.

    -------------- next part --------------
    A non-text attachment was scrubbed...
    Name: plan.png
    Type: image/png
    Size: 1234 bytes
    Desc: not available
    URL: <https://example.org/pipermail/dev/attachments/20100426/9fac1cc2/attachment.png>

Mailman writes all of this in the list's language, so a note is known by its shape. It fills a whole part, which tells
it from one that a reply quotes. Its URL is never fetched: only the end of it is used, as a path within the tree.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from archiver.importers.mail.unpublished import SIGNATURE_TYPES

PATH = r"attachments/\d{8}/[0-9a-f]{8}/[\w-][\w.-]{0,200}+"

# Early versions of Mailman put no line end before the rule. `re` finds a pattern quickly if it starts with a literal.
_RULE = re.compile(r"(--------(?<!-{9})-{0,8} [^\n-][^\n]{2,39} -{8,16}\n)")
_FIELD = re.compile(r"[^\n:：]{1,30}+[:：]([^\n]*+(?:\n[ \t][^\n]*+)*+)\n")
_NOTE = re.compile(
    rf"\n*+[^\n>][^\n]{{0,200}}(?:\.\.\.|…) ?\n(?P<fields>(?:{_FIELD.pattern}){{0,5}}?)"
    rf"[^\n:：]{{1,30}}+[:：]\s*+<?(?P<url>[^\s<>]*?/(?P<path>{PATH}))>?\s*+"
)
_DISCARDED_HTML = "HTML attachment scrubbed and removed"
_ESCAPED = {b"lt": b"<", b"gt": b">", b"quot": b'"', b"amp": b"&", b"nbsp": b" "}
_ESCAPE = re.compile(rb"&((?:lt|gt|quot|amp);|nbsp;?)")
_MEDIA_TYPE = re.compile(r"[\w.+-]++/[\w.+-]++")


class ScrubNote(NamedTuple):
    url: str
    """This and the path are empty if Mailman discarded the part."""
    path: str
    """The file's path within the list's folder."""
    name: str
    """The name that the sender gave the file, which may be empty."""
    content_type: str
    size: int | None

    @property
    def is_signature(self) -> bool:
        return self.content_type in SIGNATURE_TYPES or self.name == "signature.asc"


def split_at_notes(text: str) -> Iterator[str | ScrubNote]:
    """Gives the stretches of text and the notes between them. The rules around a note go with it."""
    if "/attachments/" not in text and _DISCARDED_HTML not in text:
        yield text
        return
    parts = _RULE.split(text)
    stretch: list[str] = []
    for rule, part in zip(["", *parts[1::2]], parts[::2], strict=True):
        note = _NOTE.fullmatch(part)
        if note or part.strip() == _DISCARDED_HTML:
            yield "".join(stretch)
            yield _read(note) if note else ScrubNote("", "", "", "text/html", None)
            stretch = []
        else:
            stretch += (rule, part) if stretch else (part,)
    yield "".join(stretch)


def original_html(saved: bytes) -> bytes:
    """Undoes the escaping by which Mailman makes a browser show the source of an HTML part."""
    if not saved.startswith(b"<tt>\n"):
        return saved
    source = saved.removeprefix(b"<tt>\n").removesuffix(b"\n</tt>\n").replace(b"<br>\n", b"\n")
    return _ESCAPE.sub(lambda escape: _ESCAPED[escape[1].rstrip(b";")], source)


def _read(note: re.Match[str]) -> ScrubNote:
    """The number of fields shows the kind of note: none for HTML, one for text, and four for a mail or other file."""
    values = [" ".join(value.split()) for value in _FIELD.findall(note["fields"])]
    size = next((int(found[1]) for value in values[2:] if (found := re.fullmatch(r"(\d{1,12})\b\D*", value))), None)
    if not values:
        name, content_type = "", "text/html"
    elif len(values) == 1:
        name, content_type = values[0], "text/plain"
    elif _MEDIA_TYPE.fullmatch(values[1]) and len(values) > 2 and re.match(r"\d++(?: \D*)?$", values[2]):
        name, content_type = values[0], values[1].lower()
    else:
        name, content_type = "", "message/rfc822"
    # For a part without a name, Mailman writes "not available" or its translation.
    is_missing = "." not in name and (" " in name or not name.isascii())
    return ScrubNote(note["url"], note["path"], "" if is_missing else name, content_type, size)
