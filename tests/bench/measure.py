"""Timing a command, with the processor time and peak memory of its whole process tree (Linux)."""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

PAGE = os.sysconf("SC_PAGE_SIZE")
TICK = 1 / os.sysconf("SC_CLK_TCK")


@dataclass
class Run:
    seconds: float
    megabytes: float
    cpu: float
    """The processor seconds of the whole process tree, which include the next two."""
    main_process: float
    main_thread: float
    output: str = ""
    log: str = ""

    @property
    def result(self):
        """The JSON object that archiver printed."""
        return json.loads(self.output)


def processor_seconds(entry, with_children=False):
    """Reads the user and system time of `/proc/ENTRY`. A child counts once it has ended and been waited for."""
    fields = Path(f"/proc/{entry}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11 : 15 if with_children else 13])) * TICK


def _resident(pid):
    """Summed over the process and its descendants, so shared pages count more than once."""
    total = 0
    with suppress(OSError):
        total = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * PAGE
        for task in os.listdir(f"/proc/{pid}/task"):
            total += sum(map(_resident, Path(f"/proc/{pid}/task/{task}/children").read_text().split()))
    return total


def timed(*command, **environment):
    """Earlier work is flushed first, so that this command's syncs do not pay for it."""
    os.sync()
    peak, finished = 0, threading.Event()

    def watch():
        nonlocal peak
        while not finished.wait(0.1 if time.perf_counter() - began > 1 else 0.03):
            peak = max(peak, _resident(process.pid))

    with (
        tempfile.TemporaryFile("w+", errors="replace") as output,
        tempfile.TemporaryFile("w+", errors="replace") as log,
    ):
        began = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in command],
            env=os.environ | {name: str(value) for name, value in environment.items()},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=log,
        )
        watcher = threading.Thread(target=watch)
        watcher.start()
        os.waitid(os.P_PID, pid := process.pid, os.WEXITED | os.WNOWAIT)  # This leaves its final times in /proc.
        seconds = time.perf_counter() - began
        finished.set()
        watcher.join()
        cpu = processor_seconds(pid, with_children=True), processor_seconds(pid), processor_seconds(f"{pid}/task/{pid}")
        output.seek(0)
        log.seek(0)
        run = Run(seconds, peak / 1e6, *cpu, output.read(), log.read())
    if process.wait():
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{(run.output + run.log)[-2000:]}")
    return run


def archiver(*arguments, **environment):
    return timed(Path(sys.executable).with_name("archiver"), *arguments, "--json", **environment)


def _combined(runs, combine):
    times = {
        name: combine([getattr(run, name) for run in runs])
        for name in ("seconds", "cpu", "main_process", "main_thread")
    }
    return Run(megabytes=max(run.megabytes for run in runs), **times)


def in_turn(*runs):
    return _combined(runs, sum)


def typical(runs):
    """The median times, and the highest peak."""
    return _combined(runs, statistics.median)


def files_in(folder):
    sizes = [os.stat(os.path.join(parent, name)).st_size for parent, _, names in os.walk(folder) for name in names]
    return f"{len(sizes):,} files, {sum(sizes) / 1e6:,.0f} MB"


def written(run):
    return f"{run.result['files_written']:,} files, {run.result['bytes_written'] / 1e6:,.1f} MB"


def fresh(*paths):
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
    return paths[0]


def cost(run):
    return f"{run.seconds:.2f} s, {run.megabytes:,.0f} MB"


def table(*headings):
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def verdict(target, met):
    return f"{target}: {'met' if met else '**missed**'}"
