"""A run's files do not depend on how its messages were divided among workers."""

import random
import tracemalloc

import numpy as np
import pytest
from msgspec.structs import replace

from archiver.search import hashing, postings, sorting, terms
from archiver.search.listing import PostingsTable
from archiver.search.postings import Searchable
from archiver.search.runs import search_run

WORDS = "leak leaks leaked memory memories read.table %in% the of café 東京 построительный построитульный > x1"
"""The two Russian words differ only in a letter that their hash leaves out."""


def messages(count):
    chance = random.Random(1)

    def text(words):
        return " ".join(
            chance.choice([*WORDS.split(), "\n", "".join(chance.choices("abcde", k=4))]) for _ in range(words)
        )

    return [Searchable(text(3), text(40), f"Ann Lee{n % 3}", f"thread {n % 7}", n % 5 == 0) for n in range(count)]


def run_of(count, shard_bits, key_bits=40):
    table = PostingsTable(key_bits=key_bits, shard_bits=shard_bits)
    run = search_run("0" * 32, count, 2**20, "2024-01-01", "2024-01-01")
    return replace(run, tables=dict.fromkeys(run.tables, table))


def pieces_of(run, texts, step, first=0):
    for start in range(0, len(texts), step):
        part = texts[start : start + step]
        yield terms.index_messages(run, enumerate(part, first + start))
        channels = [(number, ["general", f"room {number % 2}"]) for number in range(start, start + len(part))]
        authors = [(message.author, "a.html", 1) for message in part]
        yield terms.index_labels(run, [(first + number, names) for number, names in channels], authors)


def files_of(run, pieces, scratch=None, buckets=None):
    by_bucket, files = list(zip(*pieces, strict=True)), {}
    assert len(by_bucket) == terms.bucket_count(run)
    for bucket in buckets or range(len(by_bucket)):
        own = dict(terms.merge_bucket(run, bucket, filter(None, by_bucket[bucket]), scratch))
        assert list(own) == terms.bucket_files(run, bucket)
        files |= own
    return files


@pytest.mark.parametrize("shard_bits", [0, 4])
def test_any_division_and_order_give_the_same_files(shard_bits, monkeypatch):
    texts, run = messages(60), run_of(60, shard_bits)
    whole = files_of(run, pieces_of(run, texts, 60))
    assert len(whole) == 3 * 2**shard_bits
    assert any(b'["Ann Lee1","a.html",20]' in data for data in whole.values())
    monkeypatch.setattr(postings, "_BATCH_BYTES", 600)
    monkeypatch.setattr(postings, "_VOCABULARY_SIZE", 1000)
    for step in (1, 17):
        assert files_of(run, reversed(list(pieces_of(run, texts, step)))) == whole


@pytest.mark.lengthy
def test_a_bucket_that_passes_through_scratch_files_gives_the_same_files(tmp_path, monkeypatch):
    texts, run = messages(60), run_of(2**26, 10)
    pieces = list(pieces_of(run, texts, 7, 2**26 - 60))
    buckets = sorted(range(128), key=lambda bucket: -sum(len(own[bucket]) for own in pieces))[:12]
    in_memory = {}
    for bucket in buckets:
        own = terms._buckets(run)[bucket]
        in_memory |= sorting._sorted_in_memory(run, own, (piece[bucket] for piece in pieces))
    monkeypatch.setattr(sorting, "_HELD_BYTES", 200)
    assert files_of(run, pieces, tmp_path, buckets) == files_of(run, pieces, None, buckets) == in_memory
    assert not list(tmp_path.iterdir())


@pytest.mark.lengthy
def test_very_many_short_texts_are_indexed_in_little_memory():
    texts = [Searchable("!", "?", "", "thread")] * 60_000
    tracemalloc.start()
    try:
        found = postings.postings_of(enumerate(texts))
        symbols = sum(len(some.keys) for some in found if isinstance(some, postings.Postings) and some.table == "pairs")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert symbols == 120_000
    assert peak < 2**25


@pytest.mark.parametrize("highest", [1, 300, 2**64])
def test_equal_hashes_are_added_up_even_if_they_crowd_into_one_cell(highest):
    chance = np.random.default_rng(1)
    values = chance.choice(chance.integers(0, highest, 5000, np.uint64), 70_000)
    distinct, sums, chosen = hashing.totals(values, np.ones(len(values), np.int64))
    assert sorted(zip(values[distinct], sums, strict=True)) == list(zip(*np.unique_counts(values), strict=True))
    assert (values[chosen] == values).all()
    assert set(chosen.tolist()) == set(distinct.tolist())
