"""All the zoo's curves in one frame, so that one compile serves them all."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from pymodels.base import files
from pymodels.engine.source import Source
from pymodels.models import frame

_FILES = sorted((files.STAN / "curves").glob("*.stan"))
_SIGNATURE = re.compile(r"^real curve\(data real x, (.*)\) \{$", re.M)  # as every one of them is written


def holds(path: Path) -> bool:
    return path in _FILES


def place_of(path: Path) -> int:
    """What tells the program which equation to use; 0 for a curve that has a program of its own."""
    return _FILES.index(path) + 1 if holds(path) else 0


@cache
def _program() -> Source:
    functions, choices = [], []
    for path in _FILES:
        text = files.read_text(path)
        names = [argument.split()[-1] for argument in _SIGNATURE.findall(text)[0].split(",")]
        known = frame.variables([name for name in names if name not in frame.LANDMARKS])
        call = f"{path.stem}_curve(x[i], {', '.join(known[name] for name in names)})"
        functions += text.replace("real curve(", f"real {path.stem}_curve(").splitlines()
        choices.append(f"if (which == {place_of(path)}) for (i in 1 : rows(x)) y[i] = {call};")
    body = [f"real which = landmarks[{len(frame.LANDMARKS) + 1}];", "vector[rows(x)] y;", *choices, "return y;"]
    return replace(frame.around_body(body, functions), name="the zoo's curves")


def source(path: Path) -> Source:
    return replace(_program(), as_written=files.read_text(path))
