import json
import os
import site
import subprocess
import sys
import urllib.request
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent


def test_the_main_job_from_an_installed_wheel(tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)  # The wheel comes from the sdist.
    venv.create(tmp_path / "env")
    python, program = tmp_path / "env/bin/python", tmp_path / "env/bin/archiver"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--no-deps", *tmp_path.glob("*.whl"))
    # The dependencies are borrowed, which needs no network. The checkout is not, as their .pth files are not read.
    packages = next((tmp_path / "env").glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    assert run(python, "-c", "import archiver; print(archiver.__file__)").startswith(str(packages))

    run(program, "publish", ROOT / "examples/events.jsonl", "public")
    assert "integrity, not authorship" in run(program, "verify", "public")
    command = [program, "preview", "public", "--port", "0", "--json"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as preview:
        try:
            url = json.loads(preview.stdout.readline())["url"]
            run(program, "verify", url, "--site")
            for script in (ROOT / "site").rglob("*.js"):
                with urllib.request.urlopen(f"{url}static/{script.relative_to(ROOT / 'site')}") as answer:
                    assert answer.read().startswith(script.read_bytes())
        finally:
            preview.kill()
