"""Every id is in exactly one of a few lookup runs, and no closed segment rewrites much of them."""

from itertools import pairwise

import pytest

from archiver.search.listing import LOOKUP_PARTS
from archiver.search.lookup_runs import covers


@pytest.mark.parametrize("closed", [0, 1, 16, 255, 256, 273, 4096, 8191, 8192, 8449, 177_000])
def test_at_most_four_runs_cover_the_closed_segments_of_an_id_in_order(closed):
    for part in range(LOOKUP_PARTS):
        own = [cover for cover in covers(closed) if cover.part in (None, part)]
        assert [0, *(cover.end for cover in own)] == [*(cover.start for cover in own), closed]
        assert len(own) <= 4


def test_no_segment_rewrites_more_than_a_bounded_amount_and_one_part():
    for counts in (range(600), range(0, 177_000, 256)):
        for before, closed in pairwise(counts):
            new = set(covers(closed)) - set(covers(before))
            segments = sum((end - start) / (1 if part is None else LOOKUP_PARTS) for start, end, part in new)
            assert segments <= 4096 + closed / LOOKUP_PARTS
