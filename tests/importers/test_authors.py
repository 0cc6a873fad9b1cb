"""Author keys, borrowed names, and the operator's decisions about senders."""

import hmac
import sqlite3
from contextlib import closing
from io import StringIO

import pytest

from archiver.format.events import author_key_of
from tests.importers.samples import Importer, mail, mbox, stored_earlier

ANN, HOME, OTHER = "ann.lee@example.org", "annie@home.example.org", "lee@example.net"


def sent(name, sender, minute=0, **fields):
    return mail(name, minute=minute, From=sender, **fields)


def keys(importer):
    return {message.body: author_key_of(message) for message in importer.messages()}


def names(importer):
    return {message.body: message.author for message in importer.messages()}


def run(importer, command, *arguments):
    return importer.cli.ok(command, importer.corpus, *arguments)


def amend(importer, source):
    return run(importer, "amend", importer.write(source), "--yes")


def test_the_key_is_a_keyed_digest_of_the_address_whatever_the_name(importer, cli, tmp_path):
    source = mbox(sent("a", f"Ann Lee <{ANN}>"), sent("b", f"A. Lee <{ANN.upper()}>"), sent("c", f"Ann Lee <{OTHER}>"))
    importer(source)
    with closing(sqlite3.connect(importer.corpus)) as connection:
        [(secret,)] = connection.execute("SELECT secret FROM corpus_secret")
    ann, other = (hmac.digest(secret, address.encode(), "sha256")[:16].hex() for address in (ANN, OTHER))
    assert keys(importer) == {"a": ann, "b": ann, "c": other}
    assert ANN.encode() not in importer.corpus.read_bytes().lower()
    (elsewhere := Importer(cli, tmp_path / "elsewhere"))(source)
    assert ann not in keys(elsewhere).values()


def test_amend_adds_keys_but_takes_none_from_a_forged_copy(importer):
    stored_earlier(importer, {"body": "one"})
    assert amend(importer, mail(From=f"Mallory <{OTHER}>"))["amended"] == 0
    result = amend(importer, mail())
    assert (result["amended"], result["losing_text"]) == (1, [])
    importer(mail("two"))
    assert keys(importer)["one"] == keys(importer)["two"] is not None


def test_a_nameless_mail_takes_its_senders_usual_name_from_this_run_or_the_corpus(importer):
    named = [
        sent(name, f"{author} <{ANN}>", 5) for name, author in zip("bcd", ["Zoe Q", "Zoe Q", "Mrs Z"], strict=True)
    ]
    importer(mbox(sent("a", ANN), *named, sent("x", OTHER)))
    importer(sent("e", f"ann.lee <{ANN}>"))
    assert [names(importer)[body] for body in "aex"] == ["Zoe Q", "Zoe Q", "l…@…"]
    importer(mbox(*(sent(str(number), f"Mrs Z <{ANN}>") for number in range(6))))
    assert importer(sent("a", ANN))["amendable"] == 0
    assert importer.counts(sent("a", ANN, body="a\n-- \nTo unsubscribe from this mailing list, write.")) == (0, 1, 0, 0)


def test_amend_names_a_stored_mail_without_a_purge(importer):
    importer(sent("a", ANN))
    importer(sent("b", f"Zoe Q <{ANN}>"))
    assert amend(importer, sent("a", ANN))["losing_text"] == []
    assert names(importer) == {"a": "Zoe Q", "b": "Zoe Q"}


def test_no_name_is_borrowed_from_a_private_or_removed_mail(importer):
    removed = sent("removed", f"Zoe Q <{ANN}>")
    run(importer, "remove", importer.one(removed).message_id, "--yes", "--reason", "asked")
    importer(mbox(removed, sent("private", f"Mrs Z <{ANN}>", X_No_Archive="yes"), sent("a", ANN)))
    assert names(importer) == {"a": "ann…@…"}


def test_no_name_is_borrowed_from_an_address_that_many_people_share(importer):
    importer(
        mbox(*(sent(name, f"Person {name} <bugs@example.org>") for name in "abcdef"), sent("x", "bugs@example.org"))
    )
    assert names(importer)["x"] == "bu…@…"


def test_a_borrowed_name_brings_no_address_along(importer):
    importer(mbox(sent("a", f"Zoe Q <{ANN}>"), sent("b", ANN)), "--keep-addresses")
    importer(sent("c", ANN))
    assert names(importer) == {"a": f"Zoe Q <{ANN}>", "b": f"Zoe Q <{ANN}>", "c": "Zoe Q"}


def test_several_addresses_become_one_author_and_can_be_separated_again(importer, monkeypatch):
    source = mbox(sent("a", f"Ann <{ANN}>"), sent("b", f"Ann <{ANN}>"), sent("c", f"Annie <{HOME}>"), sent("x", OTHER))
    importer(source)
    before = keys(importer)
    monkeypatch.setattr("sys.stdin", StringIO("n\n"))
    importer.cli.fails(3, "invalid_input", "authors", importer.corpus, "--same", HOME, ANN)
    assert run(importer, "authors")["authors"] == []
    result = run(importer, "authors", "--same", HOME, ANN, "--yes")
    assert (result["amended"], result["authors"][0]["names"]) == (1, {"Ann": 2, "Annie": 1})
    importer(sent("d", HOME))
    assert keys(importer) == before | {"c": before["a"], "d": before["a"]}
    assert (names(importer)["d"], importer(source)["amendable"]) == ("Ann", 0)
    assert b"home.example" not in importer.corpus.read_bytes()
    run(importer, "authors", "--separate", ANN)
    amend(importer, source)
    assert keys(importer)["a"] == before["a"] != keys(importer)["c"]
    importer.cli.fails(4, "not_found", "authors", importer.corpus, "--separate", OTHER)


@pytest.mark.lengthy
def test_a_merge_reaches_a_published_archive_as_a_correction(importer, cli, tmp_path):
    importer(mbox(sent("a", f"Ann <{ANN}>"), sent("c", f"Annie <{HOME}>")))
    run(importer, "publish", tmp_path / "public")
    result = run(importer, "authors", "--same", ANN, HOME, "--yes")
    run(importer, "publish", tmp_path / "public", "--supersede", result["previous_lineage"])
    assert cli.ok("verify", tmp_path / "public")["history_lineage"] == result["history_lineage"]


@pytest.mark.parametrize("merge_first", [True, False])
def test_an_erased_person_stays_out_under_all_addresses_until_the_bar_is_lifted(importer, merge_first):
    old = mbox(sent("a", f"Ann Lee <{ANN}>"), sent("x", f"Ann Lee <{OTHER}>"))
    importer(old)
    steps = [("authors", "--same", ANN, HOME, "--new-only"), ("remove", "--from", ANN, "--yes", "--reason", "asked")]
    for step in steps if merge_first else reversed(steps):
        run(importer, *step)
    new = mbox(sent("b", f"Ann Lee <{ANN}>"), sent("c", HOME), sent("y", f"Ann Lee <{OTHER}>"))
    assert importer.counts(new) == (1, 0, 2, 0)
    assert [person["barred"] for person in run(importer, "authors")["authors"]] == [True]
    importer.cli.fails(4, "not_found", "authors", importer.corpus, "--lift", ANN, OTHER)
    run(importer, "authors", "--lift", HOME)
    assert (importer.counts(new), importer.counts(old)) == ((2, 1, 0, 0), (0, 1, 1, 0))


def test_amend_withholds_an_erased_persons_mail_that_had_no_key(importer):
    stored_earlier(importer, {"body": "one"})
    importer(mail("two"))
    run(importer, "remove", "--from", "planner@example.org", "--yes", "--reason", "asked")
    amend(importer, mail())
    assert "one" not in importer.bodies()
