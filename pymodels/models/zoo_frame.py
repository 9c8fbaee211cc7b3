"""All the zoo's curves and every user's expression in one frame, so that one compile serves them all."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from pymodels.base import files
from pymodels.engine.source import Source
from pymodels.language.operations import CODES, FUNCTIONS, NEAR_ZERO, OPERATORS
from pymodels.models import frame

_FILES = sorted((files.STAN / "curves").glob("*.stan"))
_SIGNATURE = re.compile(r"^real curve\(data real x, (.*)\) \{$", re.M)  # as every one of them is written


def holds(path: Path) -> bool:
    return path in _FILES


def place_of(path: Path) -> int:
    """What tells the program which equation to use; 0 for an expression, or a file with its own program."""
    return _FILES.index(path) + 1 if holds(path) else 0


def _operation() -> list[str]:
    values = [f"a {name} b" for name in OPERATORS]
    values += [f"{name}({'a, b' if count == 2 else 'a'})" for name, count in FUNCTIONS.items()]
    cases = [f"  if (code == {code}) return {value};" for code, value in zip(CODES.values(), values, strict=True)]
    return ["real operation(data real code, real a, real b) {", *cases, "  return not_a_number();", "}"]


@cache
def _program() -> Source:
    functions = [*_operation(), *files.read_text(files.STAN / "functions/steps.stan").splitlines()]
    choices = [f"if (which == 0) return by_steps(x, theta, landmarks, {NEAR_ZERO});"]
    for path in _FILES:
        text = files.read_text(path)
        names = [argument.split()[-1] for argument in _SIGNATURE.findall(text)[0].split(",")]
        known = frame.variables([name for name in names if name not in frame.LANDMARKS])
        call = f"{path.stem}_curve(x[i], {', '.join(known[name] for name in names)})"
        functions += text.replace("real curve(", f"real {path.stem}_curve(").splitlines()
        choices.append(f"if (which == {place_of(path)}) for (i in 1 : rows(x)) y[i] = {call};")
    body = [f"real which = landmarks[{len(frame.LANDMARKS) + 1}];", "vector[rows(x)] y;", *choices, "return y;"]
    return replace(frame.around_body(body, functions), name="the curves")


def source(as_written: str) -> Source:
    return replace(_program(), as_written=as_written)
