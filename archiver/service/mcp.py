"""Serves MCP over streamable HTTP. Its tools use the service's own routes with the caller's token."""

import asyncio
from collections.abc import Sequence
from io import BytesIO

import anyio
import urllib3
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from archiver.client import Client
from archiver.client.endpoint import Endpoint
from archiver.mcp.server import MAX_SESSIONS, SESSION_HEADER, Access, Context, CorpusServer
from archiver.mcp.sources import ServedService
from archiver.mcp.writing import Origins
from archiver.service.answers import headers_of
from archiver.service.live import LiveCorpus
from archiver.service.stream import counted_as_stream


class _OwnRoutes(Endpoint):
    """Hands a request from a worker thread to the application, so that it takes no connection and meets no proxy."""

    def __init__(self, url: str, token: str | None, app: ASGIApp) -> None:
        super().__init__(url, token)
        self._app, self._loop = app, asyncio.get_running_loop()

    def send(self, method: str, target: str, headers: dict[str, str], body: bytes | None) -> urllib3.BaseHTTPResponse:
        path, _, query = target.partition("?")
        scope = {"type": "http", "method": method, "path": f"/{path}", "query_string": query.encode()}
        return asyncio.run_coroutine_threadsafe(
            self._answer({**scope, "headers": Headers(headers).raw}, body or b""), self._loop
        ).result()

    async def _answer(self, scope: Scope, body: bytes) -> urllib3.BaseHTTPResponse:
        sent: list[Message] = []

        async def receive() -> Message:
            return {"type": "http.request", "body": body}

        async def send(message: Message) -> None:
            sent.append(message)

        await self._app(scope, receive, send)
        start, *pieces = sent
        data = BytesIO(b"".join(piece.get("body", b"") for piece in pieces))
        headers = dict(Headers(raw=start["headers"]))
        return urllib3.HTTPResponse(data, headers, start["status"], preload_content=False)


def _access_of(context: Context) -> Access:
    assert context.request
    access: Access = context.request.scope["access"]
    return access


class McpEndpoint:
    """Answers requests that the service has admitted. `run` must be running meanwhile."""

    def __init__(self, live: LiveCorpus, import_from: Sequence[str]) -> None:
        self._live = live
        self._server = CorpusServer(_access_of, Origins(import_from))
        self._sessions = StreamableHTTPSessionManager(self._server.sdk, max_sessions=MAX_SESSIONS)

    async def run(self, ready: asyncio.Event) -> None:
        async with self._sessions.run():
            ready.set()
            await anyio.sleep_forever()

    def answer_to(self, request: Request, may_write: bool) -> ASGIApp:
        identity, headers = self._live.identity, request.headers
        client = Client("http://localhost/", corpus_id=identity.corpus_id, lineage=identity.history_lineage)
        client.endpoint = _OwnRoutes(
            str(request.base_url), headers.get("Authorization", "").partition(" ")[2], request.app
        )
        access = Access(ServedService(lambda *_: client), may_write)

        async def answer(scope: Scope, receive: Receive, send: Send) -> None:
            async def send_with_identity(message: Message) -> None:
                if message["type"] == "http.response.start":
                    MutableHeaders(scope=message).update(headers_of(identity))
                await send(message)

            await self._sessions.handle_request({**scope, "access": access}, receive, send_with_identity)

        async def stream(scope: Scope, receive: Receive, send: Send) -> None:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._cancel_at_shutdown, tasks.cancel_scope)
                if request.method == "GET":
                    tasks.start_soon(self._server.notify_session, headers.get(SESSION_HEADER, ""))
                await answer(scope, receive, send)
                tasks.cancel_scope.cancel()

        is_stream = request.method == "GET" or headers.get("Mcp-Method") == "subscriptions/listen"
        return counted_as_stream(self._live, stream) if is_stream else answer

    async def _cancel_at_shutdown(self, scope: anyio.CancelScope) -> None:
        while not self._live.stopping:
            await self._live.news.wait()
        scope.cancel()
