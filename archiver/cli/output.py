"""Prints results, progress and questions. All text passes through `printable`, so no stranger controls a terminal."""

import json
import logging
import re
import sys
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, closing
from shlex import quote
from typing import TYPE_CHECKING, Any, TextIO

from archiver.errors import InvalidInput
from archiver.runtime.progress import Progress, amount

if TYPE_CHECKING:
    from archiver.format.documents import Positioned

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Turn direction overrides, and control characters other than newline and tab, into visible escapes."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    """Escape the newlines in a stranger's text, which could otherwise forge a line of our output."""
    return text.replace("\n", "\\n")


def _write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def warn(text: str) -> None:
    _write(sys.stderr, text)


def print_json(document: Mapping[str, Any]) -> None:
    import msgspec

    _write(sys.stdout, json.dumps(document, separators=(",", ":"), default=msgspec.to_builtins))


def report(as_json: bool, result: Mapping[str, Any], text: str) -> None:
    """Print a command's success as JSON or as text. The JSON leaves out the keys whose value is None."""
    if as_json:
        print_json({"ok": True, **{key: value for key, value in result.items() if value is not None}})
    else:
        _write(sys.stdout, text)


def report_at(as_json: bool, position: "Positioned", result: Mapping[str, Any], summary: str, *more: str) -> None:
    """Like `report`, but add where the corpus or archive now stands. The lines in `more` follow that."""
    report(as_json, {**position_fields(position), **result}, "\n".join([summary, position_text(position), *more]))


def ask(progress: Progress, question: str) -> bool:
    progress.note(f"{question} [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def confirm(progress: Progress, plan: str, action: str) -> None:
    """Show the plan and ask whether to go on. Any answer but yes ends the command."""
    if not ask(progress, f"{plan}\nGo on?"):
        raise InvalidInput(f"{action} was not confirmed, so nothing was changed. Answer y, or pass --yes.")


def supersede_advice(corpus: str, lineage: str) -> list[str]:
    return [
        f"  archiver publish {quote(corpus)} DEST --supersede {lineage}",
        "If that lineage was never published, give the one that `archiver status DEST` shows.",
        "A signed archive also needs --key FILE.",
    ]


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
        # A line that redraws itself would garble the log.
        self._on_terminal = sys.stderr.isatty() and not logging.getLogger("archiver").isEnabledFor(logging.INFO)
        self._shown_at = 0.0

    def step(self, what: str, done: int, total: int | None = None) -> None:
        super().step(what, done, total)
        if self._on_terminal and time.monotonic() - self._shown_at > 0.1:
            self._shown_at = time.monotonic()
            print(f"\r{printable(one_line(what))}: {amount(done, total)}\x1b[K", end="", file=sys.stderr, flush=True)

    def note(self, text: str) -> None:
        self.close()
        warn(text)

    def close(self) -> None:
        """Erase the line that shows the current step."""
        if self._shown_at:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def terminal_progress() -> AbstractContextManager[Progress]:
    """Show a job's notes on standard error, and also its steps if that is a terminal."""
    return closing(_TerminalProgress())


def position_fields(snapshot: "Positioned") -> dict[str, Any]:
    return {name: getattr(snapshot, name) for name in ("corpus_id", "history_lineage", "at", "record_count")}


def position_text(snapshot: "Positioned") -> str:
    return (
        f"  corpus   {snapshot.corpus_id}\n"
        f"  lineage  {snapshot.history_lineage}\n"
        f"  at       sequence {snapshot.at}, {counted(snapshot.record_count, 'event')}"
    )
