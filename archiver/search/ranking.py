"""Finds and ranks the candidates for a query, which are the messages that the index cannot rule out.

site/search/ranking.js does the same. Scores are integers, so that both give the same order.
"""

import math
from collections.abc import Iterable
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from archiver.search.index import Points, SearchIndex
from archiver.search.probes import Probe, is_decided_by_index, probes_of
from archiver.search.query import LABELS, WORD, Clause, Query, Term, term_of
from archiver.search.rules import BUDGET, POINTS

_TYPED_FIRST = 2**20
"""A bonus above any score. The points of a typed form are even, and those of another form odd."""


class TermEvidence:
    """What the index says about some terms, as far as the budget of bytes allows.

    The probes that do not fit are skipped, commonest first, and their terms are then checked in each message's text.
    """

    def __init__(self, index: SearchIndex, query: Query) -> None:
        self._index, self._is_pasted = index, query.is_pasted
        self._read: dict[Probe, Points] = {}
        self._seen: set[Probe] = set()
        self._of_terms: dict[Term, Points] = {}
        self._spent = 0
        days = index.days(
            lambda run: query.first_day <= run.last_day and run.first_day <= query.last_day
            and (query.order != "best" or run.first_day < query.first_day or run.last_day > query.last_day)
        )  # fmt: skip
        self.days, self.in_scope = days, (query.first_day <= days) & (days <= query.last_day) & index.is_visible

    def gather(self, terms: list[Term], hints: list[Term]) -> None:
        """Read the probes of the terms and hints. A hint only affects the order."""
        index = self._index

        def longest(group: Iterable[Term], count: int) -> list[Probe]:
            probes = dict.fromkeys(probe for term in group for probe in probes_of(term))
            unseen = [probe for probe in probes if probe not in self._seen]
            self._seen.update(unseen)
            return sorted(unseen, key=lambda probe: -probe.length)[:count]

        # The text cannot stand in for a label, so labels are always read.
        chosen = longest((term for term in terms if term.field in LABELS), len(terms))
        needed = longest(terms, BUDGET["probes"])
        wanted = needed + longest(hints, BUDGET["hints"])
        costs = dict(zip(wanted, index.at_once(index.cost, wanted), strict=True))
        # Whole files are dear, so less is spent on what a search can do without: hints, and words of a pasted text.
        hint_budget = BUDGET["wholeFileSpareBytes"]
        budget = hint_budget if self._is_pasted else BUDGET["wholeFileBytes"]
        if index.files.has_ranges:
            # A pasted text takes many requests, which leaves less for postings. Its rare pairs tell more than its
            # common words do, so its hints need not wait for those.
            base = BUDGET["pastedBytes" if self._is_pasted else "bytes"]
            budget = hint_budget = min(BUDGET["mostBytes"], base + BUDGET["bytesPerMessage"] * index.size)
            wanted.sort(key=lambda probe: (not self._is_pasted and probe not in needed, costs[probe]))
        for probe in wanted:
            if not self._spent or self._spent + costs[probe] <= (budget if probe in needed else hint_budget):
                self._spent += costs[probe]
                chosen.append(probe)
        self._read.update(zip(chosen, index.at_once(index.points, chosen), strict=True))
        for term in *terms, *hints:
            if known := [self._read[probe] for probe in probes_of(term) if probe in self._read]:
                self._of_terms[term] = reduce(np.minimum, known)

    def of_term(self, term: Term) -> Points | None:
        """Return the points of the messages that may have the term, or None if the index was not asked."""
        return self._of_terms.get(term)

    def of_clause(self, clause: Clause) -> Points | None:
        known = [points for points in map(self.of_term, clause) if points is not None]
        return reduce(np.maximum, known) if len(known) == len(clause) else None

    def is_certain(self, term: Term) -> bool:
        return is_decided_by_index(term) and self.of_term(term) is not None

    def is_absent(self, clause: Clause) -> bool:
        return (points := self.of_clause(clause)) is not None and not points.any()

    def is_optional(self, clause: Clause) -> bool:
        """Whether a partial match may lack the clause. Filters hold, as does a phrase in quotes that a message has."""
        is_phrase = any(term.is_quoted and len(term.chunks) > 1 for term in clause)
        return all(term.field == "text" for term in clause) and (not is_phrase or self.is_absent(clause))


class Candidates(NamedTuple):
    order: NDArray[np.intp]
    held: NDArray[np.int32]
    """For every message, 0 unless it is a candidate, and else 1 more than the number of clauses that it may meet."""


def hints_of(clauses: list[Clause], is_partial: bool) -> list[Term]:
    """Return each two words that are neighbours in the query, and for partial matches the words within its terms."""
    words = [WORD.findall(" ".join(clause[0].chunks)) for clause in clauses if is_plain_text(clause)]
    pairs = [f"{left[-1]} {right[0]}" for left, right in pairwise(words) if left and right]
    inner = [word for group in words if len(group) > 1 and is_partial for word in group]
    return [term_of("text", text) for text in dict.fromkeys(pairs + inner)]


def is_plain_text(clause: Clause) -> bool:
    return len(clause) == 1 and clause[0].field == "text"


def _weight(points: Points, share: float) -> int:
    """Scale BM25's inverse document frequency to an integer."""
    having = np.count_nonzero(points)
    return math.ceil(100 * share * math.log(1 + (len(points) - having + 0.5) / (having + 0.5)))


def rank(
    evidence: TermEvidence, query: Query, clauses: list[Clause], hints: list[Term], is_partial: bool
) -> Candidates:
    """A partial match meets at least one of the optional clauses, and any other match meets them all."""
    allowed = evidence.in_scope.copy()
    held, scores = np.ones(len(allowed), np.int32), np.zeros(len(allowed), np.int64)
    has_some = np.full(len(allowed), not is_partial)
    for term in query.excluded:
        if evidence.is_certain(term):
            allowed &= evidence.of_term(term) == 0
    scored = [clause for clause in clauses if clause[0].field in ("text", "title")]
    # A long query is a passage from some message's body, so the order of its words tells more than a title does.
    is_long = len(scored) >= POINTS["longQuery"]["clauses"]
    most_points = POINTS["longQuery"]["mostPoints"] if is_long else 255
    hint_share = (POINTS["longQuery"] if is_long else POINTS)["hintShare"]
    for clause in clauses:
        if (points := evidence.of_clause(clause)) is None:
            continue
        held += points > 0
        if clause[0].field == "text":
            has_some |= points > 0
        if not (is_partial and evidence.is_optional(clause)):
            allowed &= points > 0
        if clause in scored:
            # The bonus keeps one rare word, such as a reader's own name for something, from outweighing several others.
            scores += (_weight(points, 1) + POINTS["partialBonus"] * is_partial) * np.minimum(
                points, most_points, dtype=np.int64
            )
        if scored == [clause]:  # In a search for one word, every message with the typed form comes first.
            scores += _TYPED_FIRST * (points % 2 == 0)
    for hint in hints:
        if (points := evidence.of_term(hint)) is not None:
            scores += _weight(points, hint_share) * np.minimum(points, most_points, dtype=np.int64)
    allowed &= has_some
    numbers = np.flatnonzero(allowed)
    order = numbers[np.argsort((scores if query.order == "best" else evidence.days)[numbers], kind="stable")]
    return Candidates(order if query.order == "oldest" else order[::-1], held * allowed)
