"""Reading a fitted curve: y at an x, x at a y, and which of its parameters the data leave open."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pymodels.analysis import estimates, fitting
from pymodels.analysis.records import Fitted, attempt, kept
from pymodels.base.arrays import Floats, spread
from pymodels.base.errors import InputError, Refusal
from pymodels.data.observations import Observations

_QUANTILES = {"2.5%": 0.025, "50%": 0.5, "97.5%": 0.975}
_TAIL = 0.025  # of the draws: fewer than this cannot reach into the interval
_MOST_DRAWS, _MOST_VALUES = 4000, 10_000
_GRID = 300  # points in each stretch of x, between which the curve is taken as straight
_REACH = 1000  # times beyond the measured x, as far as a value is sought
# A parameter is open if the priors supply this share of its precision, or pull its estimate by this many sds.
_PRIORS_SHARE, _PRIORS_PULL = 0.5, 0.4


def _observed(fit: Fitted) -> Observations:
    data = fit.record.observations
    if fit.record.family != "curves" or fit.record.is_users or data is None or data.x is None:
        raise Refusal(
            f"{fit.name} is not a curve (the zoo's, an expression or a curve's file) that was fitted with an x."
        )
    return data


def _numbers(values: object, name: str) -> Floats:
    try:
        found = np.atleast_1d(np.asarray(values, float))
    except TypeError, ValueError:
        found = np.zeros(0)
    if found.ndim > 1 or not 0 < len(found) <= _MOST_VALUES or not np.isfinite(found).all():
        raise InputError(f"{name} must be a number, or a list of up to {_MOST_VALUES:,}, with none missing.")
    return found


def _points(fit: Fitted) -> Floats:
    found = fitting.sampled(fit)
    if not found.diagnostics.converged:
        raise Refusal(found.diagnostics.problem)
    return found.points[spread(len(found.points), _MOST_DRAWS)]


def _row(draws: Floats) -> dict[str, float]:
    """A draw may be infinite, for a value that lies beyond reach."""
    finite = np.isfinite(draws)
    mean = draws[finite].mean() if finite.mean() > 1 - _TAIL else np.nan
    quantiles = np.quantile(draws, list(_QUANTILES.values()), method="nearest")
    return {"mean": mean, **dict(zip(_QUANTILES, quantiles, strict=True))}


def _table(data: Observations, name: str, values: Floats, draws_in: Callable[[int], Floats]) -> pd.DataFrame:
    """`draws_in` gives a condition's draws, a column for each value."""
    rows = [[_row(column) for column in draws_in(group).T] for group in range(max(1, len(data.labels)))]
    index = pd.Index(values, name=name)
    if data.labels:
        index = pd.MultiIndex.from_product([values, data.labels], names=[name, data.group_name])
    return pd.DataFrame([row for of_value in zip(*rows, strict=True) for row in of_value], index)


def predict(fit: Fitted, x: object, noise: bool) -> pd.DataFrame:
    data, values = _observed(fit), _numbers(x, "x")
    if "doses" in fit.problem.model.needs and values.min() < 0:
        raise InputError(f"{fit.name} needs an x that is not negative, not {values.min():g}.")
    points, seed = _points(fit), fit.seed_for("predict") if noise else 0
    return _table(data, "x", values, lambda group: fit.problem.along(points, values, group, seed))


def _grid(x: Floats, may_be_negative: bool) -> Floats:
    """Fine among the measured x, on their own scale and on that of their logs, and ever coarser beyond them."""
    beyond = np.ptp(x) * np.geomspace(1 / _GRID, _REACH, _GRID)
    parts = [np.linspace(x.min(), x.max(), _GRID), x.max() + beyond]
    if x.min() >= 0:
        parts += [np.zeros(1), np.geomspace(x[x > 0].min() / _REACH, x.max(), 3 * _GRID)]
    return np.unique(np.concatenate([*parts, x.min() - beyond] if may_be_negative else parts))


def _crossings(grid: Floats, gaps: Floats, x: Floats) -> tuple[Floats, float]:
    """Where each row of `gaps` passes zero, as near to the measured x as it does; and the share that do so twice there.

    A row that never does gets the infinity on the side where it comes closer.
    """
    left, right, rows = gaps[:, :-1], gaps[:, 1:], np.arange(len(gaps))
    passes = ((left < 0) != (right < 0)) & np.isfinite(left - right)
    outside = np.maximum(0, np.maximum(x.min() - grid[:-1], grid[1:] - x.max()))
    step = np.where(passes, outside, np.inf).argmin(axis=1)
    found = grid[step] + np.diff(grid)[step] * left[rows, step] / (left - right)[rows, step]
    ends = abs(gaps[:, np.searchsorted(grid, [x.min(), x.max()])])
    never = np.where(ends[:, 0] < ends[:, 1], -np.inf, np.inf)
    return np.where(passes.any(axis=1), found, never), float(np.mean(passes[:, outside == 0].sum(axis=1) > 1))


def invert(fit: Fitted, y: object, noise: bool) -> pd.DataFrame:
    data, values, points, model = _observed(fit), _numbers(y, "y"), _points(fit), fit.problem.model
    if noise and model.noise.is_discrete:
        raise Refusal("invert with noise=True is for a measured value. For a proportion or a rate, leave noise out.")
    if model.noise.has_trials and not ((values >= 0) & (values <= 1)).all():
        raise InputError(f"{fit.name} is a probability, so y must lie between 0 and 1, as in 0.5 for half.")
    x = np.asarray(data.x)
    # An expression may have a pole below zero, as K + x in a divisor has.
    grid = _grid(x, x.min() < 0 or not ("doses" in model.needs or model.is_own_curve))

    def draws_in(group: int) -> Floats:
        curves, aims, found = fit.problem.along(points, grid, group), np.tile(values, (len(points), 1)), []
        if noise:  # what the curve is, if a measurement gave y. Every noise is symmetric, and the same at each x
            at = np.array([x.max()])
            curve, measured = (fit.problem.along(points, at, group, seed) for seed in (0, fit.seed_for("invert")))
            aims = aims * curve / measured if model.noise.is_relative else aims + curve - measured
        for value, aim in zip(values, aims.T, strict=True):
            crossings, twice = _crossings(grid, curves - aim[:, None], x)
            if twice > _TAIL:
                raise Refusal(f"{fit.name} passes y = {value:g} more than once among the measured x.")
            found.append(crossings)
        return np.column_stack(found)

    with np.errstate(all="ignore"):
        return _table(data, "y", values, draws_in)


@kept("open_parameters")
def open_parameters(fit: Fitted) -> list[str]:
    """Those whose posterior would change if the priors were raised to a power (Kallioinen et al. 2024).

    The change in a posterior mean is that quantity's covariance with the log prior.
    """
    _observed(fit)
    log_prior = fit.problem.prior_only()(fitting.points(fit), jacobian=False)
    log_prior -= log_prior.mean()
    found = []
    for variable in estimates.variables(fit):
        for label, draws in variable.entries() if variable.name in fit.problem.model.curve_parameters else ():
            values = np.log(draws.ravel()) if draws.min() > 0 else draws.ravel()
            z = (values - values.mean()) / values.std()
            if -np.mean(z**2 * log_prior) > _PRIORS_SHARE or abs(np.mean(z * log_prior)) > _PRIORS_PULL:
                found.append(label)
    return found


def open_notes(fit: Fitted) -> list[str]:
    """Nothing for a result that was saved before this was measured."""
    names = attempt(open_parameters, fit)[0] if fit.can_give("open_parameters") else None
    if not names:
        return []
    return [
        f"The data leave {', '.join(names)} open: the priors shape what is reported, and the truth may lie outside."
    ]
