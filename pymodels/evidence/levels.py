"""The mass of a hierarchical prior, one level at a time."""

from dataclasses import replace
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
_EXTENT = 2  # sd of the points that stand for draws of a level whose mass is known without any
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
    copies: int = 1  # simplexes or matrices, if it is an array of them
    shown: float | None = None  # if the text shows the log mass of its entries: that, less their log Jacobian at zero


class Hierarchy(NamedTuple):
    levels: list[Level]
    top: Density  # with the terms that are in no level
    blank: Density  # with no terms: the Jacobians, which each of the others also holds


def spread_of_tied(count: int) -> float:
    """An sd for the coordinates of a simplex or a matrix that covers its range, yet keeps it from being singular."""
    return 2 / count**0.25


def _jacobian_of(level: Level, blank: Density, point: Floats) -> float:
    """A simplex's or a matrix's own share of the log Jacobian.

    It is measured at the origin, where all choices of the free entries give the same determinant.
    """
    origin, count = point.copy(), len(level.coordinates) // level.copies
    origin[level.coordinates] = 0
    steps = np.zeros((count, len(point)))
    steps[np.arange(count), level.coordinates[:count]] = _STEP
    slopes = (blank.values(origin + steps) - blank.values(origin - steps)) / (2 * _STEP)
    triangle = linalg.qr(slopes[:, slopes.any(axis=0)], mode="r", pivoting=True)[0]
    at_point, at_origin = blank(np.array([point, origin]))
    return float(level.copies * np.log(abs(np.diag(triangle))).sum() + at_point - at_origin)


def _no_chains(block: Ints) -> Floats:
    raise Refusal("The sampler cannot hold a level's parents fixed.")


def _given_parents(
    whole: WrittenPrior,
    level: Level,
    blank: Density,
    point: Floats,
    points: Floats,
    rng: np.random.Generator,
    effort: Effort,
) -> PriorMass:
    own = replace(whole, log_density=level.density, gradient=level.density.gradient, sample=_no_chains)
    prior = own.part(level.coordinates, point)
    if normal := gaussian.recognise(prior.gradient, point[level.coordinates], rng):
        return PriorMass(Integral(normal.log_mass, 0.0), normal.draws(prior_mass.draw_count(len(point)), rng))
    if level.shown is not None:
        origin = point.copy()
        origin[level.coordinates] = 0
        steps = _EXTENT * rng.normal(size=(prior_mass.draw_count(len(point)), len(level.coordinates)))
        return PriorMass(Integral(level.shown + blank(origin[None])[0], 0.0), point[level.coordinates] + steps)
    return prior_mass.measure(prior, points[:, level.coordinates], rng, effort)


def measure(
    whole: WrittenPrior, hierarchy: Hierarchy, points: Floats, rng: np.random.Generator, effort: Effort
) -> PriorMass | None:
    """None if the numbers do not bear out that each level's mass is the same for all its parents' values."""
    base, blank = points[0], hierarchy.blank
    draws, log_mass, errors = np.tile(base, (prior_mass.draw_count(len(base)), 1)), 0.0, []
    for level in hierarchy.levels:
        if level.is_normalised:
            count = len(level.coordinates)
            if count // level.copies > gaussian.MOST_DENSE:
                return None
            draws[:, level.coordinates] = spread_of_tied(count) * rng.normal(size=(len(draws), count))
            log_mass -= _jacobian_of(level, blank, base)
            continue
        shifted = base + _SHIFT * rng.normal(size=len(base))
        shifted[level.coordinates] = base[level.coordinates]
        if not np.isfinite(level.density(shifted[None])[0]):
            return None
        try:
            here, there = (_given_parents(whole, level, blank, point, points, rng, effort) for point in (base, shifted))
        except Refusal:
            return None
        first, second = [here.integral.log_value, there.integral.log_value] - blank(np.array([base, shifted]))
        if not abs(first - second) < _ROUNDING + 4 * (here.integral.se + there.integral.se):
            return None
        log_mass, draws[:, level.coordinates] = log_mass + first, here.draws[: len(draws)]
        errors.append(here.integral.se)

    top = np.setdiff1d(np.arange(len(base)), np.concatenate([level.coordinates for level in hierarchy.levels]))
    prior = replace(whole, log_density=hierarchy.top, gradient=hierarchy.top.gradient).part(top, base)
    if len(top):
        found = prior_mass.measure(prior, points[:, top], rng, effort)
    else:
        found = PriorMass(Integral(hierarchy.top(base[None])[0], 0.0), draws[:, top])
    draws[:, top] = found.draws[: len(draws)]

    # A parent that can make a density invalid, such as an sd with no bound, cuts the prior there.
    is_plain = whole.values(base[None])[0] == base
    probes = np.concatenate([draws[:_PROBES], np.where(is_plain, -draws[:_PROBES], draws[:_PROBES])])
    probes = np.where(is_plain, probes, np.clip(probes, -_MODERATE, _MODERATE))
    probes = probes[np.isfinite(hierarchy.top(probes))]
    if any(np.isnan(level.density.raw(probes)).any() for level in hierarchy.levels):
        return None
    integral = Integral(float(log_mass + found.integral.log_value), float(np.hypot(sum(errors), found.integral.se)))
    return replace(found, integral=integral, draws=draws, is_rough=True)
