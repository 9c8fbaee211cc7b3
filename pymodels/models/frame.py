"""The program that holds one equation in the frame."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pymodels.base.files import STAN
from pymodels.engine.source import Source

PATH = STAN / "frame.stan"
LANDMARKS = ("x_min", "x_max", "x_mean", "x_mid")  # that an equation may use, in the frame's order
_PLACE = "  // EQUATION"
_ZOO_CURVE = re.compile(r"^  vector curve\((.*?)\) \{$.*?^  \}$", re.M | re.S)
_HEAD = "  vector equation(data vector x, array[] real theta, data vector landmarks) {"


def variables(parameters: Sequence[str]) -> dict[str, str]:
    """What each parameter and landmark is called in the frame. No name of a user's enters the program."""
    places = {"theta": parameters, "landmarks": LANDMARKS}
    return {name: f"{array}[{place}]" for array, names in places.items() for place, name in enumerate(names, 1)}


def _around(equation: str) -> Source:
    frame = Source.read(PATH)
    line = frame.text.split("\n").index(_PLACE)
    added = (frame.origins[line],) * equation.count("\n")
    return replace(
        frame,
        text=frame.text.replace(_PLACE, equation),
        origins=(*frame.origins[:line], *added, *frame.origins[line:]),
        as_written=frame.as_written.replace(_PLACE, equation),
    )


def around_expression(stan: str) -> Source:
    """`stan` gives y at x[i], in the frame's variables."""
    body = ["vector[rows(x)] y;", f"for (i in 1 : rows(x)) y[i] = {stan};", "return y;"]
    return _around("\n".join([_HEAD, *(f"    {line}" for line in body), "  }"]))


def function_of(program: Source) -> tuple[str, list[str]]:
    """The text of the function `curve` in a zoo model's file, and the names of its arguments."""
    function = _ZOO_CURVE.search(program.as_written)
    assert function
    return function[0], [argument.split()[-1] for argument in function[1].split(",")]


def around_function(program: Source, parameters: Sequence[str]) -> Source:
    """With the function `curve` of a zoo model's file, which thus stays the one place for its equation."""
    function, names = function_of(program)
    known = {"x": "x", **variables(parameters)}
    arguments = ", ".join(known[name] for name in names)
    return _around("\n".join([function, "", _HEAD, f"    return curve({arguments});", "  }"]))
