"""A change of variables under which a density with one smooth mode is nearly a standard normal.

It undoes funnels, such as that of a mean and its sd, bent ridges, and the skew of each axis. It only shapes a proposal
for importance sampling, so a poor one costs time and no accuracy.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pymodels.base.arrays import Floats, Gradient, LogDensity, in_batches
from pymodels.evidence.modes import Mode

_PROBE = 0.1  # sds, across which the third derivatives are about constant
_REACH = 6.0  # sds. What holds at the mode is carried no further than this, so the far tails stay within reach
_STEPS = np.sinh(np.linspace(-4.5, 4.5, 41))  # in sds at the mode: fine near it, and out to 45 for exponential tails
_KNOTS, _SPACING = np.linspace(-4, 4, 33, retstep=True)  # normal scores; beyond them an axis goes straight on
# One knot then crosses the whole scan. A valley's own slope can be so large that the other knots round to one point.
_STEEPEST = _STEPS[-1] / _SPACING
_DEEPEST, _RAREST = 300.0, 1e-14  # log units below a line's peak, and a share of its mass, that rounding still shows


def standard_normal(scores: Floats) -> Floats:
    """The log density that a warp aims at."""
    return -0.5 * (np.einsum("...i,...i", scores, scores) + scores.shape[-1] * np.log(2 * np.pi))


def _third_derivatives(gradient: Gradient, point: Floats, factor: Floats) -> Floats:
    """Along the columns of `factor`, from second differences of the gradient along each pair of them."""
    d = len(point)
    first, second = np.triu_indices(d)
    steps = _PROBE * (factor.T[first] + factor.T[second])
    slopes = gradient(point + np.concatenate([steps, -steps, np.zeros((1, d))]))[1] @ factor
    of_pairs = np.empty((d, d, d))
    of_pairs[first, second] = of_pairs[second, first] = (slopes[:-1].reshape(2, -1, d) - slopes[-1]).sum(axis=0)
    of_each = of_pairs[range(d), range(d)] / 4
    return (of_pairs - of_each[:, None] - of_each) / (2 * _PROBE**2)


@dataclass(frozen=True)
class _Straightening:
    """Each axis is widened and moved by those before it. That removes every cubic term but each axis's own."""

    centre: Floats
    factor: Floats
    widenings: Floats  # of the log width of the second axis, for each step along the first
    bends: Floats  # of each axis, for the product of each pair

    @classmethod
    def at(cls, gradient: Gradient, mode: Mode) -> _Straightening:
        d, plain = len(mode.point), np.linalg.cholesky(mode.covariance)
        cubic, whitening = _third_derivatives(gradient, mode.point, plain), np.linalg.inv(plain)
        # The coordinates that change the others' widths most, as a sigma does, come first.
        order = np.argsort(-abs(np.einsum("ikk->i", cubic) @ whitening) * np.sqrt(np.diag(mode.covariance)))
        factor = np.empty((d, d))
        factor[order] = np.linalg.cholesky(mode.covariance[np.ix_(order, order)])
        turn = whitening @ factor
        for _ in range(3):
            cubic = np.tensordot(cubic, turn, (0, 0))
        before = np.arange(d)[:, None] < np.arange(d)
        bends = (cubic * before[:, None] * before).reshape(-1, d)
        return cls(mode.point, factor, np.einsum("ikk->ik", cubic) * before / 2, bends / 2)

    def __call__(self, scores: Floats) -> tuple[Floats, Floats]:
        near = _REACH * np.tanh(scores / _REACH)
        log_widths = near @ self.widenings
        batches = (near[rows] for rows in in_batches(len(near), len(self.bends)))
        moves = np.vstack([np.einsum("ni,nj->nij", part, part).reshape(len(part), -1) @ self.bends for part in batches])
        points = self.centre + (np.exp(log_widths) * scores + moves) @ self.factor.T
        return points, log_widths.sum(axis=1) + np.linalg.slogdet(self.factor)[1]

    def undone(self, points: Floats) -> Floats:
        scores = np.linalg.solve(self.factor, (points - self.centre).T).T
        near, bends = np.zeros_like(scores), self.bends.reshape(*self.factor.shape, -1)
        for axis in range(len(self.centre)):
            moves = np.einsum("ni,ni->n", near @ np.ascontiguousarray(bends[..., axis]), near)
            scores[:, axis] = (scores[:, axis] - moves) / np.exp(near @ self.widenings[:, axis])
            near[:, axis] = _REACH * np.tanh(scores[:, axis] / _REACH)
        return scores


@dataclass(frozen=True)
class _Unskewing:
    """For each axis, the quantiles of the density along it at the knots, and their slopes, which are linear between."""

    quantiles: Floats
    slopes: Floats

    @classmethod
    def of(cls, log_density: LogDensity, d: int) -> _Unskewing:
        heights = log_density((_STEPS[:, None] * np.eye(d)[:, None]).reshape(-1, d)).reshape(d, -1)
        heights = np.fmax(heights - heights.max(axis=1, keepdims=True), -_DEEPEST)
        higher = np.maximum(heights[:, 1:], heights[:, :-1])
        below = np.cumsum(np.exp(higher) * special.exprel(-abs(np.diff(heights))) * np.diff(_STEPS), axis=1)
        scores = special.ndtri(np.clip(below[:, :-1] / below[:, -1:], _RAREST, 1 - _RAREST))
        log_slopes = standard_normal(scores[..., None]) - heights[:, 1:-1] + np.log(below[:, -1:])
        slopes = np.exp([np.interp(_KNOTS, *line) for line in zip(scores, log_slopes, strict=True)])
        slopes = np.minimum(slopes, _STEEPEST)
        rises = _SPACING * (np.cumsum(slopes, axis=1) - slopes / 2)
        medians = np.array([np.interp([0], line, _STEPS[1:-1]) for line in scores])
        return cls(medians + rises - rises[:, [len(_KNOTS) // 2]], slopes)

    def __call__(self, scores: Floats) -> tuple[Floats, Floats]:
        inside = np.clip(scores, _KNOTS[0], _KNOTS[-1])
        knot = np.minimum(((inside - _KNOTS[0]) / _SPACING).astype(np.int64), len(_KNOTS) - 2)
        past, place = inside - _KNOTS[knot], knot + len(_KNOTS) * np.arange(scores.shape[1])
        first = self.slopes.take(place)
        slopes = first + (self.slopes.take(place + 1) - first) * past / _SPACING
        values = self.quantiles.take(place) + (first + slopes) / 2 * past + slopes * (scores - inside)
        return values, np.log(slopes).sum(axis=1)

    def undone(self, values: Floats) -> Floats:
        inside = np.clip(values, self.quantiles[:, 0], self.quantiles[:, -1])
        knot = np.column_stack([np.searchsorted(*line) for line in zip(self.quantiles[:, 1:-1], inside.T, strict=True)])
        place = knot + len(_KNOTS) * np.arange(values.shape[1])
        first, rise = self.slopes.take(place), inside - self.quantiles.take(place)
        slopes = np.sqrt(first**2 + 2 * rise * (self.slopes.take(place + 1) - first) / _SPACING)
        return _KNOTS[knot] + 2 * rise / (first + slopes) + (values - inside) / slopes


@dataclass(frozen=True)
class Warp:
    straight: _Straightening
    even: _Unskewing

    def __call__(self, scores: Floats) -> tuple[Floats, Floats]:
        """The density's own points for these normal scores, and the log of the Jacobian."""
        between, of_axes = self.even(scores)
        points, of_rest = self.straight(between)
        return points, of_axes + of_rest

    def scores_of(self, points: Floats) -> Floats:
        return self.even.undone(self.straight.undone(points))


def around(log_density: LogDensity, gradient: Gradient, mode: Mode) -> Warp | None:
    """None unless the density is smooth there."""
    if not mode.smooth:
        return None

    def straightened(scores: Floats) -> Floats:
        points, log_jacobian = straight(scores)
        return log_density(points) + log_jacobian

    with np.errstate(all="ignore"):
        try:
            straight = _Straightening.at(gradient, mode)
        except np.linalg.LinAlgError:  # a ridge so narrow that rounding hides its width
            return None
        even = _Unskewing.of(straightened, len(mode.point))
    return Warp(straight, even) if np.isfinite(straight.bends).all() and np.isfinite(even.quantiles).all() else None
