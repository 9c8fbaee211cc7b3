"""The command line. Results go to standard output; progress and errors go to standard error."""

import io
import os
import signal
import sys
from collections.abc import Sequence

from pymodels.cli import commands
from pymodels.cli.arguments import parser
from pymodels.errors import PymodelsError


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(parser().parse_args(argv))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for ending in (signal.SIGTERM, signal.SIGHUP):  # clean up as after Ctrl-C, unless nohup says otherwise
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    try:
        return getattr(commands, f"run_{arguments.pop('command')}")(**arguments)
    except PymodelsError as error:
        commands.show(f"pymodels: {error}", sys.stderr)
        return 1
    except KeyboardInterrupt:
        commands.show("pymodels: interrupted.", sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
