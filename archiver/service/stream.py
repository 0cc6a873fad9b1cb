"""Sends the change feed as server-sent events. client/stream.py shows their form."""

import time
from collections.abc import AsyncIterator, Callable
from functools import partial

from starlette.responses import ContentStream, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from archiver.corpus.view import View
from archiver.errors import HistoryDiscontinuity, Unavailable
from archiver.format.canonical import encode
from archiver.protocol import wire
from archiver.service import reads
from archiver.service.answers import headers_of, refusal
from archiver.service.connections import most_connections
from archiver.service.live import LiveCorpus
from archiver.service.parameters import ReadParameters


def response(live: LiveCorpus, content: ContentStream) -> ASGIApp:
    headers = {**headers_of(live.identity), "X-Accel-Buffering": "no"}
    return counted_as_stream(live, StreamingResponse(content, 200, headers, "text/event-stream"))


def counted_as_stream(live: LiveCorpus, answer: ASGIApp) -> ASGIApp:
    """Limit the number of streams, because each holds a socket and reads the corpus again and again."""

    async def counted(scope: Scope, receive: Receive, send: Send) -> None:
        most = min(wire.MAX_STREAMS, most_connections() // 2)
        if live.streams >= most:
            full = Unavailable(f"All {most} streams are taken. Ask again, or read changes.json.")
            return await refusal(live.identity, full)(scope, receive, send)
        live.streams += 1
        try:
            await answer(scope, receive, send)
        finally:
            live.streams -= 1

    return counted


async def events(live: LiveCorpus, start: wire.Start, admit: Callable[[View], None]) -> AsyncIterator[bytes]:
    """Every poll checks the identity, the token and the history so far, as a new connection would."""

    def poll(after: int, fingerprint: str, view: View) -> tuple[bytes, int, str, bool]:
        admit(view)
        page = reads.changes(view, ReadParameters(start.filters, after, limit=wire.MAX_LIMIT))
        if page.after_fingerprint != fingerprint:
            raise HistoryDiscontinuity("The corpus was replaced by a copy with other events. Ask its operator why.")
        text = b"".join(
            b"id: %d\nevent: change\ndata: %b\n\n" % (change.event.sequence, encode(change)) for change in page.changes
        )
        if page.next:
            return text, page.changes[-1].event.sequence, page.changes[-1].fingerprint, True
        return text, page.at, page.at_fingerprint, False

    yield b"event: ready\ndata: %b\n\n" % encode(start)
    after, fingerprint, sent_at = start.after, start.after_fingerprint, time.monotonic()
    while not live.stopping:
        news = live.news  # This is taken before the poll, so that nothing written during it is missed.
        try:
            text, after, fingerprint, more = await live.read(partial(poll, after, fingerprint))
        except Exception as error:
            yield b"event: end\ndata: %b\n\n" % encode(live.as_failure(error).as_json())
            return
        if text or time.monotonic() - sent_at >= wire.KEEP_ALIVE_SECONDS:
            yield text or b": still here\n\n"
            sent_at = time.monotonic()
        if not more:
            await news.wait()
