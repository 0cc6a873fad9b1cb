import html
import random
import re

import pytest

from archiver.importers.drafts import DELETED
from archiver.importers.ids import derived_id
from tests.importers.chat_samples import NOON, drafts, said, shown, slack, zipped

SITE = "https://workshop.slack.com"


def text(words, *styles):
    return {"type": "text", "text": words, "style": dict.fromkeys(styles, True)}


def section(*elements, kind="section"):
    return {"type": f"rich_text_{kind}", "elements": [text(e) if isinstance(e, str) else e for e in elements]}


def rich(*elements):
    return [{"type": "rich_text", "elements": list(elements)}]


def listed(*items, style="ordered", **fields):
    return {"type": "rich_text_list", "style": style, "elements": [section(item) for item in items], **fields}


@pytest.fixture
def body(importer):
    return lambda words="", **fields: drafts(importer.write(slack(said(words, **fields))))[0].body


def test_a_table_keeps_its_columns(body):
    def raw(words):
        return {"type": "raw_text", "text": words}

    rows = [
        [raw("Crop"), raw("Bed"), raw("Week")],
        [raw("Leeks"), raw(""), {"type": "raw_number", "value": 12}],
        [None, *rich(section(text("a|b", "code"), "\nc|d"))],
    ]
    pasted = {"blocks": [{"type": "table", "rows": rows}], "fallback": "[no preview available]"}
    assert shown(body("Dates:", attachments=[pasted])) == (
        "<p>Dates:</p><table><thead><tr><th>Crop</th><th>Bed</th><th>Week</th></tr></thead><tbody>"
        "<tr><td>Leeks</td><td></td><td>12</td></tr><tr><td></td><td><code>a|b</code> c|d</td><td></td></tr>"
        "</tbody></table>"
    )


@pytest.mark.parametrize(
    ("lists", "markdown"),
    [
        (
            [listed("Dig"), listed("Lift", "Add", indent=1), listed("Sow", offset=1)],
            "1. Dig\n   1. Lift\n   2. Add\n2. Sow",
        ),
        (
            [listed("a", offset=9), listed("b\nc", style="bullet", indent=3), listed("d")],
            "10. a\n    - b  \n      c\n11. d",
        ),
        ([listed("a", style="bullet"), listed("b", indent=1, offset=2)], "- a\n\n  3. b"),
        ([listed(""), listed("b", indent=1)], "1. &nbsp;\n   1. b"),
        ([listed("- a", style="bullet", border=1), section("after")], "> - \\- a\n\nafter"),
    ],
)
def test_lists_keep_their_depth_and_numbers(body, lists, markdown):
    assert body("a flat copy", blocks=rich(*lists)) == markdown


@pytest.mark.parametrize(
    ("elements", "page"),
    [
        ([text("a ", "bold"), text("b", "bold", "italic"), " *c*"], "<p><strong>a <em>b</em></strong> *c*</p>"),
        ([text("note:", "bold"), "this"], "note:this"),
        ([text("a`b", "code")], "<p><code>a`b</code></p>"),
        (["Look!", {"type": "link", "url": "https://a.test", "text": "here"}], "<p>Look!<a>here</a></p>"),
        ([{"type": "date", "timestamp": NOON, "format": "{date}"}], "2020-03-02 12:00 UTC"),
        ([{"type": "emoji", "name": "+1", "unicode": "1f44d-1f3fd"}, {"type": "emoji", "name": "ours"}], "👍🏽:ours:"),
        (["a ", {"type": "newly_invented"}], "the text"),
    ],
)
def test_rich_text_shows_as_it_did_in_slack(body, elements, page):
    assert shown(body("the text", blocks=rich(section(*elements)))).removeprefix("<p>").removesuffix(
        "</p>"
    ) == page.removeprefix("<p>").removesuffix("</p>")


def test_no_mix_of_styles_shows_a_mark_or_loses_a_character(body):
    chance = random.Random(11)
    pieces = [
        "a",
        "b c",
        " ",
        "7",
        "*",
        "_",
        "~",
        "`",
        "!",
        "[x]",
        ":",
        "<b>",
        "&",
        "|",
        "\\",
        "é",
        "日",
        "\n",
        "# ",
        "1.",
    ]
    for _ in range(150):
        words = ["".join(chance.choices(pieces, k=2)) for _ in range(4)]
        elements = [text(w, *chance.sample(["bold", "italic", "strike", "code"], chance.randrange(3))) for w in words]
        page = html.unescape(re.sub(r"<[^<>]*>", "", shown(body(blocks=rich(section(*elements))))))
        assert "".join(page.split()) == "".join("".join(words).split()), elements


@pytest.mark.parametrize(
    ("typed", "markdown"),
    [
        (":seedling: :+1::skin-tone-4: :flag-no: :male-cook::skin-tone-2:", "🌱 👍🏽 🇳🇴 👨🏻‍🍳"),
        ("*:white_check_mark: done* :our_own:", "**✅ done** :our_own:"),
        ("`:seedling:` 10:100:5 a:b:c std::x::y", "`:seedling:` 10:100:5 a:b:c std::x::y"),
        ("&gt;_&lt; ouch", "\\>\\_\\< ouch"),
        ("a\n\n    b_*", "a\n\n\xa0\xa0\xa0\xa0b\\_\\*"),
        ("&gt;&gt;&gt; a ```b``` c", "> a\n> \n> ```\n> b\n> ```\n> \n> c"),
        ("<!here|here> <!subteam^S1|@crew> <!subteam^S2>", "@here @crew @group"),
    ],
)
def test_text_without_blocks(body, typed, markdown):
    assert body(typed) == markdown


def test_mentions_are_named_and_listed(importer):
    elements = [
        {"type": "usergroup", "usergroup_id": "S1"},
        " ",
        {"type": "user", "user_id": "U1"},
        " ",
        {"type": "channel", "channel_id": "C1"},
        " ",
        {"type": "channel", "channel_id": "G1"},
    ]
    message = said("<!subteam^S1|@crew_> <@U1> <#C1> <#G1|board>", blocks=rich(section(*elements)))
    (draft,) = drafts(importer.write(slack(message)))
    assert draft.body == "@crew\\_ @Planner #plans #private-channel"
    assert draft.mentions == ["@crew\\_", "@Planner", "#plans"]
    assert (draft.author_id, draft.channel_names) == ("U1", ["C1", "plans"])


@pytest.mark.parametrize(
    "mention",
    [
        "<#G1|board>",
        "<#C99|board>",
        "<#C99>",
        "#board",
        f"<{SITE}/archives/board/p1583150400000100>",
        f"<{SITE}/archives/C99/p1?thread_ts=1.2&amp;cid=C99|#board>",
        f"<{SITE}/archives/G1|our board channel>",
        "<https://app.slack.com/client/T1/C99|board>",
        f"{SITE}/messages/board/",
        "https://slack.com/app_redirect?channel=board",
    ],
)
def test_a_channel_that_is_not_listed_as_public_is_named_nowhere(body, mention):
    places = [
        {"words": f"see {mention}"},
        {"words": f"`{mention}` ```{mention}```"},
        {"blocks": rich(section(mention), section(mention, kind="preformatted"))},
        {"blocks": [{"type": "section", "fields": [{"type": "mrkdwn", "text": mention}]}]},
        {"blocks": [{"type": "header", "text": {"type": "plain_text", "text": mention}}]},
        {"blocks": [{"type": "markdown", "text": mention}]},
        {"attachments": [{"fallback": mention, "author_name": mention}]},
        {"attachments": [{"pretext": mention, "title": mention, "title_link": "https://a.test", "text": mention}]},
    ]
    for place in places:
        published = body(**place)
        assert "#private-channel" in published and not re.search("board|C99|G1", published), place


def test_links_into_channels(body):
    def linked(channel, label):
        return body(blocks=rich(section({"type": "link", "url": f"{SITE}/archives/{channel}/p1", "text": label})))

    assert linked("C99", "#board") == "\\#private-channel"
    assert linked("C99", "my answer") == "my answer (#private-channel)"
    assert linked("C1", "this") == f"[this]({SITE}/archives/C1/p1)"
    assert body("a #boardgame, https://a.test/#board") == "a #boardgame, https://a.test/#board"


@pytest.mark.parametrize("pack", [str, zipped])
def test_enterprise_grid(importer, pack):
    folder = importer.write(
        {
            "org_users.json": [{"id": "W2", "profile": {"real_name": "Builder"}}],
            "channels.json": [{"id": "C5", "name": "org-wide"}],
            "groups.json": [{"id": "C6", "name": "org-secret"}],
            "teams/eng/channels.json": [{"id": "C1", "name": "general"}, {"id": "C6", "name": "org-secret"}],
            "teams/ops/channels.json": [{"id": "C2", "name": "general"}, {"id": "C3", "name": "pager"}],
            "teams/eng/general/2020-03-02.json": [said("ask <@W2> in <#C5|>, <#C3> or <#C6|org-secret>")],
            "teams/ops/general/2020-03-02.json": [said("ops", 1, user="W2")],
            "teams/eng/org-secret/2020-03-02.json": [said("closed", 2)],
        }
    )
    eng, ops, secret = drafts(pack(folder))
    assert eng.body == "ask @Builder in #org-wide, #pager or #private-channel"
    assert (eng.channel, ops.channel, ops.author) == ("eng/general", "ops/general", "Builder")
    assert eng.message_id == derived_id(f"slack:C1:{NOON}.000100")
    assert eng.conversation_id == derived_id("conversation:slack:C1:2020-03-02")
    assert secret.body == "" and "private" in secret.withdrawn and secret.channel == "org-secret"


TS = said("")["ts"]


@pytest.mark.parametrize(
    "trace",
    [
        said("This message was deleted.", subtype="tombstone", hidden=True),
        said("", 9, subtype="message_deleted", deleted_ts=TS, previous_message=said("old")),
        said("", 9, subtype="message_deleted", original_ts=TS, previous={"text": "old"}),
        said("old", 9, subtype="message_deleted", original=said("old")),
        said("", 9, subtype="message_changed", message=said("Deleted.", subtype="tombstone", hidden=True)),
    ],
)
def test_a_deletion_outranks_every_copy(importer, trace):
    copy, deletion = drafts(importer.write(slack(trace, said("old", edited={"ts": f"{NOON + 99}.000000"}))))
    assert (deletion.message_id, deletion.withdrawn, deletion.body) == (copy.message_id, DELETED, "")
    assert deletion.revision > copy.revision == (NOON + 99) * 10**6


@pytest.mark.parametrize(
    "trace",
    [
        said("new", 9, subtype="message_changed", original_ts=TS, previous={"text": "old"}),
        said("new", 9, subtype="message_changed", original=said("old", blocks=rich(section("old")))),
        said("", 9, subtype="message_changed", hidden=True, message=said("new"), previous_message=said("old")),
    ],
)
def test_the_trace_of_an_edit_replaces_the_old_text(importer, trace):
    importer(slack(said("old"), trace))
    assert [(message.author, message.body) for message in importer.messages()] == [("Planner", "new")]


def test_a_messages_own_record_outranks_the_trace_of_its_last_edit(importer):
    trace = said("new", 9, subtype="message_changed", original_ts=TS)
    importer(slack(trace, said("new", edited={"ts": f"{NOON + 9}.000000"}, files=[{"name": "a.pdf"}])))
    assert importer.bodies() == ["new\n\n\\[Attachment not archived: a.pdf\\]"]


def test_a_bare_link_into_another_workspace_stays(importer):
    url = "https://other.slack.com/archives/C024BE91L/p1583150400000100"
    assert importer.one(slack(said(f"<{url}>"))).body == f"<{url}>"
