"""Computes the correction that `amend` makes to one stored message. It never restores text that was taken down."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from archiver.corpus.write import Write
from archiver.format.attachments import ATTACHMENTS, IMAGE_SIZES, Files, attachment_line, attachments_of, image_sizes
from archiver.format.canonical import encode
from archiver.format.events import (
    AUTHOR_KEY,
    BLANKED,
    MAIL_ID,
    MAIL_ID_HASH,
    MENTIONS,
    OLD_PATHS,
    Message,
    MessageCreated,
    string_array,
)
from archiver.format.marks import DELETED_BODY, WITHHELD_BODY
from archiver.importers.attachments.contents import NOT_IN_SOURCE
from archiver.importers.attachments.naming import TURNED_OFF
from archiver.importers.authors import is_nameless
from archiver.importers.drafts import DELETED, Draft
from archiver.importers.edits import is_later_edit
from archiver.importers.lost_words import with_lost_words_blanked
from archiver.importers.mail.comparable import without_scrub_notes
from archiver.importers.privacy import redact
from archiver.importers.privacy.addresses import MASK
from archiver.importers.source_format import Copies, SourceFormat

_OF_BODY = (ATTACHMENTS, IMAGE_SIZES, MENTIONS)
"""These metadata keys describe the body, and change with it."""
_OF_SENDER = (AUTHOR_KEY, MAIL_ID, MAIL_ID_HASH)
_FILE_LINE = re.compile(r"\\?\[Attachment(?: not archived)?: ([^\n]{1,500}?)(?:, [\d,]+ bytes)?\\?\](?=\s|\Z)")
_MADE_UP_NAME = re.compile(r"\A(?:attachment\.\w+|[a-z]+/[a-z0-9.+-]+)\Z")
"""A part of a mail that has no name goes by one of these, or by its MIME type."""


def correction_of(
    stored: MessageCreated, copies: Copies, rules: SourceFormat, write: Write, files: Files
) -> MessageCreated | None:
    """Return the corrected message, or None if the stored one is right as it is. `files` has the drafts' files."""
    best, message = copies[0], stored.data
    if best.withdrawn == DELETED:
        deleted = replace(message, body=DELETED_BODY, content_type="text/plain")
        corrected = replace(stored, data=_with_metadata(deleted, dict.fromkeys(_OF_BODY)))
    elif best.withdrawn:
        withheld = replace(message, author="unknown", title=None, body=WITHHELD_BODY, content_type="text/plain")
        corrected = replace(stored, data=_with_metadata(withheld, dict.fromkeys((*_OF_BODY, *_OF_SENDER))))
    elif message.body == DELETED_BODY:
        return None  # An export from before the deletion still has the text.
    elif (corrected := _as_in_source(stored, copies, rules)) != stored:
        corrected = replace(corrected, data=write.screened(corrected.data, files))
    is_blanked = BLANKED in (message.metadata or {}) or write.was_removed(message.message_id)
    if is_blanked and not best.withdrawn:
        corrected = replace(stored, data=_without_new_text(message, corrected.data, best, rules))
    return corrected if corrected != stored else None


def _as_in_source(stored: MessageCreated, copies: Copies, rules: SourceFormat) -> MessageCreated:
    """Take the text that the format's rules choose, with its attachments, and add the metadata that is missing."""
    old = stored.data
    if has_files := bool(attachments_of(old)):
        copies = [_with_stored_files(draft, old) for draft in copies]
    corrected = rules.corrected(stored, copies)
    message = corrected.data
    if has_files and not rules.choices.attachments and not rules.has_edits:
        # A mail that is read without its files has another body, which must not displace them.
        body = redact(old.body, copies[0].spelling, rules.choices.keep_addresses).text
        message = replace(message, body=body, content_type=old.content_type)
    had, changes = old.metadata or {}, dict[str, str | None]()
    if versions := [draft.message().metadata or {} for draft in copies if draft.body == message.body]:
        source = next((one for one in versions if one.get(ATTACHMENTS) == had.get(ATTACHMENTS)), versions[0])
        changes |= {key: source.get(key) for key in _OF_BODY}
    # A copy under another name may be a forgery, so it says nothing about the sender.
    own = [draft for draft in copies if draft.author == message.author] or copies * rules.has_edits
    if own:
        keys, metadata = [draft.author_key for draft in own if draft.author_key], own[0].message().metadata or {}
        changes |= {key: metadata.get(key) for key in (MAIL_ID, MAIL_ID_HASH) if key not in had}
        if keys and had.get(AUTHOR_KEY) not in keys:
            changes[AUTHOR_KEY] = keys[0]
    if paths := {*string_array(had.get(OLD_PATHS)), *copies[0].old_paths}:
        changes[OLD_PATHS] = encode(sorted(paths)).decode()
    return replace(corrected, data=_with_metadata(message, changes))


def _with_stored_files(draft: Draft, stored: Message) -> Draft:
    """Give the draft the stored attachments that it only names, so that a poorer export takes no file away."""
    spare = [one for one in attachments_of(stored) if one not in draft.archived]
    body, archived, sizes = draft.body, list(draft.archived), dict(draft.image_sizes)
    for name, note, reason in draft.left_out:
        kept = next((one for one in spare if one.name == name), None)
        if kept and reason in (NOT_IN_SOURCE, TURNED_OFF):
            note = note if note in body else redact(note, draft.spelling).text
            body = body.replace(note, attachment_line(kept, draft.content_type), 1)
            spare.remove(kept)
            archived.append(kept)
            sizes |= {sha256: size for sha256, size in image_sizes(stored).items() if sha256 == kept.sha256}
    archived.sort(key=lambda one: body.find(attachment_line(one, draft.content_type)))
    if sorted(archived, key=encode) == sorted(attachments_of(stored), key=encode) and body == stored.body:
        archived = list(attachments_of(stored))  # Two files may have the same line.
    return replace(draft, body=body, archived=archived, image_sizes=sizes)


def _with_metadata(message: Message, changes: Mapping[str, str | None]) -> Message:
    """None drops a key."""
    metadata = {key: value for key, value in {**(message.metadata or {}), **changes}.items() if value is not None}
    return message if metadata == (message.metadata or {}) else replace(message, metadata=metadata)


def _without_new_text(blanked: Message, corrected: Message, draft: Draft, rules: SourceFormat) -> Message:
    """Correct a blanked message only by removing text: a secret or address, or words that its author deleted."""
    body = _edited_body(blanked, corrected.body, draft, rules) if rules.has_edits else blanked.body
    keep = rules.choices.keep_addresses
    message = replace(
        blanked,
        author=redact(blanked.author, draft.spelling, keep).text,
        title=blanked.title and redact(blanked.title, keep_addresses=keep).text,
        body=redact(body, draft.spelling, keep).text,
    )
    if message.body == blanked.body:
        return message
    files = [one for one in attachments_of(blanked) if body == blanked.body or one in attachments_of(corrected)]
    sizes = {one.sha256: size for one in files if (size := image_sizes(blanked).get(one.sha256))}
    mentions = [one for one in string_array((blanked.metadata or {}).get(MENTIONS)) if one in message.body]
    values = {ATTACHMENTS: files, IMAGE_SIZES: sizes, MENTIONS: mentions}
    return _with_metadata(message, {key: encode(value).decode() if value else None for key, value in values.items()})


def _edited_body(blanked: Message, source: str, draft: Draft, rules: SourceFormat) -> str:
    """Return a blanked message's body, in which the words that an edit has taken out of `source` are blanked too."""
    body = blanked.body
    if rules.records_edit_times and not is_later_edit(draft, blanked) and not _survives(source, body):
        return body
    names = string_array((blanked.metadata or {}).get(MENTIONS))
    # A mention whose owner has been renamed is still there.
    renamed = [name for name in names if name not in draft.mentions and len(names) <= len(draft.mentions)]
    return with_lost_words_blanked(body, source + "".join(f" {name}" * body.count(name) for name in renamed))


def differs_in_text(one: str, other: str) -> bool:
    """Whether two bodies differ in more than whether their files are archived."""
    return one != other and _with_file_names_only(one) != _with_file_names_only(other)


def _with_file_names_only(body: str) -> str:
    return _FILE_LINE.sub(lambda line: " " + _MADE_UP_NAME.sub("", line[1].replace("\\", "")) + " ", body)


def loses_text(old: Message, new: Message) -> bool:
    """Whether a correction takes away any words or a file, which must then be purged wherever they were published."""
    if {one.sha256 for one in attachments_of(old)} - {one.sha256 for one in attachments_of(new)}:
        return True
    if any(key in (old.metadata or {}) and key not in (new.metadata or {}) for key in _OF_SENDER):
        return True
    author = "" if MASK in old.author and is_nameless(old.author) else old.author  # A mask may give way to a name.
    pairs = (
        (author, new.author),
        (old.title or "", new.title or ""),
        (old.channel or "", new.channel or ""),
        (_with_file_names_only(_without_harmless_notes(old.body)), _with_file_names_only(new.body)),
    )
    return not all(_survives(*pair) for pair in pairs)


def _without_harmless_notes(body: str) -> str:
    """Pipermail's notes only point to files, so dropping them loses nothing. That is not so if the body has a leak."""
    shorter = without_scrub_notes(body)
    return body if shorter != body and redact(body).findings else shorter


def _survives(old: str, new: str) -> bool:
    """Whether `new` has all the words of `old`, in their order."""
    words = iter(new.split())
    return new.startswith(old) or all(word in words for word in old.split())
