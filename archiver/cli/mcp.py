import os
from importlib.util import find_spec

import click

from archiver.cli.key_options import trust_option
from archiver.cli.options import identity_options
from archiver.errors import Unavailable

import_from_option = click.option(
    "--import-from", "origins", multiple=True, metavar="ARCHIVE",
    help="Let the MCP tool import_message read this archive. Repeatable.",
)  # fmt: skip


@click.command("mcp")
@click.argument("location", metavar="ARCHIVE_OR_SERVICE")
@trust_option
@import_from_option
@identity_options
def command(
    location: str,
    trust: str | None,
    origins: tuple[str, ...],
    corpus_id: str | None,
    lineage: str | None,
    as_json: bool,
) -> None:
    """Let an agent search, read and cite an archive, as an MCP server on standard input and output.

    Give a directory, s3://bucket/prefix or a URL. With the URL of a corpus service and a token in ARCHIVER_TOKEN, the
    agent can also write.
    """
    if not find_spec("mcp"):
        raise Unavailable(
            "The MCP server needs the `mcp` extra. Install archiver again with it: in its source folder, "
            "pip install '.[mcp]'; or add the package with pip install mcp."
        )
    from archiver.mcp.sources import ServedService, open_source

    token = os.environ.get("ARCHIVER_TOKEN", "").strip()
    source = open_source(location, token, corpus_id, lineage, trust)

    import anyio

    from archiver.mcp.server import Access, CorpusServer
    from archiver.mcp.writing import Origins

    access = Access(source, may_write=bool(token) and isinstance(source, ServedService))
    anyio.run(CorpusServer(lambda _: access, Origins(origins, allows_any_url=True)).serve_standard_streams)
