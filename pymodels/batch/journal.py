"""A screen's checkpoint: a line of JSON for each finished comparison, under a key made from all that it depends on."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pymodels.base import files, progress
from pymodels.base.errors import InputError
from pymodels.base.files import PathLike

_HEADING = b'{"pymodels_checkpoint": 1}\n'


def _read(path: PathLike) -> dict[str, Any]:
    done = {}
    with Path(path).open("rb") as lines:
        if lines.readline(len(_HEADING)) not in (b"", _HEADING):
            raise InputError(f"{path} exists and is not a checkpoint of pymodels. Choose another path.")
        for line in lines:
            with suppress(ValueError, TypeError):  # a line that a kill cut short
                key, rows = json.loads(line)
                done[key] = rows
    return done


@contextmanager
def opened(path: PathLike | None) -> Iterator[tuple[dict[str, Any], Callable[[str, Any], None]]]:
    """What earlier runs finished, and a function that adds to it."""
    if path is None:
        yield {}, lambda key, rows: None
        return
    files.check_writable(path)
    try:
        done = _read(path) if Path(path).exists() else {}
        file = Path(path).open("ab", buffering=0)  # noqa: SIM115  (closed below; only the opening is to be caught)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None

    def append(text: bytes) -> None:
        """A full disk costs the checkpoint, and not the run."""
        if file.closed:
            return
        try:
            file.write(text)
        except OSError as error:
            progress.say(f"Cannot write {path}: {error.strerror}. Going on without a checkpoint.")
            file.close()

    with file:
        append(b"\n" if file.tell() else _HEADING)
        yield done, lambda key, rows: append(json.dumps([key, rows]).encode() + b"\n")
