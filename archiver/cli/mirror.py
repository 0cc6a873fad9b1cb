from typing import Any

import click

from archiver.cli.destination_options import destination_options, run_options, tally_fields, tally_text
from archiver.cli.options import UUID, corpus_id_option, lineage_option
from archiver.cli.output import counted, position_fields, position_text, report, terminal_progress


@click.command("mirror")
@click.argument("location", metavar="ARCHIVE")
@click.argument("dest")
@click.option("--history", is_flag=True, help="Also copy every earlier snapshot.")
@click.option("--accept-lineage", type=UUID, metavar="LINEAGE", help="Follow the origin into this new lineage.")
@click.option("--repair", is_flag=True, help="Check every object and page at DEST, and mend them from the origin.")
@corpus_id_option
@lineage_option
@destination_options
def command(location: str, dest: str, **given: Any) -> None:
    """Copy an archive, with proof that its history only grew.

    ARCHIVE is a directory, s3://bucket/prefix or a URL. DEST is a directory or s3://bucket/prefix.
    The mirror renders its own site, and copies no page or script.
    """
    from archiver.publish.mirror.job import MirrorOptions, mirror
    from archiver.storage import open_read_store, open_store

    own = {name: given[name] for name in ("history", "accept_lineage", "repair", "corpus_id", "lineage")}
    options = MirrorOptions(**own, **run_options(given))
    origin, store = open_read_store(location), open_store(dest, given["single_writer"])
    with terminal_progress() as progress:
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
    result = {
        **position_fields(done.snapshot),
        "stale": done.stale_at is not None,
        **(done.difference.as_json() if done.difference else {}),
        **tally_fields(done.tally),
    }
    report(given["as_json"], result, f"{summary} {tally_text(done.tally)}\n{position_text(done.snapshot)}")
