"""A formula's estimates on the scale of y: means, contrasts, slopes and the sds of units."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from math import prod

import numpy as np

from pymodels.analysis import differences
from pymodels.base.arrays import Floats
from pymodels.inference.variables import Variable
from pymodels.models.formulas.design import Design, Effects

_MOST_CELLS = 500  # whose means are given


class _Grid:
    """Fitted values at combinations of some factors. The other factors are averaged over, with each level counting
    alike, and covariates are at their means."""

    def __init__(self, problem: Design, fixed: Floats) -> None:
        self._coding, self._fixed = problem.frame.columns.coding, fixed
        self._terms = [(), *problem.frame.columns.formula.fixed]

    def size(self, factors: Sequence[str]) -> int:
        return prod(len(self._coding.factors[name].labels) for name in factors)

    def labels(self, factors: Sequence[str]) -> tuple[str, ...]:
        return tuple(map(", ".join, product(*(self._coding.factors[name].labels for name in factors))))

    def values(self, factors: Sequence[str], raised: Sequence[str] = ()) -> Floats:
        """Draws by cells. The covariates in `raised` are one sd higher."""
        coding, count = self._coding, self.size(factors)
        cells = np.indices([len(coding.factors[name].labels) for name in factors]).reshape(len(factors), count)
        places = dict(zip(factors, cells, strict=True))
        places |= {name: np.full(count, coding.means[name] + coding.sds[name]) for name in raised}
        return self._fixed @ coding.columns(self._terms, places, count).T

    def slopes(self, factors: Sequence[str], covariates: Sequence[str]) -> Floats:
        """For one unit of a covariate, or of the product of several."""
        subsets = [subset for count in range(len(covariates) + 1) for subset in combinations(covariates, count)]
        change = sum((-1) ** (len(covariates) - len(subset)) * self.values(factors, subset) for subset in subsets)
        return np.asarray(change) / prod(self._coding.sds[name] for name in covariates)


def _ratio(problem: Design) -> str:
    return "odds_ratio" if problem.model.noise.has_trials else "rate_ratio"


def _means(problem: Design, grid: _Grid) -> Iterator[Variable]:
    coding, kind = problem.frame.columns.coding, "medians" if problem.model.noise.is_logged else "means"
    factors = [term[0] for term in problem.formula.fixed if len(term) == 1 and term[0] in coding.factors]
    if len(factors) > 1 and grid.size(factors) <= _MOST_CELLS:
        yield Variable(kind, problem.restored(grid.values(factors)), grid.labels(factors), False, "cell", "levels")
    for factor in factors:
        suffix = f"_{factor}" if len(factors) > 1 else ""
        labels, values = grid.labels([factor]), problem.restored(grid.values([factor]))
        yield Variable(kind + suffix, values, labels, False, factor, "levels")
        contrasts = differences.as_variables(labels, values[None])
        if problem.model.noise.is_discrete and contrasts:
            odds = Variable("", np.exp(grid.values([factor]))[None], labels)  # or rates
            ratios = replace(differences.of_parameter(odds, is_positive=True), name=_ratio(problem))
            yield replace(ratios, name=ratios.name + suffix, values=ratios.values[0], dimension=f"ratio{suffix}")
        for contrast in contrasts:
            yield replace(
                contrast, name=contrast.name + suffix, values=contrast.values[0], dimension=f"contrast{suffix}"
            )


def _listed(name: str, entries: dict[str, Floats], dimension: str) -> list[Variable]:
    return (
        [Variable(name, np.column_stack(list(entries.values())), tuple(entries), False, dimension)] if entries else []
    )


def _slopes(problem: Design, grid: _Grid) -> dict[str, Floats]:
    coding, entries = problem.frame.columns.coding, {}
    for term in filter(coding.has_covariate, problem.formula.fixed):
        factors, covariates = ([name for name in term if name in kind] for kind in (coding.factors, coding.means))
        slopes = problem.frame.spread * grid.slopes(factors, covariates)
        for label, values in zip(grid.labels(factors), slopes.T, strict=True):
            entries[":".join(covariates) + (f" | {', '.join(factors)} = {label}" if factors else "")] = values
    return entries


def _variation(problem: Design, covariance: Floats) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """The sds and correlations of the units' effects. A factor's sd is that of its levels' own shifts."""
    coding, sds, correlations = problem.frame.columns.coding, {}, {}
    spreads = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    for block, start in zip(problem.scales.blocks, problem.scales.starts, strict=False):
        labels: list[str] = []
        for term in block.random.terms:
            per_unit = prod(coding.sds.get(name, 1.0) for name in term)
            name, width = block.random.name_of(term) if term else block.unit.name, coding.width(term)
            sds[name] = problem.frame.spread * spreads[:, start + len(labels)] / per_unit
            labels += [(":".join(term) or "1") + (f" {k + 1}" if width > 1 else "") for k in range(width)]
        for a, b in combinations(range(start, start + block.width), 2) if block.random.correlated else ():
            name = f"{labels[a - start]}, {labels[b - start]} | {block.unit.name}"
            correlations[name] = covariance[:, a, b] / (spreads[:, a] * spreads[:, b])
    return sds, correlations


def _flat(problem: Design, effects: Effects) -> Iterator[Variable]:
    frame, grid = problem.frame, _Grid(problem, effects.fixed)
    sds, correlations = _variation(problem, effects.covariance)
    yield Variable("mu", frame.centre + frame.spread * effects.fixed[:, 0])
    if effects.sigma is not None:
        yield Variable("sigma", frame.spread * effects.sigma)
    yield from _means(problem, grid)
    slopes = _slopes(problem, grid)
    yield from _listed("slope", slopes, "covariate")
    if problem.model.noise.is_discrete:
        ratios = {name: np.exp(slope) for name, slope in slopes.items()}
        yield from _listed(f"{_ratio(problem)}_per_unit", ratios, "covariate")
    yield from _listed("sd", sds, "component")
    yield from _listed("correlation", correlations, "components")
    yield from (Variable(name, values, labels) for name, (values, labels) in effects.others.items())
    if problem.scales.names and effects.g is not None:
        yield Variable("g", effects.g, tuple(problem.scales.names), True, "term", "unlisted")
    for unit in frame.data.units:
        if unit.name in effects.unit_means:
            shifts = frame.spread * effects.unit_means[unit.name]
            yield Variable(f"effect_{unit.name}", shifts, unit.labels, False, unit.name, "unlisted")


def variables(problem: Design, chains: Floats, seed: int) -> list[Variable]:
    """With lognormal noise, the medians and their differences are of y, and all else is of log y.

    For a counted outcome the means are proportions or rates in a typical unit, and all else is on the link's scale.
    """
    effects = problem.effects(chains.reshape(-1, chains.shape[2]), seed)
    return [
        replace(
            variable,
            values=np.ascontiguousarray(variable.values).reshape(*chains.shape[:2], *variable.values.shape[1:]),
        )
        for variable in _flat(problem, effects)
    ]
