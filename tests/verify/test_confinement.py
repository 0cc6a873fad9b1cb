"""The process in which `verify --site` renders a site that has a theme."""

import pytest

from tests.support.events import history


@pytest.mark.slow
def test_verbose_logs_its_storage_calls(cli, export, tmp_path):
    (static := tmp_path / "theme" / "static").mkdir(parents=True)
    (static / "theme.css").write_text("body { color: teal }")
    cli.ok("publish", export(history(3)), out := tmp_path / "out", "--theme", static.parent)
    assert f"read {out}/index.html" in cli("verify", out, "--site", "--verbose").err
