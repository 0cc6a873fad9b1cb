"""What a reader is told about signatures, and the key that the browser remembers."""

import json
from urllib.parse import unquote

import pytest

from tests.conformance.builder import LINEAGE, OTHER, Built, Plan, uuid
from tests.conformance.cases import FIRST, MIRROR, NAMESAKE, SECOND, flip, setting, signed, with_last_signature
from tests.conftest import PLAIN_HOST
from tests.proof.conftest import OpenToAll, settled, verify


def prove_linked(page, url):
    page.goto("about:blank")
    page.goto(f"{url}verify.html#sequence=1&message={uuid(1)}")
    return settled(page, "#linked .verdict")


def compare_key(page, text):
    page.locator("#key-check").evaluate("details => details.open = true")
    page.fill("#key-text", text)
    page.keyboard.press("Enter")
    return settled(page, "#key-verdict")


def pins(page):
    return json.loads(unquote(page.get_attribute("#download", "href").partition(",")[2]))


def test_the_key_and_its_cosigners_are_shown(site, hold, page):
    hold(signed(FIRST, SECOND, cosigners=(MIRROR,)))
    assert (prove_linked(page, site.url), settled(page, "#signature")) == ("ok", "signed")
    for words in (page.inner_text(".proof-facts"), page.inner_text("#signature")):
        assert f"“{SECOND.name}” (fingerprint {SECOND.id.hex()})" in words
        assert f"cosignatures by {MIRROR.name} ({MIRROR.id.hex()}). They were not checked" in words
        assert "names the archive's publisher, not the author of a message" in words
    roles = [compare_key(page, key.verifier) for key in (SECOND, FIRST, MIRROR, NAMESAKE)]
    assert roles == ["publisher", "predecessor", "cosigner", "stranger"]
    assert compare_key(page, SECOND.verifier[:-4]) == "malformed"

    hold(signed(SECOND, cosigners=(MIRROR,), hooks={"note bytes": with_last_signature(flip)}))
    assert compare_key(page, MIRROR.verifier) == "mismatch"


@pytest.mark.parametrize(
    ("later", "state", "button"),
    [
        (Plan(), "dropped", "Forget the key"),
        (signed(NAMESAKE), "other-key", "Trust the new key"),
        (signed(FIRST, hooks={"note bytes": with_last_signature(flip)}), "mismatch", None),
    ],
)
def test_a_remembered_key_is_demanded(site, hold, page, later, state, button):
    hold(signed(FIRST))
    assert prove_linked(page, site.url) == "ok"
    hold(later)
    assert prove_linked(page, site.url) == state
    assert (verify(page, site), settled(page, "#signature"), settled(page, "#standing")) == (state, state, "none")
    assert page.locator('[data-tone="ok"]').count() == 0
    if button:
        page.get_by_role("button", name=button).click()
        page.wait_for_selector('#verdict[data-state="ok"]')
        assert prove_linked(page, site.url) == "ok"


def test_a_new_lineage_cannot_be_accepted_without_the_signature(site, hold, page):
    hold(signed(FIRST))
    assert verify(page, site) == "ok"
    replaces = {"snapshot": setting(supersedes={"history_lineage": LINEAGE, "at": 21})}
    for keys, state, buttons in [((), "dropped", 0), ((FIRST,), "new-lineage", 1)]:
        hold(signed(*keys, lineage=OTHER, hooks=replaces))
        assert (verify(page, site), settled(page, "#standing")) == (state, "new-lineage")
        assert page.get_by_role("button", name="Accept this change").count() == buttons


def test_a_change_of_keys_is_followed_and_never_undone(site, hold, page):
    hold(signed(FIRST))
    assert verify(page, site) == "ok"
    hold(signed(FIRST, SECOND))
    page.reload()
    assert settled(page, "#signature") == "signed"
    assert f"The earlier key, “{FIRST.name}”" in page.inner_text("#signature")
    assert verify(page, site) == "ok"
    assert (pins(page)["verifier_key"], pins(page)["retired_keys"]) == (SECOND.verifier, [FIRST.verifier])
    for plan in (signed(FIRST), signed(SECOND, FIRST)):
        hold(plan)
        assert verify(page, site) == "other-key"


def test_a_browser_that_cannot_check_says_so(site, hold, page):
    hold(signed(FIRST, hooks={"note bytes": with_last_signature(flip)}))
    assert prove_linked(page, site.url.replace("127.0.0.1", PLAIN_HOST)) == "ok"
    page.click("#start")
    assert (settled(page, "#verdict"), settled(page, "#signature")) == ("ok", "unchecked")
    for part in (".proof-facts", "#verdict", "#signature"):
        assert "The signature was not checked" in page.inner_text(part)
    assert pins(page)["checkpoint_version"] == 1
    assert compare_key(page, FIRST.verifier) == "unchecked"

    page.add_init_script(
        "crypto.subtle.importKey = async () => { throw new DOMException('No Ed25519', 'NotSupportedError'); }"
    )
    assert (verify(page, site), settled(page, "#signature")) == ("ok", "unchecked")


@pytest.mark.parametrize(("status", "at_first", "later"), [(403, "unsigned", "dropped"), (503, "unknown", "unknown")])
def test_a_note_that_the_host_refuses(site, hold, page, status, at_first, later):
    def visit_without_notes():
        page.route("**/*.note", lambda route: route.fulfill(status=status))
        states = verify(page, site), settled(page, "#signature")
        page.unroute("**/*.note")
        return states

    hold(signed(FIRST))
    assert visit_without_notes() == ("ok", at_first)
    assert verify(page, site) == "ok"
    assert visit_without_notes() == (later, later)


def test_a_mirror_must_carry_this_sites_signature(site, hold, page, serve, tmp_path):
    hold(signed(FIRST))
    page.goto(site.url + "verify.html")
    for state, plan in [
        ("dropped", Plan()),
        ("other-key", signed(NAMESAKE)),
        ("ok", signed(FIRST, cosigners=(MIRROR,))),
    ]:
        page.fill("#mirror-address", serve(Built(plan).write(tmp_path / state), OpenToAll))
        page.click("#mirror-start")
        assert settled(page, "#verdict") == state
    assert MIRROR.name in page.inner_text("#verdict")
    assert compare_key(page, MIRROR.verifier) == "cosigner"
    assert (verify(page, site), pins(page)["verifier_key"]) == ("ok", FIRST.verifier)


def test_the_command_line_takes_the_checkpoint_with_its_key(cli, site, hold, page, tmp_path):
    hold(signed(FIRST))
    assert verify(page, site) == "ok"
    assert pins(page)["note"].startswith("archiver/snapshot/v1\n")
    (saved := tmp_path / "checkpoint.json").write_text(
        unquote(page.get_attribute("#download", "href").partition(",")[2])
    )
    assert cli.ok("verify", site.folder, "--checkpoint", saved)["ok"]
    hold(Plan())
    cli.fails(9, "unverified_provenance", "verify", site.folder, "--checkpoint", saved)
