from pathlib import Path

import click

from archiver.cli.options import UUID
from archiver.cli.output import report_at


@click.command("sidecar")
@click.argument("segment", type=click.Path(path_type=Path))
@click.option("--corpus-id", type=UUID, required=True, help="The corpus that you attest the segment comes from.")
@click.option("--lineage", type=UUID, required=True, help="The lineage that you attest it comes from.")
def command(segment: Path, corpus_id: str, lineage: str, as_json: bool) -> None:
    """Write the missing manifest of a lone segment.

    A segment's bytes do not say whose they are, so the sidecar rests on your word.
    """
    from archiver.format.documents import Identity
    from archiver.verify.portable import PortableSegment

    portable = PortableSegment(segment)
    manifest = portable.attest(Identity(corpus_id=corpus_id, history_lineage=lineage))
    result = {"sha256": manifest.sha256, "sidecar": str(portable.sidecar_path)}
    text = f"{portable.sidecar_path} binds the segment to the identity that you attested."
    report_at(as_json, manifest, result, text)
