"""Small chat exports, and ways to read them."""

import re
import shutil

from archiver.importers.chat.discord import Discord
from archiver.importers.chat.slack import Slack
from archiver.importers.chat.zulip import Zulip
from archiver.importers.drafts import Choices, Excluded
from archiver.importers.files import files_under
from archiver.render.body import render_body

DAY = 86400
NOON = 1583150400


def said(text, seconds=0, **fields):
    return {"type": "message", "user": "U1", "text": text, "ts": f"{NOON + seconds}.000100", **fields}


def slack(*messages, **files):
    profile = {"real_name": "Planner", "email": "planner@example.org", "phone": "555 0100"}
    return {
        "users.json": [{"id": "U1", "name": "planner", "profile": profile}],
        "channels.json": [{"id": "C1", "name": "plans"}, {"id": "C2", "name": "flagged", "is_private": True}],
        "groups.json": [{"id": "G1", "name": "board"}],
        "dms.json": [{"id": "D1"}],
        "mpims.json": [{"id": "G2", "name": "mpdm-a--b-1"}],
        "plans/2020-03-02.json": list(messages),
        **{f"{channel}/2020-03-02.json": content for channel, content in files.items()},
    }


def posted(number, content, seconds=0):
    return {"id": number, "content": content, "sender_full_name": "Planner", "timestamp": NOON + seconds}


def written(number, content, day=2, **fields):
    author = {"id": "5", "name": "planner", "nickname": "Planner"}
    timestamp = f"2020-03-{day:02}T23:30:00.5-02:00"
    return {
        "id": str(number),
        "type": "Default",
        "timestamp": timestamp,
        "content": content,
        "author": author,
        **fields,
    }


def discord(*messages, kind="GuildTextChat", number=1, name="plans", **channel):
    channel = {"id": str(number), "type": kind, "name": name, **channel}
    return {"guild": {"id": "9", "name": "Workshop"}, "channel": channel, "messages": list(messages)}


def zulip(*messages):
    index = {"streams": {"dev": {"id": 7}, "ops room": {"id": 8}, "the board": {"id": 9, "invite_only": True}}}
    return {"stream_index.json": index, "7-dev/topic.json": list(messages)}


def zipped(folder):
    return shutil.make_archive(folder, "zip", folder)


def drafts(path, **choices):
    """The drafts under a path in the order of their times, without the records that are excluded."""
    choices = Choices(**choices)
    formats = [Slack(choices), Zulip(choices), Discord(choices)]
    found = []
    for file, head in files_under(str(path)):
        for source_format in formats:
            for record in source_format.records(file, head, str(path)) or ():
                try:
                    found.append(record.read(record.content, choices))
                except Excluded:
                    continue
    return sorted(found, key=lambda draft: (draft.microseconds, draft.rank, draft.revision))


def shown(markdown):
    """The HTML that a page has for a body, without attributes and without the line ends between tags."""
    html = re.sub(r"<(\w+) [^>]*>", r"<\1>", str(render_body(markdown, "text/markdown")))
    return re.sub(r"\n(?=<)|(?<=>)\n", "", html).removeprefix("<div>").removesuffix("</div>")
