"""Whether chains can be trusted."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from scipy import special

from pymodels.base.arrays import Floats, Ints, spread

IMPORTED = "made by the user"  # the sampler of draws that pymodels did not make
LARGEST_R_HAT, LEAST_ESS = 1.01, 400  # as Vehtari et al. (2021) recommend, for one parameter
_DRAWS_FOR_ONE = 10  # a short run need only have one effective draw in so many, as 4,000 draws must
_FREEDOM = 7  # of the variance between the halves of four chains, to which R-hat - 1 is proportional
_BY_CHANCE = 0.05  # the quantile of that variance that the limits follow, as the number of parameters grows

# Ranks and autocorrelations are slow, so among many parameters they are computed only for the suspects.
_SUSPECTS = 24  # by each of four quick measures
_BATCHES = 20  # of a chain, whose means vary more the slower it mixes
_BLOCK = 2**20  # values that are measured at once
_FOR_QUANTILES, _CLIPPED = 200, 0.02  # draws, and the share at each end that is clipped, as ranks would tame it


class Cause(StrEnum):
    """Why draws cannot be trusted."""

    DID_NOT_MIX = "did_not_mix"
    LEFT_THE_MODE = "left_the_mode"
    MISSED_A_MODE = "missed_a_mode"
    TOO_MANY_MODES = "too_many_modes"
    POOR_OVERLAP = "poor_overlap"


@dataclass(frozen=True)
class Diagnostics:
    """The worst over all parameters. `problem` tells the user the `cause`, if the chains did not converge."""

    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergences: int  # among all transitions, also those that thinning dropped
    draws: int
    sampler: str  # how they were run
    problem: str = ""
    cause: Cause | None = None
    unexplored: float = 0.0  # of the posterior's mass, how much the divergences may hide
    thin: int = 0  # transitions for each draw; 0 in files that were saved without it

    @property
    def converged(self) -> bool:
        return self.cause is None

    def failed(self, cause: Cause, problem: str) -> Diagnostics:
        return replace(self, cause=cause, problem=problem)


def _leeway(parameters: int) -> float:
    """How many times further the worst of so many parameters strays by chance than a single one."""
    return float(special.chdtri(_FREEDOM, _BY_CHANCE / parameters) / special.chdtri(_FREEDOM, _BY_CHANCE))


def limits(parameters: int, draws: int) -> tuple[float, float]:
    """The largest R-hat and the least effective sample size that the worst of so many parameters may have."""
    leeway = _leeway(parameters)
    return 1 + (LARGEST_R_HAT - 1) * leeway, min(LEAST_ESS, draws / _DRAWS_FOR_ONE) / leeway


def shortfall(found: Diagnostics, parameters: int) -> float:
    """How many times as long the chains would have to be. R-hat - 1 falls as the effective sample size grows."""
    r_hat, ess = limits(parameters, found.draws)
    return max((found.r_hat - 1) / (r_hat - 1), ess / max(min(found.ess_bulk, found.ess_tail), 1))


def _slowness(points: Floats) -> Floats:
    """The share of each coordinate's variance between batches and between half chains, in location and in spread."""
    draws = points.reshape(-1, points.shape[2])
    low, middle, high = np.quantile(draws[spread(len(draws), _FOR_QUANTILES)], [_CLIPPED, 0.5, 1 - _CLIPPED], axis=0)
    length = points.shape[1] // _BATCHES
    clipped = (np.clip(draws, low, high) - middle).reshape(points.shape)[:, : length * _BATCHES]
    shares = []
    for values in (clipped, abs(clipped)):
        batches = values.reshape(len(points), 2, _BATCHES // 2, length, -1).mean(axis=3)
        total = values.var(axis=(0, 1))
        shares += [batches.var(axis=(0, 1, 2)) / total, batches.mean(axis=2).var(axis=(0, 1)) / total]
    return np.nan_to_num(shares, nan=np.inf)


def _suspects(points: Floats) -> Ints:
    """The coordinates among which the worst R-hat and effective sample sizes are sought."""
    d, step = points.shape[2], max(1, _BLOCK // points[..., 0].size)
    if d <= 4 * _SUSPECTS:
        return np.arange(d)
    slowness = np.hstack([_slowness(points[:, :, start : start + step]) for start in range(0, d, step)])
    return np.unique(np.argsort(-slowness, axis=1)[:, :_SUSPECTS])


def diagnose(
    points: Floats, divergences: int, labels: list[str], sampler: str, divergent_share: float = 0, thin: int = 1
) -> Diagnostics:
    """Rank-normalised R-hat and effective sample sizes (Vehtari et al. 2021) of draws (chain, draw, coordinate).

    Each draw stands for `thin` transitions, of which `divergent_share` may diverge.
    """
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        suspects = _suspects(points)
    series, labels = np.ascontiguousarray(np.moveaxis(points, 2, 0)[suspects]), [labels[index] for index in suspects]
    count, half = series[0].size, series.shape[2] // 2
    if series.shape[1] == 1:
        series = series[:, 0, : 2 * half].reshape(-1, 2, half)
    with np.errstate(all="ignore"):
        r_hat = np.nan_to_num(array_stats.rhat(series), nan=np.inf, posinf=np.inf)
        bulk = np.nan_to_num(array_stats.ess(series))
        tail = np.nan_to_num(array_stats.ess(series, method="tail", prob=(0.05, 0.95)))
    ess, (largest, least) = np.minimum(bulk, tail), limits(points.shape[2], count)
    faults = []
    if r_hat.max() > largest:
        faults.append(f"R-hat is {r_hat.max():.3f} for {labels[r_hat.argmax()]}")
    if ess.min() < least:
        faults.append(f"the effective sample size is {ess.min():.0f} for {labels[ess.argmin()]}")
    if divergences > divergent_share * count * thin:
        faults.append(f"{divergences} of {count * thin} transitions diverged")
    found = Diagnostics(
        float(r_hat.max()), float(bulk.min()), float(tail.min()), divergences, count, sampler, thin=thin
    )
    return found.failed(Cause.DID_NOT_MIX, f"The chains did not converge: {', '.join(faults)}.") if faults else found
