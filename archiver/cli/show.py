from contextlib import closing

import click

from archiver.cli.options import UUID, identity_options
from archiver.cli.output import one_line, report


@click.command("show")
@click.argument("location", metavar="FROM")
@click.argument("message_id", type=UUID)
@identity_options
def command(location: str, message_id: str, corpus_id: str | None, lineage: str | None, as_json: bool) -> None:
    """Prove one message, and print it with its observation.

    FROM is an archive (a directory, s3://bucket/prefix or a URL) or a corpus file.
    """
    from archiver.format.canonical import encode
    from archiver.format.documents import Observation, Reference
    from archiver.format.events import MessageCreated
    from archiver.history.proof import no_such_message, prove_message
    from archiver.history.sources.archive import ArchiveSource
    from archiver.history.sources.corpus_file import CorpusFile
    from archiver.history.sources.locate import open_whole_source

    with closing(open_whole_source(location, corpus_id, lineage)) as source:
        proof = None
        if isinstance(source, ArchiveSource):
            record, manifest, span = prove_message(source.archive, message_id)
            proof = {"snapshot": source.archive.blob.sha256, "manifest": span.sha256, "segment": manifest.sha256}
        else:
            assert isinstance(source, CorpusFile)
            if not (found := source.message(message_id)):
                raise no_such_message(location, source.header.corpus_id, message_id)
            record = found
    event, header = record.event, source.header
    assert isinstance(event, MessageCreated)
    reference = Reference(corpus_id=header.corpus_id, message_id=message_id)
    observation = Observation(reference=reference, history_lineage=header.history_lineage, sequence=event.sequence)
    fields = {
        "author": event.data.author,
        "time": event.occurred_at,
        "title": event.data.title,
        "channel": event.data.channel,
        "provenance": encode(record.provenance).decode() if record.provenance else None,
        "observation": encode(observation).decode(),
        **(proof or {}),
    }
    verdict = (
        "Proven from the head down to its frame. That is integrity, not authorship."
        if proof
        else "Read from the corpus itself, which has no manifest to prove it against."
    )
    lines = [f"{name:<12} {one_line(value)}" for name, value in fields.items() if value is not None]
    body = [f"    {line}" for line in event.data.body.replace("\r\n", "\n").split("\n")]
    result = {
        "corpus_id": header.corpus_id,
        "history_lineage": header.history_lineage,
        "at": source.at,
        "record_count": source.record_count,
        "reference": reference,
        "observation": observation,
        "event": event,
        "import_provenance": record.provenance,
        "proof": proof,
    }
    report(as_json, result, "\n".join([verdict, *lines, "", *body]))
