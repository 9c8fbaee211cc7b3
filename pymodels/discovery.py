"""False-discovery control from posterior probabilities (Newton et al. 2004)."""

import numpy as np
from scipy import special

from pymodels.arrays import Floats


def _shares(log_z: Floats) -> Floats:
    """How common each model is among the levels, by EM. One made-up level for each keeps a share from reaching zero."""
    likelihood = special.softmax(log_z, axis=1)
    likelihood = likelihood[np.lexsort(likelihood.T)]  # so that rounding does not depend on the levels' order
    shares = np.full(log_z.shape[1], 1 / log_z.shape[1])
    for _ in range(2000):
        counts = shares * (likelihood / (likelihood @ shares)[:, None]).sum(axis=0) + 1
        shares, previous = counts / counts.sum(), shares
        if abs(shares - previous).max() < 1e-10:
            break
    return shares


def control(log_z: Floats, null: int, log_odds: Floats | None, fdr: float) -> dict[str, np.ndarray]:
    """For each level (a row of evidences): the probability of the null, and the expected share of nulls among the
    levels that are at least as convincing. Even odds would understate both where most levels are null, so unless
    odds are given they are learnt from the screen."""
    known = np.isfinite(log_z).all(axis=1)
    probability, q_value = np.full((2, len(log_z)), np.nan)
    if known.any():
        log_odds = np.log(_shares(log_z[known])) if log_odds is None else log_odds
        probability[known] = special.softmax(log_z[known] + log_odds, axis=1)[:, null]
        ordered = np.sort(probability[known])
        running = np.cumsum(ordered) / np.arange(1, len(ordered) + 1)
        q_value[known] = running[np.searchsorted(ordered, probability[known], "right") - 1]
    return {"null_probability": probability, "q_value": q_value, "discovery": q_value <= fdr}
