from pathlib import Path
from typing import TYPE_CHECKING

import click

from archiver.cli.options import yes_option
from archiver.cli.output import confirm, counted, one_line, report_at, supersede_advice, terminal_progress

if TYPE_CHECKING:
    from archiver.takedown.senders import Person

_SHOWN_NAMES = 3


@click.command("authors")
@click.argument("corpus")
@click.argument("senders", metavar="[SENDER]...", nargs=-1)
@click.option("--same", is_flag=True, help="Declare that the senders are one person.")
@click.option("--new-only", is_flag=True, help="With --same: leave stored messages, and so the lineage, as they are.")
@click.option("--separate", is_flag=True, help="Undo --same for the senders.")
@click.option("--lift", is_flag=True, help="Import the senders' new messages again, after `remove --from`.")
@yes_option
def command(
    corpus: str, senders: tuple[str, ...], same: bool, new_only: bool, separate: bool, lift: bool, yes: bool,
    as_json: bool,
) -> None:  # fmt: skip
    """Show senders, declare that several are one person, or lift a bar.

    Each SENDER is an e-mail address, a chat user id or an author key. Only its key is stored. Without any, this lists
    the people who are barred or were merged. CORPUS may instead be archiver.toml, and then a change is published too.
    """
    if same + separate + lift > bool(senders) or (new_only and not same) or not all(map(str.strip, senders)):
        raise click.UsageError("Give one or more senders with at most one of --same, --separate and --lift.")
    from archiver.sync.config import is_config, load_config
    from archiver.takedown import senders as jobs

    senders = tuple(map(str.strip, senders))
    with terminal_progress() as progress:

        def approve(people: "list[Person]", changing: int) -> None:
            plan = [
                "Make one author of:",
                *map(_described, people),
                f"This changes the key of {counted(changing, 'stored message')}, so the corpus takes a new "
                "lineage, which each mirror has to accept. --new-only avoids that.",
            ]
            if not yes:
                confirm(progress, "\n".join(plan), "That")

        def change(path: str) -> jobs.Outcome:
            if same:
                return jobs.merge(path, senders, new_only, approve, progress)
            return (jobs.separate if separate else jobs.lift if lift else jobs.describe)(path, senders)

        if is_config(corpus):
            from archiver.sync.homes import change_and_publish
            from archiver.sync.options import RunChoices

            run = RunChoices(dry_run=not (same or separate or lift))
            done, published = change_and_publish(load_config(Path(corpus)), run, progress, change)
        else:
            done, published = change(corpus), None
    if same:
        summary, advice = "These senders are now one author:", list[str]()
        if done.previous_lineage:
            changed = f"Changed {counted(done.amended, 'message')}"
            unpublished = [f"{changed}. To publish that, run:", *supersede_advice(corpus, done.previous_lineage)]
            advice = [f"{changed}, and published that."] if published else unpublished
    elif separate:
        summary = "New messages from these senders get keys of their own."
        advice = ["Stored messages keep the shared key until you run `archiver amend` with their sources."]
    elif lift:
        summary = "New messages from these senders will be imported again."
        advice = ["So will any that the bar has kept out, if the sources still have them. Those taken down stay out."]
    else:
        nobody = "No stored message has the key of such a sender." if senders else "Nobody is barred or was merged."
        summary, advice = "Authors:" if done.people else nobody, []
    result = {
        "authors": [
            {
                "author_key": person.author_key,
                "merged_keys": person.merged_keys,
                "barred": person.is_barred,
                "messages": person.names.total(),
                "names": dict(person.names.most_common()),
            }
            for person in done.people
        ],
        "amended": done.amended,
        "previous_lineage": done.previous_lineage,
    }
    report_at(as_json, done.position, result, "\n".join([summary, *map(_described, done.people)]), *advice)


def _described(person: "Person") -> str:
    names = ", ".join(name for name, _ in person.names.most_common(_SHOWN_NAMES))
    facts = [counted(person.names.total(), "message") + (f" by {names}" if names else "")]
    facts += ["merged from several senders"] * bool(person.merged_keys) + ["barred"] * person.is_barred
    return one_line(f"  {person.author_key}  {'; '.join(facts)}")
