import click

from archiver.cli.output import report_at, terminal_progress


@click.command("backup")
@click.argument("corpus")
@click.argument("file")
def command(corpus: str, file: str, as_json: bool) -> None:
    """Take a checked, consistent copy of a live corpus.

    The copy takes no writes until it is restored or forked. FILE must not exist.
    """
    from archiver.backup.copies import backup

    with terminal_progress() as progress:
        position = backup(corpus, file, progress)
    text = f"Backed up {corpus} to {file}, which takes no writes until it is restored or forked."
    report_at(as_json, position, {"backup": file}, text)
