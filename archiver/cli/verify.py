import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from archiver.cli.cluster_option import cluster_option, connect
from archiver.cli.key_options import VERIFIER_KEY, evidence_option, trust_option
from archiver.cli.options import UUID, identity_options, jobs_option
from archiver.cli.output import (
    counted,
    one_line,
    position_fields,
    position_text,
    report,
    report_at,
    size,
    terminal_progress,
)
from archiver.errors import UnverifiedProvenance

if TYPE_CHECKING:
    from archiver.reader.trust import Signed
    from archiver.verify.audit import AuditOptions, CheckedHost

_NOT_AUTHORSHIP = "This proves integrity, not authorship: hashes do not show who published or wrote these events."
_NOT_THE_AUTHOR = "A signature names the publisher. It does not prove who wrote a message."


def _subset(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", (text or "1/1").replace(" ", ""))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("Give N/T with N from 1 to T, such as 3/7.")
    return int(match[1]), int(match[2])


@click.command("verify")
@click.argument("locations", metavar="ARCHIVE...", nargs=-1, required=True)
@click.option("--site", is_flag=True, help="Also render the site again, and name the pages that differ.")
@click.option("--history", is_flag=True, help="Also check every earlier snapshot and superseded lineage.")
@click.option("--subset", metavar="N/T", callback=_subset, help="Check only the Nth of every T segments.")
@click.option(
    "--checkpoint", type=click.Path(dir_okay=False, path_type=Path),
    help="Prove that nothing seen before has changed, then advance or create this file.",
)  # fmt: skip
@click.option("--against", metavar="COPY", help="Show what changed since this mirror or copy of an earlier lineage.")
@click.option("--accept-lineage", type=UUID, metavar="LINEAGE", help="Move the checkpoint into this new lineage.")
@trust_option
@click.option(
    "--cosigner", "cosigners", type=VERIFIER_KEY, multiple=True, help="Demand this cosignature. May be repeated."
)  # fmt: skip
@evidence_option
@identity_options
@jobs_option
@cluster_option
def command(
    locations: tuple[str, ...], site: bool, history: bool, subset: tuple[int, int], checkpoint: Path | None,
    against: str | None, accept_lineage: str | None, trust: str | None, cosigners: tuple[str, ...], evidence: Path,
    corpus_id: str | None, lineage: str | None, jobs: int, cluster: str | None, as_json: bool,
) -> None:  # fmt: skip
    """Check the signature, every hash and every event.

    ARCHIVE is a directory, s3://bucket/prefix or a URL. Several are each checked, and must hold one history.
    It may also be a receipt, a folder of evidence, or a lone NAME.v4 segment beside its sidecar.
    """
    from archiver.history.evidence import check_evidence, is_evidence
    from archiver.verify.archive import Scope
    from archiver.verify.audit import AuditOptions, audit

    scope = Scope(subset, history, jobs, connect(cluster, locations))
    for path in (Path(location) for location in locations if "://" not in location):
        is_segment = path.suffix == ".v4" and not path.is_dir()
        if not (is_segment or path.is_file() or is_evidence(path)):
            continue
        if len(locations) > 1 or site or history or checkpoint or against or accept_lineage or subset != (1, 1):
            raise click.UsageError(
                "--site, --history, --subset, --checkpoint, --against, --accept-lineage and comparing hosts need a "
                "whole archive."
            )
        if is_segment:
            return _verify_segment(path, bool(trust or cosigners), corpus_id, lineage, as_json)
        if path.is_file():
            return _verify_receipt(path, trust, cosigners, corpus_id, lineage, as_json)
        raise check_evidence(path, trust)

    options = AuditOptions(
        scope=scope, site=site, checkpoint=checkpoint, against=against, corpus_id=corpus_id,
        lineage=lineage, accept_lineage=accept_lineage, trust=trust, cosigners=cosigners, evidence=evidence,
    )  # fmt: skip
    with terminal_progress() as progress:
        hosts, latest, saved = audit(locations, options, progress)
    snapshot, is_pinned = latest.archive.snapshot, bool(trust or (saved and saved.verifier_key))
    lines = [line for host in hosts for line in _host_lines(host, options, is_pinned)]
    result = _host_fields(latest, cosigners)
    if len(hosts) > 1:
        lines.append(f"All {len(hosts)} hosts hold one history. {latest.archive.store.location} has all of it.")
        lines += [
            f"{host.archive.store.location} is behind, at sequence {host.archive.snapshot.at} of {snapshot.at}."
            for host in hosts
            if host.archive.snapshot.at < snapshot.at
        ]
        result["hosts"] = [{"location": host.archive.store.location, **_host_fields(host, cosigners)} for host in hosts]
    if checkpoint:
        before = ""
        if saved and saved.history_lineage == snapshot.history_lineage:
            before, result["continues_from"] = f"Nothing up to sequence {saved.sequence} has changed. ", saved.sequence
        elif saved:
            before = f"Left lineage {saved.history_lineage}, as accepted. "
        pinned = ", and pins the signer's key" if latest.signed else ""
        lines.append(f"{before}{checkpoint} is now at sequence {snapshot.at}{pinned}.")
    return report(as_json, result, "\n".join([*lines, _NOT_THE_AUTHOR if latest.signed else _NOT_AUTHORSHIP]))


def _host_lines(host: "CheckedHost", options: "AuditOptions", is_pinned: bool) -> list[str]:
    from archiver.verify.checkpoint import AGAINST

    archive, found, earlier, (turn, turns) = host.archive, host.findings, host.compared_with, options.scope.subset
    part = f"part {turn} of {turns} of " if turns > 1 else ""
    checked = f"{counted(found.events, 'event')} in {counted(found.segments, 'segment')} ({size(found.byte_count)})"
    if found.attachments:
        checked += f", and {counted(found.attachments, 'attachment')} ({size(found.attachment_bytes)})"
    lines = [
        f"Verified {part}{archive.store.location}: {checked}.",
        position_text(archive.snapshot),
        *_signature_lines(host.signed, is_pinned, options.cosigners),
    ]
    if part and not found.segments:
        lines.append("No segment falls into this part.")
    else:
        lines += [
            "The SHA-256s, byte counts, CRCs, sequence membership, canonical form, identity and zstd twins are all as "
            "the head declares.",
            "No id is used twice" + ("." if part else ", and every event names only what comes before it."),
        ]
    if earlier and host.difference:
        lines.append(f"Compared with lineage {earlier.identity.history_lineage} at {earlier.store.location}:")
        lines.append(str(host.difference))
    elif earlier:
        lines.append(f"{earlier.store.location} holds the same history, as far as both go.")
    elif replaced := archive.snapshot.supersedes:
        advice = "Pass --history to see what changed." if replaced.snapshot else AGAINST
        lines.append(f"This lineage replaced {replaced.history_lineage}. {advice}")
    if options.scope.history:
        lines.append(f"Checked {counted(found.snapshots, 'snapshot')}: within each lineage, the history only grew.")
    if host.site:
        theme = ", with the theme that the archive itself supplies" if host.site.themed else ""
        lines.append(f"All {counted(host.site.files, 'site file')} equal what those events render to{theme}.")
    return lines


def _host_fields(host: "CheckedHost", cosigners: tuple[str, ...]) -> dict[str, object]:
    found = host.findings
    fields = {
        **position_fields(host.archive.snapshot),
        "snapshot": host.archive.blob.sha256,
        "signer": host.signed.note.signer if host.signed else None,
        "cosigners": cosigners or None,
        "segments_checked": found.segments,
        "events_checked": found.events,
        "bytes_checked": found.byte_count,
        "attachments_checked": found.attachments,
        "attachment_bytes_checked": found.attachment_bytes,
        "snapshots_checked": found.snapshots,
        "site_files_checked": host.site.files if host.site else None,
        **(host.difference.as_json() if host.difference else {}),
    }
    return {name: value for name, value in fields.items() if value is not None}


def _signature_lines(signed: "Signed | None", is_pinned: bool, cosigners: tuple[str, ...]) -> list[str]:
    if not signed:
        return ["  signer   none: the snapshot is unsigned"]
    lines = [f"  signer   {signed.note.signer}", *(f"  cosigner {cosigner}" for cosigner in cosigners)]
    if signed.changes:
        return [*lines, f"The signature is right. Its key has taken over from the trusted {signed.changes[0].old}."]
    if is_pinned:
        return [*lines, "The signature is right, and by the trusted key."]
    return [
        *lines,
        "The signature is right, but anyone can make a key. Compare it with the publisher's, or pass --trust.",
    ]


def _verify_receipt(
    path: Path, trust: str | None, cosigners: tuple[str, ...], corpus_id: str | None, lineage: str | None, as_json: bool
) -> None:
    from archiver.format.documents import expect_identity
    from archiver.verify.receipt import check_receipt

    snapshot, signed, event, record, attachments_checked = check_receipt(path, trust, cosigners)
    expect_identity(str(path), snapshot, corpus_id, lineage)
    message = event.data
    fields = {"author": message.author, "time": event.occurred_at, "title": message.title, "channel": message.channel}
    result = {
        "message_id": message.message_id,
        "published_at": snapshot.published_at,
        "signer": signed.note.signer if signed else None,
        "cosigners": cosigners or None,
        "event": event,
        "import_provenance": record.provenance,
        "attachments_checked": attachments_checked,
    }
    report_at(
        as_json, snapshot, result,
        f"Verified {path}: message {message.message_id} was in this snapshot, which is dated {snapshot.published_at}.",
        *_signature_lines(signed, bool(trust), cosigners),
        _NOT_THE_AUTHOR if signed else f"The receipt is unsigned, so anyone could have made it. {_NOT_AUTHORSHIP}",
        "",
        *(f"{name:<8} {one_line(value)}" for name, value in fields.items() if value is not None),
        "",
        *(f"    {line}" for line in message.body.replace("\r\n", "\n").split("\n")),
    )  # fmt: skip


def _verify_segment(
    path: Path, needs_signature: bool, corpus_id: str | None, lineage: str | None, as_json: bool
) -> None:
    from archiver.verify.portable import PortableSegment

    if needs_signature:
        raise UnverifiedProvenance(
            f"{path} is a lone segment, which has no signature. Verify its archive, or a receipt."
        )
    manifest, provenance_checked = PortableSegment(path).verify(corpus_id, lineage)
    summary = f"Verified {path}: its SHA-256, CRCs, events and membership are as its sidecar declares."
    caveats = [] if provenance_checked else ["The sidecar cites provenance that is not here, and was not checked."]
    report_at(as_json, manifest, {"sha256": manifest.sha256}, summary, *caveats, _NOT_AUTHORSHIP)
