"""How widely counts scatter, against what counting alone would give."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from pymodels.base.arrays import Floats, Ints
from pymodels.data.observations import Factor, Observations

_STEPS = 25  # of Newton's method, which needs about six unless a covariate separates the outcomes
_RIDGE = 1e-6  # keeps a step finite where columns are collinear
_LONGEST_STEP = 3.0  # on the scale of the link
_LEAST_VARIANCE = 0.05  # a row that is all but certain tells nothing of the scatter, and one surprise would swamp it


class Scatter(NamedTuple):
    """Pearson's statistic."""

    squares: float
    freedom: float

    @property
    def ratio(self) -> float:
        return self.squares / self.freedom if self.freedom > 0 else 1.0

    @property
    def p_wider(self) -> float:
        return float(special.chdtrc(self.freedom, self.squares)) if self.freedom > 0 else 0.5


def by_dose(data: Observations) -> Observations:
    """With each distinct x as a group, so that only replicates show a scatter, whatever the shape of the curve."""
    if data.x is None:
        return data
    doses, codes = np.unique(data.x, return_inverse=True)
    return replace(data, factors=(*data.factors, Factor(data.x_name, tuple(map(str, doses)), codes)), covariates=())


def _cells(factors: Sequence[Factor], size: int) -> Ints:
    return reduce(Factor.crossed_with, factors).compact().codes if factors else np.zeros(size, np.int64)


def _moments(eta: Floats, data: Observations) -> tuple[Floats, Floats]:
    if data.trials is None:
        return np.exp(eta), np.exp(eta)
    return data.trials * special.expit(eta), data.trials * special.expit(eta) * special.expit(-eta)


def scatter(data: Observations) -> Scatter:
    """Around a mean for each combination of the factors and units, and a slope for each covariate in each group."""
    from scipy.sparse.linalg import spsolve  # slow to import

    size, rows = len(data.y), np.arange(len(data.y))
    cells, groups = _cells([*data.factors, *data.units], size), _cells(data.factors, size)
    slopes = [((one.values - one.values.mean()) / (one.values.std() or 1), groups) for one in data.covariates]
    blocks = [sparse.csr_array((values, (rows, codes))) for values, codes in [(np.ones(size), cells), *slopes]]
    design = sparse.hstack(blocks, format="csr")
    share = (np.bincount(cells, data.y) + 0.5) / np.bincount(cells, data.per_row)
    if data.trials is None:
        eta = np.log(share[cells] * data.per_row)
    else:
        eta = special.logit(share / (1 + 1 / np.bincount(cells, data.trials)))[cells]
    for _ in range(_STEPS):
        mean, variance = _moments(eta, data)
        curvature = design.T @ design.multiply(variance[:, None]) + _RIDGE * sparse.eye_array(design.shape[1])
        step = design @ np.atleast_1d(spsolve(curvature.tocsc(), design.T @ (data.y - mean)))
        eta = eta + step / max(1, abs(step).max() / _LONGEST_STEP)
        if step**2 @ variance < _RIDGE:
            break
    mean, variance = _moments(eta, data)
    tells = variance > _LEAST_VARIANCE
    fitted = len(np.unique(cells[tells])) + len(slopes) * len(np.unique(groups[tells]))
    return Scatter(float(np.sum((data.y - mean)[tells] ** 2 / variance[tells])), float(tells.sum() - fitted))
