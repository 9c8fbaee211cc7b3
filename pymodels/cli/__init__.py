"""The command line. Results go to standard output; progress and errors go to standard error."""

import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from pymodels.base.errors import PymodelsError
from pymodels.cli import commands
from pymodels.cli.arguments import parser

_OBJECTS_BETWEEN_COLLECTIONS = 500_000  # about as many as the imports make


class _Expendable:
    """A stream whose failure, as when `head` has had enough, does not stop the work. What follows is discarded."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or io.StringIO()  # Python gives None for a stream that was closed from the start
        self.failure: OSError | None = None

    def _attempt(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError as error:
            self.failure = error
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _run(arguments: dict[str, Any]) -> int:
    try:
        return getattr(commands, f"run_{arguments.pop('command')}")(**arguments)
    except PymodelsError as error:
        commands.show(f"pymodels: {error}", sys.stderr)
        return 1
    except KeyboardInterrupt:
        commands.show("pymodels: interrupted.", sys.stderr)
        return 128 + signal.SIGINT


def command() -> int:
    """For a process of its own. Python's collector would otherwise take a fifth of a short command: it goes through
    the libraries again and again while they are imported, and once more at the end."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(parser().parse_args(argv))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for ending in (signal.SIGTERM, signal.SIGHUP):  # clean up as after Ctrl-C, unless nohup says otherwise
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    results, messages = _Expendable(sys.stdout), _Expendable(sys.stderr)
    with redirect_stdout(cast(TextIO, results)), redirect_stderr(cast(TextIO, messages)):
        status = _run(arguments)
        if isinstance(results.failure, BrokenPipeError):
            return status or 128 + signal.SIGPIPE
        if results.failure:
            commands.show(f"pymodels: Cannot print the result: {results.failure.strerror}.", sys.stderr)
            return status or 1
    return status
