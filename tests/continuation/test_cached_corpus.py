"""With its cache, a run without a corpus file reads only the archive's end. The cache holds nothing private."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from archiver.errors import NotFound
from archiver.format import keys
from archiver.publish.destination.signing import PublisherKeys
from archiver.publish.key_file import make_key
from tests.continuation.runner import REASON, Runner, WatchedStore, cached_corpora, state_of
from tests.support.places import segment_keys, tree

SECRET = "hunter2-correct-horse"


@pytest.fixture
def runner(tmp_path, small_segments):
    """Its archive has several segments, and its cache has their corpus."""
    runner = Runner(tmp_path, str(tmp_path / "public"))
    with runner.working() as working:
        for number in range(1, 18):
            runner.add(working, number)
        working.publish()
    return runner


def reads_whole_archive(runner, number=20, **options):
    first, store = segment_keys(runner.dest)[0], WatchedStore(runner.dest)
    with runner.working(store, **options) as working:
        working.path()
        has_read = any(key.startswith(first) for key in store.read)
        runner.add(working, number)
        assert working.publish().tally.new_events == 1
    return has_read


@pytest.mark.lengthy
def test_each_run_takes_the_corpus_that_the_last_one_published(cli, runner):
    assert not reads_whole_archive(runner, dry_run=True)
    assert not reads_whole_archive(runner)
    runner.remove(message_ids=("17@example.org",))
    assert not reads_whole_archive(runner, 21)
    assert runner.bodies() == [f"Mail {number}" for number in (*range(1, 17), 20, 21)]
    assert len(runner.author_keys()) == len(cached_corpora()) == 1
    cli.ok("verify", runner.dest)


@pytest.mark.lengthy
@pytest.mark.parametrize("event", ["edit", "copy", "other runner", "failure", "other key"])
def test_a_corpus_that_may_not_be_the_heads_is_built_again(runner, tmp_path, monkeypatch, event):
    [file], cache, options = cached_corpora(), os.environ["ARCHIVER_CACHE_DIR"], {}
    match event:
        case "edit":
            before = file.stat()
            with closing(sqlite3.connect(file, isolation_level=None)) as database:
                database.execute("UPDATE messages SET author = 'Bob Example'")
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        case "copy":
            monkeypatch.setenv("ARCHIVER_CACHE_DIR", str(shutil.copytree(cache, tmp_path / "restored")))
        case "other runner":
            monkeypatch.setenv("ARCHIVER_CACHE_DIR", str(tmp_path / "other"))
            runner.sync(18)
            monkeypatch.setenv("ARCHIVER_CACHE_DIR", cache)
        case "failure":
            with pytest.raises(NotFound), runner.working() as working:
                runner.add(working, 18)
                raise NotFound("The next source is missing.")
        case "other key":
            options = {"keys": PublisherKeys(make_key(tmp_path / "new.key", "example.org/new"), runner.key)}
    assert reads_whole_archive(runner, **options)
    assert ("Mail 18" in runner.bodies()) == (event == "other runner")


@pytest.mark.lengthy
def test_the_cache_has_no_private_state_and_no_removed_text(runner):
    runner.sync(18, body=f"Use {SECRET} here", file=f"It is {SECRET}\n")
    runner.sync(19, sender="bob", body="I regret this")
    runner.remove(texts=(SECRET,))
    runner.remove(senders=("bob@example.org",))
    runner.sync(20)
    assert cached_corpora()
    cached = b"".join(tree(os.environ["ARCHIVER_CACHE_DIR"]).values())
    with runner.working() as working:
        state = state_of(working.path())
    digests = [row[0] for row in state.tables["blanked_texts"]]
    assert list(state.reasons.values()) == [REASON] * 2 and digests
    for private in (SECRET.encode(), b"I regret", REASON.encode(), state.secret, *digests):
        assert private not in cached


@pytest.mark.lengthy
def test_a_cached_corpus_fetches_the_files_that_it_has_left_in_the_archive(runner):
    runner.sync(18, file=f"It is {SECRET}\n")
    cached_corpora()[0].unlink()
    runner.sync(19)
    runner.remove(texts=(SECRET,))
    assert list(tree(runner.dest, keys.ATTACHMENTS).values()) == [b"It is [removed]\n"]


@pytest.mark.lengthy
def test_a_corpus_that_is_mostly_attachments_is_not_kept_but_the_next_one_is(runner):
    runner.sync(18, file="A line of a long log.\n" * 50_000)
    assert not cached_corpora()
    assert reads_whole_archive(runner, 19)
    assert cached_corpora()[0].stat().st_size < 1_000_000


@pytest.mark.lengthy
def test_a_cached_corpus_mends_a_segment_that_the_pages_need_after_the_commit(cli, runner):
    runner.sync(18, site=True)
    for file in Path(runner.dest).glob(f"{segment_keys(runner.dest)[0]}*"):
        file.unlink()
    assert runner.sync(19, site=True).tally.mended
    cli.ok("verify", runner.dest, "--site")
