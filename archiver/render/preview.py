"""A static server on loopback that answers as a bucket or a web server would."""

import os
import re
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from archiver.storage.headers import content_type
from archiver.storage.store import UNFINISHED

_RANGE = re.compile(r"bytes=(\d{0,18})-(\d{0,18})")


class PreviewServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, root: Path, port: int, handler: type["PreviewHandler"] | None = None) -> None:
        self.root = root.resolve()
        super().__init__(("127.0.0.1", port), handler or PreviewHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # Browsers hang up all the time.
            super().handle_error(request, client_address)


class PreviewHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: PreviewServer

    def do_GET(self) -> None:
        if not self.is_meant_for_us():
            self.send_error(HTTPStatus.MISDIRECTED_REQUEST, "Open the address that archiver printed")
            return
        name = unquote(urlsplit(self.path).path)
        path = self._file(name + "index.html" if name.endswith("/") else name)
        if path:
            self._send(path)
        elif self._file(f"{name}/index.html"):
            self.send_response(HTTPStatus.MOVED_PERMANENTLY)
            self.send_header("Location", f"/{quote(name.strip('/'))}/")
            self.send_header("Content-Length", "0")
            self.end_headers()
        elif page := self._file("404.html"):
            self._send(page, HTTPStatus.NOT_FOUND)
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    do_HEAD = do_GET

    def is_meant_for_us(self) -> bool:
        """Check the Host header, or another site could point its name at loopback and read an unpublished archive."""
        return self.headers.get("Host", "localhost").split(":")[0] in ("127.0.0.1", "localhost")

    def _file(self, name: str) -> Path | None:
        """Find a file. Hidden files such as .git, unfinished files and files outside the root stay private."""
        if any(part.startswith(".") for part in name.split("/")) or f"{UNFINISHED}/" in re.sub("/+", "/", name):
            return None
        try:
            path = (self.server.root / name.lstrip("/")).resolve()
            return path if path.is_relative_to(self.server.root) and path.is_file() else None
        except (OSError, ValueError):
            return None

    def _send(self, path: Path, status: HTTPStatus = HTTPStatus.OK) -> None:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            start, end = 0, size
            wanted = _RANGE.fullmatch(self.headers.get("Range", ""))
            if status == HTTPStatus.OK and wanted and (wanted[1] or wanted[2]):
                start = int(wanted[1]) if wanted[1] else max(0, size - int(wanted[2]))
                end = min(size, int(wanted[2]) + 1) if wanted[1] and wanted[2] else size
                if start >= end:
                    self.send_error(HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE)
                    return
                self.send_response(HTTPStatus.PARTIAL_CONTENT)
                self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}")
            else:
                self.send_response(status)
            self.send_header("Content-Type", content_type(path.name))
            self.send_header("Content-Length", str(end - start))
            self.send_header("Accept-Ranges", "bytes")
            self.send_header("Cache-Control", "no-cache, no-transform")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            if self.command == "GET" and end > start:
                self.connection.sendfile(file, start, end - start)

    def log_message(self, format: str, *args: Any) -> None:
        """Suppress the request log, because only the command line may print."""
