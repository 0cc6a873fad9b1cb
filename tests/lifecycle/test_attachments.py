"""Attachments take part in takedowns, corrections, backups, restores and forks."""

import json
import random
from base64 import b64encode
from hashlib import sha256

import pytest

from archiver.corpus.database import Corpus
from archiver.format.attachments import attachments_of
from archiver.history.difference.accounting import compare
from archiver.importers.ids import mail_id
from archiver.reader.archive import open_archive
from tests.importers import samples
from tests.importers.samples import Importer, mbox
from tests.lifecycle.traces import traces

SECRET = "zq9hunterxylophone"
PLAN = b"%PDF-1.4\n\xff\xfe the walrus floor plan \x00"
LOG = f"started\r\nlogin with {SECRET}\r\nstopped\r\n".encode()


def mail(name, files, text="See the files.", **fields):
    head = "Content-Type: application/octet-stream\nContent-Transfer-Encoding: base64\nContent-Disposition: attachment"
    parts = (f'{head}; filename="{file}"\n\n{b64encode(data).decode()}' for file, data in files.items())
    return samples.multipart("mixed", f"\n{text}", *parts, name=name, **fields)


def ident(name):
    return mail_id(f"{name}@mail.test")


def files_in(corpus):
    """The name and bytes of each message's files. This also checks that the corpus holds no other bytes."""
    with Corpus(corpus) as opened, opened.read() as view:
        held = [attachments_of(record.event.data) for record in view.messages()]
        stored = {row[0] for row in view.connection.execute("SELECT sha256 FROM attachments")}
        assert stored == {file.sha256 for files in held for file in files}
        return [{file.name: view.attachment(file.sha256) for file in files} for files in held]


@pytest.fixture
def published(cli, importer, tmp_path):
    """Publishes the corpus and mirrors it. Gives the two places, after checking that takedowns explain the change."""
    public, mirror, lineages = tmp_path / "public", tmp_path / "mirror", []

    def publish():
        done = cli.ok("publish", importer.corpus, public, *(["--supersede", lineages[-1]] if lineages else []))
        if lineages:
            assert compare(open_archive(str(mirror)), open_archive(str(public))).why_not_a_takedown() is None
        lineages.append(done["history_lineage"])
        cli.ok("mirror", public, mirror, "--accept-lineage", lineages[-1])
        cli.ok("verify", mirror)
        return public, mirror

    return publish


@pytest.mark.lengthy
def test_a_file_is_purged_everywhere_with_the_last_message_that_holds_it(cli, importer, remove, published):
    importer(mbox(mail("one", {"plan.pdf": PLAN}), mail("two", {"copy.pdf": PLAN}, "Mine too.", minute=1)))
    published()
    assert "STAYS public" in cli("remove", importer.corpus, ident("one"), "--reason", "x", "--dry-run").out
    done = remove(ident("one"))
    assert done["same_file"] == [{"message_id": ident("two"), "sha256": sha256(PLAN).hexdigest()}]
    assert files_in(importer.corpus) == [{"copy.pdf": PLAN}]
    assert len(traces("walrus", *published())) == 2
    assert remove(ident("two"))["same_file"] == []
    assert traces("walrus", importer.corpus.parent, *published()) == []


@pytest.mark.parametrize(
    "given", ["plan_b.pdf", "{hash}", "{hash:.12}", "https://x.example/archive/attachments/{hash}.pdf"]
)
@pytest.mark.lengthy
def test_one_attachment_goes_alone_and_stays_away(cli, importer, remove, published, given):
    importer(source := mail("one", {"plan_b.pdf": PLAN, "notes.txt": b"Notes.\n"}))
    published()
    done = remove("--attachment", given.format(hash=sha256(PLAN).hexdigest()))
    assert done["removed"] == [] and len(done["removed_files"]) == 1 and "plan_b" not in json.dumps(done)
    assert "See the files." in importer.bodies()[0] and "[Attachment: [removed]]" in importer.bodies()[0]
    assert importer(source)["imported"] == 0
    assert cli.ok("amend", importer.corpus, importer.write(source), "--yes")["amended"] == 0
    importer(mail("forward", {"again.pdf": PLAN}, "Forwarded.", minute=1))
    assert files_in(importer.corpus) == [{"notes.txt": b"Notes.\n"}, {}]
    places = (importer.corpus.parent, *published())
    assert traces("walrus", *places) == traces("plan_b", *places) == traces(sha256(PLAN).hexdigest(), *places) == []


@pytest.mark.parametrize("text", ["\nSee.", "Content-Type: text/html\n\n<b>See.</b>"])
@pytest.mark.lengthy
def test_a_removed_patch_also_leaves_the_body_that_shows_it(importer, remove, published, text):
    def part(name, line):
        diff = b"--- a/plan\n+++ b/plan\n@@ -1,2 +1,2 @@\n \n-a\n+%b\n" % line
        head = f"Content-Type: text/x-patch; name={name}\nContent-Transfer-Encoding: base64"
        return f"{head}\n\n{b64encode(diff).decode()}"

    parts = part("1.patch", b"walrus caf\xe9"), part("2.patch", b"otter"), "\nThe footer"
    importer(samples.multipart("mixed", text, *parts, name="one"))
    published()
    remove("--attachment", "1.patch")
    importer(samples.multipart("mixed", text, *parts, name="later"))
    assert importer.bodies()[0] == importer.bodies()[1]
    assert all(kept in importer.bodies()[0] for kept in ("See.", "+otter", "The footer"))
    assert traces("walrus", importer.corpus.parent, *published()) == []


def test_messages_choose_among_files_of_one_name(cli, importer, remove):
    holders = [
        mail(name, {"a.txt": data}, name, minute=n)
        for n, (name, data) in enumerate({"one": b"1", "two": b"2", "three": b"2"}.items())
    ]
    importer(mbox(*holders))
    command = ("remove", importer.corpus, "--reason", "x", "--yes", "--attachment")
    assert ident("one") in cli.fails(3, "invalid_input", *command, "a.txt")["message"]
    cli.fails(4, "not_found", *command, "b.txt")
    assert [file["message_id"] for file in remove(ident("two"), "--attachment", "a.txt")["same_file"]] == [
        ident("three")
    ]
    assert files_in(importer.corpus) == [{"a.txt": b"1"}, {}, {"a.txt": b"2"}]


@pytest.mark.lengthy
def test_a_secret_goes_from_the_contents_and_names_of_files_now_and_later(importer, remove, published):
    wide = bytes(range(32)) + f" key {SECRET}".encode("utf-16-le")
    files = {"log.txt": LOG, "core": wide, f"{SECRET}.pdf": PLAN}
    importer(mail("one", files))
    published()
    done = remove("--text", SECRET)
    assert [len(done[key]) for key in ("blanked_files", "removed_files", "unsearched_files")] == [1, 1, 1]
    importer(mail("two", files | {"log.txt": LOG + b"again\n", "core": wide + b"!"}, minute=1))
    blanked = LOG.replace(SECRET.encode(), b"[removed]")
    assert files_in(importer.corpus) == [
        {"log.txt": blanked + more, "[removed].pdf": PLAN} for more in (b"", b"again\n")
    ]
    assert f"log.txt, {len(blanked)} bytes" in importer.bodies()[0]
    assert traces(SECRET, importer.corpus.parent, *published()) == []


def test_a_short_secret_spares_ids_hashes_and_binary_files(importer, remove):
    digits = sha256(PLAN + b" 4821 ").hexdigest()[:4]
    importer(mail("148213", {"plan.pdf": PLAN + b" 4821 "}, f"The codes are 4821 and {digits}."))
    before = importer.messages()[0].metadata
    remove("--text", "4821", "--text", digits)
    assert importer.messages()[0].metadata == before


@pytest.mark.lengthy
def test_a_message_id_with_the_secret_goes_whole_and_a_blanked_name_loses_its_key(importer, remove, published):
    importer(mbox(samples.mail(SECRET, "Hello", Subject="Hi"), samples.mail("two", From=f"{SECRET} <a@b.example>")))
    published()
    remove("--text", SECRET)
    keys = {
        message.body: message.metadata.keys() & {"archiver.author", "archiver.message-id"}
        for message in importer.messages()
    }
    assert keys == {"Hello": {"archiver.author"}, "two": {"archiver.message-id"}}
    assert traces(SECRET, importer.corpus.parent, *published()) == []


@pytest.mark.lengthy
def test_an_erased_persons_name_and_address_go_from_a_patch(importer, remove, published):
    patch = b"Subject: Fix\n\nTested-by: Ann Lee <ann@home.example>\n---\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n"
    importer(
        mbox(
            mail("own", {"plan.pdf": PLAN}, From="Ann Lee <ann@home.example>"),
            mail("fix", {"fix.patch": patch}, "A fix."),
        )
    )
    published()
    remove("--from", "ann@home.example", "--blank-name")
    [files] = files_in(importer.corpus)
    assert files["fix.patch"].endswith(patch[patch.index(b"---") :])
    places = (importer.corpus.parent, *published())
    assert traces("Ann Lee", *places) == traces("ann@home", *places) == traces("walrus", *places) == []


@pytest.mark.lengthy
def test_amend_fills_in_files_and_purges_those_of_a_withheld_mail(cli, importer, published):
    source = mail("one", {"plan.pdf": PLAN}, X_No_Archive="yes")
    importer(source, "--no-attachments", "--include-no-archive")
    amend = ("amend", importer.corpus, importer.write(source))
    assert "plan.pdf" in cli(*amend, "--attachments", "--include-no-archive", "--dry-run").out
    assert traces("walrus", importer.corpus.parent) == []
    cli.ok(*amend, "--attachments", "--include-no-archive", "--yes")
    assert files_in(importer.corpus) == [{"plan.pdf": PLAN}]
    published()
    assert cli.ok(*amend, "--yes")["losing_text"] == [ident("one")]
    assert traces("walrus", importer.corpus.parent, *published()) == []


@pytest.mark.parametrize("job", ["restore", "fork"])
@pytest.mark.parametrize("origin", ["backup", "archive", "export"])
@pytest.mark.lengthy
def test_a_copy_has_the_files(cli, importer, tmp_path, job, origin):
    importer(mbox(mail("one", {"plan.pdf": PLAN}), mail("two", {"log.txt": LOG, "copy.pdf": PLAN}, minute=1)))
    source = tmp_path / origin
    if origin == "export":
        source.write_text(cli("export", importer.corpus).out)
    else:
        cli.ok("backup" if origin == "backup" else "publish", importer.corpus, source)
    cli.ok(job, source, tmp_path / "copy.db")
    assert files_in(tmp_path / "copy.db") == files_in(importer.corpus)
    cli.ok("fork", source, tmp_path / "short.db", "--through", 1)
    assert files_in(tmp_path / "short.db") == [{"plan.pdf": PLAN}]


def test_a_backup_of_a_damaged_file_is_refused(cli, importer, tmp_path):
    importer(mail("one", {"plan.pdf": PLAN}))
    importer.corpus.write_bytes(importer.corpus.read_bytes().replace(b"walrus", b"wombat"))
    cli.fails(8, "integrity_failure", "backup", importer.corpus, tmp_path / "backup.db")
    assert not (tmp_path / "backup.db").exists()


def test_private_state_travels_with_a_backup(cli, importer, remove, tmp_path):
    importer(mbox(mail("one", {"plan.pdf": PLAN}, From="Ann Lee <ann@home.example>"), samples.mail("two")))
    remove("--from", "ann@home.example")
    cli.ok("backup", importer.corpus, tmp_path / "backup.db")
    (tmp_path / "later").mkdir()
    restored = Importer(cli, tmp_path / "later")
    assert not cli.ok("restore", tmp_path / "backup.db", restored.corpus)["lacks_secret"]
    later = mbox(samples.mail("three", From="ann@home.example"), mail("four", {"plan.pdf": PLAN}, "Mine.", minute=1))
    assert restored.counts(later) == (1, 0, 1, 0) and files_in(restored.corpus) == [{}, {}]
    assert len({message.metadata["archiver.author"] for message in restored.messages()}) == 1


def test_amend_renews_the_keys_of_a_corpus_that_was_restored_from_its_archive(cli, importer, tmp_path):
    importer(source := samples.mail())
    cli.ok("publish", importer.corpus, tmp_path / "public", "--no-site")
    copy = tmp_path / "copy.db"
    assert cli.ok("restore", tmp_path / "public", copy)["lacks_secret"]
    erase = ("remove", copy, "--from", "planner@example.org", "--reason", "x", "--yes")
    assert "amend" in cli.fails(4, "not_found", *erase)["message"]
    assert cli.ok("amend", copy, importer.write(source), "--yes")["completed"] == 1
    cli.ok("publish", copy, tmp_path / "again")
    assert not [name for name in traces(">corrected", tmp_path / "again") if name.endswith(".html")]
    assert cli.ok(*erase)["removed"] == [ident("one")]


@pytest.mark.lengthy
def test_an_old_backup_takes_over_the_takedowns_of_files(cli, importer, remove, published, tmp_path):
    importer(mbox(mail("one", {"plan.pdf": PLAN}), mail("two", {"log.txt": LOG}, minute=1)))
    cli.ok("backup", importer.corpus, tmp_path / "backup.db")
    remove("--attachment", "plan.pdf", "--text", SECRET)
    importer(mail("three", {"log.txt": LOG + b"again"}, minute=2))
    (tmp_path / "later").mkdir()
    restored = Importer(cli, tmp_path / "later")
    cli.ok("restore", tmp_path / "backup.db", restored.corpus, "--removals-from", published()[0])
    assert files_in(restored.corpus) == files_in(importer.corpus)
    assert traces(SECRET, restored.folder) == traces("walrus", restored.folder) == []
    restored(mail("four", {"plan.pdf": PLAN}, minute=3))
    assert files_in(restored.corpus)[-1] == {}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.lengthy
def test_any_run_of_takedowns_and_imports_is_accounted_for(cli, importer, remove, tmp_path, seed):
    chance, public, mirror = random.Random(seed), tmp_path / "public", tmp_path / "mirror"

    def made(n):
        text = f"Person {chance.randrange(5)} wrote:\n> Line {chance.randrange(n + 1)} says this and that.\n"
        fields = {
            "From": f"Person {n % 5} <p{n % 5}@x.example>",
            "In_Reply_To": f"<{chance.randrange(n + 1)}@mail.test>",
        }
        files = {f"{chance.randrange(4)}.txt": f"secret{n % 3}x secret{n % 4}x".encode(), f"{n}.pdf": PLAN + bytes([n])}
        return mail(
            str(n), files, f"{text}Line {n} says this and that.", minute=n, List_Id=f"<l{n % 4}.x.example>", **fields
        )

    old = importer(mbox(*map(made, range(20))))["history_lineage"]
    cli.ok("publish", importer.corpus, public, "--no-site")
    cli.ok("mirror", public, mirror, "--no-site")
    for step in range(6):
        target = chance.choice(importer.messages())
        options = [
            [target.message_id],
            ["--from", f"p{chance.randrange(2)}@x.example", "--blank-name", "--bar"],
            ["--text", f"secret{chance.randrange(4)}x", "--bar"],
            ["--channel", target.channel],
            *(["--attachment", file.sha256] for file in attachments_of(target)),
        ]
        remove(*chance.choice(options))
        importer(mbox(*map(made, range(20 + 3 * step, 23 + 3 * step))))
    cli.ok("publish", importer.corpus, public, "--no-site", "--supersede", old)
    difference = compare(open_archive(str(mirror)), open_archive(str(public)))
    assert difference.why_not_a_takedown() is None, str(difference)
    files_in(importer.corpus)
