"""The rules for threading mail beyond what its References say."""

import base64
import re
from collections.abc import Iterable
from itertools import takewhile

from archiver.corpus.screening.words import quoting_in, runs_in, words_in
from archiver.format.events import Message, MessageCreated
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
    if not indexes and len(quoted) < _FEWEST_WORDS:
        return None
    candidates: Iterable[Message] = (
        event.data
        for opener in openers
        for event in corpus.latest_in(opener, _MAX_CANDIDATES)
        if draft.channel in channels_of(event.data)
    )
    indexed = {}
    if indexes:
        candidates = list(candidates)
        indexed = {(message.metadata or {}).get(THREAD_INDEX): message.message_id for message in candidates}
        if indexes[0] in indexed:
            return Relative(indexed[indexes[0]], is_parent=True)
    if parent := _first_quoted(quoted, candidates):
        return Relative(parent, is_parent=True)
    return next((Relative(indexed[index], is_parent=False) for index in indexes if index in indexed), None)


def _quoted_once(body: str) -> list[str]:
    """Gives the words that a reply quotes from its parent, without those that the parent had quoted."""
    lines = quoting_in(body[:_MAX_CHARACTERS])
    quoted = [text[len(mark) :] for text, mark, below in lines if (below or mark.strip()) and mark.count(">") <= 1]
    return words_in("\n".join(quoted))


def _own_words(body: str) -> list[str]:
    lines = quoting_in(without_footers(body[:_MAX_CHARACTERS]).partition("\n-- \n")[0])
    above = takewhile(lambda line: not line[2], lines)
    return words_in("\n".join([text for text, mark, _ in above if not mark.strip()]))


def _first_quoted(quoted: list[str], candidates: Iterable[Message]) -> str | None:
    """Gives the id of the message whose own words stand first in the quotation: a run of them, or all of a short mail.

    Of several that are quoted at the same place, the first candidate counts.
    """
    found, first_place = None, len(quoted)
    for message in candidates:
        own = _own_words(message.body)
        length = min(_RUN, len(own), len(quoted))
        runs = set(runs_in(own, length)) if length >= _FEWEST_WORDS else ()
        earlier = runs_in(quoted[: first_place + length - 1], length)
        if (place := next((place for place, run in enumerate(earlier) if run in runs), None)) is not None:
            found, first_place = message.message_id, place
            if place == 0:
                break
    return found


def may_join(draft: Draft, first: MessageCreated) -> bool:
    """Anyone can name a missing mail in References. That must not let them give their title to someone's thread."""
    if evidence_of(draft).is_exported:
        return first.data.conversation_id == draft.conversation_id
    title = subject_key(first.data.title)
    if (title and title in subject_key(draft.title)) or title == subject_key(draft.title):
        return True
    claims_to_answer_the_future = not draft.ancestors and microseconds_of(first) < draft.microseconds
    return not claims_to_answer_the_future and not _REPLY_PREFIX.match(draft.title or "")
