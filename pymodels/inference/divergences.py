"""How much of a posterior its divergent transitions may have left unexplored.

An evidence is too low by at most the mass that neither the draws nor the proposal reach. Divergences that are scattered
over the posterior hide next to none. Those that crowd at one end of a parameter may mark a neck, with mass in it.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from pymodels.base.arrays import Floats, spread
from pymodels.engine.density import Density
from pymodels.engine.sampler import Chains

# Walls
_PUSH = 0.3  # of the distance between two draws: about one step of the sampler
_STEPS_A_TRANSITION = 50  # a generous count. Any one of them can meet the wall
_PUSHED_DRAWS = 4000  # resolve a share as small as an ordinary run can show

# Necks
_END = 0.05  # of a coordinate's draws, on either side
_BY_CHANCE = 0.01  # that scattered divergences crowd so at any end of any coordinate
_CROWD_WEIGHT = 10  # the mass beyond such an end, over the share of transitions that diverge: chains seldom get there
_TAIL = np.array([0.005, 0.05, 0.25])  # quantiles, whose two gaps show how a tail falls off
_CUTS = np.linspace(0, 0.25, 251)  # shares of the mass that may be missing; past the last, a tail is just flat
_NORMAL_CUT = 0.01  # a whole normal tail looks like an exponential one that lacks this much
_BLOCK = 256  # coordinates whose quantiles are found at once


def share_at_walls(density: Density, points: Floats) -> float:
    """How many transitions may end at a wall, such as a reject() or a uniform prior inside wider bounds.

    Stan counts these as divergent, but unlike true divergences they leave no part of the posterior unexplored.
    """
    draws = points.reshape(-1, points.shape[2])
    chosen, outside = spread(len(draws), _PUSHED_DRAWS), 0
    for rows in np.array_split(chosen, 1 + density.dimension // _BLOCK):
        unrelated = draws[rows - len(draws) // 3]
        outside += int((~np.isfinite(density(draws[rows] + _PUSH * (draws[rows] - unrelated)))).sum())
    return _STEPS_A_TRANSITION * outside / len(chosen)


class End(NamedTuple):
    coordinate: int
    sign: int  # -1 for its low end


def crowded_end(chains: Chains) -> tuple[End | None, float]:
    """The end of a coordinate where more divergences lie than chance puts there, and the mass hidden for each share."""
    draws = chains.points.reshape(-1, chains.points.shape[2])
    diverged, d = draws[chains.statistics["diverging"].ravel() > 0], draws.shape[1]
    if not len(diverged):
        return None, 1.0
    low, high = np.hstack([np.quantile(draws[:, at : at + _BLOCK], [_END, 1 - _END], 0) for at in range(0, d, _BLOCK)])
    crowds = np.array([(diverged <= low).sum(axis=0), (diverged >= high).sum(axis=0)])
    if not crowds.any() or 2 * d * special.bdtrc(crowds.max() - 1, len(diverged), _END) > _BY_CHANCE:
        return None, 1.0
    is_high, coordinate = divmod(int(crowds.argmax()), d)
    return End(coordinate, 1 if is_high else -1), float(1 + (_CROWD_WEIGHT - 1) * crowds.max() / len(diverged))


def _inwards(chains: Chains, end: End) -> Floats:
    return -end.sign * chains.points[:, :, end.coordinate].ravel()


def is_neck(chains: Chains, end: End) -> bool:
    """Whether the density rises towards this end, so that only a narrowing keeps chains out."""
    values, heights = _inwards(chains, end), chains.statistics["lp"].ravel()
    return bool(np.median(heights[values <= np.quantile(values, _END)]) > np.median(heights))


def beyond(chains: Chains, neck: End) -> float:
    """The mass in a neck that the draws lack, by how abruptly they end.

    Divergences cannot tell: with small steps, chains turn back without any. A scale's logarithm has an exponential
    tail, whose quantiles keep their ratios unless some of it is cut off.
    """
    outer, inner = np.diff(np.quantile(_inwards(chains, neck), _TAIL))
    expected = np.diff(np.log(_TAIL + _CUTS[:, None]), axis=1)
    fits = expected[:, 0] * inner <= expected[:, 1] * outer
    return max(0.0, float(_CUTS[fits].min(initial=_CUTS[-1])) - _NORMAL_CUT)
