"""Real services on loopback: in a thread, in a process of their own, and behind a proxy that tampers."""

import json
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3

from archiver.corpus import tokens
from archiver.corpus.creation import writing
from archiver.corpus.database import Corpus
from archiver.runtime.progress import SILENT
from archiver.service.server import Server, listen, pin, url_of
from tests.support.ceph import free_port

PATIENCE = 60


def issue(path, name="planner", read_only=False):
    with writing(path) as write:
        return tokens.issue(write, name, read_only)


def raw_copy(path, copy):
    """What `cp` makes: the same ids, and nothing to stop it from taking writes."""
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
    return copy


def events_in(path):
    with Corpus(path) as corpus, corpus.read() as view:
        return [record.event for record in view.records()]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Service:
    """In a thread. It is public unless told otherwise, since most tests are not about tokens."""

    def __init__(self, path, token=None, port=0, public=True, corpus_id=None, lineage=None, settings=None):
        self.path, self.token = path, token
        live, _ = pin(str(path), corpus_id, lineage, SILENT)
        self.identity = live.identity
        listener, ready = listen("127.0.0.1", port), threading.Event()
        self.port = listener.getsockname()[1]
        self.url = url_of("127.0.0.1", self.port)
        self._server = Server(live, public, ready.set, settings)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._pool = urllib3.PoolManager(retries=False, timeout=PATIENCE)
        self._thread.start()
        assert ready.wait(PATIENCE)

    def stop(self):
        self._pool.clear()
        self._server.should_exit = True
        self._thread.join(PATIENCE)
        assert not self._thread.is_alive()

    def request(self, method, path, headers=None, **more):
        return self._pool.request(method, self.url + path.lstrip("/"), headers=headers, **more)

    def get(self, path, headers=None, **query):
        return self.request("GET", f"corpus/{path}", headers, fields=query)

    def send(self, path, body, headers=None, method="POST"):
        """With the writer's token."""
        data = json.dumps(body) if isinstance(body, dict) else body
        headers = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        return self.request(method, f"corpus/{path}", headers, body=data)

    @contextmanager
    def stream(self, query="", headers=None):
        """The events, each as a dict of its fields."""
        response = self.request("GET", f"corpus/stream{query}", headers, preload_content=False)
        assert response.status == 200, response.data

        def events():
            text = b""
            while piece := response.read1():
                *whole, text = (text + piece).split(b"\n\n")
                for event in whole:
                    fields = dict(line.split(": ", 1) for line in event.decode().split("\n"))
                    if "data" in fields:
                        yield fields | {"data": json.loads(fields["data"])}

        with closing(response):
            yield events()


class Process:
    """`archiver serve`, as a user starts it."""

    def __init__(self, path, *options, port=0, open_files=None):
        command = [sys.executable, "-m", "archiver", "serve", str(path), "--port", str(port), "--json", *options]
        if open_files:
            command = ["sh", "-c", f'ulimit -n {open_files} && exec "$@"', "sh", *command]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.said = json.loads(self.process.stdout.readline())
        assert self.said["ok"], self.said
        self.url = self.said["url"]
        self.port = urllib3.util.parse_url(self.url).port

    def stop(self):
        self.process.kill()
        self.process.communicate()


class Nginx:
    """A real nginx before `target`, with a `proxy_pass` and nothing else."""

    def __init__(self, folder, target):
        port = free_port()
        self.url = url_of("127.0.0.1", port)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = " ".join(f"{kind}_temp_path {folder}/nginx-{kind};" for kind in kinds)
        (folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}} http {{ access_log off; {temporary}"
            f" server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {target.rstrip('/')}; }} }} }}"
        )
        self._process = subprocess.Popen(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"])

        def is_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        wait_until(is_listening)

    def stop(self):
        self._process.kill()
        self._process.wait()


class Proxy:
    """Passes requests on to `target`, and each answer through `tamper(path, status, headers, body)`."""

    def __init__(self, target, tamper=lambda path, *answer: answer):
        self.target, self.tamper, self.seen = target, tamper, []
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                proxy.seen.append((self.path, self.headers))
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                url = proxy.target + self.path[1:]
                real = urllib3.request(self.command, url, body=sent or None, headers=dict(self.headers), retries=False)
                kept = {name: value for name, value in real.headers.items() if name.startswith("x-corpus")}
                status, headers, body = proxy.tamper(self.path, real.status, kept, real.data)
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = url_of("127.0.0.1", self._server.server_port)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


def refusal(response):
    body = response.json()
    assert body["ok"] is False and body["error"]["message"]
    return response.status, body["error"]["code"]
