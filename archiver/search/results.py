"""Runs one search, as site/search/results.js does.

The index proposes candidates, best first. Each is read, and is checked wherever the index cannot be sure. A result
stands for its conversation, whose other candidates are then passed over. If that gives few results, a second ranking
adds partial matches.
"""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from archiver.format.events import Message
from archiver.search.index import SearchIndex
from archiver.search.matching import Reading
from archiver.search.query import Clause, Query, Term, refuse, term_of
from archiver.search.ranking import Candidates, TermEvidence, hints_of, is_plain_text, rank
from archiver.search.rules import BUDGET, LIMITS
from archiver.search.suggestions import spelling

_MAX_FAILURES = 1000
"""A search gives up once this many more candidates have failed the check of their text than have passed it."""


class NumberedMessages(Protocol):
    """Gives the messages of an index by their numbers. Several threads may call it at once."""

    def conversation_id(self, number: int) -> str: ...
    def message(self, number: int) -> Message: ...


class MatchedMessage(NamedTuple):
    number: int
    terms: list[Term]
    more: int
    """The number of the conversation's other messages that may match as well."""
    left_out: tuple[str, ...]
    """The parts of the query that a partial match lacks, as they were typed."""

    def snippet(self, message: Message) -> str:
        return Reading(message).snippet(self.terms)


class Search:
    def __init__(self, index: SearchIndex, messages: NumberedMessages, query: Query, is_grouped: bool = True) -> None:
        self._index, self._messages, self._query = index, messages, query
        self._is_grouped = is_grouped and not any(clause[0].field == "conversation" for clause in query.clauses)
        self._evidence = evidence = TermEvidence(index, query)
        self._terms = [*(term for clause in query.clauses for term in clause), *query.excluded]
        hints = hints_of(query.clauses, False) if query.order == "best" else []
        evidence.gather(self._terms, hints)
        channels = [term for term in self._terms if term.field == "channel"]
        for typed in dict.fromkeys(term.typed for term in channels):
            # One typed name may stand for several names of the index.
            if evidence.is_absent(tuple(term for term in channels if term.typed == typed)):
                refuse("noChannel", typed)
        self._whole = rank(evidence, query, query.clauses, hints, False)
        self._was_certain = all(map(evidence.is_certain, self._terms))
        self._is_taken = np.zeros(index.size, np.bool_)
        self._checked = self._misses = 0
        self.is_cut_short = False
        self.corrections = self._find_corrections()
        """A likely spelling for each word that is in no message."""

    @property
    def count(self) -> int:
        """The number of messages that meet the whole query. Unless `is_exact` is true, it is an upper bound."""
        return len(self._whole.order) - self._misses

    @property
    def is_exact(self) -> bool:
        return self._checked == len(self._whole.order) or self._was_certain

    def _find_corrections(self) -> dict[str, str]:
        words = [clause[0] for clause in self._query.clauses if is_plain_text(clause) and clause[0].forms]
        unknown = [] if self._query.is_pasted else [word for word in words if self._evidence.is_absent((word,))]
        found = {word.typed: spelling(self._index, word.chunks[0]) for word in unknown[: LIMITS["corrections"]]}
        return {typed: meant for typed, meant in found.items() if meant}

    def matches(self, at_a_time: int = 10, few: int = BUDGET["fewResults"]) -> Iterator[MatchedMessage]:
        """Yield the matches, and then the partial ones if there were fewer than `few`."""
        query, found = self._query, 0
        may_be_partial = query.order == "best" and (
            bool(self.corrections)
            or (
                any(map(self._evidence.is_optional, query.clauses))
                and sum(clause[0].field == "text" for clause in query.clauses) > 1
            )
        )
        # Where words of a pasted text were skipped, most candidates would fail, and the second ranking covers them.
        if not (may_be_partial and query.is_pasted and not self.is_exact):
            for match in self._checked_matches(self._whole, query.clauses, False, at_a_time):
                found += 1
                yield match
        if may_be_partial and found < few:
            clauses = list(map(self._corrected, query.clauses))
            hints = hints_of(clauses, True)
            self._evidence.gather([term for clause in clauses for term in clause], hints)
            candidates = rank(self._evidence, query, clauses, hints, True)
            yield from self._checked_matches(candidates, clauses, True, at_a_time)

    def _corrected(self, clause: Clause) -> Clause:
        meant = is_plain_text(clause) and self.corrections.get(clause[0].typed)
        return (term_of("text", meant),) if meant else clause

    def _checked_matches(
        self, candidates: Candidates, clauses: list[Clause], is_partial: bool, at_a_time: int
    ) -> Iterator[MatchedMessage]:
        index, messages, is_candidate = self._index, self._messages, candidates.held > 0
        members = cache(lambda conversation_id: index.members(conversation_id, is_candidate))
        waiting = (int(number) for number in candidates.order if not self._is_taken[number])
        terms = [term for clause in clauses for term in clause]

        is_certain = all(map(self._evidence.is_certain, terms + self._query.excluded))

        def fetch(first: tuple[str, int]) -> None:
            if not is_certain:
                messages.message(first[1])
            if self._is_grouped:
                members(first[0])

        found = failures = 0
        while batch := list(islice(waiting, at_a_time)):
            conversations = index.at_once(messages.conversation_id if self._is_grouped else str, batch)
            if index.files.concurrency > 1:  # Fetch the first candidate of each conversation ahead of its turn.
                index.at_once(fetch, dict(zip(conversations[::-1], batch[::-1], strict=True)).items())
            for number, conversation_id in zip(batch, conversations, strict=True):
                if self._is_taken[number]:
                    continue
                lacking = self._lacking(number, clauses)
                self._checked += not is_partial
                if lacking is None or (lacking and not is_partial):
                    self._misses += not is_partial
                    candidates.held[number] = 0
                    failures += 1
                    if failures > _MAX_FAILURES + found:
                        self.is_cut_short = True
                        return
                    continue
                group = members(conversation_id) if self._is_grouped else np.array([number])
                self._is_taken[group] = True
                more = int(np.count_nonzero(candidates.held[group] >= candidates.held[number])) - 1
                pairs = zip(self._query.clauses, clauses, strict=True)
                left_out = [typed for typed, used in pairs if used in lacking or used != typed]
                names = tuple(" OR ".join(term.typed for term in clause) for clause in left_out)
                found += 1
                yield MatchedMessage(number, terms, more, names)

    def _lacking(self, number: int, clauses: list[Clause]) -> list[Clause] | None:
        """Return the clauses that a message lacks, or None if it is not even a partial match."""
        reading = cache(lambda: Reading(self._messages.message(number)))

        def has(term: Term) -> bool:
            points = self._evidence.of_term(term)
            return (points is None or bool(points[number])) and (self._evidence.is_certain(term) or reading().has(term))

        lacking = [clause for clause in clauses if not any(map(has, clause))]
        lacks_all = all(clause in lacking for clause in clauses if clause[0].field == "text")
        if (
            any(map(has, self._query.excluded))
            or not all(map(self._evidence.is_optional, lacking))
            or (lacking and lacks_all)
        ):
            return None
        return lacking
