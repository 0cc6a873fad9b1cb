"""A real Dask scheduler and its workers, as separate processes on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.ceph import free_port
from tests.support.stalling import certificate

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
_HIDING = 'mount -t tmpfs tmpfs "$1" && shift && exec "$@"'


def _tls_settings(pem):
    names = ["CA_FILE", *(f"{role}__CERT" for role in ("SCHEDULER", "WORKER", "CLIENT"))]
    return {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(pem) for name in names}


class RunningCluster:
    def __init__(self, stack, hidden, tls):
        self._stack, self._hidden = stack, hidden
        self.home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dask-")))
        port = free_port()
        protocol = "tls" if tls else "tcp"
        self.address = f"{protocol}://127.0.0.1:{port}"
        self.settings = _tls_settings(certificate(self.home)) if tls else {}
        """These variables configure Dask, in the cluster's processes and in its clients."""
        self.scheduler = self._start("scheduler", "--protocol", protocol, "--port", str(port))
        self.workers = []
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert self.scheduler.poll() is None, "The scheduler has exited."
            time.sleep(0.1)

    def add_workers(self, count, *options, **environment):
        """Starts workers, which nothing restarts when they die, and waits until the scheduler has them."""
        import dask
        import distributed

        options = "--no-nanny", "--nthreads", "1", "--local-directory", str(self.home), *options
        self.workers += [self._start("worker", self.address, *options, **environment) for _ in range(count)]
        settings = dask.config.merge(dask.config.config, dask.config.collect_env(self.settings))
        with dask.config.set(settings), distributed.Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(sum(worker.poll() is None for worker in self.workers), timeout=120)

    def _start(self, *arguments, **environment):
        command = [sys.executable, "-m", "dask", *arguments, *_LOOPBACK]
        if self._hidden:
            command = ["unshare", "-rm", "sh", "-c", _HIDING, "sh", self._hidden, *command]
        environment = os.environ | self.settings | environment
        process = subprocess.Popen(
            command, env=environment, cwd=self.home, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process


@contextmanager
def running_cluster(workers=2, hidden=None, tls=False, **environment):
    """The workers get this process's AWS settings, with `environment` over them, and cannot see the folder `hidden`."""
    with ExitStack() as stack:
        cluster = RunningCluster(stack, hidden, tls)
        if workers:
            cluster.add_workers(workers, **environment)
        yield cluster
