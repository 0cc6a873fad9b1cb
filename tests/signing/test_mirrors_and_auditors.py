"""Pinning, cosigning, following takedowns, and comparing hosts."""

import json
import shutil
from pathlib import Path

import pytest

from archiver.format import keys
from archiver.publish.destination.marker import KEY as MARKER
from tests.conftest import AnyHostHandler
from tests.signing.conftest import copy_of, note_path
from tests.support.events import LINEAGE, OTHER, history, message, uuid
from tests.support.places import flip_byte, tree

UNSIGNED, WRONG = (9, "unverified_provenance"), (8, "integrity_failure")
NEW_LINEAGE, REWRITTEN = (6, "history_lineage_mismatch"), (7, "history_discontinuity")
THIRD = "d0000000-0000-4000-8000-00000000000d"
INVENTED = [*history(6), message(13, body="Invented")]


def takedowns(*sequences):
    return [{"message_ids": [uuid(sequence)], "removed_at": "2026-03-01T00:00:00Z"} for sequence in sequences]


class Follower:
    """A mirror or a checkpoint. Both pin a key, and a refusal changes neither."""

    def __init__(self, cli, is_mirror):
        self._cli, self._is_mirror = cli, is_mirror
        Path("state").mkdir()

    def _command(self, host, *options):
        kept = ["state", "--no-site"] if self._is_mirror else ["--checkpoint", "state/checkpoint.json"]
        return "mirror" if self._is_mirror else "verify", host, *kept, *options

    def accepts(self, host, *options):
        return self._cli.ok(*self._command(host, *options))

    def refuses(self, failure, host, *options):
        before = tree("state")
        error = self._cli.fails(*failure, *self._command(host, *options))
        assert tree("state") == before
        return error


@pytest.fixture(params=["mirror", "checkpoint"])
def follower(request, cli):
    return Follower(cli, request.param == "mirror")


@pytest.mark.parametrize("pinned_by", ["first use", "--trust"])
def test_a_forged_continuation_is_refused(follower, publish, origin, key, new_key, pinned_by):
    options = ["--trust", key.verifier] if pinned_by == "--trust" else []
    if not options:
        follower.accepts(origin)
    follower.refuses(UNSIGNED, forged := publish("forged", INVENTED), *options)
    (forged / "archive/signatures").mkdir()
    shutil.copy(note_path(origin), note_path(forged))
    follower.refuses(WRONG, forged, *options)
    follower.refuses(WRONG, publish("resigned", INVENTED, "--key", new_key("forger").file), *options)
    assert follower.accepts(publish("origin", history(8), "--key", key.file), *options)["signer"] == key.verifier


def test_the_note_is_checked_even_with_nothing_new(follower, origin):
    follower.accepts(origin)
    flip_byte(origin, str(note_path(origin).relative_to(origin)))
    follower.refuses(WRONG, origin)
    note_path(origin).unlink()
    follower.refuses(UNSIGNED, origin)


def test_a_replaced_key_is_no_longer_accepted(follower, publish, origin, key, new_key):
    follower.accepts(origin)
    second, third = new_key("second"), new_key("third")
    publish("origin", history(6), "--key", second.file, "--old-key", key.file)
    publish("origin", history(6), "--key", third.file, "--old-key", second.file)
    change = origin / keys.successor(second.verifier)
    whole = change.read_bytes()
    change.write_bytes(b"".join(whole.splitlines(keepends=True)[:-1]))
    follower.refuses(WRONG, origin)
    change.write_bytes(whole)
    assert follower.accepts(origin, "--trust", key.verifier)["signer"] == third.verifier
    for stolen in (key, second):
        forged = publish(stolen.file.stem, INVENTED, "--key", stolen.file)
        follower.refuses(WRONG, forged)
        follower.refuses(WRONG, forged, "--trust", stolen.verifier)


def test_an_old_signed_lineage_cannot_be_replayed(follower, publish, origin, key):
    follower.accepts(origin)
    first = copy_of(origin, "first")
    for old, new in ((LINEAGE, OTHER), (OTHER, THIRD)):
        publish("origin", history(6), "--key", key.file, "--supersede", old, history_lineage=new)
        assert f"--accept-lineage {new}" in follower.refuses(NEW_LINEAGE, origin)["message"]
        follower.accepts(origin, "--accept-lineage", new)
    assert "--accept-lineage" not in follower.refuses(NEW_LINEAGE, first)["message"]
    follower.refuses(NEW_LINEAGE, first, "--accept-lineage", LINEAGE)


def test_an_accepted_lineage_must_be_signed_and_keep_the_takedowns(follower, publish, key):
    follower.accepts(publish("origin", history(6)[1:], "--key", key.file, removals=takedowns(2)))
    unsigned = publish("unsigned", history(6)[1:], history_lineage=OTHER, removals=takedowns(2))
    follower.refuses(UNSIGNED, unsigned, "--accept-lineage", OTHER)
    undone = publish("undone", history(6), "--key", key.file, history_lineage=OTHER)
    follower.refuses(REWRITTEN, undone, "--accept-lineage", OTHER)


def test_two_signed_histories_leave_evidence(cli, follower, publish, origin, key):
    follower.accepts(origin)
    other = publish("other", [*history(5), message(12, body="Changed"), message(14)], "--key", key.file)
    error = follower.refuses(REWRITTEN, other)
    assert error["notes"] == [note_path(origin).read_text(), note_path(other).read_text()]
    assert cli.fails(*REWRITTEN, "verify", error["evidence"], "--trust", key.verifier)["signers"] == [key.verifier]


def test_an_unsigned_checkpoint_stays_at_version_1_until_the_archive_is_signed(cli, publish, key):
    cli.ok("verify", publish("out", history(2)), "--checkpoint", "seen.json")
    assert json.loads(Path("seen.json").read_text())["checkpoint_version"] == 1
    cli.ok("verify", publish("out", history(2), "--key", key.file), "--checkpoint", "seen.json")
    saved = json.loads(Path("seen.json").read_text())
    assert (saved["checkpoint_version"], saved["verifier_key"]) == (2, key.verifier)


def test_a_host_that_answers_403_for_a_missing_note(cli, publish, key, serve):
    class Hiding(AnyHostHandler):
        def do_GET(self):
            return self.send_error(403) if self.path.endswith(".note") else super().do_GET()

    url = serve(publish("out", history(2)), Hiding)
    cli.ok("mirror", url, "copy", "--no-site")
    cli.fails(*UNSIGNED, "verify", url, "--trust", key.verifier)


def test_a_mirror_keeps_its_pin_without_its_marker_and_cannot_be_published_to(cli, export, publish, origin):
    cli.ok("mirror", origin, "copy", "--no-site")
    Path("copy", MARKER).unlink()
    cli.fails(*UNSIGNED, "mirror", publish("forged", INVENTED), "copy", "--no-site")
    cli.fails(3, "invalid_input", "publish", export(INVENTED), "copy", "--no-site")


def test_a_mirror_of_a_mirror_has_the_publishers_keys_and_both_cosignatures(cli, publish, origin, key, new_key, serve):
    second, near, far = new_key("second"), new_key("near"), new_key("far")
    publish("origin", history(7), "--key", second.file, "--old-key", key.file)
    cli.ok("mirror", serve(origin), "near", "--no-site", "--history")
    cli.ok("mirror", "near", "far", "--no-site", "--history", "--key", far.file)
    both = "--trust", key.verifier, "--cosigner", near.verifier, "--cosigner", far.verifier
    cli.fails(*UNSIGNED, "verify", "far", *both)

    assert cli.ok("mirror", origin, "near", "--no-site", "--key", near.file)["cosigner"] == near.verifier
    assert cli.ok("mirror", "near", "far", "--no-site", "--key", far.file)["files_written"] == 1
    assert cli.ok("mirror", origin, "far", "--no-site", "--key", far.file)["files_written"] == 0
    assert cli.ok("verify", "far", "--history", *both)["cosigners"] == [near.verifier, far.verifier]
    assert len(cli.ok("status", "far")["claimed_cosigners"]) == 2
    assert tree("far", "archive/signatures/").keys() == tree(origin, "archive/signatures/").keys()
    cli.fails(*WRONG, "mirror", "far", "another", "--no-site", "--trust", far.verifier)

    lines = note_path(Path("far")).read_text().splitlines()
    lines[-1] = lines[-1][:-10] + ("B" if lines[-1][-10] == "A" else "A") + lines[-1][-9:]
    note_path(Path("far")).write_text("\n".join([*lines, ""]))
    cli.ok("verify", "far", "--cosigner", near.verifier)
    cli.fails(*WRONG, "verify", "far", *both)


def test_only_a_signed_snapshot_is_cosigned(cli, publish, key):
    outcome = cli("mirror", publish("out", history(2)), "copy", "--no-site", "--key", key.file)
    assert (outcome.status, "Nothing was cosigned" in outcome.err) == (0, True)
    cli.fails(*UNSIGNED, "verify", "copy", "--cosigner", key.verifier)


def test_a_stale_origin_changes_nothing(cli, publish, origin, key, new_key):
    stale, options = copy_of(origin, "stale"), ["copy", "--no-site", "--key", new_key("witness").file]
    cli.ok("mirror", publish("origin", history(7), "--key", key.file), *options)
    before = tree("copy", "archive/")
    assert cli.ok("mirror", stale, *options)["stale"]
    assert tree("copy", "archive/") == before


@pytest.mark.lengthy
def test_a_mirror_follows_several_takedowns_and_a_change_of_keys_by_itself(cli, publish, origin, key, new_key):
    cli.ok("mirror", origin, "copy")
    publish(
        "origin",
        history(6)[1:],
        "--key",
        key.file,
        "--supersede",
        LINEAGE,
        history_lineage=OTHER,
        removals=takedowns(2),
    )
    options = "--key", new_key("second").file, "--old-key", key.file, "--supersede", OTHER
    publish("origin", history(8)[2:], *options, history_lineage=THIRD, removals=takedowns(2, 4))
    cli.fails(*NEW_LINEAGE, "mirror", origin, "copy")
    outcome = cli("mirror", origin, "copy", "--follow-takedowns")
    assert (outcome.status, "2 messages removed" in outcome.out + outcome.err) == (0, True)
    assert not any(history(1)[0]["data"]["body"].encode() in data for data in tree("copy").values())
    assert list(Path("copy/archive/signatures").iterdir()) == [note_path(Path("copy"))]
    cli.ok("verify", "copy", "--site", "--trust", key.verifier)


@pytest.mark.parametrize(
    ("events", "removals"),
    [
        (history(6), []),
        (history(6)[2:], takedowns(2)),
        (history(5)[1:], takedowns(2)),
        ([message(3), *history(6)[1:]], takedowns(2)),
        ([*history(5)[1:], message(12, body="Changed")], takedowns(2)),
    ],
    ids=["restored", "more removed", "cut short", "gap filled", "changed"],
)
@pytest.mark.lengthy
def test_anything_else_needs_a_person(cli, publish, origin, key, events, removals):
    cli.ok("mirror", origin, "copy", "--no-site")
    before = tree("copy")
    publish("origin", events, "--key", key.file, "--supersede", LINEAGE, history_lineage=OTHER, removals=removals)
    cli.fails(*NEW_LINEAGE, "mirror", origin, "copy", "--no-site", "--follow-takedowns")
    assert tree("copy") == before
    cli.ok("mirror", origin, "copy", "--no-site", "--follow-takedowns", "--accept-lineage", OTHER)


@pytest.mark.parametrize("is_signed_now", [False, True])
def test_a_takedown_is_not_followed_without_a_pinned_key(cli, publish, key, is_signed_now):
    cli.ok("mirror", publish("out", history(6)), "copy", "--no-site")
    signing = ["--key", key.file] if is_signed_now else []
    publish("out", history(6)[1:], *signing, "--supersede", LINEAGE, history_lineage=OTHER, removals=takedowns(2))
    assert "pinned" in cli.fails(*NEW_LINEAGE, "mirror", "out", "copy", "--no-site", "--follow-takedowns")["message"]


def test_hosts_that_hold_one_history(cli, publish, origin, key, new_key):
    unsigned, behind, second = publish("unsigned", history(3)), copy_of(origin, "behind"), new_key("second")
    same_events = copy_of(publish("origin", history(9), "--key", key.file), "same")
    publish("origin", history(9), "--key", second.file, "--old-key", key.file)
    result = cli.ok("verify", unsigned, same_events, origin, behind)
    assert ([host["at"] for host in result["hosts"]], result["signer"]) == ([6, 18, 18, 12], second.verifier)
    said = cli("verify", origin, behind).out
    assert "All 2 hosts hold one history" in said and f"{behind} is behind, at sequence 12 of 18." in said
    cli.fails(*UNSIGNED, "verify", origin, unsigned, "--trust", key.verifier)


def test_hosts_that_do_not(cli, publish, origin, key, new_key, tmp_path):
    forger, changed = new_key("forger"), [*history(5), message(12, body="Changed")]
    cli.fails(*UNSIGNED, "verify", origin, publish("longer", INVENTED))
    cli.fails(*WRONG, "verify", origin, publish("resigned", INVENTED, "--key", forger.file))
    cli.fails(*NEW_LINEAGE, "verify", origin, publish("restored", history(6), history_lineage=OTHER))
    cli.fails(6, "corpus_identity_mismatch", "verify", origin, publish("another", history(6), corpus_id=OTHER))
    assert "evidence" not in cli.fails(*REWRITTEN, "verify", origin, publish("framed", changed, "--key", forger.file))

    two_faced = publish("two-faced", history(2), "--key", key.file)
    publish("two-faced", changed, "--key", new_key("second").file, "--old-key", key.file)
    evidence = Path(cli.fails(*REWRITTEN, "verify", origin, two_faced, "--evidence", "kept")["evidence"])
    assert evidence.parent == Path("kept")
    assert len(cli.fails(*REWRITTEN, "verify", evidence)["signers"]) == 2
    cli.fails(*WRONG, "verify", evidence, "--trust", forger.verifier)
    for name in tree(evidence):
        flip_byte(evidence, name)
        cli.fails(*WRONG, "verify", evidence)
        flip_byte(evidence, name)
    shutil.copy(evidence / "earlier.note", evidence / "later.note")
    cli.fails(*WRONG, "verify", evidence)


def test_a_key_that_was_replaced_by_hand_and_by_the_publisher_is_retired(follower, publish, origin, key, new_key):
    follower.accepts(origin, "--trust", key.verifier)
    copy_of(origin, "thief")
    thief, new = publish("thief", INVENTED, "--key", key.file), new_key("new")
    publish("origin", history(6), "--key", new.file, "--old-key", key.file)
    (origin / MARKER).unlink()  # A host need not serve the marker.
    follower.accepts(origin, "--trust", new.verifier)
    follower.refuses(WRONG, thief, "--trust", key.verifier)
    follower.accepts(origin, "--trust", key.verifier)


def test_verify_finds_a_damaged_change_of_keys(cli, publish, origin, key, new_key):
    change = "--key", new_key("new").file, "--old-key", key.file
    publish("origin", history(6), *change)
    (origin / keys.successor(key.verifier)).write_text("damaged")
    cli.fails(*WRONG, "verify", origin)
    publish("origin", history(6), *change, "--repair")
    cli.ok("verify", origin, "--trust", key.verifier)


def test_the_publisher_is_not_its_own_cosigner(cli, origin, key):
    cli.fails(*UNSIGNED, "verify", origin, "--cosigner", key.verifier)
