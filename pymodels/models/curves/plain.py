"""A curve as an ordinary Stan program with its data. The tests hold it to the same evidence as the frame."""

import math
import re
from typing import Any

from pymodels.models import frame
from pymodels.models.curves.binding import contrast
from pymodels.models.declaration import Declaration
from pymodels.models.priors import Prior
from pymodels.models.zoo.binding import Templated

_LIKELIHOODS = {
    "normal": "normal(mu, sigma)",
    "student_t": "student_t(nu, mu, sigma)",
    "lognormal": "lognormal(log(mu), sigma)",
    "proportional": "normal(mu, sigma * abs(mu))",
}
# The program's own variables, and those of Stan's words that a parameter might be called.
_TAKEN = re.compile(
    r"N|G|i|mu|group|curve|lower|upper|offset|multiplier|target|jacobian|real|int|complex|vector|matrix|array|tuple"
    r"|simplex|ordered|data|model|parameters|if|else|for|in|while|repeat|until|then|true|false|var|auto|static|\w+_by"
)


def _name(parameter: str) -> str:
    return f"{parameter}_value" if _TAKEN.fullmatch(parameter) else parameter


def _number(value: float) -> str:
    return repr(float(value))


def _declaration(name: str, prior: Prior) -> str:
    ends = zip(("lower", "upper"), prior.support, strict=True)
    bounds = ", ".join(f"{side}={_number(end)}" for side, end in ends if math.isfinite(end))
    return f"real<{bounds}> {name};" if bounds else f"real {name};"


def _statement(name: str, prior: Prior) -> str:
    if prior.family != "log_uniform":
        return f"{name} ~ {prior};"
    low, high = prior.support
    return f"target += -log({name}) - log(log({_number(high)} / {_number(low)}));  // uniform in its log"


def _shifted(name: str, shift: str, prior: Prior) -> str:
    """As `shifted` in the frame."""
    low, high = (f"({_number(end)})" if end < 0 else _number(end) for end in prior.support)
    match tuple(map(math.isfinite, prior.support)):
        case False, False:
            return f"{name} + {_number(prior.scale)} * {shift}"
        case False, True:
            return f"{high} - ({high} - {name}) * exp(-{shift})"
        case True, False if prior.support[0] == 0:
            return f"{name} * exp({shift})"
        case True, False:
            return f"{low} + ({name} - {low}) * exp({shift})"
    return f"{low} + ({high} - {low}) * inv_logit(log(({name} - {low}) / ({high} - {name})) + {shift})"


def _mean(model: Declaration, differing: tuple[str, ...]) -> tuple[str, str]:
    """The curve's function if it has one, and the statement that fills mu."""
    names = {
        name: f"{_name(name)}_by[group[i]]" if name in differing else _name(name) for name in model.curve_parameters
    }
    if model.equation:
        spelled = {variable: names.get(name, name) for name, variable in frame.variables(list(names)).items()}
        value = re.sub(r"\w+\[\d+\]", lambda match: spelled[match[0]], model.equation)
        return "", f"for (i in 1 : N) mu[i] = {value};"
    function, (_, *arguments) = frame.function_of(model.source())
    listed = ", ".join(names.get(name, name) for name in arguments)
    return (
        function,
        f"for (i in 1 : N) mu[i] = curve(x[i : i], {listed})[1];" if differing else f"mu = curve(x, {listed});",
    )


def _block(title: str, lines: list[str]) -> str:
    return "".join([f"{title} {{\n", *(f"  {line}\n" for line in lines), "}\n"]) if lines else ""


def export(problem: Templated) -> tuple[str, dict[str, Any]]:
    model, given, differing = problem.model, problem.given, problem.differing or ()
    function, mean = _mean(model, differing)
    x = [0.0] * len(given.y) if given.x is None else given.x.tolist()
    data: dict[str, Any] = {"N": len(given.y), "x": x, "y": given.y.tolist()}
    declared = ["int<lower=1> N;", "vector[N] x;", "vector[N] y;"]
    if differing:
        data |= {"G": len(given.labels), "group": (given.codes + 1).tolist()}
        declared += ["int<lower=2> G;", "array[N] int<lower=1, upper=G> group;"]
    known = {name: problem.statistics[name] for name in frame.LANDMARKS if re.search(rf"\b{name}\b", mean)}
    known |= {_name(name): value for name, value in model.fixed.items()}

    priors = {name: prior for name, prior in problem.chosen.items() if name not in map(contrast, differing)}
    parameters = [_declaration(_name(name), prior) for name, prior in priors.items()]
    statements, by_condition = [_statement(_name(name), prior) for name, prior in priors.items()], []
    for name in differing:
        delta, prior = contrast(name), problem.chosen[contrast(name)]
        if len(given.labels) == 2:
            parameters.append(_declaration(delta, prior))
            statements.append(_statement(delta, prior))
            shift = f"([-0.5, 0.5]' * {delta})"
        else:
            parameters.append(f"vector[G] {delta};")
            statements.append(f"{delta} ~ normal(0, {_number(prior.arguments[1])} / sqrt(2));")
            shift = f"({delta} - mean({delta}))"
        by_condition.append(f"vector[G] {_name(name)}_by = {_shifted(_name(name), shift, priors[name])};")
    blocks = {
        "functions": [line.removeprefix("  ") for line in function.splitlines()],
        "data": declared + [f"real {name};" for name in known],
        "parameters": parameters,
        "transformed parameters": by_condition,
        "model": ["vector[N] mu;", mean, *statements, f"y ~ {_LIKELIHOODS[model.noise.name]};"],
    }
    return "".join(_block(title, lines) for title, lines in blocks.items()), data | known
