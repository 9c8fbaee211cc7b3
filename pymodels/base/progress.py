"""Progress on standard error. PYMODELS_QUIET=1 turns it off."""

import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_STILL_ALIVE = 15  # seconds between signs of life from a long step
_BAR_DELAY = 2  # seconds; a shorter job needs no bar
_REDRAW_ON_SCREEN, _REDRAW_IN_LOG = 0.2, 10  # seconds; in a log, each redrawing stays


def say(message: str) -> None:
    if not os.environ.get("PYMODELS_QUIET"):
        sys.stderr.write(message + "\n")
        sys.stderr.flush()


@contextmanager
def step(message: str, after: float = 0) -> Iterator[None]:
    """Announce a step once it has taken `after` seconds, and show that it is alive while it lasts."""
    done, start = threading.Event(), time.monotonic()

    def tick() -> None:
        if after and not done.wait(after):
            say(f"{message} ...")
        while not done.wait(_STILL_ALIVE):
            say(f"{message} ... {time.monotonic() - start:.0f} s")

    if not after:
        say(f"{message} ...")
    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def counted[T](items: Iterable[T], total: int, unit: str) -> Iterable[T]:
    from tqdm import tqdm

    quiet = bool(os.environ.get("PYMODELS_QUIET"))
    interval = _REDRAW_ON_SCREEN if sys.stderr.isatty() else _REDRAW_IN_LOG
    return tqdm(items, total=total, unit=unit, disable=quiet, delay=_BAR_DELAY, mininterval=interval)
