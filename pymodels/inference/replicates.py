"""Residuals of the data, beside those of data that the fitted model simulated and was fitted to again.

A model's parameters absorb some of the noise, so its residuals are not noise itself. Refitting every replicate with
Stan would be slow. They are refitted to the model's tangent instead: how each parameter shifts and stretches the
predictions. The data get the same treatment, which makes the comparison exact for linear models with normal noise.
All that is known of the model comes from its `y_rep`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import Refusal
from pymodels.data.observations import Observations
from pymodels.inference.rounding import rounded_like
from pymodels.models.problem import Problem

# The share of the posterior's precision along a direction that the data must supply for it to count as fitted.
# Below that, a prior or a bound holds the parameters, and they cannot absorb a misfit.
_FITTED = 0.3
_SMALL_STEP = 0.05  # in posterior sds; it measures a slope when both simulations share their random numbers
_FEW = 8  # simulations for that: two fix a line, and the others show whether it is one
_NOT_A_LINE = 0.01  # the share of the squared change that a line may leave unexplained
_BROAD_STEP, _TOO_FAR = 0.5, 3.0  # in sds of the noise: the move to aim at, and one that calls for a shorter step
_BROAD_VALUES, _BROAD_COUNTS = 10_000, (200, 2000)  # values to simulate for a broad step, and limits on the sets
_CLEAR_MOVE, _ONLY_NOISE = 4, 1.3  # in errors of simulation: one place's move, and the rms move of the others
_SKEWED = 0.05  # a quantile skewness; lognormal noise of 8% has it
_SCALE_ROUNDS, _LEAST_VARIANCE = 3, 0.2  # a round of refitting shrinks a variance to no less than this share
_HEAVY = 1.12  # how much further out than a normal's the outer 0.5% must lie, as with 12 degrees of freedom or fewer
_SCORES = np.linspace(-3, 3, 25)  # normal scores that a few thousand simulated values can place
_SCORE_BEYOND = 0.7  # past those, the score's rise for each factor of e, as in a t with 2 to 3 degrees of freedom
_EXACT = 1e-5  # of the sd of y; residuals this small are rounding error in data that have no noise
_FEWEST_REPLICATES = 100  # fewer cannot place a 5% tail
_FAR_TAILS = (0.005, 0.995)  # the quantiles at which tails are held against a normal's
_NORMAL_GAP = 1.117  # between the means of a standard normal's two halves, without its outer tenths


@dataclass(frozen=True)
class Tangent:
    """What refitting can do. Each array has a row for each observation."""

    shifts: Floats  # orthonormal columns: the ways in which the predictions can move, in sds of the noise
    linked: Floats  # the change in log sd that comes with each, as when a count's variance follows its mean
    stretches: Floats  # orthonormal columns: the ways in which the log sd can change by itself


@dataclass(frozen=True)
class Residuals:
    values: Floats  # the first row is of the data, and each other row is of a replicate
    tangent: Tangent
    fitted: Floats  # the centre of each prediction, in typical sds of the noise


def cell_starts(data: Observations) -> Ints:
    """Where each run of observations with the same group and x begins."""
    changes = np.diff(data.codes) != 0
    if data.x is not None:
        changes |= np.diff(data.x) != 0
    return np.flatnonzero(np.append(True, changes))


def simulate(problem: Problem, points: Floats, seed: int, which: Ints) -> Floats:
    """Simulated data sets, without those that the program failed to make."""
    values = problem.predict(points, seed, which)
    values = values[~np.isnan(values).all(axis=1)]
    if len(values) < len(points) / 2:
        raise Refusal(f"{problem.model.name} fails to simulate data for most draws from its posterior.")
    return values


def _suits_logs(values: Floats) -> bool:
    """Whether the noise is skewed, and its log much less so."""
    if not (values > 0).all():
        return False
    deciles = np.sort(values, axis=0)[[len(values) // 10, len(values) // 2, -1 - len(values) // 10]]
    plain, logged = (
        np.mean((high + low - 2 * middle) / (high - low)) for low, middle, high in (deciles, np.log(deciles))
    )
    return bool(plain > _SKEWED and abs(logged) < plain / 2)


def _centre_and_width(values: Floats, discrete: bool) -> tuple[Floats, Floats]:
    """The mean and sd of each column. Continuous noise may have neither, so its outer tenths are left out."""
    if discrete:
        return values.mean(axis=0), values.std(axis=0)
    ordered, tenth, half = np.sort(values, axis=0), len(values) // 10, len(values) // 2
    low, high = ordered[tenth:half].mean(axis=0), ordered[-half:-tenth].mean(axis=0)
    return (low + high) / 2, (high - low) / _NORMAL_GAP


def _with_light_tails(noise: Floats, reference: Floats) -> Floats:
    """Normal scores, if the model's noise has heavy tails: a far value that it expects must not sway least squares."""
    low, high = np.quantile(reference, _FAR_TAILS)
    if min(-low, high) < _HEAVY * special.ndtri(_FAR_TAILS[1]):
        return noise
    knots, values = np.arcsinh(np.quantile(reference, special.ndtr(_SCORES))), np.arcsinh(noise)
    beyond = values - np.clip(values, knots[0], knots[-1])
    return np.interp(values, knots, _SCORES) + beyond * _SCORE_BEYOND


def _without_noise(moves: Floats, error: float) -> Floats:
    """Most parameters move only some predictions. Zero the others, if simulation error explains them."""
    slight = abs(moves) < _CLEAR_MOVE * error
    if slight.any() and np.mean(moves[slight] ** 2) < (_ONLY_NOISE * error) ** 2:
        return np.where(slight, 0, moves)
    return moves


@dataclass(frozen=True)
class _Predictions:
    """The model's predictions near one point, at places that may each stand for several observations."""

    draw: Callable[[Floats, int], Floats]  # a step from the point, and a count: always with the same random numbers
    centre: Floats
    width: Floats
    discrete: bool

    def slopes(self, sds: Floats, observations: int) -> Floats:
        """The shift, in widths, and the change in log width for each parameter: 2 by places by parameters."""
        before, columns = self.draw(0 * sds, _FEW), []
        for axis, sd in zip(np.eye(len(sds)), sds, strict=True):
            slope = None if self.discrete else self._exact_slope(before, axis, _SMALL_STEP * sd)
            if slope is None:
                slope = self._broad_slope(axis, sd, observations)
            columns.append(slope)
        return np.nan_to_num(np.stack(columns, axis=-1), posinf=0, neginf=0)

    def _exact_slope(self, before: Floats, axis: Floats, step: float) -> Floats | None:
        """For a parameter that only shifts and stretches the noise, a value's change is a line in that value."""
        after = self.draw(step * axis, _FEW)
        if len(before) != _FEW or len(after) != _FEW:
            return None
        noise, change = (before - self.centre) / self.width, (after - before) / self.width
        centred = noise - noise.mean(axis=0)
        stretch = (centred * change).sum(axis=0) / (centred**2).sum(axis=0)
        shift = (change - stretch * noise).mean(axis=0)
        if not np.sum((change - shift - stretch * noise) ** 2) <= _NOT_A_LINE * np.sum(change**2):
            return None
        return np.array([shift, stretch]) / step

    def _broad_slope(self, axis: Floats, sd: float, observations: int) -> Floats:
        """For any other parameter: a step either way, long enough to stand out from the error of simulation."""
        count = int(np.clip(_BROAD_VALUES // len(self.centre), *_BROAD_COUNTS))
        step = _BROAD_STEP * np.sqrt(observations) * sd
        while step > _BROAD_STEP * sd:
            try:
                low, high = (
                    np.array(_centre_and_width(self.draw(s * axis, count), self.discrete)) for s in (-step, step)
                )
            except Refusal:
                step /= 2
                continue
            moves = (high - low) / self.width
            if abs(moves).max() < _TOO_FAR:
                return np.array([_without_noise(row, np.sqrt(2 / count)) for row in moves]) / (2 * step)
            step /= max(2, np.nan_to_num(abs(moves).max(), nan=0, posinf=0) ** 0.5)
        return np.zeros((2, len(self.centre)))


def tangent(shifts: Floats, stretches: Floats) -> Tangent:
    """From the moves that one posterior sd makes along each of the posterior's independent directions."""
    patterns, sizes, directions = np.linalg.svd(shifts, full_matrices=False)
    fitted = sizes**2 > _FITTED
    carried = stretches @ directions[fitted].T
    alone, amounts, _ = np.linalg.svd(stretches - carried @ directions[fitted], full_matrices=False)
    # A normal observation holds twice the information on its log sd that it holds on its mean, in sds.
    return Tangent(patterns[:, fitted], carried / sizes[fitted], alone[:, 2 * amounts**2 > _FITTED])


def refit(noise: Floats, along: Tangent) -> Floats:
    """The standardised residuals of each row, after least squares has shifted and stretched the predictions."""
    amounts = noise @ along.shifts
    residuals = noise - amounts @ along.shifts.T
    residuals /= np.sqrt(np.maximum(1 + 2 * amounts @ along.linked.T, _LEAST_VARIANCE))
    basis = along.stretches
    for _ in range(_SCALE_ROUNDS if basis.size else 0):
        variance = np.maximum(1 + (residuals**2 - 1) @ basis @ basis.T, _LEAST_VARIANCE)
        residuals /= np.exp(np.log(variance) @ basis @ basis.T / 2)
    return residuals


def residuals(
    problem: Problem, point: Floats, covariance: Floats, data: Observations, which: Ints, simulated: Floats, seed: int
) -> Residuals | None:
    """`simulated` are replicates, made at `point`, of `data`, the observations `which`. None if there is no noise."""
    assert problem.observations is not None
    simulated = simulated[np.isfinite(simulated).all(axis=1)]
    if len(simulated) < _FEWEST_REPLICATES:
        return None
    discrete = bool((simulated == simulated.round()).all())
    logged = not discrete and bool(data.y.min() > 0) and (problem.model.noise.is_logged or _suits_logs(simulated))
    scaled: Callable[[Floats], Floats] = np.log if logged else np.asarray

    starts = cell_starts(data) if problem.cells_are_alike else np.arange(len(which))
    sizes = np.diff(starts, append=len(which))
    centre, width = (np.add.reduceat(part, starts) / sizes for part in _centre_and_width(scaled(simulated), discrete))
    if not (width > 0).any():
        return None
    width[~(width > 0)] = np.inf  # a prediction with no scatter, such as a count that is always 0, has residual 0

    def draw(step: Floats, count: int) -> Floats:
        return scaled(simulate(problem, np.tile(point + step, (count, 1)), seed, which[starts]))

    total, sds = len(problem.observations.y), np.sqrt(np.diag(covariance))
    variances, axes = np.linalg.eigh(covariance / np.outer(sds, sds))
    variances = np.maximum(variances, 1e-12)
    sds_given_others = sds / np.sqrt(axes**2 @ (1 / variances))
    slopes = _Predictions(draw, centre, width, discrete).slopes(sds_given_others, total)
    moves = np.repeat(slopes, sizes, axis=1) @ (sds[:, None] * axes * np.sqrt(variances))
    along = tangent(*(moves * np.sqrt(total / len(which))))

    centre, width = np.repeat(centre, sizes), np.repeat(width, sizes)
    if not discrete and np.std(scaled(data.y) - centre) < _EXACT * np.std(scaled(data.y)):
        return None
    recorded = simulated if discrete else rounded_like(simulated, data.y)
    noise = (scaled(np.vstack([data.y, recorded])) - centre) / width
    if not discrete:
        noise = _with_light_tails(noise, (scaled(simulated) - centre) / width)
    return Residuals(refit(noise, along), along, centre / np.median(width))
