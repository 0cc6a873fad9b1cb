"""The list of source formats. To add one, subclass `SourceFormat` and name it here."""

from archiver.importers.chat.discord import Discord
from archiver.importers.chat.slack import Slack
from archiver.importers.chat.zulip import Zulip
from archiver.importers.json_lines import JsonLines
from archiver.importers.mail.source import Mail
from archiver.importers.source_format import SourceFormat

FORMATS: tuple[type[SourceFormat], ...] = (Discord, Zulip, Slack, JsonLines, Mail)
"""Each file is offered to them in this order."""

Formats = dict[str, SourceFormat]
"""The formats of one run, by name."""
