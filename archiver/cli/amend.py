from collections.abc import Iterator
from difflib import unified_diff
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from archiver.cli.import_report import LISTED, reading_lines, report_fields, section
from archiver.cli.options import yes_option
from archiver.cli.output import (
    confirm,
    counted,
    one_line,
    position_fields,
    position_text,
    report,
    supersede_advice,
    terminal_progress,
)
from archiver.cli.source_options import source_options
from archiver.cli.sync import published_fields, published_text

if TYPE_CHECKING:
    from archiver.importers.reading import Sources
    from archiver.takedown.amend import Amendment, AmendPlan

_SHOWN_MESSAGES = 50
_SHOWN_LINES = 20
_SHOWN_CHARACTERS = 200
_COMPARED_LINES = 2000


@click.command("amend")
@source_options
@yes_option
def command(corpus: str, sources: "Sources", dry_run: bool, yes: bool, as_json: bool) -> None:
    """Read sources again, and correct the messages that the corpus has of them.

    Shows the differences, and asks first. Ids and permalinks stay. Publish the result with --supersede.
    CORPUS may instead be archiver.toml. Then its sources are read unless a PATH is given, and this publishes too.
    """
    from archiver.sync.config import is_config, load_config
    from archiver.takedown.amend import amend

    config = load_config(Path(corpus)) if is_config(corpus) else None
    if not config and not sources.paths:
        raise click.UsageError("Give the sources to read after the corpus file.")
    with terminal_progress() as progress:

        def approve(plan: "AmendPlan") -> bool:
            if not dry_run and not yes:
                confirm(progress, "\n".join(map(one_line, _plan_lines(plan))), "That")
            return not dry_run

        # The report of a real run ends up in logs, so it leaves out the old text.
        shown = None if dry_run and as_json else _SHOWN_MESSAGES if dry_run or not yes else 0

        def change(path: str, read: "Sources") -> "AmendPlan":
            return amend(path, read, approve, shown, dry_run, progress)

        if config:
            from archiver.sync.corrections import amend_and_publish

            plan, published = amend_and_publish(config, sources, dry_run, progress, change)
        else:
            plan, published = change(corpus, sources), None
    publication = published_text(config.destination, published) if config and published else None
    differences = [{"message_id": one.old.data.message_id, "lines": list(_differences(one))} for one in plan.shown]
    result = {
        **published_fields(published),
        **position_fields(plan.position),
        "previous_lineage": plan.previous_lineage,
        "dry_run": dry_run,
        **report_fields(plan.report, False),
        "amended": len(plan.message_ids),
        "completed": plan.completed,
        "amended_ids": plan.message_ids,
        "losing_text": plan.losing_text,
        "absent": plan.absent,
        "other_channels": dict(plan.other_channels),
        "differences": differences if dry_run else None,
    }
    if config:
        from archiver.sync.options import with_keys_for_options

        plan.report = with_keys_for_options(plan.report)
    lines = [*(_plan_lines(plan) if dry_run and plan.message_ids else ()), *_outcome(corpus, plan, publication)]
    report(as_json, result, "\n".join([*map(one_line, lines), position_text(plan.position)]))


# A configuration names its own sources.
next(parameter for parameter in command.params if parameter.name == "paths").required = False


def _plan_lines(plan: "AmendPlan") -> Iterator[str]:
    corrected = len(plan.message_ids) - plan.completed
    if plan.completed:
        yield f"Add only metadata, such as author keys and Message-IDs, to {counted(plan.completed, 'message')}."
    if corrected:
        yield f"Correct {counted(corrected, 'message')}:"
    for amendment in plan.shown[:_SHOWN_MESSAGES]:
        message, lines = amendment.new.data, list(_differences(amendment))
        yield f"  {message.message_id}  {message.author}: {message.title or ''}"[:_SHOWN_CHARACTERS]
        yield from (f"    {line}" for line in lines[:_SHOWN_LINES])
        if len(lines) > _SHOWN_LINES:
            yield f"    and {counted(len(lines) - _SHOWN_LINES, 'more line')}"
    if corrected > _SHOWN_MESSAGES:
        yield f"  and {corrected - _SHOWN_MESSAGES:,} more; --dry-run --json lists all"
    yield "The corpus takes a new lineage, which each mirror has to accept."
    if plan.losing_text:
        yield (
            f"Text goes from {counted(len(plan.losing_text), 'message')}, so publishing deletes all earlier lineages "
            "at the destination and at those mirrors."
        )


def _differences(amendment: "Amendment") -> Iterator[str]:
    from archiver.format.attachments import attachments_of
    from archiver.format.events import FURTHER_CHANNELS
    from archiver.format.prefixes import common_prefix_length

    old, new = (
        {
            "author": event.data.author,
            "title": event.data.title,
            "channel": event.data.channel,
            "also in": (event.data.metadata or {}).get(FURTHER_CHANNELS),
            "time": event.occurred_at,
            "files": ", ".join(f"{one.name} ({one.sha256[:12]})" for one in attachments_of(event.data)),
        }
        for event in amendment
    )
    yield from (f"{name}: {old[name] or '(none)'} -> {new[name] or '(none)'}" for name in old if old[name] != new[name])
    before, after = (event.data.body.split("\n") for event in amendment)
    same = common_prefix_length(before, after)
    # The comparison is quadratic, so it covers a limited number of lines, from the first that differs.
    before, after = before[same : same + _COMPARED_LINES], after[same : same + _COMPARED_LINES]
    changed = [line for line in islice(unified_diff(before, after, n=0), 2, None) if not line.startswith("@@")]
    for number, line in enumerate(changed):
        # A long line is shown from shortly before the place at which it differs from its counterpart.
        others = (other[1:] for other in changed[max(0, number - 3) : number + 4] if other[0] != line[0])
        start = max((common_prefix_length(line[1:], other) for other in others), default=0) - _SHOWN_CHARACTERS // 2
        text = line[1:] if start <= 0 else "…" + line[1 + start :]
        yield f"{line[0]} {text[:_SHOWN_CHARACTERS]}" + "…" * (len(text) > _SHOWN_CHARACTERS)


def _outcome(corpus: str, plan: "AmendPlan", publication: str | None) -> Iterator[str]:
    if plan.previous_lineage and publication:
        yield f"Corrected {counted(len(plan.message_ids), 'message')}. {publication}"
    elif plan.previous_lineage:
        corrected = counted(len(plan.message_ids), "message")
        waiting = "The old text is public" if plan.losing_text else "The archive stays as it is"
        yield f"Corrected {corrected} in {corpus}. {waiting} until you run:"
        yield from supersede_advice(corpus, plan.previous_lineage)
    else:
        yield "Nothing was changed." if plan.message_ids else f"Found nothing to correct in {corpus}."
    if plan.previous_lineage and len(plan.losing_text) < len(plan.message_ids):
        yield "Some corrections remove no text, so even a mirror that follows takedowns waits until it is given"
        yield f"  --accept-lineage {plan.position.history_lineage}"
    yield from reading_lines(plan.report)
    heading = f"Absent from the sources, and kept, since exports are often partial: {len(plan.absent):,}"
    yield from section(f"{heading} (`archiver remove` takes them down)", plan.absent[:LISTED], len(plan.absent))
    others = [f"{count:>7,}  {channel}" for channel, count in plan.other_channels.most_common(LISTED)]
    heading = "Still in the corpus, in channels that are missing from the sources, private, or not named by --only"
    yield from section(heading, others, len(plan.other_channels))
    yield ""
