"""Derives ids from a message's identity at its source, so that they are the same in every corpus."""

from functools import lru_cache
from hashlib import sha256

from archiver.corpus.view import PREFIX_LENGTH


def derived_id(identity: str) -> str:
    """Return the first 16 bytes of the identity's SHA-256, as a UUID of version 8."""
    digits = sha256(identity.encode("utf-8", "surrogatepass")).hexdigest()
    variant = "89ab"[int(digits[16], 16) & 3]
    return f"{digits[:8]}-{digits[8:12]}-8{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:32]}"


@lru_cache(4096)
def mail_id(message_id: str) -> str:
    """`message_id` comes without its angle brackets. The site's lookup box computes the same."""
    return derived_id("mail:" + "".join(message_id.split()))


def colliding_id(taken_id: str, microseconds: int, attempt: int) -> str:
    """Return an id for a different mail under a Message-ID that is taken. It holds no digest of the mail's text."""
    return taken_id[:PREFIX_LENGTH] + derived_id(f"{taken_id}:{microseconds}:{attempt}")[PREFIX_LENGTH:]


def conversation_begun_by(message_id: str) -> str:
    return derived_id(f"conversation:{message_id}")
