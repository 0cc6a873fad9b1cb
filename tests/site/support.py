"""Publishing small histories, and reading the pages back."""

import json
import random
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

from archiver.format.events import AUTHOR_KEY, CHANNEL_DESCRIPTION, CHANNEL_ID, CHANNEL_NAME, FURTHER_CHANNELS
from archiver.render import paths
from archiver.storage.store import STATE
from tests.support.events import message, provenance, relationship, retraction, uuid, write_export

EXAMPLE = Path(__file__).parents[2] / "examples" / "events.jsonl"
CHANNELS = [None, "general", "General", "../../up", "日本語", "nul", " ", "a/b"]
UNDATED = "1970-01-01T00:00:00Z"
_VOID = {"meta", "link", "img", "input", "br", "hr"}


@dataclass
class Node:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    def __getitem__(self, name):
        return self.attributes[name]

    def walk(self):
        for child in self.children:
            if isinstance(child, Node):
                yield child
                yield from child.walk()

    def all(self, selector):
        """By `tag`, `.class` or `#id`, with spaces for descendants."""
        first, _, rest = selector.partition(" ")

        def matches(node):
            classes = [f".{name}" for name in node.attributes.get("class", "").split()]
            return first in (node.tag, f"#{node.attributes.get('id')}", *classes)

        found = list(filter(matches, self.walk()))
        return [inner for node in found for inner in node.all(rest)] if rest else found

    def one(self, selector):
        (node,) = self.all(selector)
        return node

    def texts(self, selector):
        return [node.text for node in self.all(selector)]

    @property
    def raw(self):
        return "".join(child if isinstance(child, str) else child.raw for child in self.children)

    @property
    def text(self):
        return " ".join(self.raw.split())


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.stack = [Node("", {})]

    def handle_starttag(self, tag, attributes):
        self.handle_startendtag(tag, attributes)
        if tag not in _VOID:
            self.stack.append(self.stack[-1].children[-1])

    def handle_startendtag(self, tag, attributes):
        self.stack[-1].children.append(Node(tag, dict(attributes)))

    def handle_endtag(self, tag):
        assert self.stack.pop().tag == tag

    def handle_data(self, data):
        self.stack[-1].children.append(data)


def parse(source):
    parser = _Parser()
    parser.feed((source.read_bytes() if isinstance(source, Path) else source).decode())
    return parser.stack[0]


def conversation_path(number, page=1):
    return paths.conversation(uuid(10**9 + number), page)


def anchor(sequence):
    return f"#m-{uuid(sequence)}"


class Publisher:
    def __init__(self, cli, folder):
        self._cli = cli
        self._export = folder / "events.jsonl"
        self.site = folder / "public"

    def __call__(self, lines, *options, to=None, **header):
        self.result = self._cli.ok("publish", write_export(self._export, lines, **header), to or self.site, *options)
        return to or self.site


def stamps(site):
    return {path.relative_to(site).as_posix(): path.stat().st_ino for path in site.rglob("*") if path.is_file()}


def rewritten(site, before):
    """The site's pages that were written since `stamps` gave `before`."""
    changed = {path for path, inode in stamps(site).items() if before.get(path) != inode}
    return {path for path in changed if not path.startswith(("archive/", STATE, "search", "lookup"))}


def sent_to(*channels):
    """The metadata of a message that was cross-posted to those channels."""
    return {FURTHER_CHANNELS: json.dumps(channels, ensure_ascii=False, separators=(",", ":"))}


def _random_metadata(rng):
    metadata = sent_to(*rng.sample([*CHANNELS[1:], "announce"], 2)) if rng.random() < 0.15 else {}
    for key, chance, values in (
        ("source", 0.6, ("mail", "slack")),
        (AUTHOR_KEY, 0.4, [f"{n:032x}" for n in range(6)]),
        (CHANNEL_ID, 0.15, ["C1"]),
        (CHANNEL_NAME, 0.6, ("lobby", "announce", "nul")),
        (CHANNEL_DESCRIPTION, 0.1, ("", "About *tides*")),
    ):
        if rng.random() < chance:
            metadata[key] = rng.choice(values)
    return metadata or None


def random_history(seed, count):
    """Events, each with the lines that go before it. Times jump about, and relationships go anywhere."""
    rng = random.Random(seed)
    events, messages, standing, sequence = [], [], [], 0
    while len(events) < count:
        sequence += rng.choice((1, 1, 1, 4))
        year, month = rng.choice((2024, 2025, 2025)), rng.choice((1, 2, 2, 2, 7, 11))
        time = f"{year}-{month:02}-{rng.randint(1, 28):02}T10:00:00Z"
        time = UNDATED if rng.random() < 0.04 else time
        roll = rng.random()
        if roll < 0.62 or not messages:
            data = {
                "author": rng.choice(("planner", "builder", "<tester>", f"guest {rng.randrange(20)}")),
                "title": rng.choice((None, f"Topic {sequence}")),
                "channel": rng.choice(CHANNELS + ["general"] * 8),
                "body": f"{sequence} " + "word " * rng.choice((1, 5, 400)),
                "metadata": _random_metadata(rng),
            }
            before = [provenance(sequence)] if rng.random() < 0.05 else []
            events.append([*before, message(sequence, rng.choice((0, 1, rng.randint(2, 60))), time, **data)])
            messages.append(sequence)
        elif roll < 0.9 or not standing:
            kind = rng.choice(("replies-to", "replies-to", "cites"))
            events.append([relationship(sequence, rng.choice(messages), rng.choice(messages), kind, time)])
            standing.append(sequence)
        else:
            events.append([retraction(sequence, standing.pop(rng.randrange(len(standing))), time)])
    return events


def lines_of(events):
    return [line for event in events for line in event]
