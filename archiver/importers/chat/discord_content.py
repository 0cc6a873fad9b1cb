"""Builds the body of a Discord message from its text, what bots embed, and a note for each sticker and file."""

import re

from archiver.importers.chat.discord_text import DiscordNames, from_discord
from archiver.importers.chat.documents import Loose
from archiver.importers.drafts import attachment_note
from archiver.importers.markdown import escaped, link, paragraphs, quoted

# The address of an upload is signed, so anyone who has it can fetch the file.
_OUTSIDE_ADDRESS = re.compile(r"https?://(?![\w.-]*discordapp\.)")


class _Attachment(Loose, rename="camel"):
    file_name: str = ""
    file_size_bytes: int | None = None


class _Part(Loose, rename="camel"):
    """A sticker, or the author, field, image or footer of an embed."""

    name: str = ""
    value: str = ""
    text: str = ""
    url: str = ""
    canonical_url: str = ""


class _Embed(Loose):
    title: str = ""
    url: str = ""
    description: str = ""
    author: _Part | None = None
    fields: tuple[_Part, ...] = ()
    image: _Part | None = None
    footer: _Part | None = None


class DiscordContent(Loose, rename="camel"):
    content: str = ""
    attachments: tuple[_Attachment, ...] = ()
    embeds: tuple[_Embed, ...] = ()
    stickers: tuple[_Part, ...] = ()


def body_of(message: DiscordContent, names: DiscordNames, by_bot: bool) -> str:
    blocks = [from_discord(message.content, names)]
    for embed in message.embeds:
        # The preview of a link is another site's words. Its address is the link's, or where the link led.
        is_preview = embed.url and (embed.url in message.content or (not by_bot and "://" in message.content))
        if not is_preview:
            said = _poll_result(embed) or _embedded(embed, names)
            blocks.append(quoted(said) if message.content else said)
    blocks += [escaped(f"[Sticker: {sticker.name}]") for sticker in message.stickers]
    blocks += [escaped(attachment_note(file.file_name, file.file_size_bytes)) for file in message.attachments]
    return paragraphs(*blocks)


def _embedded(embed: _Embed, names: DiscordNames) -> str:
    title = names.plain(embed.title)
    return paragraphs(
        escaped(names.plain(embed.author.name)) if embed.author else "",
        link(title, embed.url) if embed.url else from_discord(title, names),
        from_discord(embed.description, names),
        from_discord("\n".join(f"{field.name}: {field.value}" for field in embed.fields), names),
        _image(embed.image.canonical_url or embed.image.url) if embed.image else "",
        escaped(names.plain(embed.footer.text)) if embed.footer else "",
    )


def _image(url: str) -> str:
    if _OUTSIDE_ADDRESS.match(url):
        return link("", url)
    return escaped(attachment_note(re.split(r"[/\\]", url.partition("?")[0])[-1], None)) if url else ""


def _poll_result(embed: _Embed) -> str:
    """Discord announces the end of a poll with an embed whose fields are meant for programs."""
    fields = {field.name: " ".join(field.value.split()) for field in embed.fields}
    if "poll_question_text" not in fields:
        return ""
    votes, total = fields.get("victor_answer_votes", "0"), fields.get("total_votes", "0")
    winner = fields.get("victor_answer_text") or fields.get("victor_answer_emoji_name")
    outcome = f"Winning answer: {winner}, with" if winner else "The most for one answer was"
    return paragraphs(
        escaped(f"Poll ended: {fields['poll_question_text']}"), escaped(f"{outcome} {votes} of {total} votes.")
    )
