"""Log-density server processes (glue.cpp), reused for as long as a job lasts."""

import os
import signal
import struct
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from io import BufferedReader
from pathlib import Path
from typing import IO, NoReturn, cast

import numpy as np

from pymodels.base.arrays import Floats
from pymodels.base.errors import ModelError
from pymodels.engine import jobs, orphans

Operation = IntEnum(
    "Operation", "LOAD NAMES DENSITY DENSITY_NO_JACOBIAN GRADIENT UNCONSTRAIN CONSTRAIN TRANSFORM GENERATE", start=0
)
NO_POINTS = np.empty((0, 0))
_PRINTED_TOO_MUCH = 3  # the server's exit status for that
_REPLY = struct.Struct("3q")  # whether the request failed, and how many doubles and characters follow


class Worker:
    def __init__(self, server: Path) -> None:
        self.server = str(server)
        self.loaded: object = None  # identifies the data that the process holds
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            [server], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=os.environ | orphans.variables()
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(BufferedReader, self._process.stdout)

    def send(self, operation: Operation, seed: int, points: Floats = NO_POINTS, extra: bytes = b"") -> None:
        try:
            self._requests.write(struct.pack("5q", operation, seed, *points.shape, len(extra)))
            self._requests.write(np.ascontiguousarray(points, dtype=float).ravel().data)
            self._requests.write(extra)
            self._requests.flush()
        except BrokenPipeError:
            self._died()

    def receive(self, out: Floats = NO_POINTS) -> tuple[bool, str]:
        """Fill `out`, and return whether the request failed and the text that came with the reply."""
        head = self._replies.read(_REPLY.size)
        if len(head) < _REPLY.size:
            self._died()
        failed, doubles, characters = _REPLY.unpack(head)
        if doubles and self._replies.readinto(out.data.cast("B")) != 8 * doubles:
            self._died()
        return bool(failed), self._replies.read(characters).decode(errors="replace")

    def _died(self) -> NoReturn:
        code = self._process.wait()
        jobs.check()
        if code == _PRINTED_TOO_MUCH:
            raise ModelError("The model prints without end. Look for a print() inside a loop that never stops.")
        raise ModelError(f"The model crashed ({signal.strsignal(-code) if code < 0 else f'exit code {code}'}).")

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._replies.close()
        with suppress(BrokenPipeError):
            self._requests.close()


_idle: list[Worker] = []
_lock = threading.Lock()


def _trim(keep: int = 0) -> None:
    while True:
        with _lock:
            if len(_idle) <= keep:
                return
            worker = _idle.pop(0)
        worker.close()


jobs.when_idle.append(_trim)


@contextmanager
def lease(server: Path, data: object) -> Iterator[Worker]:
    """A process of this program, preferably one that already holds this data."""
    name = str(server)
    with _lock:
        candidates = [worker for worker in _idle if worker.server == name]
        found = next((worker for worker in candidates if worker.loaded is data), next(iter(candidates), None))
        if found:
            _idle.remove(found)
    worker = found or Worker(server)
    try:
        with jobs.stoppable(worker.kill):
            yield worker
        jobs.check()
    except BaseException:
        worker.close()
        raise
    with _lock:
        _idle.append(worker)
    _trim(keep=4 * jobs.CORES)
