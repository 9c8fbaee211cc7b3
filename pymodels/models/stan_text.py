"""Writing an ordinary Stan program and its data: declarations, priors and blocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pymodels.base.arrays import Ints
from pymodels.base.errors import Refusal
from pymodels.models.priors import FAMILIES, Prior

_LARGEST_INTEGER = 2**31 - 1  # of Stan's
_LONGEST_COMMENT = 100  # characters of a user's text


def number(value: float) -> str:
    """A real literal, which can never make a division one of integers."""
    return repr(float(value))


def _argument(value: float) -> str:
    return number(value).removesuffix(".0") if abs(value) <= _LARGEST_INTEGER else number(value)


def comment(text: str) -> str:
    """Only a line break can end this comment, so a user's text stays inside it."""
    line = "".join(character if character.isprintable() else " " for character in text)
    return f"// {line if len(line) <= _LONGEST_COMMENT else line[:_LONGEST_COMMENT] + '...'}"


def _is_flat(prior: Prior) -> bool:
    return prior.family in ("uniform", "log_uniform")


def declaration(name: str, prior: Prior, size: str = "", arguments: Sequence[str] = ()) -> str:
    """A vector if it has a `size`. `arguments` are variables that hold the prior's, in place of numbers."""
    ends = [_argument(end) if math.isfinite(end) else "" for end in prior.support]
    named = zip(("lower", "upper"), arguments if arguments and _is_flat(prior) else ends, strict=True)
    bounds = ", ".join(f"{side}={end}" for side, end in named if end)
    bounds = f"<{bounds}>" if bounds else ""
    return f"vector{bounds}[{size}] {name};" if size else f"real{bounds} {name};"


def statements(name: str, prior: Prior, arguments: Sequence[str] = ()) -> list[str]:
    """The normalised prior of a real, or of each entry of a vector."""
    arguments = arguments or [_argument(value) for value in (prior.support if _is_flat(prior) else prior.arguments)]
    if prior.family == "log_uniform":
        low, high = arguments
        return [f"log({name}) ~ uniform(log({low}), log({high}));", f"target += -log({name});  // the Jacobian of that"]
    whole = prior.support if _is_flat(prior) else Prior(prior.family, prior.arguments).support
    cuts = [_argument(end) if end != uncut else "" for end, uncut in zip(prior.support, whole, strict=True)]
    truncation = f" T[{', '.join(cuts)}]" if any(cuts) else ""
    return [f"{name} ~ {prior.family}({', '.join(arguments)}){truncation};"]


def block(title: str, lines: list[str]) -> str:
    return "".join([f"{title} {{\n", *(f"  {line}\n" for line in lines), "}\n"]) if lines else ""


@dataclass(frozen=True)
class Table:
    """An entry of the data. If it has `rows`, it is those rows of `values`, which is far smaller where they repeat."""

    values: np.ndarray
    rows: Ints | None = None

    def listed(self) -> list[Any]:
        return (self.values if self.rows is None else self.values[self.rows]).tolist()


@dataclass
class Program:
    """The lines of each block, and the data. With `inline`, single numbers go into the text and not into the data."""

    title: str
    inline: bool = False
    entries: dict[str, float | Table] = field(default_factory=dict)
    functions: list[str] = field(default_factory=list)
    data: list[str] = field(default_factory=list)
    transformed_data: list[str] = field(default_factory=list)
    parameters: list[str] = field(default_factory=list)
    transformed_parameters: list[str] = field(default_factory=list)
    priors: list[str] = field(default_factory=list)
    likelihood: list[str] = field(default_factory=list)

    def given(self, kind: str, name: str, value: float | Table, about: str = "") -> None:
        self.entries[name] = value
        self.data.append(f"{kind} {name};  {comment(about)}" if about and not self.inline else f"{kind} {name};")

    def constant(self, name: str, value: float) -> str:
        if self.inline:
            self.transformed_data.append(f"real {name} = {number(value)};")
        else:
            self.given("real", name, float(value))
        return name

    def index(self, name: str, count: str, codes: Ints, labels: Sequence[str], about: str) -> None:
        """An array that gives each observation's level, and the number of levels."""
        self.given("int<lower=1>", count, len(labels))
        legend = ", ".join(f"{place} is {label}" for place, label in enumerate(labels[:_LONGEST_COMMENT], 1))
        levels = Table(np.arange(1, len(labels) + 1), codes)
        self.given(f"array[N] int<lower=1, upper={count}>", name, levels, f"{about}: {legend}")

    def parameter(self, name: str, prior: Prior, size: str = "", is_scaled: bool = False) -> None:
        """A prior that `is_scaled` to the data has named arguments, so that the text suits other data too."""
        roles = FAMILIES[prior.family].arguments.replace("*", "").split()
        pairs = zip(roles, prior.arguments, strict=True)
        arguments = [self.constant(f"{name}_{role}", value) for role, value in pairs] if is_scaled else []
        self.parameters.append(declaration(name, prior, size, arguments))
        self.priors += statements(name, prior, arguments)

    def variance(self, name: str, scale: float, about: str) -> None:
        """Normal effects that share it are jointly Cauchy, with this scale (Rouder et al. 2012)."""
        self.parameters.append(f"real<lower=0> {name};  {comment(f'the variance of {about}')}")
        self.priors.append(f"{name} ~ inv_gamma(0.5, 0.5 * square({_argument(scale)}));")

    def cauchy_effects(self, name: str, size: str, variance: str, scale: float) -> None:
        """They are centred, since this prior keeps their variance away from zero."""
        self.variance(variance, scale, f"{name}, which makes it Cauchy")
        self.parameters.append(f"vector[{size}] {name};")
        self.priors.append(f"{name} ~ normal(0, sqrt({variance}));")

    def joint_effects(self, name: str, size: str, prior: Prior) -> None:
        """`prior` is a normal, Student-t or Cauchy around zero. The last two share one unknown scale."""
        self.parameters.append(f"vector[{size}] {name};")
        scale, degrees = _argument(prior.arguments[-1]), 1 if prior.family == "cauchy" else prior.arguments[0]
        if prior.family != "normal":
            self.parameters.append(f"real<lower=0> g_{name};")
            self.priors.append(
                f"g_{name} ~ scaled_inv_chi_square({_argument(degrees)}, {scale});  // makes {name} {prior.family}"
            )
            scale = f"sqrt(g_{name})"
        self.priors.append(f"{name} ~ normal(0, {scale});")

    def counts(self, name: str, values: np.ndarray, about: str = "") -> None:
        if values.max() > _LARGEST_INTEGER:
            raise Refusal(f"A plain program cannot take a count of {values.max():g}: Stan's end at 2^31.")
        self.given("array[N] int<lower=0>", name, Table(values.astype(np.int64)), about)

    def around(self, family: str, location: str, sd: str, censored: Ints | None) -> None:
        """The likelihood of a measured y. `location` and `sd` are each a real or a vector."""
        first = "nu, " if family == "student_t" else ""
        if censored is None or not censored.any():
            self.likelihood.append(f"y ~ {family}({first}{location}, {sd});")
            return
        about = "-1 where the value is below y, and 1 where it is above"
        self.given("array[N] int<lower=-1, upper=1>", "censored", Table(censored), about)
        arguments = f"{first}location_of[i], sd_of[i]"
        self.likelihood += [
            f"vector[N] location_of = zeros_vector(N) + {location};",
            f"vector[N] sd_of = zeros_vector(N) + {sd};",
            "for (i in 1 : N) {",
            f"  if (censored[i] == 0) y[i] ~ {family}({arguments});",
            f"  else if (censored[i] == -1) target += {family}_lcdf(y[i] | {arguments});",
            f"  else target += {family}_lccdf(y[i] | {arguments});",
            "}",
        ]

    @property
    def text(self) -> str:
        blocks = {
            "functions": self.functions,
            "data": self.data,
            "transformed data": self.transformed_data,
            "parameters": self.parameters,
            "transformed parameters": self.transformed_parameters,
            "model": self.priors + self.likelihood,
        }
        return f"{comment(self.title)}\n" + "".join(block(title, lines) for title, lines in blocks.items())
