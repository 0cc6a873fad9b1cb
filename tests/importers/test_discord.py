import pytest

from archiver.importers.drafts import DELETED
from archiver.importers.ids import derived_id
from tests.importers.chat_samples import discord, drafts, shown, written, zipped


def read(importer, *messages):
    return drafts(importer.write({"a.json": discord(*messages)}))


@pytest.mark.parametrize(
    ("typed", "page"),
    [
        (">_< ouch\n>>=  is bind", "<p>>_&lt; ouch<br>>>=  is bind</p>"),
        ("> a\nb\n>>> c\nd", "<blockquote><p>a</p></blockquote><p>b</p><blockquote><p>c<br>d</p></blockquote>"),
        (
            "**Tea**\n-# bring a mug\n> -# small",
            "<p><strong>Tea</strong><br>bring a mug</p><blockquote><p>small</p></blockquote>",
        ),
        ("||the\n*quince*|| `a||b||c`", "<p>[Spoiler: the<br><em>quince</em>] <code>a||b||c</code></p>"),
        ("- a\n  - b\nafter", "<ul><li>a<ul><li>b</li></ul></li></ul><p>after</p>"),
        ("#### a\n+ b\n1) c\n***\n~~~\n&amp;", "<p>#### a<br>+ b<br>1) c<br>***<br>~~~<br>&amp;amp;</p>"),
        ("a|b\n-|-", "<p>a|b<br>-|-</p>"),
        ("¯\\_(ツ)_/¯ </ping:12>", "<p>¯\\_(ツ)_/¯ /ping</p>"),
    ],
)
def test_markup_shows_as_it_did_in_discord(importer, typed, page):
    assert shown(read(importer, written(10, typed))[0].body) == page


def forward(number, origin, content=""):
    reference = {"type": "Forward", "messageId": "7", "channelId": origin}
    return written(number, content, reference=reference, forwardedMessage={"content": f"from {origin}"})


@pytest.mark.parametrize("pack", [str, zipped, lambda folder: folder / "a.json"])
def test_only_public_channels_are_forwarded_from_or_named(importer, pack):
    mentions = [{"id": "5", "name": "*star*"}]
    named = written(15, "@*star* see #pay talks, #pay, <#2> and <#3>", mentions=mentions)
    folder = importer.write(
        {
            "a.json": discord(forward(10, "1"), forward(11, "2"), forward(12, "3"), forward(13, "666", "look"), named),
            "b.json": discord(number=2, name="pay"),
            "c.json": discord(number=3, name="pay talks", kind="GuildPrivateThread"),
        }
    )
    found = drafts(pack(folder))
    assert [draft.body for draft in found[:4]] == ["> from 1", "> from 2", "", "look"]
    assert [bool(draft.withdrawn) for draft in found[:4]] == [False, False, True, False]
    assert found[4].body == "@\\*star\\* see #private-channel, #pay, #pay and #channel"
    assert found[4].mentions == ["@\\*star\\*", "#pay"]
    assert drafts(pack(folder), include_private=frozenset({"3"}))[2].body == "> from 3"


def test_polls_are_readable_and_blank_messages_are_excluded(importer):
    facts = {
        "poll_question_text": "Lunch?",
        "victor_answer_text": "Soup",
        "victor_answer_votes": "2",
        "total_votes": "3",
    }
    result = written(12, "", type="46", embeds=[{"fields": [{"name": k, "value": v} for k, v in facts.items()]}])
    assert importer.counts({"a.json": discord(written(10, ""), written(11, "2", type="8"), result)}) == (1, 0, 2, 0)
    assert importer.bodies() == ["Poll ended: Lunch?\n\nWinning answer: Soup, with 2 of 3 votes."]


def test_blocked_and_deleted_text_is_withdrawn(importer):
    alert, deleted, edited = read(
        importer,
        written(10, "", type="24", embeds=[{"description": "blocked words"}]),
        written(11, "[Original Message Deleted]", reference={"messageId": "7", "channelId": "8"}),
        written(12, "kept", timestampEdited="2021-01-01T00:00:00+00:00"),
    )
    assert alert.withdrawn and (alert.body, deleted.body, deleted.withdrawn) == ("", "", DELETED)
    assert deleted.revision > edited.revision == 1609459200 * 10**6
    assert (edited.author_id, edited.channel_names) == ("5", ["1", "plans"])


def test_previews_are_left_out_and_embeds_are_kept_whole(importer):
    preview = {"title": "A video", "url": "https://www.video.test/watch?v=1"}
    image = {"url": "https://media.discordapp.net/attachments/1/2/a.png?hm=key"}
    embed = {"author": {"name": "Builder"}, "image": image, "footer": {"text": "foot"}}
    importer(
        {"a.json": discord(written(10, "https://video.test/1", embeds=[preview]), written(11, "", embeds=[embed]))}
    )
    assert importer.bodies() == [
        "https://video.test/1",
        "Builder\n\n\\[Attachment not archived: a.png\\]\n\nfoot",
    ]


def thread(number, *messages):
    return discord(*messages, kind="GuildPublicThread", number=number, name="Why?", categoryId="1", category="help")


def test_forum_posts_stay_apart_in_any_order_in_parts_and_without_their_first_message(importer):
    importer(
        {
            "reversed.json": thread(20, written(21, "a2"), written(20, "a1")),
            "b.json": thread(30, written(30, "b1")),
            "b [part 2].json": thread(30, written(31, "b2")),
            "c.json": thread(40, written(41, "c2"), written(42, "c3")),
            "d.json": thread(50, written(51, "d2")),
        }
    )
    assert importer.conversations() == [["a1", "a2"], ["b1", "b2"], ["c2", "c3"], ["d2"]]
    assert importer.replies() == [("a2", "a1")]


@pytest.mark.parametrize(
    "files",
    [
        {"t.json": thread(20, written(22, "said"), written(21, "", type="21"))},
        {"t.json": thread(20, written(22, "said")), "channel.json": discord()},
    ],
)
def test_a_thread_in_a_text_channel_takes_the_day_of_its_absent_root(importer, files):
    (draft,) = drafts(importer.write(files))
    assert draft.conversation_id == derived_id("conversation:discord:1:2015-01-01")
    assert draft.channel_names == ["20", "1", "help"]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (written(1, "See #off-topic, then."), "See #random, then."),
        (written(1, "See #off-topic, then.", timestampEdited="2020-03-04T00:00:00Z"), "See #off-topic, then."),
        (written(1, "See #private-channel, then."), "See #private-channel, then."),
    ],
)
def test_a_renamed_channel_is_no_edit(importer, cli, later, expected):
    cli.ok("import", importer.corpus, importer.write({"a.json": discord(written(1, "See #random, then."))}))
    cli.ok("amend", importer.corpus, importer.write({"a.json": discord(later)}), "--yes")
    assert importer.bodies() == [expected]
