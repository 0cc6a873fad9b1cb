"""What `removals` accounts for is set apart from what it does not, and a source is held to its `removals`."""

import json

import pytest

from archiver.format.marks import DELETED_BODY, WITHHELD_BODY
from archiver.history.difference.accounting import compare
from archiver.reader.archive import open_archive
from tests.support.events import LINEAGE, OTHER, attachment, message, naming, provenance, relationship, retraction, uuid
from tests.support.places import tree

SECRET = "the door code is 4821 until Friday"
AMENDED = {"archiver.amended-at": "2026-03-01T00:00:00Z"}
OLD = {
    1: message(1, body="We agreed to ship.\nOn Monday."),
    2: message(2, 2, body=f"Note that {SECRET}, thanks."),
    3: message(3, 2, body="Noted."),
    4: relationship(4, 3, 2, author="critic"),
    5: retraction(5, 4),
    6: relationship(6, 3, 1, "cites", author="critic"),
    7: message(7),
}
REMOVED = {2: None, 4: None, 5: None}
BLANKED = "Note that the door code is [removed] until Friday, thanks."


def line(*numbers, day=1):
    return {"message_ids": sorted(map(uuid, numbers)), "removed_at": f"2026-03-0{day}T00:00:00Z"}


@pytest.fixture
def origin(cli, export, tmp_path):
    cli.ok("publish", export(OLD.values()), tmp_path / "origin", "--no-site")
    cli.ok("mirror", tmp_path / "origin", tmp_path / "copy", "--no-site")
    return tmp_path / "origin"


@pytest.fixture
def supersede(export, origin):
    def command(edits, removals, lineage=OTHER, replaces=LINEAGE):
        events = [event for _, event in sorted((OLD | edits).items()) if event]
        source = export(events, history_lineage=lineage, removals=removals)
        return "publish", source, origin, "--no-site", "--supersede", replaces

    return command


@pytest.fixture
def reports(cli, origin, supersede, tmp_path):
    """Gives the JSON and the text on which publish, mirror and verify agree."""

    def run(edits, *listed):
        command, copy = supersede(edits, [line(*listed)] if listed else []), tmp_path / "copy"
        texts = [cli(*command, "--dry-run").err]
        results = [cli.ok(*command)]
        texts += [cli("mirror", origin, copy).err, cli("verify", origin, "--against", copy).out]
        results += [cli.fails(6, "history_lineage_mismatch", "mirror", origin, copy)]
        results += [cli.ok("verify", origin, "--against", copy)]
        results += [cli.ok("mirror", origin, copy, "--no-site", "--accept-lineage", OTHER)]
        report = {key: results[0][key] for key in ("accounted", "unaccounted", "unaccounted_count")}
        assert all(result.items() >= report.items() for result in results)
        text = texts[0].partition("\n")[2]
        assert all(text in other for other in texts)
        assert not listed or "4821" not in json.dumps(report) + text
        return report, text

    return run


@pytest.mark.parametrize(
    ("edits", "listed", "accounted"),
    [
        (REMOVED | {8: message(8)}, [2], {"removed": 1, "relationships": 2}),
        ({2: message(2, 2, body=BLANKED)}, [2], {"blanked": 1}),
        ({2: message(2, 2, body="Note that the door code is 4[removed]1 until Friday, thanks.")}, [2], {"blanked": 1}),
        ({2: message(2, 2, body="Ask me for it.", metadata=AMENDED)}, [2], {"corrected": 1}),
        ({2: message(2, 2, body=WITHHELD_BODY, author="unknown")}, [2], {"blanked": 1}),
        ({2: message(2, 2, body=DELETED_BODY)}, [2], {"blanked": 1}),
        (REMOVED, [2 + 2**32], {"removed": 1, "relationships": 2}),
        ({6: relationship(6, 3, 1, "cites")}, [3], {"relationships": 1}),
        (
            {
                2: message(2, 9, body=BLANKED, message_id=uuid(20)),
                3: message(3, 9, body="Noted."),
                4: relationship(4, 3, 20, author="critic", relationship_id=uuid(40)),
                5: retraction(5, 40),
            },
            [20],
            {"blanked": 1, "moved": 1, "relationships": 2},
        ),
    ],
    ids=[
        "removed",
        "blanked",
        "within-a-word",
        "corrected",
        "withheld",
        "deleted",
        "removed-under-a-fresh-id",
        "relationship-only",
        "fresh-ids",
    ],
)
@pytest.mark.lengthy
def test_an_honest_takedown_is_accounted_for(reports, edits, listed, accounted):
    report, text = reports(edits, *listed)
    assert {kind: count for kind, count in report["accounted"].items() if count} == accounted
    assert report["unaccounted"] == [] and "Nothing else has changed" in text and uuid(2) not in text


def test_a_correction_shows_its_new_text_and_never_its_old(reports):
    _, text = reports({1: message(1, body="We never agreed.\nOn Monday.", metadata=AMENDED)}, 1)
    assert "+ We never agreed.\n" in text and "to ship" not in text and "On Monday" not in text


def test_a_short_text_that_a_correction_keeps_is_not_withheld(reports):
    _, text = reports({7: message(7, body="Message number 7. Or eight.", metadata=AMENDED)}, 7)
    assert "+ Message number 7. Or eight.\n" in text


def test_filled_in_metadata_does_not_bury_a_correction(reports):
    filled = AMENDED | {"archiver.author": "a" * 32}
    report, text = reports(
        {
            1: message(1, body="We agreed to ship.\nOn Monday.\nOr never.", metadata=filled),
            7: message(7, metadata=filled | {"archiver.completed": "true"}),
        }
    )
    assert [change["kind"] for change in report["unaccounted"]] == ["corrected", "completed"]
    assert "+ Or never." in text and "1 message only gained" in text
    assert "metadata." not in text and "Not shown" not in text


def test_a_takedown_cannot_hide_a_rewrite(reports):
    report, text = reports(REMOVED | {1: message(1, body="We never agreed\x1b[2J\u202e.\nOn Monday.")}, 2)
    body = {"old": ["We agreed to ship."], "new": ["We never agreed\x1b[2J\u202e."]}
    assert report["unaccounted"] == [
        {"kind": "changed", "sequence": 1, "message_id": uuid(1), "text": {"body": body}, "withheld": False}
    ]
    assert "- We agreed to ship.\n" in text and "+ We never agreed\\x1b[2J\\u202e.\n" in text


@pytest.mark.parametrize(
    ("edits", "listed", "kind", "shown"),
    [
        ({2: message(2, 2, body=f"{BLANKED}\nI resign.")}, [2], "rewritten", "+ I resign."),
        ({2: message(2, 2, body=BLANKED, author="critic")}, [2], "rewritten", "+ critic"),
        ({1: message(1, body="We agreed to ship.\nMonday.")}, [1], "rewritten", "neither blanked nor corrected"),
        ({2: message(2, 2, body=BLANKED.removeprefix("Note that "))}, [2], "rewritten", "neither blanked"),
        ({7: message(7, body="Message number 7. [removed]")}, [7], "rewritten", "neither blanked"),
        ({7: message(7, 2)}, [7], "rewritten", "conversation_id"),
        ({3: message(3, 9, body="Noted.")}, [3], "rewritten", "conversation_id"),
        (REMOVED | {9: message(2, 2, body=BLANKED) | {"sequence": 9}}, [2], "reappeared", "added again"),
        ({2: message(2, 2, body="I resign.", metadata={"archiver.amended-at": "yes"})}, [2], "rewritten", "+ I resign"),
        ({2: message(2, 2, body=BLANKED, time="2020-01-01T00:00:00Z")}, [2], "rewritten", "+ 2020"),
        (REMOVED | {7: None}, [2], "removed", "- Message number 7."),
        (REMOVED | {7: None}, [2, 70], "removed", "not shown"),
        (REMOVED | {2: message(2, message_id=uuid(21), body="Planted.")}, [2], "rewritten", "+ Planted."),
        (REMOVED | {6: relationship(6, 1, 3, "cites", author="critic")}, [2], "changed", f"+ {uuid(1)}"),
        (REMOVED | {7: message(7, 5)}, [2], "changed", "conversation_id"),
        (REMOVED | {7: message(7, body=f"So {SECRET}?")}, [2], "changed", "+ So [withheld]?"),
        (REMOVED | {7: message(7, body="x " * 9000 + "Message")}, [2], "changed", "- Message number 7."),
        ({7: message(7, body="Message number 7. And more.", metadata=AMENDED)}, [], "corrected", "was corrected"),
    ],
)
@pytest.mark.lengthy
def test_what_is_set_apart(reports, edits, listed, kind, shown):
    report, text = reports(edits, *listed)
    assert [change["kind"] for change in report["unaccounted"]] == [kind]
    assert shown in text and len(text) < 2000


def test_only_the_lines_that_removals_gained_count(cli, supersede):
    first = {2: message(2, 2, body="Ask me.", metadata=AMENDED)}
    cli.ok(*supersede(first, [line(2)]))
    again = {2: message(2, 2, body="Ask me. Or not.", metadata=AMENDED)}
    result = cli.ok(*supersede(again, [line(2)], uuid(50), OTHER))
    assert [change["kind"] for change in result["unaccounted"]] == ["corrected"]


def test_a_correction_never_undoes_a_takedown(cli, supersede):
    cli.ok(*supersede({2: message(2, 2, body=BLANKED)}, [line(2)]))
    back = {2: message(2, 2, body=SECRET, metadata=AMENDED)}
    error = cli.fails(7, "history_discontinuity", *supersede(back, [line(2), line(2, day=2)], uuid(50), OTHER))
    assert "4821" not in error["message"]


def test_a_corrected_message_may_move_in_a_restore(cli, supersede):
    corrected = {"body": "Ask me.", "metadata": AMENDED}
    cli.ok(*supersede({2: message(2, 2, **corrected)}, [line(2)]))
    moved = REMOVED | {9: message(9, 2, message_id=uuid(2), **corrected)}
    assert cli.ok(*supersede(moved, [line(2)], uuid(50), OTHER))["difference"]["added"] == 1


def test_verify_shows_what_a_replacement_without_a_takedown_changed(cli, origin, supersede, tmp_path):
    cli.ok("verify", origin, "--checkpoint", saved := tmp_path / "checkpoint.json")
    cli.ok(*supersede({7: message(7, body="Another.")}, []))
    error = cli.fails(6, "history_lineage_mismatch", "verify", origin, "--checkpoint", saved)
    assert "+ Another." in error["message"]
    assert cli.ok("verify", origin, "--history")["unaccounted"] == error["unaccounted"]
    cli.ok(*supersede(REMOVED, [line(2)], uuid(50), OTHER))
    assert "--against" in cli.fails(6, "history_lineage_mismatch", "verify", origin, "--checkpoint", saved)["message"]


def test_a_removal_that_is_listed_but_not_made_is_refused(cli, export, origin, supersede, tmp_path):
    before = tree(origin)
    for edits, listed in (({}, [2]), (REMOVED, [2, 3]), ({8: message(8)}, [8])):
        assert uuid(listed[-1]) in cli.fails(3, "invalid_input", *supersede(edits, [line(*listed)]))["message"]
    assert tree(origin) == before
    cli.fails(3, "invalid_input", "publish", export(OLD.values(), removals=[line(2)]), tmp_path / "first")
    assert not (tmp_path / "first").exists()


@pytest.mark.parametrize(
    "edits",
    [
        {3: message(3, title="[removed]")},
        {3: message(3, metadata=AMENDED)},
        {6: relationship(6, 3, 1, "cites", author="[removed]")},
    ],
)
def test_a_first_publish_takes_listed_messages_that_were_edited(cli, export, tmp_path, edits):
    source = export((OLD | {5: message(5)} | edits).values(), removals=[line(3)])
    assert cli.ok("publish", source, tmp_path / "first", "--no-site")["new_events"] == 7


@pytest.mark.parametrize("data", [{}, {"body": f"[removed] {SECRET}"}, {"metadata": AMENDED}])
def test_a_removed_id_is_not_appended_again(cli, export, origin, supersede, tmp_path, data):
    again = message(9, message_id=uuid(2), **data)
    if not data:
        cli.fails(7, "history_discontinuity", *supersede(REMOVED | {9: again}, [line(2)]))
    cli.ok(*supersede(REMOVED, [line(2)]))
    cli.ok("mirror", origin, tmp_path / "copy", "--no-site", "--accept-lineage", OTHER)
    append = "publish", export([again], history_lineage=OTHER, after=7), origin, "--no-site"
    cli.fails(7, "history_discontinuity", *append)
    if data:  # An origin that has forgotten the removal lets it in, but its mirror does not.
        (origin / "archiver-state/removed.txt").unlink()
        cli.ok(*append)
        cli.fails(7, "history_discontinuity", "mirror", origin, tmp_path / "copy")


@pytest.mark.parametrize("body", [f"Note that {SECRET}, thanks. [removed]", f"[removed] Note that {SECRET}, thanks."])
def test_a_mark_does_not_let_the_whole_text_back_in_at_another_sequence(cli, supersede, body):
    again = message(2, 2, body=body) | {"sequence": 9}
    assert uuid(2) in cli.fails(7, "history_discontinuity", *supersede(REMOVED | {9: again}, [line(2)]))["message"]


@pytest.mark.parametrize(
    ("metadata", "status"), [({}, 3), ({"code": "4821", "x": "y"}, 3), ({"code": "1"}, 3), ({"code": "[removed]"}, 0)]
)
def test_a_change_to_metadata_alone_is_a_takedown_only_with_a_mark(cli, export, tmp_path, metadata, status):
    cli.ok("publish", export([message(1, metadata={"code": "4821"})]), out := tmp_path / "out", "--no-site")
    edited = message(1, metadata=metadata) if metadata else message(1)
    source = export([edited], history_lineage=OTHER, removals=[line(1)])
    assert cli("publish", source, out, "--no-site", "--supersede", LINEAGE).status == status


@pytest.mark.parametrize(
    ("edits", "warns"),
    [({}, True), ({3: message(3, 2, body="[removed]")}, False), ({6: relationship(6, 3, 1, "cites")}, False)],
)
def test_verify_and_a_first_mirror_warn_of_a_listed_message_without_an_edit(
    cli, export, tmp_path, monkeypatch, small_segments, edits, warns
):
    events = (OLD | {5: message(5)} | edits).values()
    with monkeypatch.context() as patch:  # The release made no such check.
        patch.setattr("archiver.publish.append.removals.ListedMessages.check_new_lineage", lambda *_: None)
        cli.ok("publish", export(events, removals=[line(3)]), out := tmp_path / "out", "--no-site")
    for outcome in (cli("verify", out), cli("mirror", out, tmp_path / "first", "--no-site")):
        assert (outcome.status, f"lists message {uuid(3)}" in outcome.err) == (0, warns)


LOG = b"login with 4821\nstopped\n"
QUOTING = "> I resign.\n\nDo not, the code is 4821."


def holding(*files, body=QUOTING, **metadata):
    named = naming(*files, suffix="txt") if files else {}
    return [*map(attachment, files), provenance(1), message(1, body=body, metadata={"x": "y", **named, **metadata})]


@pytest.mark.parametrize(
    ("lines", "objection"),
    [
        (holding(LOG, body=QUOTING.replace("4821", "[removed]")), None),
        (holding(LOG.replace(b"4821", b"[removed]"), **{"archiver.blanked": "true"}), None),
        (holding(body=DELETED_BODY, **AMENDED), None),
        (holding(LOG, body=QUOTING.replace("4821", "[password removed]"), **AMENDED), None),
        (holding(LOG, body=QUOTING.replace("Do not", "Do"), **AMENDED), None),
        (holding(LOG + b"I resign.\n", **AMENDED), None),
        (holding(LOG, body=QUOTING.replace("4821", "[removed]").removeprefix("> ")), "1 change"),
        (holding(b"login with [removed]\nstarted\n", **{"archiver.blanked": "true"}), "1 change"),
        (holding(LOG, b"planted", **{"archiver.blanked": "true"}), "1 change"),
        (holding(LOG, body="[removed]", **{"archiver.author": "a" * 32}), "1 change"),
        (holding(LOG, body="[removed]", **{"archiver.channels": '["board"]'}), "1 change"),
        ([attachment(LOG), holding(LOG, body="[removed]")[-1]], "1 change"),
    ],
)
@pytest.mark.lengthy
def test_only_a_listed_takedown_or_correction_needs_no_person(cli, export, tmp_path, lines, objection):
    replies = [message(2), relationship(3, 2, 1)]

    def published(name, events, **header):
        cli.ok("publish", export(events, **header), tmp_path / name, "--no-site")
        return open_archive(str(tmp_path / name))

    old, takedown = published("old", holding(LOG) + replies), {"history_lineage": OTHER, "removals": [line(1)]}
    reason = compare(old, published("new", lines + replies, **takedown)).why_not_a_takedown()
    assert objection in reason if objection else reason is None
    if not objection:
        assert "1 change" in compare(old, published("cut", lines + replies[:1], **takedown)).why_not_a_takedown()
        unlisted = published("unlisted", lines + replies, history_lineage=OTHER)
        assert "no new takedown" in compare(old, unlisted).why_not_a_takedown()
