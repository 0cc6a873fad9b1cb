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

VERIFY = """async (name) => {
    const { Host } = await import("/static/verify/host.js");
    const { verdictOf, verifyArchive } = await import("/static/verify/whole.js");
    const { problems } = await verifyArchive(new Host(`${location.origin}/${name}/`));
    return { verdict: verdictOf(problems), objects: problems.map((problem) => problem.key).sort() };
}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conformance")
    for name, case in CASES.items():
        case.write(folder / name)
    shutil.copytree(Path(archiver.__file__).parent / "site" / "verify", folder / "static" / "verify")
    (folder / "index.html").write_text("<!doctype html>")
    return folder


@pytest.fixture(scope="module", params=["127.0.0.1", PLAIN_HOST])
def verifier(request, browser, folder):
    with PreviewServer(folder, 0, AnyHostHandler) as server, browser.new_context() as context:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        page = context.new_page()
        page.goto(server.url.replace("127.0.0.1", request.param))
        assert page.evaluate("Boolean(crypto.subtle)") == (request.param != PLAIN_HOST)
        yield page
        server.shutdown()


def expected(folder, name):
    return json.loads((folder / name / "expected.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_command_line(cli, folder, name):
    objects = expected(folder, name)["objects"]
    if not objects:
        assert cli.ok("verify", folder / name)["ok"]
        return
    error = cli.fails(8, "integrity_failure", "verify", folder / name)
    assert sorted(entry["object"] for entry in error["objects"]) == objects


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("twin")])
def test_browser(verifier, folder, name):
    wanted = expected(folder, name)
    assert not wanted.pop("twins")
    assert verifier.evaluate(VERIFY, name) == wanted
