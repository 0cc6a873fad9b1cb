"""The forwarding pages of `--old-url-pages`, which stand at the paths that messages and months once had."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress

from archiver.errors import InvalidInput
from archiver.format import keys
from archiver.format.canonical import decode
from archiver.format.old_links import INDEX_PAGES
from archiver.render import old_links, paths
from archiver.render.earlier import TOUCHED_MESSAGES, Dependencies
from archiver.render.job import SiteJob, SiteSettings
from archiver.render.old_links import OldList, OldLists
from archiver.render.plan import PageKind, PageTask, SiteUpdate
from archiver.storage.store import STATE, ObjectTooLarge, ReadStore

HYPERKITTY_FOLDER = re.compile(r"(?:^|/)list/([\w+-]+)[@.][^/]+/\Z")

_FOLDER = re.compile(r"(?:[A-Za-z0-9][\w@+.-]{0,199}(?<!\.)/){1,8}", re.ASCII)
_FILE_NAME = re.compile(r"\.(?:html|xml|atom|txt)/", re.IGNORECASE)

# This steps from each list to the next in the index, where SELECT DISTINCT would read a row for each mail.
_LISTS = """
WITH RECURSIVE lists (name) AS (
    SELECT min(list) FROM old_pages
    UNION ALL SELECT (SELECT min(list) FROM old_pages WHERE list > name) FROM lists WHERE name NOTNULL
) SELECT name FROM lists WHERE name NOTNULL
"""
# A new message can take the key of an earlier one, whose page must then offer both.
_CLAIMED = "(SELECT DISTINCT key FROM old_keys WHERE sequence > :since) CROSS JOIN old_keys k USING (key)"
_PAGES = f"SELECT DISTINCT o.list, o.path FROM {_CLAIMED} CROSS JOIN old_pages o ON o.sequence = k.sequence"
_HASHES = f"""
SELECT key, max(p.conversation = p.sequence) FROM {_CLAIMED} CROSS JOIN site_placement p ON p.sequence = k.sequence
CROSS JOIN site_message_channels n ON n.sequence = k.sequence CROSS JOIN site_channels h ON h.number = n.channel
WHERE key GLOB 'message/{"[a-z2-7]" * 32}' AND h.name = :channel GROUP BY key
"""
DEPENDENCIES = Dependencies(1, showing_touched=(f"SELECT key FROM old_keys WHERE sequence IN {TOUCHED_MESSAGES}",))
"""The page of a message goes by its key. Those of months and lists are few, and are always rendered."""

_Forward = tuple[str, str | None, str | None]
"""A page's path within the folder, where it leads, and the key of its message if it has one."""


def checked_folder(text: str) -> str:
    """Return the value of `--old-url-folder` with a final slash."""
    if not _is_free(folder := f"{text.strip('/')}/"):
        raise InvalidInput(
            f"--old-url-folder must be a folder that the site does not use itself, such as pipermail/, not {text!r}."
        )
    return folder


def _is_free(folder: str) -> bool:
    from archiver.render.site import FOLDERS  # That module imports this one.

    is_taken = folder.lower().startswith((keys.ROOT, STATE, *FOLDERS))
    return bool(_FOLDER.fullmatch(folder)) and not is_taken and not _FILE_NAME.search(folder)


def folders(database: sqlite3.Connection, settings: SiteSettings) -> list[str]:
    """Return the folder of each list that gets forwarding pages."""
    if not settings.old_url_pages:
        return []
    names = [name for (name,) in database.execute(_LISTS)]
    found: set[str] = set()
    for top in settings.old_url_folders or ("",):
        found.update([top] if HYPERKITTY_FOLDER.search(top) else (f"{top}{name}/" for name in names))
    return sorted(filter(_is_free, found))


def folders_at(store: ReadStore, job: SiteJob) -> set[str]:
    """Return the folders that hold forwarding pages at a destination, or are about to. The index is up to date."""
    found = set(folders(job.index.connection, job.settings))
    with suppress(ObjectTooLarge, ValueError):
        first_line = (store.get(old_links.LISTS, old_links.LISTS_LIMIT) or b"").partition(b"\n")[0]
        found.update(filter(_is_free, decode(first_line, OldLists).forwarding_folders))
    return found


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    database = update.database
    if not (wanted := folders(database, update.settings)):
        return
    lists, changed = old_links.read_lists(database), old_links.changed_lists(database, update.since)
    stale = update.stale_pages(DEPENDENCIES)
    for folder in wanted:
        hyperkitty = HYPERKITTY_FOLDER.search(folder)
        name = hyperkitty[1] if hyperkitty else folder.split("/")[-2]
        if old := lists.get(name.lower()):
            pages = _of_hyperkitty if hyperkitty else _of_pipermail
            # A list that has only now become known also needs the pages of the mails that arrived before.
            (known_from,) = database.execute("SELECT sequence FROM old_lists WHERE name = ?", [name.lower()]).fetchone()
            since = 0 if known_from > update.since else update.since
            for path, target, key in pages(database, since, name, old, name.lower() in changed):
                known, is_unchanged = {"target": target}, key is not None and (key,) not in stale
                yield PageTask(folder + path, "forward.html", known=known, size=700, is_unchanged=is_unchanged)


def _of_pipermail(
    database: sqlite3.Connection, since: int, name: str, old: OldList, has_new_month: bool
) -> Iterator[_Forward]:
    volumes: set[str] = set()
    for (path,) in database.execute(f"SELECT path FROM ({_PAGES}) WHERE list = :name", {"since": since, "name": name}):
        volumes.add(path.split("/")[1])
        yield path.partition("/")[2], old_links.path_of_key(database, path.lower()), path.lower()
    if has_new_month:  # It may now be the first month of an earlier volume.
        volumes = {volume for (volume,) in database.execute("SELECT volume FROM old_pages WHERE list = ?", (name,))}
    for volume in sorted(volumes):
        yield from ((f"{volume}/{index}.html", old.path_of(volume), None) for index in INDEX_PAGES)
    if volumes:
        yield "index.html", paths.channel(old.channel), None


def _of_hyperkitty(
    database: sqlite3.Connection, since: int, name: str, old: OldList, has_new_month: bool
) -> Iterator[_Forward]:
    for key, begins_thread in database.execute(_HASHES, {"since": since, "channel": old.channel}):
        for kind in ("message", "thread") if begins_thread else ("message",):
            yield f"{kind}/{key[-32:].upper()}/index.html", old_links.path_of_key(database, key), key
    if has_new_month:
        yield from (
            (f"{month[:4]}/{int(month[5:])}/index.html", paths.month(old.channel, month), None) for month in old.months
        )
        yield "index.html", paths.channel(old.channel), None


KIND = PageKind(plan, lambda full: [("forward.html", {"target": "index.html"})])
