"""`amend` corrects stored messages from their sources."""

import io
import json

import pytest

from archiver.corpus.database import Corpus
from archiver.corpus.view import PREFIX_LENGTH
from archiver.importers.ids import derived_id, mail_id
from tests.importers.samples import mail, mbox, reply, stored_earlier
from tests.importers.test_chat import NOON, posted, said, slack
from tests.support.places import tree

ONE = mail_id("one@mail.test")


def amend(importer, files, *options):
    result = importer.cli.ok("amend", importer.corpus, importer.write(files), *(options or ["--yes"]))
    assert result["read"] == sum(result[key] for key in ("duplicate", "excluded", "rejected"))
    return result


def removals(importer):
    with Corpus(importer.corpus) as corpus, corpus.read() as view:
        return [removal.message_ids for removal in view.removals()]


def edited(text, after=9):
    return said(text, edited={"ts": f"{NOON + after}.000000"})


@pytest.mark.lengthy
def test_an_edit_is_corrected_and_its_old_text_purged_at_the_destination_and_at_a_mirror(importer, cli, tmp_path):
    public, mirror, others = tmp_path / "public", tmp_path / "mirror", [said("kept", 1), said("also kept", 2)]
    old = importer(slack(said("call zebracorn"), *others))["history_lineage"]
    before = [(event.sequence, event.data.message_id, event.data.conversation_id) for event in importer.events()]
    cli.ok("publish", importer.corpus, public)
    cli.ok("mirror", public, mirror)
    export = slack(edited("call me"), *others)
    assert "run `archiver amend`" in cli("import", importer.corpus, importer.write(export)).out

    result = amend(importer, export)
    assert (result["amended"], result["previous_lineage"], result["absent"]) == (1, old, [])
    assert [
        (event.sequence, event.data.message_id, event.data.conversation_id) for event in importer.events()
    ] == before
    assert importer.bodies() == ["call me", "kept", "also kept"]
    assert ["archiver.amended-at" in message.metadata for message in importer.messages()] == [True, False, False]
    assert removals(importer) == [(before[0][1],)]

    cli.ok("publish", importer.corpus, public, "--supersede", old)
    cli.ok("mirror", public, mirror, "--accept-lineage", result["history_lineage"])
    for place in (public, mirror):
        cli.ok("verify", place, "--site")
        assert not any(b"zebracorn" in data for data in tree(place).values())
    assert b"zebracorn" not in importer.corpus.read_bytes()

    again = amend(importer, export)
    assert (again["amended"], again["history_lineage"]) == (0, result["history_lineage"])
    assert importer.counts(export) == (0, 3, 0, 0)
    assert amend(importer, slack(said("call zebracorn")))["amended"] == 0
    assert amend(importer, slack(edited("call us", 99)))["amended"] == 1


def test_it_shows_the_differences_and_asks(importer, cli, monkeypatch):
    importer(slack(said("first\x1bc")))
    folder = importer.write(slack(edited("second")))
    for answer, status, body in (("", 3, "first\x1bc"), ("n\n", 3, "first\x1bc"), ("y\n", 0, "second")):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        outcome = cli("amend", importer.corpus, folder)
        assert "    - first\\x1bc\n    + second\n" in outcome.err
        assert "first" not in outcome.out
        assert (outcome.status, importer.bodies()) == (status, [body])


def test_a_dry_run_changes_nothing(importer):
    importer(slack(said("first")))
    before = importer.events()
    result = amend(importer, slack(edited("second")), "--dry-run")
    assert (result["amended"], result["differences"][0]["lines"]) == (1, ["- first", "+ second"])
    assert importer.events() == before


def test_a_deleted_message_loses_its_text_for_good(importer):
    importer(slack(said("regret")))
    assert amend(importer, slack(said("This message was deleted.", subtype="tombstone")))["amended"] == 1
    assert amend(importer, slack(said("regret")))["amended"] == 0
    assert importer.bodies() == ["[This message was deleted at its source.]"]
    assert len(removals(importer)) == 1


def test_an_absent_message_is_reported_and_a_new_one_is_left_to_import(importer):
    importer({**slack(said("stays"), said("absent", 1)), "list.txt": mbox(mail())})
    result = amend(importer, slack(said("stays"), said("new", 2)))
    assert result["absent"] == [message.message_id for message in importer.messages() if message.body == "absent"]
    assert (result["amended"], result["excluded"], len(importer.messages())) == (0, 1, 3)


def test_a_renamed_user_is_no_edit(importer):
    def export(name, text="<@U1> <@U1>, hi <@U1>"):
        return {**slack(said(text, user="U1")), "users.json": [{"id": "U1", "real_name": name}]}

    importer(export("Mira Voss"))
    result = importer(export("Mira Q"))
    assert (result["edited"], result["amendable"]) == (0, 0)
    assert amend(importer, export("Mira Q", "<@U1> <@U1>, bye <@U1>"))["amended"] == 1
    assert importer.messages()[0].author == "Mira Voss"


def test_a_stump_gains_its_text_and_nothing_is_purged(importer):
    stored_earlier(importer, {"body": "The first ha"})
    assert amend(importer, mbox(mail(body="The first half, and the second.")))["losing_text"] == []
    assert (importer.bodies(), removals(importer)) == (["The first half, and the second."], [])
    assert amend(importer, mbox(mail(body="The first half,")))["amended"] == 0


def test_a_leak_is_mended_in_every_stored_copy(importer):
    twin = ONE[:PREFIX_LENGTH] + derived_id("twin")[PREFIX_LENGTH:]
    leak = {"body": "Ask mira.voss(a)example.org", "author": "'Planner' via Plans"}
    stored_earlier(importer, leak, {"body": "Ask mira.voss at example.org\nnow", "message_id": twin})
    amend(importer, mbox(mail(body="Ask mira.voss@example.org\nnow", List_Id="<plans.test>")))
    assert {(one.author, one.channel, one.body) for one in importer.messages()} == {
        ("Planner", "plans", "Ask mir…@…\nnow")
    }
    assert removals(importer) == [tuple(sorted([ONE, twin]))]


@pytest.mark.parametrize("files", [mbox(mail(X_No_Archive="yes")), {"Inbox": mbox(mail())}])
def test_mail_that_should_never_have_been_public_is_withheld(importer, files):
    stored_earlier(importer, {"body": "one"})
    assert importer(files)["amendable"] == 1
    amend(importer, files)
    [message] = importer.messages()
    assert (message.author, message.title, "one" in message.body) == ("unknown", None, False)
    assert amend(importer, files)["amended"] == 0


def test_neither_a_senders_own_copy_nor_a_strangers_mail_changes_the_lists(importer):
    importer(mbox(mail(List_Id="<plans.test>")))
    stranger = [mail(body="forged", List_Id="<plans.test>"), mail(body="x", List_Id="<plans.test>", X_No_Archive="yes")]
    assert amend(importer, {"Sent": mbox(mail()), "list.txt": mbox(*stranger)})["amended"] == 0


def test_a_cross_post_that_comes_later_adds_its_list(importer):
    importer(mbox(mail(Subject="[a] Hi", List_Id="<a.test>")))
    assert amend(importer, mbox(mail(Subject="[b] Hi", List_Id="<b.test>")))["losing_text"] == []
    [message] = importer.messages()
    assert (message.title, json.loads(message.metadata["archiver.channels"])) == ("[a] Hi", ["b"])


def test_a_forged_date_is_corrected(importer):
    stored_earlier(importer, {"body": "one", "occurred_at": "2020-03-12T10:00:00Z"})
    amend(importer, mbox(mail(minute=14_400, Received="by x; Mon, 2 Mar 2020 10:00:09 +0000")))
    assert importer.events()[0].occurred_at == "2020-03-02T10:00:09Z"


@pytest.mark.parametrize("restored", [False, True])
def test_it_never_undoes_a_takedown(importer, cli, tmp_path, restored):
    words = "my landlord lives at the end of the lane behind the mill"
    mails = [mail("a", words), reply("b", "a", body=f"> {words}\n\nSee you"), mail("c", "The word is hunter2x, then")]
    late = reply("d", "a", body=f"> {words}\n\nLate answer")
    importer(mbox(*mails[:2], mail("c", "The word is hunter2x")))
    assert amend(importer, mbox(*mails))["amended"] == 1
    cli.ok("remove", importer.corpus, mail_id("a@mail.test"), "--text", "hunter2x", "--reason", "asked", "--yes")
    assert importer(mbox(late))["blanked"] == [mail_id("d@mail.test")]
    if restored:
        cli.ok("publish", importer.corpus, tmp_path / "public", "--no-site")
        importer.corpus = tmp_path / "restored.db"
        cli.ok("restore", tmp_path / "public", importer.corpus)
    assert amend(importer, mbox(*mails, late))["amended"] == 0
    assert importer(mbox(*mails, late))["imported"] == 0
    assert not any("landlord" in body or "hunter2x" in body for body in importer.bodies())


def test_a_blanked_message_loses_a_leak_but_stays_taken_down(importer, cli):
    stored_earlier(importer, {"body": "Tell hunter2x to mira.voss(a)example.org"})
    cli.ok("remove", importer.corpus, "--text", "hunter2x", "--reason", "asked", "--yes")
    amend(importer, mbox(mail(body="Tell hunter2x to mira.voss(a)example.org")))
    [message] = importer.messages()
    assert (message.body, message.metadata) == ("Tell [removed] to mir…@…", {"source": "mail"})


@pytest.mark.parametrize(
    ("before", "after", "left"),
    [
        ("use hunter2xyz and my boss is a fool", "use hunter2xyz", "use [removed]"),
        ("key=hunter2xyz,pw=boss end", "key=hunter2xyz end", "key=[removed] end"),
        ("我的密码hunter2xyz我住在街", "我的密码已删除", "我的密码[removed]"),
        ("thanks for hunter2xyz ok bye 🙂", "Thanks for hunter2xyz. OK, bye!", "thanks for [removed] ok bye [removed]"),
        ("not now, not hunter2xyz", "now, not hunter2xyz", "[removed] now, not [removed]"),
        ("ahunter2xyzb stays", "ahunter2xyzb stays too", "a[removed]b stays"),
    ],
)
def test_a_blanked_message_loses_what_its_author_edits_out(importer, cli, before, after, left):
    importer(slack(said(before)))
    cli.ok("remove", importer.corpus, "--text", "hunter2xyz", "--reason", "asked", "--yes")
    amend(importer, slack(edited(after)))
    assert importer.bodies() == [left]
    assert amend(importer, slack(edited(after)))["amended"] == 0


@pytest.mark.parametrize("message", [said("hunter2xyz hi <@U2>"), edited("hunter2xyz, hi <@U2>!")])
def test_a_blanked_message_keeps_the_mention_of_someone_who_was_renamed(importer, cli, message):
    def export(message, name):
        return {**slack(message), "users.json": [{"id": "U1", "name": "Planner"}, {"id": "U2", "name": name}]}

    importer(export(said("hunter2xyz hi <@U2>"), "Sam Lee"))
    cli.ok("remove", importer.corpus, "--text", "hunter2xyz", "--reason", "asked", "--yes")
    amend(importer, export(message, "Sam"))
    assert importer.bodies() == ["[removed] hi @Sam Lee"]


def test_a_blanked_zulip_message_loses_words_although_its_edit_has_no_time(importer, cli):
    importer({"7-dev/plans.json": [posted(1, "<p>hunter2xyz call Joan on 555</p>")]})
    cli.ok("remove", importer.corpus, "--text", "hunter2xyz", "--reason", "asked", "--yes")
    amend(importer, {"7-dev/plans.json": [posted(1, "<p>hunter2xyz call Joan please</p>")]})
    assert importer.bodies() == ["[removed] call Joan [removed]"]


def test_a_password_in_a_quoted_reminder_is_mended(importer):
    reminder = "> Password // URL\n> ----    --------\n> {}    ubizaxno\n> https://x.test/mailman/options/garden/"
    stored_earlier(importer, {"body": reminder.format("gar…@…")})
    assert amend(importer, mbox(mail(body=reminder.format("garden@example.org"))))["amended"] == 1
    assert "ubizaxno" not in importer.bodies()[0]


def test_channels_that_were_not_compared_are_named(importer):
    lists = mbox(mail("a", List_Id="<a.test>"), mail("b", List_Id="<b.test>"))
    importer(lists)
    assert amend(importer, lists, "--yes", "--only", "a")["other_channels"] == {"b": 1}


def test_it_needs_a_corpus(importer, cli):
    cli.fails(4, "not_found", "amend", importer.corpus, importer.write(mbox(mail())))
