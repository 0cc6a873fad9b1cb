"""A corpus of release c637d27 publishes no attachments and no Message-IDs until its operator turns them on."""

from tests.importers.samples import Importer
from tests.importers.test_attaching import NOISE, with_files

OFF = {"attachments": False, "message_ids": False}


def test_the_settings_stay_off_in_it_and_in_its_copies_until_they_are_turned_on(cli, released, tmp_path):
    importer = Importer(cli, tmp_path)
    importer.corpus = released / "imported.db"
    source, before = importer.write(with_files({"x.bin": NOISE})), importer.corpus.read_bytes()
    for command in ("import", "amend"):
        assert cli.ok(command, importer.corpus, source, "--dry-run")["settings"] == OFF
    assert importer.corpus.read_bytes() == before

    cli.ok("restore", importer.corpus, tmp_path / "restored.db")
    for corpus in (tmp_path / "restored.db", importer.corpus):
        result = cli.ok("import", corpus, source)
        assert (result["imported"], result["attachments"], result["settings"]) == (1, 0, OFF)
    assert importer.messages()[-1].metadata.keys() == {"source", "archiver.author"}

    cli.ok("amend", importer.corpus, source, "--yes", "--attachments")
    assert "archiver.attachments" in importer.messages()[-1].metadata
    cli.ok("fork", importer.corpus, tmp_path / "fork.db")
    assert cli.ok("import", tmp_path / "fork.db", source)["settings"] == OFF | {"attachments": True}
