from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from archiver.cli.cluster_option import connect
from archiver.cli.destination_options import destination_options, tally_text
from archiver.cli.key_options import KEY_FILE, evidence_option, trust_option
from archiver.cli.options import UUID, identity_options
from archiver.cli.output import counted, report_at, terminal_progress

if TYPE_CHECKING:
    from archiver.publish.destination.settings import SiteOptions


@click.command("mirror")
@click.argument("location", metavar="ARCHIVE")
@click.argument("dest")
@click.option("--history", is_flag=True, help="Also copy every earlier snapshot.")
@click.option("--accept-lineage", type=UUID, metavar="LINEAGE", help="Follow the origin into this new lineage.")
@click.option("--follow-takedowns", is_flag=True, help="Follow a signed new lineage if its removals explain it.")
@trust_option
@click.option("--key", type=KEY_FILE, help="Cosign with this key. ARCHIVER_KEY may hold its contents instead.")
@evidence_option
@click.option("--repair", is_flag=True, help="Check every object and page at DEST, and mend them from the origin.")
@identity_options
@destination_options
def command(
    location: str, dest: str, history: bool, accept_lineage: str | None, follow_takedowns: bool, trust: str | None,
    key: Path | None, evidence: Path, repair: bool, corpus_id: str | None,
    lineage: str | None, site: "SiteOptions", single_writer: bool, wait: float, jobs: int, cluster: str | None,
    as_json: bool,
) -> None:  # fmt: skip
    """Copy an archive, with proof that its history only grew.

    ARCHIVE is a directory, s3://bucket/prefix or a URL. DEST is a directory or s3://bucket/prefix.
    The mirror renders its own site, and copies no page or script.
    """
    from archiver.publish.key_file import key_for
    from archiver.publish.mirror.job import MirrorOptions, mirror
    from archiver.storage import open_read_store, open_store

    origin, store = open_read_store(location), open_store(dest, single_writer)
    with terminal_progress() as progress:
        options = MirrorOptions(
            history=history, accept_lineage=accept_lineage, follow_takedowns=follow_takedowns, trust=trust,
            key=key_for(store, key, "ARCHIVER_KEY", progress), evidence=evidence, repair=repair, corpus_id=corpus_id,
            lineage=lineage, site=site, jobs=jobs, wait=wait, cluster=connect(cluster, [dest], single_writer),
        )  # fmt: skip
        done = mirror(origin, store, options, progress)
    if done.stale_at is not None:
        summary = (
            f"{origin.location} gave an older head of the same history, at sequence {done.stale_at}: "
            "a stale cache or copy. Kept what is here."
        )
    elif done.tally.new_events:
        summary = f"Mirrored {counted(done.tally.new_events, 'new event')} to {store.location}."
    else:
        summary = f"Nothing new for {store.location}."
    difference = done.difference.as_json() if done.difference else {}
    signers = {"signer": done.signer, "cosigner": done.cosigner}
    result = {"stale": done.stale_at is not None, **signers, **difference, **asdict(done.tally)}
    lines = [f"  {role:<8} {verifier_key}" for role, verifier_key in signers.items() if verifier_key]
    report_at(as_json, done.snapshot, result, f"{summary} {tally_text(done.tally)}", *lines)
