"""What the first page of search results costs a reader: `python -m tests.bench.search_bytes DIRECTORY [QUERY...]`.

Each query runs in Chromium with an empty cache, against a loopback server that compresses nothing. The bytes are all
that the server sent: headers, page, styles and scripts too.
"""

import argparse
import shutil
import threading
from collections import Counter
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import sync_playwright

from archiver.render.preview import PreviewHandler, PreviewServer

QUERIES = [
    "memory leak",
    "namespace export",
    "package error",
    "R package",
    "of the",
    '"of the"',
    '"lazy evaluation"',
    '"R CMD check"',
    '"is not a function"',
    "read.table encoding",
    "R_HOME windows",
    "segfault author:ripley since:2005 until:2010",
    "%in%",
    "C++17",
    "new pipe operator",
    "lazy evalaution promise",
    "Error in dyn.load(file, DLLpath = DLLpath, ...) : unable to load shared object '/home/ann/R/mypkg/libs/mypkg.so':"
    " undefined symbol: my_solver In addition: Warning message: package or namespace load failed",
]
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PARTS = ("page", "index", "messages")


def counting_handler(sent, has_ranges=True):
    """A handler that appends (path, bytes) to `sent`. A body is counted before it goes, so none is missed."""

    class Counting(PreviewHandler):
        def do_GET(self):
            if not has_ranges:
                del self.headers["Range"]
            super().do_GET()

        def send_header(self, keyword, value):
            if keyword == "Content-Length" and self.command == "GET":
                sent.append((self.path, int(value)))
            super().send_header(keyword, value)

        def flush_headers(self):
            sent.append((self.path, sum(map(len, self._headers_buffer))))
            super().flush_headers()

    return Counting


def part_of(path):
    if path.startswith(("/search/", "/search-index")):
        return "index"
    return "messages" if path.startswith(("/archive/", "/c/")) else "page"


def measure(directory, queries, has_ranges=True):
    """Yields each query with its bytes by part, its requests, and the status line that the page shows."""
    sent = []
    with PreviewServer(directory, 0, counting_handler(sent, has_ranges)) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        for query in queries:
            sent.clear()
            with chromium.new_context() as context:
                page, requests = context.new_page(), []
                page.on("request", lambda request, requests=requests: requests.append(request))
                page.goto(f"{server.url}search.html?{urlencode({'q': query})}")
                page.locator("#search-results[aria-busy=false]").wait_for(state="attached", timeout=120_000)
                status = page.locator("#search-status").inner_text()
            sizes = Counter()
            for path, size in sent:
                sizes[part_of(path)] += size
            yield query, sizes, len(requests), status
        chromium.close()
        server.shutdown()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="a published site")
    parser.add_argument("queries", nargs="*", default=QUERIES, help="by default, some that suit the r-devel list")
    parser.add_argument("--no-ranges", action="store_true", help="ignore Range, as Cloudflare Pages does")
    arguments = parser.parse_args()
    print(f"| query | total KB | {' | '.join(PARTS)} | requests | result |\n|{'---|' * 7}")
    for query, sizes, requests, status in measure(arguments.directory, arguments.queries, not arguments.no_ranges):
        figures = " | ".join(f"{size / 1000:,.0f}" for size in (sizes.total(), *(sizes[part] for part in PARTS)))
        print(f"| `{query[:50]}` | {figures} | {requests} | {status} |")


if __name__ == "__main__":
    main()
