import re
import signal
from contextlib import suppress
from importlib.util import find_spec

import click

from archiver.cli.mcp import import_from_option
from archiver.cli.options import UUID
from archiver.cli.output import report, terminal_progress
from archiver.errors import Unavailable


@click.command("serve")
@click.argument("corpus")
@click.option("--host", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="Where to listen.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8700, metavar="N", help="0 takes any free one.  [default: 8700]"
)
@click.option(
    "--public/--private", default=False, help="Anyone may read without a token, or nobody may.  [default: --private]"
)
@click.option("--base-url", metavar="URL", help="The address of the published site, which gives messages their `url`.")
@click.option(
    "--allow-host",
    "hosts",
    multiple=True,
    metavar="NAME",
    help="Accept this name in Host and Origin at /mcp. Repeatable.",
)
@import_from_option
@click.option("--corpus-id", type=UUID, help="Serve no other corpus.  [default: the one found at start]")
@click.option("--lineage", type=UUID, help="Serve no other lineage.  [default: the one found at start]")
def command(
    corpus: str, host: str, port: int, public: bool, base_url: str | None, hosts: tuple[str, ...],
    origins: tuple[str, ...], corpus_id: str | None, lineage: str | None, as_json: bool,
) -> None:  # fmt: skip
    """Take checked writes to a corpus, and feed its changes to followers.

    Writers and readers need a token from `archiver token`. /openapi.json describes every path. With the `mcp` extra,
    agents connect to /mcp.
    """
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise Unavailable(
            "The service needs the `serve` extra. Install archiver again with it: in its source folder, "
            "pip install '.[serve]'; or add the two packages with pip install starlette uvicorn."
        )
    from archiver.protocol.pages import base_url_in
    from archiver.service.server import Server, listen, pin, url_of
    from archiver.service.settings import Settings

    if unusable := [name for name in hosts if not re.fullmatch(r"[\w.-]+|\[[0-9A-Fa-f:]+\]", name)]:
        raise click.UsageError(f"--allow-host takes a bare name such as corpus.example.org, not {unusable[0]!r}.")
    settings = Settings(
        base_url_in(base_url) if base_url else None, [name.strip("[]").lower() for name in hosts], origins
    )

    with terminal_progress() as progress:
        live, position = pin(corpus, corpus_id, lineage, progress)
        with listen(host, port) as listener, suppress(KeyboardInterrupt):
            address, port = listener.getsockname()[:2]
            url, identity = url_of(address, port), live.identity
            access = "Anyone may read, and writing needs" if public else "Reading and writing need"
            result = {"corpus_id": identity.corpus_id, "history_lineage": identity.history_lineage, **position}
            text = (
                f"Serving {corpus} at {url}\n"
                f"  corpus   {identity.corpus_id}\n"
                f"  lineage  {identity.history_lineage}\n"
                f"{access} a token from `archiver token`. Ctrl-C stops the service."
            )
            server = Server(live, public, lambda: report(as_json, {**result, "url": url}, text), settings)
            # The server finishes its requests and then raises the signal again, which must not count as a failure.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            server.run([listener])
