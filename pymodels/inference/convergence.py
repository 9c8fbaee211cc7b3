"""Whether chains can be trusted."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from pymodels.base.arrays import Floats

LARGEST_R_HAT, LEAST_ESS = 1.01, 400  # as Vehtari et al. (2021) recommend
_DRAWS_FOR_ONE = 10  # a short run need only have one effective draw in so many, as 4,000 draws must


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

    @property
    def converged(self) -> bool:
        return self.cause is None

    def failed(self, cause: Cause, problem: str) -> "Diagnostics":
        return replace(self, cause=cause, problem=problem)


def diagnose(
    points: Floats, divergences: int, labels: list[str], sampler: str, divergent_share: float = 0, thin: int = 1
) -> Diagnostics:
    """Rank-normalised R-hat and effective sample sizes (Vehtari et al. 2021) of draws (chain, draw, coordinate).

    Each draw stands for `thin` transitions, of which `divergent_share` may diverge.
    """
    from arviz_stats.base import array_stats

    series = np.ascontiguousarray(np.moveaxis(points, 2, 0))
    count, half = series[0].size, series.shape[2] // 2
    if series.shape[1] == 1:
        series = series[:, 0, : 2 * half].reshape(-1, 2, half)
    with np.errstate(all="ignore"):
        r_hat = np.nan_to_num(array_stats.rhat(series), nan=np.inf, posinf=np.inf)
        bulk = np.nan_to_num(array_stats.ess(series))
        tail = np.nan_to_num(array_stats.ess(series, method="tail", prob=(0.05, 0.95)))
    ess, least = np.minimum(bulk, tail), min(LEAST_ESS, count / _DRAWS_FOR_ONE)
    faults = []
    if r_hat.max() > LARGEST_R_HAT:
        faults.append(f"R-hat is {r_hat.max():.3f} for {labels[r_hat.argmax()]}")
    if ess.min() < least:
        faults.append(f"the effective sample size is {ess.min():.0f} for {labels[ess.argmin()]}")
    if divergences > divergent_share * count * thin:
        faults.append(f"{divergences} of {count * thin} transitions diverged")
    found = Diagnostics(float(r_hat.max()), float(bulk.min()), float(tail.min()), divergences, count, sampler)
    return found.failed(Cause.DID_NOT_MIX, f"The chains did not converge: {', '.join(faults)}.") if faults else found
