"""Matches the HTML pages of a pipermail tree to the mails of its text files, so that links to the pages keep working.

Pipermail writes each mail twice: to `dev/2010-April.txt`, and as a page such as `dev/2010-April/000068.html`. Neither
names the other. A page's reply link holds the mail's own Message-ID in later versions of Mailman, but in earlier ones
the parent's, or none. So a page is matched by several facts, and not at all where they leave doubt.
"""

import html
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import unquote

from archiver.format.old_links import INDEX_PAGES, LIST_NAME, VOLUME
from archiver.importers.files import DAMAGE, File
from archiver.importers.mail import headers, mbox
from archiver.importers.mail.mime import parse

_MAX_PAGE_BYTES = 32 * 2**20
_MOST_CANDIDATES = 200
"""A fact that more mails of a volume share is too common to find a page's mail by."""
_NO_VOLUME = "the text file of its volume was not read"

_VOLUME_FILE = re.compile(rf"({VOLUME})\.txt(?:\.gz)?")
_BOOKKEEPING = re.compile(rf"database/{VOLUME}-(?:article|author|date|subject|thread)|[^/]*/pipermail\.pck")
_PAGE_NAME = re.compile(r"[0-9]{1,9}\.html")
_FLAGS = re.IGNORECASE | re.DOTALL
_SUBJECT = re.compile(r"<h1>(.{0,4000}?)</h1>", _FLAGS)
_SENDER = re.compile(r"</h1>\s*+<b>(.{0,2000}?)</b>\s*+(?:<a\b[^>]*+>(.{0,2000}?)</a>)?", _FLAGS)
_DATE = re.compile(r"<i>([^<]{0,200})</i>", _FLAGS)
_REPLY_ID = re.compile(r'mailto:[^"]{0,4000}?in-reply-to=([^"&]*+)', _FLAGS)
_LIST_PAGE = re.compile(rf'/listinfo/({LIST_NAME})/?"')
_CLOCK = re.compile(r"(\d\d?):(\d\d):(\d\d)")
_TAG = re.compile(r"<[^<>]*+>")
_REPLY_MARK = re.compile(r"\b(?:re|fwd?|aw)\s*+:", re.IGNORECASE)
# Pipermail respells addresses on a page, and replaces letters that the list's charset lacks in the text file.
_UNSTABLE = re.compile(r" at |[^A-Za-z0-9]")


class _Facts(NamedTuple):
    """What a page or a mail says, in a form that is the same for both."""

    message_id: str
    """For a page, the Message-ID in its reply link."""
    time: tuple[int, ...]
    """The numbers of the server's local time, which the page and the mail's separator both give."""
    body: bytes
    subject: str
    sender: str
    name: str = ""
    """For a page, the sender's name. A mail has it within `sender`."""
    parent_ids: tuple[str, ...] = ()


class _Match(NamedTuple):
    lines: tuple[int, ...]
    """The lines of the text file at which the copies of the mail begin."""
    is_exact: bool
    """Whether page and mail have the same time and the same text."""


class PipermailPages:
    """Keeps the outcome for each page over a run, since a volume often comes both as .txt and as .txt.gz."""

    def __init__(self) -> None:
        self._outcomes: dict[tuple[str, str], tuple[str, str | None]] = {}
        """Holds each page's label, and the reason why it has no mail, if it has none."""

    def is_page(self, file: File) -> bool:
        """Whether the file is a mail's page or one of pipermail's indexes. A page counts as unmatched until it is."""
        folder = file.path.parent
        if not re.fullmatch(VOLUME, folder.name) or file.path.suffix != ".html":
            if file.path.name == "index.html":
                return any(map(_VOLUME_FILE.fullmatch, file.tree.names_in(folder)))
            return bool(_BOOKKEEPING.fullmatch(f"{folder.name}/{file.path.name}"))
        if _PAGE_NAME.fullmatch(file.path.name):
            self._note(_place(file), file.label, _NO_VOLUME)
            return True
        return file.path.stem in INDEX_PAGES

    def old_paths(self, volume: File, list_name: str | None) -> dict[int, tuple[str, ...]]:
        """Return the paths of the pages of each mail in a volume's text file, by the line at which the mail begins."""
        if not (named := _VOLUME_FILE.fullmatch(volume.path.name)):
            return {}
        folder = volume.path.parent / named[1]
        names = sorted(filter(_PAGE_NAME.fullmatch, volume.tree.names_in(folder)))
        if not names:
            return {}
        mails, matches = _Mails(volume), []
        for page in filter(None, (volume.beside(folder / name) for name in names)):
            text = _text_of(page)
            # The footer gives the list's name on the server, which matters if the tree's folder has been renamed.
            lists = {list_name or "", *_LIST_PAGE.findall(text.rpartition("<!--endarticle-->")[2])[-1:]} - {""}
            match = mails.match(_facts_of_page(text)) if lists else "neither it nor the tree's folder names the list"
            matches.append((page, sorted(lists), match))
        proven = {match.lines for *_, match in matches if isinstance(match, _Match) and match.is_exact}
        paths = defaultdict[int, tuple[str, ...]](tuple)
        for page, list_names, match in matches:
            if isinstance(match, _Match) and not match.is_exact and match.lines in proven:
                match = "the only mail that resembles it has a page of its own"
            for line in match.lines if isinstance(match, _Match) else ():
                paths[line] += tuple(f"{name}/{named[1]}/{page.path.name}" for name in list_names)
            self._note(_place(page), page.label, match if isinstance(match, str) else None)
        return paths

    def _note(self, place: tuple[str, str], label: str, problem: str | None) -> None:
        """A match stays, and any other outcome takes the place of `_NO_VOLUME`."""
        earlier = self._outcomes.get(place)
        if not earlier or (earlier[1] and problem != _NO_VOLUME):
            self._outcomes[place] = label, problem

    def update(self, later: "PipermailPages") -> None:
        for place, outcome in later._outcomes.items():
            self._note(place, *outcome)

    def matched(self) -> int:
        return sum(problem is None for _, problem in self._outcomes.values())

    def unmatched(self) -> list[tuple[str, str]]:
        return sorted((label, problem) for label, problem in self._outcomes.values() if problem)


def _place(file: File) -> tuple[str, str]:
    return file.tree_label, str(file.path)


class _Mails:
    """The mails of one volume, by the facts that can lead to them."""

    def __init__(self, volume: File) -> None:
        self._lines: defaultdict[_Facts, list[int]] = defaultdict(list)
        self._by_fact: defaultdict[object, list[_Facts]] = defaultdict(list)
        for line, facts in _facts_of_mails(volume):
            self._lines[facts].append(line)
        for facts in self._lines:
            for fact in facts.message_id, facts.time, facts.body:
                self._by_fact[fact].append(facts)

    def match(self, page: _Facts | None) -> _Match | str:
        """Return the page's mail, or the reason why it has none."""
        if not page:
            return "it is damaged, or not a page that pipermail wrote for a mail"
        shared = [self._by_fact.get(fact, []) for fact in (page.message_id, page.time, page.body) if fact]
        candidates = {mail for mails in shared if len(mails) <= _MOST_CANDIDATES for mail in mails}
        if page.message_id:
            candidates = {mail for mail in candidates if page.message_id in (mail.message_id, *mail.parent_ids)}
        for proves in _PROOFS:
            found = [mail for mail in candidates if proves(page, mail)]
            if len(found) > 1:
                found = [mail for mail in found if _same_heading(page, mail)] or found
            if len(found) > 1:
                return f"{len(found)} mails fit it equally well"
            if found:
                return _Match(tuple(self._lines[found[0]]), _same_time(page, found[0]) and page.body == found[0].body)
        return "no mail in the text file of its volume fits it"


def _same_heading(page: _Facts, mail: _Facts) -> bool:
    return page.subject == mail.subject and (page.sender or page.name) in mail.sender


def _same_time(page: _Facts, mail: _Facts) -> bool:
    return bool(page.time) and page.time == mail.time


def _in_another_zone(page: _Facts, mail: _Facts) -> bool:
    """Zones differ by whole quarters of an hour, so the seconds and the rest of the minutes stay."""
    if not page.time or not mail.time:
        return False
    (*_, minute, second), (*_, other_minute, other_second) = page.time, mail.time
    return page.time[0] == mail.time[0] and second == other_second and (minute - other_minute) % 15 == 0


def _has_id(page: _Facts, mail: _Facts) -> bool:
    return bool(page.message_id) and page.message_id == mail.message_id


_PROOFS: tuple[Callable[[_Facts, _Facts], bool], ...] = (
    lambda page, mail: _same_time(page, mail) and page.body == mail.body and _has_id(page, mail),
    lambda page, mail: _same_time(page, mail) and page.body == mail.body and _same_heading(page, mail),
    lambda page, mail: _in_another_zone(page, mail) and page.body == mail.body and _same_heading(page, mail),
    lambda page, mail: _has_id(page, mail) and page.body == mail.body and _same_heading(page, mail),
    # The bodies can differ, for example where an administrator has edited one of them.
    lambda page, mail: _has_id(page, mail) and _same_time(page, mail) and _same_heading(page, mail),
)
"""The combinations of facts that show a page to be a mail's, the strongest first. A Message-ID alone is not one."""


def _text_of(page: File) -> str:
    """Only ASCII letters and digits are compared, so the page's charset does not matter."""
    try:
        with page.open() as stream:
            return stream.read(_MAX_PAGE_BYTES).decode("latin-1")
    except DAMAGE:
        return ""


def _facts_of_page(text: str) -> _Facts | None:
    head, _, rest = text.partition("<!--beginarticle-->")
    body, has_end, _ = rest.rpartition("<!--endarticle-->")
    subject, sender = _SUBJECT.search(head), _SENDER.search(head)
    if not has_end or not subject or not sender:
        return None
    date, reply_id = _DATE.search(head, sender.end()), _REPLY_ID.search(head)
    return _Facts(
        message_id="".join(unquote(reply_id[1]).split()).strip("<>") if reply_id else "",
        time=_time(date[1]) if date else (),
        body=_digest(_shown(body)),
        subject=_subject(_shown(subject[1])),
        sender=_stable(_shown(sender[2] or "")).lower(),
        name=_stable(_shown(sender[1])).lower(),
    )


def _facts_of_mails(volume: File) -> Iterator[tuple[int, _Facts]]:
    """Damage ends the list quietly, because the import itself reports it when it reads the same file."""
    try:
        with volume.open() as stream:
            for entry in mbox.split_mbox(stream):
                head, _, body = (entry.mail or b"").replace(b"\r\n", b"\n").partition(b"\n\n")
                mail = parse(head + b"\n\n")
                yield entry.line, _Facts(
                    message_id=(own := headers.own_id(mail, decoded=False)),
                    time=_time(entry.separator.decode("latin-1")[-32:]),
                    body=_digest(body.decode("latin-1")),
                    subject=_subject(headers.field(mail, "subject", [])),
                    sender=_stable(headers.field(mail, "from", [])).lower(),
                    parent_ids=tuple(headers.ancestor_ids(mail, own)),
                )  # fmt: skip
    except DAMAGE:
        return


def _shown(markup: str) -> str:
    return html.unescape(_TAG.sub("", markup))


def _stable(text: str) -> str:
    return _UNSTABLE.sub("", text)


def _digest(text: str) -> bytes:
    return sha256(_stable(text).encode()).digest()


def _subject(text: str) -> str:
    return _stable(_REPLY_MARK.sub("", text)).lower()


def _time(text: str) -> tuple[int, ...]:
    """Return the year, day, hour, minute and second. A page names the month in the list's language."""
    clock = _CLOCK.search(text)
    rest = _CLOCK.sub(" ", text)
    year, day = re.search(r"(?<![\d+-])\d{4}\b", rest), re.search(r"(?<![\d+-])\d\d?(?!\d)", rest)
    return (int(year[0]), int(day[0]), *map(int, clock.groups())) if clock and year and day else ()
