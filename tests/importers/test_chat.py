import json

import pytest

from tests.importers.chat_samples import DAY, NOON, discord, posted, said, slack, written
from tests.importers.samples import mail


def test_slack_conversations_are_utc_days_and_threads_stay_with_their_root(importer):
    root = said("root")
    importer(
        slack(root, said("evening", DAY // 2 - 1), said("night", DAY // 2), said("late", 3 * DAY, thread_ts=root["ts"]))
    )
    assert importer.conversations() == [["night"], ["root", "evening", "late"]]
    assert importer.replies() == [("late", "root")]
    first = importer.messages()[0]
    assert (first.author, first.title, first.channel) == ("Planner", "#plans, 2020-03-02", "plans")
    assert importer.events()[0].occurred_at == "2020-03-02T12:00:00.000100Z"


def test_a_slack_root_may_come_in_a_later_import(importer):
    importer(slack(said("late", 3 * DAY, thread_ts=said("")["ts"])))
    importer(slack(said("root")))
    assert (importer.conversations(), importer.replies()) == ([["late", "root"]], [("late", "root")])


def test_slack_channels_not_known_to_be_public_need_naming(importer):
    private = {name: [said(f"in {name}")] for name in ("board", "D1", "mpdm-a--b-1", "flagged", "unlisted")}
    shared = {"is_msg_unfurl": True, "channel_id": "G1", "text": "in board"}
    export = slack(said("see <#G1|board>", attachments=[shared]), said("", 1, subtype="channel_join"), **private)
    assert importer.counts(export) == (1, 0, 6, 0)
    assert importer.bodies() == ["see #private-channel"]
    assert importer.counts(export, "--include-private", "#board", "--include-private", "D1") == (2, 1, 4, 0)


def test_one_slack_folder_is_judged_by_the_lists_beside_it(importer, cli):
    export = importer.write(slack(said("open"), board=[said("closed")]))
    result = cli.ok("import", importer.corpus, export / "plans", export / "board" / "2020-03-02.json")
    assert (result["imported"], result["excluded"]) == (1, 1)


def test_a_broken_list_of_channels_ends_the_run(importer, cli):
    export = importer.write({**slack(said("open")), "groups.json": b'[{"id": '})
    assert "groups.json" in cli.fails(3, "invalid_input", "import", importer.corpus, export)["message"]


def test_slack_bots_blocks_and_files(importer):
    attachment = {"title": "Build 7", "title_link": "https://ci.test/7", "text": "*passed*", "fallback": "short"}
    bot = said("", subtype="bot_message", user=None, username="ci", attachments=[attachment])
    elements = [{"type": "user", "user_id": "U1"}, {"type": "text", "text": " a<b", "style": {"code": True}}]
    blocks = said(
        "", 1, blocks=[{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": elements}]}]
    )
    upload = said("", 2, files=[{"name": "plan.pdf", "size": 1234, "url_private": "https://f.test/?t=xoxe-1"}])
    preview = said("<https://a.test>", 3, attachments=[{"from_url": "https://a.test", "text": "their words"}])
    assert importer(slack(bot, blocks, upload, preview))["attachments_not_archived"] == 1
    assert importer.messages()[0].author == "ci"
    assert importer.bodies() == [
        "[Build 7](https://ci.test/7)\n\n**passed**",
        "@Planner `a<b`",
        "\\[Attachment not archived: plan.pdf, 1,234 bytes\\]",
        "<https://a.test>",
    ]


@pytest.mark.parametrize(
    ("text", "markdown"),
    [
        ("*bold* _it_ ~gone~ a_b_c 2 * 3", "**bold** *it* ~~gone~~ a_b_c 2 \\* 3"),
        ("*see <https://a.test/a_b?x=1&amp;y=2|the [page]>*", "**see [the \\[page\\]](https://a.test/a_b?x=1&y=2)**"),
        ("`a &lt; *b*` &lt;b&gt;", "`a < *b*` \\<b>"),
        (
            "run ```if a &amp;&amp; b:\n  <https://a.test>``` now",
            "run\n\n```\nif a && b:\n  https://a.test\n```\n\nnow",
        ),
        ("&gt; quoted\nanswer\n# one\n---", "> quoted\n\nanswer  \n\\# one  \n\\---"),
        ("<mailto:a@example.org|write> <javascript:x|y>", "write y"),
        ("unclosed ``` fence", "unclosed \\`\\`\\` fence"),
    ],
)
def test_slack_markup(importer, text, markdown):
    assert importer.one(slack(said(text))).body == markdown


def test_an_edit_is_reported_and_the_newest_of_one_run_is_taken(importer):
    edited = said("second", edited={"ts": f"{NOON + 9}.000000"})
    assert importer(slack(said("first"), edited))["edited"] == 1
    result = importer(slack(said("third")))
    assert (result["duplicate"], result["edits"][0]["message_id"]) == (1, importer.messages()[0].message_id)
    assert importer.bodies() == ["second"]


def test_a_blanked_chat_message_is_neither_restored_nor_reported_as_edited(importer, cli):
    export = slack(said("the word is hunter2x"))
    importer(export)
    cli.ok("remove", importer.corpus, "--text", "hunter2x", "--reason", "leak", "--yes")
    result = importer(export)
    assert (result["excluded"], result["edited"]) == (1, 0)


def test_bad_records_and_a_cut_file_cost_only_themselves(importer):
    deep = json.loads("[" * 150 + "]" * 150)
    records = [said("a"), 7, said("b", ts="noon"), said("c", 1, blocks=deep), said("d \ud83d", 2), said("cut", 3)]
    result = importer(
        {**slack(), "plans/2020-03-02.json": json.dumps(records).encode()[:-20], "plans/2020-03-03.json": b"<html>"}
    )
    assert [body[0] for body in importer.bodies()] == ["a", "d"]
    positions = [found["position"] for found in result["rejections"]]
    assert positions == ["record 2", "record 3", "record 4", "record 6", "whole file"]


def test_zulip_topics_streams_and_moves(importer):
    files = {
        "7-dev/ops/.2Ehidden.20caf.C3.A9.json": [posted(2, "<p>b</p>"), posted(10, "<p>c</p>"), posted(1, "<p>a</p>")],
        "7-dev/ops/.E2.9C.94.20.2EHidden.20caf.C3.A9.json": [posted(11, "<p>d</p>", DAY)],
    }
    importer(files)
    assert importer.conversations() == [["a", "b", "c", "d"]]
    assert (importer.messages()[0].title, importer.messages()[0].channel) == (".hidden café", "dev/ops")
    index = {"streams": {"New Things": {"id": 8}, "board": {"id": 9, "invite_only": True}}}
    later = {
        "stream_index.json": index,
        "8-New-Things/moved.json": [posted(1, "<p>a</p>"), posted(1, "<p>another server</p>", 5)],
        "9-board/pay.json": [posted(12, "<p>closed</p>")],
    }
    assert importer.counts(later) == (1, 1, 1, 0)
    assert importer.messages()[-1].channel == "New Things"


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ('<p><span class="user-mention" data-user-email="b@example.org">@Builder</span> hi</p>', "@Builder hi"),
        ('<p><a href="#narrow/stream/7">said</a>:</p><blockquote><p>x</p></blockquote>', "said:\n> x"),
        ('<p><span class="emoji emoji-1f609" title="wink">:wink:</span></p>', "😉"),
        ("<p>- a_b &lt;i&gt; *c* plan_ner@ex-ample.org</p>", "\\- a_b \\<i> \\*c\\* pla…@…"),
        (
            '<div class="codehilite" data-code-language="C"><pre><span></span><code>a\\-b\n```\n</code></pre></div>',
            "````c\na\\-b\n```\n````",
        ),
        (
            '<p><a href="/user_uploads/1/key/a.png">a.png</a></p><div class="message_inline_image">'
            '<a href="/user_uploads/1/key/a.png"><img src="/user_uploads/1/key/a.png"></a></div>',
            "\\[Attachment not archived: a.png\\]",
        ),
        (
            '<div class="message_inline_image"><a href="https://a.test/a.png"><img src="/thumb"></a></div>',
            "<https://a.test/a.png>",
        ),
        (
            '<p><span class="katex"><span class="katex-mathml"><math><semantics><mi>x</mi>'
            '<annotation encoding="application/x-tex">x^2</annotation></semantics></math></span>'
            '<span class="katex-html">x2</span></span></p>',
            "`x^2`",
        ),
    ],
)
def test_zulip_html(importer, html, markdown):
    assert importer.one({"7-dev/topic.json": [posted(1, html)]}).body == markdown


def test_discord_days_replies_threads_and_forums(importer):
    answer = written(12, "answer", 4, type="Reply", reference={"messageId": "10", "channelId": "1"})
    thread = {"kind": "GuildPublicThread", "categoryId": "1", "category": "plans"}
    result = importer(
        {
            "a.json": discord(
                written(10, "root"), written(11, "next day", 3), answer, written(13, "", type="GuildMemberJoin")
            ),
            "b.json": discord(written(20, "in thread", 5), number=10, name="Side talk", **thread),
            "c.json": discord(written(30, "post"), written(31, "comment", 6), number=30, name="Question", **thread),
        }
    )
    assert result["excluded"] == 1
    assert importer.conversations() == [["next day"], ["post", "comment"], ["root", "answer", "in thread"]]
    assert importer.replies() == [("answer", "root"), ("comment", "post"), ("in thread", "root")]
    assert [message.title for message in importer.messages()[:2]] == ["#plans, 2020-03-03", "Question"]


@pytest.mark.parametrize("kind", ["DirectTextChat", "DirectGroupTextChat", "GuildPrivateThread", "SomethingNew", 1])
def test_discord_conversations_not_known_to_be_public_need_naming(importer, kind):
    export = {"a.json": discord(written(10, "closed"), kind=kind)}
    assert importer.counts(export) == (0, 0, 1, 0)
    assert importer.counts(export, "--include-private", "1") == (1, 0, 0, 0)


def test_discord_attachments_and_embeds(importer):
    file = {"url": "https://cdn.test/a.png?hm=abc", "fileName": "a.png", "fileSizeBytes": 10}
    message = written(10, "", attachments=[file], embeds=[{"title": "Build", "description": "**passed**"}])
    body = importer.one({"a.json": discord(message)}).body
    assert body == "Build\n\n**passed**\n\n\\[Attachment not archived: a.png, 10 bytes\\]"


def test_discord_markup(importer):
    text = "<@5> <:wave:12> <t:0:R> a<b\n> quote\nsee ```py\nx<y\n```"
    markdown = "@Planner :wave: 1970-01-01 00:00 UTC a\\<b\n\n> quote\n\nsee\n\n```py\nx<y\n```"
    message = written(10, text, mentions=[{"id": "5", "name": "Planner"}])
    assert importer.one({"a.json": discord(message)}).body == markdown


def test_a_discord_threads_empty_pointer_to_its_root_is_no_message(importer):
    assert importer.counts({"a.json": discord(written(10, "", type="21"), written(11, "said"))}) == (1, 0, 1, 0)


def test_mail_that_was_uploaded_to_a_chat_is_not_read(importer):
    uploads = ("__uploads/F01/a.eml", "D1/attachments/F0123ABCD-a.eml", "a.json_Files/a.eml")
    result = importer({**slack(said("open")), **{path: mail("closed") for path in uploads}})
    assert (importer.bodies(), result["skipped_files"]) == (["open"], 3)


def test_direct_messages_stay_private_even_in_slacks_list_of_channels(importer):
    listed = [{"id": "D7"}, {"id": "C7", "name": "mpdm-a--b-1"}]
    days = {f"{folder}/2020-03-02.json": [said("closed")] for folder in ("D7", "mpdm-a--b-1")}
    assert importer.counts({"channels.json": listed, **days}) == (0, 0, 2, 0)


def test_a_slack_message_shared_by_its_link_alone_is_judged_by_its_channel(importer):
    def shared(channel, text):
        return [{"from_url": f"https://workshop.slack.com/archives/{channel}/p1", "text": text}]

    importer(slack(said("", attachments=shared("G1", "closed")), said("", 1, attachments=shared("C1", "open"))))
    assert importer.bodies() == ["", "open"]


@pytest.mark.parametrize(
    ("fields", "body"),
    [
        ({"attachments": [{"title": 7, "text": 0.5}]}, "words\n\n> 7\n> \n> 0\\.5"),
        ({"blocks": [{"type": "actions", "elements": [{"type": "button", "text": "Go"}]}]}, "words\n\nGo"),
        (
            {"blocks": [{"type": "table", "rows": [[{"type": "raw_text", "text": c} for c in "ab"]]}]},
            "| a | b |\n| --- | --- |",
        ),
        ({"edited": {"ts": ""}, "thread_ts": "0000000000.000000"}, "words"),
    ],
)
def test_what_slack_integrations_send_is_not_lost(importer, fields, body):
    message = importer.one(slack(said("words", **fields)))
    assert (message.body, message.title) == (body, "#plans, 2020-03-02")


def test_a_broken_index_of_streams_ends_the_run(importer, cli):
    index = b'{"streams": {"board": {"id": 9, "invite_only": true}, "cut'
    export = importer.write({"stream_index.json": index, "9-board/pay.json": [posted(1, "<p>closed</p>")]})
    assert "stream_index.json" in cli.fails(3, "invalid_input", "import", importer.corpus, export)["message"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (slack(said("regretted")), slack(said("", 9, subtype="message_deleted", deleted_ts=said("")["ts"]))),
        (
            {"a.json": discord(written(10, "regretted"))},
            {"a.json": discord(written(10, "", forwardedMessage={"content": "regretted"}))},
        ),
    ],
)
def test_a_withdrawn_message_is_excluded_and_amend_clears_the_stored_copy(importer, cli, before, after):
    assert importer.counts(after) == (0, 0, 1, 0)
    assert importer.one(before).body == "regretted"
    assert cli.ok("amend", importer.corpus, importer.write(after), "--yes")["amended"] == 1
    assert "regretted" not in importer.bodies()[0]


def test_a_renamed_user_is_no_edit(importer):
    export = slack(said("ask <@U1>"))
    importer(export)
    assert importer(export | {"users.json": [{"id": "U1", "name": "new_name_"}]})["edited"] == 0


@pytest.mark.parametrize(("name", "bodies"), [("general", ["eng", "ops"]), ("ops/general", ["ops"]), ("C0", ["eng"])])
def test_only_selects_among_the_workspaces_of_an_organisation(importer, name, bodies):
    export = {"org_users.json": []}
    for number, team in enumerate(("eng", "ops")):
        export[f"teams/{team}/channels.json"] = [{"id": f"C{number}", "name": "general"}]
        export[f"teams/{team}/general/2020-03-02.json"] = [said(team, number)]
    importer(export, "--only", name)
    assert importer.bodies() == bodies
