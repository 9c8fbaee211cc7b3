"""From the values of a templated program's parameters to the unconstrained point that has them."""

from collections.abc import Iterable, Mapping

import numpy as np

from pymodels.base.arrays import Floats
from pymodels.engine.density import Density
from pymodels.models.priors import Prior


def _reach(density: Density, name: str, prior: Prior, values: Floats, points: Floats) -> None:
    """For values whose map depends on other parameters. Given those it is linear, so one Newton step does."""
    free, columns = density.layout.free[f"free_{name}"], density.layout.transformed[name]

    def linear(part: Floats) -> Floats:
        return part if np.isinf(prior.support).all() else prior.free(part)

    def reached(at: float) -> Floats:
        points[:, free] = at
        return linear(density.values(points, columns))

    with np.errstate(all="ignore"):
        here = reached(0)
        points[:, free] = (linear(values) - here) / (reached(1) - here)


def with_values(
    density: Density,
    priors: Mapping[str, Prior],
    dependent: Iterable[str],
    values: Mapping[str, Floats],
    points: Floats,
) -> Floats:
    """`points`, changed in place to give the parameters these values. The maps of the `dependent` depend on others,
    and on earlier ones among them."""
    mapped = {name: span for name in values if len(span := density.layout.free.get(f"free_{name}", ()))}
    for name, span in mapped.items():
        points[:, span] = priors[name].free(values[name])
    for name in dependent:
        if name in mapped:
            _reach(density, name, priors[name], values[name], points)
    return points
