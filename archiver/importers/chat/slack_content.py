"""Builds the body of a Slack message from its blocks or its text, what apps attach, and its files."""

from archiver.importers.chat.documents import Loose
from archiver.importers.chat.slack_blocks import Block, Scalar, from_blocks, is_readable
from archiver.importers.chat.slack_text import SlackNames, from_mrkdwn, linked_channel
from archiver.importers.markdown import escaped, paragraphs, quoted

_CONTROLS = {"actions", "divider", "image"}


class _Field(Loose):
    title: Scalar = ""
    value: Scalar = ""


class _Attachment(Loose):
    pretext: str = ""
    author_name: str = ""
    title: Scalar = ""
    title_link: str = ""
    text: Scalar = ""
    fallback: str = ""
    fields: tuple[_Field, ...] = ()
    blocks: tuple[Block, ...] = ()
    from_url: str = ""
    original_url: str = ""
    channel_id: str = ""
    is_msg_unfurl: bool = False
    is_share: bool = False

    def shared_from(self) -> str | None:
        """Gives the channel of the message that this copies, empty if it is unknown, or None if it copies none."""
        if channel := self.channel_id or linked_channel(self.from_url or self.original_url):
            return channel
        return "" if self.is_msg_unfurl or self.is_share else None


class _File(Loose):
    id: str = ""
    name: str = ""
    title: str = ""
    size: int | None = None
    mode: str = ""


class SlackContent(Loose):
    text: str = ""
    blocks: tuple[Block, ...] = ()
    attachments: tuple[_Attachment, ...] = ()
    files: tuple[_File, ...] = ()
    file: _File | None = None

    @property
    def all_files(self) -> tuple[_File, ...]:
        """Exports from before 2018 have a single `file`."""
        return self.files or ((self.file,) if self.file else ())


def body_of(content: SlackContent, names: SlackNames) -> str:
    text = _own_words(content, names)
    blocks = [text]
    for attachment in content.attachments:
        is_link_preview = (attachment.from_url or attachment.original_url) and not attachment.channel_id
        if not (is_link_preview and text):
            # Slack keeps a table that someone pasted as an attachment, though it quotes nobody.
            is_own = not text or (any(block.rows for block in attachment.blocks) and attachment.shared_from() is None)
            said = _attached(attachment, names)
            blocks += from_mrkdwn(attachment.pretext, names), said if is_own else quoted(said)
    for file in content.all_files:
        # The folder may still have a file that was saved before its owner deleted it.
        saved_as = "" if file.mode == "tombstone" else file.id
        blocks.append(names.uploads.mark(names.plain(file.name or file.title), file.size, saved_as))
    return paragraphs(*blocks)


def _own_words(content: SlackContent, names: SlackNames) -> str:
    """Blocks are what Slack shows. `text` is a flat copy of a person's blocks, or an app's summary of its own."""
    if all(block.type == "rich_text" for block in content.blocks) and content.text and not is_readable(content.blocks):
        return from_mrkdwn(content.text, names)
    if all(block.type in _CONTROLS for block in content.blocks):
        return paragraphs(from_mrkdwn(content.text, names), from_blocks(content.blocks, names))
    names.learn_labels(content.text)
    return from_blocks(content.blocks, names) or from_mrkdwn(content.text, names)


def _attached(attachment: _Attachment, names: SlackNames) -> str:
    title, url = str(attachment.title), attachment.title_link
    title = names.link(title, url) if url else from_mrkdwn(title, names)
    fields = "\n".join(f"{field.title}: {field.value}".removeprefix(": ") for field in attachment.fields)
    said = paragraphs(
        title,
        from_mrkdwn(str(attachment.text), names),
        from_mrkdwn(fields, names),
        from_blocks(attachment.blocks, names),
    )
    if not said and not attachment.pretext:
        said = from_mrkdwn(attachment.fallback, names)
    return paragraphs(escaped(names.plain(attachment.author_name)), said)
