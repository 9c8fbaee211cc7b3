"""From the values of a templated program's parameters to the unconstrained point that has them."""

from collections.abc import Iterable, Mapping

import numpy as np

from pymodels.base.arrays import Floats, Ints
from pymodels.engine.density import Density
from pymodels.models.priors import Prior


def _reach(density: Density, priors: Mapping[str, Prior], values: Mapping[str, Floats], points: Floats) -> Floats:
    """For values whose maps depend on other parameters. Given those they are linear, so one Newton step does."""
    free = np.array([density.layout.free[f"free_{name}"] for name in values])
    columns = np.array([density.layout.transformed[name] for name in values])

    def linear(parts: Iterable[Floats]) -> Floats:
        pairs = zip((priors[name] for name in values), parts, strict=True)
        return np.stack([part if np.isinf(prior.support).all() else prior.free(part) for prior, part in pairs], -1)

    def reached(nudged: Ints) -> Floats:
        at = points + np.isin(np.arange(points.shape[1]), nudged)
        return linear(np.split(density.values(at, columns.ravel()), len(values), axis=1))

    with np.errstate(all="ignore"):
        here = reached(np.zeros(0, dtype=np.int64))
        slopes = np.stack([reached(span) - here for span in free], -1)
        slopes[np.linalg.det(slopes) == 0] = np.nan
        points[:, free.T] += np.linalg.solve(slopes, (linear(values.values()) - here)[..., None])[..., 0]
    return points


def with_values(
    density: Density,
    priors: Mapping[str, Prior],
    stretched: Iterable[str],
    values: Mapping[str, Floats],
    points: Floats,
) -> Floats:
    """`points`, changed in place to give the parameters these values. The maps of the `stretched` depend on others."""
    mapped = {name: span for name in values if len(span := density.layout.free.get(f"free_{name}", ()))}
    for name, span in mapped.items():
        points[:, span] = priors[name].free(values[name])
    moved = {name: values[name] for name in mapped if name in stretched}
    return _reach(density, priors, moved, points) if moved else points
