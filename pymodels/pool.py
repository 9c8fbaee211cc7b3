"""Many independent tasks, on local cores or on a Dask cluster."""

import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from pymodels.engine import jobs
from pymodels.errors import ModelError
from pymodels.options import check_count

_WORTH_PROCESSES = 40  # tasks; each process takes a second or two to start


@contextmanager
def _local(workers: int) -> Iterator[Executor]:
    with tempfile.TemporaryDirectory(prefix="pymodels-") as scratch:  # holds whatever a killed worker leaves
        settings = {"TMPDIR": scratch, "PYMODELS_QUIET": "1", "LOKY_MAX_CPU_COUNT": "1", "OPENBLAS_NUM_THREADS": "1"}
        executor = ProcessPoolExecutor(workers, timeout=20, env=settings)
        try:
            yield executor
        except BrokenProcessPool:
            raise ModelError("A worker process was killed, perhaps for lack of memory.") from None
        finally:
            executor.shutdown(kill_workers=True)


def _feed[T, R](executor: Executor, function: Callable[[T], R], tasks: Iterator[T], ahead: int) -> Iterator[R]:
    running: set[Future[R]] = set()
    try:
        while running := running | {executor.submit(function, task) for task in islice(tasks, ahead - len(running))}:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)
    finally:
        if not isinstance(executor, ProcessPoolExecutor):
            for future in running:
                future.cancel()


def as_finished[T, R](
    function: Callable[[T], R], tasks: Iterable[T], count: int, client: Any, workers: int | None
) -> Generator[R]:
    """The results, in any order. Only a few tasks exist at a time, so memory does not grow with their number."""
    if client is not None:
        threads = sum(client.nthreads().values())
        yield from _feed(client.get_executor(pure=False), function, iter(tasks), max(16, 4 * threads))
        return
    workers = (jobs.CORES if count >= _WORTH_PROCESSES else 1) if workers is None else workers
    check_count(workers, "workers", 1)
    if workers == 1:
        with jobs.job():
            yield from map(function, tasks)
        return
    with _local(workers) as executor:
        yield from _feed(executor, function, iter(tasks), 3 * workers)
