"""Comparing two archives finds exactly the events that differ, wherever their segments end."""

import random

import pytest

from archiver.history.difference.changes import changes_between
from archiver.reader import open_archive
from tests.support.events import OTHER, message, provenance


@pytest.mark.parametrize("seed", range(3))
def test_moved_segment_ends_are_no_change(cli, export, small_segments, tmp_path, seed):
    rng = random.Random(seed)
    old = {n: [provenance(n), message(n)] if n % 13 == 0 else [message(n)] for n in range(1, 40) if n % 7}
    new = {n: lines for n, lines in old.items() if rng.random() < 0.9}
    new |= {n: [message(n, body="Other.")] for n in rng.sample(range(1, 44), 4)} | {26: [message(26)]}
    for name, events, fields in ("old", old, {}), ("new", new, {"history_lineage": OTHER}):
        lines = [line for n in sorted(events) for line in events[n]]
        cli.ok("publish", export(lines, **fields), tmp_path / name, "--no-site")
    expected = [(n, n in old, n in new) for n in sorted(old | new) if old.get(n) != new.get(n)]
    for among in None, [n for n, *_ in expected]:
        found = changes_between(open_archive(tmp_path / "old"), open_archive(tmp_path / "new"), among)
        assert [(change.sequence, bool(change.old), bool(change.new)) for change in found] == expected
