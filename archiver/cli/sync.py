import shlex
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from archiver.cli.cluster_option import cluster_option, connect
from archiver.cli.destination_options import tally_text, wait_option
from archiver.cli.import_report import LISTED, import_lines, report_fields, section
from archiver.cli.key_options import KEY_FILE
from archiver.cli.options import UUID, jobs_option
from archiver.cli.output import (
    counted,
    one_line,
    position_fields,
    position_text,
    report,
    terminal_progress,
    warn,
)
from archiver.cli.source_options import mail_server_statuses
from archiver.errors import Unavailable

if TYPE_CHECKING:
    from archiver.publish.destination.transaction import RunResult
    from archiver.sync.config import Config
    from archiver.sync.job import Synced


@click.command("sync")
@click.argument("path", metavar="[CONFIG]", default="archiver.toml", type=click.Path(path_type=Path, readable=False))
@click.option("--dry-run", is_flag=True, help="Show what would become public, but write nothing.")
@click.option("--repair", is_flag=True, help="Check every object and page at the destination, and mend them.")
@click.option("--reread", is_flag=True, help="Also read what earlier runs have read.")
@click.option("--supersede", type=UUID, metavar="LINEAGE", help="Replace this lineage with that of a restored corpus.")
@click.option("--old-key", type=KEY_FILE, help="Change from this key to the configured one. Or set ARCHIVER_OLD_KEY.")
@wait_option
@jobs_option
@cluster_option
def command(path: Path, cluster: str | None, as_json: bool, **options: Any) -> None:
    """Fetch, import, publish and sign, as a configuration says.

    CONFIG is archiver.toml unless given. If a source fails, the others are published, and the exit status is 5.
    """
    from archiver.importers.sources import UnreadableInput
    from archiver.sync.config import STANDARD_INPUT, load_config, seems_to_read_standard_input
    from archiver.sync.job import sync
    from archiver.sync.options import RunChoices

    run = RunChoices(**options)
    if run.repair and run.dry_run:
        raise click.UsageError("--repair and --dry-run contradict each other. `archiver verify` only names the damage.")
    with mail_server_statuses(seems_to_read_standard_input(path)):
        config = load_config(path)
    with mail_server_statuses(config.reads_standard_input):
        run = replace(run, cluster=connect(cluster, [config.destination], config.tables.single_writer))
        with terminal_progress() as progress:
            done = sync(config, run, progress)
        for warning in done.warnings:
            warn(one_line(warning))
        result = _fields(done, run.dry_run)
        if not (done.failures and as_json):
            report(as_json, result, "\n".join(_lines(config, done, run.dry_run)))
        for source, error in done.failures:
            if source.path == STANDARD_INPUT and isinstance(error, UnreadableInput):
                raise error  # Trying again cannot help, so the mail server has to return the mail.
        if done.failures:
            raise _SourcesFailed(done, result)


class _SourcesFailed(Unavailable):
    """The JSON of this failure also says what the run has published from the other sources."""

    def __init__(self, done: "Synced", result: dict[str, Any]) -> None:
        failures = (one_line(f"  {source.name}: {error.message}") for source, error in done.failures)
        heading = f"{counted(len(done.failures), 'source')} failed, and the next run tries again:"
        super().__init__("\n".join([heading, *failures]))
        self._result = {key: value for key, value in result.items() if value is not None}

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | self._result


def published_fields(published: "RunResult | None") -> dict[str, Any]:
    """Returns the keys of `publish`, which `remove` and `amend` also have when they are given a configuration."""
    if not published:
        return {}
    return {**position_fields(published.snapshot), "signer": published.signer, **asdict(published.tally)}


def published_text(destination: str, published: "RunResult") -> str:
    return f"Published that to {destination}. {tally_text(published.tally)}"


def _fields(done: "Synced", dry_run: bool) -> dict[str, Any]:
    difference = done.published and done.published.difference
    return {
        **(difference.as_json() if difference else {}),
        **published_fields(done.published),
        **report_fields(done.report, dry_run),
        "dry_run": dry_run,
        "previous_lineage": done.previous_lineage,
        "amended": len(done.amended),
        "amended_ids": done.amended,
        "opted_out_ids": done.removed,
        "unnamed_channels": [{"source": source, "channel": channel} for source, channel in done.unnamed_channels],
        "failed_sources": [
            {"source": source.name, "code": error.code, "message": error.message} for source, error in done.failures
        ],
        "warnings": done.warnings,
    }


def _lines(config: "Config", done: "Synced", dry_run: bool) -> Iterator[str]:
    from archiver.sync.options import with_keys_for_options

    there, published = config.destination, done.published
    account = replace(with_keys_for_options(done.report), amendable=0)
    lines = list(import_lines(account, there, True) if dry_run and account.read else _import_lines(done))
    if amendable := done.report.amendable:
        amend = shlex.join(["archiver", "amend", str(config.path)])
        lines.append(f"The sources now give {counted(amendable, 'message')} differently: see `{amend}`.")
    changes = [
        *[f"Opt-outs take down {counted(len(done.removed), 'message')}."] * bool(done.removed),
        *[f"Edits and deletions correct {counted(len(done.amended), 'message')}."] * bool(done.amended),
    ]
    is_rewrite = bool(done.previous_lineage or changes)
    lines += section("Under a new lineage" if done.previous_lineage or dry_run else "Before publishing", changes)
    unnamed = [f"{channel}, in {source}" for source, channel in done.unnamed_channels]
    lines += section(f"Not published until you name them under `only` in {config.path} (or under `skip`)", unnamed)
    if published:
        # A new lineage holds the old events too, so they are not all new.
        events = counted(published.tally.new_events, "event" if is_rewrite else "new event")
        outcome = f"Published {events} to {there}." if published.tally.new_events else f"Nothing new for {there}."
        outcome = f"Would publish {events} to {there}." if dry_run else f"{outcome} {tally_text(published.tally)}"
        lines += ["", outcome]
    yield from map(one_line, lines)
    if published and not dry_run:
        yield position_text(published.snapshot)
        yield from [f"  signer   {published.signer}"] * bool(published.signer)


def _import_lines(done: "Synced") -> Iterator[str]:
    """A runner's log may be public, so this names no private channel. `--dry-run` gives the reasons for exclusions."""
    account = done.report
    if not account.read:
        yield "No source gave anything new."
        return
    yield (
        f"Imported {counted(account.imported, 'message')} ({account.read:,} read, {account.duplicate:,} duplicate, "
        f"{account.exclusions.total():,} excluded, {len(account.rejections):,} rejected)."
    )
    rejections = [f"{place}: {reason}" for place, reason in account.rejections[:LISTED]]
    yield from section("Rejected", rejections, len(account.rejections))
    yield from section("Named under `only`, but not in what was read", account.unmatched_names)
