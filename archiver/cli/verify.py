import re
from pathlib import Path

import click

from archiver.cli.options import identity_options, jobs_option
from archiver.cli.output import counted, report_at, size, terminal_progress

_NOT_AUTHORSHIP = "This proves integrity, not authorship: hashes do not show who published or wrote these events."


def _subset(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", (text or "1/1").replace(" ", ""))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("Give N/T with N from 1 to T, such as 3/7.")
    return int(match[1]), int(match[2])


@click.command("verify")
@click.argument("location", metavar="ARCHIVE")
@click.option("--site", is_flag=True, help="Also render the site again, and name the pages that differ.")
@click.option("--history", is_flag=True, help="Also check every earlier snapshot and superseded lineage.")
@click.option("--subset", metavar="N/T", callback=_subset, help="Check only the Nth of every T segments.")
@click.option(
    "--checkpoint", type=click.Path(dir_okay=False, path_type=Path),
    help="Prove that nothing seen before has changed, then advance or create this file.",
)  # fmt: skip
@click.option("--against", metavar="COPY", help="Show what changed since this mirror or copy of an earlier lineage.")
@identity_options
@jobs_option
def command(
    location: str, site: bool, history: bool, subset: tuple[int, int], checkpoint: Path | None, against: str | None,
    corpus_id: str | None, lineage: str | None, jobs: int, as_json: bool,
) -> None:  # fmt: skip
    """Recompute every hash and check every event.

    ARCHIVE is a directory, s3://bucket/prefix, a URL, or a lone NAME.v4 segment beside its sidecar.
    """
    if "://" not in location and location.endswith(".v4") and not Path(location).is_dir():
        if site or history or checkpoint or against or subset != (1, 1):
            raise click.UsageError("--site, --history, --subset, --checkpoint and --against need a whole archive.")
        return _verify_segment(Path(location), corpus_id, lineage, as_json)

    from archiver.format.documents import expect_identity
    from archiver.reader.archive import open_archive
    from archiver.verify import checkpoint as checkpoints
    from archiver.verify.archive import Scope, verify_current

    saved = checkpoints.load_checkpoint(checkpoint) if checkpoint else None
    archive = open_archive(location, corpus_id, lineage)
    there = archive.store.location
    copy = open_archive(against) if against else None
    if saved:
        checkpoints.check_lineage(archive, saved, copy)
    with terminal_progress() as progress:
        archive, found = verify_current(archive, Scope(subset, history, jobs), progress)
        expect_identity(there, archive.snapshot, corpus_id, lineage)
        if saved and checkpoint:
            checkpoints.prove_continuity(archive, saved, checkpoint)
        earlier = copy or (archive.superseded() if history else None)
        difference = checkpoints.compare_with_copy(archive, earlier) if earlier else None
        pages = None
        if site:
            from archiver.verify.site import verify_site

            pages = verify_site(location, archive, found.byte_count * subset[1], jobs, progress)
    part = f"part {subset[0]} of {subset[1]} of " if subset[1] > 1 else ""
    checked = f"{counted(found.events, 'event')} in {counted(found.segments, 'segment')} ({size(found.byte_count)})"
    if found.attachments:
        checked += f", and {counted(found.attachments, 'attachment')} ({size(found.attachment_bytes)})"
    lines = [
        "Their SHA-256s, byte counts, CRCs, sequence membership, canonical form, identity and zstd twins are all as "
        "the head declares.",
        "No id is used twice" + ("." if part else ", and every event names only what comes before it."),
    ]
    if earlier and difference:
        lines.append(f"Compared with lineage {earlier.identity.history_lineage} at {earlier.store.location}:")
        lines.append(str(difference))
    elif earlier:
        lines.append(f"{earlier.store.location} holds the same history, as far as both go.")
    elif replaced := archive.snapshot.supersedes:
        advice = "Pass --history to see what changed." if replaced.snapshot else checkpoints.AGAINST
        lines.append(f"This lineage replaced {replaced.history_lineage}. {advice}")
    if history:
        lines.append(f"Checked {counted(found.snapshots, 'snapshot')}: within each lineage, the history only grew.")
    if pages:
        theme = ", with the theme that the archive itself supplies" if pages.themed else ""
        lines.append(f"All {counted(pages.files, 'site file')} equal what those events render to{theme}.")
    if checkpoint:
        checkpoints.save_checkpoint(archive, saved, checkpoint)
        before = f"Nothing up to sequence {saved.sequence} has changed. " if saved else ""
        lines.append(f"{before}{checkpoint} is now at sequence {archive.snapshot.at}.")
    result = {
        "segments_checked": found.segments,
        "events_checked": found.events,
        "bytes_checked": found.byte_count,
        "attachments_checked": found.attachments,
        "attachment_bytes_checked": found.attachment_bytes,
        "snapshots_checked": found.snapshots,
        "site_files_checked": pages.files if pages else None,
        "continues_from": saved.sequence if saved else None,
        **(difference.as_json() if difference else {}),
    }
    return report_at(as_json, archive.snapshot, result, f"Verified {part}{there}: {checked}.", *lines, _NOT_AUTHORSHIP)


def _verify_segment(path: Path, corpus_id: str | None, lineage: str | None, as_json: bool) -> None:
    from archiver.verify.portable import PortableSegment

    manifest, provenance_checked = PortableSegment(path).verify(corpus_id, lineage)
    summary = f"Verified {path}: its SHA-256, CRCs, events and membership are as its sidecar declares."
    caveats = [] if provenance_checked else ["The sidecar cites provenance that is not here, and was not checked."]
    report_at(as_json, manifest, {"sha256": manifest.sha256}, summary, *caveats, _NOT_AUTHORSHIP)
