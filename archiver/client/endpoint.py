"""Sends requests to one corpus service, and refuses any response that does not name the expected identity."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from ipaddress import ip_address
from typing import Any, NamedTuple, TypedDict, TypeVar, Unpack
from urllib.parse import urlencode

import msgspec
import urllib3
from urllib3.exceptions import HTTPError

from archiver import __version__
from archiver.errors import ArchiverError, IntegrityFailure, InvalidInput, NotFound, Unavailable, UnverifiedProvenance
from archiver.format.canonical import DECODING_ERRORS, convert, in_words
from archiver.format.documents import Identity, expect_identity, identity_of
from archiver.format.fields import Malformed
from archiver.protocol import wire
from archiver.storage.http import connection_pool, read_body
from archiver.storage.retry import TRANSIENT_STATUSES, TransientError, retrying

Answer = TypeVar("Answer")
_Query = Mapping[str, Any] | None

_TIMEOUT = urllib3.Timeout(connect=30, read=60)
"""urllib3 also applies the connect timeout to each block of a body that it sends."""
_CONNECTIONS = 16


class Expectation(NamedTuple):
    """A field that is None accepts any value."""

    corpus_id: str | None
    history_lineage: str | None


class _Options(TypedDict, total=False):
    method: str
    body: bytes | None
    headers: Mapping[str, str]


def base_of(url: str) -> str:
    """Return the service's base URL. An error message never repeats the URL, which may hold a secret."""
    try:
        parts = urllib3.util.parse_url(url.strip())
    except ValueError:
        parts = None
    if not parts or parts.scheme not in ("http", "https") or not parts.host:
        raise InvalidInput("Cannot use the service's URL. Write it like http://127.0.0.1:8700/.")
    if parts.auth or parts.query:
        raise InvalidInput(
            "A service's URL has no user, password or query. Give a token as ARCHIVER_TOKEN to the command line, "
            "or as `token` to the client."
        )
    folder = re.sub(r"/(corpus/stream|(corpus/[a-z-]+|openapi)\.json)$", "", parts.path or "").rstrip("/")
    return f"{parts.scheme}://{parts.netloc}{folder}/"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Endpoint:
    def __init__(self, url: str, token: str | None) -> None:
        self.url = base_of(url)
        self._token = token
        self._headers = {"User-Agent": f"archiver/{__version__}", "Accept-Encoding": "gzip"}
        if token := (token or "").strip():
            if not re.fullmatch(r"[!-~]+", token):
                raise InvalidInput("The token has a space or a character beyond ASCII. Copy it again.")
            self._headers["Authorization"] = f"Bearer {token}"
        # Loopback requests bypass any proxy, which would reach its own loopback and would see the token.
        local = is_loopback(urllib3.util.parse_url(self.url).host or "")
        self._pool = urllib3.PoolManager(maxsize=_CONNECTIONS) if local else connection_pool(self.url, _CONNECTIONS)

    def moved_to(self, url: str) -> "Endpoint":
        return Endpoint(url, self._token)

    def close(self) -> None:
        self._pool.clear()

    def ask(
        self, kind: type[Answer], path: str, expected: Expectation, query: _Query = None, **options: Unpack[_Options]
    ) -> Answer:
        """The request is retried after a transient failure, so a write must carry an Operation-Token."""

        def attempt() -> Answer:
            with self.open(path, expected, query, **options) as (identity, response):
                answer = self.decode(self._read(response), kind)
            if isinstance(answer, Identity | wire.AncestryAnswer) and identity_of(answer) != identity:
                raise self.fault("the headers name one identity, and the body another")
            return answer

        return retrying(attempt, f"use the corpus service at {self.url}")

    @contextmanager
    def open(
        self, path: str, expected: Expectation, query: _Query = None, **options: Unpack[_Options]
    ) -> Iterator[tuple[Identity, urllib3.BaseHTTPResponse]]:
        """Yield a successful response with its body unread. A transient failure is raised for the caller to retry."""
        body = options.get("body")
        sent = {
            **self._headers,
            **options.get("headers", {}),
            wire.EXPECTED_CORPUS_ID: expected.corpus_id,
            wire.EXPECTED_LINEAGE: expected.history_lineage,
            "Content-Type": "application/json" if body else None,
            "Content-Length": str(len(body)) if body else None,
        }
        try:
            parameters = urlencode({name: value for name, value in (query or {}).items() if value is not None})
        except UnicodeError:
            raise InvalidInput("Nothing was sent: the query or a filter is not valid UTF-8.") from None
        try:
            response = self.send(
                options.get("method", "GET"),
                f"corpus/{path}" + (f"?{parameters}" if parameters else ""),
                {name: value for name, value in sent.items() if value},
                body,
            )
            try:
                yield self._admit(response, expected), response
            finally:
                if not response.isclosed():  # type: ignore[attr-defined]
                    response.close()
                response.release_conn()
        except HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise Unavailable(f"Cannot use the corpus service at {self.url}: {error}.") from error
            raise TransientError(str(error.__cause__ or error)) from error

    def send(self, method: str, target: str, headers: dict[str, str], body: bytes | None) -> urllib3.BaseHTTPResponse:
        return self._pool.request(
            method,
            self.url + target,
            body=BytesIO(body) if body else None,  # A file is sent in blocks, so the deadline sees progress.
            headers=headers,
            timeout=_TIMEOUT,
            preload_content=False,
            redirect=False,
            retries=False,
        )

    def decode(self, data: bytes, kind: type[Answer]) -> Answer:
        try:
            return msgspec.json.decode(data, type=kind)
        except DECODING_ERRORS as error:
            raise self.fault(str(in_words(error))) from None

    def fault(self, problem: str) -> IntegrityFailure:
        return IntegrityFailure(
            f"{self.url} gave a faulty answer: {problem}. Nothing of it was used. Check the service and any proxy."
        )

    def refusal(self, failure: wire.Failure) -> ArchiverError:
        kind = wire.ERRORS.get(failure.error.code, Unavailable)
        message = f"{self.url}: {failure.error.message[:1000]}"
        if kind is wire.Unauthorized and "Authorization" not in self._headers:
            message += " Give it as ARCHIVER_TOKEN to the command line, or as `Client(url, token)` in Python."
        elif kind is wire.Unauthorized:
            message += " The command line takes it from ARCHIVER_TOKEN. A proxy must pass on the Authorization header."
        return kind(message)

    def _admit(self, response: urllib3.BaseHTTPResponse, expected: Expectation) -> Identity:
        status = response.status
        if 300 <= status < 400:
            raise Unavailable(
                f"{self.url} redirects (HTTP {status}). A client does not follow, since neither its token nor its "
                "trust carries over to another URL. Give the URL that the service has now."
            )
        named = {
            "corpus_id": response.headers.get(wire.CORPUS_ID),
            "history_lineage": response.headers.get(wire.LINEAGE),
        }
        try:
            identity = convert(named, Identity)
        except Malformed:
            identity = None
        # The identity is checked first. Another corpus would also refuse the token, which would hide the cause.
        if identity:
            expect_identity(self.url, identity, *expected)
        if status not in (200, 201):
            raise self._failure(response)
        if not identity:
            raise UnverifiedProvenance(
                f"{self.url} answered without {wire.CORPUS_ID} and {wire.LINEAGE}. Check that it is a corpus service, "
                "and that no proxy drops those headers."
            )
        return identity

    def _failure(self, response: urllib3.BaseHTTPResponse) -> Exception:
        status = response.status
        try:
            failure = self.decode(self._read(response), wire.Failure)
        except IntegrityFailure:
            if status in TRANSIENT_STATUSES:
                return TransientError(f"HTTP {status}")
            if status == 404:
                return NotFound(
                    f"There is no corpus service at {self.url} (HTTP 404). Give the URL that `archiver serve` printed. "
                    "To copy a published archive, use `archiver mirror`."
                )
            return Unavailable(f"{self.url} answered HTTP {status}, and not as a corpus service does. Check the URL.")
        if "Retry-After" in response.headers:
            return TransientError(failure.error.message[:1000].rstrip("."))
        return self.refusal(failure)

    def _read(self, response: urllib3.BaseHTTPResponse) -> bytes:
        data = read_body(response, wire.MAX_ANSWER_BYTES)
        if len(data) > wire.MAX_ANSWER_BYTES:
            raise self.fault(f"it has more than {wire.MAX_ANSWER_BYTES:,} bytes")
        return data
