import errno
from contextlib import suppress
from pathlib import Path

import click

from archiver.cli.output import position_fields, report
from archiver.errors import Unavailable

_USUAL_PORT = 8000


@click.command("preview")
@click.argument("directory", metavar="DIR")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="[default: 8000, or any free one]")
def command(directory: str, port: int | None, as_json: bool) -> None:
    """Serve a published directory on loopback."""
    from archiver.reader.archive import Archive
    from archiver.reader.objects import read_head
    from archiver.render.preview import PreviewServer
    from archiver.storage.directory import DirectoryStore

    root = Path(directory)
    store = DirectoryStore(root)
    snapshot = Archive.under(store, read_head(store)).snapshot
    try:
        server = PreviewServer(root, _USUAL_PORT if port is None else port)
    except OSError as error:
        if port is not None or error.errno != errno.EADDRINUSE:
            raise Unavailable(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from error
        server = PreviewServer(root, 0)
    has_site = (root / "index.html").exists()
    text = f"Serving {directory} at {server.url}" + ("index.html" if has_site else " (an archive with no site)")
    with server, suppress(KeyboardInterrupt):
        report(as_json, {**position_fields(snapshot), "url": server.url}, f"{text}\nCtrl-C stops it.")
        server.serve_forever()
