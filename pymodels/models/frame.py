"""The program that holds one equation in the frame."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pymodels.base.files import STAN
from pymodels.engine.source import Source, code_of

if TYPE_CHECKING:
    from pymodels.models.curve_file import CurveFile

PATH = STAN / "frame.stan"
LANDMARKS = ("x_min", "x_max", "x_mean", "x_mid")  # that an equation may use, in the frame's order
_PLACE = "  // EQUATION"
_HEAD = "  vector equation(data vector x, array[] real theta, data vector landmarks) {"
_BLOCK = re.compile(r"\b(data|parameters|model|quantities)\s*\{")
_PREFIX = "users_own_"  # of every name in a user's file. No name of the frame's starts with it


def variables(parameters: Sequence[str]) -> dict[str, str]:
    """What each parameter and landmark is called in the frame."""
    places = {"theta": parameters, "landmarks": LANDMARKS}
    return {name: f"{array}[{place}]" for array, names in places.items() for place, name in enumerate(names, 1)}


def _around(equation: str, origins: Sequence[tuple[str, int]] = ()) -> Source:
    """`origins` are those of the equation's lines, if they are in a user's file."""
    frame = Source.read(PATH)
    line = frame.text.split("\n").index(_PLACE)
    origins = origins or [frame.origins[line]] * len(equation.split("\n"))
    return replace(
        frame,
        text=frame.text.replace(_PLACE, equation),
        origins=(*frame.origins[:line], *origins, *frame.origins[line + 1 :]),
        as_written=frame.as_written.replace(_PLACE, equation),
    )


def around_body(body: Sequence[str], functions: Sequence[str] = ()) -> Source:
    """`body` is that of the function `equation`, which may call `functions`. Both are lines."""
    return _around("\n".join([*(f"  {line}" for line in functions), _HEAD, *(f"    {line}" for line in body), "  }"]))


def has_blocks(written: Source) -> bool:
    """Whether it is meant as a whole program, even if a slip keeps it from being parsed."""
    return bool(_BLOCK.search(code_of(written.text)))


def read_function(written: Source) -> CurveFile:
    from pymodels.models.curve_file import CurveFile  # lark is slow to import

    return CurveFile(written, LANDMARKS)


def around_file(written: Source) -> Source:
    """With the functions of a file that defines `curve`."""
    function = read_function(written)
    known = variables(function.parameters) | {function.x: "x[i]" if function.is_scalar else "x[order]"}
    call = f"{_PREFIX}curve({', '.join(known[name] for name in function.arguments)})"
    # A solver of differential equations needs its times in order.
    in_order = ["array[rows(x)] int order = sort_indices_asc(x);", f"if (rows(x) > 0) y[order] = {call};"]
    steps = [f"for (i in 1 : rows(x)) y[i] = {call};"] if function.is_scalar else in_order
    equation = [_HEAD, *(f"    {text}" for text in ["vector[rows(x)] y;", *steps, "return y;"]), "  }"]
    lines = [(f"  {text}", line) for text, line in function.lines(lambda name: _PREFIX + name)]
    lines += [(text, function.line) for text in equation]
    program = _around("\n".join(text for text, _ in lines), [written.origins[line - 1] for _, line in lines])
    return replace(program, name=written.name, as_written=written.text, prefix=_PREFIX)
