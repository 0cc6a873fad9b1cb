"""Kills a command at each of its steps in turn: `python -m tests.lifecycle.killing FOLDER KIND STRIDE ARGUMENT...`

Each attempt runs in a copy of FOLDER, named FOLDER-N, until one ends by itself. A step is an SQL statement
(KIND "sql") or a change to a folder (either KIND).
"""

import itertools
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from importlib import import_module
from pathlib import Path

_CHANGES = {"os.link", "os.rename", "os.remove", "os.rmdir"}


def killed_copies(folder, kind, stride, *arguments):
    """The folders that killed runs left. Each has its own cache, in `cache`."""
    command = [sys.executable, "-m", __name__, folder, kind, stride, *arguments]
    ended = subprocess.run(list(map(str, command)), cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return sorted(folder.parent.glob(f"{folder.name}-*"))


def _attempt(folder, kind, fatal, arguments):
    from archiver.cli.app import run

    os.chdir(folder)
    os.environ["ARCHIVER_CACHE_DIR"] = f"{folder}/cache"
    steps, connect = itertools.count(), sqlite3.connect

    def step(*_):
        if next(steps) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*given, **named):
        connection = connect(*given, **named)
        connection.execute("PRAGMA secure_delete = OFF")  # As most builds of SQLite have it.
        connection.set_trace_callback(step)
        return connection

    if kind == "sql":
        sqlite3.connect = traced
    sys.addaudithook(lambda event, _: event in _CHANGES and step())
    return run(arguments)


def _main(folder, kind, stride, *arguments):
    for module in ("cli.app", "cli.output", "backup.copies", "takedown.remove", "importers.selective_import"):
        import_module(f"archiver.{module}")
    for fatal in itertools.count(0, int(stride)):
        copy = shutil.copytree(folder, f"{folder}-{fatal:04}")
        if not os.fork():
            os._exit(_attempt(copy, kind, fatal, list(arguments)))
        status = os.waitstatus_to_exitcode(os.wait()[1])
        if status != -signal.SIGKILL:
            shutil.rmtree(copy)
            sys.exit(status)


if __name__ == "__main__":
    _main(*sys.argv[1:])
