import click

from archiver.cli.options import POSITION, attested_identity_options
from archiver.cli.output import report_at, terminal_progress


@click.command("fork")
@click.argument("origin", metavar="FROM")
@click.argument("corpus")
@click.option("--through", type=POSITION, metavar="N", help="Copy events up to this sequence.  [default: all]")
@click.option("--context", metavar="TEXT", help="Why the fork was made. It is public, and can never change.")
@attested_identity_options
def command(
    origin: str, corpus: str, through: int | None, context: str | None, corpus_id: str | None, lineage: str | None,
    as_json: bool,
) -> None:  # fmt: skip
    """Make an independent corpus that starts with another's history.

    FROM is a backup, a corpus, an archive or an event export (- for standard input). CORPUS must not exist.
    """
    from archiver.backup.copies import fork

    with terminal_progress() as progress:
        position, ancestry = fork(origin, corpus, corpus_id, lineage, through, context, progress)
    summary = (
        f"Forked {corpus} from corpus {ancestry.source_corpus_id}, lineage {ancestry.source_history_lineage}, "
        f"through sequence {ancestry.through_sequence}."
    )
    advice = "It is another corpus: publish it to a destination of its own."
    report_at(as_json, position, {"fork_ancestry": ancestry}, summary, advice)
