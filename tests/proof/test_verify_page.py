"""verify.html: the whole archive, mirrors, the checkpoint, and dropped segments."""

import hashlib

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.conformance.builder import OTHER, Built, Plan, message, usual_segments
from tests.conformance.cases import FIRST, SUPERSEDES, setting, singles
from tests.conftest import PLAIN_HOST, AnyHostHandler
from tests.proof.conftest import OpenToAll, flip_a_byte, prove, settled, verify
from tests.support import events


def cells(page):
    return page.locator(".segment-map > span").evaluate_all("cells => cells.map(cell => cell.className)")


def test_the_map_shows_how_each_segment_fared(site, hold, page):
    built = hold(Plan(singles(4)))
    assert verify(page, site) == "ok"
    assert cells(page) == ["ok"] * 4

    flip_a_byte(site.folder / built.keys["segment 1"])
    page.route(f"**/{built.keys['segment 3']}", lambda route: route.abort())
    assert verify(page, site) == "mismatch"
    assert cells(page) == ["ok", "mismatch", "ok", "unfetched"]
    assert "1 message file was damaged or altered" in (words := page.inner_text("#verdict"))
    assert "1 message file could not be downloaded. 2 messages" in words
    problems = sorted(page.locator("#problems li").all_text_contents())
    assert problems[0].startswith(f"Could not fetch {built.keys['segment 3']}")
    assert problems[1].startswith(f"Does not match {built.keys['segment 1']}")


def test_a_check_can_be_stopped(site, hold, page):
    hold(Plan())
    page.route("**/*.v4", lambda route: None)
    page.goto(site.url + "verify.html")
    page.click("#start")
    page.get_by_text("0 of 3 segments checked").wait_for()
    page.click("#stop")
    assert (settled(page, "#verdict"), settled(page, "#standing")) == ("stopped", "none")


def test_a_publisher_may_go_on_meanwhile(site, hold, page):
    old = hold(Plan([[message(1)], [message(2)]]))
    hold(Plan([[message(1)], [message(2), message(3)]]))
    for name in ("snapshot", "manifest 1"):
        (site.folder / old.keys[name]).write_bytes(old.files[old.keys[name]])
    page.goto(site.url + "verify.html")
    settled(page, "#signature")
    page.route("**/head.json", lambda route: route.fulfill(body=old.files["archive/head.json"]), times=1)
    page.click("#start")
    assert settled(page, "#verdict") == "ok"
    assert "3 messages" in page.inner_text("#verdict")


def plan(*groups, changed=None, **fields):
    segments = [[message(n, body="Changed." if n == changed else "Hello.") for n in group] for group in groups]
    return Plan(segments, **fields)


SEEN = [1, 2], [10, 12]
REPLACES = {"snapshot": setting(supersedes={"history_lineage": events.LINEAGE, "at": 12})}


@pytest.mark.parametrize(
    ("before", "after", "state"),
    [
        (plan(*SEEN), plan(*SEEN), "same"),
        (plan(*SEEN), plan([1, 2], [10, 12, 20]), "grown"),
        (plan([1]), plan([1, 10]), "grown"),
        (plan(*SEEN), plan([1, 2], [10, 12, 13], [20]), "grown"),
        (plan(), plan(*SEEN), "grown"),
        (plan(*SEEN), plan([1, 2], [10]), "stale"),
        (plan(*SEEN), plan(*SEEN, changed=12), "rewritten"),
        (plan(*SEEN), plan(*SEEN, [20], changed=1), "rewritten"),
        (plan(*SEEN), plan([1, 2], [10, 11, 12, 20]), "rewritten"),
        (plan(*SEEN), plan([1, 2], [20]), "rewritten"),
        (plan(*SEEN), plan(*SEEN, imports=(10,)), "rewritten"),
        (plan(*SEEN), plan(*SEEN, removals=False), "rewritten"),
        (plan(*SEEN), plan([1, 2], [10], changed=1), "rewritten"),
        (plan(*SEEN), plan(*SEEN, lineage=OTHER, hooks=REPLACES), "new-lineage"),
        (plan(*SEEN, hooks={"snapshot": setting(supersedes=SUPERSEDES)}), plan(*SEEN, lineage=OTHER), "old-lineage"),
        (plan(*SEEN), plan(*SEEN, corpus_id=OTHER), "other-corpus"),
    ],
)
def test_a_returning_reader_learns_how_history_stands(site, hold, page, before, after, state):
    hold(before)
    assert (verify(page, site), settled(page, "#standing")) == ("ok", "saved")
    kept = page.get_attribute("#download", "href")
    hold(after)
    page.reload()
    assert settled(page, "#standing") == state

    assert verify(page, site) == ("ok" if state in ("same", "grown") else state)
    assert (page.get_attribute("#download", "href") != kept) == (state == "grown")


def test_containment_across_catalogs(site, hold, page):
    hold(Plan(singles(260)))
    earlier = [Built(Plan(singles(count))).snapshot for count in (256, 257, 258, 259)]
    others = [Built(plan(*([n] for n in range(1, 260)), changed=n)).snapshot for n in (3, 257, 259)]
    page.goto(site.url + "verify.html")
    contained = page.evaluate(
        """async (snapshots) => {
            const { Archive, readHead } = await import("./static/verify/archive.js");
            const host = (await import("./static/verify/host.js")).thisHost();
            const archive = await Archive.under(host, await readHead(host));
            return Promise.all(snapshots.map((snapshot) => archive.contains(snapshot)));
        }""",
        earlier + others,
    )
    assert contained == [True] * 4 + [False] * 3


def test_the_checkpoint_serves_the_command_line_and_can_be_forgotten(cli, site, hold, page, tmp_path):
    hold(plan(*SEEN))
    verify(page, site)
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(saved := tmp_path / "checkpoint.json")
    hold(plan(*SEEN, changed=12))
    cli.fails(7, "history_discontinuity", "verify", site.folder, "--checkpoint", saved)
    page.click("#forget")
    assert verify(page, site) == "ok"


def test_a_damaged_archive_leaves_no_checkpoint(site, hold, page):
    flip_a_byte(site.folder / hold(Plan()).keys["segment 0"])
    assert (verify(page, site), settled(page, "#standing")) == ("mismatch", "none")


def test_nothing_is_green_beside_a_failure(site, hold, page):
    built = hold(Plan(keys=(FIRST,)))
    assert verify(page, site) == "ok"
    segment = site.folder / built.keys["segment 0"]
    flip_a_byte(segment)
    assert (verify(page, site), settled(page, "#standing")) == ("mismatch", "unconfirmed")
    assert page.locator('[data-tone="ok"]').count() == 0
    page.goto(f"{site.url}verify.html#sequence=1&message={message(1)['data']['message_id']}")
    page.reload()
    assert [settled(page, part) for part in ("#linked .verdict", "#signature", "#standing")] == [
        "mismatch",
        "signed",
        "unconfirmed",
    ]
    assert page.locator('[data-tone="ok"]').count() == 0

    flip_a_byte(segment)
    assert (verify(page, site), settled(page, "#standing")) == ("ok", "same")


def test_messages_are_counted_and_not_events(site, hold, page):
    hold(Plan(usual_segments()[:1]))
    verify(page, site)
    hold(Plan())
    page.reload()
    assert settled(page, "#standing") == "grown"
    assert "4 new messages" in page.inner_text("#standing")
    assert verify(page, site) == "ok"
    assert "6 messages" in page.inner_text("#verdict")
    assert "event" not in page.inner_text("main")


@pytest.mark.parametrize(
    ("mirrored", "handler", "path", "state"),
    [
        (plan(*SEEN, [20]), OpenToAll, "talk", "ok"),
        (plan([1, 2]), OpenToAll, "talk/index.html#top", "stale"),
        (plan(*SEEN, changed=2), OpenToAll, "talk/archive/head.json", "rewritten"),
        (plan(*SEEN, corpus_id=OTHER), OpenToAll, "talk/", "other-corpus"),
        (plan(*SEEN), OpenToAll, "elsewhere/", "missing"),
        (plan(*SEEN), AnyHostHandler, "talk/", "unfetched"),
    ],
)
def test_a_mirror(site, hold, page, serve, tmp_path, mirrored, handler, path, state):
    hold(plan(*SEEN))
    verify(page, site)
    kept = page.get_attribute("#download", "href")
    Built(mirrored).write(tmp_path / "mirror/talk")
    page.fill("#mirror-address", serve(tmp_path / "mirror", handler) + path)
    page.keyboard.press("Enter")
    assert settled(page, "#verdict") == state
    assert page.get_attribute("#download", "href") == kept


def test_a_mirror_must_agree_with_this_site_even_without_a_checkpoint(site, hold, page, serve, tmp_path):
    hold(plan(*SEEN))
    page.goto(site.url + "verify.html")
    page.fill("#mirror-address", serve(Built(plan(*SEEN, changed=2)).write(tmp_path / "mirror"), OpenToAll))
    page.click("#mirror-start")
    assert (settled(page, "#verdict"), settled(page, "#standing")) == ("rewritten", "none")


def test_a_check_that_was_stopped_gives_no_verdict_later(site, hold, page, serve, tmp_path):
    hold(plan(*SEEN))
    page.goto(site.url + "verify.html")
    page.fill("#mirror-address", serve(Built(plan(*SEEN)).write(tmp_path / "mirror"), OpenToAll))
    settled(page, "#signature")
    held, own_head = [], site.url + "archive/head.json"
    page.route(own_head, lambda route: held.append(route), times=1)
    with page.expect_request(own_head):  # The mirror has passed, and is about to be compared with this site.
        page.click("#mirror-start")
    page.click("#stop")
    held[0].abort()
    page.evaluate("location.hash = 'sequence=1&message=none'")  # A longer chain of requests, begun later.
    settled(page, "#linked .verdict")
    assert settled(page, "#verdict") == "stopped"


def test_dropped_files(site, hold, page):
    built, foreign = hold(Plan()), Built(Plan(corpus_id=OTHER))
    page.goto(site.url + "verify.html")

    def drop(source=built, **names):
        endings = {"segment": "a.v4", "sidecar": "a.v4.manifest.json", "provenance": "a.v4.provenance.jsonl"}
        files = [[endings[role], list(source.files[source.keys[name]])] for role, name in names.items()]
        transfer = page.evaluate_handle(
            """(files) => {
                const transfer = new DataTransfer();
                for (const [name, bytes] of files) transfer.items.add(new File([new Uint8Array(bytes)], name));
                return transfer;
            }""",
            files,
        )
        page.dispatch_event("#drop", "drop", {"dataTransfer": transfer})
        return settled(page, "#drop-verdict")

    assert drop(segment="segment 1") == "unattributed"
    assert drop(sidecar="manifest 1") == "listed"
    assert drop(provenance="provenance 2") == "mismatch"
    assert drop(provenance="provenance 1") == "listed"
    assert drop(segment="segment 0", sidecar="manifest 1") == "mismatch"
    assert drop(foreign, segment="segment 0", sidecar="manifest 0") == "other-corpus"
    assert drop(Built(plan([1])), segment="segment 0", sidecar="manifest 0") == "unlisted"
    page.set_input_files("#drop input", [site.folder / built.keys[name] for name in ("segment 0", "manifest 0")])
    assert settled(page, "#drop-verdict") == "listed"


def test_sha256_without_the_browsers_own(site, hold, page):
    page.goto(site.url.replace("127.0.0.1", PLAIN_HOST) + "verify.html")
    digests = page.evaluate(
        """async () => {
            const { sha256Hex } = await import("./static/verify/sha256.js");
            const bytes = Uint8Array.from({ length: 256 }, (_, i) => i);
            const digests = Array.from({ length: 200 }, (_, n) => sha256Hex(bytes.subarray(3, 3 + n)));
            return crypto.subtle ?? Promise.all(digests);
        }"""
    )
    assert digests == [hashlib.sha256(bytes(range(3, 3 + n))).hexdigest() for n in range(200)]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1200), ("dark", 360)])
def test_results_are_accessible_and_fit(site, hold, page, scheme, width):
    def check():
        assert Axe().run(page, options={"preload": False}).response["violations"] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(site.url + site.page_of())
    assert prove(page, 1) == "ok"
    check()
    built = hold(Plan())
    verify(page, site)
    flip_a_byte(site.folder / built.keys["segment 0"])
    (site.folder / built.keys["segment 1"]).unlink()
    assert verify(page, site) == "mismatch"
    check()
