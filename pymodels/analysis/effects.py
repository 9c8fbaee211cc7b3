"""The Bayes factor for an effect, averaged over the models that differ in other ways."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from pymodels.base.arrays import Floats
from pymodels.data.observations import Observations

COLUMNS = ("log_bf", "log_bf_se", "probability")


def average(log_z: Floats, se: Floats, log_odds: Floats, has_effect: np.ndarray) -> tuple[float, float, float]:
    """The log Bayes factor of the models with the effect against those without, its error, and the probability.

    The effect's prior odds are those of the average model on each side, so the number of models on a side does not
    count. All three are NaN if a model has no evidence: leaving it out would tilt the answer.
    """
    if not np.isfinite(log_z).all():
        return np.nan, np.nan, np.nan
    log_evidences, log_weights, variance = [], [], 0.0
    for side in (has_effect, ~has_effect):
        weighted = log_z[side] + special.log_softmax(log_odds[side])
        log_evidences.append(np.logaddexp.reduce(weighted))
        log_weights.append(np.logaddexp.reduce(log_odds[side]) - np.log(side.sum()))
        variance += np.sum((special.softmax(weighted) * se[side]) ** 2)
    log_bf = float(log_evidences[0] - log_evidences[1])
    return log_bf, float(np.sqrt(variance)), float(special.expit(log_bf + log_weights[0] - log_weights[1]))


def term(data: Observations) -> str:
    """What the effect is called: the column of x or of the groups, or for one sample the measured column."""
    if data.x is not None:
        return data.x_name
    return data.group_name if data.labels else data.y_name


def table(models: pd.DataFrame, log_odds: Mapping[str, float], terms: Mapping[str, Mapping[str, bool]]) -> pd.DataFrame:
    """A row for each term that some of the models have and some lack. `terms` say which, by the models' names."""
    rows, evidences = {}, models[["log_evidence", "log_evidence_se"]]
    for term, has_effect in terms.items():
        if len(set(has_effect.values())) == 2:
            names = list(has_effect)
            log_z, se = evidences.loc[names].to_numpy().T
            odds = np.array([log_odds[name] for name in names])
            rows[term] = average(log_z, se, odds, np.array(list(has_effect.values())))
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="effect"), list(COLUMNS), float)
