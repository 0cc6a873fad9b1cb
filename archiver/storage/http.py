"""Any web server as a read-only store."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar
from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader, LocationValueError, SSLError

from archiver import __version__
from archiver.errors import InvalidInput, NotFound, Unavailable
from archiver.format import keys
from archiver.storage import deadline
from archiver.storage.headers import cache_control
from archiver.storage.retry import TRANSIENT_STATUSES, TransientError, retrying
from archiver.storage.store import MAX_WHOLE_BYTES, Forbidden, ObjectTooLarge, Part, ReadStore, log_call

_MAX_REDIRECTS = 10

Result = TypeVar("Result")
_Reader = Callable[[urllib3.BaseHTTPResponse, str], Result]


class HttpStore(ReadStore):
    concurrency = 8

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            host = parts.netloc.rpartition("@")[2]
            if not urllib3.util.parse_url(url).host:
                raise ValueError("it has no host")
        except ValueError as error:
            raise InvalidInput(f"Cannot use the URL: {error}.") from None
        # Users paste the URL from their browser's address bar.
        folder = parts.path.removesuffix(f"/{keys.HEAD}").removesuffix("/index.html").rstrip("/")
        self._url = url
        self._origin = f"{parts.scheme}://{host}/"
        self.location = f"{parts.scheme}://{host}{folder}/"
        password = f"{unquote(parts.username)}:{unquote(parts.password or '')}" if parts.username else None
        self._credentials = urllib3.make_headers(basic_auth=password)
        self._pool = connection_pool(self.location, self.concurrency)

    def locator(self) -> str:
        return self._url

    def get(self, key: str, limit: int) -> bytes | None:
        return self._fetch(key, {"Accept-Encoding": "gzip"}, lambda response, url: _body(response, url, key, limit))

    def get_range(self, key: str, start: int, end: int) -> Part | None:
        def read(response: urllib3.BaseHTTPResponse, url: str) -> Part | None:
            if response.status not in (206, 416):
                whole = _body(response, url, key, MAX_WHOLE_BYTES)
            elif _is_range_of_object(response, start):
                return Part(read_body(response, end - start))
            else:
                whole = self.get(key, MAX_WHOLE_BYTES)
            return None if whole is None else Part(whole, is_whole=True)

        try:
            return self._fetch(key, {"Accept-Encoding": "identity", "Range": f"bytes={start}-{end - 1}"}, read)
        except ObjectTooLarge:
            raise Unavailable(f"Cannot fetch a part of {self.location}{key}: the host sends no ranges.") from None

    def _fetch(self, key: str, headers: dict[str, str], read: _Reader[Result]) -> Result:
        log_call("read", self.location, key)
        url = self.location + quote(key)
        return retrying(lambda: self._follow(url, key, headers, read), f"fetch {url}")

    def _follow(self, url: str, key: str, headers: dict[str, str], read: _Reader[Result]) -> Result:
        """Follows redirects here, because urllib3 would read the body of each one, which may be endless."""
        headers = {"User-Agent": f"archiver/{__version__}", **headers}
        if cache_control(key) == "no-cache":
            headers["Cache-Control"] = "no-cache"
        try:
            for _ in range(_MAX_REDIRECTS):
                credentials = self._credentials if url.startswith(self._origin) else {}
                response = self._pool.request(
                    "GET", url, headers=headers | credentials, preload_content=False, redirect=False, retries=False
                )
                try:
                    if not (target := response.get_redirect_location()):
                        return read(response, url)
                    url = urljoin(url, target)
                finally:
                    if not response.isclosed():  # type: ignore[attr-defined]
                        response.close()
                    response.release_conn()
        except (LocationValueError, ValueError) as error:
            raise Unavailable(f"Cannot fetch {url}: {error}.") from error
        except HTTPError as error:
            if isinstance(error, SSLError) and "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise Unavailable(f"Cannot fetch {url}: {error}.") from error
            raise TransientError(str(error.__cause__ or error)) from error
        raise Unavailable(f"Cannot fetch {url}: more than {_MAX_REDIRECTS} redirects.")


def connection_pool(url: str, size: int) -> urllib3.PoolManager:
    """Returns a pool for requests to `url`, which honours the usual proxy variables."""
    parts = urlsplit(url)
    timeout = urllib3.Timeout(connect=10, read=30)
    proxy = getproxies().get(parts.scheme)
    if proxy and not proxy_bypass(parts.hostname or ""):
        return urllib3.ProxyManager(proxy, maxsize=size, timeout=timeout)
    return urllib3.PoolManager(maxsize=size, timeout=timeout)


def read_body(response: urllib3.BaseHTTPResponse, limit: int) -> bytes:
    """Returns the decoded body, up to one byte past `limit`."""
    return deadline.read_limited(lambda size: response.read1(size, decode_content=True), limit, 2**20)


def _body(response: urllib3.BaseHTTPResponse, url: str, key: str, limit: int) -> bytes | None:
    status = response.status
    if status == 404 and key == keys.HEAD and "X-Corpus-Lineage" in response.headers:
        raise NotFound(
            f"{url.removesuffix(key)} is a corpus service, not an archive. Give its corpus file or an archive instead. "
            "`archiver publish` makes an archive from the service, with a token in ARCHIVER_TOKEN."
        )
    if status in (404, 410):
        return None
    if status == 403:
        raise Forbidden(f"Cannot fetch {url}: HTTP 403. It is not public, or missing on a host that hides the fact.")
    if status in TRANSIENT_STATUSES:
        with suppress(InvalidHeader):
            raise TransientError(f"HTTP {status}", urllib3.Retry().get_retry_after(response) or 0)
        raise TransientError(f"HTTP {status}")
    if status != 200:
        raise Unavailable(f"Cannot fetch {url}: HTTP {status}.")
    data = read_body(response, limit)
    if not key.endswith(".html") and _is_fallback_page(response, data):
        return None
    if len(data) > limit:
        raise ObjectTooLarge
    return data


def _is_range_of_object(response: urllib3.BaseHTTPResponse, start: int) -> bool:
    """Some hosts count a range in compressed bytes, or in the page that they send for a missing file."""
    headers = response.headers
    return (
        headers.get("Content-Range", "").startswith(f"bytes {start}-")
        and headers.get("Content-Encoding", "identity") == "identity"
        and not headers.get("Content-Type", "").startswith("text/html")
    )


def _is_fallback_page(response: urllib3.BaseHTTPResponse, data: bytes) -> bool:
    """Some hosts answer every unknown path with their home page, and 200."""
    is_html = response.headers.get("Content-Type", "").startswith("text/html")
    return is_html and data[:512].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
