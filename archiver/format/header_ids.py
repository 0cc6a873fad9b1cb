"""Gives each message a Message-ID, by which exported mail and the site's reply links name it."""

import re

from archiver.format.events import Message, mail_id_of

DOMAIN = "archiver.invalid"

_MADE_UP_ID = re.compile(rf"([0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}})@{re.escape(DOMAIN)}")


def header_id(message: Message) -> str:
    """Gives the Message-ID that stands for a message: the mail's own if that is published, or else a made-up one."""
    return mail_id_of(message) or made_up_id(message.message_id)


def made_up_id(message_id: str) -> str:
    return f"{message_id}@{DOMAIN}"


def message_id_in(header_id: str) -> str | None:
    """Inverts `made_up_id`."""
    return found[1] if (found := _MADE_UP_ID.fullmatch(header_id)) else None
