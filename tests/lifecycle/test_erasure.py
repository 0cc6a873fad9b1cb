"""`remove --from`, `--author` and `--channel` select the right messages, and an erased person stays out."""

import io
import json

import pytest

from archiver.corpus.screening.blanking import Secrets
from archiver.corpus.screening.patterns import person
from archiver.importers.ids import mail_id
from archiver.takedown.names import forms_of
from tests.corpus.making import append, said
from tests.importers import chat_samples
from tests.importers.samples import mail, mbox, reply
from tests.lifecycle.traces import traces

ANN = "Ann Lee <ann.lee@home.example>"
OTHER_ANN = "Ann Lee <alee@work.example>"
WORDS = "My neighbour keeps bees on the roof of the old boat house."
ASKED = mail("asked", WORDS, From=ANN)
ANSWER = reply("answer", "asked", minute=1, body=f"Hi Ann,\n\nOn Monday, Ann\nLee wrote:\n> {WORDS}\n\nAsk Joann Lee.")


def ids(*names):
    return [mail_id(f"{name}@mail.test") for name in names]


@pytest.mark.lengthy
def test_an_erasure_takes_one_persons_messages_under_all_their_names(cli, importer, remove, tmp_path):
    sources = mbox(
        ASKED,
        mail("renamed", minute=2, From="A. Lee <Ann.Lee@Home.example>"),
        mail("pipermail", minute=3, From="ann.lee at home.example (Annie)"),
        mail("namesake", "Regards, Ann Lee", 4, From=OTHER_ANN),
    )
    old = importer(sources)["history_lineage"]
    cli.ok("publish", importer.corpus, public := tmp_path / "public")
    reason = ("--reason", "ann.lee@home.example asked", "--yes")
    done = cli.ok("remove", importer.corpus, "--from", "ANN.LEE@home.example", "--blank-name", *reason)
    assert (done["removed"], done["same_author"]) == (ids("asked", "renamed", "pipermail"), ids("namesake"))
    assert done["same_author_keys"] == {importer.messages()[0].metadata["archiver.author"]: 1}
    assert [(one.author, one.body) for one in importer.messages()] == [("Ann Lee", "Regards, Ann Lee")]
    cli.ok("publish", importer.corpus, public, "--supersede", old)
    assert traces("ann.lee", importer.corpus.parent, public) == traces("boat house", public) == []
    assert "ann.lee" not in json.dumps(done).lower()

    later = mbox(mail("new", From=ANN), mail("other", "Regards again, Ann Lee", From=OTHER_ANN))
    assert importer.counts(sources) == (0, 1, 3, 0) and importer.counts(later) == (1, 0, 1, 0)
    assert importer.bodies()[-1] == "Regards again, Ann Lee"
    assert remove("--from", "ann.lee@home.example")["removed"] == []


def test_the_plan_lists_the_name_and_blanks_it_only_if_asked(cli, importer, remove):
    importer(mbox(ASKED, ANSWER))
    plan = remove("--from", "ann.lee@home.example", "--dry-run")
    assert plan["naming"] == plan["maybe_naming"] == ids("answer") and not plan["barred"]
    assert remove("--from", "ann.lee@home.example")["name_blanked"] is False
    assert importer.bodies() == ["Hi Ann,\n\nOn Monday, Ann\nLee wrote:\n> [removed]\n\nAsk Joann Lee."]
    assert remove("--from", "ann.lee@home.example", "--name", "Ann Lee")["naming"] == ids("answer")
    assert importer.bodies() == ["Hi Ann,\n\nOn Monday, [removed] wrote:\n> [removed]\n\nAsk Joann Lee."]
    importer(mail("later", "As ANN LEE told Joann Lee."))
    importer(mail("newcomer", "I am another Ann Lee.", From=OTHER_ANN))
    assert importer.bodies()[1:] == ["As [removed] told Joann Lee.", "I am another Ann Lee."]
    assert importer.messages()[-1].author == "Ann Lee"


@pytest.mark.parametrize(("answers", "stays"), [("y\ny\n", False), ("y\nn\n", True), ("y\n", True)])
def test_blanking_the_name_is_offered(cli, importer, monkeypatch, answers, stays):
    importer(mbox(ASKED, ANSWER))
    monkeypatch.setattr("sys.stdin", io.StringIO(answers))
    outcome = cli("remove", importer.corpus, "--from", "ann.lee@home.example", "--reason", "asked for")
    assert outcome.status == 0 and "Also blank the name in 1 message" in outcome.err
    assert "| On Monday, Ann Lee wrote:" in outcome.err
    assert ("Lee wrote" in importer.bodies()[0]) == stays


def test_the_plan_shows_a_title_as_it_will_be(cli, importer, remove):
    title = "Ann Lee is leaving"
    importer(mbox(mail("asked", WORDS, From=ANN, Subject=title), reply("answer", "asked", Subject=f"Re: {title}")))
    plan = remove("--from", ANN, "--dry-run")
    assert (plan["naming_lines"], plan["same_title"]) == ([f"Re: {title}"], ids("answer"))
    assert "[removed]" not in cli("remove", importer.corpus, "--from", ANN, "--reason", "asked", "--dry-run").out
    assert remove("--from", ANN, "--blank-name")["same_title"] == []


def test_a_first_name_goes_only_from_the_persons_conversations(importer, remove):
    importer(mbox(ASKED, ANSWER, mail("elsewhere", "Hi Ann, said nobody to her.", 2)))
    importer(mail("initial", "A. Lee may be anyone.", 3))
    assert remove("--from", "ann.lee@home.example", "--name", "Ann")["maybe_naming"] == ids("answer", "initial")
    assert [body[:13] for body in importer.bodies()] == ["Hi [removed],", "Hi Ann, said ", "A. Lee may be"]


def test_a_shared_name_is_blanked_only_where_it_is_the_erased_persons(importer, remove):
    theirs = [
        mail("namesake", "Hello", 2, From=OTHER_ANN),
        reply("thanks", "namesake", minute=3, body="Ann Lee wrote:"),
    ]
    importer(mbox(ASKED, ANSWER, *theirs))
    done = remove("--from", "ann.lee@home.example", "--blank-name")
    assert (done["naming"], done["maybe_naming"]) == (ids("answer"), ids("answer", "thanks"))
    importer(mail("later", "Ask Ann Lee."))
    assert importer.bodies()[1:] == ["Hello", "Ann Lee wrote:", "Ask Ann Lee."]


@pytest.mark.parametrize(
    "given", ["ann.lee@home.example", ANN, "mailto:Ann.Lee@home.example", "ann.lee at home.example"]
)
def test_an_address_goes_from_other_peoples_messages(cli, importer, given):
    body = "Write to ann.lee@home.example or ann.lee at home.example, not to joann.lee@home.example."
    importer(mbox(ASKED, mail("told", body, 1)), "--keep-addresses")
    done = cli.ok("remove", importer.corpus, "--from", given, "--reason", "<ann.lee@home.example> asked", "--yes")
    assert done["blanked"] == ids("told")
    assert len(cli.ok("authors", importer.corpus, given)["authors"]) == 1
    importer(mail("later", body), "--keep-addresses")
    assert importer.bodies() == ["Write to [removed] or [removed], not to joann.lee@home.example."] * 2
    assert traces("<ann.lee@", importer.corpus.parent) == []


def test_a_chat_user_is_erased_by_id_with_mentions_of_them(importer, remove):
    export = chat_samples.slack(
        chat_samples.said("I am leaving.", user="U2"), chat_samples.said("Will you stay, <@U2>? Ask <@U1>.", 1)
    )
    export["users.json"].append({"id": "U2", "name": "will", "profile": {"real_name": "Will"}})
    importer(export)
    done = remove("--from", "U2", "--blank-name")
    assert len(done["removed"]) == 1 and done["same_title"] == []
    [left] = importer.messages()
    assert left.body == "Will you stay, @[removed]? Ask @Planner." and "Will" not in str(left.metadata)
    export["plans/2020-03-03.json"] = [chat_samples.said("I am back.", chat_samples.DAY, user="U2")]
    assert importer(export)["imported"] == 0


def test_messages_without_a_key_go_by_a_name_that_is_one_persons(importer, remove):
    importer(mbox(ASKED, mail("twin", From="Bo Ek <bo@one.example>"), mail("twin2", From="Bo Ek <bo@two.example>")))
    append(importer.corpus, said(1, author="Ann Lee"))
    append(importer.corpus, said(2, author="Bo Ek"))
    done = remove("--from", "ann.lee@home.example", "--from", "bo@one.example")
    assert done["by_name_alone"] == [said(1).message_id] and len(done["removed"]) == 3
    assert done["same_author"] == [*ids("twin2"), said(2).message_id] and done["without_key"] == 1


@pytest.mark.parametrize("selection", [("--from", "ann.lee@home.example"), ("--author", "Ann Lee")])
def test_a_name_is_found_behind_the_masked_address_that_an_earlier_import_left(importer, remove, selection):
    importer(ASKED)
    append(importer.corpus, said(1, author="ann…@… (Ann Lee)"))
    append(importer.corpus, said(2, author="Bo Ek (Ann Lee)"))
    assert remove(*selection)["removed"] == [*ids("asked"), said(1).message_id]


def test_an_unknown_sender_is_refused_unless_barred_in_advance(cli, importer, remove):
    lineage = importer(mail())["history_lineage"]
    error = cli.fails(4, "not_found", "remove", importer.corpus, "--from", "ann.lee@home.example", "--reason", "x")
    assert "--bar" in error["message"] and "ann.lee" not in error["message"]
    done = remove("--from", "ann.lee@home.example", "--bar")
    assert (done["barred"], done["history_lineage"]) == (True, lineage)
    assert importer.counts(ASKED) == (0, 0, 1, 0)


def test_a_name_that_two_people_have_selects_neither(cli, importer, remove):
    importer(mbox(ASKED, mail("namesake", minute=1, From=OTHER_ANN), mail("alias", From="A <alee@work.example>")))
    error = cli.fails(3, "invalid_input", "remove", importer.corpus, "--author", "Ann Lee", "--reason", "x", "--yes")
    assert len(importer.messages()) == 3 and ids("namesake")[0] in error["message"]
    assert remove("--author", error["author_keys"][0])["removed"] == ids("asked")
    done = remove("--author", "Ann Lee")
    assert (done["removed"], done["same_author"]) == (ids("namesake"), ids("alias"))
    assert importer.counts(mail("not-barred", From=ANN)) == (1, 0, 0, 0)


def test_a_channel_goes_and_its_cross_posts_stay_in_their_other_lists(cli, importer, remove, tmp_path):
    lists = {name: {"List_Id": f"<{name}.lists.example>"} for name in ("board", "dev")}
    mails = [mail("secret", **lists["board"]), *(mail("both", minute=1, **headers) for headers in lists.values())]
    old = importer(sources := mbox(*mails, mail("open", minute=2, **lists["dev"])))["history_lineage"]
    cli.ok("publish", importer.corpus, public := tmp_path / "public")
    assert (
        "'board'"
        in cli.fails(4, "not_found", "remove", importer.corpus, "--channel", "Board", "--reason", "x")["message"]
    )
    done = remove("--channel", "#board")
    assert (done["removed"], done["cross_posted"]) == (ids("secret"), ids("both"))
    assert cli.ok("publish", importer.corpus, public, "--supersede", old)["unaccounted"] == []
    assert cli.ok("amend", importer.corpus, importer.write(sources), "--yes")["amended"] == 0
    assert [one.channel for one in importer.messages()] == ["dev", "dev"] and "board" not in str(importer.messages())
    assert not [path for path in public.rglob("*") if "board" in path.name]


def test_a_renamed_channel_is_removed_by_its_present_name(importer, remove):
    importer(chat_samples.slack(chat_samples.said("before")))
    renamed = chat_samples.slack(ideas=[chat_samples.said("after", 5)]) | {
        "channels.json": [{"id": "C1", "name": "ideas"}]
    }
    del renamed["plans/2020-03-02.json"]
    importer(renamed)
    assert len(remove("--channel", "ideas")["removed"]) == 2


def test_a_message_is_named_by_its_message_id_or_permalink(cli, importer, remove, tmp_path):
    importer(mbox(mail("one"), mail("two", minute=1), mail("three", minute=2)))
    cli.ok("publish", importer.corpus, tmp_path / "public", "--base-url", "https://lists.example/")
    link = cli.ok("show", tmp_path / "public", ids("two")[0])["url"]
    assert remove("<one@mail.test>", link)["removed"] == ids("one", "two")
    assert remove("one@mail.test")["already_removed"] == ids("one")
    cli.fails(4, "not_found", "remove", importer.corpus, "<four@mail.test>", "--reason", "x", "--yes")


def test_a_removed_mail_without_a_message_id_stays_out_however_its_sender_is_spelled(importer, remove):
    message = importer.one(mail(From='"Lee, Ann" <ann.lee@home.example>', Message_ID=None))
    remove(message.message_id)
    assert importer.counts(mail(From="ann.lee at home.example (Ann Lee)", Message_ID=None)) == (0, 0, 1, 0)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("Ann Lee", "_ann lee_, Ann Lee's, ?q=Ann%20Lee", "_X_, X's, ?q=X"),
        ("Ann Lee", "Joann Lee, Ann Leeds, Mary-Ann Lee, Ann Lee-Smith", None),
        ("Ann Lee", "Ann Lee <ann…@…> wrote:", "X wrote:"),
        ("Will", "@Will: Will <w…@…> wrote: it", "@X: X wrote: it"),
        ("Will", "Will you ask @Willa, @Will.Ek or x@Will?", None),
        ("山田太郎", "昨日山田太郎さんが", "昨日Xさんが"),
        ("José Ruiz", "Jose\u0301 Ruiz", "X"),
        ("a_b@x.org", "<A\\_B@x.org>. mailto:a_b%40x.org", "<X>. mailto:X"),
        ("a_b@x.org", "j.a_b@x.org a_b@x.org.uk", None),
    ],
)
def test_a_name_or_address_is_found_only_as_a_whole(name, text, expected):
    assert Secrets([person(name)]).blank(text).replace("[removed]", "X") == (expected or text)


def test_the_forms_of_a_name():
    assert forms_of("Prof. Ann B. Lee (Acme) <ann@x.org>") == {"Ann B. Lee", "Ann Lee", "Lee, Ann"}
    assert forms_of("Lee, Ann") == {"Ann Lee", "Lee, Ann"}
    assert not any(map(forms_of, ("unknown", "ann…@…", "[removed]", "?")))


def test_the_longer_name_of_another_author_stays(importer, remove):
    importer(mbox(ASKED, mail("other", From="Mary Ann Lee <mary@x.example>"), mail("x", "Mary Ann Lee and Ann Lee", 2)))
    remove("--from", "ann.lee@home.example", "--blank-name")
    assert importer.bodies()[-1] == "Mary Ann Lee and [removed]" and importer.messages()[0].author == "Mary Ann Lee"
    importer(mail("later", "Ann Lee and Mary Ann Lee"))
    assert importer.bodies()[-1] == "[removed] and Mary Ann Lee"


def test_a_name_of_one_word_stays_in_the_names_of_others(importer, remove):
    others = [mail(name[:2], From=f"{name} <{name[:2]}@x.example>") for name in ("Peter John", "John Ek")]
    body = "Peter John wrote:\n> a\nJohn wrote:\n> b\n@John Ek, @John"
    importer(mbox(mail(From="John <j@home.example>"), *others, mail("last", body, 2)))
    remove("--from", "j@home.example", "--blank-name")
    assert importer.bodies()[-1] == "Peter John wrote:\n> a\n[removed] wrote:\n> b\n@John Ek, @[removed]"


def test_a_lifted_person_writes_again_under_their_name(cli, importer, remove):
    importer(mbox(ASKED, ANSWER))
    remove("--from", "ann.lee@home.example", "--blank-name")
    cli.ok("authors", importer.corpus, "ann.lee@home.example", "--lift")
    assert importer.counts(mbox(mail("aside", "Ask Ann Lee."), ASKED, mail("back", minute=5, From=ANN))) == (2, 0, 1, 0)
    assert [(one.author, one.body) for one in importer.messages()[1:]] == [
        ("Planner", "Ask Ann Lee."),
        ("Ann Lee", "back"),
    ]


def test_addresses_that_are_declared_one_person_are_erased_together(cli, importer, remove):
    importer(mbox(ASKED, mail("work", minute=1, From=OTHER_ANN)))
    cli.ok("authors", importer.corpus, "ann.lee@home.example", "alee@work.example", "--same", "--new-only")
    assert remove("--from", "alee@work.example")["removed"] == ids("asked", "work")
    assert importer.counts(mail("new", From=ANN)) == (0, 0, 1, 0)


@pytest.mark.parametrize(
    ("author", "text", "left"),
    [
        (
            "Jörg Weiß",
            "Jorg Weiss; Joerg Weiss; J?rg Wei?; J??rg Wei??",
            "; ".join(["[removed]"] * 4),
        ),
        ("山田 太郎", "山田太郎さんは書きました:", "[removed]さんは書きました:"),
        ("Иван Петров", "???? ?????? и Иван Петров пишет:", "???? ?????? и [removed] пишет:"),
        ("Ann Lee", "From: Lee, Ann [mailto:ann.lee@home.example]", "From: [removed]"),
        ("Ann Lee", "On Monday, Ann Lee <\nann.lee@home.example> wrote:", "On Monday, [removed] wrote:"),
        ("Ann Lee", "Ask Bob Lee, Ann Smith or Lee, Ann.", "Ask Bob Lee, Ann Smith or [removed]."),
        ("Will", "Am Montag schrieb Will <ann.lee@home.example>:", "Am Montag schrieb [removed]:"),
        ("Will", "Will ha scritto: Will it work?", "[removed] ha scritto: Will it work?"),
    ],
)
@pytest.mark.lengthy
def test_a_name_is_blanked_as_others_and_their_programs_write_it(importer, remove, author, text, left):
    importer(mbox(mail("asked", WORDS, From=f"{author} <ann.lee@home.example>"), mail("other", text, 1)))
    remove("--from", "ann.lee@home.example", "--blank-name")
    importer(mail("later", text, 2))
    assert importer.bodies() == [left, left]


def test_a_shared_name_is_blanked_until_the_namesake_joins_the_conversation(importer, remove):
    before = reply("before", "asked", minute=1, body="Ann Lee wrote:")
    namesake = reply("namesake", "asked", minute=2, body="Hello", From=OTHER_ANN)
    importer(mbox(ASKED, before, namesake, reply("after", "namesake", minute=3, body="Ann Lee wrote:")))
    assert remove("--from", "ann.lee@home.example", "--blank-name")["maybe_naming"] == ids("after")
    assert importer.bodies() == ["[removed] wrote:", "Hello", "Ann Lee wrote:"]


def workspace(*messages, purpose=""):
    """Each message is a user's id and a number of seconds."""
    users = [{"id": "U1", "name": "annie", "profile": {"email": "Ann.Lee@home.example"}}, {"id": "U2", "name": "bo"}]
    return {
        "channels.json": [{"id": "C1", "name": "plans", "purpose": {"value": purpose}}],
        "users.json": users,
        "plans/2020-03-02.json": [chat_samples.said(f"{user} at {at}", at, user=user) for user, at in messages],
    }


def test_an_address_finds_the_chat_account_that_has_it(cli, importer, remove):
    importer(ASKED)
    importer(workspace(("U1", 1), ("U2", 2)))
    assert len({message.metadata["archiver.author"] for message in importer.messages()}) == 3
    assert len(remove("--from", "ann.lee@home.example")["removed"]) == 2
    importer(workspace(("U1", 3)))
    assert importer.bodies() == ["U2 at 2"] and traces("ann.lee", importer.corpus.parent) == []
    cli.ok("authors", importer.corpus, "--lift", "ann.lee@home.example")
    importer(workspace(("U1", 4)))
    assert importer.bodies() == ["U2 at 2", "U1 at 4"]


def test_an_erased_address_stays_out_of_a_chat_that_is_imported_later(cli, importer, remove):
    importer(ASKED)
    remove("--from", "ann.lee@home.example")
    importer(workspace(("U1", 1), ("U2", 2)))
    assert importer.bodies() == ["U2 at 2"]
    cli.ok("authors", importer.corpus, "--lift", "U1")
    importer(workspace(("U1", 3)))
    assert importer.bodies() == ["U2 at 2", "U1 at 3"]


def test_a_channels_description_outlasts_the_erasure_of_its_first_writer(cli, importer, remove, tmp_path):
    importer(workspace(*(("U1", at) for at in range(20)), ("U2", 30), purpose="All about boats"))
    remove("--from", "U1")
    cli.ok("publish", importer.corpus, tmp_path / "public")
    assert "All about boats" in (tmp_path / "public/channels/plans/index.html").read_text()


def test_an_address_covers_its_tags_but_a_tag_no_other(importer, remove):
    def tagged(tag):
        return mail(tag, tag, From=f"A <ann.lee+{tag}@home.example>")

    importer(mbox(tagged("dev"), tagged("users")))
    assert remove("--from", "ann.lee+dev@home.example", "--dry-run")["removed"] == ids("dev")
    assert len(remove("--from", "ann.lee@home.example")["removed"]) == 2
    assert importer.counts(tagged("new")) == (0, 0, 1, 0)


def test_a_blanked_name_keeps_out_mail_that_shows_no_sender(cli, importer, remove):
    importer(ASKED)
    remove("--from", "ann.lee@home.example", "--blank-name")
    hers, others = (mail(name, name, From=f"{name} Lee <noreply@forum.example>") for name in ("Ann", "Joann"))
    importer(mbox(hers, others))
    assert importer.bodies() == ["Joann"]
    cli.ok("authors", importer.corpus, "--lift", "ann.lee@home.example")
    assert importer.counts(hers) == (1, 0, 0, 0)


@pytest.mark.parametrize("text", ["Ann B. Lee", "LEE Ann", "https://example.org/annlee"])
def test_a_name_that_may_be_another_persons_is_only_listed(importer, remove, text):
    importer(mbox(ASKED, mail("other", text, 1, Subject="Elsewhere")))
    assert remove("--from", "ann.lee@home.example", "--blank-name")["maybe_naming"] == ids("other")
    assert importer.bodies() == [text]


def test_a_name_goes_from_links_and_encoded_headers_and_a_handle_is_listed(importer, remove):
    text = "https://example.org/Zoe_Voss =?UTF-8?q?Zo=C3=AB=20Voss?= zoe_voss"
    importer(mbox(mail("asked", WORDS, From="Zoë Voss <zv@home.example>"), mail("other", text, 1, Subject="Links")))
    assert remove("--from", "zv@home.example", "--blank-name")["maybe_naming"] == ids("other")
    assert importer.bodies() == ["https://example.org/[removed] =?UTF-8?q?[removed]?= zoe_voss"]
