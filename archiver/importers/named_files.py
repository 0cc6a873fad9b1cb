"""Finds the files that messages in JSON Lines attach. One that looks like mail must not be imported by itself."""

import json
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from archiver.format.events import MAX_EVENT_BYTES

JSON_LINES_NAME = re.compile(r"\.(?:jsonl|ndjson)(?:\.\w{2,3})?$", re.IGNORECASE)
MAX_LINE_BYTES = 6 * MAX_EVENT_BYTES
"""JSON spells a character in at most six bytes."""


def comparable(path: str) -> str:
    return unicodedata.normalize("NFC", os.path.normpath(path.replace("\\", "/")))


def files_named_in(stream: IO[bytes], own_path: str) -> Iterator[str]:
    """Yield each path in the form that `comparable` gives. A line that is not sound is left to the reader."""
    while line := stream.readline(MAX_LINE_BYTES):
        if b'"files"' in line:
            with suppress(ValueError, RecursionError, TypeError, KeyError, AttributeError):
                for named in json.loads(line.decode(errors="replace"), strict=False)["files"]:
                    path = named.get("path", "") if isinstance(named, dict) else named
                    if (whole := comparable(os.path.join(os.path.dirname(own_path), path))) != comparable(own_path):
                        yield whole
