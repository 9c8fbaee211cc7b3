"""End the child processes of a Python process that was killed and so could not end them itself.

Each process that starts children has one watcher: a sleeping shell that reads a pipe from it. The kernel closes that
pipe however the process dies, and the watcher then runs this file, which kills whatever carries the owner's mark.
So starting a child costs nothing more, any thread may do it, and children stay in the terminal's process group, where
Ctrl-C and Ctrl-Z reach them. PR_SET_PDEATHSIG would follow a thread, miss grandchildren, and work only on Linux.
"""

import atexit
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil

_OWNER = "PYMODELS_OWNER"
# A line dismisses the watcher, and the end of the pipe sets it to work. It runs in the background of a shell that
# exits at once, so that it is nobody's child to wait for.
_WATCHER = 'exec 3<&0; (read -r line <&3 || exec "$@") &'


class _Watcher:
    def __init__(self) -> None:
        self.mark = f"pymodels-{secrets.token_hex(8)}-"
        reading, self.pipe = os.pipe()
        try:
            subprocess.run(
                ["/bin/sh", "-c", _WATCHER, "sh", sys.executable, "-P", __file__, self.mark, tempfile.gettempdir()],
                stdin=reading,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={name: value for name, value in os.environ.items() if name != _OWNER},  # it outlives our owner too
                start_new_session=True,
            )
        finally:
            os.close(reading)


_watcher: _Watcher | None = None
_lock = threading.Lock()


def _mark() -> str:
    global _watcher
    with _lock:
        _watcher = _watcher or _Watcher()
        return _watcher.mark


def variables() -> dict[str, str]:
    """A process with these in its environment ends when this one is killed, and so do its descendants."""
    return {_OWNER: _mark()}


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """A folder that is removed when this process is killed. A Stan sampler that has its files there is ended."""
    return tempfile.TemporaryDirectory(prefix=_mark())


@atexit.register
def _dismiss() -> None:
    if _watcher:
        with suppress(OSError):
            os.write(_watcher.pipe, b"\n")


def _forget() -> None:
    """A forked copy must not hold the pipe open, and needs a watcher of its own."""
    global _watcher, _lock
    if _watcher:
        os.close(_watcher.pipe)
    _watcher, _lock = None, threading.Lock()


os.register_at_fork(after_in_child=_forget)


def _is_marked(process: psutil.Process, mark: str) -> bool:
    """cmdstanpy offers no way to set a sampler's environment, so a sampler is known by its `file=` arguments."""
    try:
        is_sampler = any(word.startswith("file=") and mark in word for word in process.cmdline())
        return is_sampler or process.environ().get(_OWNER) == mark
    except psutil.Error, OSError:
        return False


def _clean_up(mark: str, temporary: str) -> None:
    killed: set[psutil.Process] = set()
    # A compiler or a worker may start another child between being listed and being killed.
    while found := {process for process in psutil.process_iter() if _is_marked(process, mark)} - killed:
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        killed |= found
    for folder in Path(temporary).glob(f"{mark}*"):
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _clean_up(*sys.argv[1:])
