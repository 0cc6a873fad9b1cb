"""The command line and the browser give each case the same verdict, and blame the same objects."""

import json
import shutil
import threading
from pathlib import Path

import pytest

import archiver
from archiver.render.preview import PreviewServer
from tests.conformance.cases import CASES
from tests.conftest import PLAIN_HOST, AnyHostHandler

# The browser tells a reader of another key, and of a missing signature, in words. Here they become verdicts.
VERIFY = """async ([name, trust, cosigner]) => {
    const load = (file) => import(`/static/verify/${file}.js`);
    const [{ Host, keyOf, noting }, { verdictOf, verifyArchive }, { roleOf }, { parseVerifierKey }, { headOf }] =
        await Promise.all(["host", "whole", "signature", "format/note", "format/checks"].map(load));
    const host = new Host(`${location.origin}/${name}/`);
    const { archive, signature, problems } = await verifyArchive(host, trust && { verifier_key: trust });
    if (signature?.state === "other-key") {
        problems.push({ kind: "mismatch", key: keyOf("signatures", (await headOf(archive.snapshot)).snapshot) });
    }
    const cosignerKey = cosigner && (await parseVerifierKey(cosigner));
    const role = cosigner && (await noting(problems, () => roleOf(cosignerKey, archive, signature)));
    return {
        verdict: signature?.state === "dropped" || role === "stranger" ? "unsigned" : verdictOf(problems),
        objects: problems.map((problem) => problem.key).sort(),
        signer: signature?.state === "signed" && !problems.length ? signature.key.text : null,
    };
}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conformance")
    for name, case in CASES.items():
        case.write(folder / name)
    shutil.copytree(Path(archiver.__file__).parent / "site", folder / "static")
    (folder / "index.html").write_text("<!doctype html>")
    return folder


@pytest.fixture(scope="module")
def verifiers(browser, folder):
    """An open page for each host."""
    with PreviewServer(folder, 0, AnyHostHandler) as server, browser.new_context() as context:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        pages = {host: context.new_page() for host in ("127.0.0.1", PLAIN_HOST)}
        for host, page in pages.items():
            page.goto(server.url.replace("127.0.0.1", host))
            assert page.evaluate("Boolean(crypto.subtle)") == (host != PLAIN_HOST)
        yield pages
        server.shutdown()


def expected(folder, name):
    return json.loads((folder / name / "expected.json").read_text())


@pytest.mark.parametrize("name", CASES)
@pytest.mark.lengthy
def test_command_line(cli, folder, name):
    wanted = expected(folder, name)
    options = [word for option in ("trust", "cosigner") if wanted[option] for word in (f"--{option}", wanted[option])]
    if wanted["verdict"] == "ok":
        assert cli.ok("verify", folder / name, *options)["ok"]
    elif wanted["verdict"] == "unsigned":
        cli.fails(9, "unverified_provenance", "verify", folder / name, *options)
    else:
        error = cli.fails(8, "integrity_failure", "verify", folder / name, *options)
        assert sorted(entry["object"] for entry in error["objects"]) == wanted["objects"]


# Plain HTTP has no Ed25519, and the browser reads no twins.
BROWSER_CASES = [
    (host, name)
    for host in ("127.0.0.1", PLAIN_HOST)
    for name, case in CASES.items()
    if not name.startswith("twin") and not (host == PLAIN_HOST and case.plan.keys)
]


@pytest.mark.parametrize(("host", "name"), BROWSER_CASES)
def test_browser(verifiers, folder, host, name):
    wanted = expected(folder, name)
    found = verifiers[host].evaluate(VERIFY, [name, wanted["trust"], wanted["cosigner"]])
    assert found == {field: wanted[field] for field in ("verdict", "objects", "signer")}
