"""The workflow of `init --github` passes actionlint, and its steps work against a local git remote."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.conftest import need

WORKFLOW = ".github/workflows/archiver.yml"
ROOT = Path(__file__).parents[2]


def run(*command, cwd, **environment):
    isolated = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "PYTHONPATH": str(ROOT)}
    environment = os.environ | isolated | environment
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, errors="replace")


def git(folder, *arguments):
    done = run("git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments, cwd=folder)
    assert done.returncode == 0, done
    return done.stdout


class GitHub:
    """Runs the workflow's own scripts in a fresh clone. Small stand-ins replace pipx, gh and the actions."""

    def __init__(self, project, folder):
        self.project, self.folder, self.remote = project, folder, folder / "remote.git"
        self.site, self.log = folder / "site", ""
        self.secrets = {"ARCHIVER_KEY": (project.folder / "archiver.key").read_text()}
        (folder / "bin").mkdir()
        programs = {
            "pipx": "",
            "gh": f"cp '{folder}/sources.tar.gz' .",
            "archiver": f'"{sys.executable}" -m archiver "$@"',
        }
        for name, script in programs.items():
            (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / "bin" / name).chmod(0o755)
        git(folder, "init", "--bare", "--initial-branch=main", self.remote)
        git(project.folder, "init", "--initial-branch=main")
        git(project.folder, "add", "--all")
        git(project.folder, "commit", "-m", "Begin")
        git(project.folder, "push", self.remote, "main")

    def upload(self, *paths):
        subprocess.run(["tar", "-czf", self.folder / "sources.tar.gz", *paths], cwd=self.project.folder, check=True)

    def clone(self, name):
        shutil.rmtree(self.folder / name, ignore_errors=True)
        git(self.folder, "clone", "--depth=1", self.remote.as_uri(), name)
        return self.folder / name

    def run_workflow(self, remove=""):
        """Returns whether the job has succeeded."""
        clone, failed = self.clone("runner"), set()
        shutil.rmtree(os.environ["ARCHIVER_CACHE_DIR"], ignore_errors=True)
        values = {f"secrets.{name}": value for name, value in self.secrets.items()}
        # The runner's endpoint is always the test's own, on loopback.
        values |= {"vars.AWS_ENDPOINT_URL": os.environ["AWS_ENDPOINT_URL"], "vars.AWS_DEFAULT_REGION": "us-east-1"}
        values["inputs.remove"] = remove
        for step in yaml.safe_load((clone / WORKFLOW).read_text())["jobs"]["sync"]["steps"]:
            if "upload-pages-artifact" in step.get("uses", ""):
                shutil.rmtree(self.site, ignore_errors=True)
                shutil.copytree(clone / step["with"]["path"], self.site)
            if "run" not in step or ("if" in step and step["if"].split(".")[1] not in failed):
                continue
            environment = {name: values.get(value.split()[1], "") for name, value in step.get("env", {}).items()}
            path = f"{self.folder / 'bin'}:{os.environ['PATH']}"
            done = run("bash", "-e", "-c", step["run"], cwd=clone, PATH=path, GITHUB_ACTOR="operator", **environment)
            self.log += done.stdout + done.stderr
            if done.returncode:
                if not step.get("continue-on-error"):
                    return False
                failed.add(step.get("id"))
        return True


@pytest.mark.slow
@pytest.mark.parametrize("destination", ["public", "s3://bucket/prefix"])
def test_actionlint_accepts_the_workflow(project, cli, monkeypatch, destination):
    need("actionlint", "shellcheck")
    monkeypatch.chdir(project.folder)
    (project.folder / "it's here").mkdir()
    cli.ok("init", "--github", "--destination", destination, "it's here", "imaps://me@127.0.0.1/INBOX")
    assert "secrets.ARCHIVER_IMAP_PASSWORD" in Path(WORKFLOW).read_text()
    for command in ["actionlint", WORKFLOW], *(["shellcheck", script] for script in Path(".github").glob("*.sh")):
        done = run(*command, cwd=project.folder)
        assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.slow
def test_pages_get_the_archive_and_git_keeps_nothing_that_was_taken_down(project, cli, monkeypatch, tmp_path):
    need("git")
    monkeypatch.chdir(project.folder)
    project.mail("one")
    project.mail("regret", body="A regrettable remark", Subject="Unwise words")
    project.chat(general=["hello"])
    key = cli.ok("init", "--github", "mail", "slack")["verifier_key"]
    hub = GitHub(project, tmp_path)
    hub.upload("mail", "slack")
    assert hub.run_workflow(), hub.log
    assert "corpus_id" in git(hub.remote, "show", "main:archiver.toml")
    branches = git(hub.remote, "for-each-ref")
    assert hub.run_workflow() and git(hub.remote, "for-each-ref") == branches
    stale = hub.clone("stale")
    assert run("sh", ".github/archive-branch.sh", "fetch", "public", cwd=stale).returncode == 0

    project.mail("two")
    hub.upload("mail")
    assert not hub.run_workflow(remove="regret@mail.test") and "1 source failed" in hub.log
    assert project.bodies(hub.site) == ["hello", "one", "two"]
    cli.ok("verify", hub.site, "--site", "--trust", key)

    (stale / "public/extra.txt").write_text("A run that began before the takedown")
    assert "stale info" in run("sh", ".github/archive-branch.sh", "push", "public", cwd=stale).stderr
    assert git(hub.remote, "rev-list", "--count", "archive") == "1\n"
    history = git(hub.remote, "log", "--all", "--patch", "--text")
    assert "About two" in history
    assert not [text for text in ("regrettable", "Unwise", "ann@example", "PRIVATE+KEY") if text in history + hub.log]


@pytest.mark.slow
def test_a_local_archive_is_handed_over_to_the_workflow(project, cli, monkeypatch, tmp_path):
    need("git")
    monkeypatch.chdir(project.folder)
    project.mail("one")
    cli.ok("init", "mail")
    lineage = cli.ok("sync")["history_lineage"]
    assert "archive-branch.sh push public" in cli("init", "--github").out
    hub = GitHub(project, tmp_path)
    git(project.folder, "remote", "add", "origin", hub.remote)
    assert run("sh", ".github/archive-branch.sh", "push", "public", cwd=project.folder).returncode == 0
    project.mail("two")
    hub.upload("mail")
    assert hub.run_workflow(), hub.log
    assert cli.ok("verify", hub.site, "--lineage", lineage)["record_count"] == 2


@pytest.mark.slow
def test_the_workflow_for_a_bucket(project, cli, monkeypatch, tmp_path, new_place):
    need("git")
    monkeypatch.chdir(project.folder)
    project.mail("one")
    cli.ok("init", "--github", "mail", "--destination", bucket := new_place("moto"))
    hub = GitHub(project, tmp_path)
    hub.upload("mail")
    hub.secrets |= {name: os.environ[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
    assert hub.run_workflow(), hub.log
    assert project.bodies(bucket) == ["one"]
