"""A month of a runner that keeps nothing, on Ceph, with a mirror that gets no help."""

import itertools
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from archiver.storage import lease
from tests.importers.samples import mail, mbox
from tests.support.places import tree
from tests.support.proxy import Fault, running_proxy

KILLED_BEFORE_COMMIT, KILLED_AFTER_COMMIT, RACE, ERASURE, QUIET = 6, 12, 17, 22, 26


@pytest.mark.ceph
def test_thirty_days(project, cli, new_place, tmp_path, monkeypatch):
    bucket, copy, endpoint = new_place("ceph"), tmp_path / "copy", os.environ["AWS_ENDPOINT_URL"]
    monkeypatch.setattr(lease, "LIFETIME", 2.0)
    monkeypatch.chdir(project.folder)
    project.write("list.mbox", mbox(*(mails := [mail("ann-0")])))
    key = cli.ok("init", "list.mbox", "--destination", bucket)["verifier_key"]
    monkeypatch.setenv("ARCHIVER_KEY", (project.folder / "archiver.key").read_text())
    lineages, homes, expected = [cli.ok("sync")["history_lineage"]], itertools.count(), ["ann-0"]

    def receive(name, day):
        sender = name.split("-")[0]
        mails.append(mail(name, minute=day * 1440, From=f"{sender.title()} Example <{sender}@example.org>"))
        expected.extend([name] * (sender != "bob"))

    def new_runner():
        """It has the configuration and the source, and nothing else."""
        (home := tmp_path / f"home-{next(homes)}").mkdir()
        shutil.copy(project.config, home)
        (home / "list.mbox").write_bytes(mbox(*mails))
        for name in "HOME", "TMPDIR", "ARCHIVER_CACHE_DIR":
            (home / name).mkdir()
            monkeypatch.setenv(name, str(home / name))
        return home / "archiver.toml", dict(os.environ)

    def run_apart(runner, rule):
        """Runs sync in its own process. `rule` sees that process and each of its requests."""
        config, environment = runner
        with running_proxy(endpoint, lambda request: rule(process, request)) as proxy:
            command = [sys.executable, "-m", "archiver", "sync", config]
            environment |= {"AWS_ENDPOINT_URL": proxy.url, "PYTHONPATH": os.pathsep.join(sys.path)}
            process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
            return process.communicate()[1].decode(), process.returncode, proxy.seen

    def kill_at_the_head(process, request):
        if request.command == "PUT" and request.path.endswith("/head.json"):
            process.kill()
            return Fault(None, stored=day == KILLED_AFTER_COMMIT)
        return None

    both_are_ready, ready = threading.Barrier(2, timeout=120), set()

    def write_at_the_same_moment(process, request):
        if request.command == "PUT" and process not in ready:
            ready.add(process)
            both_are_ready.wait()

    for day in range(1, 31):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", str(1792540800 + day * 86400))
        for sender in () if day == QUIET else ("ann", "bob"):
            receive(f"{sender}-{day}", day)
        runner = new_runner()
        if day in (KILLED_BEFORE_COMMIT, KILLED_AFTER_COMMIT):
            assert run_apart(runner, kill_at_the_head)[1] == -9
        elif day == RACE:
            receive("cy-late", day)
            with ThreadPoolExecutor() as pool:
                runs = list(pool.map(run_apart, [runner, new_runner()], [write_at_the_same_moment] * 2))
            assert [status for _, status, _ in runs] == [0, 0], runs
            assert sum("starts again" in log for log, _, _ in runs) == 1
        elif day == QUIET:
            _, status, requests = run_apart(runner, lambda process, request: None)
            assert status == 0 and not [path for method, path in requests if method != "GET" or "segments" in path]
        else:
            if day == ERASURE:
                cli.ok("remove", runner[0], "--from", "bob@example.org", "--reason", "Asked", "--yes")
            lineages.append(cli.ok("sync", runner[0], "--jobs", 1)["history_lineage"])
        monkeypatch.setenv("ARCHIVER_CACHE_DIR", str(tmp_path / "mirror-cache"))
        cli.ok("mirror", bucket, copy, "--trust", key, "--follow-takedowns", "--no-site", "--jobs", 1)

    assert len(set(lineages)) == 2
    origin = cli.ok("verify", bucket, "--site", "--history", "--trust", key, "--jobs", 1)
    assert cli.ok("verify", copy, "--trust", key, "--jobs", 1)["snapshot"] == origin["snapshot"]
    assert project.bodies(bucket) == project.bodies(copy) == sorted(expected)
    assert not [name for place in (bucket, copy) for name, data in tree(place).items() if b"Bob Example" in data]
