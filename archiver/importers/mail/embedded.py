"""Finds the files that older mail and news programs put into the text itself: uuencode, base64, yEnc and BinHex."""

import binascii
import re
from bisect import bisect_right
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple

from archiver.importers.diffs import diff_spans

_BEGIN = re.compile(rb"begin(?:(?:-base64)? [0-7]{3}|(?<==ybegin) )")
# A reply may quote a whole file, so each form allows the same quotation marks before all of its lines.
_QUOTE = r"^(?P<quote>(?:> ?){0,20}+)"
_END = r"[ \r]*+(?:\n|\Z)"
_FORMS = {
    # Pipermail rewrites what looks like an address even here, so a full line is known by its M and its length.
    "uuencode": rf"begin [0-7]{{3,4}} (?P<name>[^\n]{{1,255}}+)\n(?P<data>"
    rf"(?:(?P=quote)M(?=[^a-z\n]{{8}}|[^a-z\n]{{0,8}} at )[^\n]{{50,200}}+(?:\n|\Z))*+"
    r"(?:(?:(?P=quote)[!-M](?:[ -`]| at ){0,200}\r?\n)?"
    rf"(?:(?:(?P=quote)`?|[> ]*+){_END}){{0,2}}(?P=quote)end{_END})?)",
    "base64": rf"begin-base64 [0-7]{{3,4}} (?P<name>[^\n]{{1,255}}+)\n"
    rf"(?P<data>(?:(?P=quote)[A-Za-z0-9+/]++={{0,2}}{_END})++)(?:(?P=quote)===={_END})?",
    "yEnc": r"=ybegin (?:\w++=\w++ )++name=(?P<name>[^\n]{1,255}+)\n(?:(?P=quote)=ypart [^\n]*+\n)?"
    r"(?P<data>(?:(?P=quote)(?!=y)[^\n]*+\n)*+)(?P=quote)=yend [^\n]*+\n?",
    "BinHex": rf"(?P<name>)(?P<data>\(This file must be converted with BinHex[^\n]{{0,20}}\n"
    rf"[> \r\n]*+:[!-9;-r\s]++:){_END}",
}
_PATTERNS = {form: re.compile(_QUOTE + pattern, re.MULTILINE) for form, pattern in _FORMS.items()}
_YENC = bytes((value - 42) % 256 for value in range(256))


class EmbeddedFile(NamedTuple):
    name: bytes
    data: bytes
    source: bytes
    """The block as it stands in the text."""
    is_decoded: bool


def may_hold_files(data: bytes) -> bool:
    return b"BinHex" in data or (b"begin" in data and bool(_BEGIN.search(data)))


def split_at_files(data: bytes) -> Iterator[bytes | EmbeddedFile]:
    """Gives the stretches of text and the files between them. It takes bytes, since yEnc is in no charset."""
    done = 0
    if may_hold_files(data):
        text = data.decode("latin-1")
        blocks = [(form, block) for form, pattern in _PATTERNS.items() for block in pattern.finditer(text)]
        diffs = diff_spans(text) if blocks else []
        for form, block in sorted(blocks, key=lambda found: found[1].start()):
            above = bisect_right(diffs, (block.start(), len(text)))
            in_diff = above and block.start() < diffs[above - 1][1]
            if block.start() < done or in_diff or not block["data"]:
                continue
            encoded = re.sub(f"(?m)^{block['quote']}", "", block["data"]) if block["quote"] else block["data"]
            name = block["name"].strip().encode("latin-1") or b"unnamed.hqx"
            yield data[done : block.start()]
            decoded = _decoded(form, content := encoded.encode("latin-1"))
            source = data[block.start() : block.end()]
            yield EmbeddedFile(name, content if decoded is None else decoded, source, decoded is not None)
            done = block.end()
    yield data[done:]


def _decoded(form: str, encoded: bytes) -> bytes | None:
    """Gives None for a damaged block, and for BinHex, which Python cannot decode."""
    try:
        if form == "uuencode":
            data = bytearray()
            for line in BytesIO(encoded.replace(b" at ", b"@")):
                if b"!" <= line[:1] <= b"M" and line.strip(b"> \r\n"):
                    # Some encoders add a checksum to each line, so only as much is read as its length calls for.
                    data += binascii.a2b_uu(line[: 1 + ((line[0] - 32) * 4 + 2) // 3])
            return bytes(data)
        if form == "base64":
            return binascii.a2b_base64(encoded)
    except binascii.Error:
        return None
    if form == "yEnc":
        joined = encoded.translate(None, b"\r\n")
        return re.sub(rb"(?s)=(.)", lambda escape: bytes([(escape[1][0] - 64) % 256]), joined).translate(_YENC)
    return None
