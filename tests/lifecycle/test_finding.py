"""What `remove` takes for the secret, and for a quotation."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archiver.corpus.screening.blanking import Secrets
from tests.corpus.making import corpus_of, data_in
from tests.support.events import message, relationship, uuid

QUESTION = "Does anybody know why the nightly build fails on the small runner?"
PRIVATE = "My home address is the third house behind the old mill, should anyone want to send the disks there."
FOOTER = "To leave this list, write to its owner at the usual address."
YES = ("--reason", "asked for", "--yes")


@pytest.mark.parametrize(
    ("secret", "text", "expected"),
    [
        ("correct horse battery", "> use correct horse\r\n> > battery today", "> use [removed] today"),
        ("AKIAEXAMPLEKEY123", "> key AKIAEXAM\n> PLEKEY123.", "> key [removed]."),
        ("AKIAEXAMPLEKEY123", "AKIAEXAM=\nPLEKEY123 akiaexamplekey123", "[removed] [removed]"),
        ("pass_word*<1>", r"pass\_word\*\<1> pass_word%2a%3C1%3E pass_word*&lt;1&gt;", "[removed] [removed] [removed]"),
        ("s\u00e9same", "se\u0301same", "[removed]"),
        ("a.c", "abc a.c A.C a.\nc", "abc [removed] A.C a.\nc"),
        ("hunter2hunter2", "hunter2 hunter2", "hunter2 hunter2"),
        ("move", "move on", "█████ on"),
    ],
)
def test_a_secret_is_found_in_the_shapes_that_mail_gives_it(secret, text, expected):
    assert Secrets([secret]).blank(text) == expected


def test_overlapping_secrets_leave_no_part_of_either():
    assert Secrets(["abcd", "cdef"]).blank("1abcdef2") == "1[removed]2"


@given(st.text("ab>[]d \n\\", min_size=1, max_size=12).filter(str.strip), st.lists(st.text("ab>]\n", max_size=5)))
def test_no_secret_is_left_or_formed_anew(secret, between):
    assert secret not in Secrets([secret]).blank(secret.join(["", *between, ""]))


def after_removal(cli, tmp_path, lines, number, *options):
    corpus = corpus_of(tmp_path / "corpus.db", lines)
    before = data_in(corpus)
    done = cli.ok("remove", corpus, uuid(number), *YES, *options)
    return done, {sequence: data["body"] for sequence, data in data_in(corpus).items() if data != before[sequence]}


@pytest.fixture
def thread():
    wrapped = PRIVATE.replace("old mill, ", "old\n>> mill,\n>> ")
    return [
        message(1, body=f"{QUESTION}\n{FOOTER}", title="Nightly build"),
        message(2, body=f"> {QUESTION}\n\n{PRIVATE}\n\nCheers\n{FOOTER}", title="Re: Nightly build"),
        message(3, body=f">> {QUESTION}\n>\n> {PRIVATE}\n>\n> Cheers\n> {FOOTER}\n\nWill do."),
        relationship(4, 3, 2),
        message(5, body=f">> {wrapped}\n> Will do.\n\nMe too."),
        message(6, body=f"Sent.\n\n-----Original Message-----\nFrom: planner\n\n{PRIVATE}"),
        message(7, body="> old mill\nWhich one?"),
        relationship(8, 7, 2),
        message(9, body=f"> {QUESTION}\nToo little memory.\n\nCheers\n{FOOTER}"),
    ]


def test_quotations_are_blanked_however_they_are_wrapped_and_nobody_elses_words(cli, tmp_path, thread):
    footers = [message(20 + n, conversation=20 + n, body=f"Topic {n}.\n{FOOTER}") for n in range(3)]
    done, changed = after_removal(cli, tmp_path, thread + footers, 2)
    assert changed == {
        3: f">> {QUESTION}\n>\n> [removed]\n> {FOOTER}\n\nWill do.",
        5: ">> [removed]\n> Will do.\n\nMe too.",
        6: "Sent.\n\n-----Original Message-----\nFrom: planner\n\n[removed]",
        7: "> [removed]\nWhich one?",
    }
    assert (done["quoting"], done["repeating"]) == (list(map(uuid, changed)), [])


def test_a_later_message_with_the_same_phrase_keeps_its_quotations(cli, tmp_path):
    later = "Mine too: the nightly build fails on the small runner."
    lines = [
        message(1, body=f"{QUESTION}\n{PRIVATE}"),
        message(2, body=later),
        message(3, body=f"> {later}\nAnd you?\n> {QUESTION}"),
    ]
    assert after_removal(cli, tmp_path, lines, 1)[1] == {3: f"> {later}\nAnd you?\n> [removed]"}


def test_quotations_can_be_kept(cli, tmp_path, thread):
    done, changed = after_removal(cli, tmp_path, thread, 2, "--keep-quotes")
    assert (done["quoting"], changed) == (list(map(uuid, (3, 5, 6, 7))), {})


def test_beyond_the_thread_only_a_whole_quotation_is_blanked_and_the_rest_is_listed(cli, tmp_path):
    lines = [
        message(1, body=f"{PRIVATE}\n{QUESTION}", title="Disks"),
        message(2, conversation=2, body=f"> {PRIVATE}\n> {QUESTION}\nSee above."),
        message(3, conversation=3, body=f"> {QUESTION}\nMine too."),
        message(4, conversation=4, body=f"{PRIVATE}\n{QUESTION}"),
        message(5, conversation=5, body=f"> {QUESTION}\nNo.", title="Re: Disks"),
    ]
    done, changed = after_removal(cli, tmp_path, lines, 1)
    assert changed == {2: "> [removed]\nSee above.", 5: "> [removed]\nNo."}
    assert done["repeating"] == [uuid(3), uuid(4)]


def test_a_reply_that_came_before_its_parent_and_a_consoles_prompt(cli, tmp_path):
    lines = [
        message(1, conversation=2, body="> > connect(key = 1234)\n> It hangs.\nTry again."),
        message(2, body="> connect(key = 1234)\nIt hangs."),
        relationship(3, 1, 2),
    ]
    assert after_removal(cli, tmp_path, lines, 2)[1] == {1: "> > [removed]\nTry again."}


def test_a_short_message_within_a_sentence_is_listed(cli, tmp_path):
    lines = [message(1, body="swordfish-4711"), message(2, body="You pasted swordfish-4711 here!"), message(3)]
    done, changed = after_removal(cli, tmp_path, lines, 1)
    assert (done["repeating"], changed) == ([uuid(2)], {})


def test_an_answer_on_the_quoted_line_stays(cli, tmp_path):
    lines = [
        message(1, body=QUESTION),
        message(2, body=f"> {QUESTION} Too little memory.\n> İ think: {QUESTION}"),
        message(3, body=f"From: planner\n\n{QUESTION} YES, the disk.\n&gt; {QUESTION}"),
    ]
    assert after_removal(cli, tmp_path, lines, 1)[1] == {
        2: "> [removed] Too little memory.\n> İ think: [removed]",
        3: "From: planner\n\n[removed] YES, the disk.\n&gt; [removed]",
    }


def test_a_greeting_or_a_rewrapped_line_of_someone_else_stays(cli, tmp_path):
    lines = [
        message(1, body=QUESTION),
        message(2, body="Does anybody know why the nightly\nbuild fails on the small runner?\n" + f"{PRIVATE}\nCheers"),
        message(3, body="Try a larger one.\nCheers"),
        message(4, body="> Try a larger one.\n> Cheers\nAs to\n> Does anybody know why the nightly\nI do not."),
    ]
    done, changed = after_removal(cli, tmp_path, lines, 2)
    assert (done["repeating"], changed) == ([uuid(4)], {})


def test_what_may_be_typed_at_a_prompt_is_listed_and_stays(cli, tmp_path):
    lines = [
        message(1, body="Please send us what sessionInfo() prints."),
        message(2, body="> sessionInfo()\nversion 4"),
        relationship(3, 2, 1),
    ]
    done, changed = after_removal(cli, tmp_path, lines, 1)
    assert (done["repeating"], changed) == ([uuid(2)], {})


@pytest.mark.parametrize("sign", [{"title": "RE: Nightly"}, {"metadata": {"missing_parent": uuid(9)}}])
def test_the_words_of_a_parent_that_is_not_in_the_corpus_stay(cli, tmp_path, sign):
    lines = [message(1, body=f"> {QUESTION}\n{PRIVATE}", **sign), message(2, body=f"> {QUESTION}\nMemory.")]
    assert after_removal(cli, tmp_path, lines, 1)[1] == {}


def test_a_passage_that_stays_within_a_reply_is_listed(cli, tmp_path):
    rest = " ".join(f"word{number}" for number in range(40))
    lines = [message(1, body=f"{PRIVATE}\n{rest}"), message(2, body=f'You say "{PRIVATE}" Is that wise?')]
    done, changed = after_removal(cli, tmp_path, lines, 1)
    assert (done["repeating"], changed) == ([uuid(2)], {})


def test_the_plan_shows_the_lines_that_replies_lose_but_the_report_does_not(cli, tmp_path):
    corpus = corpus_of(tmp_path / "corpus.db", [message(1, body=PRIVATE), message(2, body=f"> {PRIVATE}\nNoted.")])
    planned = cli.ok("remove", corpus, uuid(1), "--text", "third house", *YES, "--dry-run")
    assert planned["quoted_lines"] == [PRIVATE.replace("third house", "[removed]")]
    assert PRIVATE in cli("remove", corpus, uuid(1), *YES, "--dry-run").out
    done = cli("remove", corpus, uuid(1), *YES)
    assert done.status == 0 and "old mill" not in done.out + done.err
