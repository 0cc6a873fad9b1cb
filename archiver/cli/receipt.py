"""The option `--receipt` of `show`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from archiver.cli.output import counted, report_at, warn
from archiver.errors import InvalidInput

if TYPE_CHECKING:
    from archiver.history.sources.source import WholeSource

receipt_option = click.option(
    "--receipt", metavar="[FILE]", is_flag=False, flag_value="-",
    help="Save a receipt that proves the message offline. Without FILE, print it.",
)  # fmt: skip


def write_receipt(source: "WholeSource", message_id: str, target: str, as_json: bool) -> None:
    import json

    from archiver.format.canonical import encode
    from archiver.history.sources.archive import ArchiveSource
    from archiver.runtime.files import write_whole
    from archiver.verify.receipt import make_receipt

    if not isinstance(source, ArchiveSource):
        raise InvalidInput(f"{source.name} is a corpus, which has no snapshot to prove a message by. Give its archive.")
    receipt, note = make_receipt(source.archive, message_id), source.archive.note()
    data, path = encode(receipt), Path(target)
    if target != "-" and path.is_file() and (path.stat().st_size != len(data) or path.read_bytes() != data):
        raise InvalidInput(f"{target} exists, and a receipt never replaces a file. Name a new one.")
    if others := receipt.manifest.record_count - 1:
        warn(
            f"The receipt also holds {counted(others, 'other event')} of the same segment, which its proof needs. "
            "A later takedown does not reach them, so take care whom you give it to."
        )
    if not note:
        warn(f"{source.name} is unsigned, so the receipt does not show who published the message.")
    if target == "-":
        print(json.dumps(json.loads(data), separators=(",", ":")))  # In ASCII, no character can control a terminal.
        return
    write_whole(path, data)
    result = {"message_id": message_id, "receipt": target, "signer": note.signer if note else None}
    summary = f"Saved the receipt of message {message_id} to {target}. `archiver verify` checks it."
    report_at(as_json, source.archive.snapshot, result, summary, *([f"  signer   {note.signer}"] if note else []))
