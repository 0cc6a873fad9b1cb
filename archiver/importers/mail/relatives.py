"""The rules for threading mail beyond what its References say."""

import base64
import re

from archiver.corpus.screening.words import BodyLine, lines_of, runs_of
from archiver.format.events import MessageCreated
from archiver.importers.drafts import Draft, channels_of, microseconds_of
from archiver.importers.ids import derived_id
from archiver.importers.lookups import Lookups, subject_key
from archiver.importers.mail.comparable import without_footers
from archiver.importers.mail.evidence import THREAD_INDEX, evidence_of
from archiver.importers.source_format import Relative

# A Thread-Index has 22 bytes in the first mail of a thread, and each reply appends five.
_ROOT_BYTES, _REPLY_BYTES = 22, 5
_MAX_INDEXES = 8
_MAX_CANDIDATES = 40
_RUN = 8
"""This many quoted words in a row show which mail is answered."""
_FEWEST_WORDS = 3
_MAX_CHARACTERS = 20_000

_REPLY_PREFIX = re.compile(r"(?:\[[^\[\]]*+\]\s*+)*+(?:re|aw|sv|antw|odp|res|rif|回复|答复)(?:\^?\d+)? ?[:：]", re.I)


def thread_indexes(value: str) -> list[str]:
    """Gives an id for a Thread-Index, followed by those of the nearest mails above it."""
    try:
        index = base64.b64decode(value)
    except ValueError:
        return []
    ends = range(len(index), _ROOT_BYTES - 1, -_REPLY_BYTES)[:_MAX_INDEXES]
    return [derived_id(f"thread-index:{index[:end].hex()}") for end in ends]


def find_relative(draft: Draft, corpus: Lookups) -> Relative | None:
    """The subject must agree, and so must the Thread-Index or the quoted text. A subject alone is not enough."""
    is_reply = bool(_REPLY_PREFIX.match(draft.title or ""))
    if not subject_key(draft.title) or not (is_reply or "wrote:" in draft.body) or evidence_of(draft).is_exported:
        return None
    if not (openers := list(corpus.openers(draft.title))):
        return None
    indexes, quoted = evidence_of(draft).thread_indexes, _quoted_once(draft.body)
    if not indexes and _word_count(quoted) < _FEWEST_WORDS:
        return None
    candidates = [
        event.data
        for opener in openers
        for event in corpus.latest_in(opener, _MAX_CANDIDATES)
        if draft.channel in channels_of(event.data)
    ]
    indexed = {(message.metadata or {}).get(THREAD_INDEX): message.message_id for message in candidates}
    if indexes and indexes[0] in indexed:
        return Relative(indexed[indexes[0]], is_parent=True)
    quotations = [(place, m.message_id) for m in candidates if (place := _place_in(quoted, m.body)) is not None]
    if quotations:
        return Relative(min(quotations, key=lambda found: found[0])[1], is_parent=True)
    return next((Relative(indexed[index], is_parent=False) for index in indexes if index in indexed), None)


def _quoted_once(body: str) -> list[BodyLine]:
    """Gives the lines that a reply quotes from its parent, without those that the parent had quoted."""
    return [line for line in lines_of(body[:_MAX_CHARACTERS]) if line.quoted and line.prefix.count(">") <= 1]


def _word_count(lines: list[BodyLine]) -> int:
    return sum(len(line.words) for line in lines)


def _place_in(quoted: list[BodyLine], body: str) -> int | None:
    """Finds where the quotation first has the author's own words of `body`: a run of them, or all of a short mail."""
    own = [
        line for line in lines_of(without_footers(body[:_MAX_CHARACTERS]).partition("\n-- \n")[0]) if not line.quoted
    ]
    length = min(_RUN, _word_count(own), _word_count(quoted))
    runs = set(runs_of(own, length)) if length >= _FEWEST_WORDS else ()
    return next((place for place, run in enumerate(runs_of(quoted, length)) if run in runs), None)


def may_join(draft: Draft, first: MessageCreated) -> bool:
    """Anyone can name a missing mail in References. That must not let them give their title to someone's thread."""
    if evidence_of(draft).is_exported:
        return first.data.conversation_id == draft.conversation_id
    title = subject_key(first.data.title)
    if (title and title in subject_key(draft.title)) or title == subject_key(draft.title):
        return True
    claims_to_answer_the_future = not draft.ancestors and microseconds_of(first) < draft.microseconds
    return not claims_to_answer_the_future and not _REPLY_PREFIX.match(draft.title or "")
