"""A server on loopback whose answers never end, in each of the ways that HTTP allows."""

import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress

from tests.support.events import OTHER

OK = f"HTTP/1.1 200 OK\r\nX-Corpus-Id: {OTHER}\r\nX-Corpus-Lineage: {OTHER}\r\n".encode()
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\x03"

STALLS = {
    "silence": (b"", b""),
    "dripped header": (OK + b"X-Padding: ", b"x"),
    "dripped body": (OK + b"Content-Length: 900\r\n\r\n", b" "),
    "dripped body of no length": (OK + b"\r\n", b" "),
    "dripped error": (b"HTTP/1.1 503 Busy\r\nContent-Length: 900\r\n\r\n", b" "),
    "100 Continue": (b"", b"HTTP/1.1 100 Continue\r\n\r\n" * 500),
    "dripped 100 Continue": (b"HTTP/1.1 100 Continue\r\nX-Padding: ", b"x"),
    "empty gzip blocks": (OK + b"Content-Encoding: gzip\r\n\r\n" + GZIP_HEADER, b"\0\0\0\xff\xff"),
    "chunk trailers": (CHUNKED + b"0\r\n", b"X-Trailer: x\r\n"),
    "dripped chunk size": (CHUNKED + b"1;", b"x"),
}
"""What the server sends first, and what it then repeats for ever."""


def certificate(folder):
    """A file with a new key and a self-signed certificate for 127.0.0.1."""
    path = folder / "loopback.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=loopback"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", path, "-out", path]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    return path


@contextmanager
def stalling(first, repeated, pem=None, pause=0.02):
    """The server's URL. With a certificate in `pem`, it speaks TLS."""
    stopped = threading.Event()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if pem:
        tls.load_cert_chain(pem)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), tls.wrap_socket(self.request, True) if pem else self.request as connection:
                connection.recv(2**16)
                connection.sendall(first)
                while not stopped.wait(pause):
                    connection.sendall(repeated)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{'https' if pem else 'http'}://127.0.0.1:{server.server_address[1]}/"
        finally:
            stopped.set()
            server.shutdown()
