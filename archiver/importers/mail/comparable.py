"""Reduces a mail's text to what stays the same through lists, archives and converters."""

import re
import unicodedata

from archiver.importers.mail.wildcards import LONG_GAP, SHORT_GAP
from archiver.importers.privacy.addresses import MASK

_FOOTER_LINES = 16
_MAX_FOOTERS = 8
_RULE = re.compile(r"[-_=.*~\\ ]{2,}")
_LIST_WORDS = re.compile(
    r"mailing[ -]list|subscribe|listinfo|majordomo|listserv|list archives?|sent via|you received this message",
    re.IGNORECASE,
)
_BARE_FOOTER = re.compile(r"To unsubscribe|You received this message because", re.IGNORECASE)
_NOTE = re.compile(
    r"\\?\[(?:Attachment|Enclosed)[^\n]{0,400}\](?:\s++<\S*?/attachments/\S++)?|\[\[alternative [\w ]{1,40}\]\]"
)
_NOTE_FACTS = re.compile(r"\[Attachment[^:\n]{0,40}: ([^\n]{0,400}?)(?:, ([\d,]+) bytes)?\\?\]")
# Mailman writes these in the list's language: a rule before each further part, and a few fields for one that it took.
_SCRUBBED = re.compile(
    r"^(?:-{8,16} [^\n]{4,40} -{8,16}\n)?[^\n>][^\n]{0,100}\.\.\. ?\n"
    r"(?:[^\n:]{1,20}:[^\n]*+\n(?:[ \t][^\n]*+\n)?){0,6}?"
    r"[^\n:]{1,20}: *+<?[^\n]*?/attachments/[^\n]*+|^-{8,16} next part -{8,16}$",
    re.MULTILINE,
)
_REDACTED = re.compile(rf"\w{{0,3}}{MASK}|(?<=[=/])removed\b")
_TAKEN_OUT = re.compile(r"\\?\[(?:[\w ]{1,30} )?removed\\?\]|█████")
_URL_ACCOUNT = re.compile(r"://[^\s/@]{0,200}+@[^\s/]{0,200}+")
# These are wrapping, quoting, and what becomes of accents and typographic marks on the way between charsets.
_UNSTABLE = re.compile(r"[\x00\x03-\x20?>\x7f-\u036f\u1e00-\u20cf\u2122\ufeff\ufffd]+")


def comparable_body(body: str) -> str:
    """Leaves out footers and layout, and has a gap in the place of each mask and each note of an attachment."""
    text = body.replace(SHORT_GAP, "").replace(LONG_GAP, "")
    text = _NOTE.sub(LONG_GAP, _SCRUBBED.sub(LONG_GAP, text) if is_scrubbed(text) else text)
    kept = without_footers(text)
    return comparable_line(kept + LONG_GAP * (LONG_GAP in text[len(kept) :]))


def comparable_line(text: str) -> str:
    text = _URL_ACCOUNT.sub(f"://{SHORT_GAP}", text)
    if MASK in text or "removed" in text or "█" in text:
        text = _TAKEN_OUT.sub(LONG_GAP, _REDACTED.sub(SHORT_GAP, text))
    return stable_characters(text)


def stable_characters(text: str) -> str:
    return _UNSTABLE.sub("", unicodedata.normalize("NFC", text))


def attachment_facts(body: str) -> frozenset[str]:
    """Gives the names and sizes of the attachments that a body notes."""
    return frozenset(fact for note in _NOTE_FACTS.findall(body) for fact in note if fact)


def is_scrubbed(body: str) -> bool:
    return ("/attachments/" in body or "next part" in body) and bool(_SCRUBBED.search(body))


def without_scrub_notes(body: str) -> str:
    return _SCRUBBED.sub("", body) if is_scrubbed(body) else body


def without_footers(body: str) -> str:
    """A footer is a rule near the end with a list's words below it. A mail passed from list to list has several."""
    for _ in range(_MAX_FOOTERS):
        lines = body.rstrip().rsplit("\n", _FOOTER_LINES)
        for start in reversed(range(len(lines))):
            line = lines[start].strip()
            if (_RULE.fullmatch(line) or _BARE_FOOTER.match(line)) and _LIST_WORDS.search("\n".join(lines[start:])):
                body = "\n".join(lines[:start])
                break
        else:
            break
    # This is what remains of a footer's rule, or the rule that one copy's footer shared with a signature.
    return body.rstrip("-_ \t\n")
