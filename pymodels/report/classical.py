"""The classical tests that a reader will look for beside the Bayes factor."""

import warnings

import pandas as pd
from scipy import stats

from pymodels.analysis import wording
from pymodels.data.observations import Observations

MEANING = (
    "A p-value is the probability of a statistic at least this extreme if the means were equal and the test's"
    " assumptions held. It is not the probability that they are equal, and a large one is not evidence that they are."
)


def apply_to(data: Observations) -> bool:
    """They take rows as independent measurements, and know of one factor at most."""
    is_counted = data.trials is not None or data.offset is not None or set(data.y.tolist()) <= {0, 1}
    is_plain = not (is_counted or data.y_labels or data.has_limits)
    return is_plain and not data.units and not data.covariates and len(data.factors) <= 1


def _p_value(p: float) -> str:
    return wording.number(p) if p else "< 1e-300"


def tests(data: Observations) -> pd.DataFrame:
    groups = data.by_group()
    with warnings.catch_warnings(action="ignore"):
        if len(groups) == 1:
            results = {
                "Paired t-test" if data.paired else "One-sample t-test": stats.ttest_1samp(data.y, data.null_value)
            }
        elif len(groups) == 2:
            kinds = {"Student's t-test": True, "Welch's t-test": False}
            results = {name: stats.ttest_ind(*groups[::-1], equal_var=equal) for name, equal in kinds.items()}
        else:
            kinds = {"One-way ANOVA": True, "Welch's ANOVA": False}
            results = {name: stats.f_oneway(*groups, equal_var=equal) for name, equal in kinds.items()}
    rows = {name: (wording.number(result.statistic), _p_value(result.pvalue)) for name, result in results.items()}
    return pd.DataFrame.from_dict(rows, "index", columns=["F" if len(groups) > 2 else "t", "p-value"])
