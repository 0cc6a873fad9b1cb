"""Masks addresses and removes secrets from every text before it becomes an event.

Each rule is a function that reads a text and proposes edits. Diffs are shown only to the rules for secrets.
"""

import re

from archiver.importers.diffs import diff_spans
from archiver.importers.markdown import split_at_diffs
from archiver.importers.privacy.address_forms import Spelling
from archiver.importers.privacy.addresses import MASK, mail_links, masked_addresses
from archiver.importers.privacy.findings import Edit, Finding, Redacted, edited
from archiver.importers.privacy.links import link_secrets, safe_links, unusual_links
from archiver.importers.privacy.passwords import (
    confirmation_codes,
    connection_passwords,
    list_passwords,
    named_passwords,
)
from archiver.importers.privacy.private_keys import key_blocks
from archiver.importers.privacy.quoted_headers import private_fields
from archiver.importers.privacy.tokens import keys_and_tokens, random_words

__all__ = ["AS_WRITTEN", "Finding", "Redacted", "Spelling", "redact"]

AS_WRITTEN = Spelling()
_MAX_ROUNDS = 5
_MASK_WITHIN_LINK = re.compile(rf"{MASK}[&/?#;%]")


def redact(text: str, spelling: Spelling = AS_WRITTEN, keep_addresses: bool = False) -> Redacted:
    """Return the text as it may be published, and what was taken out. The text may be plain or Markdown."""
    if not diff_spans(text):
        return _redact_prose(text, spelling, keep_addresses)
    pieces, findings, length = list[str](), list[Finding](), 0
    for piece, is_diff in split_at_diffs(text):
        if is_diff:
            result = edited(Redacted(piece, []), _secrets(piece, unusual_links(piece), spelling, in_diff=True))
        else:
            result = _redact_prose(piece, spelling, keep_addresses)
        pieces.append(result.text)
        findings += [Finding(found.kind, found.start + length, found.end + length) for found in result.findings]
        length += len(result.text)
    return Redacted("".join(pieces), findings)


def _redact_prose(text: str, spelling: Spelling, keep_addresses: bool) -> Redacted:
    result = Redacted(text, [])
    for _ in range(_MAX_ROUNDS):
        before = result.text
        links = unusual_links(before)
        if links and any(".safelinks." in link[0] for link in links):
            result = edited(result, list(safe_links(before)))
            links = unusual_links(result.text)
        fields, any_spared = private_fields(result.text)
        secrets = _secrets(result.text, links, spelling, in_diff=False)
        result = edited(result, [*fields, *secrets, *list_passwords(result.text, links)])
        if not keep_addresses:
            result = edited(result, mail_links(result.text))
            result = edited(result, masked_addresses(result.text, spelling))
        # Masking can uncover more. It brings a quoted field nearer to the other headers, and it joins the halves of a
        # link that a spelled address had split. Few texts need another round.
        if result.text == before or not (secrets or any_spared or _MASK_WITHIN_LINK.search(result.text)):
            break
    return result


def _secrets(text: str, links: list[re.Match[str]], spelling: Spelling, in_diff: bool) -> list[Edit]:
    words = random_words(text)
    edits = [*key_blocks(text, in_diff), *confirmation_codes(text), *keys_and_tokens(text, words)] if words else []
    edits += link_secrets(text, links, in_diff)
    edits += connection_passwords(text, links, spelling, in_diff)
    edits += named_passwords(text, in_diff)
    return edits
