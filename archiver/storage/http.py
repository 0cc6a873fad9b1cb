"""Any web server as a read-only store."""

from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader, LocationValueError, SSLError

from archiver import __version__
from archiver.errors import InvalidInput, NotFound, Unavailable
from archiver.format import keys
from archiver.storage import deadline
from archiver.storage.headers import cache_control
from archiver.storage.retry import PASSING_STATUSES, Passing, retrying
from archiver.storage.store import Forbidden, TooLarge

_MAX_REDIRECTS = 10


class HttpStore:
    requests = 8

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            host = parts.netloc.rpartition("@")[2]
            if not urllib3.util.parse_url(url).host:
                raise ValueError("it has no host")
        except ValueError as error:
            raise InvalidInput(f"Cannot use the URL: {error}.") from None
        # People paste what their browser shows.
        folder = parts.path.removesuffix(f"/{keys.HEAD}").removesuffix("/index.html").rstrip("/")
        self._origin = f"{parts.scheme}://{host}/"
        self.location = f"{parts.scheme}://{host}{folder}/"
        password = f"{unquote(parts.username)}:{unquote(parts.password or '')}" if parts.username else None
        self._credentials = urllib3.make_headers(basic_auth=password)
        self._pool = connection_pool(self.location, self.requests)

    def get(self, key: str, limit: int) -> bytes | None:
        url = self.location + quote(key)
        return retrying(lambda: self._follow(url, key, limit), f"fetch {url}")

    def _follow(self, url: str, key: str, limit: int) -> bytes | None:
        headers = {"User-Agent": f"archiver/{__version__}", "Accept-Encoding": "gzip"}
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
                        return _body(response, url, key, limit)
                    url = urljoin(url, target)
                finally:
                    if not response.isclosed():  # type: ignore[attr-defined]
                        response.close()  # What is unread may be endless.
                    response.release_conn()
        except (LocationValueError, ValueError) as error:
            raise Unavailable(f"Cannot fetch {url}: {error}.") from error
        except SSLError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise Unavailable(f"Cannot fetch {url}: {error}.") from error
            raise Passing(str(error)) from error
        except HTTPError as error:
            raise Passing(str(error.__cause__ or error)) from error
        raise Unavailable(f"Cannot fetch {url}: more than {_MAX_REDIRECTS} redirects.")


def connection_pool(url: str, size: int) -> urllib3.PoolManager:
    """Honours the usual proxy variables."""
    parts = urlsplit(url)
    timeout = urllib3.Timeout(connect=10, read=30)
    proxy = getproxies().get(parts.scheme)
    if proxy and not proxy_bypass(parts.hostname or ""):
        return urllib3.ProxyManager(proxy, maxsize=size, timeout=timeout)
    return urllib3.PoolManager(maxsize=size, timeout=timeout)


def read_body(response: urllib3.BaseHTTPResponse, limit: int) -> bytes:
    """The decoded body, or its first `limit` bytes and one more."""
    pieces, size = [], 0
    while size <= limit and (piece := response.read1(min(limit + 1 - size, 2**20), decode_content=True)):
        pieces.append(piece)
        size += len(piece)
        deadline.received(len(piece))
    return b"".join(pieces)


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
    if status in PASSING_STATUSES:
        try:
            pause = urllib3.Retry().get_retry_after(response) or 0
        except InvalidHeader:
            pause = 0
        raise Passing(f"HTTP {status}", pause)
    if status != 200:
        raise Unavailable(f"Cannot fetch {url}: HTTP {status}.")
    data = read_body(response, limit)
    if not key.endswith(".html") and _is_page(response, data):
        return None
    if len(data) > limit:
        raise TooLarge
    return data


def _is_page(response: urllib3.BaseHTTPResponse, data: bytes) -> bool:
    """Some hosts answer every unknown path with their home page, and 200."""
    return response.headers.get("Content-Type", "").startswith("text/html") and data[:512].lstrip(
        b"\xef\xbb\xbf \t\r\n"
    ).startswith(b"<")
