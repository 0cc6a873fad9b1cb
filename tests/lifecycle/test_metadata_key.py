from tests.corpus.making import corpus_of, data_in
from tests.support.events import message


def test_the_export_of_a_takedown_that_only_drops_a_metadata_key_is_published(cli, tmp_path):
    corpus_of(corpus := tmp_path / "corpus.db", [message(1, metadata={"hunter2xyz": "yes", "kept": "yes"})])
    cli.ok("remove", corpus, "--text", "hunter2xyz", "--reason", "leak", "--yes")
    cli.ok("export", corpus, "--output", export := tmp_path / "events.jsonl")
    cli.ok("publish", export, tmp_path / "public", "--no-site")
    assert data_in(tmp_path / "public")[1]["metadata"] == {"kept": "yes", "archiver.blanked": "true"}
