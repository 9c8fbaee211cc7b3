"""The mass of a hierarchical prior, one level at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg

from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import Refusal
from pymodels.evidence import gaussian, prior_mass
from pymodels.evidence.bridge import Effort, Integral
from pymodels.evidence.prior_mass import PriorMass, WrittenPrior

_SHIFT = 0.3  # of the parents, on the unconstrained scale, to see that a level's mass stays the same
_STEP = 1e-5  # of a central difference
_MODERATE = 5  # a parent further out than this may break its children's density by overflow alone
_ROUNDING = 1e-6  # between two log masses that are exact
_PROBES = 256  # draws of the parents at which each level must be valid


class Density(Protocol):
    def __call__(self, points: Floats) -> Floats: ...

    def gradient(self, points: Floats) -> tuple[Floats, Floats]: ...

    def raw(self, points: Floats) -> Floats: ...

    def values(self, points: Floats) -> Floats: ...


class Level(NamedTuple):
    coordinates: Ints
    density: Density  # with only this level's terms
    is_normalised: bool  # the text shows that its mass is 1


class Hierarchy(NamedTuple):
    levels: list[Level]
    top: Density  # with the terms that are in no level
    blank: Density  # with no terms: the Jacobians, which each of the others also holds


@dataclass(frozen=True)
class _Part:
    """Some coordinates of the whole prior, with the others held at a point."""

    whole: WrittenPrior
    coordinates: Ints
    point: Floats

    def embed(self, points: Floats) -> Floats:
        full = np.tile(self.point, (len(points), 1))
        full[:, self.coordinates] = points
        return full

    def prior(self, density: Density, sample: Callable[[Ints], Floats]) -> WrittenPrior:
        def gradient(points: Floats) -> tuple[Floats, Floats]:
            heights, slopes = density.gradient(self.embed(points))
            return heights, slopes[:, self.coordinates]

        return WrittenPrior(
            lambda points: density(self.embed(points)),
            gradient,
            [self.whole.labels[index] for index in self.coordinates],
            sample,
            lambda points: self.whole.values(self.embed(points))[:, self.coordinates],
            lambda points: self.whole.faithful(self.embed(points)),
        )


def spread_of_tied(count: int) -> float:
    """An sd for the coordinates of a simplex or a matrix that covers its range, yet keeps it from being singular."""
    return 2 / count**0.25


def _jacobian_of(level: Level, blank: Density, point: Floats) -> float:
    """A simplex's or a matrix's own share of the log Jacobian.

    It is measured at the origin, where all choices of the free entries give the same determinant.
    """
    origin, count = point.copy(), len(level.coordinates)
    origin[level.coordinates] = 0
    steps = np.zeros((count, len(point)))
    steps[np.arange(count), level.coordinates] = _STEP
    slopes = (blank.values(origin + steps) - blank.values(origin - steps)) / (2 * _STEP)
    triangle = linalg.qr(slopes, mode="r", pivoting=True)[0]
    at_point, at_origin = blank(np.array([point, origin]))
    return float(np.log(abs(np.diag(triangle))).sum() + at_point - at_origin)


def _no_chains(block: Ints) -> Floats:
    raise Refusal("The sampler cannot hold a level's parents fixed.")


def _given_parents(
    whole: WrittenPrior, level: Level, point: Floats, points: Floats, rng: np.random.Generator, effort: Effort
) -> PriorMass:
    prior = _Part(whole, level.coordinates, point).prior(level.density, _no_chains)
    if normal := gaussian.recognise(prior.gradient, point[level.coordinates], rng):
        return PriorMass(Integral(normal.log_mass, 0.0), normal.draws(prior_mass.DRAWS, rng))
    return prior_mass.measure(prior, points[:, level.coordinates], rng, effort)


def measure(
    whole: WrittenPrior, hierarchy: Hierarchy, points: Floats, rng: np.random.Generator, effort: Effort
) -> PriorMass | None:
    """None if the numbers do not bear out that each level's mass is the same for all its parents' values."""
    base, blank = points[0], hierarchy.blank
    draws, log_mass, errors = np.tile(base, (prior_mass.DRAWS, 1)), 0.0, []
    for level in hierarchy.levels:
        if level.is_normalised:
            count = len(level.coordinates)
            draws[:, level.coordinates] = spread_of_tied(count) * rng.normal(size=(len(draws), count))
            log_mass -= _jacobian_of(level, blank, base)
            continue
        shifted = base + _SHIFT * rng.normal(size=len(base))
        shifted[level.coordinates] = base[level.coordinates]
        if not np.isfinite(level.density(shifted[None])[0]):
            return None
        try:
            here, there = (_given_parents(whole, level, point, points, rng, effort) for point in (base, shifted))
        except Refusal:
            return None
        first, second = [here.integral.log_value, there.integral.log_value] - blank(np.array([base, shifted]))
        if not abs(first - second) < _ROUNDING + 4 * (here.integral.se + there.integral.se):
            return None
        log_mass, draws[:, level.coordinates] = log_mass + first, here.draws
        errors.append(here.integral.se)

    top = np.setdiff1d(np.arange(len(base)), np.concatenate([level.coordinates for level in hierarchy.levels]))
    prior = _Part(whole, top, base).prior(hierarchy.top, lambda block: whole.sample(top[block])[:, :, top])
    if len(top):
        found = prior_mass.measure(prior, points[:, top], rng, effort)
    else:
        found = PriorMass(Integral(hierarchy.top(base[None])[0], 0.0), draws[:, top])
    draws[:, top] = found.draws

    # A parent that can make a density invalid, such as an sd with no bound, cuts the prior there.
    is_plain = whole.values(base[None])[0] == base
    probes = np.concatenate([draws[:_PROBES], np.where(is_plain, -draws[:_PROBES], draws[:_PROBES])])
    probes = np.where(is_plain, probes, np.clip(probes, -_MODERATE, _MODERATE))
    probes = probes[np.isfinite(hierarchy.top(probes))]
    if any(np.isnan(level.density.raw(probes)).any() for level in hierarchy.levels):
        return None
    integral = Integral(float(log_mass + found.integral.log_value), float(np.hypot(sum(errors), found.integral.se)))
    return replace(found, integral=integral, draws=draws, is_rough=True)
