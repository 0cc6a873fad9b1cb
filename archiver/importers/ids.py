"""Derives ids from a message's identity at its source, so that they are the same in every corpus."""

from archiver.corpus.view import PREFIX_LENGTH
from archiver.format.ids import derived_id as derived_id
from archiver.format.ids import mail_id as mail_id


def colliding_id(taken_id: str, microseconds: int, attempt: int) -> str:
    """Return an id for a different mail under a Message-ID that is taken. It holds no digest of the mail's text."""
    return taken_id[:PREFIX_LENGTH] + derived_id(f"{taken_id}:{microseconds}:{attempt}")[PREFIX_LENGTH:]


def conversation_begun_by(message_id: str) -> str:
    return derived_id(f"conversation:{message_id}")
