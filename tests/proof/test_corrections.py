"""Pages, the lookup and the verifier tell a message that was corrected from one that was taken down."""

import json
import re
import shutil

import pytest

from archiver.format.events import AMENDED_AT
from tests.conformance.builder import Plan
from tests.conformance.cases import setting
from tests.proof.conftest import prove, settled, verify
from tests.search.test_lookup import answer, lands_on, paste
from tests.site.support import parse
from tests.support.events import CORPUS, LINEAGE, OTHER, message, uuid

AMENDED = {AMENDED_AT: "2026-03-02T10:30:00Z"}
CORRECTED, BLANKED, REMOVED, NOT_A_TIME, EXTENDED = range(2, 7)


def removal(day, *sequences):
    return {"message_ids": sorted(map(uuid, sequences)), "removed_at": f"2026-03-{day:02}T10:30:00Z"}


@pytest.fixture
def changed(site):
    lines = [
        message(1),
        message(CORRECTED, metadata=AMENDED),
        message(BLANKED, body="[removed]"),
        message(NOT_A_TIME, metadata={AMENDED_AT: "2026-02-30T00:00:00Z"}),
        message(EXTENDED, metadata=AMENDED),
    ]
    removals = [removal(2, CORRECTED, NOT_A_TIME), removal(5, BLANKED, REMOVED)]
    return site.publish(lines, history_lineage=OTHER, removals=removals)


def test_a_corrected_message_shows_the_date_even_within_a_run_of_chat(changed):
    page = parse(changed.folder / changed.page_of())
    marks = {int(post["data-sequence"]): post.texts(".message-corrected") for post in page.all("article")}
    mark = ["corrected 2026-03-02 10:30 UTC"]
    assert marks == {1: [], CORRECTED: mark, BLANKED: [], NOT_A_TIME: [], EXTENDED: mark}
    assert [post["data-sequence"] for post in page.all(".continues")] == [str(BLANKED), str(NOT_A_TIME)]


def test_the_record_sets_corrections_apart_from_takedowns(changed):
    text = parse(changed.folder / "about.html").one("main").text
    assert "has corrected 2 messages, most recently on 2026-03-02 10:30 UTC" in text
    assert "02 10:30 UTC1 message corrected" in text and "02 10:30 UTC1 message partly blanked" in text
    assert "05 10:30 UTC1 message taken down, and 1 message partly blanked" in text


@pytest.mark.lengthy
def test_no_page_speaks_of_a_takedown_after_a_correction_alone(site):
    site.publish([message(1, body="A leak")])
    site.publish(
        [message(1, metadata=AMENDED)], "--supersede", LINEAGE, history_lineage=OTHER, removals=[removal(2, 1)]
    )
    for path in site.folder.rglob("*.html"):
        assert "takedown" not in parse(path).one("h1").text + "".join(parse(path).texts("p") + parse(path).texts("dd"))
        assert "taken down" not in path.read_text()


def test_the_proof_says_what_happened_to_a_message(changed, page):
    page.goto(changed.url + changed.page_of())
    for sequence, words in [
        (1, []),
        (CORRECTED, ["Corrected The message was corrected on 2026-03-02."]),
        (BLANKED, ["Takedown Some or all of its text was taken down on 2026-03-05."]),
        (NOT_A_TIME, ["Takedown Some or all of its text was taken down on 2026-03-02."]),
    ]:
        assert prove(page, sequence) == "ok"
        steps = page.locator(f"#m-{uuid(sequence)} .proof-chain li").all_text_contents()
        assert [step for step in steps if step.startswith(("Corrected", "Takedown"))] == words


@pytest.mark.parametrize(("sequence", "words"), [(REMOVED, "taken down on 2026-03-05"), (CORRECTED, "corrected on")])
def test_a_link_to_a_sequence_that_lacks_the_message_says_why(changed, page, sequence, words):
    page.goto(f"{changed.url}verify.html#sequence={REMOVED}&message={uuid(sequence)}")
    assert settled(page, "#linked .verdict") == "absent"
    assert words in page.inner_text("#linked .verdict")


def test_a_false_mark_of_correction_fails(changed, page):
    path = changed.folder / changed.page_of()
    mark = '<a class="message-corrected">corrected <time>2026-03-02 10:30 UTC</time></a>'
    text = path.read_text().replace("2026-03-02 10:30", "2026-03-01 10:30")
    path.write_text(text.replace("<header>", f"<header>{mark}", 1))
    page.goto(changed.url + changed.page_of())
    assert [prove(page, 1), prove(page, CORRECTED)] == ["differs", "differs"]


def test_the_lookup_says_what_happened_to_a_message(changed, page):
    for sequence, words in [
        (CORRECTED, "was corrected on 2026-03-02."),
        (BLANKED, "its text was taken down on 2026-03-05."),
        (REMOVED, "It was taken down on 2026-03-05."),
    ]:
        reference = {"corpus_id": CORPUS, "message_id": uuid(sequence)}
        paste(page, changed.url, json.dumps({"reference": reference, "history_lineage": LINEAGE, "sequence": sequence}))
        assert answer(page).endswith(words)
    paste(page, changed.url, uuid(CORRECTED))
    lands_on(page, uuid(CORRECTED))


@pytest.mark.parametrize(
    ("corrected", "removed", "words"),
    [
        (range(1, 10), [], "On 2 March 2026 the operator corrected 9 messages."),
        ([], [2], "On 2 March 2026 the operator removed 1 message."),
        ([1], [2, 3], "On 2 March 2026 the operator removed 2 messages and corrected 1 message."),
    ],
)
def test_a_returning_reader_learns_why_the_lineage_is_new(site, page, corrected, removed, words):
    earlier = removal(1, 99)
    page.goto(site.publish(list(map(message, range(1, 11))), removals=[earlier]).url + "verify.html")
    page.click("#start")
    assert settled(page, "#verdict") == "ok"
    lines = [message(n, metadata=AMENDED if n in corrected else None) for n in range(1, 11) if n not in removed]
    site.publish(
        lines, "--supersede", LINEAGE, history_lineage=OTHER, removals=[earlier, removal(2, *corrected, *removed)]
    )
    page.reload()
    assert settled(page, "#standing") == "new-lineage"
    assert words in page.inner_text("#standing")
    page.get_by_role("link", name="See the record").click()
    assert page.inner_text(":target") == ("Removals" if removed else "Corrections")


def test_a_reader_accepts_two_takedowns_and_is_not_taken_back(site, page, tmp_path):
    site.publish(list(map(message, range(1, 6))))
    assert verify(page, site) == "ok"
    before = shutil.copytree(site.folder / "archive", tmp_path / "before")
    removals = [removal(2, 2, 3), removal(5, 4)]
    site.publish([message(n) for n in (1, 4, 5)], "--supersede", LINEAGE, history_lineage=OTHER, removals=removals[:1])
    lines = [message(1), message(4, body="[removed]"), message(5)]
    site.publish(lines, "--supersede", OTHER, history_lineage=uuid(77), removals=removals)
    words = (
        "On 2 March 2026 the operator removed 2 messages. On 5 March 2026 the operator removed content from 1 message."
    )

    page.goto(site.url + site.page_of())
    assert prove(page, 1) == "ok"
    assert words in page.inner_text(".proof-facts")
    assert page.get_by_role("button", name="Accept this change").is_visible()

    assert verify(page, site) == "new-lineage"
    assert words in page.inner_text("#standing")
    assert not re.search("lineage|[0-9a-f]{8}-", page.inner_text("#checks"))
    assert page.locator('[data-tone="bad"], [data-tone="warn"]').count() == 0
    page.get_by_role("button", name="Accept this change").click()
    page.wait_for_selector('#verdict[data-state="ok"]')
    page.reload()
    assert settled(page, "#standing") == "same"

    shutil.rmtree(site.folder / "archive")
    before.rename(site.folder / "archive")
    page.reload()
    assert settled(page, "#standing") == "old-lineage"
    assert page.get_by_role("button", name="Accept this change").count() == 0


def test_a_record_of_removals_that_changed_is_not_called_an_honest_takedown(site, hold, page):
    hold(Plan())
    verify(page, site)
    replaces = setting(supersedes={"history_lineage": LINEAGE, "at": 21})
    hold(Plan(lineage=OTHER, hooks={"snapshot": replaces, "removals": lambda lines: [removal(2, 1, 2, 3)]}))
    page.reload()
    assert settled(page, "#standing") == "new-lineage"
    assert "its record of earlier removals has changed" in page.inner_text("#standing")
