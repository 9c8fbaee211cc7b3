"""A curve as an ordinary Stan program with its data. The tests hold it to the same evidence as the frame."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from pymodels.models import frame
from pymodels.models.curves import unknowns
from pymodels.models.curves.binding import Framed
from pymodels.models.priors import Prior
from pymodels.models.stan_text import Program, Table, number

# Stan's family, its location, and its scale.
_MEASURED = {
    "normal": ("normal", "mu", "{sigma}"),
    "student_t": ("student_t", "mu", "{sigma}"),
    "lognormal": ("lognormal", "log(mu)", "{sigma}"),
    "proportional": ("normal", "mu", "{sigma} * abs(mu)"),
}
_COUNTED = {
    "bernoulli": "bernoulli(mu)",
    "binomial": "binomial(trials, mu)",
    "beta_binomial": "beta_binomial(trials, mu / dispersion + 1e-100, (1 - mu) / dispersion + 1e-100)",
    "poisson": "poisson(exposure .* mu)",
    "negative_binomial": "neg_binomial_2(exposure .* mu + 1e-100, 1 / dispersion)",
}
# The program's own variables, and those of Stan's words that a parameter might be called.
_TAKEN = re.compile(
    r"N|G|U|V|i|g|mu|group|unit|curve|lower|upper|offset|multiplier|target|jacobian|real|int|complex|vector|matrix|array"
    r"|tuple|simplex|ordered|data|model|parameters|if|else|for|in|while|repeat|until|then|true|false|var|auto|static"
    r"|weight|determinant|y_error|censored|trials|exposure|\w+_(by|of|at_x|own|shared)"
)


def _name(parameter: str) -> str:
    return f"{parameter}_value" if _TAKEN.fullmatch(parameter) else parameter


def _shifted(name: str, shift: str, prior: Prior) -> str:
    """As `shifted` in the frame."""
    low, high = (f"({number(end)})" if end < 0 else number(end) for end in prior.support)
    match tuple(map(math.isfinite, prior.support)):
        case False, False:
            return f"{name} + {number(prior.scale)} * ({shift})"
        case False, True:
            return f"{high} - ({high} - {name}) * exp(-({shift}))"
        case True, False if prior.support[0] == 0:
            return f"{name} * exp({shift})"
        case True, False:
            return f"{low} + ({name} - {low}) * exp({shift})"
    return f"{low} + ({high} - {low}) * inv_logit(log(({name} - {low}) / ({high} - {name})) + {shift})"


class _Writer:
    def __init__(self, problem: Framed, inline: bool) -> None:
        self.problem, self.model, self.program = problem, problem.model, Program(problem.model.name, inline)
        self.read_at = {
            name: x for name, x in zip(self.model.plateaus, problem.plateau_x, strict=True) if x is not None
        }
        source = problem.source
        self.file = None if self.model.equation else frame.read_function(replace(source, text=source.as_written))
        if self.file:
            self.program.functions += [text for text, _ in self.file.lines(lambda name: name)]

    def with_prior(self, name: str) -> str:
        """The variable that has a parameter's prior."""
        return f"{_name(name)}_at_x" if name in self.read_at else _name(name)

    def call(self, x: str, values: Mapping[str, str]) -> str:
        """The curve at one x."""
        if not self.file:
            spelled = {variable: values.get(name, name) for name, variable in frame.variables(list(values)).items()}
            return re.sub(r"\w+\[\d+\]", lambda match: spelled[match[0]], self.model.equation).replace("x[i]", x)
        known = {**values, self.file.x: x if self.file.is_scalar else f"[{x}]'"}
        call = f"curve({', '.join(known.get(name, name) for name in self.file.arguments)})"
        return call if self.file.is_scalar else f"{call}[1]"

    def observations(self) -> None:
        given, feed, program = self.problem.given, self.problem.feed, self.program
        program.given("int<lower=1>", "N", len(given.y))
        program.given("vector[N]", "x", Table(feed.x), given.x_name)
        if not self.model.noise.is_discrete:
            program.given("vector[N]", "y", Table(given.y), given.y_name)
        else:
            program.counts("y", given.y, given.y_name)
            if self.model.noise.has_trials:
                program.counts("trials", given.per_row)
            else:
                program.given("vector<lower=0>[N]", "exposure", Table(given.per_row))
        if given.y_error is not None:
            program.given("vector<lower=0>[N]", "y_error", Table(given.y_error), "known errors")
        if self.problem.varying:
            program.given("int<lower=1>", "V", len(feed.unit_of), f"curves: one for each {given.units[0].name}")
            program.given("array[N] int<lower=1, upper=V>", "curve_of", Table(feed.curve - feed.conditions + 1))
        if self.problem.varying and self.problem.differing:
            program.given("int<lower=1>", "G", feed.conditions, ", ".join(given.labels))
            program.given("array[V] int<lower=1, upper=G>", "group", Table(feed.condition_of + 1), "of each curve")
        elif self.problem.differing:
            program.index("group", "G", given.codes, given.labels, given.group_name)
        if self.problem.varying and feed.is_crossed:
            program.given("int<lower=1>", "U", int((feed.earlier == 0).sum()), "units, each with several curves")
            program.given("array[V] int<lower=1, upper=U>", "unit", Table(feed.unit_of + 1), "of each curve")

    def plateaus(self) -> None:
        """As `plateau_weights` and `to_plateaus` in the frame."""
        ends, lines = self.model.plateaus, self.program.transformed_parameters
        centre = {name: self.with_prior(name) for name in self.model.curve_parameters}
        shape = {
            name: f"({_shifted(_name(name), f'{shift}[g]', self.problem.chosen[name])})"
            for name, shift in self.shifts.items()
            if name not in ends
        }

        def weight(end: int, which: int) -> str:
            if ends[end] not in self.read_at or not ends[which]:
                return str(int(end == which))
            alone = {name: str(int(name == ends[which])) for name in ends if name}
            return self.call(number(self.read_at[ends[end]]), centre | shape | alone)

        lines.append(
            "// The prior of a plateau is for the curve's value at an x, which is a weighted mean of the plateaus."
        )
        if shape:
            lines.append("matrix[2, 2] weight = rep_matrix(0, 2, 2);  // the mean of the conditions'")
        lead = "for (g in 1 : G) weight += " if shape else "matrix[2, 2] weight = "
        lines.append(f"{lead}[[{weight(0, 0)}, {weight(0, 1)}],")
        lines.append(f"{' ' * len(lead)} [{weight(1, 0)}, {weight(1, 1)}]]{' / G' if shape else ''};")
        lines.append("real determinant = weight[1, 1] * weight[2, 2] - weight[1, 2] * weight[2, 1] + 1e-100;")
        for own, other in ((1, 2), (2, 1)):
            if (name := ends[own - 1]) in self.read_at:
                part = f" - weight[{own}, {other}] * {centre[ends[other - 1]]}" if ends[other - 1] else ""
                lines.append(f"real {_name(name)} = (weight[{other}, {other}] * {centre[name]}{part}) / determinant;")

    def standard(self, name: str, size: str) -> str:
        self.program.parameters.append(f"vector[{size}] {name};")
        self.program.priors.append(f"{name} ~ std_normal();")
        return name

    def between_conditions(self, name: str) -> str:
        delta = unknowns.contrast(name)
        prior = self.problem.chosen[delta]
        if self.problem.feed.conditions == 2:
            self.program.parameter(delta, prior)
            return f"([-0.5, 0.5]' * {delta})"
        self.program.parameters.append(f"vector[G] {delta};")
        self.program.priors.append(f"{delta} ~ normal(0, {number(prior.arguments[1])} / sqrt(2));")
        return f"({delta} - mean({delta}))"

    @cached_property
    def shifts(self) -> dict[str, str]:
        """For each parameter that differs, the vector of the conditions' shifts."""
        return {name: self.between_conditions(name) for name in self.problem.differing or ()}

    def between_units(self, name: str) -> str:
        sd, own = unknowns.between_units(name), self.standard(f"{name}_own", "V")
        if not self.problem.feed.is_crossed:
            return f"{sd} * {own}"
        shared, correlation = self.standard(f"{name}_shared", "U"), unknowns.CORRELATION
        return f"{sd} * (sqrt({correlation}) * {shared}[unit] + sqrt(1 - {correlation}) * {own})"

    def in_row(self, name: str) -> str:
        """A parameter's value for observation i."""
        shifts = [self.shifts[name]] if name in self.shifts else []
        if name in self.problem.varying:
            shifts = [*(f"{shift}[group]" for shift in shifts), self.between_units(name)]
        if not shifts:
            return _name(name)
        moved = _shifted(self.with_prior(name), " + ".join(shifts), self.problem.chosen[name])
        if name in self.read_at:
            end = self.model.plateaus.index(name) + 1
            moved = f"{_name(name)} + ({moved} - {self.with_prior(name)}) / (weight[{end}, {end}] + 1e-100)"
        size, index = ("V", "curve_of") if self.problem.varying else ("G", "group")
        self.program.transformed_parameters.append(f"vector[{size}] {_name(name)}_by = {moved};")
        return f"{_name(name)}_by[{index}[i]]"


def write(problem: Framed, inline: bool) -> Program:
    writer, model = _Writer(problem, inline), problem.model
    program, contrasts = writer.program, set(map(unknowns.contrast, model.curve_parameters))
    writer.observations()
    for name, value in model.fixed.items():
        program.constant(_name(name), value)
    for name, prior in problem.chosen.items():
        if name not in contrasts:
            program.parameter(writer.with_prior(name), prior)
    if writer.read_at:
        writer.plateaus()
    mean = writer.call("x[i]", {name: writer.in_row(name) for name in model.curve_parameters})
    for name in frame.LANDMARKS:
        if re.search(rf"\b{name}\b", mean):
            program.constant(name, problem.statistics[name])
    program.likelihood += ["vector[N] mu;", f"for (i in 1 : N) mu[i] = {mean};"]
    if model.noise.is_discrete:
        program.likelihood.append(f"y ~ {_COUNTED[model.noise.name]};")
    else:
        family, location, sd = _MEASURED[model.noise.name]
        sigma = "sigma" if problem.given.y_error is None else "sigma * y_error"
        program.around(family, location, sd.format(sigma=sigma), problem.given.censored)
    return program
