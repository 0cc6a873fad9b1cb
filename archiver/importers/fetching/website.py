"""Downloads files from the one web site that the operator named, and from no other."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader, SSLError

from archiver import __version__
from archiver.errors import InvalidInput, NotFound, Unavailable
from archiver.storage import deadline
from archiver.storage.http import connection_pool
from archiver.storage.retry import TRANSIENT_STATUSES, TransientError, retrying
from archiver.storage.store import log_call

CONNECTIONS = 4
MAX_VOLUME_BYTES = 2**31
MAX_PAGE_BYTES = 32 * 2**20
_MAX_REDIRECTS = 10
_CHUNK = 2**18


class WebResponse(NamedTuple):
    status: int
    headers: Mapping[str, str]
    is_cut: bool = False
    """Whether the body is longer than the limit. The file then has a little more than the limit."""


class Website(AbstractContextManager["Website"]):
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            if not urllib3.util.parse_url(url).host:
                raise ValueError
        except ValueError:
            raise InvalidInput("The URL of the source has no valid host and port.") from None
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        """The URL without a user or password."""
        password = f"{unquote(parts.username)}:{unquote(parts.password or '')}" if parts.username else None
        self._headers = {"User-Agent": f"archiver/{__version__}", "Accept-Encoding": "identity"}
        self._headers |= urllib3.make_headers(basic_auth=password)
        self._origins = {_origin(url)}
        if _origin(url)[::2] == ("http", 80):
            self._origins.add(("https", parts.hostname, 443))
        self._pool = connection_pool(self.url, CONNECTIONS)

    def __exit__(self, *_: object) -> None:
        self._pool.clear()

    def get(self, url: str, target: Path, limit: int, headers: Mapping[str, str] | None = None) -> WebResponse:
        """Save the body in `target` if the status is 200. A redirect to another site comes back as it is."""
        return self._request("GET", url, target, limit, headers or {})

    def head(self, url: str) -> WebResponse:
        return self._request("HEAD", url, None, 0, {})

    def text(self, url: str, scratch: Path) -> str:
        """Return a page that must exist. Only its ASCII matters."""
        require(self.get(url, scratch, MAX_PAGE_BYTES), url)
        return scratch.read_text("latin-1")

    def _request(
        self, method: str, url: str, target: Path | None, limit: int, headers: Mapping[str, str]
    ) -> WebResponse:
        log_call("read", url, "")
        return retrying(lambda: self._follow(method, url, target, limit, {**self._headers, **headers}), f"fetch {url}")

    def _follow(self, method: str, url: str, target: Path | None, limit: int, headers: dict[str, str]) -> WebResponse:
        try:
            for _ in range(_MAX_REDIRECTS):
                response = self._pool.request(
                    method, url, headers=headers, preload_content=False, redirect=False, retries=False
                )
                try:
                    location = response.get_redirect_location()
                    if not location or _origin(urljoin(url, location)) not in self._origins:
                        return _saved(response, target, limit)
                    url = urljoin(url, location)
                finally:
                    if not response.isclosed() and response.length_remaining != 0:  # type: ignore[attr-defined]
                        response.close()
                    else:
                        response.drain_conn()
                    response.release_conn()
        except ValueError as error:
            raise Unavailable(f"Cannot fetch {url}: {error}.") from error
        except HTTPError as error:
            if isinstance(error, SSLError) and "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise Unavailable(f"Cannot fetch {url}: {error}.") from error
            raise TransientError(str(error.__cause__ or error)) from error
        raise Unavailable(f"Cannot fetch {url}: more than {_MAX_REDIRECTS} redirects.")


def require(answer: WebResponse, url: str) -> None:
    """Raise the error for any answer but a whole file."""
    if answer.is_cut:
        raise InvalidInput(f"{url} is larger than the limit. If you trust it, download it and import the file.")
    if answer.status in (404, 410):
        raise NotFound(f"Cannot fetch {url}: HTTP {answer.status}. Check the URL of the list's archive.")
    if 300 <= answer.status < 400 and (location := answer.headers.get("Location")):
        raise InvalidInput(f"{url} redirects to another site, {location[:200]}. If you trust that, give its URL.")
    if answer.status != 200:
        raise Unavailable(f"Cannot fetch {url}: HTTP {answer.status}. The archive must be public and allow downloads.")


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _saved(response: urllib3.BaseHTTPResponse, target: Path | None, limit: int) -> WebResponse:
    if response.status in TRANSIENT_STATUSES:
        with suppress(InvalidHeader):
            raise TransientError(f"HTTP {response.status}", urllib3.Retry().get_retry_after(response) or 0)
        raise TransientError(f"HTTP {response.status}")
    size = 0
    if response.status == 200 and target:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            while size <= limit and (piece := response.read1(_CHUNK, decode_content=True)):
                size += file.write(piece)
                deadline.received(len(piece))
    return WebResponse(response.status, response.headers, size > limit)
