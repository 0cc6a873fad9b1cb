"""Static hosts that differ in what they send for a missing file."""

from tests.conftest import AnyHostHandler


def host_that_sends(page, status):
    """A handler that answers every missing file with that file and status."""

    class Handler(AnyHostHandler):
        def send_error(self, code, *_):
            data = page.read_bytes()
            self.send_response(status)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    return Handler
