"""Finds out what is new at each source, and downloads it. This needs the sources' cursors, but no corpus."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from archiver.errors import InvalidInput, WrongUsage
from archiver.importers.cursors import cursor_name, decoded
from archiver.importers.fetching import local, standard_input
from archiver.importers.sources import STANDARD_INPUT, Fetched, Sources
from archiver.runtime.progress import SILENT, Progress

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")


@contextmanager
def fetching(sources: Sources, cursors: Mapping[str, bytes], progress: Progress = SILENT) -> Iterator[Sources]:
    """Give the same sources with `fetched` set, unless it is set already. Downloads are deleted after the block."""
    if sources.fetched is not None:
        yield sources
        return
    if STANDARD_INPUT in sources.paths:
        if len(sources.paths) > 1:
            raise WrongUsage("Standard input (-) cannot be read together with other paths. Import it by itself.")
        # No later run can bring the rest of a mail that seems to be cut.
        sources = replace(sources, choices=replace(sources.choices, include_unfinished=True))
    with ExitStack() as stack:
        yield replace(sources, fetched=[_fetch(path, sources, cursors, stack, progress) for path in sources.paths])


def _fetch(path: str, sources: Sources, cursors: Mapping[str, bytes], stack: ExitStack, progress: Progress) -> Fetched:
    def new_folder() -> Path:
        return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="archiver-")))

    if path == STANDARD_INPUT:
        return standard_input.fetch(new_folder())
    scheme = found[1].lower() if (found := _SCHEME.match(path)) else None
    place = path if scheme else os.path.relpath(path, sources.base) if sources.base else os.path.abspath(path)
    name = cursor_name(place, sources.choices, sources.settings)
    stored = cursors.get(name)
    cursor = decoded(stored, sources.reread)
    # The libraries for the network are slow to load, and most runs need none.
    if scheme in ("http", "https"):
        from archiver.importers.fetching import web

        wants_files = sources.settings.get("attachments", sources.choices.attachments)
        fetched = web.fetch(path, cursor.position, new_folder(), wants_files, progress)
    elif scheme in ("imap", "imaps"):
        from archiver.importers.fetching import imap

        fetched = imap.fetch(path, cursor.position, new_folder(), sources.password_env, progress)
    elif scheme:
        raise InvalidInput(f"A source cannot be a {scheme}:// URL. Give a path, or an https:// or imaps:// URL.")
    else:
        fetched = local.fetch(path, cursor, sources.jobs, progress)
    return replace(fetched, cursor_name=name, cursor=cursor, stored_cursor=stored)
