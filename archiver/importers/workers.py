"""Shares out the reading and drafting of a run's spans among worker processes.

A worker gets the names of small files, and reads them itself. A file that is large, or unpacks to much, cannot be
shared out in that way. The main process splits it into records, and sends those in batches.
"""

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from archiver.importers.drafting import Drafted, draft_batch, record_batches
from archiver.importers.drafts import Choices, SourceRecord
from archiver.importers.formats import FORMATS, Formats
from archiver.importers.spans import Outcome, Span, records_in
from archiver.runtime.batches import batches
from archiver.runtime.workers import local_workers

Item = TypeVar("Item")
Result = TypeVar("Result")

_TASKS_WORTH_WORKERS = 6
_TASK_BYTES = 2**19
_TASK_FILES = 500
_MAX_HELD_BYTES = 4 * 2**20
"""A task holds all its records in memory, and hands back the spans that would take it past this size."""
_RECORD_OVERHEAD = 200


class _Done(NamedTuple):
    drafted: Drafted
    outcomes: list[Outcome]
    learned: dict[str, Any]
    """By name, what each format has handed over."""
    too_large: list[Span]


def read_spans(spans: Iterable[Span], formats: Formats, choices: Choices, jobs: int) -> Iterator[Drafted | Outcome]:
    """Yield the drafts of the spans, and each span's outcome before the end. `formats` get what the workers learn."""
    large: list[Span] = []
    tasks = batches(_small(spans, large), lambda span: max(span.size, _TASK_BYTES // _TASK_FILES), _TASK_BYTES)
    for done in _mapped(partial(_read_task, uuid.uuid4().hex, choices), tasks, jobs):
        for name, learned in done.learned.items():
            formats[name].take_over(learned)
        large += done.too_large
        yield from done.outcomes
        yield from _with_rest(done.drafted, choices)
    _formats_of_run.cache_clear()
    outcomes = list(map(Outcome, sorted(large)))
    records = (record for outcome in outcomes for record in records_in(outcome, formats))
    for drafted in _mapped(partial(draft_batch, choices), record_batches(records), jobs):
        yield from _with_rest(drafted, choices)
    yield from outcomes


def _small(spans: Iterable[Span], large: list[Span]) -> Iterator[Span]:
    """Yield the small spans, and add the others to `large`."""
    for span in spans:
        if span.size > _MAX_HELD_BYTES:
            large.append(span)
        else:
            yield span


def _mapped(work: Callable[[Item], Result], items: Iterator[Item], jobs: int) -> Iterator[Result]:
    """Workers start only for a large input."""
    first = deque(islice(items, _TASKS_WORTH_WORKERS))
    with local_workers(jobs if len(first) == _TASKS_WORTH_WORKERS else 1) as workers:
        yield from workers.map(work, chain((first.popleft() for _ in range(len(first))), items))


def _with_rest(drafted: Drafted, choices: Choices) -> Iterator[Drafted]:
    """A worker leaves the rest of a heavy batch to us."""
    yield drafted
    while drafted.rest:
        yield (drafted := draft_batch(choices, drafted.rest))


@lru_cache(1)
def _formats_of_run(run: str, choices: Choices) -> Formats:
    """The tasks that one process does in a run share their formats, which cache the lists of an export."""
    return {kind.name: kind(choices) for kind in FORMATS}


def _read_task(run: str, choices: Choices, spans: list[Span]) -> _Done:
    formats = _formats_of_run(run, choices)
    records, outcomes = _as_many_as_fit(spans, formats)
    learned = {name: source.hand_over() for name, source in formats.items()}
    return _Done(draft_batch(choices, records), outcomes, learned, spans[len(outcomes) :])


def _as_many_as_fit(spans: list[Span], formats: Formats) -> tuple[list[SourceRecord], list[Outcome]]:
    """Read whole spans from the start of the list."""
    records, outcomes, size = list[SourceRecord](), list[Outcome](), 0
    for span in spans:
        outcome, before = Outcome(span), len(records)
        with closing(records_in(outcome, formats)) as found:
            for record in found:
                size += record.size + _RECORD_OVERHEAD
                if size > _MAX_HELD_BYTES:
                    return records[:before], outcomes
                records.append(record)
        outcomes.append(outcome)
    return records, outcomes
