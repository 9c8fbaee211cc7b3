"""Predictive checks as numbers."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from pymodels import predictive
from pymodels.arrays import Floats, Ints, generator
from pymodels.fit import Fit, remembered
from pymodels.observations import Observations

LEVEL = 0.05  # the test fails this share of true models
BAND = 0.8
_DEGREE, _PERMUTATIONS, _REPLICATES, _MOST_DIRECTIONS = 4, 999, 100, 12


@dataclass(frozen=True)
class Check:
    """`outside` maps each band's probability to the share of points outside it.

    `p_value` tests whether the misses of the 80% band depend on x, or on the group. It is NaN if there is neither,
    or if the model has already fitted every pattern that the test looks for.
    """

    levels: tuple[float, ...]
    shares: tuple[float, ...]
    p_value: float
    against: str
    points: int

    @property
    def outside(self) -> dict[float, float]:
        return dict(zip(self.levels, self.shares, strict=True))

    @property
    def passed(self) -> bool:
        return not self.p_value <= LEVEL

    def __str__(self) -> str:
        shares = ", ".join(f"{share:.0%} outside the {level:.0%} band" for level, share in self.outside.items())
        test = (
            f" {'No sign that the' if self.passed else 'The'} misses depend on {self.against} (p = {self.p_value:.2g})."
        )
        return f"Of {self.points:,} points: {shares}." + test * (self.p_value >= 0)


def _span(columns: Floats, least: float) -> Floats:
    vectors, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, sizes > least]


def patterns(data: Observations) -> Floats:
    """Orthonormal columns: smooth trends in the rank of x, or contrasts between the groups."""
    if data.x is not None:
        columns = np.polynomial.legendre.legvander(2 * stats.rankdata(data.x) / (len(data.x) + 1) - 1, _DEGREE)
    else:
        columns = np.eye(data.codes.max() + 1)[data.codes]
    return _span(columns - columns.mean(axis=0), 1e-8)


def dependence(misses: Floats, basis: Floats, fitted: tuple[Floats, Floats], rng: np.random.Generator) -> float:
    """A permutation p-value for the misses (-1 below, 0, 1 above): do their side or their rate follow the patterns?

    Fitting removes the misses' trend along the directions in which the parameters move the predictions' centre
    and width. Those directions are left out, or the test would fail true models far less often than it says.
    """
    terms = []
    for scores, directions in zip((misses, abs(misses)), fitted, strict=True):
        taken = _span(np.column_stack([np.ones(len(misses)), directions]), 0.25)
        free = _span(basis - taken @ (taken.T @ basis), 0.3)
        if free.size and scores.std():
            terms.append(((scores - scores.mean()) / scores.std(), free))
    if not terms:
        return np.nan
    orders = rng.permuted(np.tile(np.arange(len(misses)), (_PERMUTATIONS + 1, 1)), axis=1)
    orders[0] = np.arange(len(misses))
    statistic = np.sum([((scores[orders] @ free) ** 2).sum(axis=1) for scores, free in terms], axis=0).round(9)
    ties = rng.integers((statistic == statistic[0]).sum()) + 1
    return float(((statistic > statistic[0]).sum() + ties) / len(statistic))


def _fitted_directions(fit: Fit, data: Observations, which: Ints) -> tuple[Floats, Floats]:
    """How one posterior sd along each principal axis moves the predictions, simulated with the same random numbers."""
    points, seed = fit.points, fit.seed_for("directions")
    scale = points.std(axis=0)
    values, vectors = np.linalg.eigh(np.atleast_2d(np.corrcoef(points.T)))
    steps = (scale[:, None] * vectors * np.sqrt(abs(values))).T[-_MOST_DIRECTIONS:]
    centre = np.median(points, axis=0)
    cell = np.unique(data.codes if data.x is None else data.x, return_inverse=True)[1]

    def pooled(values: Floats) -> Floats:
        return (np.bincount(cell, values) / np.bincount(cell))[cell]

    def simulate(point: Floats) -> tuple[Floats, Floats]:
        y = fit.problem.predict(np.tile(point, (_REPLICATES, 1)), seed, which)
        low, high = np.sort(y, axis=0).reshape(10, -1, y.shape[1])[[[1, 2, 3, 4], [5, 6, 7, 8]]].mean(axis=(1, 2))
        return pooled(low + high) / 2, pooled(high - low) / 1.1  # trimmed, and for normal noise the mean and the sd

    middle, width = simulate(centre)
    moved = np.array([simulate(centre + step) for step in steps])
    shifts, stretches = ((moved[:, 0] - middle) / width).T, (2**0.5 * (moved[:, 1] / width - 1)).T
    return np.nan_to_num(shifts, posinf=0, neginf=0), np.nan_to_num(stretches, posinf=0, neginf=0)


@remembered
def check(fit: Fit) -> Check:
    simulated = predictive.simulated(fit, "posterior", predictive.LEVELS)
    data, pit = predictive.observed(fit).take(simulated.which), simulated.pit
    shares = tuple(float(np.mean(abs(pit - 0.5) > level / 2)) for level in predictive.LEVELS)
    p_value, basis = np.nan, patterns(data)
    if basis.size:
        misses = np.sign(pit - 0.5) * (abs(pit - 0.5) > BAND / 2)
        p_value = dependence(
            misses, basis, _fitted_directions(fit, data, simulated.which), generator(fit.seed_for("check"))
        )
    return Check(predictive.LEVELS, shares, p_value, data.group_name if data.x is None else data.x_name, len(pit))
