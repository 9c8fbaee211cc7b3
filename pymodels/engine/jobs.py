"""Ownership of child processes, so that a timeout or Ctrl-C ends all of them."""

import contextvars
import os
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import psutil
from loky import cpu_count
from threadpoolctl import ThreadpoolController

from pymodels.base.errors import ModelError
from pymodels.engine import orphans

CORES: int = cpu_count()  # respects CPU affinity and container quotas


@dataclass(eq=False)
class Job:
    """A piece of work, with the ways to end whatever it has running."""

    parent: Job | None
    reason: str | None = None
    stoppers: set[Callable[[], None]] = field(default_factory=set)

    def lineage(self) -> list[Job]:
        return [self, *(self.parent.lineage() if self.parent else [])]

    def stop(self, reason: str) -> None:
        self.reason = reason
        for stopper in list(self.stoppers):
            stopper()


_current: contextvars.ContextVar[Job | None] = contextvars.ContextVar("job", default=None)
_roots: set[Job] = set()
_roots_lock = threading.Lock()
_while_busy = ExitStack()
when_idle: list[Callable[[], None]] = []  # called when the last job ends


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads the BLAS libraries that are to be controlled)

    return ThreadpoolController()


def _open(root: Job) -> None:
    with _roots_lock:
        if not _roots:  # BLAS threads would spin on the cores that Stan needs, and change the rounding
            _while_busy.enter_context(_thread_pools().limit(limits=1))
            for callback in when_idle:
                _while_busy.callback(callback)
        _roots.add(root)


def _close(root: Job) -> None:
    with _roots_lock:
        _roots.discard(root)
        if not _roots:
            _while_busy.close()


def _lineage() -> list[Job]:
    current = _current.get()
    return current.lineage() if current else []


def check() -> None:
    """Raise if the current job was stopped."""
    for member in _lineage():
        if member.reason:
            raise ModelError(member.reason)


@contextmanager
def job(timeout: float | None = None) -> Iterator[Job]:
    """Scope for work that starts processes; also a decorator. None outlives the outermost scope."""
    this = Job(_current.get())
    token = _current.set(this)
    if this.parent is None:
        _open(this)
    timer = None
    if timeout is not None:
        timer = threading.Timer(timeout, this.stop, [f"The model ran past its timeout of {timeout:g} s."])
        timer.daemon = True
        timer.start()
    try:
        yield this
    finally:
        if timer:
            timer.cancel()
        _current.reset(token)
        if this.parent is None:
            _close(this)


@contextmanager
def stoppable(stopper: Callable[[], None]) -> Iterator[None]:
    """Call `stopper` if the job is stopped or the block fails."""
    lineage = _lineage()
    for member in lineage:
        member.stoppers.add(stopper)
    try:
        check()
        yield
    except BaseException:
        stopper()
        raise
    finally:
        for member in lineage:
            member.stoppers.discard(stopper)


def kill_tree(pid: int) -> None:
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        root.suspend()  # so that it starts no child while we list them
        for process in [*root.children(recursive=True), root]:
            with suppress(psutil.Error):
                process.kill()


def run(command: list[str], env: Mapping[str, str] = os.environ, **options: Any) -> subprocess.CompletedProcess[str]:
    """subprocess.run for a tool that may start tools of its own."""
    pipe, options["env"] = subprocess.PIPE, {**env, **orphans.variables()}
    with (
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, errors="replace", **options
        ) as process,
        stoppable(lambda: kill_tree(process.pid)),
    ):
        out, err = process.communicate()
    check()
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def parallel[T, R](function: Callable[[T], R], items: Iterable[T], threads: int = CORES) -> list[R]:
    """map() on threads, for work that mostly waits on child processes. A failure stops the rest."""
    with job() as this, ThreadPoolExecutor(threads) as pool:
        try:
            futures = [pool.submit(contextvars.copy_context().run, function, item) for item in items]
            return [future.result() for future in futures]
        except BaseException:
            this.stop("Interrupted.")
            pool.shutdown(cancel_futures=True)
            raise
