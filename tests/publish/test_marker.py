"""The marker's transitions, which are pure functions."""

import pytest
from msgspec.structs import replace

from archiver.errors import InvalidInput
from archiver.format.canonical import encode
from archiver.format.documents import Snapshot, blob_of, head_of
from archiver.publish.destination import marker as markers
from archiver.publish.destination.marker import EMPTY, KEPT_HEADS, FinishedSite
from archiver.render.job import SiteSettings
from tests.support.events import CORPUS, LINEAGE, OTHER

SETTINGS = SiteSettings(title="Talk")
TAKEDOWN = blob_of(b"one removal\n")


def snapshot(second, lineage=LINEAGE, removals=None):
    return Snapshot(
        snapshot_version=1,
        corpus_id=CORPUS,
        history_lineage=lineage,
        at=0,
        record_count=0,
        published_at=f"2026-01-01T00:00:{second:02}Z",
        catalogs=(),
        removals=removals,
    )


def after_commits(*snapshots):
    marker = EMPTY
    for new in snapshots:
        marker = markers.announce(marker, marker.snapshot and head_of(marker.snapshot), new, SETTINGS)
        marker = markers.complete(marker, new, "fingerprint", None)
    return marker


def former(marker):
    return [head.snapshot for head in marker.former]


SITE = FinishedSite(snapshot=snapshot(1), settings=SETTINGS, product_version="1")
WITH_SITE = markers.finish_site(after_commits(snapshot(1)), SITE)


def test_announcing_remembers_the_head_but_claims_nothing_finished():
    old, new = snapshot(1), snapshot(2)
    marker = markers.announce(after_commits(old), head_of(old), new, SiteSettings())
    assert (marker.snapshot, former(marker), marker.retired) == (old, [head_of(old).snapshot], ())
    assert marker.settings == SiteSettings()


@pytest.mark.parametrize("lineage", [LINEAGE, OTHER])
def test_announcing_again_after_a_crash_changes_nothing(lineage):
    old, new = snapshot(1), snapshot(2, lineage)
    once = markers.announce(after_commits(old), head_of(old), new, SETTINGS)
    assert markers.announce(once, head_of(old), new, SETTINGS) == once
    assert once.retired == ((LINEAGE,) if lineage == OTHER else ())


def test_a_head_that_stays_after_all_is_not_a_former_one():
    old = snapshot(1)
    abandoned = markers.announce(after_commits(old), head_of(old), snapshot(2), SETTINGS)
    assert markers.announce(abandoned, head_of(old), old, SETTINGS) == after_commits(old)


def test_an_emptied_destination_forgets_its_past():
    marker = replace(after_commits(snapshot(1), snapshot(2, OTHER)), history=TAKEDOWN)
    marker = markers.announce(marker, None, snapshot(3), SETTINGS)
    assert (marker.snapshot, marker.former, marker.retired, marker.history) == (None, (), (), None)


def test_only_the_last_few_heads_are_kept():
    snapshots = [snapshot(second) for second in range(9)]
    assert former(after_commits(*snapshots)) == [head_of(old).snapshot for old in snapshots[-1 - KEPT_HEADS : -1]]


def test_a_purge_is_due_until_its_commit_is_complete():
    old, new = snapshot(1), snapshot(2, OTHER, TAKEDOWN)
    announced = markers.announce(after_commits(old), head_of(old), new, SETTINGS)
    done = markers.complete(announced, new, None, None)
    assert [markers.purge_is_due(marker, new) for marker in (EMPTY, announced, done)] == [True, True, False]
    assert (done.former, done.retired) == ((), (LINEAGE,))
    assert not markers.purge_is_due(EMPTY, old)


def test_pages_of_dead_runs_stay_unfinished_until_a_site_is_finished():
    marker = WITH_SITE
    for at in (5, 7, 7):
        marker = markers.begin_site(marker, at, extends=True)
    assert (marker.site, marker.unfinished) == (SITE, (5, 7))
    assert markers.finish_site(marker, SITE) == WITH_SITE


def test_a_full_build_withdraws_the_finished_site():
    marker = markers.begin_site(markers.outdate_site(WITH_SITE, 5), 7, extends=False)
    assert (marker.site, marker.unfinished, marker.mentions_site) == (None, (7,), True)


def test_only_a_site_that_exists_can_be_outdated_or_disowned():
    assert markers.outdate_site(EMPTY, 5) == markers.disown_site(EMPTY, 5) == EMPTY
    disowned = markers.disown_site(WITH_SITE, 5)
    assert (disowned.snapshot, disowned.site, disowned.unfinished, disowned.settings) == (None, None, (5,), SETTINGS)


def test_a_damaged_marker_is_told_from_a_later_version():
    assert markers.decode_marker(encode(WITH_SITE), "there") == WITH_SITE
    assert markers.decode_marker(encode(WITH_SITE)[:-1], "there") is None
    with pytest.raises(InvalidInput, match="later version"):
        markers.decode_marker(b'{"marker_version":2}', "there")
