"""Simulated observations of a user's program: from its likelihood's statements, or else by its own y_rep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from pymodels.base.arrays import Floats, Ints, spread
from pymodels.base.errors import ModelError, Refusal
from pymodels.data.observations import Observations
from pymodels.engine.density import Density
from pymodels.language.flow import joined
from pymodels.models.own.likelihood import Likelihood, Pointwise
from pymodels.models.own.records import Recorded
from pymodels.models.own.written import SUPPLIED, Bound

_Y_REP_ENDINGS = ("_rep", "rep", "_pred", "_ppc", "_sim", "_tilde")
_COMPARED, _REPLICATES = 100, 200  # observations, and draws of each, on which two y_rep are compared
_FALSE_ALARM = 1e-6  # of that comparison


@dataclass(frozen=True)
class Simulator:
    name: str
    whole: Bound
    outputs: Density
    likelihood: Likelihood | None
    observations: Observations | None
    finite_points: Floats
    observed: Sequence[str]
    y_variable: str
    x_variable: str | None

    @property
    def _derived(self) -> Pointwise | None:
        return self.likelihood.pointwise if self.likelihood else None

    @cached_property
    def own_columns(self) -> Ints:
        """Those of the program's own y_rep, if it has one for each observation."""
        spans = self.outputs.layout.generated
        names = [stem + ending for ending in _Y_REP_ENDINGS for stem in (self.y_variable, "y")]
        found = np.array(next((spans[name] for name in names if name in spans), []), dtype=np.int64)
        return found if self.observations and len(found) == len(self.observations.y) else found[:0]

    @cached_property
    def _can_simulate(self) -> bool:
        if not self._derived:
            return False
        simulated = self._derived.y_rep(self.finite_points, 1, np.arange(len(self._derived.units.main)))
        return bool((~np.isnan(simulated)).any(axis=0).all())

    @property
    def feeds_on_itself(self) -> bool:
        """Whether observations may predict others, as in a time series. y_rep then looks one step ahead."""
        densities = [
            density for term in (self.likelihood.terms if self.likelihood else []) for density in term.flow.densities
        ]
        inputs = joined(d.given | d.variate if d.variate.parameters else d.given for d in densities)
        return bool(inputs.data & set(self.observed))

    def own_differs(self) -> bool:
        if not (self._derived and len(self.own_columns) and self._can_simulate) or self.feeds_on_itself:
            return False
        which, points = spread(len(self.own_columns), _COMPARED), np.tile(self.finite_points[0], (_REPLICATES, 1))
        own, derived = self.outputs.values(points, self.own_columns[which], 1), self._derived.y_rep(points, 3, which)
        if not (np.isfinite(own).all() and np.isfinite(derived).all()):
            return False
        ranks = scipy.stats.rankdata(np.vstack([own, derived]), axis=0)
        return bool(
            scipy.stats.ks_2samp(*(half.ravel() for half in np.split(ranks, 2)), method="asymp").pvalue < _FALSE_ALARM
        )

    def _y_rep(self, data: Mapping[str, Any] | None, points: Floats, seed: int, which: Ints) -> Floats:
        """With `data`, for those in place of the problem's own."""
        if self._derived and self._can_simulate:
            recorded = self._derived.recorded
            recorded = Recorded(recorded.bound.changed(data), recorded.count) if data else recorded
            return replace(self._derived, recorded=recorded).y_rep(points, seed, which)
        if not len(self.own_columns):
            raise Refusal(f"No y_rep can be derived from {self.name}: generate a simulated value for each observation.")
        outputs = self.whole.changed(data).density(outputs=True) if data else self.outputs
        return outputs.values(points, self.own_columns[which], seed)

    def predict(self, points: Floats, seed: int, which: Ints | None = None, x: Floats | None = None) -> Floats:
        count = len(self.observations.y) if self.observations else 0
        if x is None:
            return self._y_rep(None, points, seed, np.arange(count) if which is None else which)
        room = max(count - 1, 1)
        return np.hstack([self._at(points, seed + start, x[start : start + room]) for start in range(0, len(x), room)])

    def _at(self, points: Floats, seed: int, x: Floats) -> Floats:
        """Put new values in place of the last measured x. The first observation shows if that changes the curve."""
        name, count = self.x_variable, len(self.observations.y) if self.observations else 0
        beside = [
            key for key, value in self.whole.data.items() if count in np.shape(value) and key not in self.observed
        ]
        beside = [key for key in beside if not key.startswith(SUPPLIED)]
        refusal = Refusal(f"{self.name} cannot predict at new x: its y_rep depends on more than each one's own x.")
        if beside != [name] or name is None or self.feeds_on_itself:
            raise refusal
        moved = {name: np.concatenate([self.whole.data[name][: count - len(x)], x])}
        try:
            first = [self._y_rep(data, points[:1], seed, np.arange(1)) for data in (None, moved)]
        except ModelError as error:
            raise Refusal(str(error)) from None
        if not np.allclose(first[0], first[1], rtol=1e-9, atol=0):
            raise refusal
        return self._y_rep(moved, points, seed, np.arange(count - len(x), count))
