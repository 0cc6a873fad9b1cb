"""Removes the metadata of PNG, JPEG, GIF and WebP images without decoding them, so that every pixel stays as it is.

Each format is a series of blocks. Only the blocks that say how to draw the image are kept, and whatever follows its end
is dropped. The orientation is the one Exif tag that stays, in a new Exif block that has nothing else.
"""

import re
import struct
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import NamedTuple
from zlib import crc32

from archiver.format.attachments import Suffix

_ORIENTATION, _GPS_DIRECTORY, _LATITUDE = 0x0112, 0x8825, 2
_EXIF_STARTS = (re.compile(rb"II\*\0"), re.compile(rb"MM\0\*"))
_XMP_LATITUDE = re.compile(rb"""exif:GPSLatitude(?:=["']|>)[0-9]""")
_MAX_EXIF_BLOCKS, _MAX_TAGS = 5000, 256
_EXIF = b"Exif\0\0"

_PNG = b"\x89PNG\r\n\x1a\n"
_PNG_CHUNKS = {
    b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"sBIT", b"bKGD", b"pHYs",
    b"acTL", b"fcTL", b"fdAT",
}  # fmt: skip

# Within compressed data, FF is followed by 00 or by a restart marker. Any other byte after it starts a segment.
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_START, _JPEG_SCAN, _JPEG_END, _JPEG_JFIF, _JPEG_EXIF = 0xD8, 0xDA, 0xD9, 0xE0, 0xE1
_JPEG_COLOURS = {0xE2: b"ICC_PROFILE\0", 0xEE: b"Adobe"}

_GIF_IMAGE, _GIF_EXTENSION, _GIF_END = 0x2C, 0x21, 0x3B
# These extensions give a frame's timing, the number of loops, and the colour profile.
_GIF_EXTENSIONS = (b"\x21\xf9", b"\x21\xff\x0bNETSCAPE2.0", b"\x21\xff\x0bANIMEXTS1.0", b"\x21\xff\x0bICCRGBG1012")

_WEBP_CHUNKS = {b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF", b"ICCP"}
_WEBP_HAS_EXIF, _WEBP_HAS_XMP = 0x08, 0x04

_Cleaned = tuple[bytes, int, int]
"""An image's bytes, and its width and height as it is displayed."""


class Damaged(Exception):
    """The file starts like an image, but its blocks cannot be told apart."""


class Image(NamedTuple):
    data: bytes
    suffix: Suffix
    pixels: tuple[int, int]


def without_metadata(data: bytes) -> Image | None:
    """Return None if the file has none of the four formats."""
    for signature, suffix, clean in _FORMATS:
        if signature.match(data):
            try:
                cleaned, width, height = clean(data)
            except (struct.error, IndexError):
                raise Damaged from None
            if not (0 < width < 2**31 and 0 < height < 2**31):
                raise Damaged
            return Image(cleaned, suffix, (width, height))
    return None


def _png(data: bytes) -> _Cleaned:
    width, height = struct.unpack_from(">II", data, 16)
    if data[12:16] != b"IHDR":
        raise Damaged
    kept, position, kind, orientation = bytearray(), len(_PNG), b"", 1
    while kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, position)
        end = position + 12 + length
        if kind in _PNG_CHUNKS:
            kept += data[position:end]
        elif kind == b"eXIf":
            orientation = _orientation(data[position + 8 : end - 4])
        position = end
    if exif := _exif_with(orientation):
        after_header = 12 + int.from_bytes(kept[:4])
        kept[after_header:after_header] = len(exif).to_bytes(4) + b"eXIf" + exif + crc32(b"eXIf" + exif).to_bytes(4)
    return _PNG + kept, *_turned(width, height, orientation)


def _jpeg(data: bytes) -> _Cleaned:
    """A file that was cut short within its compressed data keeps that data, since browsers show what there is."""
    kept, jfif, position, width, height, orientation = bytearray(), b"", 2, 0, 0, 0
    while (found := _JPEG_MARKER.search(data, position)) and (marker := found[0][1]) != _JPEG_END:
        (length,) = struct.unpack_from(">H", data, found.end())
        position = found.end() + length
        if length < 2 or position > len(data) or marker == _JPEG_START:
            raise Damaged
        content = data[found.end() + 2 : position]
        if marker == _JPEG_SCAN:
            position = following.start() if (following := _JPEG_MARKER.search(data, position)) else len(data)
        if marker in _JPEG_FRAMES and not width:
            height, width = struct.unpack_from(">HH", content, 1)
        if marker == _JPEG_JFIF and content.startswith(b"JFIF\0") and len(content) >= 14:
            jfif = b"\xff\xe0\x00\x10" + content[:12] + b"\0\0"  # Its thumbnail may show what was cropped off.
        elif marker == _JPEG_EXIF and content.startswith(_EXIF):
            orientation = orientation or _orientation(content)
        elif 0xC0 <= marker < 0xE0 or (marker in _JPEG_COLOURS and content.startswith(_JPEG_COLOURS[marker])):
            kept += data[found.start() : position]
    if exif := _exif_with(orientation):
        exif = b"\xff\xe1" + (2 + len(_EXIF + exif)).to_bytes(2) + _EXIF + exif
    return b"".join((b"\xff\xd8", jfif, exif, kept, b"\xff\xd9")), *_turned(width, height, orientation)


def _gif(data: bytes) -> _Cleaned:
    width, height, flags = struct.unpack_from("<HHB", data, 6)
    position = 13 + _gif_palette_bytes(flags)
    if position >= len(data):
        raise Damaged
    kept = bytearray(data[:position])
    while position < len(data) and (kind := data[position]) != _GIF_END:
        start = position
        if kind not in (_GIF_IMAGE, _GIF_EXTENSION):
            raise Damaged
        position += 11 + _gif_palette_bytes(data[position + 9]) if kind == _GIF_IMAGE else 2
        while length := data[position]:
            position += 1 + length
        position += 1
        if kind == _GIF_IMAGE or data.startswith(_GIF_EXTENSIONS, start):
            kept += data[start:position]
    return bytes(kept) + bytes([_GIF_END]), width, height


def _gif_palette_bytes(flags: int) -> int:
    return 3 << ((flags & 7) + 1) if flags & 0x80 else 0


def _webp(data: bytes) -> _Cleaned:
    """Browsers draw a WebP image as it is stored, so its size is not turned with its orientation."""
    kept, position, orientation = bytearray(), 12, 1
    while position < 8 + int.from_bytes(data[4:8], "little"):
        kind, length = struct.unpack_from("<4sI", data, position)
        end = position + 8 + length + length % 2
        if kind in _WEBP_CHUNKS:
            kept += data[position:end]
        elif kind == b"EXIF":
            orientation = _orientation(data[position + 8 : end])
        position = end
    if kept.startswith(b"VP8X"):
        width, height = (1 + int.from_bytes(kept[start : start + 3], "little") for start in (12, 15))
        kept[8] &= ~(_WEBP_HAS_EXIF | _WEBP_HAS_XMP)
        if exif := _exif_with(orientation):
            kept[8] |= _WEBP_HAS_EXIF
            kept += b"EXIF" + len(exif).to_bytes(4, "little") + exif
    elif kept.startswith(b"VP8L"):
        (bits,) = struct.unpack_from("<I", kept, 9)
        width, height = 1 + (bits & 0x3FFF), 1 + (bits >> 14 & 0x3FFF)
    else:
        width, height = (value & 0x3FFF for value in struct.unpack_from("<HH", kept, 14))
    return b"RIFF" + (4 + len(kept)).to_bytes(4, "little") + b"WEBP" + kept, width, height


def _orientation(exif: bytes) -> int:
    """Return the orientation in an Exif block, from 1 (upright) to 8. A damaged block counts as upright."""
    orientation = _tag(memoryview(exif.removeprefix(_EXIF)), _ORIENTATION)
    return orientation if 1 <= orientation <= 8 else 1


def shows_location(data: bytes) -> bool:
    """Whether Exif or XMP anywhere in these bytes gives a latitude, as that of a photo within a PDF or a tar may."""
    for start in _EXIF_STARTS:
        for found in islice(start.finditer(data), _MAX_EXIF_BLOCKS):
            exif = memoryview(data)[found.start() :]
            directory = _tag(exif, _GPS_DIRECTORY)
            at = directory and _tag(exif, _LATITUDE, directory)
            # A latitude is three fractions. A camera that has no fix writes zeros.
            if at and any(any(exif[numerator : numerator + 4]) for numerator in (at, at + 8, at + 16)):
                return True
    return bool(_XMP_LATITUDE.search(data))


def _tag(exif: memoryview, wanted: int, directory: int = 0) -> int:
    """Return a tag's number, or the offset of its longer value, or else 0. The default directory is the first."""
    order = "<" if bytes(exif[:2]) == b"II" else ">"
    with suppress(struct.error):
        directory = directory or struct.unpack_from(f"{order}I", exif, 4)[0]
        (count,) = struct.unpack_from(f"{order}H", exif, directory)
        for entry in range(directory + 2, directory + 2 + 12 * min(count, _MAX_TAGS), 12):
            tag, kind = struct.unpack_from(f"{order}HH", exif, entry)
            if tag == wanted:
                return int(struct.unpack_from(order + ("H" if kind == 3 else "I"), exif, entry + 8)[0])
    return 0


def _exif_with(orientation: int) -> bytes:
    """Return a TIFF header and one directory with a single tag, or nothing for an upright image."""
    return b"MM\0*" + struct.pack(">IHHHIHHI", 8, 1, _ORIENTATION, 3, 1, orientation, 0, 0) if orientation > 1 else b""


def _turned(width: int, height: int, orientation: int) -> tuple[int, int]:
    return (height, width) if orientation >= 5 else (width, height)


_FORMATS: tuple[tuple[re.Pattern[bytes], Suffix, Callable[[bytes], _Cleaned]], ...] = (
    (re.compile(re.escape(_PNG)), "png", _png),
    (re.compile(rb"\xff\xd8\xff"), "jpg", _jpeg),
    (re.compile(rb"GIF8[79]a"), "gif", _gif),
    (re.compile(rb"RIFF....WEBP", re.DOTALL), "webp", _webp),
)
