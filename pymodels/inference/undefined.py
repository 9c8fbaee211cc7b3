"""Whether the prior allows values at which the likelihood has no meaning, such as a negative sd.

Stan rejects those, which cuts the prior by an amount that its own code does not show. It also rejects where the
arithmetic overflows, but there the likelihood had long since faded to nothing.
"""

import numpy as np

from pymodels.base.arrays import Floats
from pymodels.base.errors import Refusal
from pymodels.engine.density import Density
from pymodels.models.problem import Problem

_EXAMINED = 20  # undefined draws
_GROUPS = 32  # of coordinates, among which those that are to blame are sought
_SOLVER_SHARE = 0.25  # of the prior's draws, at which a solver or a decomposition may fail
# A quarter of the way to an overflow, the log likelihood has fallen by at least 9 an observation: logits round at 37.
_MODERATE_FALL = 3.0
_APPROACH = 1 - np.array([1e-3, 1e-6, 1e-9])  # shares of the way to the boundary
_JUST_BEYOND = 1.001  # where Stan is asked for its reason
_BISECTIONS = 50  # place the boundary about as finely as a double can


def _is_undefined(density: Density, point: Floats) -> bool:
    return bool(np.isnan(density.raw(point[None])[0]))


def _step_to_boundary(density: Density, start: Floats, undefined: Floats) -> Floats:
    """From `start` to the last point that is defined, moving only the coordinates that are to blame."""
    step = undefined - start
    for group in np.array_split(np.arange(len(step)), min(_GROUPS, len(step))):
        shorter = step.copy()
        shorter[group] = 0
        step = shorter if _is_undefined(density, start + shorter) else step
    inside, outside = 0.0, 1.0
    for _ in range(_BISECTIONS):
        middle = (inside + outside) / 2
        inside, outside = (inside, middle) if _is_undefined(density, start + middle * step) else (middle, outside)
    return inside * step


def check(problem: Problem, prior: Density, draws: Floats, start: Floats) -> None:
    """`draws` are the prior's, and `start` is typical of the posterior."""
    density = problem.density
    draws = draws[np.isfinite(prior(draws))]
    undefined = draws[np.isnan(density.raw(draws))]
    if not len(undefined) or (problem.can_fail_to_solve and len(undefined) < _SOLVER_SHARE * len(draws)):
        return
    for draw in undefined[:_EXAMINED]:
        step = _step_to_boundary(density, start, draw)
        path = start + np.outer([0, 0.25, *_APPROACH, _JUST_BEYOND], step)
        at_start, at_quarter, *close, _ = density(path) - prior(path)
        falls = -np.diff(close)
        # As an sd or a probability nears zero, each step closer costs as much as the last, or more.
        has_pole = np.isfinite(falls).all() and falls[1] > max(1, falls[0] / 2)
        is_moderate = at_start - at_quarter < _MODERATE_FALL * max(problem.size, 1)
        if has_pole or (is_moderate and not problem.can_fail_to_solve):
            density.rejection = ""
            density.raw(path[-1:])
            raise Refusal(
                "The likelihood is undefined for some values that the prior allows"
                f" ({density.rejection or 'it is not a number there'}). Declare the bounds of the parameter."
            )
