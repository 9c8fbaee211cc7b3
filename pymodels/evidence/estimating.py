"""A density's integral from its draws, by the cheapest estimator that is precise enough."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from pymodels.base import progress
from pymodels.base.arrays import Floats, Gradient, LogDensity, in_batches, spread
from pymodels.base.errors import Refusal
from pymodels.evidence import annealing, blocks, importance, mixture_bridge, proposal, warped_bridge, whitening
from pymodels.evidence.bridge import Effort, Integral, PoorOverlap, bridge
from pymodels.evidence.latent import Marginal
from pymodels.evidence.modes import Mode

_PLAIN_FIRST = 20  # dimensions, up to which a plain bridge seldom leaves anything to gain
_CHEAP_BLOCK = 2  # coordinates, up to which integrating the blocks out gives more for its time than a warp
_MOST_BRIDGED = 200  # dimensions, above which one seldom overlaps
_FAIR_SE, _FAIR_SE_IF_LARGE = 0.01, 0.025  # of a Bayes factor: no further estimator is tried by default
_REPEATS, _SLIGHT_NOISE = 16, 0.2  # estimates of one log density, and an sd of them that costs 4% of the points
_MARGINAL_SE = 2e-3  # with the blocks integrated out, a point costs several gradients
_MARGINAL_DRAWS, _DRAWS_A_DIMENSION = 1000, 40  # at which that density is evaluated
_CLEARANCE, _EXACT = 0.3, 0.01  # two estimates must agree this well, also at draws moved so much further out
_HELD = 10**7  # numbers in the draws that fit the normal approximation, unless it needs more
_FITTING_DRAWS_A_DIMENSION = 5  # of those that are shared


def _whitening(gradient: Gradient, draws: Floats, found: blocks.Blocks | None = None) -> whitening.Whitening:
    found = found or blocks.find(gradient, draws[0], draws[-1])
    draws = draws[spread(len(draws), max(_HELD // draws.shape[1], _FITTING_DRAWS_A_DIMENSION * len(found.shared)))]
    slopes = np.concatenate([gradient(draws[batch])[1] for batch in in_batches(*draws.shape)])
    usable = np.isfinite(slopes).all(axis=1)
    try:
        return whitening.fit(found, draws[usable], slopes[usable])
    except np.linalg.LinAlgError:
        raise Refusal("The draws do not vary in every direction, so no proposal can overlap them.") from None


def _weighted(
    marginal: Marginal, shared: Floats, rng: np.random.Generator, effort: Effort, count: int = 0
) -> importance.Weighted | None:
    """Points of the shared coordinates, whose draws only give the first proposal."""
    centre, factor = proposal.shape(shared)
    if len(centre) > importance.MOST_DIMENSIONS or not marginal(np.tile(centre, (_REPEATS, 1))).std() < _SLIGHT_NOISE:
        return None
    found = importance.sample(marginal, [Mode(centre, 0.0, factor @ factor.T, 0.0, smooth=True)], rng, effort, count)
    return found and replace(found, integral=replace(found.integral, method="blocks"))


def through_funnel(
    log_density: LogDensity, gradient: Gradient, draws: Floats, rng: np.random.Generator, count: int
) -> tuple[Floats, Integral] | None:
    """Independent draws and the integral, from rough draws, if the blocks are normal far beyond where the mass lies."""
    try:
        fitted = _whitening(gradient, draws)
        if not (fitted.blocks.by_size and len(fitted.centre)):
            return None
        marginal = Marginal(log_density, gradient, fitted, rng)
        found = _weighted(marginal, draws[:, fitted.blocks.shared], rng, Effort(_MARGINAL_SE), count)
    except Refusal:
        return None
    if not found:
        return None
    shared = found.points[rng.permutation(found.resampled(count, rng))]
    beyond = shared + _CLEARANCE * (shared - shared.mean(axis=0))
    is_exact = all(np.allclose(marginal(at), marginal(at), rtol=0, atol=_EXACT) for at in (shared, beyond))
    return (marginal.completed(shared), found.integral) if is_exact else None


def _marginal_integral(
    marginal: Marginal, shared: np.ndarray, draws: Floats, rng: np.random.Generator, effort: Effort
) -> Integral:
    """Where the blocks are normal, importance sampling of the few shared coordinates owes nothing to the chains."""
    draws = draws[:, spread(draws.shape[1], max(_MARGINAL_DRAWS, _DRAWS_A_DIMENSION * len(shared)) // len(draws))]
    target_se = effort.target_se if effort.is_asked_for else max(effort.target_se, _MARGINAL_SE)
    effort = replace(effort, target_se=target_se, evaluations=effort.gradients // marginal.cost)
    if found := _weighted(marginal, draws[:, :, shared].reshape(-1, len(shared)), rng, effort):
        return found.integral
    heights = np.array([marginal.at_draws(chain) for chain in draws])
    return replace(bridge(marginal, draws[:, :, shared], rng, effort, heights=heights), method="blocks")


def _estimators(
    log_density: LogDensity,
    gradient: Gradient,
    draws: Floats,
    rng: np.random.Generator,
    effort: Effort,
    mode: Mode | None,
    earlier: list[Integral],
) -> Iterator[Callable[[], Integral]]:
    """`earlier` holds what those before have found."""
    d, hopeful = draws.shape[2], replace(effort, worthless_se=max(annealing.ROUGH_SE, effort.target_se))

    def plain() -> Integral:
        return bridge(log_density, draws, rng, hopeful, gradient)

    first, second = (half.reshape(-1, d) for half in np.array_split(draws, 2, axis=1))
    found = blocks.find(gradient, first[0], first[-1]) if d > _PLAIN_FIRST else None
    if mode and d <= warped_bridge.MOST_DIMENSIONS and not (found and 0 < found.largest <= _CHEAP_BLOCK):
        yield lambda: warped_bridge.integrate(log_density, gradient, mode, draws.reshape(-1, d), rng, effort)
    if d <= _PLAIN_FIRST:
        yield plain
    fitted = _whitening(gradient, first, found)
    shared = fitted.blocks.shared
    if fitted.blocks.by_size and 0 < len(shared) <= _MOST_BRIDGED:
        yield lambda: _marginal_integral(Marginal(log_density, gradient, fitted, rng), shared, draws, rng, hopeful)
    elif _PLAIN_FIRST < d <= _MOST_BRIDGED:
        yield plain
    if d <= mixture_bridge.MOST_DIMENSIONS:
        yield lambda: mixture_bridge.integrate(log_density, draws, rng, hopeful)

    def annealed() -> Integral:
        target_se = effort.target_se if effort.is_asked_for else _FAIR_SE
        is_needed = all(one.se > annealing.ROUGH_SE for one in earlier)
        with progress.step("Annealing, since no simple proposal is close to the posterior", after=2):
            return annealing.anneal(gradient, fitted, second, rng, target_se, effort.gradients, is_needed)

    yield annealed


def integrate(
    log_density: LogDensity,
    gradient: Gradient,
    draws: Floats,
    rng: np.random.Generator,
    effort: Effort,
    mode: Mode | None = None,
) -> Integral:
    """`draws` are chain, draw, coordinate. `mode` is theirs, if it is known."""
    found, refusal = list[Integral](), None
    fair_se = _FAIR_SE if draws.shape[2] <= _PLAIN_FIRST or effort.is_asked_for else _FAIR_SE_IF_LARGE
    with np.errstate(all="ignore"):
        for estimator in _estimators(log_density, gradient, draws, rng, effort, mode, found):
            try:
                found.append(estimator())
            except PoorOverlap as error:
                refusal = error
            if found and found[-1].se <= max(fair_se, effort.target_se):
                break
    if refusal and not found:
        raise refusal
    return min(found, key=lambda integral: integral.se)
