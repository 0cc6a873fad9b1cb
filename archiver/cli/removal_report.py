"""Describes the plan and the outcome of `remove`, as text and as JSON."""

from typing import TYPE_CHECKING, Any

from archiver.cli.output import counted, one_line, supersede_advice

if TYPE_CHECKING:
    from archiver.takedown.plan import AffectedFile, AffectedMessage, TakedownPlan
    from archiver.takedown.remove import TakenDown
    from archiver.takedown.request import TakedownRequest

BAR_ONLY = "No event changes, so the lineage stays. The text or sender will be kept out of later messages."
CONSEQUENCES = (
    "The corpus takes a new lineage. Publishing that deletes all earlier lineages at the destination, and at each "
    "mirror that accepts it.\nOut of reach: CDN caches, bucket versions, backups and other people's copies. "
    "Change a leaked secret anyway."
)

_CHANNEL_RETURNS = (
    "A later import or sync publishes the channel's new messages. To prevent that, name the other channels in --only, "
    "or in `only` in archiver.toml."
)
_MAX_LISTED = 50
_MAX_LINE_LENGTH = 200
_MESSAGE_LISTS = (
    "removed", "by_name_alone", "same_author", "cross_posted", "blanked", "naming", "maybe_naming", "quoting",
    "repeating", "same_title", "same_message_id",
)  # fmt: skip
_FILE_LISTS = ("removed_files", "blanked_files", "same_file", "unsearched_files")


def plan_fields(done: "TakenDown", dry_run: bool) -> dict[str, Any]:
    """The report of a finished takedown ends up in logs, so only a dry run has lines of text and names of files."""
    plan, request = done.plan, done.request
    file_fields = ("message_id", "sha256", *["name"] * dry_run)
    return {
        "previous_lineage": done.previous_lineage,
        "dry_run": dry_run,
        **{name: [message.message_id for message in getattr(plan, name)] for name in _MESSAGE_LISTS},
        **{
            name: [{field: getattr(file, field) for field in file_fields} for file in getattr(plan, name)]
            for name in _FILE_LISTS
        },
        "same_author_keys": dict(plan.same_author_keys),
        "fresh_ids": plan.fresh_ids,
        **({"quoted_lines": plan.quoted_lines, "naming_lines": plan.naming_lines} if dry_run else {}),
        "name_blanked": request.blank_names if request.senders else None,
        "without_key": plan.without_key if request.senders else None,
        "barred": done.committed if request.bar or request.senders else None,
        "already_removed": plan.already_removed,
        "dropped_relationships": plan.dropped_relationships,
        "blanked_relationships": plan.blanked_relationships,
        "secret_in_ancestry": plan.secret_in_ancestry,
        "digest_in_ancestry": plan.digest_in_ancestry,
        "notice": f"{_CHANNEL_RETURNS}\n{CONSEQUENCES}" if request.channels else CONSEQUENCES,
    }


def plan_text(plan: "TakedownPlan", request: "TakedownRequest", with_text: bool) -> str:
    """Without `with_text`, this leaves out the lines that are blanked and the names of files."""

    def excerpts(heading: str, lines: list[str]) -> list[str]:
        shown = _shortened([f"  | {line[:_MAX_LINE_LENGTH]}" for line in lines])
        return [heading, *shown] if shown and with_text else []

    def files(heading: str, listed: "list[AffectedFile]") -> list[str]:
        lines = [f"  {file.message_id}  {file.sha256[:12]}  {file.name * with_text}".rstrip() for file in listed]
        return [heading.format(counted(len(listed), "attachment")) + ":", *_shortened(lines)] if listed else []

    quoting = "Keep the quotations in {}" if request.keep_quotes else "Blank the quoted lines in {}"
    naming = "Blank the name in {}" if request.blank_names else "The name is still in {} (--blank-name blanks it)"
    sought = " or ".join(["text"] * bool(request.texts) + ["address"] * bool(request.senders))
    lines = [
        *_listing("Remove {}", plan.removed),
        *_listing("Of those, select {} by name alone, for lack of an author key", plan.by_name_alone),
        *_listing("Keep {} that may be by the same person (add their ids, or their keys)", plan.same_author),
        *_shortened([f"  The author key {key} has {count:,}." for key, count in plan.same_author_keys.most_common()]),
        *_listing("Take {} out of the channel, but keep the cross-posts to others", plan.cross_posted),
        *_listing(f"Blank the {sought} in {{}}", plan.blanked),
        *_listing(f"{quoting}, replies that quote the text", plan.quoting),
        *excerpts("The lines that they lose:", plan.quoted_lines),
        *_listing(naming, plan.naming),
        *excerpts("The lines that have the name:", plan.naming_lines),
        *_listing("Keep {} with a part of the name, or with a name that others share (see --name)", plan.maybe_naming),
        *_listing(
            "Keep {} with some of the same text, which may be their own (add their ids, or use --text)", plan.repeating
        ),
        *_listing("Keep the removed title in {} (--text blanks it)", plan.same_title),
        *_listing("Keep {} under the same Message-ID, perhaps copies (add their ids)", plan.same_message_id),
        *files("Remove {}", plan.removed_files),
        *files("Blank text in {}", plan.blanked_files),
        *files("Other messages hold the same file, which STAYS public as {} (--attachment removes it)", plan.same_file),
        *files("Keep {} that cannot be searched in full (look, and use --attachment)", plan.unsearched_files),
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
    if plan.erasures:
        lines.append(f"Keep {counted(len(plan.erasures), 'sender')} out of later imports, until you lift that.")
    if plan.unknown_senders:
        which = f"{len(plan.unknown_senders):,} of those" if len(plan.erasures) > 1 else "that sender"
        lines.append(f"NO message is from {which}. If any should be, check the spelling; --from takes one sender.")
    if plan.without_key:
        lines.append(
            f"No address finds a message without an author key, and the corpus has {plan.without_key:,} of those. "
            "`archiver amend` adds keys from the sources."
        )
    if request.channels:
        lines.append(_CHANNEL_RETURNS)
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


def name_offer(plan: "TakedownPlan") -> str:
    return f"Also blank the name in {counted(len(plan.naming), 'message')}, as listed above, and in later messages?"


def outcome(corpus: str, done: "TakenDown", publication: str | None = None) -> str:
    """`publication` says where the run has published the takedown, if it was given a configuration."""
    if publication:
        change = "Taken down." if done.previous_lineage else BAR_ONLY if done.committed else "Nothing matches any more."
        lines = [change, publication]
    elif done.previous_lineage:
        lines = [f"Taken down in {corpus}. It is still public until you run:"]
        lines += supersede_advice(corpus, done.previous_lineage)
    elif done.committed:
        lines = [BAR_ONLY]
    elif done.plan.edits or done.plan.erasures:
        lines = ["Nothing was changed."]
    else:
        lines = [f"Nothing in {corpus} matches any more. If a takedown is still unpublished, publish with --supersede."]
    if done.committed and done.plan.naming and not done.request.blank_names:
        lines.append("To blank the name later, repeat the command with --name NAME, as the corpus no longer knows it.")
    lines += [f"{log}, the log of an earlier corpus here, may hold the text: delete it." for log in done.orphaned_logs]
    return "\n".join(lines)


def _listing(heading: str, messages: "list[AffectedMessage]") -> list[str]:
    lines = [f"  {one.message_id}  {one.author}" + (f": {one.title}" if one.title else "") for one in messages]
    return [heading.format(counted(len(messages), "message")) + ":", *_shortened(lines)] if messages else []


def _shortened(lines: list[str]) -> list[str]:
    more = [f"  and {len(lines) - _MAX_LISTED:,} more; --dry-run --json lists all"] if len(lines) > _MAX_LISTED else []
    return [*map(one_line, lines[:_MAX_LISTED]), *more]
