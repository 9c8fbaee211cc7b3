"""Progress on standard error. PYMODELS_QUIET=1 turns it off."""

import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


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
        while not done.wait(15):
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
    return tqdm(items, total=total, unit=unit, disable=quiet, delay=2, mininterval=0.2 if sys.stderr.isatty() else 10)
