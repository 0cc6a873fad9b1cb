"""Removes the metadata of a TIFF image.

A TIFF file is a chain of directories, whose tags point to values and pixels anywhere in the file. The result has the
same layout, but only the tags that say how to draw the image and what they point to. All other bytes are zero.
"""

import struct

from archiver.importers.attachments.images import Damaged

SIGNATURES = (b"II*\0", b"MM\0*")

_BYTES_PER_VALUE = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8}
_DRAWING_TAGS = {
    254, 255, 256, 257, 258, 259, 262, 263, 266, 273, 274, 277, 278, 279, 280, 281, 282, 283, 284, 292, 293, 296, 297,
    301, 317, 318, 319, 320, 322, 323, 324, 325, 332, 338, 339, 340, 341, 529, 530, 531, 532, 34675,
}  # fmt: skip
_COMPRESSION, _DESCRIPTION = 259, 270
_PIXEL_TAGS = ((273, 279), (324, 325))
"""These pairs of tags give the offsets and the lengths of strips, and of tiles."""
_JPEG_COMPRESSIONS = {6, 7}
_RAW_PHOTO_TAGS = {330, 50706}
"""These are the tags of nested directories and of DNG. Such a file cannot be drawn without its camera's data."""


def without_metadata(data: bytes) -> bytes | None:
    """Return None for a raw photo, and for pixels that are JPEG images and so may have metadata of their own."""
    try:
        return _Cleaner(data).run()
    except (struct.error, KeyError, ValueError):
        raise Damaged from None


class _Cleaner:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._order = "<" if data.startswith(b"II") else ">"
        self._result = bytearray(data[:8].ljust(len(data), b"\0"))
        self._allowance = 4 * len(data)
        """Directories may point in a circle, or all at the same bytes, so the work has a limit."""

    def run(self) -> bytes | None:
        (directory,) = self._numbers("I", 4)
        while directory:
            (count,) = self._numbers("H", directory)
            self._spend(6 + 12 * count)
            entries = {self._numbers("H", at)[0]: at for at in range(directory + 2, directory + 2 + 12 * count, 12)}
            compression = self._integers(entries[_COMPRESSION]) if _COMPRESSION in entries else ()
            if _RAW_PHOTO_TAGS.intersection(entries) or _JPEG_COMPRESSIONS.intersection(compression):
                return None
            for offsets, lengths in _PIXEL_TAGS:
                if offsets in entries:
                    for span in zip(self._integers(entries[offsets]), self._integers(entries[lengths]), strict=True):
                        self._keep(*span)
            kept = [at for tag, at in entries.items() if tag in _DRAWING_TAGS or self._describes_stack(tag, at)]
            for at in kept:
                if (value := self._value(at))[0] != at + 8:
                    self._keep(*value)
            (following,) = self._numbers("I", directory + 2 + 12 * count)
            rewritten = b"".join(self._data[at : at + 12] for at in kept)
            rewritten = struct.pack(f"{self._order}H{len(rewritten)}sI", len(kept), rewritten, following)
            self._result[directory : directory + len(rewritten)] = rewritten
            directory = following
        return bytes(self._result)

    def _describes_stack(self, tag: int, entry: int) -> bool:
        """ImageJ keeps the channels, slices and frames of a stack in the description."""
        return tag == _DESCRIPTION and self._data.startswith(b"ImageJ=", self._value(entry)[0])

    def _value(self, entry: int) -> tuple[int, int]:
        """Return the offset and length of an entry's value. A short value stands in the entry itself."""
        _, kind, count, offset = self._numbers("HHII", entry)
        length = count * _BYTES_PER_VALUE[kind]
        return (entry + 8 if length <= 4 else offset), length

    def _integers(self, entry: int) -> tuple[int, ...]:
        _, kind, count = self._numbers("HHI", entry)
        offset, length = self._value(entry)
        self._spend(length)
        return self._numbers(f"{count}{ {3: 'H', 4: 'I'}[kind] }", offset)

    def _numbers(self, layout: str, offset: int) -> tuple[int, ...]:
        return struct.unpack_from(self._order + layout, self._data, offset)

    def _keep(self, offset: int, length: int) -> None:
        self._spend(len(kept := self._data[offset : offset + length]))
        self._result[offset : offset + len(kept)] = kept

    def _spend(self, length: int) -> None:
        self._allowance -= length
        if self._allowance < 0:
            raise Damaged
