"""Builds responses, with their status and headers."""

from starlette.responses import Response

from archiver.errors import ArchiverError, InvalidInput, LineageUnavailable, Unavailable
from archiver.format.canonical import encode
from archiver.format.documents import Identity
from archiver.protocol import wire


class RequestTooLarge(InvalidInput):
    pass


class ForeignSite(wire.Unauthorized):
    """The request may come from another site's page in a browser."""


_STATUSES: dict[type, int] = {**wire.STATUSES, RequestTooLarge: 413, ForeignSite: 403}


def headers_of(identity: Identity | None) -> dict[str, str]:
    named = {wire.CORPUS_ID: identity.corpus_id, wire.LINEAGE: identity.history_lineage} if identity else {}
    return {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", **named}


def json_answer(identity: Identity | None, body: bytes, status: int = 200) -> Response:
    return Response(body, status, headers_of(identity), "application/json")


def refusal(identity: Identity, error: ArchiverError) -> Response:
    status = next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 500)
    response = json_answer(None if isinstance(error, LineageUnavailable) else identity, encode(error.as_json()), status)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if type(error) is Unavailable:
        response.headers["Retry-After"] = "1"
    return response
