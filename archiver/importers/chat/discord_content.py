"""Builds the body of a Discord message from its text, what bots embed, its stickers and its files."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from archiver.importers.chat.channels import TypedNames, without_private_names
from archiver.importers.chat.days import shown_time
from archiver.importers.chat.documents import Loose
from archiver.importers.chat.layout import Dialect, from_markup, indented, joined_lines
from archiver.importers.chat.uploads import Uploads
from archiver.importers.markdown import escaped, fenced, link, paragraphs, quoted, without_block_markup

_TOKENS = (
    r"(?P<code>``[^`\n]++``|`[^`\n]++`)|<(?P<sign>@[!&]?|#)(?P<id>\d{1,20})>|<a?(?P<emoji>:\w{1,64}:)\d{1,20}>"
    r"|<(?P<command>/[\w -]{1,100}):\d{1,20}>|<t:(?P<seconds>\d{1,11})(?::\w)?>"
    r"|<https?://[^\s<>]++>|https?://[^\s<>|`]++|(?P<shrug>¯\\_\(ツ\)_/¯)|\\."
    r"|\|\|(?P<spoiler>(?:[^|]|\|(?!\|))++)\|\||(?P<literal>[<|`]|&(?=#?\w{1,32};)|!(?=\[)|~(?=~~))"
)
_QUOTE_LINE = re.compile(r">(?: |$)")
_QUOTE_REST = re.compile(r"^>>> ", re.MULTILINE)
_LIST_ITEM = re.compile(r" {0,12}(?:[-*]|\d{1,9}\.) +(?=[^\s*-]|[*-]+[^\s*-])")
_HEADING = re.compile(r"#{1,3} +(?=\S)")

# The address of an upload is signed, so anyone who has it can fetch the file.
_OUTSIDE_ADDRESS = re.compile(r"https?://(?![\w.-]*discordapp\.)")


class _Attachment(Loose, rename="camel"):
    url: str = ""
    """With --media, the exporter puts the path of the saved file here."""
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

    @property
    def saved_paths(self) -> list[str]:
        images = [embed.image for embed in self.embeds if embed.image and not _is_outside(embed.image)]
        addresses = [file.url for file in self.attachments] + [image.url for image in images]
        return [address for address in addresses if address and "://" not in address]


@dataclass
class DiscordNames:
    """The users and public channels that one message may mention."""

    users: dict[str, str]
    channels: dict[str, str]
    """Both are by id, for exports that were made with raw markup."""
    typed: TypedNames
    mentions: list[str] = field(default_factory=list)
    """The mentions that `as_markdown` has written so far."""
    uploads: Uploads = field(default_factory=Uploads)

    def plain(self, text: str) -> str:
        """Removes the names of private channels and threads from text."""
        return without_private_names(text, self.typed)

    @cached_property
    def tokens(self) -> re.Pattern[str]:
        """By default the exporter spells mentions out, and a name may look like markup."""
        names = [f"@{name}" for name in self.users.values() if name]
        names += [f"#{name}" for name, is_public in self.typed.items() if is_public]
        choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
        return re.compile(rf"(?P<name>{choices})|{_TOKENS}", re.DOTALL)


def as_markdown(text: str, names: DiscordNames) -> str:
    """Discord's markup is close to Markdown, so this mostly escapes what only Markdown reads."""
    dialect = Dialect(_QUOTE_LINE, _QUOTE_REST, lambda lines: _prose(lines, names), _code)
    return from_markup(names.plain(text), dialect) if text else ""


def _code(block: str) -> str:
    language = re.match(r"([\w+#-]{1,20})\n(?=.)", block, re.DOTALL)
    return fenced(block[language.end() :], language[1]) if language else fenced(block)


def _prose(lines: list[str], names: DiscordNames) -> str:
    # A spoiler may span lines, so the tokens are read before the lines are.
    lines = _inline("\n".join(line.removeprefix("-# ") for line in lines), names).split("\n")
    kinds, in_list = [], False
    for line in lines:
        # In Markdown the line after a list would join its last item. In Discord only an indented one does.
        in_list = bool(_LIST_ITEM.match(line)) or (in_list and line.startswith(" ") and bool(line.strip()))
        kinds.append((in_list, line))
    blocks = []
    for is_list, run in groupby(kinds, lambda kind: kind[0]):
        same = [line for _, line in run]
        blocks.append(joined_lines([same[0].lstrip(), *same[1:]] if is_list else map(_line, same)))
    return paragraphs(*blocks)


def _line(line: str) -> str:
    """Discord has three levels of headings, and no rules, underlined headings or indented code."""
    if _HEADING.match(line):
        return line
    if re.fullmatch(r"[*_ ]+", line):
        return escaped(line.strip())
    return without_block_markup(indented(line))


def _inline(text: str, names: DiscordNames) -> str:
    return names.tokens.sub(lambda match: _token(match, names), text)


def _token(match: re.Match[str], names: DiscordNames) -> str:
    if match["sign"] == "@&":
        return "@role"
    if match["sign"] or match["name"]:
        sign, known, unknown = (
            ("#", names.channels, "#channel") if match["sign"] == "#" else ("@", names.users, "@user")
        )
        if match["sign"] and match["id"] not in known:
            return unknown
        names.mentions.append(escaped(match["name"] or sign + known[match["id"]]))
        return names.mentions[-1]
    if match["seconds"]:
        return shown_time(int(match["seconds"]))
    if match["spoiler"]:
        return f"\\[Spoiler: {_inline(match['spoiler'], names)}\\]"
    if match["literal"]:
        return "\\" + match[0]
    return escaped(match["emoji"] or match["command"] or match["shrug"] or "") or match[0]


def body_of(message: DiscordContent, names: DiscordNames, by_bot: bool) -> str:
    blocks = [as_markdown(message.content, names)]
    for embed in message.embeds:
        # The preview of a link is another site's words. Its address is the link's, or where the link led.
        is_preview = embed.url and (embed.url in message.content or (not by_bot and "://" in message.content))
        if not is_preview:
            said = _poll_result(embed) or _embedded(embed, names)
            blocks.append(quoted(said) if message.content else said)
    blocks += [escaped(f"[Sticker: {sticker.name}]") for sticker in message.stickers]
    blocks += [names.uploads.mark(file.file_name, file.file_size_bytes, file.url) for file in message.attachments]
    return paragraphs(*blocks)


def _embedded(embed: _Embed, names: DiscordNames) -> str:
    title = names.plain(embed.title)
    return paragraphs(
        escaped(names.plain(embed.author.name)) if embed.author else "",
        link(title, embed.url) if embed.url else as_markdown(title, names),
        as_markdown(embed.description, names),
        as_markdown("\n".join(f"{field.name}: {field.value}" for field in embed.fields), names),
        _image(embed.image, names) if embed.image else "",
        escaped(names.plain(embed.footer.text)) if embed.footer else "",
    )


def _is_outside(image: _Part) -> bool:
    return bool(_OUTSIDE_ADDRESS.match(image.canonical_url or image.url))


def _image(image: _Part, names: DiscordNames) -> str:
    url = image.canonical_url or image.url
    if _is_outside(image):
        return link("", url)
    return names.uploads.mark(re.split(r"[/\\]", url.partition("?")[0])[-1], key=image.url) if url else ""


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
