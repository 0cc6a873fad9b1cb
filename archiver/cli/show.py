from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from archiver.cli.options import identity_options
from archiver.cli.output import one_line, report
from archiver.cli.receipt import receipt_option, write_receipt

if TYPE_CHECKING:
    from archiver.history.sources.source import WholeSource


@click.command("show")
@click.argument("location", metavar="FROM")
@click.argument("what")
@receipt_option
@identity_options
def command(
    location: str, what: str, receipt: str | None, corpus_id: str | None, lineage: str | None, as_json: bool
) -> None:
    """Prove one message, and print it with its observation.

    FROM is an archive (a directory, s3://bucket/prefix or a URL) or a corpus file. WHAT is a message id, a reference,
    a Message-ID, a permalink or an old URL. The old URL of a thread gives its first message, and that of a month or a
    list gives the address of its page.
    """
    from archiver.history.references import FoundList, message_id_in, resolve
    from archiver.history.sources.locate import open_whole_source

    with closing(open_whole_source(location, corpus_id, lineage)) as source:
        if receipt:
            write_receipt(source, message_id_in(source, what), receipt, as_json)
            return
        found = resolve(source, what)
        if isinstance(found, FoundList):
            result = {"channel": found.channel, "month": found.month, "url": _url(source, found.path)}
            lines = ["That address names no single message.", *_labelled(result)]
        else:
            result, lines = _message(source, found.message_id)
    header = source.header
    position = {"at": source.at, "record_count": source.record_count}
    identity = {"corpus_id": header.corpus_id, "history_lineage": header.history_lineage}
    report(as_json, identity | position | result, "\n".join(lines))


def _message(source: "WholeSource", message_id: str) -> tuple[dict[str, Any], list[str]]:
    """Return what is shown of a message, as fields of the JSON and as lines for people."""
    from archiver.format.canonical import encode
    from archiver.format.documents import Observation, Reference
    from archiver.format.segment import event_of
    from archiver.history.proof import no_such_message, prove_message
    from archiver.history.references import permalink_in
    from archiver.history.sources.archive import ArchiveSource
    from archiver.history.sources.corpus_file import CorpusFile

    header, proof, url = source.header, None, None
    if isinstance(source, ArchiveSource):
        record, manifest, span = prove_message(source.archive, message_id)
        proof = {"snapshot": source.archive.blob.sha256, "manifest": span.sha256, "segment": manifest.sha256}
        url = _url(source, permalink_in(source.archive, event_of(record)))
    else:
        assert isinstance(source, CorpusFile)
        if not (stored := source.message(message_id)):
            raise no_such_message(source.name, header.corpus_id, message_id, header.removals or ())
        record = stored
    event = event_of(record)
    reference = Reference(corpus_id=header.corpus_id, message_id=message_id)
    observation = Observation(reference=reference, history_lineage=header.history_lineage, sequence=event.sequence)
    fields = {
        "author": event.data.author,
        "time": event.occurred_at,
        "title": event.data.title,
        "channel": event.data.channel,
        "url": url,
        "provenance": encode(record.provenance).decode() if record.provenance else None,
        "observation": encode(observation).decode(),
        **(proof or {}),
    }
    verdict = (
        "Proven from the head down to its frame. That is integrity, not authorship."
        if proof
        else "Read from the corpus itself, which has no manifest to prove it against."
    )
    body = [f"    {line}" for line in event.data.body.replace("\r\n", "\n").split("\n")]
    result = {
        "reference": reference,
        "observation": observation,
        "event": event,
        "import_provenance": record.provenance,
        "proof": proof,
        "url": url,
    }
    return result, [verdict, *_labelled(fields), "", *body]


def _labelled(fields: dict[str, str | None]) -> list[str]:
    return [f"{name:<12} {one_line(value)}" for name, value in fields.items() if value is not None]


def _url(source: "WholeSource", path: str | None) -> str | None:
    """Return a page's address, which is absolute where the site's own is known. A corpus has no pages."""
    from archiver.history.sources.archive import ArchiveSource

    return (source.archive.base_url or "") + path if path and isinstance(source, ArchiveSource) else None
