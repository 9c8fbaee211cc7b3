"""Progress on standard error. PYMODELS_QUIET=1 turns it off."""

import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

_STILL_ALIVE = 15  # seconds between signs of life from a long step
_BAR_DELAY = 2  # seconds; a shorter job needs no bar
_REDRAW_ON_SCREEN, _REDRAW_IN_LOG = 0.2, 10  # seconds; in a log, each redrawing stays
_WIDTH_IN_LOG = 20  # characters of a bar
_ON_SCREEN = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"


@dataclass
class _Step:
    subject: str
    stage: str = ""
    has_bar: bool = False  # which is sign of life enough


_current: ContextVar[_Step | None] = ContextVar("step", default=None)
_drawn: dict[int, Any] = {}  # the bars on the screen, which a message must not run into


def _is_quiet() -> bool:
    return bool(os.environ.get("PYMODELS_QUIET"))


def say(message: str) -> None:
    if _is_quiet():
        return
    if bars := list(_drawn.values()):
        bars[0].write(message, file=sys.stderr)
    else:
        sys.stderr.write(message + "\n")
    sys.stderr.flush()


def _with_subject(message: str) -> str:
    current = _current.get()
    return f"{current.subject}: {message}" if current and current.subject else message


def remark(message: str) -> None:
    """Say something about the subject of the current step."""
    say(_with_subject(message))


def stage(name: str) -> None:
    """Name what the current step does from now on, for its signs of life."""
    if current := _current.get():
        current.stage = name


@contextmanager
def step(message: str, after: float = 0, subject: str = "") -> Iterator[None]:
    """Announce a step once it has taken `after` seconds, and show that it is alive while it lasts.

    Remarks and bars within it are headed by its `subject`, since several steps may run at once.
    """
    done, start, this = threading.Event(), time.monotonic(), _Step(subject)

    def announce(ending: str) -> None:
        if not this.has_bar:
            say(f"{message}: {this.stage} {ending}" if this.stage else f"{message} {ending}")

    def tick() -> None:
        if after and not done.wait(after):
            announce("...")
        while not done.wait(_STILL_ALIVE):
            announce(f"... {time.monotonic() - start:.0f} s")

    if not after:
        announce("...")
    threading.Thread(target=tick, daemon=True).start()
    token = _current.set(this)
    try:
        yield
    finally:
        _current.reset(token)
        done.set()


class Bar:
    """A share of some work. A screen has a line for each bar, and a log gets a whole line now and then."""

    def __init__(self, label: str) -> None:
        self._label, self._step = _with_subject(label), _current.get() or _Step("")
        self._start = time.monotonic()
        self._due = self._start + _BAR_DELAY

    def show(self, share: float) -> None:
        now = time.monotonic()
        if now < self._due or _is_quiet():
            return
        self._step.has_bar = True
        if sys.stderr.isatty():
            self._due = now + _REDRAW_ON_SCREEN
            self._draw(share)
        else:
            self._due = now + _REDRAW_IN_LOG
            filled = "#" * round(share * _WIDTH_IN_LOG)
            say(f"{self._label} {share:4.0%} |{filled:<{_WIDTH_IN_LOG}}| {now - self._start:.0f} s")

    def _draw(self, share: float) -> None:
        from tqdm import tqdm

        if id(self) not in _drawn:
            _drawn[id(self)] = tqdm(desc=self._label, total=1, leave=False, bar_format=_ON_SCREEN, dynamic_ncols=True)
        _drawn[id(self)].n = share
        _drawn[id(self)].refresh()

    def close(self) -> None:
        self._step.has_bar = False
        if id(self) in _drawn:
            _drawn.pop(id(self)).close()


def counted[T](items: Iterable[T], total: int, unit: str) -> Iterable[T]:
    from tqdm import tqdm

    interval = _REDRAW_ON_SCREEN if sys.stderr.isatty() else _REDRAW_IN_LOG
    return tqdm(items, total=total, unit=unit, disable=_is_quiet(), delay=_BAR_DELAY, mininterval=interval)
