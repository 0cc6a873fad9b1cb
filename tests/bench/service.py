"""Durable writes a second and feed throughput, against `archiver serve` on loopback.

python -m tests.bench.service [--folder DIR] [--writes N] [--messages N] [--seconds S]
"""

import argparse
import json
import os
import random
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from archiver.client import Client, Follower, Replica
from archiver.client.stream import ChangeStream
from archiver.corpus.creation import writing
from archiver.format.events import Message
from tests.service.running import Process, issue
from tests.support.events import message

BODY = random.Random(0).randbytes(333).hex(" ")


def syncs(folder, count, seconds):
    """What the disk gives one writer that waits for each write."""
    began, done = time.perf_counter(), 0
    with open(folder / "probe", "wb", buffering=0) as file:
        while done < count and time.perf_counter() - began < seconds:
            file.write(BODY.encode())
            os.fsync(file.fileno())
            done += 1
    return {
        "work": "append and fsync, no service",
        "count": done,
        "a_second": round(done / (time.perf_counter() - began)),
    }


def write(url, token, count, seconds):
    """When each write began and ended."""
    with Client(url, token) as client:
        conversation_id, times = client.post(BODY).conversation_id, []
        deadline = time.monotonic() + seconds
        while len(times) < count and (began := time.monotonic()) < deadline:
            client.post(BODY, conversation_id=conversation_id)
            times.append((began, time.monotonic()))
    return times


def writes(folder, writers, count, seconds):
    path = folder / f"writers-{writers}.db"
    tokens = [issue(path, f"agent-{number}") for number in range(writers)]
    served = Process(path, "--public")
    try:
        with ProcessPoolExecutor(writers) as processes:
            runs = [processes.submit(write, served.url, token, max(2, count // writers), seconds) for token in tokens]
            times = [one for run in runs for one in run.result()]
        with Client(served.url) as client:
            assert client.snapshot().record_count == len(times) + writers
    finally:
        served.stop()
    waits = sorted(ended - began for began, ended in times)
    return {
        "work": f"durable writes, {writers} at once",
        "count": len(times),
        "a_second": round(len(times) / (max(ended for _, ended in times) - min(began for began, _ in times))),
        "median_ms": round(1000 * statistics.median(waits), 2),
        "p99_ms": round(1000 * waits[len(waits) * 99 // 100], 2),
    }


def feed(folder, count, seconds):
    """Sequences have no gaps here, so a reader's checkpoint counts its events."""
    with writing(folder / "feed.db") as corpus:
        for number in range(1, count + 1):
            corpus.append(Message(**message(number, number // 5, body=BODY)["data"]))
    served = Process(folder / "feed.db", "--public")
    try:
        for work, read in [
            ("feed, as pages", read_pages),
            ("feed, as a stream", read_stream),
            ("follower, with a checkpoint at each event", read_as_follower),
            ("replica, from a snapshot", read_as_replica),
        ]:
            with Client(served.url) as client:
                began = time.perf_counter()
                done = read(client, folder, count, began + seconds)
                yield {"work": work, "count": done, "a_second": round(done / (time.perf_counter() - began))}
    finally:
        served.stop()


def read_pages(client, folder, count, deadline):
    page = client.changes()
    while page.more and time.perf_counter() < deadline:
        page = client.changes(page.checkpoint)
    return page.checkpoint.sequence


def read_stream(client, folder, count, deadline):
    with closing(ChangeStream(client).pages(client.beginning(), lambda: False)) as pages:
        ends = (page.checkpoint.sequence for page in pages)
        return next(end for end in ends if end == count or time.perf_counter() > deadline)


def read_as_follower(client, folder, count, deadline):
    with Follower(client, folder / "follower") as follower:
        follower.catch_up(lambda _: time.perf_counter() > deadline and follower.stop())
        return follower.checkpoint.sequence


def read_as_replica(client, folder, count, deadline):
    """Only a whole snapshot can be counted, so this one is bounded by the count alone."""
    with Replica(client, folder / "replica") as replica:
        replica.catch_up()
        return replica.checkpoint.sequence


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--folder", help="on the disk to measure; the default for temporary files may be memory")
    parser.add_argument("--writes", type=int, default=5000)
    parser.add_argument("--messages", type=int, default=100_000, help="in the corpus that is read")
    parser.add_argument("--seconds", type=float, default=10, help="for each measurement")
    options = parser.parse_args()
    print(f"Bodies have {len(BODY)} bytes. The clients share {os.cpu_count()} cores with the service.")
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        print(json.dumps(syncs(folder, options.writes, options.seconds)), flush=True)
        for writers in (1, 8):
            print(json.dumps(writes(folder, writers, options.writes, options.seconds)), flush=True)
        for result in feed(folder, options.messages, options.seconds):
            print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
