"""Priors in Stan's notation. They are parsed, never evaluated."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy
from scipy import special

from pymodels.base.arrays import Floats
from pymodels.base.errors import InputError
from pymodels.base.names import lookup

_LARGEST, _SMALLEST = 1e150, 1e-150  # arguments whose squares a double still holds
BOUNDS = slice(4, 6)  # their place in a prior's vector
_POSITIVE = (0, math.inf)
_LONGEST = 200  # characters in a prior's text, so that reading it is always quick


class Family(NamedTuple):
    arguments: str  # a star marks those that must be positive
    scipy: str  # its name in scipy.stats, which is slow to import and so is loaded on first use
    standard: Callable[..., tuple[float, ...]]  # the arguments in SciPy's order
    widen: Callable[..., tuple[float, ...]]  # the arguments of a prior that is f times as wide
    support: tuple[float, float] = (-math.inf, math.inf)  # unless its arguments give it


def _last(f: float, *arguments: float) -> tuple[float, ...]:
    return (*arguments[:-1], arguments[-1] * f)


def _rate(f: float, *arguments: float) -> tuple[float, ...]:
    return _last(1 / f, *arguments)


def _interval(f: float, low: float, high: float) -> tuple[float, float]:
    anchor = 0 if 0 in (low, high) else (low + high) / 2
    return anchor + f * (low - anchor), anchor + f * (high - anchor)


# In the order of the codes in stan/functions/priors.stan.
FAMILIES = {
    "uniform": Family("low high", "uniform", lambda a, b: (a, b - a), _interval),
    "log_uniform": Family("low* high*", "loguniform", lambda *a: a, lambda f, a, b: (a / f**0.5, b * f**0.5)),
    "normal": Family("location scale*", "norm", lambda *a: a, _last),
    "cauchy": Family("location scale*", "cauchy", lambda *a: a, _last),
    "student_t": Family("nu* location scale*", "t", lambda *a: a, _last),
    "lognormal": Family("location scale*", "lognorm", lambda a, b: (b, 0, np.exp(a)), _last, _POSITIVE),
    "exponential": Family("rate*", "expon", lambda a: (0, 1 / a), _rate, _POSITIVE),
    "gamma": Family("shape* rate*", "gamma", lambda a, b: (a, 0, 1 / b), _rate, _POSITIVE),
    "inv_gamma": Family("shape* scale*", "invgamma", lambda a, b: (a, 0, b), _last, _POSITIVE),
    "beta": Family("alpha* beta*", "beta", lambda *a: a, lambda f, a, b: (a / f**2, b / f**2), (0, 1)),
    "double_exponential": Family("location scale*", "laplace", lambda *a: a, _last),
    "logistic": Family("location scale*", "logistic", lambda *a: a, _last),
    "weibull": Family("shape* scale*", "weibull_min", lambda a, b: (a, 0, b), _last, _POSITIVE),
}
_OPERATORS: dict[type, Callable[..., float]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_FORM = re.compile(r"(\w+) ?\((.*?)\) ?(?:[Tt] ?\[([^,]*),([^,]*)\])?(?: at (?:x ?= ?)?([^;]+))? ?;?")


@dataclass(frozen=True)
class Prior:
    """A proper distribution, normalised between its bounds."""

    family: str
    arguments: tuple[float, ...]
    lower: float = -math.inf
    upper: float = math.inf
    at: float | None = None  # for a plateau: the prior is for the curve's value at this x
    is_scaled: bool = field(default=False, compare=False)  # its arguments came from the data

    def __post_init__(self) -> None:
        names = FAMILIES[self.family].arguments.split()
        form = f"{self.family}({', '.join(names).replace('*', '')})"
        if len(names) != len(self.arguments):
            raise InputError(f"it must have the form {form}")
        for name, value in zip(names, self.arguments, strict=True):
            if not abs(value) < _LARGEST or (name.endswith("*") and not value > _SMALLEST):
                need = "positive and finite" if name.endswith("*") else "finite"
                raise InputError(f"in {form}, {name.rstrip('*')} must be {need}")
        if names[0].startswith("low") and self.arguments[0] >= self.arguments[1]:
            raise InputError(f"in {form}, low must be below high")
        if not self._tail_areas[2] > 0:
            raise InputError("it has no mass between its bounds")

    def _scipy(self, method: str, *values: Any) -> Any:
        family = FAMILIES[self.family]
        with np.errstate(all="ignore"):
            return getattr(getattr(scipy.stats, family.scipy), method)(*values, *family.standard(*self.arguments))

    def _uncut_support(self) -> tuple[float, ...]:
        return self.arguments if self.family.endswith("uniform") else FAMILIES[self.family].support

    @cached_property
    def support(self) -> tuple[float, float]:
        low, high = self._uncut_support()
        return max(float(low), self.lower), min(float(high), self.upper)

    @property
    def limits(self) -> tuple[float, float]:
        """The bounds that were chosen, and do not belong to the family."""
        return self.support if self.family.endswith("uniform") else (self.lower, self.upper)

    @property
    def is_cut_below(self) -> bool:
        """Whether it ends abruptly at a lower bound, and perhaps at an upper one, and is smooth on its own scale."""
        return self.support == self.limits and math.isfinite(self.support[0]) and self.family != "log_uniform"

    @cached_property
    def _tail_areas(self) -> tuple[float, float, float]:
        """The mass below, above and between the bounds, each taken from the side where it is precise."""
        if (self.lower, self.upper) == (-math.inf, math.inf):
            return 0, 0, 1
        below, above = (self._scipy(side, [self.lower, self.upper]) for side in ("cdf", "sf"))
        return below[0], above[1], below[1] - below[0] if below[0] < 0.5 else above[0] - above[1]

    def quantile(self, probabilities: Floats) -> Floats:
        below, above, mass = self._tail_areas
        if below < 0.5:
            return self._scipy("ppf", below + mass * probabilities)
        return self._scipy("isf", above + mass * (1 - probabilities))

    @cached_property
    def _frame(self) -> tuple[float, float]:
        """The centre and scale of the map from a free number."""
        first, median, third = _quartiles(self)
        distance = min(abs(median - bound) for bound in self.support)
        return median, max(distance if math.isfinite(distance) else (third - first) / 2, _SMALLEST)

    @property
    def scale(self) -> float:
        """Half the interquartile range, or the median's distance from the nearer bound if there is one."""
        return self._frame[1]

    def vector(self) -> Floats:
        """The prior as data for stan/functions/priors.stan."""
        code = list(FAMILIES).index(self.family) + 1
        return np.array([code, *(*self.arguments, 0, 0)[:3], *self.support, np.log(self._tail_areas[2]), *self._frame])

    def free(self, values: Floats) -> Floats:
        """The inverse of Stan's on_support_jacobian, with no stretch. NaN outside the support."""
        (low, high), (centre, scale) = self.support, self._frame
        with np.errstate(all="ignore"):
            if math.isinf(low) and math.isinf(high):
                return (values - centre) / scale
            if math.isinf(low) or math.isinf(high):
                return np.log((values - low if math.isinf(high) else high - values) / scale)
            if self.family == "log_uniform":
                values, low, high = np.log(values), np.log(low), np.log(high)
            return special.logit((values - low) / (high - low))

    def within(self, lower: float, upper: float) -> Prior:
        low, high = self.support
        if lower <= low and high <= upper:
            return self
        return replace(self, lower=lower if lower > low else self.lower, upper=upper if upper < high else self.upper)

    def widened(self, factor: float) -> Prior:
        return replace(self, arguments=FAMILIES[self.family].widen(factor, *self.arguments))

    def __str__(self) -> str:
        bounds = [_shortest(bound) if math.isfinite(bound) else "" for bound in (self.lower, self.upper)]
        untruncated = f"{self.family}({', '.join(map(_shortest, self.arguments))})"
        text = f"{untruncated} T[{', '.join(bounds)}]" if any(bounds) else untruncated
        return text if self.at is None else f"{text} at x = {_shortest(self.at)}"

    def rounded(self) -> Prior:
        """With seven digits, or more where the width needs them, so that the stated prior is the one that was used."""
        width = self.arguments[1] - self.arguments[0] if self.family == "uniform" else self.arguments[-1]

        def short(value: float) -> float:
            if not value:
                return float(value)
            more_digits = max(0, math.ceil(math.log10(abs(value) / width)))
            return float(f"{value:.{6 + more_digits}e}")

        return replace(self, arguments=tuple(map(short, self.arguments)))


@lru_cache
def _quartiles(prior: Prior) -> Floats:
    """The models of a comparison share most priors, and a call to SciPy takes longer than the rest of making one."""
    return prior.quantile(np.array([0.25, 0.5, 0.75]))


@lru_cache
def _expression(text: str) -> ast.expr:
    return ast.parse(text.strip(), mode="eval").body


def _shortest(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _number(node: ast.expr, statistics: Mapping[str, float]) -> float:
    match node:
        case ast.Constant(value=float(value) | int(value)) if not isinstance(value, bool):
            return float(value)
        case ast.Name(id=name) if name in statistics or name.lower() == "inf":
            return float(statistics.get(name, math.inf))
        case ast.UnaryOp() if type(node.op) in _OPERATORS:
            return _OPERATORS[type(node.op)](_number(node.operand, statistics))
        case ast.BinOp() if type(node.op) in _OPERATORS:
            return _OPERATORS[type(node.op)](_number(node.left, statistics), _number(node.right, statistics))
        case ast.Call(func=ast.Name(id="log" | "sqrt" as function), args=[argument], keywords=[]):
            return getattr(math, function)(_number(argument, statistics))
    raise InputError(f"{ast.unparse(node)} is not a number")


def parse(
    text: object, parameter: str, statistics: Mapping[str, float] | None = None, is_plateau: bool = False
) -> Prior:
    """`statistics` are the summaries of the data that a default prior may name."""

    def number(part: str) -> float:
        return _number(_expression(part), statistics or {})

    try:
        short = isinstance(text, str) and len(text) <= _LONGEST
        form = _FORM.fullmatch(" ".join(str(text).replace("−", "-").split())) if short else None
        if not form:
            raise InputError("it must be a string such as 'normal(0, 1)' or 'normal(0, 1) T[0, ]'")
        parts = [*form[2].split(","), (form[3] or "").strip() or "-inf", (form[4] or "").strip() or "inf"]
        *arguments, lower, upper = map(number, parts)
        at = number(form[5]) if form[5] else None
        if at is not None and not (is_plateau and math.isfinite(at)):
            raise InputError("only the plateau of a curve can have its prior at an x, which must be finite")
        is_scaled = not set(re.findall(r"\w+", form[2])).isdisjoint(statistics or ())
        return Prior(lookup(form[1], FAMILIES, "distribution"), tuple(arguments), lower, upper, at, is_scaled)
    except (ValueError, SyntaxError, ArithmeticError) as error:
        cause = str(error).rstrip(".") if isinstance(error, InputError) else "its arguments must be numbers"
        raise InputError(f"Cannot use the prior {text!r:.200} for {parameter}: {cause}.") from None
