"""False-discovery control: from the p-values, Bayes factors or posterior probabilities of a screen's levels."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from pymodels.base.arrays import Floats

_LEAST_NULL_SHARE = 0.5  # the estimate can fall far too low where levels are correlated, so it gains a factor 2 at most
_NULL_SHARE_MARGIN = 2.0  # standard errors


@dataclass(frozen=True)
class Rates:
    """For each level, with NaN where it has no answer."""

    p_value: Floats
    null_probability: Floats
    q_value: Floats
    test: str | np.ndarray


def _null_share(p: Floats) -> float:
    """An upper bound on the share of levels with no effect, from the p-values above a half (Storey et al. 2004)."""
    large = np.sum(p > 0.5) + 1
    return float(np.clip(2 * (large + _NULL_SHARE_MARGIN * np.sqrt(large / 2)) / len(p), _LEAST_NULL_SHARE, 1))


def from_p_values(p: Floats, test: str | np.ndarray, adaptive: bool) -> Rates:
    """Benjamini and Hochberg's q-values, and local false-discovery rates from a density of p that never rises."""
    known = np.isfinite(p)
    local, q_value = np.full((2, len(p)), np.nan)
    if known.any():
        distinct, place, counts = np.unique(p[known], return_inverse=True, return_counts=True)
        expected_nulls = distinct * known.sum() * (_null_share(p[known]) if adaptive else 1)
        q_value[known] = np.minimum.accumulate((expected_nulls / np.cumsum(counts))[::-1])[::-1][place]
        slopes = optimize.isotonic_regression(np.diff(expected_nulls, prepend=0) / counts, weights=counts).x
        local[known] = np.minimum(slopes, 1)[place]
    return Rates(p, local, q_value, test)


def _log_total(log_values: Floats, chosen: np.ndarray) -> Floats:
    """Over the chosen models that have an evidence; NaN for a level where none has."""
    known = chosen & np.isfinite(log_values)
    return np.where(known.any(axis=1), np.logaddexp.reduce(np.where(known, log_values, -np.inf), axis=1), np.nan)


def from_bayes_factors(log_z: Floats, is_null: np.ndarray) -> Rates:
    """Under the null a Bayes factor against it has mean 1, so its reciprocal is a cautious p-value, whatever the
    effects are and however the levels depend on each other (e-BH: Wang and Ramdas 2022)."""
    others = np.maximum((np.isfinite(log_z) & ~is_null).sum(axis=1), 1)
    best_null = np.fmax.reduce(log_z[:, is_null], axis=1)
    log_bf = _log_total(log_z, ~is_null) - np.log(others) - best_null
    return from_p_values(np.exp(-np.maximum(log_bf, 0)), "Bayes factors", adaptive=False)


def from_prior_odds(log_z: Floats, is_null: np.ndarray, log_odds: Floats) -> Rates:
    """The null's posterior probability, and its mean over the levels that are at least as convincing (Newton et al.
    2004). That is the share of false discoveries if the odds and the priors describe the levels."""
    probability = special.expit(_log_total(log_z + log_odds, is_null) - _log_total(log_z + log_odds, ~is_null))
    known = np.isfinite(probability)
    ordered, q_value = np.sort(probability[known]), np.full(len(log_z), np.nan)
    running = np.cumsum(ordered) / np.arange(1, len(ordered) + 1)
    q_value[known] = running[np.searchsorted(ordered, probability[known], "right") - 1]
    return Rates(np.full(len(log_z), np.nan), probability, q_value, "prior odds")
