"""Run the benchmarks, and print Markdown tables. docs/performance.md explains them."""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.bench import cluster, compare, growth, shapes, snapshots, takedown
from tests.bench.inputs import Inputs
from tests.support.ceph import PROGRAMS
from tests.support.environment import keep_to_loopback

NEEDS = {"archive": ("zstd", "sha256sum"), "mail": ("mhonarc",), "s3": ("rclone", *PROGRAMS), "cluster": PROGRAMS}
"""The programs that parts need from the system."""


def parts_for(work, given):
    """Returns the parts in the order in which they run, which lets each reuse the output of earlier ones."""
    inputs = Inputs(work, given.events, given.mail, given.repeat, given.peer_repeat or given.repeat)

    def two_sizes(count, name):
        return [growth.MailingList(work / f"{name}-{size}", size) for size in (count // 10, count)]

    lists, with_files = two_sizes(given.messages, "messages"), two_sizes(given.attachments, "attachments")
    return {
        "archive": lambda: compare.archive(inputs),
        "site": lambda: compare.site(inputs),
        "mail": lambda: compare.mail(inputs),
        "takedown": lambda: takedown.takedown(inputs),
        "s3": lambda: compare.s3(inputs),
        "cluster": lambda: cluster.cluster(inputs),
        "growth": lambda: growth.side_by_side(growth.building, *lists),
        "merging": lambda: growth.side_by_side(growth.merging, *lists),
        "corrections": lambda: growth.side_by_side(growth.corrections, *lists),
        "sync": lambda: growth.side_by_side(growth.syncing, *lists),
        "attachments": lambda: growth.side_by_side(growth.attachments, *with_files, "attachments"),
        "shapes": lambda: shapes.shapes(work),
        "snapshots": lambda: snapshots.snapshots(work),
        "service": lambda: subprocess.run([sys.executable, "-m", "tests.bench.service", "--folder", work], check=True),
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="the parts to run; by default all")
    parser.add_argument("--events", type=Path, help="an uncompressed event export; by default made from the mail")
    parser.add_argument("--mail", type=Path, help="a folder of mbox files; by default 60,000 generated mails")
    parser.add_argument("--repeat", type=int, default=3, help="runs for each median against a peer")
    parser.add_argument("--peer-repeat", type=int, help="fewer runs for Hugo, MHonArc and the uploads to Ceph")
    parser.add_argument("--messages", type=int, default=1_000_000, help="the larger size for growth")
    parser.add_argument("--attachments", type=int, default=150_000, help="the larger number of attachments")
    parser.add_argument("--work", type=Path, help="an existing folder to work in and keep; by default a temporary one")
    given = parser.parse_args()
    keep_to_loopback()
    compileall.compile_dir(Path(__file__).parents[2] / "archiver", quiet=1)  # As installing a wheel does.
    with tempfile.TemporaryDirectory(prefix="archiver-bench-") as temporary:
        work = (given.work or Path(temporary)).absolute()
        os.environ["ARCHIVER_CACHE_DIR"] = str(work / "cache")
        parts = parts_for(work, given)
        if unknown := set(given.parts) - parts.keys():
            parser.error(f"no such part: {', '.join(unknown)}. There are {', '.join(parts)}.")
        chosen = [name for name in parts if name in given.parts or not given.parts]
        if absent := [program for name in chosen for program in NEEDS.get(name, ()) if not shutil.which(program)]:
            sys.exit(f"Not installed: {', '.join(absent)}. docs/performance.md names the packages.")
        for name in chosen:
            print(f"\n## {name}", flush=True)
            began = time.monotonic()
            parts[name]()
            print(f"\nThis part took {(time.monotonic() - began) / 60:.1f} minutes.", flush=True)


if __name__ == "__main__":
    main()
