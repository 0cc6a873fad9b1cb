from typing import TYPE_CHECKING

import click

from archiver.cli.options import UUID, yes_option
from archiver.cli.output import confirm, counted, one_line, report_at, supersede_advice, terminal_progress

if TYPE_CHECKING:
    from archiver.takedown.plan import AffectedMessage, TakedownPlan
    from archiver.takedown.remove import TakenDown

_MAX_LISTED = 50
_MAX_LINE_LENGTH = 200
_BAR_ONLY = "No event has the text, so the lineage stays. The text will be blanked in later messages."
_CONSEQUENCES = (
    "The corpus takes a new lineage. Publishing that deletes all earlier lineages at the destination, and at each "
    "mirror that accepts it.\nOut of reach: CDN caches, bucket versions, backups and other people's copies. "
    "Change a leaked secret anyway."
)


@click.command("remove")
@click.argument("corpus")
@click.argument("message_ids", metavar="[MESSAGE_ID]...", type=UUID, nargs=-1)
@click.option("--author", "authors", multiple=True, metavar="NAME", help="Remove all messages of this author.")
@click.option("--text", "texts", multiple=True, metavar="STRING", help="Blank this secret wherever it appears.")
@click.option("--text-file", metavar="FILE", help="Like --text, but keeps the secret out of the shell's history.")
@click.option("--reason", required=True, metavar="TEXT", help="Kept in the corpus, and never published.")
@click.option("--keep-quotes", is_flag=True, help="Leave quotations of removed messages as they are.")
@click.option("--bar", is_flag=True, help="Blank the text in later messages, even if no message has it now.")
@yes_option
@click.option("--dry-run", is_flag=True, help="Show what would be done, and change nothing.")
@click.option(
    "--wait", type=click.FloatRange(0), default=300, metavar="SECONDS", help="How long to wait for other runs."
)
def command(
    corpus: str, message_ids: tuple[str, ...], authors: tuple[str, ...], texts: tuple[str, ...], text_file: str | None,
    reason: str, keep_quotes: bool, bar: bool, yes: bool, dry_run: bool, wait: float, as_json: bool,
) -> None:  # fmt: skip
    """Take messages down, or blank a secret, under a new lineage.

    Shows what it will do, and asks first. Publish the result with --supersede.
    """
    from archiver.importers.selective_import import read_body
    from archiver.takedown.plan import TakedownRequest
    from archiver.takedown.remove import take_down

    if text_file:
        texts += (read_body(text_file),)
    if not (message_ids or authors or texts):
        raise click.UsageError("Say what to take down: message ids, --author or --text.")
    if bar and not (texts and all(map(str.strip, texts))):
        raise click.UsageError("--bar needs a text, in --text or --text-file.")
    if not reason.strip():
        raise click.UsageError("--reason cannot be empty.")
    reason = reason.encode(errors="replace").decode()
    request = TakedownRequest(message_ids=message_ids, authors=authors, texts=texts, keep_quotes=keep_quotes, bar=bar)

    with terminal_progress() as progress:

        def approve(plan: "TakedownPlan") -> bool:
            if not dry_run:
                shown = f"{_describe(plan, keep_quotes, with_text=True)}\n{_CONSEQUENCES if plan.edits else _BAR_ONLY}"
                confirm(progress, shown.lstrip(), "The takedown")
            return not dry_run

        done = take_down(corpus, request, reason, approve if dry_run or not yes else None, wait, progress)
    plan = done.plan
    lines = [_describe(plan, keep_quotes, dry_run), _CONSEQUENCES] if plan.edits and (yes or dry_run) else []
    result = {
        "previous_lineage": done.previous_lineage,
        "dry_run": dry_run,
        **{
            name: [touched.message_id for touched in getattr(plan, name)]
            for name in ("removed", "blanked", "quoting", "repeating", "same_title", "same_message_id")
        },
        "fresh_ids": plan.fresh_ids,
        **({"quoted_lines": plan.quoted_lines} if dry_run else {}),
        "barred": not dry_run if bar else None,
        "already_removed": plan.already_removed,
        "dropped_relationships": plan.dropped_relationships,
        "blanked_relationships": plan.blanked_relationships,
        "secret_in_ancestry": plan.secret_in_ancestry,
        "digest_in_ancestry": plan.digest_in_ancestry,
        "notice": _CONSEQUENCES,
    }
    report_at(as_json, done.position, result, "\n".join([*lines, _outcome(corpus, done, barred=bar and not dry_run)]))


def _describe(plan: "TakedownPlan", keep_quotes: bool, with_text: bool) -> str:
    """Describe the plan. The report of a finished takedown ends up in logs, so it is made without the text."""
    quoting = "Keep the quotations in {}" if keep_quotes else "Blank the quoted lines in {}"
    quoted = plan.quoted_lines if with_text else []
    lines = [
        *_listing("Remove {}", plan.removed),
        *_listing("Blank the text in {}", plan.blanked),
        *_listing(f"{quoting}, replies that quote the text", plan.quoting),
        *(["The lines that they lose:"] if quoted else []),
        *_shortened([f"  | {line[:_MAX_LINE_LENGTH]}" for line in quoted]),
        *_listing(
            "Keep {} with some of the same text, which may be their own (add their ids, or use --text)", plan.repeating
        ),
        *_listing("Keep the removed title in {} (--text blanks it)", plan.same_title),
        *_listing("Keep {} under the same Message-ID, perhaps copies (add their ids)", plan.same_message_id),
    ]
    if plan.fresh_ids:
        lines.append(f"Replace {counted(len(plan.fresh_ids), 'id')} that would give the text away; their links change:")
        lines += _shortened([f"  {old} becomes {new}" for old, new in plan.fresh_ids.items()])
    if plan.dropped_relationships:
        lines.append(f"Drop {counted(plan.dropped_relationships, 'relationship')}.")
    if plan.blanked_relationships:
        lines.append(f"Blank the author or kind of {counted(plan.blanked_relationships, 'relationship event')}.")
    if plan.token_names:
        lines.append(f"Delete the bearer tokens of {counted(len(plan.token_names), 'writer')} of that name.")
    if plan.secret_in_ancestry:
        lines.append(
            "The text STAYS in the context of this fork's ancestry, which is immutable. Fork again to shed it."
        )
    if plan.digest_in_ancestry:
        lines.append(
            "This fork's ancestry, which is immutable, has a digest against which a short text may be guessed. "
            "Fork again from the corpus file to shed it."
        )
    return "\n".join(lines)


def _listing(heading: str, messages: "list[AffectedMessage]") -> list[str]:
    if not messages:
        return []
    lines = [
        f"  {touched.message_id}  {touched.author}" + (f": {touched.title}" if touched.title else "")
        for touched in messages
    ]
    return [heading.format(counted(len(messages), "message")) + ":", *_shortened(lines)]


def _shortened(lines: list[str]) -> list[str]:
    more = [f"  and {len(lines) - _MAX_LISTED:,} more; --dry-run --json lists all"] if len(lines) > _MAX_LISTED else []
    return [*map(one_line, lines[:_MAX_LISTED]), *more]


def _outcome(corpus: str, done: "TakenDown", barred: bool) -> str:
    if done.previous_lineage:
        lines = [f"Taken down in {corpus}. It is still public until you run:"]
        lines += supersede_advice(corpus, done.previous_lineage)
    elif barred:
        lines = [_BAR_ONLY]
    elif done.plan.edits:
        lines = ["Nothing was changed."]
    else:
        lines = [f"Nothing in {corpus} matches any more. If a takedown is still unpublished, publish with --supersede."]
    lines += [f"{log}, the log of an earlier corpus here, may hold the text: delete it." for log in done.orphaned_logs]
    return "\n".join(lines)
