from functools import partial
from typing import TYPE_CHECKING

import click

from archiver.cli.destination_options import single_writer_option, wait_option
from archiver.cli.options import jobs_option
from archiver.cli.output import counted, position_fields, report, size, terminal_progress

if TYPE_CHECKING:
    from archiver.storage.store import StoredObject


@click.command("prune")
@click.argument("dest")
@click.option("--dry-run", is_flag=True, help="Only list what would go.")
@single_writer_option
@wait_option
@jobs_option
def command(dest: str, dry_run: bool, single_writer: bool, wait: float, jobs: int, as_json: bool) -> None:
    """Delete the objects that dead runs left.

    Verifies the archive first, lists what will go, and takes only what is over a day old.
    """
    from archiver.publish.prune import prune
    from archiver.storage import open_store
    from archiver.verify.archive import Scope, verify

    with terminal_progress() as progress:

        def show(entries: "list[StoredObject]") -> None:
            for entry in entries:
                progress.note(f"{entry.key}  {size(entry.size)}")

        check = partial(verify, scope=Scope(jobs=jobs), progress=progress)
        snapshot, entries = prune(open_store(dest, single_writer), check, show, dry_run, wait)
    total = sum(entry.size for entry in entries)
    result = {**position_fields(snapshot), "objects": [e.key for e in entries], "byte_count": total, "dry_run": dry_run}
    text = f"{'Would delete' if dry_run else 'Deleted'} {counted(len(entries), 'object')} ({size(total)})."
    report(as_json, result, text)
