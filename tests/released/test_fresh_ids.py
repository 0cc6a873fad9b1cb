"""Release c637d27 derived some ids from text. A takedown of that text replaces them, and no others."""

import re
from pathlib import Path

import pytest

from archiver.corpus.creation import writing
from archiver.format.events import Retraction
from archiver.importers.ids import derived_id
from tests.corpus.making import append, data_in, header_of, records_in, said
from tests.lifecycle.traces import traces

SOURCES = Path(__file__).with_name("sources")
YES = ("--reason", "asked for", "--yes")
# These are sequences in imported.db. The door's and the key's mail came second under their Message-IDs.
QUESTION, DOOR, KEY, KEY_LINK, LOCKER = 1, 2, 5, 6, 10


@pytest.fixture(params=["file", "archive"])
def corpus(request, cli, released):
    if request.param == "file":
        return released / "imported.db"
    cli.ok("publish", released / "imported.db", released / "first", "--no-site")
    cli.ok("restore", released / "first", released / "restored.db")
    return released / "restored.db"


def ids_in(corpus):
    return set(re.findall(r"[0-9a-f-]{36}", str(data_in(corpus))))


def test_importing_the_sources_again_adds_nothing(cli, corpus):
    before = records_in(corpus)
    assert cli.ok("import", corpus, SOURCES)["imported"] == 0
    assert records_in(corpus) == before


@pytest.mark.parametrize(
    ("text", "telling"),
    [
        ("4821", [(DOOR, "message_id"), (DOOR, "conversation_id")]),
        ("third lifebuoy", [(KEY, "message_id"), (KEY_LINK, "relationship_id")]),
        ("7395", [(LOCKER, "conversation_id")]),
        ("batteries", []),
        ("on Friday", []),
    ],
)
@pytest.mark.lengthy
def test_no_published_id_depends_on_blanked_text(cli, tmp_path, corpus, text, telling):
    before, ids, out = data_in(corpus), ids_in(corpus), tmp_path / "out"
    old = {before[sequence][field] for sequence, field in telling}
    cli.ok("publish", corpus, out)
    done = cli.ok("remove", corpus, "--text", text, *YES)
    assert ids - ids_in(corpus) == old
    cli.ok("publish", corpus, out, "--supersede", done["previous_lineage"])
    cli.ok("verify", out)
    assert [traces(one, out) + list(out.rglob(f"*{one}*")) for one in old] == [[]] * len(old)
    after = data_in(corpus)
    assert set(header_of(corpus).removals[-1].message_ids) == {
        data["message_id"] for sequence, data in after.items() if "body" in data and data != before[sequence]
    }
    assert [data.get("message_id", "")[:18] for data in after.values()] == [
        data.get("message_id", "")[:18] for data in before.values()
    ]
    assert cli.ok("import", corpus, SOURCES)["imported"] == 0
    assert data_in(corpus) == after


def test_a_removed_mail_is_listed_under_a_fresh_id(cli, corpus):
    old = data_in(corpus)[DOOR]["message_id"]
    fresh = cli.ok("remove", corpus, old, *YES)["fresh_ids"][old]
    assert header_of(corpus).removals[-1].message_ids == (fresh,)
    assert old != fresh and old[:18] == fresh[:18]
    assert old not in cli("export", corpus).out
    assert cli.ok("import", corpus, SOURCES)["imported"] == 0


def test_a_second_mail_is_known_as_such_when_the_first_has_gone(cli, corpus):
    before = data_in(corpus)
    assert cli.ok("remove", corpus, before[QUESTION]["message_id"], *YES)["fresh_ids"] == {}
    assert before[DOOR]["message_id"] in cli.ok("remove", corpus, "--text", "4821", *YES)["fresh_ids"]


def test_the_first_mail_keeps_its_id_when_the_second_has_gone(cli, corpus):
    cli.ok("remove", corpus, data_in(corpus)[DOOR]["message_id"], *YES)
    assert cli.ok("remove", corpus, "--text", "surveyor into", *YES)["fresh_ids"] == {}


def test_a_fresh_id_stays(cli, corpus):
    cli.ok("remove", corpus, "--text", "4821", "--text", "7395", *YES)
    assert cli.ok("remove", corpus, "--text", "March", "--text", "locker", *YES)["fresh_ids"] == {}


def test_links_retractions_and_imports_follow_a_fresh_id(cli, corpus):
    before = data_in(corpus)
    old, link = before[KEY]["message_id"], before[KEY_LINK]["relationship_id"]
    with writing(corpus) as write:
        write.append(Retraction(relationship_id=link))
    mention = append(corpus, said(1, body=f"See #m-{old}."))
    cli.ok("import-message", corpus, corpus, old, "--importer", "librarian", "--operation-token", "1")
    copy = data_in(corpus)[mention + 1]["message_id"]
    fresh = cli.ok("remove", corpus, "--text", "third lifebuoy", *YES)["fresh_ids"][old]
    exported, after = cli("export", corpus).out, data_in(corpus)
    assert not any(one in exported for one in (old, link, copy[:18]))
    assert after[mention]["body"] == f"See #m-{fresh}."
    assert after[mention - 1]["relationship_id"] == derived_id(f"replies-to:{fresh}:{before[QUESTION]['message_id']}")


@pytest.mark.parametrize("removing", [(), (DOOR,), (KEY, LOCKER), (QUESTION,)])
@pytest.mark.lengthy
def test_an_old_backup_takes_over_the_fresh_ids(cli, tmp_path, corpus, removing):
    before, old, out, restored = data_in(corpus), tmp_path / "old.db", tmp_path / "out", tmp_path / "again.db"
    cli.ok("backup", corpus, old)
    ids = [before[sequence]["message_id"] for sequence in removing]
    cli.ok("remove", corpus, *ids, "--text", "4821", "--text", "7395", "--text", "third lifebuoy", *YES)
    cli.ok("publish", corpus, out, "--no-site")
    cli.ok("restore", old, restored, "--removals-from", out)
    assert records_in(restored) == records_in(corpus)
