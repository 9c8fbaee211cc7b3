"""Everything that a report needs from the compiled programs. Once it is computed, they are no longer needed."""

from pymodels.analysis import predictive
from pymodels.api.comparison import Comparison
from pymodels.api.fit import Fit, attempt
from pymodels.engine import jobs


def _of_fit(fit: Fit) -> None:
    for compute in (fit.fingerprint, fit.evidence, fit.laplace, fit.variables, fit.mle, fit.check):
        attempt(compute)
    attempt(predictive.simulated, fit, "posterior", predictive.LEVELS)
    attempt(predictive.leave_one_out, fit)
    attempt(predictive.curve, fit, "posterior", predictive.LEVELS, None)


def compute_all(result: Comparison) -> None:
    with jobs.job():
        result.table  # noqa: B018
        jobs.parallel(_of_fit, result.fits.values())
        attempt(result.sensitivity)
