"""Annealed importance sampling (Neal 2001) from a normal to the posterior, and back from its draws.

A bridge between the two sets of paths gives the integral (Bennett 1976; Crooks 2000). However little the two ends
overlap, long enough paths do. Everything is in white coordinates, where the normal is standard.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pymodels.base.arrays import Floats, Gradient, in_batches, spread
from pymodels.evidence import bridge
from pymodels.evidence.bridge import REPLICATES, Integral
from pymodels.evidence.whitening import Whitening

ROUGH_SE = 0.04  # an error above this is worth more time than the budget,
_MOST_OVERRUN = 8  # up to so many times as much
_MARGIN = 1.3  # times the paths that should just reach an error, so that there are few looks
_TURN = np.pi / 2  # a trajectory of this length takes a standard normal to an independent point
_MOST_LEAPS = 16  # in a trajectory; where steps must be smaller, more temperatures serve better
_ACCEPTANCE = 0.75  # that the pilot aims at
_JITTER = 0.4, 1.2  # each path's step is the common one times so much, so that some get through a narrow neck
_PILOT_PATHS, _PILOT_TEMPERATURES = 32, 12  # each way
_PILOT_SHARE = 0.25  # of the budget, at most
_LONGER = 4  # times the last pilot's temperatures, at most
_SPREAD = 1.5  # the variance of the paths' log weights that is aimed at: many short paths beat a few long ones
_FEWEST_PATHS = 4 * REPLICATES  # each way, for an honest error
_FIRST_SHARE = 0.25  # of the budget, after which the error is first looked at


@dataclass(frozen=True)
class _Schedule:
    temperatures: Floats  # from 0, the normal, to 1, the posterior
    steps: Floats  # of the integrator at each

    @property
    def cost(self) -> int:
        """Of one path, in gradients."""
        return 1 + sum(map(_leaps, self.steps[1:-1]))


def _leaps(step: float) -> int:
    return min(_MOST_LEAPS, int(np.ceil(_TURN / step)))


class _Paths:
    """Points, with the log of the posterior's density over the normal's at each, and its gradient."""

    def __init__(self, gradient: Gradient, fitted: Whitening, white: Floats, rng: np.random.Generator) -> None:
        self._gradient, self._fitted, self._rng = gradient, fitted, rng
        self._constant = fitted.log_volume + white.shape[1] / 2 * np.log(2 * np.pi)
        self.white = white
        self.ratios, self._slopes = self._ratios(white)

    def _ratios(self, white: Floats) -> tuple[Floats, Floats]:
        heights, slopes = self._gradient(self._fitted.points(white))
        slopes = self._fitted.white_slopes(slopes) + white
        slopes[~np.isfinite(slopes).all(axis=1)] = 0
        ratios = heights + np.einsum("ij,ij->i", white, white) / 2 + self._constant
        return np.where(ratios < np.inf, ratios, -np.inf), slopes

    def move(self, temperature: float, step: float) -> float:
        """HMC that follows the normal's part exactly (Shahbaba et al. 2014). Returns the mean acceptance."""
        white, slopes, momenta = self.white, self._slopes, self._rng.normal(size=self.white.shape)
        steps = step * self._rng.uniform(*_JITTER, (len(white), 1))
        cosine, sine, kick = np.cos(steps), np.sin(steps), temperature * steps / 2

        def energy(ratios: Floats) -> Floats:
            return (
                np.einsum("ij,ij->i", white, white) + np.einsum("ij,ij->i", momenta, momenta)
            ) / 2 - temperature * ratios

        before = energy(self.ratios)
        for _ in range(_leaps(step)):
            momenta = momenta + kick * slopes
            white, momenta = cosine * white + sine * momenta, cosine * momenta - sine * white
            ratios, slopes = self._ratios(white)
            momenta += kick * slopes
        chances = np.nan_to_num(np.exp(np.minimum(0, before - energy(ratios))))
        taken = self._rng.random(len(white)) < chances
        self.white[taken], self.ratios[taken], self._slopes[taken] = white[taken], ratios[taken], slopes[taken]
        return float(chances.mean())


def _scatter(values: Floats) -> float:
    """About their sd, unmoved by the few that are wild or impossible."""
    finite = values[np.isfinite(values)]
    return float(np.ptp(np.quantile(finite, [0.16, 0.84])) / 2) if len(finite) else np.inf


def _walk(paths: _Paths, schedule: _Schedule, backwards: bool, adapts: bool = False) -> tuple[Floats, Floats, Floats]:
    """Each path's log weight; and at each temperature, the scatter of the ratios and the step that would suit it."""
    places = np.arange(len(schedule.temperatures))[:: -1 if backwards else 1]
    weights, steps, scatters, change = np.zeros(len(paths.white)), schedule.steps.copy(), np.zeros(len(places)), 1.0
    scatters[places[0]] = _scatter(paths.ratios)
    for last, place in pairwise(places):
        weights += abs(schedule.temperatures[place] - schedule.temperatures[last]) * paths.ratios
        if place != places[-1]:
            acceptance = paths.move(schedule.temperatures[place], min(_TURN, change * schedule.steps[place]))
            change = min(change * np.exp(acceptance - _ACCEPTANCE), _TURN / schedule.steps[place]) if adapts else 1.0
        steps[place] = min(_TURN, change * schedule.steps[place])
        scatters[place] = _scatter(paths.ratios)
    return weights, scatters, steps


def _tuned(start: Callable[[int, bool], _Paths], budget: int) -> tuple[_Schedule, int]:
    """By pilots, which are then thrown away. Temperatures crowd where the ratios scatter. Also what the pilots cost."""
    temperatures = (1 - np.cos(np.linspace(0, np.pi, _PILOT_TEMPERATURES))) / 2
    schedule, spent = _Schedule(temperatures, np.full(len(temperatures), _TURN / 3)), 0
    while True:
        forth, back = (_walk(start(_PILOT_PATHS, way), schedule, way, adapts=True) for way in (False, True))
        spent += 2 * _PILOT_PATHS * schedule.cost
        # For normal log weights, the gap between the two ways equals their variance.
        gap = np.median(back[0]) - np.median(np.where(np.isfinite(forth[0]), forth[0], back[0]))
        variance = max(gap, _scatter(forth[0]) * _scatter(back[0]))
        old, steps = schedule.temperatures, np.sqrt(forth[2] * back[2])
        each = _Schedule(old, steps).cost / len(old)
        affordable = 2 * budget / (2 * _FEWEST_PATHS * each)
        wanted = np.nan_to_num(len(old) * variance / _SPREAD, nan=np.inf)
        next_pilot = 2 * _PILOT_PATHS * each * _LONGER * len(old)
        is_last = wanted <= _LONGER * len(old) or spent + next_pilot > _PILOT_SHARE * budget
        count = int(max(_PILOT_TEMPERATURES / 2, min(wanted, affordable) if is_last else _LONGER * len(old)))
        scatters = np.fmin(forth[1], back[1]) + np.finfo(float).eps
        lengths = np.append(0, np.cumsum(np.diff(old) * np.sqrt(scatters[1:] * scatters[:-1])))
        temperatures = np.interp(np.linspace(0, lengths[-1], count), lengths, old)
        schedule = _Schedule(temperatures, np.interp(temperatures, old, steps))
        if is_last:
            return schedule, spent


def anneal(
    gradient: Gradient,
    fitted: Whitening,
    draws: Floats,
    rng: np.random.Generator,
    target_se: float,
    budget: int,
    may_overrun: bool = True,
) -> Integral:
    """`draws` took no part in the fit. `budget` counts gradients, and is overrun only while the error is rough."""
    d, used = draws.shape[1], rng.permutation(len(draws))

    def paths(which: np.ndarray, backwards: bool) -> _Paths:
        white = fitted.white(draws[which]) if backwards else rng.normal(size=(len(which), d))
        return _Paths(gradient, fitted, white, rng)

    schedule, spent = _tuned(lambda count, backwards: paths(spread(len(draws), count), backwards), budget)
    most = max(_FEWEST_PATHS, (budget - spent) // (2 * schedule.cost))
    count, weights = max(_FEWEST_PATHS, _FIRST_SHARE * most), [np.zeros(0), np.zeros(0)]
    while True:
        starts = np.resize(used, int(count) // REPLICATES * REPLICATES)
        new = starts[len(weights[0]) :]
        for way in (0, 1):
            more = [_walk(paths(new[batch], bool(way)), schedule, bool(way))[0] for batch in in_batches(len(new), d)]
            weights[way] = np.concatenate([weights[way], *more])
        in_order = weights[1][np.argsort(starts, kind="stable")]  # so that batches show how the draws are correlated
        log_value, se, overlap = bridge.between([(in_order, weights[0].reshape(REPLICATES, -1))])
        wanted = count * np.nan_to_num((se / target_se) ** 2, nan=np.inf)
        overruns = may_overrun and not se <= ROUGH_SE
        needed = min(_MOST_OVERRUN * most, _MARGIN * wanted * (target_se / ROUGH_SE) ** 2) if overruns else 0
        more_paths = max(min(most, _MARGIN * wanted), needed)
        if se <= target_se or more_paths < count + REPLICATES:
            return bridge.vouched(
                Integral(log_value, se, spent + 2 * len(starts) * schedule.cost, "annealing"), overlap
            )
        count = more_paths
