"""Many independent tasks, on local cores or on a Dask cluster."""

import multiprocessing
import queue
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from pymodels.base import progress
from pymodels.base.errors import ModelError
from pymodels.engine import jobs, orphans
from pymodels.models.options import check_count

_WORTH_PROCESSES = 40  # tasks; each process takes a second or two to start
_AHEAD = 4  # tasks in hand for each worker, so that none waits for its next
_LEAST_AHEAD = 16  # an adaptive cluster with no workers yet grows only if it sees tasks waiting
_LOOK_EVERY = 1.0  # seconds between asking a cluster for its size
_LONGEST_SILENCE = 60.0  # seconds; a scheduler that takes longer to give its size is taken for dead
_SCHEDULER_LOST = "The connection to the Dask scheduler was lost. Start the cluster and run again."


def _on_processes[T, R](function: Callable[[T], R], tasks: Iterator[T], workers: int) -> Iterator[R]:
    with orphans.scratch_folder() as scratch:  # holds whatever a killed worker leaves
        settings = {"TMPDIR": scratch, "PYMODELS_QUIET": "1", "LOKY_MAX_CPU_COUNT": "1", "OPENBLAS_NUM_THREADS": "1"}
        executor = ProcessPoolExecutor(workers, timeout=20, env=settings | orphans.variables())
        running: set[Future[R]] = set()
        try:
            while True:
                running |= {executor.submit(function, task) for task in islice(tasks, _AHEAD * workers - len(running))}
                if not running:
                    return
                done, running = wait(running, return_when=FIRST_COMPLETED)
                failures_last = sorted(done, key=lambda future: future.exception() is not None)
                yield from (future.result() for future in failures_last)
        except BrokenProcessPool:
            raise ModelError("A worker process was killed, perhaps for lack of memory.") from None
        finally:
            executor.shutdown(kill_workers=True)


@contextmanager
def _cluster_errors(client: Any) -> Iterator[None]:
    """Say in one line why a call to Dask failed. A task's own error passes through."""
    from distributed import KilledWorker

    try:
        yield
    except KilledWorker:
        raise ModelError(
            "A task killed every Dask worker that tried it, perhaps for lack of memory. Give the workers more."
        ) from None
    except Exception as error:  # a client that has lost its scheduler raises errors of many classes
        if client.status != "running":
            raise ModelError(_SCHEDULER_LOST) from None
        if isinstance(error, CancelledError):
            raise ModelError("The Dask cluster cancelled the tasks, perhaps because it was restarted.") from None
        raise


def _threads(client: Any) -> int:
    if client.status == "running":
        with _cluster_errors(client), suppress(OSError):  # which includes a timeout
            return sum(client.nthreads(callback_timeout=_LONGEST_SILENCE).values())
    raise ModelError(_SCHEDULER_LOST)


def _on_cluster[T, R](function: Callable[[T], R], tasks: Iterator[T], client: Any) -> Iterator[R]:
    running: set[Any] = set()
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threads, next_look = -1, 0.0
    try:
        while True:
            if time.monotonic() >= next_look:
                before, threads = threads, _threads(client)
                next_look = time.monotonic() + _LOOK_EVERY
                if before and not threads:
                    progress.say("The Dask cluster has no workers. Waiting for one ...")
            room = max(_LEAST_AHEAD, _AHEAD * threads) - len(running)
            for task in islice(tasks, max(room, 0)):
                with _cluster_errors(client):
                    running.add(future := client.submit(function, task, pure=False))
                    future.add_done_callback(finished.put)
            if not running:
                return
            try:
                future = finished.get(timeout=_LOOK_EVERY)
            except queue.Empty:
                continue
            running.remove(future)
            with _cluster_errors(client):
                result = future.result()
            yield result
    finally:
        for future in running:  # unlike cancelling, this waits for no answer from the scheduler
            future.release()


def as_finished[T, R](
    function: Callable[[T], R],
    tasks: Iterable[T],
    count: int,
    client: Any,
    workers: int | None,
    worth_processes: int = _WORTH_PROCESSES,
) -> Generator[R]:
    """The results, in any order. Only a few tasks exist at a time, so memory does not grow with their number."""
    if client is not None:
        yield from _on_cluster(function, iter(tasks), client)
        return
    workers = (jobs.CORES if count >= worth_processes else 1) if workers is None else workers
    check_count(workers, "workers", 1)
    # A worker of multiprocessing.Pool or of Dask is a daemon, which Python forbids to have workers of its own.
    if min(workers, count) <= 1 or multiprocessing.current_process().daemon:
        with jobs.job():
            yield from map(function, tasks)
    else:
        yield from _on_processes(function, iter(tasks), min(workers, count))
