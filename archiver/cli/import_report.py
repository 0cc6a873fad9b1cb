"""The report of `import`, and the parts of it that `amend` shares, for programs and for people."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from archiver.cli.output import counted

if TYPE_CHECKING:
    from archiver.importers.report import Report

LISTED = 10
_SAMPLE_LINES = 6


def report_fields(account: "Report", dry_run: bool) -> dict[str, Any]:
    first = account.first_guessed
    return {
        "read": account.read,
        "imported": account.imported,
        "duplicate": account.duplicate,
        "excluded": account.exclusions.total(),
        "rejected": len(account.rejections),
        "unchanged": account.unchanged,
        "edited": len(account.edits),
        "amendable": account.amendable,
        "blanked": account.blanked,
        "collisions": account.collisions,
        "replies": account.replies,
        "settings": account.settings,
        "attachments": account.attachments,
        "attachment_bytes": account.attachment_bytes,
        "attachments_not_archived": account.left_out.total(),
        "attachments_left_out": dict(account.left_out.most_common()),
        "attachment_examples": [
            {**place._asdict(), "attachment": attachment} for place, attachment in account.attachment_examples
        ]
        if dry_run
        else None,
        "skipped_files": account.skipped_files,
        "exclusions": dict(account.exclusions.most_common()),
        "rejections": [{**place._asdict(), "reason": reason} for place, reason in account.rejections],
        "edits": [{**place._asdict(), "message_id": message_id} for place, message_id in account.edits],
        "guesses": [
            {"guess": what, "messages": account.guesses[what], **place._asdict()} for what, place in first.items()
        ],
        "masked": dict(sorted(account.masked.items())),
        "masked_examples": [
            {"kind": kind, **place._asdict(), "text": text}
            for kind, examples in sorted(account.masked_examples.items())
            for place, text in examples.items()
        ]
        if dry_run
        else None,
        "unmatched_only": account.unmatched_names,
        "old_pages": account.old_pages,
        "unmatched_pages": [{"file": file, "reason": reason} for file, reason in account.unmatched_pages],
        "skipped": [{"file": file, "reason": reason} for file, reason in sorted(account.skipped_examples)],
        "channels": [
            {"source": source, "channel": name, "messages": gain.messages, "first": gain.first, "last": gain.last}
            | ({"samples": gain.samples} if dry_run else {})
            for (source, name), gain in account.channels.items()
        ],
    }


def reading_lines(account: "Report") -> Iterator[str]:
    """Tells what could not be read, and what was left out."""
    yield from section("Excluded", [f"{count:>7,}  {reason}" for reason, count in account.exclusions.most_common()])
    yield from section("Rejected", [f"{place}: {reason}" for place, reason in account.rejections])
    skipped = [f"{file}: {reason}" for file, reason in sorted(account.skipped_examples)[:LISTED]]
    yield from section("Files not read", skipped, account.skipped_files)
    pages = [f"{file}: {reason}" for file, reason in account.unmatched_pages[:LISTED]]
    heading = f"Old pages that were not matched to a mail ({account.old_pages:,} were)"
    yield from section(heading, pages, len(account.unmatched_pages))
    yield from section("Named with --only, but not in the input", account.unmatched_names)


def import_lines(account: "Report", corpus: str, dry_run: bool) -> Iterator[str]:
    added = counted(account.imported, "message")
    yield f"Would import {added} into {corpus}. Nothing was written." if dry_run else f"Imported {added} into {corpus}."
    counts = report_fields(account, False)
    yield from (f"  {name:<11}{counts[name]:>9,}" for name in ("read", "imported", "duplicate", "excluded", "rejected"))
    if account.unchanged:
        yield f"Of those read, {account.unchanged:,} were unchanged since an earlier run, and were only counted."
    yield from reading_lines(account)
    guesses, first = sorted(account.guesses.items()), account.first_guessed
    yield from section("Guessed", [f"{count:>7,}  {what} (first: {first[what]})" for what, count in guesses])
    yield from section("Masked or removed", list(_masked(account, dry_run)))
    yield from section("Repeated taken-down text, which was blanked", account.blanked[:LISTED], len(account.blanked))
    notes = []
    if account.attachments:
        notes.append(f"{counted(account.attachments, 'attachment')} archived, with {account.attachment_bytes:,} bytes")
    if account.collisions:
        notes.append(f"{counted(account.collisions, 'different mail')} kept under a Message-ID that was taken")
    yield from section("Among the imported", notes)
    left_out = [f"{count:>7,}  {reason}" for reason, count in account.left_out.most_common()]
    yield from section("Files that are named in the text, but not archived", left_out)
    if dry_run:
        yield from section("Would become public", list(_preview(account)))
        files = [f"{one.name}, {one.byte_count:,} bytes ({place})" for place, one in account.attachment_examples]
        yield from section("Files that would become public", files[:LISTED], account.attachments)
    else:
        gains = sorted(account.channels.items(), key=lambda item: -item[1].messages)
        yield from section("Channels", [f"{gain.messages:>7,}  {key[1]}" for key, gain in gains[:LISTED]], len(gains))
    if not account.settings["message_ids"] and any(source == "mail" for source, _ in account.channels):
        yield from (
            "",
            "Message-IDs are off in this corpus, so its mail has no Reply links. --message-ids turns them on.",
        )
    if account.amendable:
        yield ""
        yield (
            f"The corpus has {counted(account.amendable, 'message')} that the sources now give differently. To see "
            "the differences and correct them, run `archiver amend` with the same arguments."
        )


def _masked(account: "Report", with_examples: bool) -> Iterator[str]:
    for kind, count in account.masked.most_common():
        yield f"{count:>7,}  {kind}"
        for place, text in account.masked_examples.get(kind, {}).items() if with_examples else ():
            yield from (f"           {place}", f"             | {text}")


def section(heading: str, lines: list[str], total: int = 0) -> Iterator[str]:
    if lines:
        yield from ("", f"{heading}:", *(f"  {line}" for line in lines))
    if total > len(lines):
        yield f"  and {total - len(lines):,} more"


def _preview(account: "Report") -> Iterator[str]:
    for (source, name), gain in account.channels.items():
        where = f"{source} channel {name}" if name else source
        yield f"{where}: {counted(gain.messages, 'message')}, {gain.first[:10]} to {gain.last[:10]}, such as"
        for sample in gain.samples:
            yield f"    {sample.author}: {sample.title or ''}"
            lines = [line for line in sample.body.split("\n") if line.strip()]
            yield from (f"      | {line[:100]}" for line in lines[:_SAMPLE_LINES])
