"""archiver and its peers, in turn, on the same input."""

import json
import os
import shutil
import sqlite3
import threading
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path

import boto3

from archiver.render.preview import PreviewHandler, PreviewServer
from tests.bench import peers
from tests.bench.measure import archiver, cost, fresh, in_turn, row, table, timed, typical, verdict
from tests.support.ceph import running_ceph
from tests.support.proxy import running_proxy

NEW = 100


def _heading():
    table("work", "archiver", "peer", "ratio", "target")


def _faster(work, ours, peer, theirs, times):
    ratio = theirs.seconds / ours.seconds
    row(work, cost(ours), f"{peer}: {cost(theirs)}", f"{ratio:.1f} times faster", verdict(f"{times}", ratio >= times))


def _within(work, ours, peer, theirs, times):
    ratio = ours.seconds / theirs.seconds
    row(work, cost(ours), f"{peer}: {cost(theirs)}", f"{ratio:.2f} times as long", verdict(f"{times}", ratio <= times))


def _pairs(repeat, ours, theirs):
    runs = [(ours(), theirs()) for _ in range(repeat)]
    return typical([run[0] for run in runs]), typical([run[1] for run in runs])


def _first_publish(source, out, *options):
    return archiver("publish", source, fresh(out, Path(os.environ["ARCHIVER_CACHE_DIR"])), *options)


def archive(work, events, repeat):
    out = work / "out"
    _heading()
    ours, theirs = _pairs(
        repeat,
        lambda: _first_publish(events, out, "--no-site"),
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


def site(work, events, mail, repeat):
    out, project, corpus = work / "out", fresh(work / "hugo"), work / "corpus.db"
    peers.prepare_hugo(events, project)
    _heading()
    ours, static = _pairs(repeat, lambda: _first_publish(events, out), lambda: peers.hugo_and_pagefind(project))
    _faster("export to archive, site and search", ours, "Hugo, Pagefind", static, 4)
    sizes = [path.stat().st_size for path in out.rglob("*") if path.is_file()]
    row(
        "its memory and files",
        f"{ours.megabytes:.0f} MB of memory; {len(sizes):,} files of {sum(sizes) / 1e6:.0f} MB",
        "",
        "",
        verdict("500 MB", ours.megabytes <= 500),
    )

    conversations = len(list(out.glob("c/*/????????-????-????-????-????????????.html")))
    assert len(list(project.glob("public/*/index.html"))) == conversations, "Hugo did other work than archiver"

    first, *later = _held_back(events, work, batches=9)
    _first_publish(first, out)
    from_export = [archiver("publish", batch, out) for batch in later]

    files = peers.mailboxes(mail, fresh(work / "mailboxes"))
    ours, theirs = _pairs(
        repeat,
        lambda: in_turn(archiver("import", fresh(corpus), mail), _first_publish(corpus, out)),
        lambda: peers.mhonarc(files, work / "mhonarc"),
    )
    _faster("mail to corpus, archive, site and search", ours, "MHonArc", theirs, 2.5)
    imports, from_corpus, added = [], [], []
    pages = len(list(work.glob("mhonarc/msg*.html")))
    with closing(sqlite3.connect(corpus)) as database:
        (mails,) = database.execute("SELECT count(*) FROM messages").fetchone()
    row("mails archived", f"{mails:,}", f"MHonArc: {pages:,}", "", "")
    for turn in range(5):
        batch = peers.new_mail(files, NEW, turn, work / "new.mbox")
        imports.append(archiver("import", corpus, batch))
        from_corpus.append(archiver("publish", corpus, out))
        added.append(peers.mhonarc([batch], work / "mhonarc", add=True))
    assert {json.loads(run.output)["imported"] for run in imports} == {NEW}
    assert len(list(work.glob("mhonarc/msg*.html"))) == pages + NEW * len(added)
    for source, runs in (("an `after` export", from_export), ("a corpus", from_corpus)):
        _faster(f"{NEW} new messages from {source}", typical(runs), "Hugo, Pagefind", static, 30)
        _faster("the same", typical(runs), "`mhonarc -add`", typical(added), 6)
        results = [json.loads(run.output) for run in runs]
        assert all(result["new_events"] >= NEW for result in results)
        counts, written = (sorted(result[key] for result in results) for key in ("files_written", "bytes_written"))
        middle = len(runs) // 2
        text = f"{counts[middle]} files, {written[middle] / 1e6:.1f} MB; worst {counts[-1]}, {written[-1] / 1e6:.1f} MB"
        row(
            "what that writes",
            text,
            "",
            "",
            verdict("250 files, 8 MB", counts[middle] <= 250 and written[middle] <= 8e6),
        )
    both = typical(list(map(in_turn, imports, from_corpus)))
    _faster("the same, with importing those mails", both, "`mhonarc -add`", typical(added), 6)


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


def s3(work, events, repeat):
    _first_publish(events, out := work / "out")
    _heading()

    def on_new_server(job):
        """Ceph keeps its data in memory, and slows as that grows."""
        with running_ceph() as endpoint:
            os.environ["AWS_ENDPOINT_URL"] = endpoint
            boto3.client("s3").create_bucket(Bucket="bench")
            return job(endpoint)

    requests = []

    def ours(endpoint):
        fresh(Path(os.environ["ARCHIVER_CACHE_DIR"]))
        run = archiver("publish", events, "s3://bench/site")
        with running_proxy(endpoint) as between:
            os.environ["AWS_ENDPOINT_URL"] = between.url
            archiver("publish", events, "s3://bench/site")
            requests[:] = [method for method, _ in between.seen]
        return run

    def theirs(endpoint):
        remote = f':s3,provider=Ceph,env_auth,endpoint="{endpoint}":bench/site'
        return timed(shutil.which("rclone"), "--config", "", "copy", out, remote)

    published, copied = _pairs(repeat, lambda: on_new_server(ours), lambda: on_new_server(theirs))
    _within("whole publish to Ceph", published, "`rclone copy`", copied, 1.3)
    quiet = len(requests) <= 3 and set(requests) == {"GET"}
    row("a run with nothing new", ", ".join(requests), "", "", verdict("3 requests, no write", quiet))
