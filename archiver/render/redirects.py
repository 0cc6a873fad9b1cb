"""Writes the rules with which nginx, Apache and hosts that read `_redirects` send old addresses to the new pages.

Pipermail's pages, and the months of any list, are redirected straight to their pages. Every other old address of our
lists goes to lookup.html, so that the rules need not grow with each new mail.

Servers run these files, so only paths that match the strict patterns of format/old_links.py get into them.
"""

import re
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

from archiver.format.canonical import encode
from archiver.format.old_links import INDEX_PAGES, LIST_NAME, VOLUME, volumes_of
from archiver.render import old_links, paths
from archiver.render.job import Obsolete, SiteFile
from archiver.render.old_links import OldList, OldLists
from archiver.render.pages import old_urls
from archiver.render.plan import SiteUpdate

FOLDER = "redirects/"
HOST_RULES = "_redirects"

MAX_HOST_RULES = 1000
MAX_HOST_BYTES = 63_000
"""GitLab Pages reads 1,000 rules and 64 KB. Cloudflare allows more, but at most 100 rules with a wildcard."""
MAX_HOST_WILDCARDS = 90
MAX_HOST_LINE = 1000

_HYPERKITTY = r"/list/([\w+-]+)[@.][^/]+"
_FORMS = (
    (rf"{_HYPERKITTY}/([0-9]{{4}})/0?([0-9]{{1,2}})(?:/[0-9]{{1,2}})?/?$", "$2-$3"),
    (rf"{_HYPERKITTY}(?:/latest)?/?$", "index"),
    (rf"{_HYPERKITTY}/(?:message|thread)/", None),
    (rf"/({LIST_NAME})/attachments/([0-9]{{4}})0?([0-9]{{1,2}})[0-9]{{2}}/", "$2-$3"),
    (rf"/({LIST_NAME})/({VOLUME}/[0-9]+)\.html$", "$2"),
    (rf"/({LIST_NAME})/({VOLUME})(?:/(?:(?:{'|'.join(INDEX_PAGES)})\.html)?|\.txt(?:\.gz)?)?$", "$2"),
    (rf"^/(?:pipermail|mailman/private)/({LIST_NAME})(?:/(?:index\.html)?)?$", "index"),
    (rf"^/({LIST_NAME})/.+@", None),
)
"""The forms of old paths. The first group is the list, and the others give a `Redirect.name` unless it is None."""


class Redirect(NamedTuple):
    list: str
    name: str
    """This is `index`, a volume, a month as HyperKitty numbers it (`2010-4`), or a page (`2010-april/000068`)."""
    target: str


def build(update: SiteUpdate) -> Iterator[SiteFile | Obsolete]:
    database = update.database
    has_new_page = "SELECT 1 FROM old_keys WHERE sequence > ? AND key LIKE '%.html'"
    if old_links.changed_lists(database, update.since) or database.execute(has_new_page, [update.since]).fetchone():
        lists = old_links.read_lists(database)
    else:
        lists = {}
    if not lists:
        yield from [Obsolete(HOST_RULES)] * update.is_full_build
        return
    # Each character that means something to a server is percent-encoded.
    root = quote(update.settings.base_url or "/", safe="/:%[]~")
    prefix = f"archiver_{update.archive.identity.corpus_id[:8]}"
    folders = old_urls.folders(database, update.settings)
    redirects = sorted(_redirects(database, lists))
    yield SiteFile(old_links.LISTS, encode(OldLists(forwarding_folders=folders, lists=lists)) + b"\n")
    host_rules = _host_rules(database, root, lists, folders)
    for path, lines in {
        f"{FOLDER}nginx-http.conf": _nginx_maps(prefix, list(lists), redirects),
        f"{FOLDER}nginx-server.conf": _nginx_rules(prefix, root),
        f"{FOLDER}apache.conf": _apache_rules(prefix, root),
        f"{FOLDER}apache-map.txt": (f"{name}/{rest} {target}" for name, rest, target in redirects),
        f"{FOLDER}static-hosts.txt": host_rules,  # An operator who has their own `_redirects` copies from this.
        HOST_RULES: host_rules,
    }.items():
        yield SiteFile(path, "".join(f"{line}\n" for line in lines).encode())


def _redirects(database: sqlite3.Connection, lists: dict[str, OldList]) -> Iterator[Redirect]:
    volumes = {name: {volume for month in old.months for volume in volumes_of(month)} for name, old in lists.items()}
    for name, volume, path, target in _pages(database, lists):
        volumes[name].add(volume)
        yield Redirect(name, path.partition("/")[2].removesuffix(".html").lower(), target)
    for name, old in lists.items():
        yield Redirect(name, "index", paths.channel(old.channel))
        yield from (Redirect(name, volume, old.path_of(volume)) for volume in set(map(str.lower, volumes[name])))
        for month in old.months:
            yield Redirect(name, f"{month[:4]}-{int(month[5:])}", paths.month(old.channel, month))


def _pages(database: sqlite3.Connection, lists: dict[str, OldList]) -> Iterator[tuple[str, str, str, str]]:
    """Yield the list, volume, path and permalink of each pipermail page that exactly one message had."""
    rows = database.execute(
        "SELECT lower(o.list), o.volume, o.path, m.conversation_id, p.page, m.message_id FROM old_pages o"
        " CROSS JOIN old_keys k ON k.key = lower(o.path) CROSS JOIN messages m ON m.sequence = o.sequence"
        " CROSS JOIN site_placement p ON p.sequence = o.sequence GROUP BY k.key HAVING count(*) = 1 ORDER BY k.key"
    )
    return ((name, volume, path, paths.message(*place)) for name, volume, path, *place in rows if name in lists)


def _nginx_maps(prefix: str, names: list[str], redirects: list[Redirect]) -> Iterator[str]:
    # A number stands for each list, because nginx refuses long keys unless it is tuned.
    numbers = {name: number for number, name in enumerate(sorted(names), 1)}
    yield "# Include this file in the `http` block of nginx, and nginx-server.conf in the old archive's `server` block."
    yield f"map $uri ${prefix}_list {{"
    yield from (f'    "~*{form}" $1;' for form, _ in _FORMS)
    yield f"}}\nmap $uri ${prefix}_name {{"
    yield from (f'    "~*{form}" "{name or ""}";' for form, name in _FORMS)
    yield f"}}\nmap ${prefix}_list ${prefix}_number {{"
    yield from (f'    "~*^{re.escape(name)}$" {number};' for name, number in numbers.items())
    yield f'}}\nmap "${prefix}_number/${prefix}_name" ${prefix}_page {{'
    yield from (f'    {numbers[name]}/{rest} "{target}";' for name, rest, target in redirects)
    yield "}"


def _nginx_rules(prefix: str, root: str) -> Iterator[str]:
    yield "# Include this file in the old archive's `server` block, and nginx-http.conf in the `http` block."
    yield f'if (${prefix}_page) {{ return 301 "{root}${prefix}_page"; }}'
    yield f'if (${prefix}_number) {{ return 302 "{root}lookup.html?old=$request_uri"; }}'


def _apache_rules(prefix: str, root: str) -> Iterator[str]:
    root = root.replace("%", "\\%")
    yield "# Include this file in the old archive's VirtualHost, after `Define ARCHIVER_REDIRECTS /this/folder`."
    yield "RewriteEngine On"
    yield f"RewriteMap {prefix}_lower int:tolower"
    yield f'RewriteMap {prefix} "txt:${{ARCHIVER_REDIRECTS}}/apache-map.txt"'
    for form, name in _FORMS:
        if name:
            yield f"\nRewriteCond ${{{prefix}:${{{prefix}_lower:$1/{name}}}}} (.+)"
            yield f"RewriteRule {form} {root}%1 [R=301,NC,NE,QSD,L]"
        yield f"\nRewriteCond ${{{prefix}:${{{prefix}_lower:$1/index}}}} ."
        yield r"RewriteCond %{THE_REQUEST} ^\S+\s(\S+)"
        yield f"RewriteRule {form} {root}lookup.html?old=%1 [R=302,NC,NE,L]"


def _host_rules(database: sqlite3.Connection, root: str, lists: dict[str, OldList], folders: list[str]) -> list[str]:
    """Return as many exact rules as the hosts allow, and after them the wildcards that catch all other addresses."""
    own_path = re.sub(r"^https?://[^/]*", "", root)
    forwarded = {folder.split("/")[-2]: folder for folder in folders if not old_urls.HYPERKITTY_FOLDER.search(folder)}
    wildcards = [(f"/pipermail/{name}/", f"{root}{folder}") for name, folder in forwarded.items()][:MAX_HOST_WILDCARDS]
    wildcards += [
        (old, f"{root}lookup.html?old={old}") for old in ("/pipermail/", "/archives/list/", "/hyperkitty/list/")
    ]
    # Cloudflare follows a rule even where a file exists, so no rule may cover the site or its forwarding pages.
    taken = [own_path, *(own_path + folder for folder in folders)]
    last = [f"{old}* {new}:splat 302" for old, new in wildcards if not any(path.startswith(old) for path in taken)]
    rules, size = [], sum(len(line) + 1 for line in last)
    for _, _, path, target in _pages(database, lists):
        rules.append(f"/pipermail/{path} {root}{target} 301")
        size += len(rules[-1]) + 1
        if size > MAX_HOST_BYTES or len(rules) + len(last) > MAX_HOST_RULES:
            rules.pop()
            break
    return [line for line in rules + last if len(line) <= MAX_HOST_LINE]
