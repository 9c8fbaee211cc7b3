"""The check of whether a fitted model fits."""

import numpy as np

from pymodels.analysis.fitting import points, sampled
from pymodels.analysis.records import Fitted, kept
from pymodels.base.arrays import Floats, spread
from pymodels.base.errors import Refusal
from pymodels.inference import linear_check
from pymodels.inference.residuals import MOST_PARAMETERS, Check, check_at
from pymodels.models.formulas.collapsed import Collapsed
from pymodels.models.formulas.counted import Counted

_CANDIDATES = 200  # draws among which to find a high one


def _peak(fit: Fitted) -> tuple[Floats, Floats]:
    """The heaviest mode and its covariance. A posterior with no smooth mode has a high draw stand in for it."""
    modes = sampled(fit).modes
    if modes and modes[0].smooth:
        return modes[0].point, modes[0].covariance
    candidates = points(fit)[spread(len(points(fit)), _CANDIDATES)]
    peak = candidates[fit.problem.density(candidates).argmax()]
    if len(peak) > MOST_PARAMETERS:  # the residuals are not tested, and nothing else needs a covariance
        return peak, np.empty((0, 0))
    return peak, np.atleast_2d(np.cov(points(fit).T))


@kept("check")
def check(fit: Fitted) -> Check:
    if reason := fit.problem.nothing_to_check:
        raise Refusal(reason)
    if isinstance(fit.problem, Collapsed | Counted):
        return linear_check.check(fit.problem, points(fit), fit.seed_for("check"))
    return check_at(fit.problem, *_peak(fit), fit.seed_for("check"), points(fit))
