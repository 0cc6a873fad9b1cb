from typing import Any

import click

from archiver.cli.options import POSITION, UUID, json_option
from archiver.cli.output import position_fields, position_text, report, terminal_progress


@click.command("fork")
@click.argument("origin", metavar="FROM")
@click.argument("corpus")
@click.option("--through", type=POSITION, metavar="N", help="Copy events up to this sequence.  [default: all]")
@click.option("--context", metavar="TEXT", help="Why the fork was made. It is public, and can never change.")
@click.option("--corpus-id", type=UUID, help="Refuse any other corpus; attest an export that has no identity line.")
@click.option("--lineage", type=UUID, help="Refuse any other lineage; attest an export that has no identity line.")
@json_option
def command(origin: str, corpus: str, as_json: bool, **given: Any) -> None:
    """Make an independent corpus that starts with another's history.

    FROM is a backup, a corpus, an archive or an event export (- for standard input). CORPUS must not exist.
    """
    from archiver.backup.copies import fork

    with terminal_progress() as progress:
        position, ancestry = fork(origin, corpus, progress=progress, **given)
    text = (
        f"Forked {corpus} from corpus {ancestry.source_corpus_id}, lineage {ancestry.source_history_lineage}, "
        f"through sequence {ancestry.through_sequence}.\n{position_text(position)}\n"
        "It is another corpus: publish it to a destination of its own."
    )
    report(as_json, {**position_fields(position), "fork_ancestry": ancestry}, text)
