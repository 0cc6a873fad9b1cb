"""archiver and its peers, in turn, on the same input."""

import json
import os
import shutil
import sqlite3
import threading
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import boto3

from archiver.render.preview import PreviewHandler, PreviewServer
from tests.bench import peers
from tests.bench.inputs import first_publish
from tests.bench.measure import archiver, cost, files_in, fresh, in_turn, row, table, timed, typical, verdict
from tests.support.ceph import running_ceph
from tests.support.proxy import running_proxy

NEW = 100
BUCKET = "s3://bench/site"


def _heading():
    table("work", "archiver", "peer", "ratio", "target")


def _faster(work, ours, peer, theirs, times):
    ratio = theirs.seconds / ours.seconds
    row(work, cost(ours), f"{peer}: {cost(theirs)}", f"{ratio:.1f} times faster", verdict(f"{times}", ratio >= times))


def _within(work, ours, peer, theirs, times):
    ratio = ours.seconds / theirs.seconds
    row(work, cost(ours), f"{peer}: {cost(theirs)}", f"{ratio:.2f} times as long", verdict(f"{times}", ratio <= times))


def _share(work, run, most):
    thread, process = run.main_thread / run.cpu, run.main_process / run.cpu
    ours = f"{run.main_thread:.1f} of {run.cpu:.1f} s; the main process has {process:.0%}"
    row(f"main thread's share of CPU time: {work}", ours, "", f"{thread:.0%}", verdict(f"{most:.0%}", thread <= most))


def _pairs(repeat, ours, theirs, peer_repeat=None):
    """The two take turns for as long as both have runs left."""
    our_runs, their_runs = [], []
    for turn in range(repeat):
        our_runs.append(ours())
        if turn < (peer_repeat or repeat):
            their_runs.append(theirs())
    return typical(our_runs), typical(their_runs)


def archive(given):
    work, events, out, repeat = given.work, given.events, given.work / "out", max(given.repeat, 5)
    _heading()
    ours, theirs = _pairs(
        repeat,
        lambda: first_publish(events, out, "--no-site"),
        lambda: in_turn(timed("zstd", "-3", "-q", events, "-o", fresh(work / "z")), timed("sha256sum", events)),
    )
    _within("`publish --no-site`", ours, "`zstd -3`, `sha256sum`", theirs, 2)
    ours, theirs = _pairs(repeat, lambda: archiver("verify", out), lambda: timed("sha256sum", events))
    _within("`verify`", ours, "`sha256sum`", theirs, 2.5)
    with _counting_server(out) as (url, sent):
        run = archiver("mirror", url, fresh(work / "mirror"), "--no-site")
    segments = sum(path.stat().st_size for path in out.glob("archive/segments/*.v4"))
    share = sum(sent) / segments
    fetched = f"{cost(run)}; {sum(sent) / 1e6:.1f} MB fetched"
    row(
        "first mirror over HTTP",
        fetched,
        f"segments: {segments / 1e6:.1f} MB",
        f"{share:.0%}",
        verdict("30%", share <= 0.3),
    )
    fresh(out, work / "mirror", work / "z")


@contextmanager
def _counting_server(root):
    sent = []

    class Counting(PreviewHandler):
        def send_header(self, keyword, value):
            sent.append(len(keyword) + len(value) + 4 + (int(value) if keyword == "Content-Length" else 0))
            super().send_header(keyword, value)

    with PreviewServer(root, 0, Counting) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.url, sent
        server.shutdown()


def site(given):
    work, events, project = given.work, given.events, fresh(given.work / "hugo")
    peers.prepare_hugo(events, project)
    _heading()
    ours, static = _pairs(
        given.repeat, given.build_from_events, lambda: peers.hugo_and_pagefind(project), given.peer_repeat
    )
    given.hugo_and_pagefind = static
    _faster("export to archive, site and search", ours, "Hugo, Pagefind", static, 5)
    size = f"{ours.megabytes:.0f} MB of memory; {files_in(given.site_of_events)}"
    row("its memory and files", size, "", "", verdict("500 MB", ours.megabytes <= 500))
    _share("publish an export", ours, 0.15)
    conversations = len(list(given.site_of_events.glob("c/*/????????-????-????-????-????????????.html")))
    assert len(list(project.glob("public/*/index.html"))) == conversations, "Hugo did other work than archiver"

    first, *later = _held_back(events, work, batches=9)
    first_publish(first, out := work / "out")
    _additions("an `after` export", [archiver("publish", batch, out) for batch in later], static)
    fresh(project, out, first, *later)


def mail(given):
    work, files = given.work, peers.mailboxes(given.mail, fresh(given.work / "mailboxes"))
    _heading()
    ours, theirs = _pairs(
        given.repeat, given.build_from_mail, lambda: peers.mhonarc(files, work / "mhonarc"), given.peer_repeat
    )
    _faster("mail to corpus, archive, site and search", ours, "MHonArc", theirs, 3)
    build = given.typical_mail_build()
    row("its import; its publish", f"{cost(build.imported)}; {cost(build.published)}", "", "", "")
    _share("import", build.imported, 0.25)
    _share("publish a corpus", build.published, 0.15)
    pages = len(list(work.glob("mhonarc/msg*.html")))
    with closing(sqlite3.connect(given.corpus)) as database:
        (mails,) = database.execute("SELECT count(*) FROM messages").fetchone()
    row("mails archived", f"{mails:,}", f"MHonArc: {pages:,}", "", "")

    imports, additions, added = [], [], []
    for turn in range(5):
        batch = peers.new_mail(files, NEW, turn, work / "new.mbox")
        imports.append(archiver("import", given.corpus, batch))
        additions.append(archiver("publish", given.corpus, given.site_of_mail))
        if turn < given.peer_repeat:
            added.append(peers.mhonarc([batch], work / "mhonarc", add=True))
    assert {run.result["imported"] for run in imports} == {NEW}
    assert len(list(work.glob("mhonarc/msg*.html"))) == pages + NEW * len(added)
    _additions("a corpus", additions, given.hugo_and_pagefind)
    _faster(f"{NEW} new messages from a corpus", typical(additions), "`mhonarc -add`", typical(added), 6)
    both = typical(list(map(in_turn, imports, additions)))
    _faster("the same, with importing those mails", both, "`mhonarc -add`", typical(added), 6)
    fresh(work / "mhonarc", work / "mailboxes")


def _additions(source, runs, static):
    """`static` is None unless the part `site` has run Hugo and Pagefind."""
    work, results = f"{NEW} new messages from {source}", [run.result for run in runs]
    assert all(result["new_events"] >= NEW for result in results)
    if static:
        _faster(work, typical(runs), "Hugo, Pagefind", static, 100)
    counts, sizes = (sorted(result[key] for result in results) for key in ("files_written", "bytes_written"))
    files, size = counts[len(runs) // 2], sizes[len(runs) // 2]
    text = f"{files} files, {size / 1e6:.1f} MB; worst {counts[-1]}, {sizes[-1] / 1e6:.1f} MB"
    row(f"written for {work}", text, "", "", verdict("250 files, 8 MB", files <= 250 and size <= 8e6))


def _held_back(events, work, batches):
    """The export without its last messages, and those as `after` exports."""
    head, *lines = events.read_bytes().splitlines(keepends=True)
    starts = [number for number, line in enumerate(lines) if b'"type":"message.created"' in line]
    cuts = [0, *starts[-batches * NEW :: NEW], len(lines)]
    for start, end in pairwise(cuts):
        header = json.loads(head) | {"after": json.loads(lines[start - 1])["sequence"] if start else 0}
        (path := work / f"from-{start}.jsonl").write_bytes(
            b"".join([json.dumps(header).encode(), b"\n", *lines[start:end]])
        )
        yield path


@contextmanager
def new_bucket():
    """Yields the endpoint of a new server, since Ceph keeps its data in memory, and slows as that grows."""
    fresh(Path(os.environ["ARCHIVER_CACHE_DIR"]))
    with running_ceph() as endpoint, patch.dict(os.environ, AWS_ENDPOINT_URL=endpoint):
        boto3.client("s3").create_bucket(Bucket="bench")
        yield endpoint


def s3(given):
    if not given.event_builds:
        given.build_from_events()
    _heading()
    requests = []

    def ours():
        with new_bucket() as endpoint:
            run = archiver("publish", given.events, BUCKET)
            with running_proxy(endpoint) as between:
                cache = fresh(given.work / "empty-cache")
                archiver("publish", given.events, BUCKET, AWS_ENDPOINT_URL=between.url, ARCHIVER_CACHE_DIR=cache)
                requests[:] = [method for method, _ in between.seen]
        return run

    def theirs():
        with new_bucket() as endpoint:
            remote = f':s3,provider=Ceph,env_auth,endpoint="{endpoint}":{BUCKET.removeprefix("s3://")}'
            return timed(shutil.which("rclone"), "--config", "", "copy", given.site_of_events, remote)

    given.publish_to_ceph, copied = _pairs(min(given.repeat, given.peer_repeat), ours, theirs)
    _within("whole publish to Ceph", given.publish_to_ceph, "`rclone copy`", copied, 1.3)
    quiet = len(requests) <= 3 and set(requests) == {"GET"}
    row("a run with nothing new", ", ".join(requests), "", "", verdict("3 requests, no write", quiet))
