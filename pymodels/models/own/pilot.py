"""How much the data say about each entry of a centred hierarchy, which decides how far it is uncentred.

A few short climbs alternate with measuring each entry's likelihood, as in EM. They climb the mean of the density at
two points, an sd to either side in every entry, which unlike the density itself has no funnel to run down. A poor
result can only slow the sampler: the model is the same whatever is found here.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import optimize

from pymodels.base.arrays import Floats, Ints, generator
from pymodels.engine.density import Density
from pymodels.language.uncentring import Centred
from pymodels.models.own.written import Bound, Measured

_MOST_ROUNDS = 8
_CLIMB = {"maxiter": 100, "maxfun": 150, "ftol": 1e-8}  # the next round goes on from where this one ends
_SETTLED = 0.1  # root mean square change of the entries' log sds, too small for a sampler to notice
_PROBES = 16  # sets of entries that are moved together; only entries of one set can blur each other's curvature
_FARTHEST = 3  # sds of its likelihood between an entry and its estimate; further off, a parabola is not believed
_STARTS = 32  # random ones, within Stan's own range
_COMPARED_UP_TO, _COMPARED_AT = 300, 256  # dimensions in which a Hessian is cheap, and points that judge its normal
_STEP, _FLAT = 1e-5, 1e-6  # of a central difference, and the least curvature that a direction is credited with
_CLEARLY_BETTER = 10  # log units. Misleading estimates cost hundreds, and a few can be had by chance
_WALL = 1e300  # stands for an infinite loss, which L-BFGS cannot take


def _coordinates(density: Density, name: str) -> Ints:
    return np.flatnonzero(np.array(density.labels) == name)


def moved(points: Floats, old: Density, new: Density, names: list[str]) -> Floats:
    """The same values, in a program that differs in how it uncentres these parameters."""
    which, points = np.isin(old.labels, names), points.copy()
    points[:, which] = new.unconstrain(old.values(points))[:, which]
    return points


def _climb(density: Density, start: Floats, shake: Floats) -> Floats:
    def loss(point: Floats) -> tuple[float, Floats]:
        heights, slopes = density.gradient(np.array([point + shake, point - shake]))
        is_finite = np.isfinite(heights.sum() + slopes.sum())
        return (-heights.mean(), -slopes.mean(axis=0)) if is_finite else (_WALL, np.zeros_like(point))

    return optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=_CLIMB).x


def _measure(bound: Bound, one: Centred, point: Floats, signs: Floats) -> tuple[Measured, Floats]:
    """A parabola through each entry's likelihood, an sd to either side of the point; and those sds.

    All but the parameter's own prior counts as its likelihood, and its uncentred children move with it.
    """
    density = bound.density()
    others = {name: measured for name, measured in bound.measured.items() if name != one.name}
    terms = [term for term in bound.written.reading.switchable if term not in one.terms]
    likelihood, which = replace(bound, measured=others).density(terms), _coordinates(density, one.name)
    stepped = point.copy()
    stepped[which] += 1
    centre, beside = moved(np.array([point, stepped]), density, likelihood, [one.name])
    sds, entries = (beside - centre)[which], np.arange(len(which))
    steps, probe = np.zeros((min(_PROBES, len(which)), len(point))), entries % _PROBES
    steps[probe, which] = signs[which] * sds
    above, below = (likelihood.gradient(centre + side * steps)[1][probe, which] for side in (1, -1))
    slope = (above + below) / 2
    information = np.maximum((below - above) / (2 * steps[probe, which]), (slope / _FARTHEST) ** 2)
    estimate = centre[which] + slope / information
    known = np.isfinite(information) & np.isfinite(estimate)
    return Measured(np.where(known, information, 0), np.where(known, estimate, 0)), sds


def _normal_fit(density: Density, point: Floats) -> float:
    """The median log importance weight of a normal around the point. The higher, the nearer the density is to one."""
    steps = _STEP * np.eye(len(point))
    curvature = (density.gradient(point - steps)[1] - density.gradient(point + steps)[1]) / (2 * _STEP)
    if not np.isfinite(curvature).all():
        return -np.inf
    values, vectors = np.linalg.eigh(curvature + curvature.T)
    sds = np.maximum(abs(values) / 2, _FLAT) ** -0.5
    normals = generator(0, "uncentring").normal(size=(_COMPARED_AT, len(point)))
    heights = density(point + (normals * sds) @ vectors.T)
    return float(np.median(heights + (normals**2).sum(axis=1) / 2) + np.log(sds).sum())


def _without_misleading(bound: Bound, point: Floats) -> Mapping[str, Measured]:
    """Estimates mislead where the data fix only a sum, as of crossed effects that each have a mean.

    They then hold only near this point, and the parameter is better fully non-centred.
    """
    density, names = bound.density(), list(bound.measured)
    best, best_fit = bound.measured, _normal_fit(density, point) + _CLEARLY_BETTER
    for dropped in dict.fromkeys([tuple(names), *((name,) for name in names)]):
        nothing = {name: Measured(*np.zeros_like(bound.measured[name])) for name in dropped}
        other = replace(bound, measured={**bound.measured, **nothing})
        theirs = other.density()
        if (fit := _normal_fit(theirs, moved(point[None], density, theirs, names)[0])) > best_fit:
            best, best_fit = other.measured, fit
    return best


def measure(bound: Bound, point: Floats) -> Mapping[str, Measured]:
    """`bound` is as written, and its density is finite at `point`. Empty if the program is best left as written."""
    stated, rng = bound.density(), generator(0, "uncentring")
    centred = [one for one in bound.written.centred if one.name in stated.labels]
    names = [one.name for one in centred]
    if not names:
        return {}
    nothing = {name: Measured(*np.zeros((2, stated.labels.count(name)))) for name in names}
    bound = replace(bound, measured=nothing)
    density, is_entry = bound.density(), np.isin(stated.labels, names)
    shake = is_entry * rng.choice([-1.0, 1.0], stated.dimension)
    starts = np.vstack([rng.uniform(-2, 2, (_STARTS, len(point))), np.zeros_like(point), point]) * ~is_entry
    starts = np.vstack([starts, moved(point[None], stated, density, names)])
    heights = density(starts + shake) + density(starts - shake)
    if not np.isfinite(heights.max()):
        return {}
    point, before = starts[heights.argmax()], np.zeros(is_entry.sum())
    for _ in range(_MOST_ROUNDS):
        point, sds = _climb(density, point, shake), []
        for one in reversed(centred):
            measured, own_sds = _measure(bound, one, point, shake)
            bound, old = replace(bound, measured={**bound.measured, one.name: measured}), density
            density = bound.density()
            point = moved(point[None], old, density, names)[0]
            sds.append(own_sds)
        if not np.isfinite(density(point[None])[0]):
            return {}
        now = np.concatenate(sds)
        if np.sqrt(np.mean(np.log(before / now) ** 2)) < _SETTLED:
            break
        before = now
    return _without_misleading(bound, point) if len(point) <= _COMPARED_UP_TO else bound.measured
