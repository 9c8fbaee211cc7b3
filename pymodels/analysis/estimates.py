"""What one fit says of its parameters: their draws, their summary, differences of means, and ArviZ's tree."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pymodels.analysis import differences, means, scores
from pymodels.analysis.fitting import sampled
from pymodels.analysis.records import Fitted, attempt, kept
from pymodels.base.arrays import Floats, Ints, generator
from pymodels.base.errors import InputError
from pymodels.base.names import fold, lookup, quoted
from pymodels.data.tables.values import spell
from pymodels.inference.variables import Variable, at_draws
from pymodels.models.curves.binding import Framed
from pymodels.models.formulas.design import Design
from pymodels.models.noises import NOISES
from pymodels.models.problem import Problem
from pymodels.models.zoo.declarations import DERIVED

_QUANTILES = np.array([0.025, 0.5, 0.975])


def _levels(fit: Fitted, found: list[Variable]) -> tuple[tuple[str, ...], Floats] | None:
    return differences.levels(found, fit.record.observations, NOISES[fit.record.noise].is_logged)


def _of_curve(problem: Framed, found: list[Variable], chains: Floats, like: Collection[str]) -> list[Variable]:
    """Other statements of its parameters, their ratios or differences between conditions, and each unit's own.

    `like` names the posterior's variables, if these are the prior's and must match them.
    """
    known = {one.name: one.values.reshape(*chains.shape[:2], -1) for one in found}
    more = []
    for name, derive in DERIVED.get(problem.model.path, {}).items():
        values = np.asarray(derive(**{**problem.statistics, **problem.model.fixed, **known}))
        if values.ndim:  # and otherwise it follows from fixed parameters
            differs = values.shape[2] > 1
            more.append(
                Variable(name, values if differs else values[..., 0], problem.given.labels if differs else (), False)
            )
    for one in found:
        if one.name in (problem.differing or ()):
            is_positive = problem.chosen[one.name].support[0] >= 0 and bool((one.values > 0).all())
            more.append(differences.of_parameter(one, f"{one.name}_ratio" in like if like else is_positive))
    for name in problem.varying:
        labels, values = problem.in_units(chains.reshape(-1, chains.shape[2]), name)
        unit = problem.given.units[0].name
        more.append(Variable(f"{name}_in_unit", values.reshape(*chains.shape[:2], -1), labels, False, unit, "unlisted"))
    return more


@kept("variables")
def variables(fit: Fitted) -> list[Variable]:
    return _variables_at(fit, fit.problem, sampled(fit).chains.points)


def _variables_at(fit: Fitted, problem: Problem, chains: Floats, like: Collection[str] = ()) -> list[Variable]:
    if isinstance(problem, Design):
        return means.variables(problem, chains, fit.seed_for("generated"))
    found = at_draws(problem, chains, fit.seed_for("generated"))
    if isinstance(problem, Framed):
        return found + _of_curve(problem, found, chains, like)
    levels, names = _levels(fit, found), {variable.name for variable in found}
    return found + [new for new in (differences.as_variables(*levels) if levels else []) if new.name not in names]


def _spelled(label: object) -> str:
    """A cell is a tuple of labels."""
    return (
        ", ".join(map(spell, label)) if isinstance(label, tuple) else label if isinstance(label, str) else spell(label)
    )


def _levels_of_formula(fit: Fitted, wanted: list[object], factor: str | None) -> tuple[tuple[str, ...], Floats] | None:
    """The means of the one factor, or of the cells, that has the wanted labels."""
    found = {one.dimension: one for one in variables(fit) if one.role == "levels"}
    if factor is not None:
        found = {factor: found[lookup(factor, found, "factor")]}
    fitting = [one for one in found.values() if {fold(name) for name in wanted} <= set(map(fold, one.labels))]
    if len(fitting := fitting or list(found.values())) > 1:
        shown = "; ".join(f"{one.dimension}: {quoted(one.labels, 4)}" for one in fitting)
        raise InputError(f"Name two labels of one factor, and if need be the factor, with factor=. They are {shown}.")
    return (fitting[0].labels, fitting[0].values) if fitting else None


def difference(
    fit: Fitted, group: object = None, minus: object = None, relative: bool = False, factor: str | None = None
) -> differences.Difference:
    group, minus = (None if name is None else _spelled(name) for name in (group, minus))
    wanted: list[object] = [name for name in (group, minus) if name is not None]
    levels = _levels(fit, variables(fit)) if fit.record.terms is None else _levels_of_formula(fit, wanted, factor)
    if not levels:
        raise InputError(f"{fit.name} has no means that differ.")
    if (group is None) != (minus is None):
        raise InputError("Name both groups, or neither.")
    labels, values = levels
    later, earlier = (
        (1, 0) if group is None else (labels.index(lookup(name, labels, "group")) for name in (group, minus))
    )
    return differences.between(labels, values, later, earlier, relative)


def _described(values: Floats) -> tuple[float, ...]:
    values = np.sort(values, axis=None)  # an entry's draws lie far apart in memory, so they are gathered only once
    places = (len(values) - 1) * _QUANTILES
    return values.mean(), values.std(ddof=1), *np.interp(places, np.arange(len(values)), values)


def summary(fit: Fitted) -> pd.DataFrame:
    shown = [one for one in variables(fit) if one.is_parameter or one.labels or one.values.ndim == 2]
    shown = [one for one in shown if one.role != "unlisted"]
    if any(one.name == "mu" and one.labels for one in shown):
        shown = [one for one in shown if one.name != "means"]
    modes = sampled(fit).draws_by_mode()
    parts = {f" (mode {n} of {len(modes)}, {inside.mean():.0%})": inside for n, inside in enumerate(modes, 1)}
    rows = {}
    for label, values in (entry for variable in shown for entry in variable.entries()):
        rows[label] = _described(values)
        rows |= {label + part: _described(values.ravel()[inside]) for part, inside in parts.items()}
    columns = ["mean", "sd", "2.5%", "50%", "97.5%"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("parameter")


@kept("tree")
def tree(fit: Fitted) -> Any:
    """The groups for ArviZ that are saved. The pointwise ones are computed on demand, if they are large."""
    from pymodels.inference.tree import build  # xarray is slow to import

    found, problem, record = sampled(fit), fit.problem, fit.record

    def predict(points: Floats, which: Ints) -> Floats:
        return problem.predict(points, fit.seed_for("predictive"), which)

    groups: dict[str, Any] = {"log_likelihood": (problem.size, problem.log_lik)} if problem.size else {}
    if record.observations and attempt(predict, found.points[:1], np.arange(1))[0] is not None:
        groups["posterior_predictive"] = (len(record.observations.y), predict)
    chains = found.chains
    return build(variables(fit), chains.points, chains.statistics, record.observations, record.y_variable, groups)


@kept("prior_chains")
def _prior_chains(fit: Fitted) -> Floats:
    """Draws of the prior in the shape of the posterior's, and with a mixture's labels in the same order."""
    problem, shape, seed = fit.problem, sampled(fit).chains.points.shape, fit.seed_for("prior")
    points = scores.prior_points(fit, shape[0] * shape[1], seed)
    if problem.labelling:
        points = problem.folded.recover(problem.density.values(points), generator(seed))
    return points.reshape(shape)


@kept("prior_variables")
def _prior_variables(fit: Fitted) -> list[Variable]:
    return _variables_at(fit, fit.problem.before_data, _prior_chains(fit), {one.name for one in variables(fit)})


@kept("log_prior")
def _log_prior(fit: Fitted) -> Floats:
    """On the scale that the priors are stated on, which is the one that power-scaling must use."""
    problem = fit.problem
    return problem.stated.prior_only()(problem.to_stated(sampled(fit).points), jacobian=False)


@kept("tree_with_prior")
def tree_with_prior(fit: Fitted) -> Any:
    """The tree, with the prior's groups that exist. Each is computed when it is first read, and none is saved."""
    from pymodels.inference.tree import log_prior, prior, prior_predictive  # xarray is slow to import

    if fit.bound is None or attempt(fit.problem.stated.prior_only)[0] is None:
        return tree(fit)
    whole, problem = tree(fit).copy(), fit.problem

    def predict(points: Floats, which: Ints) -> Floats:
        return problem.before_data.predict(points, fit.seed_for("prior"), which)

    whole["log_prior"] = log_prior(whole, partial(_log_prior, fit))
    if scores.has_proper_prior(fit):
        whole["prior"] = prior(whole, partial(_prior_variables, fit))
        if "posterior_predictive" in whole.children:
            whole["prior_predictive"] = prior_predictive(whole, predict, partial(_prior_chains, fit))
    return whole
