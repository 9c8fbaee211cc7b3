"""A user's file that defines `curve`, in the frame. A function can go wrong in ways that an expression cannot."""

from collections.abc import Mapping

import numpy as np

from pymodels.base.arrays import Floats, Ints, derive_seed, generator, spread
from pymodels.base.errors import InputError, ModelError
from pymodels.data.observations import Observations
from pymodels.models.curves import binding
from pymodels.models.declaration import Declaration
from pymodels.models.priors import Prior

_DRAWS, _PLACES = 32, 64  # of the prior, and values of x, at which the function is tried
_SOLVER_ERROR = 1e-3  # of the curve's range. A solver's values change a little with the times that are asked for
_UNLUCKY = 0.1  # the share of draws at which a solver may do worse


def bind(model: Declaration, seed: int, data: Observations, priors: Mapping[str, Prior]) -> OwnCurve:
    for name in model.curve_parameters:
        if not (model.priors[name] or name in priors or name in model.fixed):
            raise InputError(
                f"{name} has no prior. Add a comment such as `// {name} ~ lognormal(0, 1)` to {model.path.name},"
                " or give one with priors= (--prior)."
            )
    framed = binding.bind(model, seed, data, priors)
    return OwnCurve(framed.model, seed, framed.given, framed.chosen, framed.statistics)


class OwnCurve(binding.Framed):
    def along(self, points: Floats, x: Floats, group: int = 0, seed: int = 0) -> Floats:
        """A function that stops at one x gives no value at any, so what lies outside the data is asked for apart."""
        stretch = np.sum([x >= 0, x >= self.statistics["x_min"], x > self.statistics["x_max"]], axis=0)
        values = np.empty((len(points), len(x)))
        for one in np.unique(stretch):
            own_seed = seed and derive_seed(seed, f"stretch {one}")
            values[:, stretch == one] = super().along(points, x[stretch == one], group, own_seed)
        return values

    def predict(self, points: Floats, seed: int, which: Ints | None = None, x: Floats | None = None) -> Floats:
        return super().predict(points, seed, which) if x is None else self.along(points, x, seed=seed or 1)

    def _check_equation(self) -> None:
        points = self._plain_points(self._from_prior(generator(0, "trying"), _DRAWS))
        x = np.unique(self.feed.x)
        x = x[spread(len(x), _PLACES)]
        whole = self._tried(points, x)
        super()._check_equation()
        # The frame asks for the curve at the distinct x, at a few that stand for many, or at new ones.
        for part in (slice(1, None, 2), slice(0, -1, 2)) if len(x) > 1 else ():
            with np.errstate(invalid="ignore"):
                gaps = abs(self._tried(points, x[part]) - whole[:, part]).max(axis=1)
                differs = gaps > _SOLVER_ERROR * np.maximum(np.ptp(whole, axis=1), self.statistics["y_sd"])
            if differs.sum() > _UNLUCKY * np.isfinite(gaps).sum():
                raise ModelError(
                    f"In {self.source.name}, the curve's value at one x changes with the other x that it is given, as"
                    " with max(x), x[1] or steps from each x to the next. Take x_min, x_max, x_mean or x_mid as"
                    " arguments, and solve a differential equation with ode_rk45."
                )

    def _tried(self, points: Floats, x: Floats) -> Floats:
        """The curve, points by x. If Stan stops at every point, say why."""
        plain = self.bind(self._data(self._used.emptied(), x=x) | self._ridge_data([]))
        curves = plain.values(points, plain.layout.generated["mean_rep"], 1)
        if np.isnan(curves).all() and plain.rejection:
            reason, _, callers = plain.rejection.partition(" (in ")  # the innermost place comes first
            raise ModelError(f"Stan cannot evaluate the curve: {reason} (in {callers.partition(')')[0]}).")
        return curves
