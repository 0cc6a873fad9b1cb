"""Old addresses lead to their messages: in `show`, in the lookup, on 404.html, and within other messages."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from archiver.format.ids import derived_id
from archiver.format.old_links import message_id_hash
from tests.site.hosts import host_that_sends
from tests.site.old_addresses import HYPERKITTY, LEADS_TO, MAILS, hash_of, id_of, old_mail, permalink
from tests.site.support import anchor, conversation_path, parse
from tests.support.events import CORPUS, LINEAGE, OTHER, message, uuid

OLD = "https://lists.example.org"
DISCORD_ID = derived_id("discord:22:333")
SLACK_ID = derived_id("slack:C024BE91L:1469648123.000012")


def zulip(number, conversation, body="Hello"):
    metadata = {"source": "zulip", "archiver.old-paths": f'["narrow/stream/7/near/{number}00"]'}
    return message(
        number, conversation, title="✔ Café plans", body=body, content_type="text/markdown", metadata=metadata
    )


CHAT = [
    zulip(4, 4),
    zulip(5, 4),
    message(6, 6, "2016-07-27T19:35:23.000012Z", message_id=SLACK_ID, channel="general", metadata={"source": "slack"}),
    message(7, 6, message_id=DISCORD_ID),
]
CHAT_LEADS_TO = {
    "/channels/1/22/333": f"{conversation_path(6)}#m-{DISCORD_ID}",
    "/#narrow/channel/7-general/topic/moved.20since/near/500": conversation_path(4) + anchor(5),
    "/#narrow/stream/7-general/topic/caf.C3.A9.20Plans": conversation_path(4) + anchor(4),
    "/archives/C024BE91L/p1469648123000012?thread_ts=1469648100.000010": f"{conversation_path(6)}#m-{SLACK_ID}",
    "/archives/general/p1469648123000012": f"{conversation_path(6)}#m-{SLACK_ID}",
}
ALL = LEADS_TO | CHAT_LEADS_TO | {"/archive/older/msg00003.html": permalink(3, 2)}


def test_the_hash_is_the_one_that_mailman_documents():
    assert message_id_hash("87myycy5eh.fsf@uwakimon.sk.tsukuba.ac.jp") == "JJIGKPKB6CVDX6B2CUG4IHAJRIQIOUTP"


def test_show_takes_every_way_to_name_a_message(publish, cli, tmp_path):
    site = publish(MAILS + CHAT, "--base-url", "https://example.org/talk/")
    names = {OLD + old: new for old, new in ALL.items()}
    reference = json.dumps({"corpus_id": CORPUS, "message_id": id_of(2)})
    for what in id_of(2).upper(), "2@mail.test", "Message-ID: <2@mail.test>", OLD + "/" + permalink(2), reference:
        names[what] = permalink(2)
    names["dev/2010-April/000002.html"] = permalink(2)
    names[f"{OLD}/{conversation_path(1)}"] = permalink(1)
    for what, new in names.items():
        assert cli.ok("show", site, what)["url"] == f"https://example.org/talk/{new}", what

    cli.ok("restore", site, tmp_path / "corpus.db")
    shutil.rmtree(site / "lookup")
    shutil.rmtree(site / "redirects")
    for origin in site, tmp_path / "corpus.db":
        for what, new in names.items():
            shown = cli.ok("show", origin, what)
            found = shown["reference"]["message_id"] if "#" in new else f"{shown.get('month') or 'index'}.html"
            assert new.endswith(found), what


@pytest.mark.parametrize(
    ("what", "status", "words"),
    [
        (f"{OLD}/pipermail/dev/2010-April/000009.html", 4, "no message that had the address"),
        (f"{OLD}/pipermail/users/2010-April/000002.html", 4, "no message that had the address"),
        (f"{OLD}/pipermail/users/2010-April/", 4, "no mailing list users"),
        (f"{OLD}/pipermail/dev/2010-April/000001.html", 3, "Several messages"),
        (json.dumps({"corpus_id": OTHER, "message_id": id_of(2)}), 4, f"is to corpus {OTHER}"),
        ("nonsense", 2, "is not a message id"),
    ],
)
@pytest.mark.lengthy
def test_show_never_guesses(publish, cli, what, status, words):
    site = publish([*MAILS, old_mail(4, pages=["dev/2010-April/000001.html"])])
    outcome = cli("show", site, what)
    assert (outcome.status, words in outcome.err) == (status, True), outcome.err


def test_show_does_not_believe_tables_that_lead_to_another_message(publish, cli):
    site = publish(MAILS)
    (table,) = site.glob("lookup/*/*.bin")
    own, other = (bytes.fromhex(id_of(number).replace("-", "")) for number in (2, 1))
    table.write_bytes(table.read_bytes().replace(own, other))
    assert cli.ok("show", site, "dev/2010-April/000002.html")["reference"]["message_id"] == id_of(2)


def test_the_lookup_and_the_page_for_missing_files_follow_old_addresses(publish, serve, page, tmp_path):
    site = publish(MAILS + CHAT, "--base-url", "https://example.org/talk/", to=tmp_path / "www" / "talk")
    host = serve(tmp_path / "www", host_that_sends(site / "404.html", 404))
    for old, new in ALL.items():
        page.goto(f"{host}talk/lookup.html")
        page.get_by_role("textbox").fill(OLD + old)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{host}talk/{new}")
    for old, new in LEADS_TO.items():
        page.goto(host + old[1:], wait_until="commit")
        page.wait_for_url(f"{host}talk/{new}")
    page.goto(f"{host}pipermail/dev/2010-April/000009.html", wait_until="commit")
    page.get_by_text("No message here had that address").wait_for()
    expect(page.locator("#lookup-results a")).to_have_attribute("href", f"{host}talk/channels/dev/2010-04.html")
    page.goto(f"{host}blog/2010/", wait_until="networkidle")
    expect(page.locator("h1")).to_have_text("Page not found")


def test_the_old_links_of_a_removed_message_say_that_it_was_removed(publish, cli, serve, page, tmp_path):
    site, corpus = publish(MAILS), tmp_path / "corpus.db"
    cli.ok("restore", site, corpus)
    cli.ok("remove", corpus, id_of(2), id_of(3), "--reason", "asked", "--yes")
    cli.ok("publish", corpus, site, "--supersede", LINEAGE)
    host = serve(site)
    for link in permalink(2), permalink(3, 2), "dev/2@mail.test/":
        page.goto("about:blank")
        page.goto(host + link, wait_until="commit")
        page.get_by_text("This message was removed").wait_for()
    page.goto(f"{host}pipermail/dev/2010-April/000002.html", wait_until="commit")
    page.get_by_text("Messages have been removed from this archive").wait_for()
    assert "It was taken down on" in cli("show", site, "2@mail.test").err


def links_here(site, conversation):
    return [link["href"].removeprefix("../../") for link in parse(site / conversation_path(conversation)).all(".here")]


def test_a_link_in_a_message_also_leads_to_its_message_here(publish):
    to_messages = {OLD + old: new for old, new in (LEADS_TO | CHAT_LEADS_TO).items() if "#" in new}
    elsewhere = [f"{OLD}/pipermail/users/2010-April/000002.html", f"{OLD}/#narrow/stream/8-other/near/500"]
    urls = [*to_messages, *elsewhere]
    plain = message(17, 7, body="\n".join(f"> See <{url}>, or ({url})." for url in urls), content_type="text/plain")
    markdown = message(18, 8, body=" ".join(f"[this]({url}) *<{url}>*" for url in urls), content_type="text/markdown")
    site = publish([*MAILS, *CHAT, plain, markdown])
    assert links_here(site, 7) == links_here(site, 8) == [new for new in to_messages.values() for _ in range(2)]
    kept = [link["href"] for link in parse(site / conversation_path(7)).all(".message-body a") if link.text[0] == "h"]
    assert kept[::2] == urls


def test_a_link_within_zulip_leads_here_or_is_only_its_label(publish):
    site = publish([*CHAT, zulip(17, 7, "Mira [said](#narrow/stream/7/near/500), and [not](#narrow/stream/7/near/9)")])
    found, absent = parse(site / conversation_path(7)).all(".message-body a")
    assert (found.text, found["href"]) == ("said", f"../../{conversation_path(4)}{anchor(5)}")
    assert (absent.text, "href" in absent.attributes) == ("not", False)


@pytest.mark.lengthy
def test_a_link_comes_to_life_when_its_message_arrives_and_a_grown_site_equals_one_built_at_once(publish, tmp_path):
    links = [
        f"{OLD}/pipermail/dev/2010-April/000002.html",
        f"{OLD}{HYPERKITTY}/message/{hash_of(3)}/",
        f"{OLD}/r/4@mail.test",
    ]
    events = [
        message(1, 9, body=" ".join(links)),
        old_mail(2, 2, "2010-05-01"),
        old_mail(3, 3, "2010-04-30", ["dev/2010q2/000003.html"]),
        old_mail(4, 4, "2010-03-01", []),
        old_mail(5, 5, pages=["dev/2010-April/000002.html"]),
    ]
    options = ["--old-url-pages", "--old-url-folder", "pipermail", "--old-url-folder", HYPERKITTY]

    def contents(site):
        files = (path for path in site.rglob("*") if path.is_file() and path.name != "about.html")
        found = {path.relative_to(site).as_posix(): path.read_bytes() for path in files}
        return {name: data for name, data in found.items() if not name.startswith("archive/") and "-state/" not in name}

    for count in range(1, len(events) + 1):
        grown = publish(events[:count], *options)
        assert len(links_here(grown, 9)) == min(count - 1, 3)
        assert contents(grown) == contents(publish(events[:count], *options, to=tmp_path / str(count)))
    assert links_here(grown, 9) == ["lookup.html?old=/dev/2010-april/000002.html", permalink(3, 3), permalink(4, 4)]


def test_a_permalink_on_a_later_page_is_a_plain_link(publish, serve, page, small_pages):
    host = serve(publish([message(number) for number in range(1, 8)]))
    page.goto(host + conversation_path(1, 2))
    page.locator(f"#m-{uuid(7)} .message-link").click()
    expect(page.get_by_label("Permalink")).to_have_value(host + conversation_path(1, 2) + anchor(7))
