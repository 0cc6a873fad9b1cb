import pytest

from tests.importers.chat_samples import NOON, drafts, posted, shown, zipped, zulip

KATEX = (
    '<span class="katex"><span class="katex-mathml"><math><semantics><mi>r</mi>'
    '<annotation encoding="application/x-tex">a &lt; r^2</annotation></semantics></math></span>'
    '<span class="katex-html" aria-hidden="true"><span class="base">r2</span></span></span>'
)


def spoiler(header):
    return (
        f'<div class="spoiler-block"><div class="spoiler-header">\n{header}\n</div>'
        '<div class="spoiler-content" aria-hidden="true">\n<p>The quince.</p>\n</div></div><p>after</p>'
    )


def quotation(address):
    return f'<p>Ada <a href="#narrow/{address}/near/1">said</a>:</p>\n<blockquote>\n<blockquote>a</blockquote><p>b</p></blockquote><p>c</p>'  # noqa: E501


@pytest.fixture
def read(importer):
    return lambda html: drafts(importer.write(zulip(posted(1, html))))[0]


@pytest.mark.parametrize(
    ("html", "page"),
    [
        (f"<p>It covers {KATEX} metres.</p>", "<p>It covers <code>a &lt; r^2</code> metres.</p>"),
        (f'<p><span class="katex-display">{KATEX}</span></p>', "<pre><code>a &lt; r^2</code></pre>"),
        (
            '<p><em>At</em> <time datetime="2025-03-04T16:00:00+01:00">1741100400</time>.</p>',
            "<p><em>At</em> 2025-03-04 15:00 UTC.</p>",
        ),
        (
            spoiler("<p>Answer</p>"),
            "<blockquote><p><strong>Spoiler:</strong> Answer</p><p>The quince.</p></blockquote><p>after</p>",
        ),
        (
            "<blockquote>\n<p>We meet</p>\n</blockquote>\n<blockquote>\n<p>Bring a spade.</p>\n</blockquote>",
            "<blockquote><p>We meet</p></blockquote><blockquote><p>Bring a spade.</p></blockquote>",
        ),
        (spoiler(""), "<blockquote><p><strong>Spoiler</strong></p><p>The quince.</p></blockquote><p>after</p>"),
    ],
)
def test_html_shows_as_it_did_in_zulip(read, html, page):
    assert shown(read(html).body) == page


@pytest.mark.parametrize(
    "mention",
    [
        '<a class="stream" data-stream-id="9" href="/#narrow/stream/9-the-board">#the board</a>',
        '<a class="stream-topic" data-stream-id="99" href="/#narrow/channel/99-x/topic/pay">#x &gt; <em>pay</em></a>',
        '<a class="message-link" href="/#narrow/channel/99-x/topic/pay/near/2">#x &gt; pay @ 💬</a>',
        '<a href="#narrow/stream/99-x/topic/pay">https://chat.test/#narrow/stream/99-x/topic/pay</a>',
        '<a href="https://chat.test/#narrow/stream/99-the-x">The X</a>',
        "https://chat.test/#narrow/stream/the.20board/topic/pay",
        "#<strong>the board&gt;pay</strong>",
        "#the board",
    ],
)
def test_a_stream_that_is_not_listed_as_public_is_not_named(read, mention):
    draft = read(f"<p>See {mention}.</p>")
    assert (draft.body, draft.mentions) == ("See #private-channel.", [])


@pytest.mark.parametrize("address", ["stream/9-the-board/topic/pay", "channel/99-x/topic/pay", "dm/1,2-dm"])
def test_a_quotation_from_a_private_conversation_is_left_out(read, address):
    assert read(quotation(address)).body == "Ada said:\n\n\\[Quotation not archived: its source is not public\\]\n\nc"


@pytest.mark.parametrize("address", ["stream/8-ops-room/topic/x", "stream/former.20name/topic/x"])
def test_other_quotations_stay(read, address):
    assert "> b" in read(quotation(address)).body


@pytest.mark.parametrize("pack", [str, zipped])
def test_without_an_index_the_folders_say_which_streams_are_public(importer, pack):
    links = [f'<a class="stream" data-stream-id="{n}" href="/#narrow/stream/{n}-s{n}">#s{n}</a>' for n in (8, 9)]
    files = {"7-dev/a.json": [posted(1, f"<p>See {' '.join(links)}</p>")], "8-s8/b.json": [posted(2, "<p>b</p>")]}
    assert drafts(pack(importer.write(files)))[0].body == "See #s8 #private-channel"


def test_what_amend_needs_to_know(importer):
    html = (
        '<p>Ask <span class="user-mention" data-user-id="3">@Ada *O*</span>, '
        '<span class="user-group-mention silent" data-user-group-id="4">crew</span> in '
        '<a class="stream-topic" data-stream-id="8" href="/#narrow/stream/8-ops-room/topic/x">#ops room &gt; x</a></p>'
    )
    edited = posted(1, html) | {"sender_id": 3, "last_edit_timestamp": NOON + 9}
    files = zulip() | {"7-dev/.E2.9C.94.20Beans.json": [edited]}
    [draft] = drafts(importer.write(files))
    assert draft.mentions == ["@Ada \\*O\\*", "crew", "#ops room"]
    assert (draft.author_id, draft.channel_names, draft.topic) == ("3", ["7", "dev"], "7:beans")
    assert draft.revision == (NOON + 9) * 10**6


def test_an_emptied_message_never_gets_its_text_back(importer, cli):
    before, after = (importer.write(zulip(posted(1, f"<p>{text}</p>"))) for text in ("#1 regret", "(deleted)"))
    cli.ok("import", importer.corpus, before)
    assert cli.ok("amend", importer.corpus, before, after, "--yes")["amended"] == 1
    assert cli.ok("amend", importer.corpus, before, "--yes")["amended"] == 0
    assert importer.bodies() == ["(deleted)"]


def exported(importer, text, time):
    files = zulip(posted(1, f"<p>{text}</p>"))
    files["stream_index.json"]["time"] = time
    return importer.write(files)


def test_an_older_export_does_not_undo_an_edit(importer, cli):
    older, newer = exported(importer, "A regret", NOON + 10), exported(importer, "Better", NOON + 20.5)
    cli.ok("import", importer.corpus, older)
    assert cli.ok("amend", importer.corpus, older, newer, "--yes")["amended"] == 1
    assert cli.ok("amend", importer.corpus, older, "--yes")["amended"] == 0
    assert importer.bodies() == ["Better"]


@pytest.mark.parametrize("time", ["Mar 02 2020 at 12:00", -1, 1e305, None])
def test_an_export_time_that_is_no_time_is_ignored(importer, time):
    assert drafts(exported(importer, "a", time))[0].exported == 0


@pytest.mark.parametrize("number", [1.0, "1"])
def test_another_spelling_of_an_id_is_the_same_message(importer, number):
    assert importer.counts(zulip(posted(1, "<p>a</p>"), posted(number, "<p>a</p>"))) == (1, 1, 0, 0)


@pytest.mark.parametrize(
    ("address", "body"),
    [
        ("#narrow/channel/7-old-name/topic/beds/near/12", "[said](#narrow/stream/7/near/12)"),
        ("/#narrow/stream/ops.20room/subject/beds/with/12", "[said](#narrow/stream/8/near/12)"),
        ("#narrow/stream/7-dev/topic/north.20bed", "[said](#narrow/stream/7/topic/north.20bed)"),
        ("#narrow/stream/9-the-board/topic/pay/near/12", "said"),
        ("#narrow/stream/7-dev", "said"),
        ("#narrow/dm/5-dm/near/12", "said"),
        ("#settings", "said"),
    ],
)
def test_a_link_within_the_server_stays_if_it_leads_to_public_messages(read, address, body):
    assert read(f'<p><a href="{address}">said</a></p>').body == body
