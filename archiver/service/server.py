"""Runs `serve`: fixes the identity to be served, listens, and answers until it is told to stop."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import Any, cast

import uvicorn

from archiver.corpus.database import Corpus
from archiver.errors import LineageUnavailable, NotFound, Unavailable
from archiver.format.documents import Identity
from archiver.runtime.progress import Progress
from archiver.service.app import application
from archiver.service.connections import ACCEPTED_AT_ONCE, Connection, Connections, with_deadlines
from archiver.service.live import LiveCorpus
from archiver.service.pool import WAIT_SECONDS
from archiver.service.settings import Settings


def pin(path: str, corpus_id: str | None, lineage: str | None, progress: Progress) -> tuple[LiveCorpus, dict[str, int]]:
    """Open the corpus under the given identity, or else its own. Also return its position, if the two agree."""
    if not Path(path).exists():
        raise NotFound(
            f"There is no corpus at {path}. Check the path. `archiver token {path} NAME` begins an empty one, and "
            "`archiver import` one from existing conversations."
        )
    try:
        with Corpus(path) as corpus, corpus.read() as view:
            corpus_id, lineage = corpus_id or view.identity.corpus_id, lineage or view.identity.history_lineage
    except LineageUnavailable:
        if not corpus_id or not lineage:
            raise
    live = LiveCorpus(Path(path).absolute(), Identity(corpus_id=corpus_id, history_lineage=lineage), progress)
    with suppress(LineageUnavailable):
        return live, live.read_now(lambda view: {"at": view.at, "record_count": view.record_count})
    return live, {}


def listen(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise Unavailable(f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port.") from None
    # Connections inherit this. A response's head and body are two writes, and the second would wait for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(address: str, port: int) -> str:
    """A service that listens everywhere is named by its loopback address, which is sure to work here."""
    found = ip_address(address)
    if found.version == 6:
        return f"http://[{'::1' if found.is_unspecified else address}]:{port}/"
    return f"http://{'127.0.0.1' if found.is_unspecified else address}:{port}/"


class Server(uvicorn.Server):
    def __init__(
        self, live: LiveCorpus, public: bool, ready: Callable[[], None], settings: Settings | None = None
    ) -> None:
        self._connections = Connections(live)
        config = uvicorn.Config(
            with_deadlines(application(live, public, settings or Settings())),
            # uvicorn calls this with the arguments of its own protocol.
            http=cast(type[asyncio.Protocol], partial(Connection, self._connections)),
            loop="asyncio",
            backlog=ACCEPTED_AT_ONCE,
            log_config=None,
            log_level="critical",  # Lower levels print tracebacks. The application logs its own errors.
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            lifespan="on",
            timeout_graceful_shutdown=WAIT_SECONDS + 5,
        )
        super().__init__(config)
        self._live = live
        self._ready = ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().set_exception_handler(self._log_loop_failure)
        await super().startup(sockets)
        for listener in sockets or ():
            # asyncio takes `backlog` both for how many to accept at once and for the length of the system's queue.
            listener.listen(socket.SOMAXCONN)
        self._watch = asyncio.create_task(self._connections.close_overdue())
        self._ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._live.end_streams()
        await super().shutdown(sockets)
        self._watch.cancel()

    def _log_loop_failure(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """asyncio would print a traceback each time, for instance for every connection that it cannot accept."""
        self._live.log("event loop", f"{context['message']}: {context.get('exception')}")
