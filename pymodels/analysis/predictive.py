"""Data simulated from a fit, reduced to the percentiles that plots and checks need."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pymodels.analysis import layouts, scores
from pymodels.analysis.fitting import sampled
from pymodels.analysis.records import Fitted, kept
from pymodels.base.arrays import Floats, Ints, generator, spread
from pymodels.base.errors import InputError, Refusal
from pymodels.base.names import lookup
from pymodels.data.observations import Factor, Observations
from pymodels.inference import pointwise
from pymodels.models.formulas.design import Design

LEVELS = (0.95, 0.8, 0.5)
MOST_POINTS = 5000
MOST_CURVES = 48  # conditions, each in a panel of its own
_BARS = (8, 50)  # the fewest and the most in a histogram
_CELLS, _GRID = 3_000_000, 120
_LINE_POINTS, _MEAN_DRAWS = 30, 2000  # enough for a fitted line, and for its interval, to look smooth


@dataclass(frozen=True)
class Bands:
    """Rows of `edges` are the lower edges from the widest band inwards, the median, then the upper edges."""

    at: Floats
    edges: Floats


@dataclass(frozen=True)
class Simulated:
    which: Ints  # the observations; an even sample of them, if there are very many
    pointwise: Bands
    pit: Floats  # where each lies in its predictive distribution, from 0 to 1
    ecdfs: list[Bands]  # one for each group, or one for all


@dataclass(frozen=True)
class LeaveOneOut:
    pit: Floats | None
    pareto_k: Floats


@dataclass(frozen=True)
class FittedMeans:
    """What a formula's fixed terms give, on the scale of y. Under lognormal noise, these are medians."""

    at: Floats  # values of the one covariate, or else the codes of the factor on the x axis
    edges: Floats  # 2.5%, 50% and 97.5%, by the layout's panel, its colour and `at`
    at_rows: Floats  # for `some` of the observations


def arguments(source: str, levels: Sequence[float]) -> tuple[str, tuple[float, ...]]:
    if not len(levels) or not all(0 < level < 1 for level in levels):
        raise InputError(f"levels must be probabilities such as (0.95, 0.8), not {levels!r}.")
    return lookup(source, ("posterior", "mle", "prior"), "source"), tuple(sorted(map(float, levels), reverse=True))


def observed(fit: Fitted) -> Observations:
    if fit.record.observations is None:
        raise Refusal(f"It is not clear which of the data of {fit.name} are its observations.")
    return fit.record.observations


def some(data: Observations, most: int = MOST_POINTS) -> Ints:
    """All the observations, or a random sample that is the same for every model."""
    return np.sort(generator(0).permutation(len(data.y))[:most])


def _points(fit: Fitted, source: str, count: int) -> Floats:
    if source == "mle":
        return np.tile(scores.maximum_likelihood(fit).point, (count, 1))
    if source == "prior":
        return scores.prior_points(fit, count, fit.seed_for("prior"))
    return np.resize(
        sampled(fit).points[spread(len(sampled(fit).points), count)], (count, sampled(fit).points.shape[1])
    )


def _simulate(fit: Fitted, source: str, which: Ints | None = None, x: Floats | None = None, group: int = 0) -> Floats:
    count = int(np.clip(_CELLS // len(which if which is not None else x), 1000, 4000))  # type: ignore[arg-type]
    points, seed = _points(fit, source, count), fit.seed_for(source)
    problem = fit.problem.before_data if source == "prior" else fit.problem
    values = (
        problem.along(points, x, group, seed) if group and x is not None else problem.predict(points, seed, which, x)
    )
    values = values[~np.isnan(values).all(axis=1)]
    if len(values) < count / 2:
        raise Refusal(f"{fit.name} fails to simulate data for most draws from its {source}.")
    return values


def _edges(values: Floats, levels: tuple[float, ...]) -> Floats:
    lower = 0.5 - np.array(levels) / 2
    places = np.concatenate([lower, [0.5], 1 - lower[::-1]]) * (len(values) - 1)
    return np.sort(np.ascontiguousarray(values.T))[:, places.round().astype(int)].T


def _pit(values: Floats, data: Observations, weights: Floats | float, rng: np.random.Generator) -> Floats:
    """Ties, which counts have, are broken at random. So is the place between two simulated values.

    A censored value ties with all that lie beyond its limit.
    """
    y = data.y
    if data.censored is not None:
        values = np.where(data.censored * (values - y) > 0, y, values)
    below, equal, share = ((values < y) * weights).sum(axis=0), ((values == y) * weights).sum(axis=0), 1 / len(values)
    return (below + rng.random(len(y)) * (equal + share)) / (1 + share)


def panels(data: Observations) -> Factor:
    """The groups or cells, or all together if there are too many."""
    cells = layouts.cells(data)
    return cells if len(cells.labels) <= layouts.MOST_PANELS else Factor("", ("",), 0 * cells.codes)


def _ecdf_bands(values: Floats, y: Floats, levels: tuple[float, ...]) -> Bands:
    values, steps = np.sort(values[:1000]), np.linspace(0.002, 0.998, _GRID)
    pooled = values.ravel()[:: max(1, values.size // 20_000) | 1]
    grid = np.unique([*np.quantile(pooled[np.isfinite(pooled)], steps, method="nearest"), y.min(), y.max()])
    return Bands(grid, _edges(np.array([np.searchsorted(row, grid, "right") for row in values]) / len(y), levels))


def _at_limits(values: Floats, data: Observations) -> Floats:
    """Simulated values, held within the outermost limits as the data are."""
    below, above = (data.y[data.censored == side] for side in (-1, 1))
    low = data.y.min() if data.y.min() in below else -np.inf
    return np.clip(values, low, data.y.max() if data.y.max() in above else np.inf)


@kept("simulated")
def simulated(fit: Fitted, source: str, levels: tuple[float, ...]) -> Simulated:
    which = some(observed(fit))
    data, values = observed(fit).take(which), _simulate(fit, source, which)
    pit = _pit(values, data, 1 / len(values), generator(fit.seed_for("ties")))
    codes = panels(data).codes
    recorded = values[:1000]
    if data.censored is not None:
        recorded = _at_limits(recorded, data)
    members = [codes == panel for panel in np.unique(codes)]
    ecdfs = [_ecdf_bands(recorded[:, member], data.y[member], levels) for member in members]
    return Simulated(
        which, Bands(data.codes.astype(float) if data.x is None else data.x, _edges(values, levels)), pit, ecdfs
    )


def log_axis_start(data: Observations) -> float:
    """If x spans decades or came as logs, where a log axis can show x = 0: a decade below the least dose. Else 0."""
    x = data.x
    if x is None or x.min() < 0 or not (data.has_log_x or x.max() >= 30 * np.median(x[x > 0])):
        return 0
    return 10.0 ** np.floor(np.log10(x[x > 0].min()) - 1 + 1e-9)


def conditions(fit: Fitted) -> list[tuple[str, ...]]:
    """The last arguments of `curve`: a label for each condition of a curve, or else none."""
    data = fit.record.observations
    labels = data.labels if data and fit.record.family == "curves" else ()
    return [(label,) for label in labels[: layouts.MOST_PANELS]] or [()]


def _grid(data: Observations, low: float, high: float) -> Floats:
    """Evenly spaced on the axis that x is drawn on."""
    grid, start = np.linspace(low, high, _GRID), log_axis_start(data)
    if start and low >= 0:
        grid[1:] = np.geomspace(low or start, high, _GRID)[1:]
    return grid


@kept("curve")
def curve(
    fit: Fitted, source: str, levels: tuple[float, ...], x_range: tuple[float, float] | None, condition: str = ""
) -> Bands:
    x = observed(fit).x
    if x is None:
        raise Refusal(f"{fit.name} was fitted with no x.")
    grid = _grid(observed(fit), *(x_range or (x.min(), x.max())))
    group = observed(fit).labels.index(condition) if condition else 0
    return Bands(grid, _edges(_simulate(fit, source, x=grid, group=group), levels))


@kept("mean_curves")
def mean_curves(fit: Fitted) -> Bands:
    """The curve itself, without noise. The edges are 2.5%, 50% and 97.5%, by condition and x."""
    data = observed(fit)
    if data.x is None or len(data.labels) > MOST_CURVES:
        raise Refusal(f"Curves are drawn against one x, for up to {MOST_CURVES} conditions.")
    grid, points = _grid(data, data.x.min(), data.x.max()), _points(fit, "posterior", _MEAN_DRAWS)
    edges = [_edges(fit.problem.along(points, grid, group), (0.95,)) for group in range(max(1, len(data.labels)))]
    return Bands(grid, np.stack(edges, axis=1))


def bins(data: Observations) -> Floats:
    """The borders of a histogram's bars. Rounded values get a whole number of steps in each, or it would be a comb."""
    values, count = np.unique(data.y), int(np.clip(1.5 * np.sqrt(len(data.y)), *_BARS))
    step = np.diff(values).min() if len(values) > 1 else 1.0
    width = step * np.ceil((np.ptp(values) + step) / count / step)
    return values[0] - step / 2 + width * np.arange(np.ceil((np.ptp(values) + step) / width - 1e-9) + 1)


@kept("histogram")
def histogram(fit: Fitted) -> Bands:
    """How many simulated values fall in each of the `bins`: 2.5%, the mean and 97.5%, for data of the same size."""
    data, borders = observed(fit), bins(observed(fit))
    values = _simulate(fit, "posterior", some(data))[:_MEAN_DRAWS]
    values = values if data.censored is None else _at_limits(values, data)
    counts = np.array([np.histogram(row, borders)[0] for row in values]) * len(data.y) / values.shape[1]
    low, _, high = _edges(counts, (0.95,))
    return Bands((borders[1:] + borders[:-1]) / 2, np.array([low, counts.mean(axis=0), high]))


@kept("fitted_means")
def fitted_means(fit: Fitted) -> FittedMeans:
    """Factors that have no part in the layout are averaged over."""
    problem, data = fit.problem, observed(fit)
    if not isinstance(problem, Design):
        raise Refusal(f"{fit.name} is not a formula.")
    points, layout, columns = sampled(fit).points, layouts.of(data), problem.frame.columns
    fixed = problem.effects(points[spread(len(points), _MEAN_DRAWS)], fit.seed_for("means")).fixed
    terms, along = [(), *columns.formula.fixed], layout.along.name if data.x is None else data.x_name
    at = (
        np.arange(len(layout.along.labels)) if data.x is None else np.linspace(data.x.min(), data.x.max(), _LINE_POINTS)
    )
    edges = np.empty((3, len(layout.panel.labels), len(layout.colour.labels), len(at)))
    for panel, colour in np.ndindex(edges.shape[1:3]):
        places = {layout.panel.name: np.full(len(at), panel), layout.colour.name: np.full(len(at), colour), along: at}
        edges[:, panel, colour] = _edges(fixed @ columns.coding.columns(terms, places, len(at)).T, (0.95,))
    rows = some(data)
    at_rows = columns.coding.columns(terms, columns.coding.at_rows(rows), len(rows)) @ fixed.mean(axis=0)
    return FittedMeans(at.astype(float), problem.restored(edges), problem.restored(at_rows))


@kept("leave_one_out")
def leave_one_out(fit: Fitted) -> LeaveOneOut:
    """LOO-PIT values for up to 1,000 observations, and Pareto k for those and for the influential ones."""
    found, problem = scores.by_observation(fit, False), fit.problem
    which = np.sort(generator(0).permutation(problem.size)[:1000])
    points = sampled(fit).points[spread(len(sampled(fit).points), 4000 if len(which) < 300 else 2000)]
    weights, k = pointwise.smoothed_weights(
        np.ascontiguousarray(problem.log_lik(points, which).T), scores.relative_efficiency(fit)
    )
    pareto_k = found.pareto_k.copy()
    pareto_k[which] = np.where(np.isnan(pareto_k[which]), k, pareto_k[which])
    if fit.record.observations is None or len(fit.record.observations.y) != problem.size:
        return LeaveOneOut(None, pareto_k)
    try:
        values = problem.predict_left_out(points, fit.seed_for("loo"), which)
    except Refusal:
        return LeaveOneOut(None, pareto_k)
    pit = _pit(values, fit.record.observations.take(which), np.exp(weights).T, generator(fit.seed_for("ties")))
    return LeaveOneOut(pit, pareto_k)
