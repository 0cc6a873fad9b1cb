"""A mirror follows what `amend` and `remove` really do, however many of their lineages it has missed."""

import json
from pathlib import Path

import pytest

from tests.support.places import tree

SECRET = "pier4821"
FOLLOW = "--no-site", "--follow-takedowns"


class Community:
    """A chat with one message, its corpus, and the signed archive at `origin`."""

    def __init__(self, cli, key, text):
        self._cli, self._key, self._edits = cli, key, 0
        Path("slack/general").mkdir(parents=True)
        Path("slack/channels.json").write_text(json.dumps([{"id": "C1", "name": "general"}]))
        Path("slack/users.json").write_text(json.dumps([{"id": "U1", "name": "ann"}]))
        self._write(text)
        cli.ok("import", "corpus.db", "slack", "--jobs", 1)
        cli.ok("publish", "corpus.db", "origin", "--no-site", "--key", key.file)

    def _write(self, text, **more):
        message = {"type": "message", "user": "U1", "text": text, "ts": "1700000000.000100", **more}
        Path("slack/general/2023-11-14.json").write_text(json.dumps([message]))

    def edit(self, text):
        self._edits += 1
        self._write(text, edited={"user": "U1", "ts": f"{1700001000 + self._edits}.000000"})
        self._cli.ok("amend", "corpus.db", "slack", "--yes", "--jobs", 1)
        return self

    def blank(self, text):
        self._cli.ok("remove", "corpus.db", "--text", text, "--reason", "A secret", "--yes")
        return self

    def publish(self):
        old = self._cli.ok("status", "origin")["history_lineage"]
        return self._cli.ok("publish", "corpus.db", "origin", "--no-site", "--key", self._key.file, "--supersede", old)


@pytest.fixture
def community(cli, key, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1800000000")  # Every line of `removals` is then the same.
    made = Community(cli, key, f"We meet on Monday at {SECRET} sharp")
    cli.ok("mirror", "origin", "copy", *FOLLOW)
    return made


@pytest.mark.parametrize("missed", [0, 1, 2])
@pytest.mark.lengthy
def test_corrections_and_a_later_takedown_are_followed(cli, community, missed):
    for number, day in enumerate(["Tuesday", "Friday"]):
        community.edit(f"We meet on {day} at {SECRET} sharp").publish()
        if number < 2 - missed:
            assert f"+ We meet on {day}" in cli("mirror", "origin", "copy", *FOLLOW).err
    community.blank(SECRET).publish()
    result = cli.ok("mirror", "origin", "copy", *FOLLOW)
    assert result["accounted"]["corrected" if missed else "blanked"] == 1
    kept = b"".join(tree("copy").values()).decode("latin-1") + json.dumps(result)
    assert [word for word in ("Monday", "Tuesday", "Friday", SECRET) if word in kept] == ["Friday"]


def test_a_publisher_may_correct_again_and_blank_before_it_publishes(community):
    community.edit(f"We meet on Tuesday at {SECRET} sharp").publish()
    assert community.edit(f"We meet on Friday at {SECRET} sharp").blank(SECRET).publish()["unaccounted_count"] == 0


def test_a_correction_that_is_not_listed_needs_a_person(cli, community):
    community.edit(f"We meet on Monday at {SECRET} sharp, or never").publish()
    cli.fails(6, "history_lineage_mismatch", "mirror", "origin", "copy", *FOLLOW)
    lineage = community.blank(SECRET).publish()["history_lineage"]
    error = cli.fails(6, "history_lineage_mismatch", "mirror", "origin", "copy", *FOLLOW)
    assert ([change["kind"] for change in error["unaccounted"]], SECRET in json.dumps(error)) == (["rewritten"], False)
    cli.ok("mirror", "origin", "copy", *FOLLOW, "--accept-lineage", lineage)
