"""Runs tasks on a Dask cluster, whose workers share no disk with the main process.

Dask schedules the tasks, and runs again those of a worker that dies. This module adds only the copying of shared files.
"""

import logging
import pickle
import secrets
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import distributed
import zstandard
from distributed.client import ClosedClientError
from distributed.comm.core import CommClosedError

from archiver.errors import InvalidInput, Unavailable
from archiver.runtime.workers import PerWorker, Pool, Workers, forget_jobs

Result = TypeVar("Result")

PATIENCE = 60.0
"""A run gives up when the cluster has had no worker for this many seconds."""
_CONNECT_SECONDS = 10
_CLOSING_SECONDS = 5
"""Each step of ending a run waits this long at most, since a part of the cluster may have stalled."""
_PIECE_BYTES = 2**24
_LOST_CONNECTION = (OSError, CancelledError, ClosedClientError)


class DaskCluster:
    """A connection to a scheduler. Creating one checks that every worker gives the same `version()` as this process."""

    def __init__(self, address: str, version: Callable[[], str]) -> None:
        self.address, self.version = address, version
        for name in "distributed", "distributed.client":
            logging.getLogger(name).setLevel(logging.CRITICAL)  # Failures reach the user as our own errors.
        warnings.filterwarnings("ignore", module=r"distributed\.")
        try:
            self.client: Any = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (ValueError, TypeError, RuntimeError, FileNotFoundError) as error:
            raise InvalidInput(
                f"Cannot use {address!r} as a cluster: {error}. Give tcp://HOST:PORT, or tls://HOST:PORT with the "
                "certificates in Dask's configuration, all of whose files must exist."
            ) from None
        except OSError as error:
            raise Unavailable(
                f"Cannot reach a Dask scheduler at {address}: {error}. Check that it runs, and whether it needs tls://."
            ) from None
        except MemoryError:  # Dask takes the first bytes of any answer for a length.
            raise InvalidInput(f"The server at {address} is not a Dask scheduler. Check the port.") from None
        try:
            with self._reporting():
                self.count_workers()
                self._check_versions()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with suppress(*_LOST_CONNECTION):
            self.client.close(_CLOSING_SECONDS)

    def count_workers(self) -> int:
        """Return how many tasks the cluster can run at once. If it has no worker, wait for one."""
        deadline = time.monotonic() + PATIENCE
        while not (threads := sum(self.client.nthreads().values())):
            if time.monotonic() > deadline:
                raise Unavailable(f"The cluster at {self.address} has had no worker for {PATIENCE:g} s. Start one.")
            time.sleep(0.2)
        return int(threads)

    def _check_versions(self) -> None:
        for worker, found in self.client.run(self.version, on_error="return").items():
            if found != self.version() and not isinstance(found, OSError):  # That worker has just died.
                raise _other_version(worker, found, self.version())

    @contextmanager
    def workers(self, locked: str | None = None) -> Iterator[Workers]:
        with self._reporting():
            # The files of a run that has died or lost its lock stay on the workers until the next one comes.
            place = sha256(locked.encode(errors="replace")).hexdigest()[:16] if locked else secrets.token_hex(8)
            self.client.run(_clean_up, self.client.run_on_scheduler(_clients), place, on_error="ignore")
            pool = _DaskPool(self, f"{self.client.id}.{place}.{secrets.token_hex(4)}")
            try:
                yield pool
            finally:
                with suppress(*_LOST_CONNECTION):
                    pool.close()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker as error:
            raise Unavailable(
                f"One task has killed several workers at {self.address}, perhaps for lack of memory. Give each worker "
                "more, and run again."
            ) from error
        except ModuleNotFoundError as error:
            raise InvalidInput(
                f"The cluster at {self.address} lacks {error.name}. Install archiver on its scheduler and workers."
            ) from error
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise Unavailable(f"The connection to the cluster at {self.address} broke. Run again.") from error


class _NotCopied(Exception):
    """The worker lacks a shared file, because it joined the cluster after the file was sent."""


class _DaskPool(Pool):
    shares_disk = False

    def __init__(self, cluster: DaskCluster, job: str) -> None:
        super().__init__(self._send, cluster.count_workers())
        self._cluster, self._client = cluster, cluster.client
        self._executor = cluster.client.get_executor(pure=False)
        self._job = job
        self._shared: dict[str, Path] = {}
        self._under_way: set[Future[Any]] = set()

    def shared_file(self, path: Path) -> PerWorker[Path]:
        self._shared[name := f"shared-{len(self._shared)}"] = path
        self._copy_shared_files()
        return self.per_worker(path, partial(_shared_file, self._job, name))

    def scratch_folder(self, path: Path) -> PerWorker[Path]:
        return self.per_worker(path, partial(_scratch_folder, self._job))

    def close(self) -> None:
        """Lets running tasks end first, so that a failed run has no writes under way when it releases its lock."""
        wait(self._under_way.copy(), _CLOSING_SECONDS)
        self._executor.shutdown(wait=False)
        self._client.run(_delete_job, self._job, on_error="ignore", callback_timeout=_CLOSING_SECONDS)

    def _send(self, task: Callable[[], Result]) -> Future[Result]:
        # Dask would search the task's tuples and lists for tasks of its own, so it gets only bytes.
        versions = self._cluster.version, self._cluster.version()
        future: Future[Result] = self._executor.submit(_run_task, pickle.dumps(versions), pickle.dumps(task))
        self._under_way.add(future)
        future.add_done_callback(self._under_way.discard)
        return future

    def _wait(self, futures: Iterable[Future[Result]]) -> set[Future[Result]]:
        while not (done := wait(futures, PATIENCE / 10, FIRST_COMPLETED).done):
            self.count = self._cluster.count_workers()
        return done

    def _result(self, future: Future[Result], task: Callable[[], Result]) -> Result:
        may_retry = True
        while True:
            try:
                return self._wait([future]).pop().result()
            except _NotCopied:
                self._copy_shared_files()
                self.count = self._cluster.count_workers()
            except Unavailable:
                if not may_retry:
                    raise
                may_retry = False  # The cause may have been that one worker's own stall or network.
            future = self._send(task)

    def _copy_shared_files(self) -> None:
        """Sends each file to the workers that lack it, a piece at a time. The scheduler makes the copies."""
        for name, path in self._shared.items():
            has_it = self._client.run(_has_file, self._job, name, on_error="ignore")
            lacking = [worker for worker, has in has_it.items() if not has]
            with path.open("rb") as file:
                while lacking:
                    offset, piece = file.tell(), file.read(_PIECE_BYTES)
                    arguments = self._job, name, offset, zstandard.compress(piece, 1)
                    results = self._client.run(_add_piece, *arguments, workers=lacking, on_error="return")
                    if failure := next((one for one in results.values() if isinstance(one, Unavailable)), None):
                        raise failure
                    lacking = [worker for worker, result in results.items() if piece and result is None]


def _other_version(worker: str, found: object, wanted: str) -> InvalidInput:
    if isinstance(found, Exception):
        return InvalidInput(f"The worker {worker} cannot load archiver: {found}. Install it there.")
    return InvalidInput(
        f"The worker {worker} has archiver {found}, but this machine has {wanted}. They would write different files. "
        "Install the same versions on both."
    )


def _clients(dask_scheduler: Any) -> set[str]:
    return set(dask_scheduler.clients)


# The functions below run on the workers. Each job has a folder there, in Dask's own temporary folder.


def _run_task(versions: bytes, task: bytes) -> Any:
    version, wanted = pickle.loads(versions)
    if version() != wanted:  # This worker has joined since the first check.
        raise _other_version(distributed.get_worker().address, version(), wanted)
    try:
        return pickle.loads(task)()
    except Unavailable as error:
        error.message += f" This happened on the worker {distributed.get_worker().address}."
        raise


def _folder(worker: Any, job: str = "") -> Path:
    return Path(worker.local_directory, "archiver", job)


def _shared_file(job: str, name: str) -> Path:
    if not (path := _folder(distributed.get_worker(), job) / name).exists():
        time.sleep(1)  # Otherwise, this worker would fail every waiting task before its copy arrives.
        raise _NotCopied
    return path


def _scratch_folder(job: str) -> Path:
    (folder := _folder(distributed.get_worker(), job)).mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(dir=folder))


def _has_file(job: str, name: str, dask_worker: Any) -> bool:
    return (_folder(dask_worker, job) / name).exists()


def _add_piece(job: str, name: str, offset: int, compressed: bytes, dask_worker: Any) -> None:
    """An empty piece ends the file, which then gets its name."""
    folder, piece = _folder(dask_worker, job), zstandard.decompress(compressed)
    unfinished = folder / f"{name}.unfinished"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with unfinished.open("r+b" if offset else "wb") as file:
            file.seek(offset)
            file.write(piece)
        if not piece:
            unfinished.rename(folder / name)
    except OSError as error:
        raise Unavailable(
            f"The worker {dask_worker.address} cannot write in {folder}: {error.strerror}. Mend that and run again."
        ) from None


def _delete_job(job: str, dask_worker: Any) -> None:
    forget_jobs(job.__eq__)
    shutil.rmtree(_folder(dask_worker, job), ignore_errors=True)


def _clean_up(clients: set[str], place: str, dask_worker: Any) -> None:
    def is_over(job: str) -> bool:
        return job.partition(".")[0] not in clients or f".{place}." in job

    forget_jobs(is_over)
    for folder in _folder(dask_worker).glob("*"):
        if is_over(folder.name):
            shutil.rmtree(folder, ignore_errors=True)
