"""Reads standard input, which may hold anything that a file can, or one mail from a mail server's pipe."""

import os
import shutil
import sys
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import IO

from archiver.errors import WrongUsage
from archiver.importers.sources import Fetched, SourceFile

LABEL = "standard input"


def fetch(folder: Path) -> Fetched:
    if sys.stdin.isatty():
        raise WrongUsage("Standard input (-) is a terminal. Pipe a mail or an export into the command.")
    kept = _kept(sys.stdin.buffer)
    kept.seek(0)
    # Postfix, Exim and qmail set these variables, and pipe exactly one mail. They may put an mbox separator before
    # it without escaping the separators in its text, so that as an mbox it would fall into several mails.
    is_delivery = "SENDER" in os.environ and "RECIPIENT" in os.environ
    if not (is_delivery and kept.readline(1000).startswith(b"From ")):
        kept.seek(0)
    with (folder / "input").open("wb") as copy:
        shutil.copyfileobj(kept, copy)
    return Fetched(LABEL, [SourceFile(LABEL, str(folder / "input"))], has_news=True)


@lru_cache(1)
def _kept(stream: IO[bytes]) -> IO[bytes]:
    """A pipe can be read only once, but a run that loses a race for the archive starts again."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    return copy
