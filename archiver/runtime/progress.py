"""Lets a job tell its caller what it is doing. Only the command line prints."""

import logging

_log = logging.getLogger("archiver.stages")


class Progress:
    """Logs each stage of a job and shows nothing. The command line passes a subclass that also prints."""

    _stage = ""

    def step(self, what: str, done: int, total: int | None = None) -> None:
        """Report that `done` of `total` units of the stage `what` are finished. Call it once per file or segment."""
        if what != self._stage:
            self._stage = what
            _log.info("%s: %s", what, amount(done, total))

    def note(self, text: str) -> None:
        """Tell the operator something. A note may quote a message, so it is not logged."""


def amount(done: int, total: int | None) -> str:
    return f"{done:,} of {total:,}" if total else f"{done:,}"


SILENT = Progress()
