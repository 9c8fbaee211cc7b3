"""The check of whether a fitted model fits."""

import numpy as np

from pymodels.api.fit import Fit, remembered
from pymodels.base.arrays import Floats, spread
from pymodels.inference.residuals import LEVEL, Check, check_at

__all__ = ["LEVEL", "Check", "check"]

_CANDIDATES = 200  # draws among which to find a high one


def _peak(fit: Fit) -> tuple[Floats, Floats]:
    """The heaviest mode and its covariance. A posterior with no smooth mode has a high draw stand in for it."""
    modes = fit.record.posterior.modes
    if modes and modes[0].smooth:
        return modes[0].point, modes[0].covariance
    candidates = fit.points[spread(len(fit.points), _CANDIDATES)]
    return candidates[fit.problem.density(candidates).argmax()], np.atleast_2d(np.cov(fit.points.T))


@remembered
def check(fit: Fit) -> Check:
    return check_at(fit.problem, *_peak(fit), fit.seed_for("check"), fit.points)
