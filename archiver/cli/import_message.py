from typing import TYPE_CHECKING

import click

from archiver.cli.options import UUID
from archiver.cli.output import report_at

if TYPE_CHECKING:
    from archiver.format.documents import ContentMode
    from archiver.format.events import ContentType


@click.command("import-message")
@click.argument("corpus")
@click.argument("origin", metavar="FROM")
@click.argument("message_id")
@click.option("--importer", required=True, metavar="NAME", help="Who imports it: the new message's author.")
@click.option("--operation-token", required=True, metavar="TOKEN", help="A retry with it returns the first result.")
@click.option(
    "--mode", type=click.Choice(["copied", "transformed", "summarized", "quoted"]), default="copied",
    show_default=True, help="How the new body relates to the source's.",
)  # fmt: skip
@click.option("--body-file", metavar="FILE", help="The new body, in UTF-8, for any mode but copied.")
@click.option("--content-type", type=click.Choice(["text/plain", "text/markdown"]), help="That of --body-file.")
@click.option("--conversation", type=UUID, help="Join this local conversation.  [default: a new one]")
@click.option("--title", metavar="TEXT", help="The new message's title.  [default: the source's]")
@click.option("--channel", metavar="NAME", help="The new message's channel.")
@click.option("--corpus-id", type=UUID, help="Refuse any other corpus at FROM; attest an export without identity.")
@click.option("--lineage", type=UUID, help="Refuse any other lineage at FROM; attest an export without identity.")
def command(
    corpus: str, origin: str, message_id: str, importer: str, operation_token: str, mode: "ContentMode",
    body_file: str | None, content_type: "ContentType | None", conversation: str | None, title: str | None,
    channel: str | None, corpus_id: str | None, lineage: str | None, as_json: bool,
) -> None:  # fmt: skip
    """Import one message of another corpus, with its provenance.

    FROM is an archive, a corpus, a backup or an event export. Only an archive can prove the message's integrity.
    MESSAGE_ID may also be a Message-ID, a permalink or an old URL.
    """
    from archiver.format.documents import Reference
    from archiver.format.events import MessageCreated
    from archiver.importers.selective_import import ImportRequest, import_message, read_body

    if not importer.strip() or not operation_token.strip():
        raise click.UsageError("--importer and --operation-token cannot be empty.")
    if mode != "copied" and body_file is None:
        raise click.UsageError(f"--mode {mode} needs the new text in --body-file.")
    if mode == "copied" and (body_file is not None or content_type):
        raise click.UsageError("A copy keeps the source's body. Give --mode transformed, summarized or quoted.")
    body = None if body_file is None else read_body(body_file)
    request = ImportRequest(message_id, importer, mode, body, content_type, conversation, title, channel)
    done = import_message(corpus, origin, request, operation_token, corpus_id, lineage)
    event, provenance = done.record.event, done.record.provenance
    assert isinstance(event, MessageCreated) and provenance
    verdict = (
        "The source message was proven against its manifest. That is integrity, not authorship."
        if provenance.verification_status == "integrity_verified"
        else "Recorded as unverified: only an archive has a manifest to prove the source message against."
    )
    text = (
        f"{'Already imported' if done.repeated else 'Imported'} as message {event.data.message_id}, at sequence "
        f"{event.sequence}, from message {provenance.source.message_id} of corpus {provenance.source.corpus_id}.\n"
        f"{verdict}"
    )
    result = {
        "message_id": event.data.message_id,
        "conversation_id": event.data.conversation_id,
        "sequence": event.sequence,
        "reference": Reference(corpus_id=done.position.corpus_id, message_id=event.data.message_id),
        "import_provenance": provenance,
        "repeated": done.repeated,
    }
    report_at(as_json, done.position, result, text)
