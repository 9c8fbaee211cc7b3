"""A Stan file that holds only the function `curve`, any helpers, and perhaps priors in its comments."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace

from pymodels.base.errors import InputError, ModelError
from pymodels.engine import build
from pymodels.engine.source import Source, code_of, comments
from pymodels.language import curves, functions, parsing, writing
from pymodels.language import syntax as s

_FORMS = "`real curve(real x, real a, ...)` or `vector curve(vector x, real a, ...)`"
_SIZES = ("rows", "size", "num_elements")
# A remark may follow the prior, after a semicolon or the mark of another comment.
_PRIOR = re.compile(r"/?[\s*]*(?:[Pp]rior:\s*)?(\w+)\s*~\s*(\w+\s*\([^;#]*?)(?:(?:;|//|#).*)?")


def _parsed(written: Source) -> s.Program:
    if not re.match(r"\s*functions\b", code_of(written.text)):
        written = replace(written, text=f"functions {{ {written.text}\n}}")  # every line keeps its number
    try:
        return parsing.parse(written.text)
    except parsing.Unreadable as error:
        raise ModelError(f"{written.place(error.line)}: {error}") from None
    except parsing.NotStan as error:
        build.check(written)  # stanc says better what is wrong
        raise ModelError(f"Cannot read {written.place(error.line)} as Stan.") from None


class CurveFile:
    """`landmarks` are the names of arguments whose values are known. The others, besides x, are parameters."""

    def __init__(self, written: Source, landmarks: Collection[str]) -> None:
        self._written, self._program = written, _parsed(written)
        self._curve = self._only_curve()
        self.line = self._curve.line
        self.arguments = [argument.name for argument in self._curve.arguments]
        self.x = "x" if "x" in self.arguments else self.arguments[0]  # it may be called t or dose, if it comes first
        self.parameters = [name for name in self.arguments if name != self.x and name not in landmarks]
        self._check_types()
        self._check_fractions()

    def _only_curve(self) -> s.Function:
        found, file = self._program.defined("curve"), self._written.name
        if not found:
            raise InputError(f"{file} has neither the blocks of a program nor a function called curve: {_FORMS}.")
        if len(found) > 1:
            raise InputError(f"{self._written.place(found[1].line)}: curve is defined a second time. Rename one.")
        if not found[0].arguments:
            raise InputError(f"{self._written.place(found[0].line)}: curve must have the form {_FORMS}.")
        return found[0]

    def _check_types(self) -> None:
        place = self._written.place(self.line)
        returned = writing.type_(self._curve.returns) if self._curve.returns else "void"
        for argument in self._curve.arguments:
            name, kind = argument.name, writing.type_(argument.type)
            if self.arguments.count(name) > 1:
                raise InputError(f"{place}: curve has two arguments called {name}.")
            if name == self.x:
                if kind != returned or kind not in ("real", "vector"):
                    raise InputError(f"{place}: curve takes {kind} {name} and returns {returned}. Write {_FORMS}.")
            elif kind != "real" or (argument.data_only and name in self.parameters):
                raise InputError(
                    f"{place}: write `real {name}`, with no bounds and no `data`. Each argument but x is one number."
                    " Its prior gives its bounds, and a number in place of a prior fixes it."
                )

    def _check_fractions(self) -> None:
        for function in self._program.functions:
            if found := functions.rounded_fraction(function):
                text, line = found
                raise InputError(
                    f"{self._written.place(line)}: Stan rounds {text} to a whole number. Give one of the two a decimal"
                    " point, as in 1.0 / 3."
                )

    @property
    def is_scalar(self) -> bool:
        """Whether it takes one x at a time."""
        return self._curve.arguments[self.arguments.index(self.x)].type.base == "real"

    @property
    def uses_x(self) -> bool:
        """For more than its length."""
        nodes = list(s.walk(self._curve))
        sized = {part for node in nodes if isinstance(node, s.Call) and node.name in _SIZES for part in node.arguments}
        return any(isinstance(node, s.Name) and node.name == self.x and node not in sized for node in nodes)

    @property
    def linear(self) -> tuple[str, ...]:
        """Parameters in which the text shows the curve to be linear."""
        return curves.linear_among(self.parameters, lambda degrees: functions.returned_degree(self._curve, degrees))

    def lines(self, rename: Callable[[str], str]) -> list[writing.Line]:
        """All its functions, written anew."""
        program = functions.solvable_at_start(self._program)
        return [line for function in functions.renamed(program, rename) for line in writing.lines(function)]

    def priors(self, known: Collection[str]) -> dict[str, str]:
        """From comments such as `// K ~ lognormal(0, 1)`. Those in included helpers are about other things."""
        origins, found = self._written.origins, dict[str, str]()
        own_files = self._written.name, origins[self.line - 1][0]
        for comment, line in comments(self._written.text):
            stated = _PRIOR.fullmatch(comment)
            if not stated or stated[1] == "y" or origins[line - 1][0] not in own_files:
                continue
            name, place = stated[1], self._written.place(line)
            if name not in known:
                raise InputError(
                    f"{place}: this comment gives a prior to {name}, but the parameters of curve are"
                    f" {', '.join(self.parameters)}. Add a new one to its arguments, or remove the comment."
                    " Priors for conditions and units are given with priors= (--prior)."
                )
            if name in found:
                raise InputError(f"{place}: this is a second prior for {name}. Keep one.")
            found[name] = stated[2].strip()
        return found
