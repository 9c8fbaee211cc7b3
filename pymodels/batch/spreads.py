"""What the levels of a screen say about each other's noise: a prior for variances, learnt by maximum likelihood.

A cell is one group of one level. Its variance is a typical value, which may depend on the group and on the level's
mean, divided by two gamma variables of mean 1: one for the level, as in Smyth (2004), and one for the cell. The cell's
is integrated in closed form and the level's on a grid. A learnt share of the levels is erratic, and follows no other.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, special

from pymodels.base.arrays import Floats, Ints

_ERRATIC_SHAPE = 0.5  # worth one degree of freedom, so that such a level is judged by its own spread
_ERRATIC_COUNTS = (0.25, 10.0)  # made-up erratic and ordinary levels, which keep the share above zero
_SCATTER_BOUNDS = (0.03, 3.0)  # of a gamma variable's sd: from as good as none to as good as no sharing
_CELL_SCATTER_COST = 1.0  # log units for each unit of variance: a level's groups are alike until the data disagree
_LEVELS_FOR_A_RATIO = 5  # a group that fewer levels have gets no typical variance of its own
_LEVELS_FOR_A_TERM = 10  # of the trend
_HIGHEST_DEGREE = 3
_AGREEMENT = 0.5  # the rank correlation of two groups' means over the levels, above which levels have baselines
_LEVEL_MARGIN, _CELL_MARGIN, _PAIR_MARGIN = (
    0.5,
    0.25,
    1.0,
)  # standard errors added to the learnt scatters; set by simulation
_CELL_ALLOWANCE = 1.25  # for cells whose scatter has another form than gamma, such as lognormal; set by simulation
_ALONE = 0.01  # the share of what was learnt that a screen of one level keeps, so that its prior is proper
_FITTING_NODES = np.arange(-7.2, 4.1, 0.8)  # in posterior sds of the level's log precision
_CENTRING_STEPS = 5


@dataclass(frozen=True)
class Spreads:
    """Each array has a row for each level and a column for each cell. A cell that is absent has no `df`."""

    squares: Floats  # the sum of squared residuals
    df: Floats
    group: Ints  # numbers the groups across the levels; -1 for a group that is not the same thing in other levels
    covariate: Floats | None = None  # one for each level, on which its variance may depend
    reuse: float = 1.0  # how many levels each observation is part of

    @property
    def has_several_cells(self) -> bool:
        """Otherwise the scatter of cells cannot be told from that of levels."""
        return bool(((self.df > 0).sum(axis=1) > 1).any())


@dataclass(frozen=True)
class NoisePrior:
    typical: Floats  # the variance of each cell, before its own residuals are seen
    level_shape: float  # of the gamma variables: half the degrees of freedom that the prior is worth
    cell_shape: float
    erratic_share: float
    erratic_shape: float = _ERRATIC_SHAPE


@dataclass(frozen=True)
class Grid:
    """The posterior of each level's precision, relative to the typical one. Ordinary nodes precede erratic ones."""

    precision: Floats  # levels by nodes
    weight: Floats
    log_likelihood: Floats  # of each level's residuals


def _nodes(shape: float, cell_shape: float, halves: Floats, scaled: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """Log precisions around each level's posterior mode, and the prior's log mass at each."""
    total = shape + halves.sum(axis=1, keepdims=True)
    mode = total / (shape + scaled.sum(axis=1, keepdims=True))
    for _ in range(_CENTRING_STEPS):
        cell_precision = (cell_shape + halves) / (cell_shape + mode * scaled)
        mode = total / (shape + (cell_precision * scaled).sum(axis=1, keepdims=True))
    sd = (shape + (halves * cell_shape / (cell_shape + halves + 1)).sum(axis=1, keepdims=True)) ** -0.5
    logs = np.log(mode) + sd * steps
    log_density = shape * (np.log(shape) + logs - np.exp(logs)) - special.gammaln(shape)
    return logs, log_density + np.log(sd * (steps[1] - steps[0]))


def posterior(spreads: Spreads, prior: NoisePrior, steps: Floats) -> Grid:
    halves, scaled, shape = spreads.df / 2, spreads.squares / (2 * prior.typical), prior.cell_shape
    ordinary, ordinary_mass = _nodes(prior.level_shape, shape, halves, scaled, steps)
    erratic, erratic_mass = _nodes(prior.erratic_shape, shape, halves, scaled, steps)
    logs = np.hstack([ordinary, erratic])
    precision = np.exp(logs)
    joint = np.hstack([ordinary_mass + np.log1p(-prior.erratic_share), erratic_mass + np.log(prior.erratic_share)])
    joint += halves.sum(axis=1, keepdims=True) * logs
    for half, square in zip(halves.T, scaled.T, strict=True):
        joint -= (shape + half[:, None]) * np.log1p(precision * square[:, None] / shape)
    constant = special.gammaln(shape + halves) - special.gammaln(shape) - halves * np.log(shape * prior.typical)
    top = joint.max(axis=1, keepdims=True)
    weight = np.exp(joint - top)
    total = weight.sum(axis=1, keepdims=True)
    return Grid(precision, weight / total, (top + np.log(total))[:, 0] + constant.sum(axis=1))


def _trend(spreads: Spreads) -> tuple[Floats, Floats]:
    """Orthogonal polynomials of the covariate, as many as BIC keeps, and a first guess at their coefficients."""
    logs = np.log(spreads.squares.sum(axis=1) / spreads.df.sum(axis=1))
    count = len(logs)
    powers = np.ones((count, 1))
    if spreads.covariate is not None:
        degree = min(_HIGHEST_DEGREE, count // _LEVELS_FOR_A_TERM, len(np.unique(spreads.covariate)) - 1)
        powers = np.vander(spreads.covariate - spreads.covariate.mean(), degree + 1, increasing=True)
    basis = np.linalg.qr(powers)[0] * np.sqrt(count)
    coefficients = logs @ basis / count
    unexplained = np.maximum(np.mean(logs**2) - np.cumsum(coefficients**2), np.finfo(float).tiny)
    terms = 1 + int(np.argmin(count * np.log(unexplained) + np.log(count) * np.arange(len(coefficients))))
    return basis[:, :terms], coefficients[:terms]


def baselines(means: Floats, present: np.ndarray) -> Floats | None:
    """A covariate for the trend, from each level's means. There is none unless the levels differ in baseline, for
    otherwise a mean holds only the noise and the effect under test."""
    if not pd.DataFrame(means[:, :2]).corr("spearman").iloc[0, 1] > _AGREEMENT:
        return None
    overall = np.average(means, axis=1, weights=present)
    return np.log(overall) if (overall > 0).all() else pd.Series(overall).rank(pct=True).to_numpy()


def _ratio_places(spreads: Spreads) -> Ints:
    """For each cell, which of the learnt ratios applies. Place 0 is the reference, whose ratio is 1."""
    named = (spreads.group >= 0) & (spreads.df > 0)
    groups, counts = np.unique(spreads.group[named], return_counts=True)
    common = groups[counts >= _LEVELS_FOR_A_RATIO]
    return np.where(np.isin(spreads.group, common), np.searchsorted(common, spreads.group), 0)


def _scores(spreads: Spreads, prior: NoisePrior, grid: Grid) -> tuple[Floats, float, float, float]:
    """The log likelihood's derivatives by each cell's log typical variance, the two shapes and the share's logit."""
    halves, level, cell = spreads.df / 2, prior.level_shape, prior.cell_shape
    by_typical = np.empty_like(halves)
    by_cell = np.sum(special.digamma(cell + halves) - special.digamma(cell) - halves / cell)
    for place, scaled in enumerate((spreads.squares / (2 * cell * prior.typical)).T):
        excess = grid.precision * scaled[:, None]
        pull = (cell + halves[:, place]) * (grid.weight * excess / (1 + excess)).sum(axis=1)
        by_typical[:, place] = pull - halves[:, place]
        by_cell += pull.sum() / cell - np.sum(grid.weight * np.log1p(excess))
    weight, precision = np.hsplit(grid.weight, 2)[0], np.hsplit(grid.precision, 2)[0]
    by_level = np.sum(weight * (np.log(level) + 1 - special.digamma(level) + np.log(precision) - precision))
    return by_typical, by_level, by_cell, len(halves) * (1 - prior.erratic_share) - weight.sum()


def _widened(spreads: Spreads, prior: NoisePrior, terms: int, has_ratios: bool) -> NoisePrior:
    """Allow for the error of what was learnt, which matters when levels are few. The errors are those of a normal
    model for log variances, in which a variance on d degrees of freedom has a sampling variance of 2 / d."""
    level, cell = 1 / prior.level_shape, 1 / prior.cell_shape
    of_cells = spreads.df / (2 + cell * spreads.df)  # the information in each
    if spreads.reuse > 1:  # pairs of a few groups, which say little about how far the groups' spreads scatter
        imbalance = (spreads.df.max() + 1) / (spreads.df[spreads.df > 0].min() + 1)  # makes unequal spreads matter
        level += spreads.reuse / of_cells.sum()
        cell += _PAIR_MARGIN * imbalance * np.sqrt(2 * spreads.reuse / np.sum(of_cells**2))
    else:
        of_levels = 1 / (level + 1 / of_cells.sum(axis=1))
        from_others = max(1 - 1 / len(of_levels), _ALONE)  # a level's own residuals must not count twice
        level += (terms / of_levels.sum() + _LEVEL_MARGIN * np.sqrt(2 / np.sum(of_levels**2))) / from_others
        if spreads.has_several_cells:
            within = of_cells * (1 - of_cells / of_cells.sum(axis=1, keepdims=True))  # once the level's own is known
            cell = _CELL_ALLOWANCE * cell + _CELL_MARGIN / np.sqrt(np.sum(within**2))
            if has_ratios:
                cell += (spreads.df.shape[1] - 1) / within.sum()
    return NoisePrior(prior.typical, 1 / level, 1 / cell, prior.erratic_share, min(_ERRATIC_SHAPE, 1 / level))


def learn(spreads: Spreads) -> tuple[NoisePrior, float]:
    """The prior, and the log likelihood of the residuals under it. Every level must have some spread."""
    basis, coefficients = _trend(spreads)
    places, terms = _ratio_places(spreads), len(coefficients)
    ratios = int(places.max())
    cost = _CELL_SCATTER_COST if spreads.reuse == 1 else 0
    made_up_erratic, made_up_ordinary = _ERRATIC_COUNTS

    def unpack(point: Floats) -> NoisePrior:
        level_sd, cell_sd, logit = point[:3]
        log_typical = (basis @ point[3 : 3 + terms])[:, None] + np.append(0, point[3 + terms :])[places]
        return NoisePrior(np.exp(log_typical), level_sd**-2, cell_sd**-2, special.expit(logit))

    def loss(point: Floats) -> tuple[float, Floats]:
        prior, (level_sd, cell_sd) = unpack(point), point[:2]
        grid, share = posterior(spreads, prior, _FITTING_NODES), prior.erratic_share
        by_typical, by_level, by_cell, by_logit = _scores(spreads, prior, grid)
        penalty = made_up_erratic * np.log(share) + made_up_ordinary * np.log1p(-share)
        penalty -= cost * cell_sd**2
        gradient = [
            -2 * by_level / level_sd**3,
            -2 * by_cell / cell_sd**3 - 2 * spreads.reuse * cost * cell_sd,
            by_logit + spreads.reuse * (made_up_erratic * (1 - share) - made_up_ordinary * share),
            *by_typical.sum(axis=1) @ basis,
            *np.bincount(places.ravel(), by_typical.ravel())[1:],
        ]
        return -(grid.log_likelihood.sum() + spreads.reuse * penalty) / len(basis), -np.array(gradient) / len(basis)

    least = _SCATTER_BOUNDS[0]
    reach = 50  # log units from the first guess, which keeps a trial step from overflowing
    has_scatter = (spreads.reuse == 1, spreads.has_several_cells or spreads.reuse > 1)  # of levels, and of cells
    start = np.array([*(0.6 if free else least for free in has_scatter), -4, *coefficients, *np.zeros(ratios)])
    bounds = [*(_SCATTER_BOUNDS if free else (least, least) for free in has_scatter), (-12, 0)]
    bounds += [(value - reach, value + reach) for value in start[3:]]
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"gtol": 1e-4})
    return _widened(spreads, unpack(found.x), terms, ratios > 0), -found.fun * len(basis)


def single_cell_p(prior: NoisePrior, estimate: Floats, squares: Floats, df: Floats) -> Floats:
    """Two-sided p-values of estimates that have the variance of their level's only cell. With no cell scatter to
    integrate, this is a mixture of two moderated t-tests. Levels are on the last axis."""
    typical, tails, log_weights = prior.typical[:, 0], [], []
    for shape, share in ((prior.level_shape, 1 - prior.erratic_share), (prior.erratic_shape, prior.erratic_share)):
        new_shape, rate = shape + df / 2, shape + squares / (2 * typical)
        tails.append(2 * special.stdtr(2 * new_shape, -abs(estimate) * np.sqrt(new_shape / (rate * typical))))
        constant = np.log(share) + shape * np.log(shape) - special.gammaln(shape) + special.gammaln(new_shape)
        log_weights.append(constant - new_shape * np.log(rate))
    return (special.softmax(log_weights, axis=0) * tails).sum(axis=0)
