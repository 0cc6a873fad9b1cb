"""Works out what `amend` makes of one stored message. Nothing here ever gives back text that was taken down."""

from msgspec.structs import replace

from archiver.corpus.write import Write
from archiver.format.events import BLANKED, Message, MessageCreated
from archiver.importers.drafts import DELETED, Choices, Draft
from archiver.importers.privacy import Spelling, redact
from archiver.importers.source_format import Copies, SourceFormat

DELETED_BODY = "[This message was deleted at its source.]"
WITHHELD_BODY = "[This message was not public, and has been withheld.]"


def correction_of(stored: MessageCreated, copies: Copies, rules: SourceFormat, write: Write) -> MessageCreated | None:
    """Gives None if the stored message is right as it is."""
    best, message = copies[0], stored.data
    if best.withdrawn:
        corrected = replace(stored, data=_cleared(message, best))
    elif message.body == DELETED_BODY:
        return None  # An export from before the deletion still has the text.
    elif BLANKED in (message.metadata or {}):
        return leak_mended(stored, best, rules.choices)
    elif (corrected := rules.corrected(stored, copies)) != stored:
        corrected = replace(corrected, data=write.screened(corrected.data))
    return corrected if corrected != stored else None


def leak_mended(stored: MessageCreated, draft: Draft, choices: Choices) -> MessageCreated | None:
    """Corrects a message that a takedown has blanked. Its source must not be used, so it can only lose text."""
    message = stored.data
    if draft.withdrawn:
        mended = _cleared(message, draft)
    else:
        author, title, body = (
            redact(text or "", Spelling() if text is message.title else draft.spelling, choices.keep_addresses).text
            for text in (message.author, message.title, message.body)
        )
        mended = replace(message, author=author, title=message.title and title, body=body)
    return replace(stored, data=mended) if mended != message else None


def loses_text(old: Message, new: Message) -> bool:
    """Whether a correction takes away any words, which must then be purged wherever they were published."""
    fields = ("author", "title", "channel", "body")
    return not all(_survives(getattr(old, name) or "", getattr(new, name) or "") for name in fields)


def _survives(old: str, new: str) -> bool:
    words = iter(new.split())
    return new.startswith(old) or all(word in words for word in old.split())


def _cleared(message: Message, draft: Draft) -> Message:
    if draft.withdrawn == DELETED:
        return replace(message, body=DELETED_BODY, content_type="text/plain")
    return replace(message, author="unknown", title=None, body=WITHHELD_BODY, content_type="text/plain")
