"""Derives a message's id from its identity at its source, so that the id is the same in every corpus."""

from functools import lru_cache
from hashlib import sha256


def derived_id(identity: str) -> str:
    """Return the first 16 bytes of the identity's SHA-256, as a UUID of version 8."""
    digits = sha256(identity.encode("utf-8", "surrogatepass")).hexdigest()
    variant = "89ab"[int(digits[16], 16) & 3]
    return f"{digits[:8]}-{digits[8:12]}-8{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:32]}"


@lru_cache(4096)
def mail_id(message_id: str) -> str:
    """`message_id` comes without its angle brackets. The site's lookup box computes the same id."""
    return derived_id("mail:" + "".join(message_id.split()))
