"""Tells a copy of a mail from a different mail under the same Message-ID.

The corpus keeps nothing of a mail but what is published, so that a corpus restored from its archive decides alike.
Two texts are therefore compared in a way that allows for whatever masking, converters and Mailman do to them.
"""

import re
import string
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

from archiver.format.events import BLANKED, MessageCreated
from archiver.format.marks import WITHHELD_BODY
from archiver.importers.drafts import Draft, microseconds_of
from archiver.importers.lookups import subject_key
from archiver.importers.mail.comparable import attachment_facts, comparable_body, comparable_line, stable_characters
from archiver.importers.mail.evidence import Evidence, evidence_of
from archiver.importers.mail.wildcards import LONG_GAP, SHORT_GAP, agree
from archiver.importers.privacy import Spelling, redact
from archiver.importers.privacy.addresses import MASK

_CUT_CHARACTERS = 3
"""The end of a cut mail may be half of an encoded character."""
_MAX_JOINED_WORDS = 200
_MAX_CHARACTERS = 100_000
_TOKEN = re.compile(r"\w[_-][\w\\-]{8}")
_WORD_CHARACTERS = string.ascii_letters + string.digits + "._@+-"
_WORD = re.compile(r"[^\W_]+")
# A misread accent may become one letter of another script, so of those only runs count, and any Chinese or Korean sign.
_TELLING_LETTERS = re.compile(r"[a-z]|[\u0370-\u1dff]{2,}|[\u3040-\ud7a3]")
_ASCII_LETTERS = re.compile("[a-z]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


class Fingerprint(NamedTuple):
    """Versions with equal fingerprints are the same mail, whatever their dates."""

    subject: str
    body: str
    attachments: frozenset[str]


@dataclass(frozen=True)
class Version:
    """One rendering of a mail: a draft, or a message that some earlier run stored."""

    author: str
    title: str
    body: str
    is_markdown: bool
    seconds: int
    is_stored: bool = False
    spelling: Spelling = field(default_factory=Spelling)
    evidence: Evidence = field(default_factory=Evidence)
    lost_a_secret: bool = False
    is_blanked: bool = False

    @classmethod
    def of_draft(cls, draft: Draft) -> Self:
        texts = draft.author, draft.title or "", draft.body, draft.content_type == "text/markdown"
        lost_a_secret = any("address" not in redaction.kind for redaction in draft.redactions)
        return cls(*texts, draft.microseconds // 10**6, False, draft.spelling, evidence_of(draft), lost_a_secret)

    @classmethod
    def of_event(cls, event: MessageCreated) -> Self:
        message = event.data
        texts = message.author, message.title or "", message.body, message.content_type == "text/markdown"
        is_blanked = message.body == WITHHELD_BODY or BLANKED in (message.metadata or {})
        return cls(*texts, microseconds_of(event) // 10**6, is_stored=True, is_blanked=is_blanked)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(_subject(self.title), comparable_body(self.body), attachment_facts(self.body))

    @cached_property
    def times(self) -> set[int]:
        return {self.seconds, self.evidence.stated} - {0}


def is_same(earlier: Version, later: Version) -> bool:
    """Decides for versions whose fingerprints differ. `later` is a draft, and `earlier` a draft or a stored message."""
    if earlier.is_blanked and earlier.seconds in later.times:
        return True  # Too little of its text may be left to compare.
    facts, new_facts = (one.fingerprint.attachments.union(one.evidence.file_sizes) for one in (earlier, later))
    if facts and new_facts and facts.isdisjoint(new_facts):
        return False
    title, body, new_title, new_body = _texts_masked_alike(earlier, later)
    if earlier.is_stored and not body and new_title.startswith(title) and _may_be_empty_copy(earlier, later):
        return True
    is_misread = _may_be_misread(earlier, later) or _may_be_misread(later, earlier)
    if earlier.times.isdisjoint(later.times) or not may_be_one_person(earlier.author, later.author, is_misread):
        # With another time or author, only the text speaks for a copy, so no long gap may hide a difference.
        has_words = all(text.strip(SHORT_GAP + LONG_GAP) for text in (body, new_body))
        strict_bodies = (text.replace(LONG_GAP, SHORT_GAP) for text in (body, new_body))
        return has_words and agree(title, new_title) and agree(*strict_bodies)
    if is_misread:
        title, body, new_title, new_body = (_NOT_ASCII.sub("", text) for text in (title, body, new_title, new_body))
    return agree(title, new_title) and (
        agree(body, new_body) or _is_one_cut(earlier, later, body, new_body) or _is_converted_otherwise(earlier, later)
    )


def _may_be_empty_copy(empty: Version, later: Version) -> bool:
    """Whether a stored mail without text was cut within its headers, or had nothing that the converter could read."""
    lacked_headers = empty.author == "unknown" or len(empty.title) < len(later.title) or not empty.seconds
    is_same_time = empty.seconds in (*later.times, later.evidence.arrived)
    return (lacked_headers or is_same_time) and may_be_one_person(empty.author, later.author)


def _texts_masked_alike(earlier: Version, later: Version) -> list[str]:
    """Gives the subject and body of each. The run that stored a message may have masked less than this one, or more."""
    if not earlier.is_stored:
        return [*earlier.fingerprint[:2], *later.fingerprint[:2]]
    texts = [_subject(redact(earlier.title).text), _masked_again(earlier.body, later), *later.fingerprint[:2]]
    may_lack_a_secret = later.lost_a_secret or _TOKEN.search(later.title + later.body)
    return [text.replace("removed", SHORT_GAP) for text in texts] if may_lack_a_secret else texts


def _is_one_cut(earlier: Version, later: Version, body: str, new_body: str) -> bool:
    """Whether one version was read while its file was still being written, and so is the start of the other."""
    is_one_delivery = earlier.is_stored or earlier.evidence.arrived == later.evidence.arrived
    if is_one_delivery and (_is_start_of(body, new_body) or _is_start_of(new_body, body)):
        return True
    return earlier.is_stored and _is_cut_within_a_gap(earlier, later, new_body)


def _is_converted_otherwise(earlier: Version, later: Version) -> bool:
    """Whether the versions come from different parts of one mail, or from different converters of its HTML."""
    if earlier.is_markdown != later.is_markdown:
        return _has_words_of(earlier, later) or _has_words_of(later, earlier)
    return earlier.is_stored and (later.is_markdown or bool(later.evidence.unused)) and _has_words_of(earlier, later)


def may_be_one_person(earlier: str, later: str, is_recoded: bool = False) -> bool:
    """Converters differ in how much of a From header they take for the name, and in how they read its accents.

    `is_recoded` says that the mail has an old charset, in which a whole name may have been read as another script.
    """
    if " via " in earlier or any(name == "unknown" or MASK in name for name in (earlier, later)):
        return True
    letters = _ASCII_LETTERS if is_recoded else _TELLING_LETTERS
    shorter, longer = sorted(("".join(letters.findall(name.lower())) for name in (earlier, later)), key=len)
    return shorter in longer


def _masked_again(stored: str, later: Version) -> str:
    return comparable_body(redact(stored, later.spelling).text)


def _is_cut_within_a_gap(stored: Version, later: Version, whole: str) -> bool:
    """Half of an address or a key is not masked, so the last word of a cut mail may be what a gap hides."""
    start = _masked_again(stored.body.rstrip(_WORD_CHARACTERS), later)
    nearby = range(max(0, len(start) - 8), min(len(whole), len(start) + 8))
    return any(whole[place] == SHORT_GAP and agree(start, whole[:place]) for place in nearby)


def _subject(title: str) -> str:
    return comparable_line(subject_key(comparable_line(title).replace(":", ": ")))


def _may_be_misread(one: Version, other: Version) -> bool:
    """Whether the letters outside ASCII are no evidence, since a charset was guessed or an archive replaced them."""
    text = one.title + one.body
    return (one.evidence.is_recoded and other.is_stored) or "\ufffd" in text or (text.isascii() and "??" in text)


def _is_start_of(cut: str, whole: str) -> bool:
    # In a short text, the last characters are too much of the whole to be ignored.
    start = cut[:-_CUT_CHARACTERS] if len(cut) > 40 and not cut[-_CUT_CHARACTERS:].isalnum() else cut
    return agree(start + LONG_GAP, whole)


def _has_words_of(converted: Version, source: Version) -> bool:
    """Whether another converter may have made `converted` of the same mail: all its words stand somewhere in that."""
    kept = comparable_body(converted.body[:_MAX_CHARACTERS]).casefold()
    words = {word for word in _words(converted.body[:_MAX_CHARACTERS], comparable_line) if word in kept}
    available = _words(f"{source.body} {source.evidence.unused}", stable_characters)
    absent = words.difference(available)
    # One converter joins what another keeps apart, as in 10<sup>3</sup>.
    joined = "".join(available)
    return len(absent) <= _MAX_JOINED_WORDS and all(word in joined for word in absent)


def _words(text: str, reduced: Callable[[str], str]) -> list[str]:
    return _WORD.findall(" ".join(map(reduced, text.split())).casefold())
