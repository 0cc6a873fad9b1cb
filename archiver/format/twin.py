"""Encodes and decodes a segment's twin, which is its compressed copy: one zstd frame."""

import zstandard

from archiver.format.documents import MAX_OBJECT_BYTES
from archiver.format.fields import Malformed


def encode_twin(segment: bytes) -> bytes:
    return zstandard.ZstdCompressor(level=3).compress(segment)


def decode_twin(twin: bytes, limit: int = MAX_OBJECT_BYTES) -> bytes:
    """Decompress at most `limit` bytes, whatever size the frame claims."""
    try:
        claimed = zstandard.frame_content_size(twin)
        if claimed > limit:
            raise Malformed(f"decodes to {claimed:,} bytes, more than {limit:,}")
        segment = zstandard.ZstdDecompressor().decompress(twin, max_output_size=limit, allow_extra_data=False)
        if claimed == -1:
            # Without a size in its header, `decompress` overlooks what follows the frame.
            stream = zstandard.ZstdDecompressor().decompressobj()
            stream.decompress(twin)
            if stream.unused_data:
                raise Malformed("has bytes after its zstd frame")
    except zstandard.ZstdError as error:
        raise Malformed(f"is not one zstd frame of at most {limit:,} bytes ({error})") from None
    return segment
