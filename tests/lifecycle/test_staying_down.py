"""Text that was taken down is blanked when a later message brings it back."""

import html
from urllib.parse import quote

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from msgspec.structs import replace

from archiver.client import Client
from archiver.corpus.creation import creating, writing
from archiver.corpus.database import Corpus
from archiver.corpus.rewrite import rewrite
from archiver.corpus.screening import patterns
from archiver.corpus.screening.blanking import Secrets
from archiver.corpus.screening.key import ensure_key
from archiver.corpus.screening.texts import BlankedTexts, remember_text
from archiver.corpus.view import message_of
from archiver.format.documents import Removal
from archiver.format.events import AMENDED_AT
from archiver.format.segment import record_of
from archiver.importers.ids import mail_id
from archiver.runtime.progress import SILENT
from archiver.takedown import quotes
from tests.corpus.making import append, corpus_of, data_in, header_of, link, records_in, said
from tests.importers.samples import mail, mbox, reply
from tests.lifecycle.test_finding import FOOTER, PRIVATE, QUESTION, YES
from tests.lifecycle.traces import traces
from tests.service.running import Service, issue
from tests.support.events import message, provenance, relationship, uuid

SECRET = "correct horse=battery"
WRAPPED = PRIVATE.replace("third house ", "third\n>> house ").replace("anyone ", "anyone\n>> ")


@pytest.fixture
def thread(tmp_path):
    lines = [
        message(1, body=f"{QUESTION}\n{FOOTER}", title="Nightly build"),
        message(2, body=f"> {QUESTION}\n\n{PRIVATE}\n\nCheers\n{FOOTER}", title="Re: Nightly build"),
        message(3, body=f"Try {SECRET} or 4821.\nCheers"),
    ]
    return corpus_of(tmp_path / "corpus.db", lines)


@pytest.fixture
def taken_down(cli, thread):
    cli.ok("remove", thread, uuid(2), "--text", SECRET, "--text", "4821", *YES)
    return thread


def added(corpus, number=50, **fields):
    sequence = append(corpus, said(number, **fields))
    return data_in(corpus)[sequence]


def test_a_secret_can_be_barred_again_after_a_restore_lost_its_digest(cli, taken_down, tmp_path):
    cli.ok("export", taken_down, "--output", tmp_path / "events.jsonl")
    assert "--bar" not in cli("restore", taken_down, tmp_path / "from-file.db").out
    corpus = tmp_path / "restored.db"
    assert "--bar" in cli("restore", tmp_path / "events.jsonl", corpus).out
    lineage = header_of(corpus).history_lineage
    assert "--bar" in cli.fails(4, "not_found", "remove", corpus, "--text", "4821", *YES)["message"]
    assert not cli.ok("remove", corpus, "--bar", "--text", "4821", "--dry-run", *YES)["barred"]
    assert added(corpus, 50, body="Code 4821.")["body"] == "Code 4821."
    done = cli.ok("remove", corpus, "--bar", "--text", SECRET, *YES)
    assert (done["barred"], done["history_lineage"], "previous_lineage" in done) == (True, lineage, False)
    assert added(corpus, 51, body=f"Use {SECRET}.")["body"] == "Use [removed]."


def test_barring_also_blanks_what_is_there_and_needs_a_text(cli, thread):
    cli.fails(2, "usage", "remove", thread, uuid(1), "--bar", *YES)
    cli.fails(4, "not_found", "remove", thread, "--author", "nobody", "--text", "9977", "--bar", *YES)
    assert cli.ok("remove", thread, "--bar", "--text", "4821", "--text", "9977", *YES)["blanked"] == [uuid(3)]
    assert added(thread, body="4821 or 9977")["body"] == "[removed] or [removed]"


@pytest.mark.parametrize(
    ("fields", "body", "expected"),
    [
        ({}, f">> {QUESTION}\n> {PRIVATE}\n> {FOOTER}\nYes.", f">> {QUESTION}\n> [removed]\n> {FOOTER}\nYes."),
        ({}, f">> {WRAPPED}\nMe too.", ">> [removed]\nMe too."),
        ({}, f"Sent.\n\nFrom: planner\n\n{PRIVATE}", "Sent.\n\nFrom: planner\n\n[removed]"),
        ({}, "> the third house behind the old mill Which one?", "> [removed] Which one?"),
        ({"metadata": {"missing_parent": uuid(2)}}, "> the old mill\nWhich?", "> [removed]\nWhich?"),
        ({"conversation": 2}, f"See:\n>> {WRAPPED}\n>> Cheers", "See:\n>> [removed]"),
        ({"conversation": 2, "title": "Re: Nightly build"}, "> the third house behind the old mill", "> [removed]"),
        ({"conversation": 2}, "> My home address is the third house on the left.", None),
        ({}, "Mine is the third house behind the old mill too.", None),
        ({}, f"> {FOOTER}\n> {QUESTION}\n> Cheers", None),
    ],
)
def test_a_later_quotation_is_blanked_and_nobody_elses_words(taken_down, fields, body, expected):
    data = added(taken_down, body=body, **fields)
    assert data["body"] == (expected or body)
    assert ("archiver.blanked" in data.get("metadata", {})) == bool(expected)


def test_a_quotation_of_someone_who_later_says_the_same_stays(taken_down):
    added(taken_down, 50, body="My home address is the third house")
    assert added(taken_down, 51, body="> My home address is the third house")["body"].endswith("third house")


def test_kept_quotations_stay_allowed(cli, thread):
    cli.ok("remove", thread, uuid(2), "--keep-quotes", *YES)
    assert added(thread, body=f"> {PRIVATE}")["body"] == f"> {PRIVATE}"


def test_a_secret_is_blanked_in_every_field(cli, tmp_path, taken_down):
    metadata = {"note": quote(SECRET), "code-4821": "x", "missing_parent": uuid(0x4821)}
    fields = {"body": "> Correct\n> horse=bat=\ntery!", "title": "PIN:4821", "channel": SECRET, "author": SECRET}
    data = added(taken_down, metadata=metadata, **fields)
    assert [data[name] for name in fields] == ["> [removed]!", "PIN:[removed]", "[removed]", "[removed]"]
    assert data["metadata"] == {"note": "[removed]", "missing_parent": uuid(0x4821), "archiver.blanked": "true"}
    append(taken_down, replace(link(51, 50, 1), author=SECRET))
    other = corpus_of(tmp_path / "other.db", [message(9, author=SECRET, body=SECRET)])
    cli.ok("import-message", taken_down, other, uuid(9), "--importer", "librarian", "--operation-token", "1")
    assert "horse" not in cli("export", taken_down).out


def test_digests_find_what_the_secret_itself_finds(tmp_path):
    shapes = [
        str,
        str.upper,
        html.escape,
        lambda text: quote(text, safe=""),
        lambda text: text.replace(" ", "\r\n> > "),
        lambda text: text.replace("_", "\\_").replace("b", "=\nb"),
    ]

    @given(st.text("abB1 =>|_&%é\\", min_size=1, max_size=24).filter(str.strip), st.text("ab >\n%", max_size=6))
    @example("111111=1", "%")
    def check(secret, around):
        connection.execute("DELETE FROM blanked_texts")
        remember_text(connection, key, secret)
        for text in (around + shape(secret) + around for shape in shapes):
            found = BlankedTexts(connection, key).found_in(text)
            expected = Secrets([patterns.secret(secret, whole_words=True)]).blank(text)
            assert (found.blank(text) if found else text) == expected

    with creating(tmp_path / "corpus.db") as draft:
        connection, key = draft.connection, ensure_key(draft.connection)
        check()


@pytest.mark.parametrize("commands", [["restore"], ["fork"], ["backup", "restore"]])
def test_the_digests_travel_with_the_file_and_the_text_does_not(cli, tmp_path, taken_down, commands):
    corpus = taken_down
    for command in commands:
        cli.ok(command, corpus, corpus := tmp_path / f"{command}.db")
    assert added(corpus, body=f"> {PRIVATE}\n{SECRET}")["body"] == "> [removed]\n[removed]"
    assert [traces(word, tmp_path) for word in ("horse", "battery", "address is", "disks")] == [[]] * 4


def test_the_service_blanks_and_a_retry_gets_the_same_answer(taken_down):
    service = Service(taken_down, issue(taken_down))
    try:
        with Client(service.url, service.token) as client:
            first, again = (client.post(f"> {PRIVATE}\n{SECRET}", operation_token="1") for _ in range(2))
    finally:
        service.stop()
    assert first == again
    assert data_in(taken_down)[first.sequence]["body"] == "> [removed]\n[removed]"


def imported(cli, folder, *mails):
    (folder / "list.mbox").write_bytes(mbox(*mails))
    cli.ok("import", folder / "corpus.db", folder / "list.mbox")
    return folder / "corpus.db"


def bodies_in(corpus):
    return [data["body"] for data in data_in(corpus).values() if "body" in data]


def test_a_reply_that_is_imported_later_is_blanked_once(cli, tmp_path):
    first, later = mail("one", PRIVATE), reply("two", "one", body=f">> {WRAPPED}\n\nOn their way.", minute=5)
    cli.ok("remove", imported(cli, tmp_path, first), mail_id("one@mail.test"), *YES)
    for _ in range(2):
        assert bodies_in(imported(cli, tmp_path, first, later)) == [">> [removed]\n\nOn their way."]


@pytest.mark.parametrize("removed", [0, 1])
def test_another_mail_under_the_message_id_is_listed_and_shields_no_quotation(cli, tmp_path, removed):
    copies = [mail("one", PRIVATE), mail("one", f"{PRIVATE}\n\nSent again from the harbour office.", minute=1)]
    corpus = imported(cli, tmp_path, *copies, reply("two", "one", body=f"> {PRIVATE}\n\nNoted.", minute=5))
    ids = [data["message_id"] for data in data_in(corpus).values() if "body" in data]
    assert "under the same Message-ID" in cli("remove", corpus, ids[removed], *YES, "--dry-run").out
    done = cli.ok("remove", corpus, ids[removed], *YES)
    assert (done["same_message_id"], done["quoting"]) == ([ids[1 - removed]], [ids[2]])
    imported(cli, tmp_path, reply("three", "one", "two", body=f">> {PRIVATE}\n\nMe too.", minute=9))
    assert bodies_in(corpus)[1:] == ["> [removed]\n\nNoted.", ">> [removed]\n\nMe too."]


@pytest.mark.parametrize("first", [0, 1])
def test_ids_that_hold_no_digest_of_text_stay(cli, tmp_path, first):
    corpus = imported(cli, tmp_path, mail("one", f"{QUESTION} 4821"), mail("one", f"{PRIVATE} 4821", minute=1))
    ids = [data["message_id"] for data in data_in(corpus).values()]
    assert cli.ok("remove", corpus, ids[first], *YES)["fresh_ids"] == {}
    assert cli.ok("remove", corpus, "--text", "4821", *YES)["fresh_ids"] == {}
    assert [data["message_id"] for data in data_in(corpus).values()] == [ids[1 - first]]


def test_a_line_that_a_bot_repeats_is_compared_a_few_times_for_each_reply(cli, tmp_path, monkeypatch):
    line, count, lines = "The nightly build has failed, and its log is attached below.", 60, []
    for n in range(1, 3 * count, 3):
        lines += [
            message(n, n, author="bot", title="Failed", body=f"{line}\nRun {n}"),
            message(n + 1, n, title="Re: Failed", body=f"> {line}\nOn it."),
            relationship(n + 2, n + 1, n),
        ]
    corpus, compared, examine = corpus_of(tmp_path / "corpus.db", lines), [], quotes._examine
    monkeypatch.setattr(quotes, "_examine", lambda *given: compared.append(examine(*given)))
    cli.ok("remove", corpus, "--author", "bot", *YES)
    assert bodies_in(corpus) == ["> [removed]\nOn it."] * count
    assert len(compared) <= 10 * count


def test_a_blanked_import_loses_the_digest_of_its_source(cli, tmp_path):
    lines = [provenance(1, source_manifest_sha256="a" * 64), message(1, body="The code is 4821.")]
    corpus = corpus_of(tmp_path / "corpus.db", lines)
    cli.ok("remove", corpus, "--text", "4821", *YES)
    assert records_in(corpus)[1][1].source_manifest_sha256 is None


def correct(corpus, number, body, time="2026-05-01T00:00:00Z"):
    with writing(corpus) as write:
        record = write.message(uuid(number))
        data = replace(message_of(record), body=body, metadata={AMENDED_AT: time})
        edits = {record.event.sequence: record_of(replace(record.event, data=data))}
        rewrite(write, edits, {}, Removal(message_ids=(uuid(number),), removed_at=time), "amend", str, SILENT)


def was_removed(corpus, number):
    with Corpus(corpus) as opened, opened.read() as view:
        return view.was_removed(uuid(number))


def test_a_corrected_message_is_not_taken_down_until_it_is_blanked(cli, thread):
    correct(thread, 3, "Try 4821.")
    assert not was_removed(thread, 3)
    cli.ok("remove", thread, "--text", "4821", *YES)
    assert was_removed(thread, 3)


def test_an_old_backup_takes_over_corrections_and_what_was_blanked_on_the_way_in(cli, tmp_path, thread):
    old, out, restored = tmp_path / "old.db", tmp_path / "out", tmp_path / "restored.db"
    cli.ok("backup", thread, old)
    append(thread, said(4))
    append(thread, link(5, 4, 1))
    correct(thread, 4, "Corrected later.")
    correct(thread, 1, f"{QUESTION}\nCorrected.")
    cli.ok("remove", thread, uuid(2), "--text", "4821", *YES)
    append(thread, said(6, body="Is it 4821?"))
    cli.ok("publish", thread, out, "--no-site")
    cli.ok("restore", old, restored, "--removals-from", out)
    assert sorted(map(str, data_in(restored).values())) == sorted(map(str, data_in(thread).values()))
    assert [was_removed(restored, number) for number in (1, 2, 3, 4)] == [False, True, True, False]
    cli.ok("publish", restored, out, "--no-site", "--supersede", header_of(out).history_lineage)
    assert added(restored, body=f"> {PRIVATE}")["body"] == "> [removed]"


def test_the_later_of_two_corrections_is_kept(cli, tmp_path, thread):
    cli.ok("restore", thread, other := tmp_path / "other.db")
    correct(other, 3, "Corrected in April.", "2026-04-01T00:00:00Z")
    correct(thread, 3, "Corrected in May.")
    cli.ok("publish", thread, tmp_path / "out", "--no-site")
    cli.ok("restore", other, tmp_path / "restored.db", "--removals-from", tmp_path / "out")
    assert data_in(tmp_path / "restored.db")[3]["body"] == "Corrected in May."
