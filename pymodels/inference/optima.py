"""Laplace's approximation to the evidence, and the maximum-likelihood estimate."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pymodels.base.arrays import Floats, spread
from pymodels.base.errors import Refusal
from pymodels.engine.density import Density
from pymodels.evidence import modes
from pymodels.evidence.gaussian import MOST_DENSE
from pymodels.evidence.modes import Mode
from pymodels.inference.posterior import Posterior

LARGEST_GAP = 0.3  # log units between Laplace and the bridge
_TOWARDS_BOUND = 8  # sds, and as many units of a log or logit more: far enough to stand for the bound
_CANDIDATES, _STARTS = 200, 4  # draws, and the best among them from which the likelihood is climbed
_STEP = 1e-3  # of an sd, for a central difference
_UNBOUNDED = 100  # times the posterior's sd: a standard error this wide means that only the prior holds the parameter


@dataclass(frozen=True)
class Laplace:
    """The log evidence of a normal fitted at the mode, on the unconstrained scale, and any reason to distrust it."""

    log_z: float
    reason: str = ""

    @property
    def reliable(self) -> bool:
        return not self.reason


@dataclass(frozen=True)
class MaximumLikelihood:
    """The estimate within the priors' bounds. Standard errors come from the observed information."""

    estimate: dict[str, float]
    se: dict[str, float]
    log_likelihood: float
    covariance: Floats  # in the order of `estimate`
    point: Floats
    reason: str = ""  # why there are no standard errors

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame({"estimate": self.estimate, "se": self.se}).rename_axis("parameter")

    def __getitem__(self, parameter: str) -> float:
        return self.estimate[parameter]

    def __repr__(self) -> str:
        return f"{self.table}\nlog likelihood {self.log_likelihood:.4f}. {self.reason}".strip()


def _at_bound(density: Density, mode: Mode) -> str | None:
    """The parameter, if any, whose density on its own scale is higher at a bound than near the mode."""
    steps = np.diag(_TOWARDS_BOUND + _TOWARDS_BOUND * np.sqrt(np.diag(mode.covariance)))
    heights = density(mode.point + np.concatenate([steps, -steps, 0 * steps[:1]]), jacobian=False)
    if heights[:-1].max() < heights[-1]:
        return None
    return density.labels[heights[:-1].argmax() % len(steps)]


def laplace(density: Density, posterior: Posterior, log_prior_mass: float, bridge: float | None) -> Laplace:
    if density.dimension > MOST_DENSE:
        return Laplace(np.nan, f"it needs a Hessian, which is not computed for over {MOST_DENSE:,} parameters")
    found = posterior.separate or modes.distinct_smooth(density, posterior.modes)[:1]
    if not found:
        climbed = modes.climb(density, density.gradient, posterior.points[:2].copy(), up_to=MOST_DENSE)
        found = modes.distinct_smooth(density, climbed)[:1]
    if not found:
        return Laplace(np.nan, "there is no mode with a negative definite Hessian")
    log_z = float(np.logaddexp.reduce([mode.log_mass for mode in found]) - log_prior_mass)
    if name := _at_bound(density, found[0]):
        return Laplace(log_z, f"the mode of {name} is at a bound")
    if bridge is None:
        return Laplace(log_z, "there is no sampled evidence to check it against")
    gap, method = abs(log_z - bridge), "importance sampling" if posterior.integral else "bridge"
    return Laplace(log_z, f"it is {gap:.2f} from the {method} estimate" if gap > LARGEST_GAP else "")


def maximum_likelihood(density: Density, prior: Density, points: Floats, columns: dict[str, int]) -> MaximumLikelihood:
    """`columns` are the parameters' places in the program's output."""
    if density.dimension > MOST_DENSE:
        raise Refusal(f"The MLE needs a Hessian, which is not computed for over {MOST_DENSE:,} parameters.")

    def log_likelihood(points: Floats) -> Floats:
        return np.fmax(density(points) - np.where(np.isfinite(heights := prior(points)), heights, np.nan), -np.inf)

    def gradient(points: Floats) -> tuple[Floats, Floats]:
        (heights, slopes), (prior_heights, prior_slopes) = density.gradient(points), prior.gradient(points)
        return heights - prior_heights, slopes - prior_slopes

    points = points[spread(len(points), _CANDIDATES)]
    found = modes.climb(
        log_likelihood, gradient, points[np.argsort(-log_likelihood(points))[:_STARTS]], up_to=MOST_DENSE
    )
    if not found:
        raise Refusal("The likelihood has no maximum that an optimiser can find.")
    best, indices = max(found, key=lambda mode: mode.log_density), np.array(list(columns.values()))
    scale = np.sqrt(np.diag(best.covariance))
    steps = np.diag(_STEP * scale)
    values = density.values(best.point + np.concatenate([steps, -steps, 0 * steps[:1]]), indices)
    slopes = (values[: len(steps)] - values[len(steps) : -1]) / (2 * _STEP * scale[:, None])
    regular = best.smooth and (scale < _UNBOUNDED * points.std(axis=0)).all()
    covariance = slopes.T @ best.covariance @ slopes * (1 if regular else np.nan)
    return MaximumLikelihood(
        dict(zip(columns, values[-1].tolist(), strict=True)),
        dict(zip(columns, np.sqrt(np.diag(covariance)).tolist(), strict=True)),
        best.log_density,
        covariance,
        best.point,
        "" if regular else "The maximum is at a bound or on a ridge, so it has no standard errors.",
    )
