import re
import shlex
from pathlib import Path

from archiver.protocol import wire
from archiver.service import routes
from tests.service.running import Service, issue

DOCS = Path(__file__).parents[2] / "docs"


def test_the_examples_of_the_api_print_what_the_page_shows(start, cli, tmp_path, monkeypatch, capfd):
    service = start(Service, tmp_path / "corpus.db", issue(tmp_path / "corpus.db"), public=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ARCHIVER_TOKEN", service.token)
    text = (DOCS / "api.md").read_text().replace(":8700", f":{service.port}")
    # The lines above have done what the first block does.
    _, *blocks = re.findall(r"^```(python|sh)\n(.*?)^```\n(?:```text\n(.*?)^```)?", text, re.DOTALL | re.MULTILINE)
    names = {}
    for language, code, shown in blocks:
        if language == "sh":
            cli.ok(*shlex.split(code)[1:])
        else:
            exec(code, names)
            assert capfd.readouterr().out == shown, code
    assert sum(bool(shown) for *_, shown in blocks) == text.count("```text") > 0


def test_the_manual_has_every_path_and_error():
    text = (DOCS / "service.md").read_text()
    for route in routes.READS + routes.WRITES:
        assert re.sub(r"\{\w+_id\}", "{id}", route.path).removeprefix("/corpus/") + "`" in text
    for kind, status in wire.STATUSES.items():
        assert re.search(rf"^\| {status}[^|]*\|[^|]*`{kind.code}`", text, re.MULTILINE), kind.code
