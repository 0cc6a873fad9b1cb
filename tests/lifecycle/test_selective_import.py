import shutil

import pytest

from tests.corpus.making import corpus_of, data_in, records_in
from tests.lifecycle.killing import killed_copies
from tests.support.events import CORPUS, LINEAGE, OTHER, attachment_key, message, naming, uuid, with_files
from tests.support.places import flip_byte, segment_keys

WHO = ("--importer", "librarian", "--operation-token", "t")


@pytest.fixture
def ours(tmp_path):
    (tmp_path / "ours").mkdir()
    return corpus_of(tmp_path / "ours" / "ours.db", [message(50, channel="shelf")], corpus_id=OTHER)


@pytest.fixture
def public(cli, tmp_path, corpus):
    cli.ok("publish", corpus, tmp_path / "public", "--no-site")
    return tmp_path / "public"


def test_without_a_manifest_the_import_is_unverified(cli, tmp_path, ours, corpus):
    (tmp_path / "events.jsonl").write_text(cli("export", corpus).out)
    for token, origin in enumerate([corpus, tmp_path / "events.jsonl"]):
        done = cli.ok("import-message", ours, origin, uuid(1), "--importer", "librarian", "--operation-token", token)
        provenance = done["import_provenance"]
        assert (provenance["verification_status"], provenance["source_history_lineage"]) == ("unverified", LINEAGE)
        assert not {"source_manifest_sha256", "verification_detail"} & provenance.keys()
        assert data_in(ours)[done["sequence"]] == {
            "message_id": done["message_id"],
            "conversation_id": done["conversation_id"],
            "author": "librarian",
            "body": "Message number 1.",
            "content_type": "text/plain",
            "title": "Plans",
        }


def test_the_same_token_and_input_give_the_first_result_wherever_the_source_is(cli, tmp_path, ours, public):
    first = cli.ok("import-message", ours, public, uuid(1), *WHO)
    moved = public.rename(tmp_path / "moved")
    for origin in (moved, public):
        assert cli.ok("import-message", ours, origin, uuid(1), *WHO) == first | {"repeated": True}
    cli.ok("backup", ours, tmp_path / "backup.db")
    cli.ok("restore", tmp_path / "backup.db", tmp_path / "restored.db")
    again = cli.ok("import-message", tmp_path / "restored.db", moved, uuid(1), *WHO)
    assert (again["message_id"], again["at"]) == (first["message_id"], 51)


def test_other_input_is_a_conflict(cli, tmp_path, ours, public):
    cli.ok("import-message", ours, public, uuid(1), *WHO)
    cli.ok("fork", public, tmp_path / "fork.db")
    (tmp_path / "body").write_text("Other words.")
    for arguments in (
        [public, uuid(3)],
        [public, uuid(1), "--title", "Another"],
        [public, uuid(1), "--mode", "quoted", "--body-file", tmp_path / "body"],
        [tmp_path / "fork.db", uuid(1)],
    ):
        cli.fails(3, "idempotency_conflict", "import-message", ours, *arguments, *WHO)
    assert list(records_in(ours)) == [50, 51]


def test_a_failure_writes_nothing_and_spends_no_token(cli, tmp_path, ours, public):
    damaged = shutil.copytree(public, tmp_path / "damaged")
    flip_byte(damaged, segment_keys(damaged)[0])
    cli.fails(8, "integrity_failure", "import-message", ours, damaged, uuid(1), *WHO)
    cli.fails(4, "not_found", "import-message", ours, public, uuid(2), *WHO)
    cli.fails(4, "not_found", "import-message", ours, public, uuid(1), *WHO, "--conversation", uuid(5))
    cli.fails(6, "corpus_identity_mismatch", "import-message", ours, public, uuid(1), *WHO, "--corpus-id", OTHER)
    cli.fails(2, "usage", "import-message", ours, public, uuid(1), *WHO, "--mode", "summarized")
    cli.fails(2, "usage", "import-message", ours, public, uuid(1), *WHO, "--body-file", ours)
    cli.fails(3, "invalid_input", "import-message", ours, public, uuid(1), *WHO, "--importer", "x" * 4096)
    assert list(records_in(ours)) == [50]
    assert not cli.ok("import-message", ours, public, uuid(1), *WHO, "--corpus-id", CORPUS)["repeated"]


def test_a_body_file_is_read_as_editors_save_it(cli, tmp_path, ours, public):
    body = tmp_path / "body.md"
    arguments = ["import-message", ours, public, uuid(1), *WHO, "--mode", "transformed", "--body-file", body]
    for refused in ("é".encode("utf-16"), "a".encode("utf-16-le"), b"\xe9", b" \n"):
        body.write_bytes(refused)
        assert "UTF-8" in cli.fails(3, "invalid_input", *arguments)["message"]
    body.write_bytes("é\r\n*two*\r\n".encode("utf-8-sig"))
    cli.ok(*arguments, "--content-type", "text/markdown", "--conversation", uuid(10**9 + 1))
    data = data_in(ours)[51]
    assert (data["body"], data["content_type"], data["channel"]) == ("é\n*two*\n", "text/markdown", "shelf")


def test_neither_a_retry_nor_a_stale_mirror_undoes_a_takedown(cli, ours, corpus, public):
    first = cli.ok("import-message", ours, public, uuid(1), *WHO)
    cli.ok("remove", ours, first["message_id"], "--reason", "x", "--yes")
    assert "takedown" in cli.fails(3, "idempotency_conflict", "import-message", ours, public, uuid(1), *WHO)["message"]
    cli.ok("remove", corpus, uuid(1), "--reason", "x", "--yes")
    assert "taken down" in cli.fails(3, "invalid_input", "import-message", corpus, public, uuid(1), *WHO)["message"]


@pytest.mark.slow
def test_event_provenance_and_token_commit_together(cli, ours, corpus):
    repeats = set()
    for folder in killed_copies(ours.parent, "sql", 2, "import-message", "ours.db", corpus, uuid(1), *WHO):
        repeats.add(cli.ok("import-message", folder / "ours.db", corpus, uuid(1), *WHO)["repeated"])
        records = records_in(folder / "ours.db")
        assert list(records) == [50, 51] and records[51][1].source.message_id == uuid(1)
    assert False in repeats


def test_the_report_names_the_new_message(cli, ours, public):
    shown = cli("import-message", ours, public, uuid(1), *WHO).out
    assert shown.startswith(f"Imported as message {list(data_in(ours).values())[-1]['message_id']}")


def test_a_copy_brings_its_attachments_and_names_the_signer(cli, export, tmp_path, ours):
    origin = export(with_files(1, b"A plan", b"A map"))
    key = cli.ok("key", tmp_path / "key")["verifier_key"]
    cli.ok("publish", origin, tmp_path / "signed", "--no-site", "--key", tmp_path / "key")
    (tmp_path / "body").write_text("Other words.")
    summary = cli.ok(
        "import-message", ours, origin, uuid(1), *WHO, "--mode", "summarized", "--body-file", tmp_path / "body"
    )
    assert "metadata" not in data_in(ours)[summary["sequence"]]
    link = f"https://archive.example/c/00/{uuid(7)}.html#m-{uuid(1)}"
    for token, source in enumerate([origin, tmp_path / "signed"]):
        done = cli.ok("import-message", ours, source, link, "--importer", "librarian", "--operation-token", token)
        assert data_in(ours)[done["sequence"]]["metadata"] == naming(b"A plan", b"A map")
    assert done["import_provenance"]["verification_detail"].endswith(f"signed by {key}.")
    cli.ok("publish", ours, tmp_path / "ours-public", "--no-site")
    assert (tmp_path / "ours-public" / attachment_key(b"A map")).read_bytes() == b"A map"
