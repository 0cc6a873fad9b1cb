"""Stores the service's bearer tokens. Each has 256 random bits, so an unsalted hash protects it well enough."""

import secrets
from hashlib import sha256
from typing import NamedTuple

from archiver.corpus.view import View
from archiver.corpus.write import Write
from archiver.runtime import clock


class Token(NamedTuple):
    name: str
    created_at: str
    revoked_at: str | None
    read_only: bool


def issue(write: Write, name: str, read_only: bool = False) -> str:
    """Return a new token for this writer, whose other tokens stay valid. Only its hash is stored."""
    token = f"arc_{secrets.token_urlsafe(32)}"
    write.connection.execute(
        "INSERT INTO tokens VALUES (?, ?, ?, NULL, ?)", (_digest(token), name, clock.now(), read_only)
    )
    return token


def revoke(write: Write, name: str) -> int:
    """Revoke all of a writer's tokens, and return their number."""
    query = "UPDATE tokens SET revoked_at = ? WHERE name = ? AND revoked_at IS NULL"
    return write.connection.execute(query, (clock.now(), name)).rowcount


def holder_of(view: View, token: str) -> Token | None:
    """Return None if the token is unknown or revoked."""
    return next(iter(_select(view, "token_sha256 = ? AND revoked_at IS NULL", _digest(token))), None)


def listed(view: View) -> list[Token]:
    return _select(view, "1")


def _select(view: View, where: str, *values: object) -> list[Token]:
    query = f"SELECT name, created_at, revoked_at, read_only FROM tokens WHERE {where} ORDER BY rowid"
    return [Token(row[0], row[1], row[2], bool(row[3])) for row in view.connection.execute(query, values)]


def _digest(token: str) -> bytes:
    return sha256(token.encode(errors="surrogatepass")).digest()
