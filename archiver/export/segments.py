"""Writes portable segments. Each can be copied and checked alone, together with its sidecar file."""

from pathlib import Path

from archiver.export.selection import ExportRange
from archiver.format import keys
from archiver.format.canonical import encode
from archiver.format.packing import cut, pack
from archiver.runtime.files import whole_folder


def write_segments(selection: ExportRange, directory: Path) -> int:
    count = 0
    with whole_folder(directory) as folder:
        for piece in cut(selection):
            manifest, segment, provenance = pack(selection.identity, piece.records)
            name = f"{manifest.sha256}.v4"
            (folder / name).write_bytes(segment)
            (folder / (name + keys.SIDECAR_SUFFIX)).write_bytes(encode(manifest))
            if provenance:
                (folder / (name + keys.SIDECAR_PROVENANCE_SUFFIX)).write_bytes(provenance)
            count += 1
    return count
