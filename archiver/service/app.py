"""The web application. It checks the corpus's identity, the token, the expected identity, and then the input."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import cast

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from archiver.corpus import tokens
from archiver.corpus.view import View
from archiver.corpus.write import Write
from archiver.errors import InvalidInput, NotFound
from archiver.format.canonical import encode
from archiver.format.documents import expect_identity
from archiver.protocol import wire
from archiver.service import openapi, reads, routes, search, stream
from archiver.service.answers import RequestTooLarge, json_answer, refusal
from archiver.service.channels import Channels
from archiver.service.live import LiveCorpus
from archiver.service.mcp_route import McpRoute
from archiver.service.parameters import ReadParameters, parse_query, parse_value
from archiver.service.settings import Settings
from archiver.service.writes import Operation, parse_body

_Handler = Callable[[Request], Awaitable[ASGIApp]]


def application(live: LiveCorpus, public: bool, settings: Settings) -> Starlette:
    """Unless the service is `public`, reading needs a token, as writing always does."""
    service = _Service(live, public, settings)

    def route(method: str, path: str, handler: _Handler) -> Route:
        return Route(path, partial(service.answer, handler), methods=[method])

    async def unrouted(request: Request, error: Exception) -> Response:
        return cast(Response, await service.answer(partial(service.unrouted, error), request))

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        timers = asyncio.create_task(live.run_timers())
        yield
        await service.mcp.close()
        timers.cancel()
        await asyncio.wait([timers])

    table = [
        route("GET", "/openapi.json", service.describe),
        Route("/mcp", partial(service.answer, service.serve_mcp), methods=["GET", "POST", "DELETE"]),
        *(route("GET", read.path, partial(service.read, read)) for read in routes.READS),
        *(route(write.method, write.path, partial(service.write, write)) for write in routes.WRITES),
    ]
    app = Starlette(routes=table, exception_handlers={HTTPException: unrouted}, lifespan=lifespan)
    app.router.redirect_slashes = False
    return app


class _Service:
    def __init__(self, live: LiveCorpus, public: bool, settings: Settings) -> None:
        self._live = live
        self._public = public
        self._base_url = settings.base_url
        self.mcp = McpRoute(live, settings)
        self._channels = Channels()
        self._json = partial(json_answer, live.identity)
        self._refusal = partial(refusal, live.identity)

    async def answer(self, handler: _Handler, request: Request) -> ASGIApp:
        """Each handler begins with a transaction, so the corpus's identity is checked before any response names it."""
        try:
            return await handler(request)
        except ClientDisconnect:
            return self._refusal(InvalidInput("The request's body was cut short. Nothing was written."))
        except Exception as error:
            return self._refusal(self._live.as_failure(error))

    async def read(self, route: routes.Route, request: Request) -> ASGIApp:
        live, admit = self._live, partial(_admit_reader, headers=request.headers, public=self._public)

        def checked_query(view: View) -> ReadParameters:
            admit(view)
            query = parse_query(request.scope["query_string"], route.parameters)._replace(base_url=self._base_url)
            if route is routes.STREAM and (last := request.headers.get(wire.LAST_EVENT_ID)):
                return query._replace(after=parse_value("after", last, wire.LAST_EVENT_ID))
            return query

        if route is routes.STREAM:
            start = await live.read(lambda view: route.job(view, checked_query(view)))
            return stream.response(live, stream.events(live, start, admit) if request.method == "GET" else ())
        if route is routes.SEARCH:
            query = await search.prepare(live, await live.read(checked_query))
            return self._json(
                await live.read(lambda view: encode(reads.with_headings(view, query, route.job(view, query))))
            )
        job = partial(route.job, self._channels) if route is routes.CHANNELS else route.job
        return self._json(await live.read(lambda view: encode(job(view, checked_query(view), *_ids(request)))))

    async def write(self, route: routes.Route, request: Request) -> Response:
        headers = request.headers
        # The token is checked before the body is read.
        await self._live.read_for_writer(lambda view: _admit_writer(view, headers))
        parse_query(request.scope["query_string"], ())
        ids, token = _ids(request), headers.get(wire.OPERATION_TOKEN)
        if token is not None:
            wire.operation_token_in(token)
        body = parse_body(await _body(request), route.body) if route.body else None

        def job(write: Write) -> object:
            return route.job(Operation(write, _admit_writer(write, headers), token, self._base_url), body, *ids)

        return self._json(encode(await self._live.write(job)), route.status)

    async def serve_mcp(self, request: Request) -> ASGIApp:
        """Every request is admitted as a read. A tool that writes is admitted again, by the route that it uses."""
        headers = request.headers

        def admit(view: View) -> bool:
            has_token = "Authorization" in headers
            self.mcp.refuse_foreign_sites(request, has_token)
            holder = _holder(view, headers, "Reading") if has_token or not self._public else None
            _check_expectations(view, headers)
            return bool(holder and not holder.read_only)

        may_write = await self._live.read(admit)
        return (await self.mcp.endpoint()).answer_to(request, may_write)

    async def describe(self, _: Request) -> Response:
        return self._json(await self._live.read(lambda _: encode(openapi.document())))

    async def unrouted(self, error: Exception, request: Request) -> Response:
        await self._live.read(lambda _: None)
        if isinstance(error, HTTPException) and error.headers:
            response = self._refusal(InvalidInput(f"This path takes {error.headers['Allow']}."))
            response.status_code = error.status_code
            response.headers.update(error.headers)
            return response
        raise NotFound("The corpus service has no such path. /openapi.json lists those that it has.")


def _admit_reader(view: View, headers: Headers, public: bool) -> None:
    if not public:
        _holder(view, headers, "Reading")
    _check_expectations(view, headers)


def _admit_writer(view: View, headers: Headers) -> str:
    """Return the token's name, which becomes the author of what the caller writes."""
    holder = _holder(view, headers, "Writing")
    if holder.read_only:
        raise wire.ReadOnlyToken("This token only reads. Ask the operator for one that was made without --read-only.")
    _check_expectations(view, headers)
    return holder.name


def _check_expectations(view: View, headers: Headers) -> None:
    for value in headers.getlist(wire.EXPECTED_CORPUS_ID):
        expect_identity("This service", view.identity, wire.uuid_in(value, wire.EXPECTED_CORPUS_ID))
    for value in headers.getlist(wire.EXPECTED_LINEAGE):
        expect_identity("This service", view.identity, None, wire.uuid_in(value, wire.EXPECTED_LINEAGE))


def _holder(view: View, headers: Headers, action: str) -> tokens.Token:
    scheme, _, token = headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise wire.Unauthorized(f"{action} needs a bearer token, which the operator makes with `archiver token`.")
    if not (holder := tokens.holder_of(view, token.strip())):
        raise wire.Unauthorized("The bearer token is unknown or revoked. The operator makes one with `archiver token`.")
    return holder


def _ids(request: Request) -> list[str]:
    return [wire.id_in(value, name) for name, value in request.path_params.items()]


async def _body(request: Request) -> bytes:
    too_large = RequestTooLarge(f"A request's body has at most {wire.MAX_REQUEST_BYTES:,} bytes. Split the message.")
    if int(request.headers.get("Content-Length", 0)) > wire.MAX_REQUEST_BYTES:
        raise too_large
    pieces, size = [], 0
    async for piece in request.stream():
        pieces.append(piece)
        if (size := size + len(piece)) > wire.MAX_REQUEST_BYTES:
            raise too_large
    return b"".join(pieces)
