"""Which process does the work when a Dask cluster builds and checks a site in a bucket.

The scheduler, the workers and Ceph share this machine's cores, so the times show no speed-up. The main process's
share of the CPU time says how far more workers could help.
"""

from tests.bench.compare import BUCKET, new_bucket
from tests.bench.measure import archiver, cost, processor_seconds, row, table
from tests.support.cluster import running_cluster

WORKERS = 2


def _report(work, run, scheduler=None, workers=0.0):
    """Without a cluster, the workers are children of the main process."""
    workers += run.cpu - run.main_process
    total = run.main_process + (scheduler or 0) + workers
    row(
        work,
        cost(run),
        f"{run.main_process:.1f} s, of which its main thread {run.main_thread:.1f} s",
        "" if scheduler is None else f"{scheduler:.1f} s",
        f"{workers:.1f} s",
        f"{run.main_process / total:.0%}",
    )


def _on_cluster(work, running, *arguments):
    def used():
        return [processor_seconds(one.pid, with_children=True) for one in (running.scheduler, *running.workers)]

    before = used()
    run = archiver(*arguments, "--cluster", running.address)
    scheduler, *workers = (after - earlier for after, earlier in zip(used(), before, strict=True))
    _report(work, run, scheduler, sum(workers))


def cluster(given):
    publish, verify = ("publish", given.events, BUCKET), ("verify", BUCKET, "--site")
    table("work", "command", "CPU: main process", "CPU: scheduler", "CPU: workers", "main process's share")
    if not (local := given.publish_to_ceph):
        with new_bucket():
            local = archiver(*publish)
    _report("publish, without a cluster", local)
    with new_bucket():
        with running_cluster(WORKERS) as running:
            _on_cluster(f"publish, {WORKERS} Dask workers", running, *publish)
            _on_cluster(f"`verify --site`, {WORKERS} Dask workers", running, *verify)
        _report("`verify --site`, without a cluster", archiver(*verify))
