"""What is taken out of every text before it becomes an event."""

from archiver.importers.privacy.addresses import mask_addresses
from archiver.importers.privacy.evidence import Spelling
from archiver.importers.privacy.findings import Finding, Redacted
from archiver.importers.privacy.quoted_headers import without_private_fields
from archiver.importers.privacy.tokens import without_tokens

__all__ = ["Finding", "Redacted", "Spelling", "public_text", "redact"]

_AS_WRITTEN = Spelling()


def redact(text: str, spelling: Spelling = _AS_WRITTEN, keep_addresses: bool = False) -> Redacted:
    return Redacted(public_text(text, keep_addresses), [])


def public_text(text: str, keep_addresses: bool = False) -> str:
    text = without_tokens(without_private_fields(text))
    return text if keep_addresses else mask_addresses(text)
