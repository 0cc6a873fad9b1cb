"""The corpus's private key, and the digests that are made with it."""

import hmac
import secrets
import sqlite3

from archiver.corpus import schema


class Key:
    def __init__(self, secret: bytes) -> None:
        self._hmac = hmac.new(secret, digestmod="sha256")

    def digest(self, data: bytes) -> bytes:
        keyed = self._hmac.copy()
        keyed.update(data)
        return keyed.digest()

    def number(self, purpose: str, text: str) -> int:
        """Return a digest cut to the size of an SQLite integer. Each purpose gives different digests."""
        return int.from_bytes(self.digest(f"{purpose}:{text}".encode(errors="surrogatepass"))[:8], signed=True)


def stored_key(connection: sqlite3.Connection) -> Key | None:
    """Return None if the corpus has not needed a key yet."""
    row = schema.version(connection) > 1 and connection.execute("SELECT secret FROM corpus_secret").fetchone()
    return Key(row[0]) if row else None


def ensure_key(connection: sqlite3.Connection) -> Key:
    """Make the key unless it exists, and upgrade the file if it has no place for one. This needs a transaction."""
    if key := stored_key(connection):
        return key
    schema.upgrade(connection)
    secret = secrets.token_bytes(32)
    connection.execute("INSERT INTO corpus_secret VALUES (1, ?)", (secret,))
    return Key(secret)
