"""Groups large items, so that working on a group in parallel takes a bounded amount of memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

BATCH_BYTES = 32 * 2**20


def batches(items: Iterable[Item], size_of: Callable[[Item], int], limit: int | None = None) -> Iterator[list[Item]]:
    """Yields the items in order, in groups that end as soon as they reach the limit, or `BATCH_BYTES`."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= (limit or BATCH_BYTES):
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
