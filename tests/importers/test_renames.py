"""A renamed chat channel or user stays one, and a channel's description follows its export."""

import sqlite3
from contextlib import closing

import pytest

from archiver.format.events import AUTHOR_KEY, CHANNEL_DESCRIPTION, CHANNEL_NAME
from tests.importers.chat_samples import DAY, discord, posted, said, slack, written
from tests.importers.samples import Importer
from tests.importers.test_mbox_export import export as export_mbox


def workspace(*channels, user="Planner"):
    """Each channel is its id, its name, the days on which it has a message, and further fields of its entry."""
    listed = [{"id": channel_id, "name": name, **fields} for channel_id, name, _, fields in channels]
    days = {f"{name}/2020-03-02.json": [said("Hi", day * DAY) for day in days] for _, name, days, _ in channels}
    return {"channels.json": listed, "users.json": [{"id": "U1", "name": user}], **days}


def in_slack(name, days):
    return workspace(("C1", name, days, {}))


def in_discord(name, days):
    return {"a.json": discord(*(written(10 + day, "Hi", day=2 + day) for day in days), name=name)}


def in_zulip(name, days):
    messages = [posted(day, "<p>Hi</p>", day * DAY) for day in range(max(days) + 1)]
    return {"stream_index.json": {"streams": {name: {"id": 7}}}, f"7-{name}/topic.json": messages}


def labels(importer):
    return [(message.channel, message.metadata.get(CHANNEL_NAME)) for message in importer.messages()]


def forget_derived(importer):
    with closing(sqlite3.connect(importer.corpus)) as database, database:
        database.execute("DROP TABLE derived_channels")


@pytest.mark.parametrize("export", [in_slack, in_discord, in_zulip])
def test_a_renamed_channel_stays_one(importer, export):
    importer(export("plans", [0]))
    importer(export("garden", [1]))
    forget_derived(importer)
    importer(export("allotment", [2]))
    importer(export("plans", [3]))
    assert labels(importer) == [("plans", None), ("plans", "garden"), ("plans", "allotment"), ("plans", None)]


def test_the_present_name_outlasts_a_takedown(cli, importer):
    importer(in_slack("plans", [0]))
    importer({**in_slack("garden", [1]), "garden/2020-03-02.json": [said("Hi", DAY), said("Hello", DAY + 60)]})
    cli.ok("remove", importer.corpus, importer.messages()[1].message_id, "--reason", "asked for", "--yes")
    assert labels(importer) == [("plans", None), ("plans", "garden")]


def test_a_renamed_stream_keeps_its_topics(importer):
    importer(in_zulip("plans", [0]))
    importer(in_zulip("garden", [1]))
    assert len({message.conversation_id for message in importer.messages()}) == 1


def test_a_name_that_was_given_up_may_go_to_another_channel(importer):
    importer(in_slack("plans", [0]))
    importer(workspace(("C1", "garden", [2], {}), ("C2", "plans", [1], {})))
    assert labels(importer) == [("plans", None), ("plans (2)", "plans"), ("plans", "garden")]


def test_an_older_export_does_not_bring_a_former_name_back(importer):
    importer(in_slack("garden", [5]))
    importer(in_slack("plans", [0]))
    assert labels(importer) == [("garden", None), ("garden", None)]


def test_neither_a_moved_message_nor_another_server_renames_a_stream(importer):
    first, second, third = (posted(number, "<p>Hi</p>", number) for number in (1, 2, 3))
    importer({"7-plans/a.json": [first, second]})
    importer({"7-plans/a.json": [second], "8-garden/b.json": [first, third]})
    importer({"7-boats/c.json": [posted(1, "<p>Ahoy</p>", DAY)]})
    assert labels(importer) == [("plans", None), ("plans", None), ("garden", None), ("boats", None)]


def test_a_description_is_recorded_when_it_changes_and_is_as_private_as_a_message(importer):
    purposes = ["*Beds* for <@U1>, not <#G1|board>; ask ada@example.org"] * 3 + [""]
    for day, purpose in enumerate(purposes):
        importer(workspace(("C1", "plans", [day], {"purpose": {"value": purpose}})))
    first, *later = (message.metadata.get(CHANNEL_DESCRIPTION) for message in importer.messages())
    assert first.startswith("**Beds** for @Planner, not #private-channel; ask ") and "ada@example.org" not in first
    assert later == [first, None, ""]


def test_a_renamed_user_keeps_their_key_and_a_bridge_gives_none(importer):
    importer(workspace(("C1", "plans", [0], {}), user="Ann"))
    importer(workspace(("C1", "plans", [1], {}), user="Anna"))
    importer(slack(said("Hi", 2 * DAY, user="", subtype="bot_message", bot_id="B1", username="Bo")))
    webhook = {"id": "8", "name": "Cy", "isBot": True, "discriminator": "0000"}
    importer({"a.json": discord(written(10, "Hi", author=webhook))})
    before, after, *bridged = (message.metadata.get(AUTHOR_KEY) for message in importer.messages())
    assert before and before == after and bridged == [None, None]


def test_a_channel_from_an_mbox_export_is_continued_in_the_same_run(importer, tmp_path):
    importer(in_slack("plans", [0]))
    other = Importer(importer.cli, tmp_path / "other")
    other({"old.mbox": export_mbox(importer).read_bytes(), **in_slack("garden", [1])})
    assert labels(other) == [("plans", None), ("plans", "garden")]
