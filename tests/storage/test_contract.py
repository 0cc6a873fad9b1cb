"""What every store must do."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from archiver.errors import Unavailable
from archiver.storage import open_read_store, open_store
from archiver.storage.store import Conflict, ObjectTooLarge


@pytest.fixture
def store(dest):
    return open_store(dest)


@pytest.fixture(params=["directory", "moto", "ceph", "http"])
def reader(request, new_place, serve):
    place = new_place("directory" if request.param == "http" else request.param)
    open_store(place).put([("a/b.json", b"12345"), ("a/empty.txt", b""), ("a/é +%.txt", b"odd name")])
    return open_read_store(serve(place) if request.param == "http" else place)


def test_reads_exact_bytes(reader):
    assert [reader.get(key, 8) for key in ("a/b.json", "a/empty.txt", "a/é +%.txt")] == [b"12345", b"", b"odd name"]


def test_a_missing_key_is_none(reader):
    assert [reader.get(key, 8) for key in ("a/c.json", "a", "a/b.json/c")] == [None] * 3


def test_reads_are_capped(reader):
    assert reader.get("a/b.json", 5) == b"12345"
    with pytest.raises(ObjectTooLarge):
        reader.get("a/b.json", 4)


def test_put_replaces(store):
    store.put([("k", b"old")])
    store.put([("k", b"new")])
    assert store.get("k", 3) == b"new"


def test_lists_what_is_beneath_a_prefix(store):
    store.put([("a/1", b"x"), ("a/b/2", b"xx"), ("ab/3", b"xxx")])
    assert {(entry.key, entry.size) for entry in store.list("a/")} == {("a/1", 1), ("a/b/2", 2)}
    assert len(list(store.list(""))) == 3
    assert list(store.list("nothing/")) == []


def test_lists_more_than_a_page(store):
    keys = {f"many/{number}" for number in range(1005)}
    store.put((key, b"x") for key in keys)
    assert {entry.key for entry in store.list("many/")} == keys


def test_delete_passes_over_missing_keys(store):
    store.put([("a/b/1", b"x"), ("a/2", b"x")])
    store.delete(["a/b/1", "a/b/1", "never"])
    assert [entry.key for entry in store.list("")] == ["a/2"]


def test_swap_creates_only_what_is_absent(store):
    version = store.swap("head", b"first", None)
    with pytest.raises(Conflict):
        store.swap("head", b"second", None)
    assert store.get_versioned("head", 9) == (b"first", version)


def test_swap_replaces_only_the_version_seen(store):
    first = store.swap("head", b"first", None)
    second = store.swap("head", b"second", first)
    with pytest.raises(Conflict):
        store.swap("head", b"third", first)
    with pytest.raises(Conflict):
        store.swap("absent", b"third", second)
    assert (store.get("head", 9), store.get("absent", 9)) == (b"second", None)


@pytest.mark.parametrize("kind", ["directory", "ceph"])
def test_one_of_eight_racing_swaps_wins(new_place, kind):
    place = new_place(kind)
    version = open_store(place).swap("head", b"start", None)
    stores, barrier = [open_store(place) for _ in range(8)], threading.Barrier(8)

    def race(number):
        barrier.wait()
        try:
            stores[number].swap("head", b"%d" % number, version)
        except Conflict:
            return None
        return b"%d" % number

    with ThreadPoolExecutor(8) as pool:
        winners = [winner for winner in pool.map(race, range(8)) if winner]
    assert winners == [stores[0].get("head", 9)]


def test_exclusive_keeps_a_second_writer_out_and_leaves_nothing(store, dest, monkeypatch):
    monkeypatch.setattr("archiver.storage.lease.LIFETIME", 5)
    with store.exclusive(0), pytest.raises(Unavailable, match="Another run holds"), open_store(dest).exclusive(0.1):
        pass
    with open_store(dest).exclusive(0):
        store.put([("k", b"x")])
    assert [entry.key for entry in store.list("")] == ["k"]
