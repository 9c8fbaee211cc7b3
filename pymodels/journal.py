"""A screen's checkpoint: a line of JSON for each finished comparison, under a key made from all that it depends on."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pymodels import files
from pymodels.errors import InputError
from pymodels.files import PathLike

_HEADING = b'{"pymodels_checkpoint": 1}\n'


@contextmanager
def opened(path: PathLike | None) -> Iterator[tuple[dict[str, Any], Callable[[str, Any], None]]]:
    """What earlier runs finished, and a function that adds to it."""
    if path is None:
        yield {}, lambda key, rows: None
        return
    files.check_writable(path)
    with Path(path).open("ab+", buffering=0) as file:
        with Path(path).open("rb") as lines:
            heading, done = lines.readline(len(_HEADING)), {}
            if heading not in (b"", _HEADING):
                raise InputError(f"{path} exists and is not a checkpoint of pymodels. Choose another path.")
            for line in lines:
                with suppress(ValueError, TypeError):  # a line that a kill cut short
                    key, rows = json.loads(line)
                    done[key] = rows

        def append(text: bytes) -> None:
            try:
                file.write(text)
            except OSError as error:
                raise InputError(f"Cannot write {path}: {error.strerror}.") from None

        append(b"\n" if heading else _HEADING)
        yield done, lambda key, rows: append(json.dumps([key, rows]).encode() + b"\n")
