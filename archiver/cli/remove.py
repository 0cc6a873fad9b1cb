from pathlib import Path
from typing import TYPE_CHECKING

import click

from archiver.cli.options import yes_option
from archiver.cli.output import ask, confirm, report_at, terminal_progress
from archiver.cli.removal_report import BAR_ONLY, CONSEQUENCES, name_offer, outcome, plan_fields, plan_text
from archiver.cli.sync import published_fields, published_text
from archiver.runtime.parallel import all_cores

if TYPE_CHECKING:
    from archiver.takedown.plan import TakedownPlan
    from archiver.takedown.remove import TakenDown


@click.command("remove")
@click.argument("corpus")
@click.argument("message_ids", metavar="[MESSAGE]...", nargs=-1)
@click.option(
    "--from", "senders", multiple=True, metavar="ADDRESS",
    help="Remove all that this address or chat user id sent, and keep the person out of later imports.",
)  # fmt: skip
@click.option("--blank-name", is_flag=True, help="With --from, also blank the person's name in other messages.")
@click.option("--name", "names", multiple=True, metavar="NAME", help="Like --blank-name, and blank this name too.")
@click.option("--author", "authors", multiple=True, metavar="NAME", help="Remove all messages with this name or key.")
@click.option("--channel", "channels", multiple=True, metavar="NAME", help="Remove all messages of this channel.")
@click.option(
    "--attachment", "attachments", multiple=True, metavar="FILE",
    help="Remove only the file with this name, link or SHA-256: from each MESSAGE, or else from all messages.",
)  # fmt: skip
@click.option("--text", "texts", multiple=True, metavar="STRING", help="Blank this secret wherever it appears.")
@click.option("--text-file", metavar="FILE", help="Like --text, but keeps the secret out of the shell's history.")
@click.option("--reason", required=True, metavar="TEXT", help="Kept in the corpus, and never published.")
@click.option("--keep-quotes", is_flag=True, help="Leave quotations of removed messages as they are.")
@click.option("--bar", is_flag=True, help="Keep the text or sender out of later messages, even if none has it now.")
@yes_option
@click.option("--dry-run", is_flag=True, help="Show what would be done, and change nothing.")
@click.option(
    "--wait", type=click.FloatRange(0), default=300, metavar="SECONDS", help="How long to wait for other runs."
)
def command(
    corpus: str, texts: tuple[str, ...], text_file: str | None, blank_name: bool, keep_quotes: bool, bar: bool,
    reason: str, yes: bool, dry_run: bool, wait: float, as_json: bool, **selection: tuple[str, ...],
) -> None:  # fmt: skip
    """Take down messages, a person, a channel or a file, or blank a secret, under a new lineage.

    MESSAGE is a message id, a Message-ID, a permalink or an old URL. Shows what it will do, and asks first.
    Publish the result with --supersede. CORPUS may instead be archiver.toml, and then this publishes too.
    """
    from archiver.importers.selective_import import read_body
    from archiver.sync.config import is_config, load_config
    from archiver.takedown.remove import take_down
    from archiver.takedown.request import TakedownRequest

    if text_file:
        texts += (read_body(text_file),)
    blank_names = blank_name or bool(selection["names"])
    request = TakedownRequest(texts=texts, blank_names=blank_names, keep_quotes=keep_quotes, bar=bar, **selection)
    if blank_names and not request.senders:
        raise click.UsageError("--blank-name and --name need --from. To blank any other text, use --text.")
    if not (texts or any(selection.values())):
        raise click.UsageError("Say what to take down: messages, --from, --author, --channel, --attachment or --text.")
    if not all(value.strip() for values in selection.values() for value in values):
        raise click.UsageError("A message, sender, name, channel or attachment cannot be empty.")
    if bar and not ((texts or request.senders) and all(map(str.strip, texts))):
        raise click.UsageError("--bar needs a text, in --text or --text-file, or a sender in --from.")
    if not reason.strip():
        raise click.UsageError("--reason cannot be empty.")
    reason = reason.encode(errors="replace").decode()

    with terminal_progress() as progress:

        def approve(plan: "TakedownPlan") -> bool:
            if not dry_run:
                shown = f"{plan_text(plan, request, with_text=True)}\n{CONSEQUENCES if plan.edits else BAR_ONLY}"
                confirm(progress, shown.lstrip(), "The takedown")
            return not dry_run

        def offer(plan: "TakedownPlan") -> bool:
            return not yes and ask(progress, name_offer(plan))

        def change(path: str) -> "TakenDown":
            return take_down(path, request, reason, approve if dry_run or not yes else None, wait, progress, offer)

        if config := load_config(Path(corpus)) if is_config(corpus) else None:
            from archiver.sync.homes import change_and_publish
            from archiver.sync.options import RunChoices

            run = RunChoices(dry_run=dry_run, wait=wait, jobs=all_cores())
            done, published = change_and_publish(config, run, progress, change)
        else:
            done, published = change(corpus), None
    lines = [plan_text(done.plan, done.request, dry_run)] if yes or dry_run else []
    lines += [CONSEQUENCES] if lines and done.plan.edits else []
    publication = published_text(config.destination, published) if config and published else None
    summary = "\n".join(filter(None, [*lines, outcome(corpus, done, publication)]))
    report_at(as_json, done.position, published_fields(published) | plan_fields(done, dry_run), summary)
