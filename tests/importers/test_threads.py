import base64
import hashlib
import secrets
import uuid

import pytest

from tests.importers.samples import Importer, mail, mbox, reply

FOOTER = "\n" + "_" * 40 + "\nPlans mailing list\nhttps://lists.test/listinfo/plans"


def test_the_id_is_the_documented_digest_of_the_message_id(importer):
    expected = bytearray(hashlib.sha256(b"mail:one@mail.test").digest()[:16])
    expected[6], expected[8] = expected[6] & 15 | 128, expected[8] & 63 | 128
    message = importer.one(mbox(mail(**{"Message-ID": "\n <one@\n mail.test> (added by relay)"})))
    assert message.message_id == str(uuid.UUID(bytes=bytes(expected)))
    assert (message.metadata["source"], message.metadata["archiver.message-id"]) == ("mail", "one@mail.test")


def test_the_events_do_not_depend_on_the_order_of_files(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(secrets, "token_bytes", bytes)  # Both corpora get the same secret for their author keys.
    mails = [mail("a"), reply("b", "a"), reply("c", "gone"), mail("d", **{"Message-ID": None}), mail("a", "other")]
    events = []
    for name, order in (("forward", mails), ("backward", mails[::-1])):
        importer = Importer(cli, tmp_path / name)
        cli.ok("import", importer.corpus, *(importer.write(mbox(one)) for one in order))
        events.append(importer.events())
        assert importer.counts(mbox(*mails)) == (0, 5, 0, 0)
        assert importer.events() == events[-1]
    assert events[0] == events[1]
    assert len(events[0]) == 6


def test_copies_that_differ_in_footer_or_encoding_are_one(importer):
    text = "Grüße, builder@example.org"
    copies = [
        mail(body=text),
        mail(body=text + FOOTER + FOOTER, Subject="[Plans] About one"),
        mail(body=text + "\n--\nTo unsubscribe from this list: send a line"),
        mail(body=base64.b64encode(text.encode()), Content_Transfer_Encoding="base64"),
        mail(body=text.encode("latin-1"), Content_Type="text/plain; charset=latin-1"),
        mail(body="Gr??e,\nbuilder at example.org"),
    ]
    assert importer.counts(mbox(*copies)) == (1, 5, 0, 0)


@pytest.mark.parametrize(("first", "second"), [("x < 1", "x > 1"), ("да", "нет"), ("a\n---\nb", "a\n---\nc")])
def test_a_different_mail_under_a_taken_id_is_kept_once(importer, first, second):
    importer(mbox(mail(body=first)))
    assert importer(mbox(mail(body=second)))["collisions"] == 1
    assert importer.counts(mbox(mail(body=second + FOOTER), mail(body=first))) == (0, 2, 0, 0)
    original, other = importer.messages()
    assert original.message_id[:18] == other.message_id[:18]
    assert importer.conversations() == sorted([[first], [second]])


def test_a_parent_comes_first_whatever_its_date_and_file(importer):
    importer({"1.txt": mbox(reply("c", "a", "b"), reply("b", "a", minute=1)), "2.txt": mbox(mail("a", minute=2))})
    assert importer.conversations() == [["a", "b", "c"]]
    assert importer.replies() == [("b", "a"), ("c", "b")]


def test_a_thread_holds_together_through_missing_mail(importer):
    importer(mbox(reply("early", "gone"), mail("a", minute=1), reply("late", "a", "gone", minute=2), mail("z")))
    assert importer.conversations() == [["a", "early", "late"], ["z"]]
    assert importer.replies() == []


def test_an_address_in_in_reply_to_joins_no_threads(importer):
    prose = "Message from Planner <planner@example.org> of Monday"
    answers = mail("c", minute=1, In_Reply_To="<a@mail.test>; from <planner@example.org> on Monday")
    importer(mbox(mail("a", In_Reply_To=prose), mail("b", In_Reply_To=prose), answers))
    assert importer.conversations() == [["a", "c"], ["b"]]


@pytest.mark.parametrize("together", [True, False])
def test_cycles_become_trees(importer, together):
    mails = [reply("a", "c"), reply("b", "a"), reply("c", "b"), reply("self", "self")]
    for part in [mails] if together else [[one] for one in mails]:
        importer(mbox(*part))
    assert len(importer.replies()) == 2
    assert sorted(map(sorted, importer.conversations())) == [["a", "b", "c"], ["self"]]


@pytest.mark.parametrize("restored", [False, True])
def test_late_parents_get_their_replies_also_after_a_restore_from_the_archive(importer, cli, tmp_path, restored):
    first = mbox(reply("c", "a", "b"), mail("x"), mail("x", "other"))
    importer(first)
    if restored:
        cli.ok("publish", importer.corpus, tmp_path / "public", "--no-site")
        importer.corpus = tmp_path / "restored.db"
        cli.ok("restore", tmp_path / "public", importer.corpus)
    assert importer.counts(first) == (0, 3, 0, 0)
    importer(mbox(mail("b", In_Reply_To="<a@mail.test>")))
    importer(mbox(mail("a")))
    assert importer.replies() == [("b", "a"), ("c", "b")]
    assert ["c", "b", "a"] in importer.conversations()


@pytest.mark.slow
def test_a_long_chain_dated_backwards(importer):
    chain = [mail("0"), *(reply(str(n), str(n - 1), minute=-n) for n in range(1, 3000))]
    assert importer(mbox(*chain))["replies"] == 2999
    assert importer.conversations() == [[str(n) for n in range(3000)]]


@pytest.mark.parametrize("removed", [0, 1])
def test_nothing_under_a_removed_message_id_comes_back(importer, cli, removed):
    importer(mbox(mail(body="first"), mail(body="second", minute=1), mail("kept")))
    target = next(message for message in importer.messages() if message.body == ("first", "second")[removed])
    cli.ok("remove", importer.corpus, target.message_id, "--reason", "asked", "--yes")
    again = mbox(mail(body="first"), mail(body="second"), mail(body="third"), mail("kept"))
    assert importer.counts(again) == (0, 1, 3, 0)


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    ("forged", "thread"),
    [
        (["root"], [mail("root", Subject="Roof"), reply("b", "root", Subject="Re: Roof")]),
        (["gone"], [reply("a", "gone", Subject="Re: Roof"), reply("b", "gone", Subject="RE: [plans] Roof", minute=1)]),
        (["bait", "gone"], [reply("a", "gone", Subject="Re: Roof"), reply("b", "gone", Subject="Re: Roof", minute=1)]),
    ],
)
def test_forged_references_do_not_title_someones_thread(importer, forged, thread, together):
    stranger = [mail("bait", Subject="Pills", minute=-99), reply("spam", *forged, Subject="Roof pills", minute=-98)]
    for mails in [stranger + thread] if together else [stranger, thread]:
        importer(mbox(*mails))
    [conversation] = [bodies for bodies in importer.conversations() if "b" in bodies]
    assert conversation[0] in ("root", "a")


QUESTION = "Who can meet the lorry on Thursday?"


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    ("subject", "body", "joins"),
    [
        ("Re: [plans] Lorry", f"Mira wrote:\n> {QUESTION}\n\nI can.", True),
        ("AW: Lorry", f"I can.\n\n-----Original Message-----\nFrom: Mira\nSubject: Lorry\n\n{QUESTION}", True),
        ("Re: Lorry", "> Who can meet the\n> lorry\n\nI can.", True),
        ("Re: Lorry", "I can.", False),
        ("Re: Lorry", "> Who has seen my gloves anywhere?\n\nI can.", False),
        ("Re: Gloves", f"> {QUESTION}\n\nI can.", False),
    ],
)
def test_a_reply_without_references_needs_subject_and_quotation(importer, subject, body, joins, together):
    mails = [mail("a", QUESTION, Subject="[plans] Lorry"), mail("b", body, minute=1, Subject=subject)]
    for part in [mails] if together else [[one] for one in mails]:
        importer(mbox(*part))
    assert (len(importer.conversations()), len(importer.replies())) == ((1, 1) if joins else (2, 0))


def test_outlooks_thread_index_gives_the_parent(importer):
    def indexed(name, index, minute):
        subject = "RE: Roof" if minute else "Roof"
        return mail(name, minute=minute, Subject=subject, Thread_Index=base64.b64encode(index).decode())

    root = bytes(range(22))
    importer(mbox(indexed("a", root, 0), indexed("b", root + b"11111", 1)))
    importer(mbox(indexed("c", root + b"1111122222", 2), indexed("d", root + b"3333344444", 3)))
    importer(mbox(indexed("other", bytes(27), 4)))
    assert importer.conversations() == [["a", "b", "c", "d"], ["other"]]
    assert importer.replies() == [("b", "a"), ("c", "b")]


def zulip(**topics):
    return {
        f"7-garden/{topic}.json": [
            {"id": number, "timestamp": 1741000000 + number, "content": f"<p>{number}</p>", "sender_full_name": "Mira"}
            for number in numbers
        ]
        for topic, numbers in topics.items()
    }


@pytest.mark.parametrize(
    ("exports", "conversations"),
    [
        ([zulip(beans=[1, 2]), zulip(poles=[1, 2, 3])], ["123"]),
        ([zulip(beans=[1, 2], poles=[1, 2, 3])], ["123"]),
        ([zulip(beans=[1, 2]), zulip(Beans=[3])], ["123"]),
        ([zulip(beans=[1, 2]), zulip(beans=[1, 4], poles=[2, 3])], ["124", "3"]),
    ],
)
def test_a_renamed_topic_stays_one_conversation(importer, exports, conversations):
    for export in exports:
        assert importer(export)["amendable"] == 0
    assert ["".join(bodies) for bodies in importer.conversations()] == conversations


def test_the_id_of_a_conversation_holds_no_digest_of_its_topic(cli, tmp_path):
    ids = {Importer(cli, tmp_path / code).one(zulip(**{code: [1]})).conversation_id for code in ("1234", "9876")}
    assert len(ids) == 1
