"""Works out what kind of file a part of a mail is, since its declared type may be wrong or missing."""

import re

from archiver.format.text_files import decoded
from archiver.importers.diffs import diff_spans

# These start PNG, JPEG, GIF, WebP, TIFF, HEIC or MP4, zip, gzip, older Office files, and TNEF.
_BINARY_START = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF|II\*|MM\0|\0...ftyp|PK\x03|\x1f\x8b|\xd0\xcf\x11|x\x9f>", re.DOTALL
)
PATCH_TYPES = {"x-patch", "x-diff", "patch", "diff"}
_PATCH_START = re.compile(rb"diff -|Index: |--- [^\n]++\n\+\+\+ |From [0-9a-f]{40} ")


def true_type(declared: str, data: bytes, name: str, charset: str | None, depth: int) -> str:
    """Some mailers call every file text, and so does a part without a type. Its bytes must not become the body."""
    if not declared.startswith("text/"):
        return declared
    if data.startswith(b"%PDF-") and b"%%EOF" in data[-1024:]:
        return "application/pdf"
    if depth and data.startswith(b"BEGIN:VCALENDAR"):
        return "text/calendar"
    may_be_file = b"\0" in data and (name or _BINARY_START.match(data)) and not re.search("16|32|ucs", charset or "")
    return "application/octet-stream" if may_be_file and not decoded(data) else declared


def name_for(content_type: str) -> str:
    """Names a file that its sender did not name. `mimetypes` is not used, since its answers depend on the machine."""
    subtype = content_type.partition("/")[2].removeprefix("x-")
    ending = {"plain": "txt", "jpeg": "jpg", "rfc822": "eml"}.get(subtype, subtype)
    return f"attachment.{ending if re.fullmatch('[a-z0-9]{1,5}', ending) else 'bin'}"


def is_named_as_patch(name: str, content_type: str) -> bool:
    return content_type.partition("/")[2] in PATCH_TYPES or name.lower().endswith((".patch", ".diff"))


def starts_like_patch(data: bytes) -> bool:
    return bool(_PATCH_START.match(data)) and bool(diff_spans(data[: 2**16].decode("latin-1")))
