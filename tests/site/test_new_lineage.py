"""A new lineage renders only what it may have changed, and leaves the site that a build from nothing would give."""

import json
import random
import shutil
from itertools import count
from pathlib import Path

import pytest

from archiver.errors import Unavailable
from archiver.format import packing
from archiver.format.events import AUTHOR_KEY, CHANNEL_ID, CHANNEL_NAME, MAIL_ID, OLD_PATHS
from archiver.format.old_links import message_id_hash
from archiver.publish.destination import staging
from archiver.reader.index.cache import cache_root
from archiver.render import earlier, excerpts, paths
from archiver.render.templating import Renderer
from archiver.storage.store import STATE
from tests.site.support import conversation_path, sent_to
from tests.support.events import LINEAGE, message, provenance, relationship, retraction, uuid, with_files, write_export
from tests.support.places import tree

OLD = "https://lists.example.org"
SETTINGS = (
    *("--base-url", "https://example.org/", "--old-url-pages"),
    *("--old-url-folder", "pipermail", "--old-url-folder", "archives/list/dev@lists.example.org"),
)
SECRET = "hunter2hunter2"


@pytest.fixture(autouse=True)
def _small_segments(monkeypatch):
    monkeypatch.setattr(packing, "CLOSING_RECORDS", 12)


@pytest.fixture
def rendered(monkeypatch):
    """The paths of the pages that have been rendered."""
    found, render = [], Renderer.render

    def noting(self, path, *arguments):
        found.append(path)
        return render(self, path, *arguments)

    monkeypatch.setattr(Renderer, "render", noting)
    return found


def site_of(folder):
    """The home page and about.html are left out, since they tell of the lineage that was replaced."""
    left_out = "archive/", STATE, "index.html", "about.html"
    return {key: data for key, data in tree(folder).items() if not key.startswith(left_out)}


def differing(one, other):
    one, other = site_of(one), site_of(other)
    return [key for key in sorted(one.keys() | other.keys()) if one.get(key) != other.get(key)]


class History:
    """Mail and chat whose conversations link to each other in every way. Each event is a list of lines."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.events = {}
        self._sequences = count(1)

    def lines(self):
        return [line for event in self.events.values() for line in event]

    def of_type(self, kind):
        return [sequence for sequence, event in self.events.items() if event[-1]["type"] == kind]

    def append(self):
        rng, sequence, messages = self.rng, next(self._sequences), self.of_type("message.created")
        retracted = {self._data(one)["relationship_id"] for one in self.of_type("relationship.retracted")}
        standing = [one for one in self.of_type("relationship.asserted") if uuid(one) not in retracted]
        if (roll := rng.random()) < 0.8 or not messages:
            self.events[sequence] = self._message(sequence)
        elif roll < 0.96 or not standing:
            ends = rng.choice(messages), rng.choice(messages)
            self.events[sequence] = [relationship(sequence, *ends, rng.choice(("replies-to", "cites")))]
        else:
            self.events[sequence] = [retraction(sequence, rng.choice(standing))]

    def remove(self):
        """A message goes with its relationships, and a relationship with its retraction."""
        kind = self.rng.choice(["message.created"] * 4 + ["relationship.asserted", "relationship.retracted"])
        for sequence in self.rng.sample(found := self.of_type(kind), min(1, len(found))):
            gone = {uuid(sequence)}
            for other in list(self.events):
                if other == sequence or any(
                    value in gone for value in self._data(other).values() if type(value) is str
                ):
                    gone.add(uuid(other))
                    del self.events[other]

    def amend(self):
        sequence = self.rng.choice(self.of_type("message.created"))
        old, new = self.events[sequence][-1], self._message(sequence)[-1]
        name = self.rng.choice([*sorted(new["data"].keys() - {"message_id", "content_type"}), "occurred_at"])
        if name == "occurred_at":
            old[name] = new[name]
        else:
            old["data"][name] = new["data"][name]

    def blank(self):
        self._data(self.rng.choice(self.of_type("message.created")))["body"] = "[removed]"

    def _data(self, sequence):
        return self.events[sequence][-1]["data"]

    def _message(self, sequence):
        rng = self.rng
        conversation = rng.choice((0, 1, *(rng.randrange(2, 50) for _ in range(6))))
        month = rng.choice((2, 2, 2, 2, 3, 3, 3, rng.randint(1, 12)))
        source = ("mail", "slack", "mail", "zulip")[conversation % 4]
        metadata = {"source": source}
        if source == "mail":
            old_path = f"dev/2025-February/{rng.randrange(60):06}.html"
            metadata |= {MAIL_ID: f"{sequence}@mail.test", OLD_PATHS: json.dumps([old_path])}
            metadata |= sent_to(*rng.sample(("users", "announce", "dev"), 2)) if rng.random() < 0.25 else {}
        elif source == "zulip":
            metadata[OLD_PATHS] = json.dumps([f"narrow/stream/7/near/{sequence}"])
        elif rng.random() < 0.3:
            metadata |= {CHANNEL_ID: "C1", CHANNEL_NAME: rng.choice(("lobby", "hall", "porch"))}
        author = rng.choice(("planner", "builder", f"guest {rng.randrange(40)}"))
        if author == "builder":
            author, metadata[AUTHOR_KEY] = f"builder {rng.randrange(9)}", "b" * 32
        data = {
            "author": author,
            "title": rng.choice((None, f"Topic {rng.randrange(4)}", f"Subject {rng.randrange(999)}")),
            "channel": rng.choice(("dev", "dev", "users")) if source == "mail" else source,
            "body": f"{rng.random()} {self._link() if rng.random() < 0.3 else ''} " + "word " * rng.choice((1, 5, 400)),
            "metadata": metadata,
        }
        event = message(sequence, conversation, f"2025-{month:02}-{rng.randint(1, 28):02}T10:00:00Z", **data)
        return [provenance(sequence), event] if rng.random() < 0.05 else [event]

    def _link(self):
        rng, other = self.rng, self.rng.randrange(1, 130)
        return rng.choice((
            f"{OLD}/pipermail/dev/2025-February/{rng.randrange(60):06}.html",
            f"{OLD}/archives/list/dev@lists.example.org/message/{message_id_hash(f'{other}@mail.test')}/",
            f"{OLD}/#narrow/stream/7-zulip/topic/Topic.20{rng.randrange(4)}",
            f"https://example.org/{paths.message(uuid(10**9), 1, uuid(other))}",
            f"https://example.org/{conversation_path(rng.randrange(2, 50))}#main",
        ))  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_each_lineage_gives_the_site_of_a_build_from_nothing(publish, cli, small_pages, rendered, tmp_path, seed):
    history, lineage, kept = History(seed), LINEAGE, 0
    for _ in range(120):
        history.append()
    site = publish(history.lines(), *SETTINGS)
    for number in range(8):
        for _ in range(history.rng.choice((1, 1, 2))):
            history.rng.choice((history.remove, history.remove, history.amend, history.amend, history.blank))()
        for _ in range(history.rng.choice((0, 0, 2))):
            history.append()
        replaced, lineage = lineage, uuid(5000 + number)
        # A line in `removals` makes the run a takedown, with its purge and its spare pages.
        header = {"history_lineage": lineage, "removals": [removal_of(9000 + n) for n in range(number // 2)]}
        rendered.clear()
        publish(history.lines(), "--supersede", replaced, **header)
        kept -= len(rendered)
        rendered.clear()
        assert differing(site, publish(history.lines(), *SETTINGS, to=tmp_path / lineage, **header)) == []
        kept += len(rendered)
    assert kept > 2 * len(rendered)  # On average, more than a quarter of the pages were kept.
    cli.ok("verify", site, "--site")


def _in_chat(sequence, label):
    return message(sequence, sequence, channel="chat", metadata={CHANNEL_ID: "C1", CHANNEL_NAME: label})


FAR_APART = [
    *(message(n, n, f"2025-{n:02}-01T10:00:00Z", channel="dev") for n in (1, 2, 3)),
    message(4, 4, channel="a", body=f"https://example.org/{paths.message(uuid(10**9 + 2), 1, uuid(2))}"),
    message(5, 5, channel="b", body=f"https://example.org/{conversation_path(2)}#main"),
    *(_in_chat(6, "lobby"), _in_chat(7, "lobby"), _in_chat(8, "hall")),
    relationship(9, 4, 5, "cites"),
    retraction(10, 9),
]


@pytest.mark.parametrize("gone", [{2}, {8}, {10}, {9, 10}], ids=["month and links", "label", "retraction", "citation"])
@pytest.mark.lengthy
def test_a_removal_reaches_the_pages_of_other_conversations(publish, cli, gone):
    publish(FAR_APART)
    rest = [line for line in FAR_APART if line["sequence"] not in gone]
    cli.ok("verify", publish(rest, "--supersede", LINEAGE, history_lineage=uuid(5000)), "--site")


def runs_of(site):
    listing = json.loads((site / "search-index.txt").read_bytes().partition(b"\n")[0])
    return [[run["name"] for run in listing[kind]] for kind in ("search", "lookup")]


def changed_runs(publish, cli, before, after):
    """Whether each search run, and each lookup run, has a new name. They cover 24, 12 and 2 messages, and 36 and 2."""
    old = runs_of(publish(before))
    new = runs_of(site := publish(after, *SUPERSEDE, history_lineage=uuid(5000)))
    cli.ok("verify", site, "--site")
    return [[a != b for a, b in zip(*kind, strict=True)] for kind in zip(old, new, strict=True)]


def with_changes(changes):
    return [
        message(n, **{"conversation": n, "title": "T", "channel": "dev", **changes.get(n, {})}) for n in range(1, 39)
    ]


_REPLY = {30: {"conversation": 1}}
_CROSS_POST = {3: {"channel": "a"}, 4: {"channel": "b"}, 30: {"metadata": sent_to("a", "b")}}
_UNTITLED = {1: {"title": ""}, **_REPLY}
_LONG = {n: {"conversation": 1} for n in (2, 3, 4, 5, 30)}
_IN_TOPIC = {"metadata": {"source": "zulip", OLD_PATHS: '["narrow/stream/7/near/1"]'}}
EARLY_CHANGES = {
    "text": (_REPLY, {1: {"body": "Other"}}, [[True, False, False], [False, False]]),
    "title": (_REPLY, {1: {"title": "Other"}}, [[True, True, False], [False, False]]),
    "opening words": (_UNTITLED, {1: {"title": "", "body": "Other"}}, [[True, True, False], [False, False]]),
    "channel": (_REPLY, {1: {"channel": "other"}}, [[True, True, False], [False, False]]),
    "order of channels": (_CROSS_POST, {2: {"channel": "b"}}, [[True, True, False], [False, False]]),
    "page": (_LONG, {2: {}}, [[True, True, False], [True, False]]),
    "first of a topic": ({1: _IN_TOPIC, 38: _IN_TOPIC}, {1: {}}, [[True, False, False], [True, True]]),
}


@pytest.mark.parametrize("case", EARLY_CHANGES)
@pytest.mark.lengthy
def test_a_later_run_is_renamed_only_if_an_early_change_reaches_it(publish, cli, small_pages, case):
    before, change, expected = EARLY_CHANGES[case]
    assert changed_runs(publish, cli, with_changes(before), with_changes(before | change)) == expected


def test_a_run_that_keeps_its_name_is_not_built_again(publish):
    site = publish(with_changes({}))
    kept = site / "search" / runs_of(site)[0][1] / "days.bin"
    kept.write_bytes(b"not built again")
    publish(with_changes({1: {"body": "Other"}}), *SUPERSEDE, history_lineage=uuid(5000))
    assert kept.read_bytes() == b"not built again"


def talk(without=None):
    """Twenty conversations of three messages by two people, two conversations to a month."""
    lines = []
    for n in range(3, 63):
        time, body = f"2025-{(n + 3) // 6:02}-{n % 3 + n // 3 + 1:02}T10:00:00Z", SECRET if n == 31 else f"Words {n}"
        lines.append(message(n, n // 3, time, author=f"person {n // 6}", channel="dev", title=f"T{n // 3}", body=body))
    return [line for line in lines if line["sequence"] != without]


def removal_of(number):
    return {"message_ids": [uuid(number)], "removed_at": "2026-01-01T00:00:00Z"}


TAKEDOWN = {"history_lineage": uuid(5000), "removals": [removal_of(31)]}
SUPERSEDE = ("--supersede", LINEAGE)


def numerous(rendered):
    return {path for path in rendered if path.startswith(("c/", "authors/", "channels/dev/2025"))}


def holding_the_secret(*folders):
    files = (path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
    return [path for path in files if SECRET.encode() in path.read_bytes()]


@pytest.mark.lengthy
def test_a_takedown_renders_only_the_pages_near_the_message(publish, cli, rendered):
    site = publish(talk())
    rendered.clear()
    publish(talk(without=31), *SUPERSEDE, **TAKEDOWN)
    author = paths.author(paths.author_identity(None, "person 5"))
    assert numerous(rendered) == {*map(conversation_path, (9, 10, 11)), author, "channels/dev/2025-05.html"}
    assert holding_the_secret(site, cache_root()) == []
    cli.ok("verify", site, "--site")


@pytest.mark.lengthy
def test_a_takedown_reads_the_text_of_the_changed_segment_only(publish, monkeypatch):
    publish(talk())
    read, opening = [], excerpts.opening
    monkeypatch.setattr(excerpts, "opening", lambda message: read.append(message.message_id) or opening(message))
    publish(talk(without=31), *SUPERSEDE, **TAKEDOWN)
    assert uuid(32) in read
    assert len(read) <= 2 * packing.CLOSING_RECORDS


@pytest.mark.parametrize("source", ["zulip", "mail"])
@pytest.mark.lengthy
def test_a_topic_or_list_passes_to_a_message_in_a_later_segment(publish, tmp_path, source):
    def with_old_address(sequence):
        path = f"narrow/stream/7/near/{sequence}" if source == "zulip" else f"dev/2025-February/{sequence:06}.html"
        metadata = {"source": source, OLD_PATHS: json.dumps([path])}
        return message(sequence, sequence, title="Topic", channel=f"channel {sequence}", metadata=metadata)

    link = message(41, 41, body=f"{OLD}/#narrow/stream/7-zulip/topic/Topic")
    lines = [with_old_address(1), *(message(n, n) for n in range(2, 40)), with_old_address(40), link]
    site, header = publish(lines, *SETTINGS), TAKEDOWN | {"removals": [removal_of(1)]}
    publish(lines[1:], *SUPERSEDE, **header)
    assert differing(site, publish(lines[1:], *SETTINGS, to=tmp_path / "afresh", **header)) == []


def test_a_last_page_that_loses_its_only_message_becomes_a_spare_page(publish, cli, small_pages, rendered):
    lines = [message(n, 1 if n <= 31 else 2, body=SECRET if n == 31 else "Words") for n in range(1, 52)]
    publish(lines, removals=[removal_of(99)])
    rendered.clear()
    site = publish(lines[:30] + lines[31:], *SUPERSEDE, **TAKEDOWN | {"removals": [removal_of(99), removal_of(31)]})
    assert holding_the_secret(site) == []
    assert conversation_path(1, 7) in rendered
    assert conversation_path(2, 5) in tree(site).keys() - rendered
    cli.ok("verify", site, "--site")


@pytest.mark.lengthy
def test_a_mirror_keeps_its_pages_too(publish, cli, rendered, tmp_path, monkeypatch):
    cli.ok("mirror", site := publish(talk(), "--no-site"), mirror := tmp_path / "mirror")
    with monkeypatch.context() as patch:  # A takedown clears the old lineage's caches of every destination.
        patch.setenv("ARCHIVER_CACHE_DIR", str(tmp_path / "cache of the origin"))
        publish(talk(without=31), *SUPERSEDE, "--no-site", **TAKEDOWN)
    rendered.clear()
    cli.ok("mirror", site, mirror, "--accept-lineage", uuid(5000))
    assert len(numerous(rendered)) == 5
    assert holding_the_secret(mirror, cache_root()) == []
    cli.ok("verify", mirror, "--site")


@pytest.mark.lengthy
def test_a_missing_page_is_rendered_although_it_is_unchanged(publish, cli):
    site = publish(talk())
    (site / conversation_path(2)).unlink()
    cli.ok("verify", publish(talk(without=31), *SUPERSEDE, **TAKEDOWN), "--site")


def _lose_the_cache(publish, monkeypatch):
    shutil.rmtree(cache_root())


def _touch_the_index(publish, monkeypatch):
    (index,) = cache_root().rglob("index.sqlite")
    index.write_bytes(index.read_bytes() + bytes(4096))


def _lose_the_marker(publish, monkeypatch):
    shutil.rmtree(publish.site / STATE)


def _append_without_the_site(publish, monkeypatch):
    publish([*talk(), message(70)], "--no-site")


def _append_from_another_machine(publish, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("ARCHIVER_CACHE_DIR", str(publish.site.parent / "other cache"))
        publish([*talk(), message(70)])


def _change_the_version(publish, monkeypatch):
    monkeypatch.setattr("archiver.render.version.site_version", lambda: "later")


def _change_many_events(publish, monkeypatch):
    monkeypatch.setattr("archiver.history.difference.report.MAX_SEQUENCES", 0)


def _touch_many_conversations(publish, monkeypatch):
    monkeypatch.setattr(earlier, "MAX_STALE", 0)


@pytest.mark.parametrize(
    "doubt",
    [
        *(_lose_the_cache, _touch_the_index, _lose_the_marker, _append_without_the_site, _append_from_another_machine),
        *(_change_the_version, _change_many_events, _touch_many_conversations),
        *("--rebuild-site", "--repair", "--title=Another"),
    ],
)
@pytest.mark.lengthy
def test_in_any_doubt_every_page_is_rendered(publish, rendered, monkeypatch, doubt):
    site = publish(talk())
    if callable(doubt):
        doubt(publish, monkeypatch)
    rendered.clear()
    publish(talk(without=31), *SUPERSEDE, *[doubt] * (not callable(doubt)), **TAKEDOWN)
    assert numerous(rendered) == numerous(tree(site))
    assert holding_the_secret(site, cache_root()) == []


@pytest.mark.lengthy
def test_after_a_failure_among_the_pages_no_cache_has_the_text_and_all_is_rendered(
    publish, cli, rendered, tmp_path, monkeypatch
):
    def die(*_):
        assert holding_the_secret(cache_root()) == []
        raise Unavailable("The disk is full.")

    lines = [message(31, title=SECRET), *talk()[40:]]
    site = publish(lines)
    assert holding_the_secret(cache_root())
    with monkeypatch.context() as patch:
        patch.setattr(Renderer, "render", die)
        export = write_export(tmp_path / "later.jsonl", lines[1:], **TAKEDOWN)
        cli.fails(5, "unavailable", "publish", export, site, *SUPERSEDE)
    assert holding_the_secret(cache_root()) == []
    rendered.clear()
    publish(lines[1:], **TAKEDOWN)
    assert numerous(rendered) == numerous(tree(site))
    assert holding_the_secret(site) == []


@pytest.mark.slow
def test_a_takedown_in_a_bucket_downloads_only_the_segments_that_differ(cli, export, new_place, proxy, monkeypatch):
    monkeypatch.setattr(staging, "_WORTH_A_LISTING", 0)
    lines = [*with_files(1, b"An attachment makes the purge look into every segment."), *talk()]
    cli.ok("publish", export(lines), place := new_place("moto"))
    relay = proxy()
    cli.ok("publish", export(lines[:-1], **TAKEDOWN | {"removals": [removal_of(62)]}), place, *SUPERSEDE)
    read = {path for path in relay.paths("GET") if "/segments/" in path}
    assert len(tree(place, "archive/segments/")) >= 10
    assert len(read) <= 2, read
    assert len([path for path in relay.paths("PUT") if "/c/" in path]) == 1
    cli.ok("verify", place, "--site")
