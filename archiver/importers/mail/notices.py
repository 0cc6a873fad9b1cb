"""Recognises the private notices that a list server sends to one subscriber."""

from email.message import Message


def is_private_notice(mail: Message, text: str) -> str | None:
    """Gives the reason for leaving the mail out, or None if the mail is no such notice."""
    return "a list server's private notice" if "X-List-Administrivia" in mail else None
