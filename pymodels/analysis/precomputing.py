"""Everything that a report needs from the compiled programs. Once it is computed, they are no longer needed."""

from pymodels.analysis import checks, curves, estimates, exports, predictive, ranking, scores, sensitivity
from pymodels.analysis.records import Compared, Fitted, attempt
from pymodels.engine import jobs


def _of_fit(fit: Fitted) -> None:
    for compute in (
        scores.fingerprint,
        scores.evidence,
        scores.laplace,
        scores.maximum_likelihood,
        estimates.variables,
        curves.open_notes,
        exports.exported,
        checks.check,
        predictive.leave_one_out,
    ):
        attempt(compute, fit)
    attempt(predictive.simulated, fit, "posterior", predictive.LEVELS)
    for condition in predictive.conditions(fit):
        attempt(predictive.curve, fit, "posterior", predictive.LEVELS, None, *condition)
    if fit.record.terms is not None:
        attempt(predictive.fitted_means, fit)
    elif fit.record.family == "curves" and fit.can_give("mean_curves"):
        attempt(predictive.mean_curves, fit)
    elif fit.record.observations and fit.record.observations.shape == "sample" and fit.can_give("histogram"):
        attempt(predictive.histogram, fit)


def compute_all(compared: Compared) -> None:
    with jobs.job():
        ranking.table(compared)
        jobs.parallel(_of_fit, compared.detailed.values())
        attempt(sensitivity.of, compared)
