"""A generated archive, and a brute-force search of it that shares no code with the product."""

import json
import random
import re
import unicodedata
from datetime import UTC, datetime, timedelta
from functools import cache

from tests.site.support import sent_to
from tests.support.events import message, relationship

VOCABULARY = """the of a memory leak Memory out package check error read table read.table R_HOME home r.home café CAFE
cafe\u0301 Straße strasse naïve 東京 京都 東京都 検索 한국어 Ελλάδα ελλαδα привет שלום 4.2.1 x internationalisation
internationalization antidisestablishmentarianism_2 pneumonoultramicroscopicsilicovolcanoconiosis""".split()  # noqa: SIM905
GAPS = [" "] * 8 + [", ", ". ", "\n", "\n> ", "-", " (", ") ", "_", ".", " — "]
AUTHORS = ["planner", "Release Planner", "Rédacteur en chef", "build-agent", "翻訳者"]
CHANNELS = ["general", "general-chat", "Ops Room", None]


def generated(count):
    """`count` messages, some with a relationship after them. Times mostly rise."""
    chance, events = random.Random(5), []

    def text(length):
        words = chance.choices(VOCABULARY, [1 / (rank + 3) for rank in range(len(VOCABULARY))], k=length)
        return "".join(word + chance.choice(GAPS) for word in words)

    for number in range(1, count + 1):
        days = number * 3 // 2 + (chance.randrange(-400, 400) if number % 9 == 0 else 0)
        time = (datetime(2019, 1, 1, 23, 30, tzinfo=UTC) + timedelta(days=days)).strftime("%FT%TZ")
        fields = {
            "author": chance.choice(AUTHORS),
            "body": text(chance.choice([0, 2, 6, 12, 25]) if number % 100 else 400) + f" only{number}",
            "title": chance.choice([None, text(3)]),
            "channel": chance.choice(CHANNELS),
            "metadata": sent_to("ops room", "General") if number % 7 == 0 else None,
        }
        events.append(message(3 * number, 1 if number % 3 == 0 else number // 5 + 2, time, **fields))
        if number % 10 == 0:
            events.append(relationship(3 * number + 1, 3 * number, 3 * number - 3))
    return events


@cache
def _spelled_out(text):
    """Words between spaces, with a joiner as a word of its own."""
    text = re.sub("([一-鿿가-힣])", r" \1 ", text)
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    words = re.findall(r"[^\W_]+|(?<=[^\W_])[._](?=[^\W_])", text)
    return f" {' '.join(words)} "


def scan(events, phrases=(), author=None, channel=None, since="0000", until="9999"):
    """The messages that match, oldest in the archive first."""
    channels, found = {}, []
    for event in events:
        if event["type"] != "message.created":
            continue
        said, day = event["data"], event["occurred_at"][:10]
        own = [said.get("channel"), *json.loads((said.get("metadata") or {}).get("archiver.channels", "[]"))]
        own = [name.lower() for name in own if name]
        its_channels = channels.setdefault(said["conversation_id"], own[:1]) + own
        texts = [_spelled_out(said["body"]), _spelled_out(said.get("title") or "")]
        if (
            all(any(_spelled_out(phrase) in text for text in texts) for phrase in phrases)
            and (author is None or _spelled_out(author) in _spelled_out(said["author"]))
            and (channel is None or channel.lower() in its_channels)
            and since <= day
            and day[: len(until)] <= until
        ):
            found.append(event)
    return found
