"""A run that keeps nothing continues the archive's lineage, with the private state that the destination holds."""

import os
import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest

from archiver.backup import cold_start
from archiver.backup.working import HeadMoved
from archiver.errors import HistoryDiscontinuity, IntegrityFailure, InvalidInput, NotFound
from archiver.format import keys
from archiver.history.sources.corpus_file import CorpusFile
from archiver.importers.drafts import Choices
from archiver.importers.job import import_sources
from archiver.importers.reading import Sources
from archiver.publish.append.job import PublishOptions, publish
from archiver.publish.destination import marker, sealed_state
from archiver.publish.destination.retention import stored_snapshots
from archiver.publish.destination.settings import SiteOptions
from archiver.publish.destination.signing import PublisherKeys
from archiver.publish.key_file import make_key
from archiver.reader import open_archive
from archiver.storage import open_store
from archiver.storage.directory import DirectoryStore
from tests.continuation.runner import REASON, Runner, WatchedStore, state_of
from tests.support.places import flip_byte, overwrite, segment_keys, tree

SECRET = "hunter2-correct-horse"


@pytest.fixture(params=["from the archive", pytest.param("from the cache", marks=pytest.mark.lengthy)])
def runner(request, tmp_path):
    return Runner(tmp_path, str(tmp_path / "public"), keeps_corpus=request.param == "from the cache")


class Killed(Exception):
    pass


class KilledAtHead(DirectoryStore):
    def swap(self, key, data, version):
        if key == keys.HEAD:
            raise Killed
        return super().swap(key, data, version)


def state_files(runner):
    return tree(runner.dest, sealed_state.FOLDER)


def forget_cache():
    shutil.rmtree(os.environ["ARCHIVER_CACHE_DIR"])


def publish_file(runner, path):
    options = PublishOptions(keys=PublisherKeys(runner.key), keeps_private_state=True, site=SiteOptions(enabled=False))
    return publish(lambda: CorpusFile(str(path)), open_store(runner.dest), options)


def test_runs_continue_one_lineage_that_a_mirror_follows(cli, runner, dest, tmp_path):
    runner.dest, lineages = dest, set()
    for number in (1, 2, 3):
        lineages.add(runner.sync(number).snapshot.history_lineage)
        cli.ok("mirror", dest, tmp_path / "mirror", "--no-site", "--trust", runner.key.verifier_key)
        forget_cache()
    assert runner.bodies() == ["Mail 1", "Mail 2", "Mail 3"]
    assert len(lineages) == len(runner.author_keys()) == len(state_files(runner)) == 1
    assert not tree(tmp_path / "mirror", sealed_state.FOLDER)


@pytest.mark.slow
def test_nothing_new_writes_nothing_and_reads_no_segment(runner):
    runner.sync(1, site=True)
    before, store = tree(runner.dest), WatchedStore(runner.dest)
    forget_cache()
    assert runner.sync(1, store, site=True).tally.files_written == 0
    assert {key for key in store.read if keys.find_kind(key) not in (None, keys.signature)} == set()
    with runner.working(site=True) as working:
        working.path()
        assert working.publish().tally.files_written == 0
    assert tree(runner.dest) == before


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_an_empty_cache_shares_its_download_and_gives_the_same_site(
    cli, runner, new_place, monkeypatch, small_segments, jobs
):
    monkeypatch.setattr(cold_start, "WORTH_A_WORKER", 1)
    runner.dest = new_place("moto")
    with runner.working(site=True) as working:
        import_sources(working.path(), Sources([runner.mail(number) for number in range(1, 18)], Choices()))
        working.publish()
    forget_cache()
    store, read = open_store(runner.dest), []
    monkeypatch.setattr(store, "get", lambda key, limit, get=store.get: read.append(key) or get(key, limit))
    with runner.working(store, site=True, jobs=jobs) as working:
        runner.add(working, 18)
        working.publish()
    first = segment_keys(runner.dest)[0]
    assert len([key for key in read if key.startswith(first)]) <= 2  # The pages may need it once more.
    cli.ok("verify", runner.dest, "--site")


def test_a_cursor_alone_changes_one_file_and_a_dry_run_none(runner):
    runner.sync(1)
    before = tree(runner.dest)
    with runner.working(dry_run=True) as working:
        runner.add(working, 2)
        assert working.publish().tally.new_events == 1
    assert tree(runner.dest) == before
    with runner.working() as working:
        runner.move_cursor(working, 5)
        working.publish()
    assert {key for key, data in tree(runner.dest).items() if before.get(key) != data} == state_files(runner).keys()
    with runner.working() as working:
        assert working.cursors["mails"] == b"5"


def test_attachments_are_fetched_only_by_a_takedown_that_searches_them(cli, runner):
    runner.sync(1, file=f"The password is {SECRET}\n")
    runner.sync(2, store := WatchedStore(runner.dest))
    assert not [key for key in store.read if key.startswith(keys.ATTACHMENTS)]
    runner.remove(texts=(SECRET,))
    [data] = tree(runner.dest, keys.ATTACHMENTS).values()
    assert data.startswith(b"The password is ")
    assert SECRET.encode() not in data
    cli.ok("verify", runner.dest)


@pytest.mark.lengthy
def test_takedowns_last_and_leave_one_unreadable_state(cli, runner):
    runner.sync(1, body=f"Use {SECRET} here")
    runner.sync(2, sender="bob")
    runner.remove(texts=(SECRET,))
    runner.remove(senders=("bob@example.org",))
    runner.sync(3, sender="bob")
    assert runner.sync(4, body=f"Still {SECRET}").snapshot.at == 3  # Sequence 2 was Bob's.
    assert len(runner.bodies()) == 2
    assert len(state_files(runner)) == 1
    with runner.working() as working:
        state = state_of(working.path())
    assert list(state.reasons.values()) == [REASON] * 2
    for private in (SECRET.encode(), state.secret, REASON.encode(), b"source_cursors"):
        assert not any(private in data for data in tree(runner.dest).values())
    cli.ok("prune", runner.dest)
    assert runner.sync(5).tally.new_events == 1


def test_the_loser_of_a_race_publishes_nothing(runner):
    for number in (1, 3):  # The first race is for an empty destination.
        with pytest.raises(HeadMoved), runner.working() as loser:
            runner.add(loser, number + 1)
            runner.sync(number)
            before = tree(runner.dest)
            loser.publish()
        assert tree(runner.dest) == before
        runner.sync(number + 1)
    assert runner.bodies() == [f"Mail {number}" for number in (1, 2, 3, 4)]


def test_a_run_cannot_overwrite_an_opt_out_that_changed_no_event(runner):
    runner.sync(1)
    with pytest.raises(HeadMoved), runner.working() as loser:
        runner.add(loser, 2, sender="bob")
        runner.remove(senders=("bob@example.org",), bar=True)
        loser.publish()
    runner.sync(2, sender="bob")
    assert runner.bodies() == ["Mail 1"]


def test_a_takedown_that_purges_what_a_run_is_reading_makes_it_start_again(runner):
    runner.sync(1, body=f"Use {SECRET} here")
    with pytest.raises(HeadMoved), runner.working() as loser:
        runner.remove(texts=(SECRET,))
        loser.path()


@pytest.mark.parametrize("winner", ["stalled", "later"])
def test_the_head_decides_when_the_lock_fails(runner, winner):
    """One run stalls just before it swaps the head, and another takes the lock over and gets as far or further."""
    runner.sync(1)

    class Later(DirectoryStore):
        def exclusive(self, wait):
            return nullcontext()

        def swap(self, key, data, version):
            if key == keys.HEAD and winner == "stalled":
                raise Killed
            return super().swap(key, data, version)

    class Stalling(DirectoryStore):
        def swap(self, key, data, version):
            if key == keys.HEAD:
                with pytest.MonkeyPatch.context() as patch:
                    patch.setenv("ARCHIVER_CACHE_DIR", str(runner.folder / "other-machine"))
                    with pytest.raises(Killed) if winner == "stalled" else nullcontext():
                        runner.sync(3, Later(Path(runner.dest)))
            return super().swap(key, data, version)

    with pytest.raises(HeadMoved) if winner == "later" else nullcontext():
        runner.sync(2, Stalling(Path(runner.dest)))
    number = 2 if winner == "stalled" else 3  # The later run has adopted the stalled one's signed snapshot.
    with runner.working() as working:
        assert working.cursors["mails"] == b"%d" % number
        working.publish()
    assert runner.bodies() == ["Mail 1", "Mail 2", "Mail 3"][:number]
    assert len(state_files(runner)) == 1


def test_what_a_killed_run_has_signed_keeps_its_meaning(cli, runner):
    runner.sync(1)
    with pytest.raises(HeadMoved), runner.working() as waiting:
        runner.add(waiting, 4)
        with pytest.raises(Killed):
            runner.sync(2, KilledAtHead(Path(runner.dest)))
        waiting.publish()
    with pytest.raises(Killed):
        runner.sync(3, KilledAtHead(Path(runner.dest)))
    assert runner.bodies() == ["Mail 1"]
    runner.sync(4)
    assert runner.bodies() == [f"Mail {number}" for number in (1, 2, 3, 4)]
    archive, signed = open_archive(runner.dest), list(stored_snapshots(open_store(runner.dest)))
    assert len(signed) == 4
    assert all(archive.contains(other.snapshot) for other in signed)
    assert len(state_files(runner)) == 1


def test_the_state_follows_a_change_of_keys(cli, runner, tmp_path):
    runner.sync(1)
    old, new, third = runner.key, make_key(tmp_path / "new.key", "new"), make_key(tmp_path / "third.key", "third")
    for wrong, problem in ((PublisherKeys(new), "Give the right key"), (PublisherKeys(), "archiver key FILE")):
        with pytest.raises(InvalidInput, match=problem):
            runner.sync(2, keys=wrong)
    runner.sync(1, keys=PublisherKeys(new, old))
    runner.sync(2, keys=PublisherKeys(new))
    with pytest.raises(InvalidInput, match="never takes it again"):
        runner.sync(3)
    # A publish from an event export has no state of its own, and carries the destination's along.
    (export := tmp_path / "events.jsonl").write_text(cli("export", runner.dest).out)
    cli.ok(
        "publish", export, runner.dest, "--no-site", "--key", tmp_path / "third.key", "--old-key", tmp_path / "new.key"
    )
    runner.sync(3, keys=PublisherKeys(third))
    assert len(runner.author_keys()) == len(state_files(runner)) == 1
    cli.ok("verify", runner.dest, "--trust", old.verifier_key)


def test_a_lost_key_loses_the_state_but_not_the_archive(cli, runner, tmp_path):
    lineage = runner.sync(1).snapshot.history_lineage
    new = make_key(tmp_path / "new.key", "new")
    with pytest.raises(InvalidInput, match="encrypted under the key"):
        runner.sync(2, keys=PublisherKeys(new, abandoned=runner.key.verifier_key))
    cli.ok("restore", runner.dest, corpus := tmp_path / "corpus.db")
    options = ["--key", tmp_path / "new.key", "--abandon-key", runner.key.verifier_key, "--supersede", lineage]
    cli.ok("publish", corpus, runner.dest, "--no-site", *options)
    runner.sync(2, keys=PublisherKeys(new))
    assert runner.bodies() == ["Mail 1", "Mail 2"]


@pytest.mark.parametrize("harm", ["flipped", "cut", "replayed", "misplaced"])
def test_a_state_that_is_not_the_heads_is_refused(runner, harm):
    runner.sync(1)
    [(old_key, old)] = state_files(runner).items()
    runner.remove(senders=("bob@example.org",), bar=True)
    [(key, data)] = state_files(runner).items()
    if harm == "flipped":
        flip_byte(runner.dest, key)
    elif harm == "misplaced":
        Path(runner.dest, key).unlink()
        overwrite(runner.dest, old_key, old)
    else:
        overwrite(runner.dest, key, old if harm == "replayed" else data[:-4100])
    with pytest.raises(IntegrityFailure, match="private state"):
        runner.sync(2, sender="bob")


@pytest.mark.parametrize("witness", ["marker", "cache"])
@pytest.mark.parametrize("since", ["mail", "opt-out", "takedown"])
@pytest.mark.lengthy
def test_a_host_that_goes_back_is_noticed(runner, witness, since):
    runner.sync(1)
    earlier = runner.copy()
    if since == "mail":
        runner.sync(2)
    else:
        runner.remove(senders=(f"{'ann' if since == 'takedown' else 'bob'}@example.org",), bar=True)
    latest_marker = tree(runner.dest)[marker.KEY]
    shutil.rmtree(runner.dest)
    shutil.copytree(earlier, runner.dest)
    if witness == "marker":
        overwrite(runner.dest, marker.KEY, latest_marker)
        forget_cache()
    with pytest.raises(HistoryDiscontinuity, match="gone back"):
        runner.sync(3)


@pytest.mark.lengthy
def test_an_older_cache_is_no_false_alarm(runner, monkeypatch):
    runner.sync(1)
    for number in (2, 5):
        with monkeypatch.context() as patch:
            patch.setenv("ARCHIVER_CACHE_DIR", str(runner.folder / "other-machine"))
            runner.sync(number)
            runner.sync(number + 1, body=f"Use {SECRET} here")
            if number == 5:
                runner.remove(texts=(SECRET,))
        assert runner.sync(number + 2).tally.new_events == 1


@pytest.mark.parametrize("lost", ["head", "marker", "segment", "note"])
def test_damage_that_the_archive_can_mend_is_mended(cli, runner, lost):
    runner.sync(1)
    note = keys.signature(open_archive(runner.dest).blob.sha256)
    key = {"head": keys.HEAD, "marker": marker.KEY, "segment": segment_keys(runner.dest)[0], "note": note}[lost]
    Path(runner.dest, key).unlink()
    runner.sync(2)
    assert runner.bodies() == ["Mail 1", "Mail 2"]
    cli.ok("verify", runner.dest, "--trust", runner.key.verifier_key)


def test_a_corpus_file_hands_its_lineage_over(cli, runner, tmp_path):
    cli.ok("import", corpus := tmp_path / "corpus.db", runner.mail(1))
    lineage = cli.ok("publish", corpus, runner.dest, "--no-site", "--key", runner.key_file)["history_lineage"]
    with pytest.raises(InvalidInput, match="has no private state"):
        runner.sync(2)
    publish_file(runner, corpus)
    assert publish_file(runner, corpus).tally.files_written == 0
    runner.remove(senders=("bob@example.org",), bar=True)
    with pytest.raises(HistoryDiscontinuity, match="has been continued without"):
        publish_file(runner, corpus)
    assert runner.sync(2).snapshot.history_lineage == lineage
    assert len(runner.author_keys()) == 1


def test_restore_gets_the_state_back_with_the_key(cli, runner, tmp_path, serve, monkeypatch):
    runner.sync(1)
    runner.sync(2, sender="bob")
    lineage = runner.remove(senders=("bob@example.org",)).snapshot.history_lineage
    with runner.working() as working:
        state = state_of(working.path())
    make_key(wrong := tmp_path / "wrong.key", "wrong")
    error = cli.fails(3, "invalid_input", "restore", runner.dest, corpus := tmp_path / "corpus.db", "--key", wrong)
    assert runner.key.verifier_key in error["message"]
    assert not corpus.exists()
    assert "--key FILE" in cli("restore", runner.dest, keyless := tmp_path / "keyless.db").out

    monkeypatch.setenv("ARCHIVER_KEY", runner.key.encode())
    options = [runner.dest, "--no-site", "--supersede", lineage]
    assert "lacks the private state" in cli.fails(3, "invalid_input", "publish", keyless, *options)["message"]
    assert cli.ok("restore", serve(runner.dest), corpus)["private_state"]
    restored = state_of(corpus)
    assert (restored.tables, restored.reasons, restored.sequence_floor) == (state.tables, state.reasons, 2)
    cli.ok("publish", corpus, *options)
    runner.sync(3, sender="bob")
    assert runner.bodies() == ["Mail 1"]


@pytest.mark.lengthy
def test_an_old_backup_gets_both_states_but_no_cursor(cli, runner, tmp_path):
    words = {name: " ".join(f"{name}word{number}" for number in range(30)) for name in ("bob", "cat")}
    runner.sync(1)
    runner.sync(2, sender="bob", body=words["bob"])
    runner.sync(3, sender="cat", body=words["cat"])
    cli.ok("restore", runner.dest, old := tmp_path / "old.db", "--key", runner.key_file)
    cli.ok("remove", old, "--from", "cat@example.org", "--reason", "Unpublished", "--yes")
    runner.remove(senders=("bob@example.org",))
    runner.sync(4)
    cli.ok("restore", old, new := tmp_path / "new.db", "--removals-from", runner.dest, "--key", runner.key_file)
    state = state_of(new)
    assert state.cursors == {}
    assert list(state.reasons.values()) == [REASON, "Unpublished"]
    cli.ok(
        "import",
        new,
        runner.mail(6, sender="bob"),
        runner.mail(7, sender="cat"),
        runner.mail(5, body=f"> {words['bob']}\n\nYes.\n\n> {words['cat']}\n\nNo."),
    )
    exported = cli("export", new).out
    assert "Yes." in exported
    assert not any(text in exported for text in ("word7", "Mail 6", "Mail 7"))


def test_no_temporary_corpus_outlasts_the_next_run(runner, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(temporary := tmp_path / "tmp"))
    (left := temporary / "archiver-working-killed").mkdir(parents=True)
    (left / "corpus.db").write_text(SECRET)
    runner.sync(1)
    assert not any(temporary.iterdir())
    with pytest.raises(NotFound) as caught:
        runner.remove(authors=("Nobody",))
    assert runner.dest in caught.value.message
