"""Computes the correction that `amend` makes to one stored message. It never restores text that was taken down."""

from msgspec.structs import replace

from archiver.corpus.write import Write
from archiver.format.events import BLANKED, Message, MessageCreated
from archiver.format.marks import DELETED_BODY, WITHHELD_BODY
from archiver.importers.drafts import DELETED, Draft
from archiver.importers.privacy import redact
from archiver.importers.source_format import Copies, SourceFormat


def correction_of(stored: MessageCreated, copies: Copies, rules: SourceFormat, write: Write) -> MessageCreated | None:
    """Return the corrected message, or None if the stored one is right as it is."""
    best, message = copies[0], stored.data
    if best.withdrawn == DELETED:
        corrected = replace(stored, data=replace(message, body=DELETED_BODY, content_type="text/plain"))
    elif best.withdrawn:
        withheld = replace(message, author="unknown", title=None, body=WITHHELD_BODY, content_type="text/plain")
        corrected = replace(stored, data=withheld)
    elif message.body == DELETED_BODY:
        return None  # An export from before the deletion still has the text.
    elif (corrected := rules.corrected(stored, copies)) != stored:
        corrected = replace(corrected, data=write.screened(corrected.data))
    is_blanked = BLANKED in (message.metadata or {}) or write.was_removed(message.message_id)
    if is_blanked and not best.withdrawn:
        corrected = replace(stored, data=_without_new_text(message, corrected.data, best, rules))
    return corrected if corrected != stored else None


def _without_new_text(blanked: Message, corrected: Message, draft: Draft, rules: SourceFormat) -> Message:
    """Correct a blanked message only by removing text: a secret or address, or words that its author deleted."""
    body = corrected.body if rules.has_edits and _survives(corrected.body, blanked.body) else blanked.body
    keep = rules.choices.keep_addresses
    return replace(
        blanked,
        author=redact(blanked.author, draft.spelling, keep).text,
        title=blanked.title and redact(blanked.title, keep_addresses=keep).text,
        body=redact(body, draft.spelling, keep).text,
    )


def loses_text(old: Message, new: Message) -> bool:
    """Whether a correction takes away any words, which must then be purged wherever they were published."""
    fields = ("author", "title", "channel", "body")
    return not all(_survives(getattr(old, name) or "", getattr(new, name) or "") for name in fields)


def _survives(old: str, new: str) -> bool:
    """Whether `new` has all the words of `old`, in their order."""
    words = iter(new.split())
    return new.startswith(old) or all(word in words for word in old.split())
