"""Checks a request's bearer token, and the corpus and lineage that the request expects."""

from starlette.datastructures import Headers

from archiver.corpus import tokens
from archiver.corpus.view import View
from archiver.format.documents import expect_identity
from archiver.protocol import wire


def admit_reader(view: View, headers: Headers, public: bool) -> None:
    if not public:
        _holder(view, headers, "Reading")
    check_expectations(view, headers)


def admit_writer(view: View, headers: Headers) -> str:
    """Return the token's name, which becomes the author of what the caller writes."""
    holder = _holder(view, headers, "Writing")
    if holder.read_only:
        raise wire.ReadOnlyToken("This token only reads. Ask the operator for one that was made without --read-only.")
    check_expectations(view, headers)
    return holder.name


def check_expectations(view: View, headers: Headers) -> None:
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
