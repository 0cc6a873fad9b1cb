"""What reaches the terminal. Strangers' text passes through `printable`, so it cannot steer one."""

import json
import re
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TextIO

from archiver.runtime.progress import Progress

if TYPE_CHECKING:
    from archiver.format.documents import Positioned

_STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Control characters other than newline and tab, and direction overrides, as visible escapes."""
    return _STEERING.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    """For a stranger's text within a line of ours, where a newline could forge the next one."""
    return text.replace("\n", "\\n")


def _write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def say(text: str) -> None:
    _write(sys.stdout, text)


def warn(text: str) -> None:
    _write(sys.stderr, text)


def print_json(document: Mapping[str, Any]) -> None:
    import msgspec

    say(json.dumps(document, separators=(",", ":"), default=msgspec.to_builtins))


def report(as_json: bool, result: Mapping[str, Any], text: str) -> None:
    """A command's success, for a program or for a person. Keys whose value is None are left out."""
    if as_json:
        print_json({"ok": True, **{key: value for key, value in result.items() if value is not None}})
    else:
        say(text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def size(byte_count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if byte_count < 1000:
            return f"{byte_count:.0f} {unit}" if unit == "bytes" else f"{byte_count:.1f} {unit}"
        byte_count /= 1000
    return f"{byte_count:.1f} TB"


class _TerminalProgress(Progress):
    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._shown_at = 0.0

    def step(self, what: str, done: int, total: int | None = None) -> None:
        if self._on_terminal and time.monotonic() - self._shown_at > 0.1:
            self._shown_at = time.monotonic()
            amount = f"{done:,} of {total:,}" if total else f"{done:,}"
            print(f"\r{printable(one_line(what))}: {amount}\x1b[K", end="", file=sys.stderr, flush=True)

    def note(self, text: str) -> None:
        self.erase()
        warn(text)

    def erase(self) -> None:
        if self._shown_at:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    """Steps show on standard error, and only on a terminal; notes always do."""
    progress = _TerminalProgress()
    try:
        yield progress
    finally:
        progress.erase()


def position_fields(snapshot: "Positioned") -> dict[str, Any]:
    return {name: getattr(snapshot, name) for name in ("corpus_id", "history_lineage", "at", "record_count")}


def position_text(snapshot: "Positioned") -> str:
    return (
        f"  corpus   {snapshot.corpus_id}\n"
        f"  lineage  {snapshot.history_lineage}\n"
        f"  at       sequence {snapshot.at}, {counted(snapshot.record_count, 'event')}"
    )
