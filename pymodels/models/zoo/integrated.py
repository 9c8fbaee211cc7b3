"""The JZS models under normal noise, with their means and sigma integrated out, for many sets of data at once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, product

import numpy as np

from pymodels.base.arrays import Floats
from pymodels.base.files import STAN
from pymodels.engine.density import Density
from pymodels.engine.source import Source
from pymodels.models.declaration import Declaration
from pymodels.models.priors import Prior

MOST_GROUPS = 3  # each one more adds an axis to the grid
_PROGRAMS = ("effect_size.stan", "shifted_mean.stan", "null_mean.stan")  # of the models that it stands for
_LOG_G_STEP = 0.6  # the peak in log g is about as wide as its prior, whatever the data. The rule's error is then 1e-6
_LEAST_G = 1 / 50  # of the squared scale of delta, where the prior has fallen by 25 log units
_LOG_G_REACH, _SPREAD_REACH = 21, 5  # from there, and in sds of the prior: enough for effects of 10 sds


@cache
def source() -> Source:
    return Source.read(STAN / "groups/integrated.stan")


def stands_for(model: Declaration) -> bool:
    is_plain = set(model.options) <= {"normal", "unequal"}
    return is_plain and model.family in ("groups", "sample", "pairs") and model.path.name in _PROGRAMS


def takes(priors: Mapping[str, Prior]) -> bool:
    """Whether these are of the families that the integrals assume."""
    flat, centred = {"mu": "uniform", "sigma": "log_uniform"}, {"delta": "cauchy", "spread": "normal"}
    return all(
        prior.family == (flat | centred)[name]
        and (prior.lower, prior.upper) == (-math.inf, math.inf)
        and (name in flat or prior.arguments[0] == 0)
        for name, prior in priors.items()
    )


def pairs(groups: int) -> list[tuple[int, int]]:
    """The earlier and the later of each difference. For one sample, the earlier is its null value."""
    return list(combinations(range(max(groups, 2)), 2))


@dataclass(frozen=True)
class Grid:
    """One model and the sizes of its groups, at nodes of the spreads and log g. A scale is 0 where there is no such."""

    sizes: tuple[int, ...]
    delta_scale: float
    spread_scale: float
    reach: int = 1  # times the usual
    is_coarse: bool = False  # it has every other node, and gives the posterior at each

    @property
    def freedom(self) -> int:
        return sum(self.sizes) - (len(self.sizes) > 1)

    @cached_property
    def _log_g(self) -> list[Floats]:
        if not self.delta_scale:
            return []
        least = math.log(_LEAST_G * self.delta_scale**2)
        return [np.arange(least, least + self.reach * _LOG_G_REACH, _LOG_G_STEP * (1 + self.is_coarse))]

    @cached_property
    def _spreads(self) -> list[Floats]:
        if not self.spread_scale:
            return []
        # No peak is narrower than this: n observations bend the log likelihood of a spread by n / 2 at most.
        step = (sum(self.sizes) / 2 + 1 + self.spread_scale**-2) ** -0.5
        far = self.reach * _SPREAD_REACH * self.spread_scale
        return [np.arange(-far, far, step * (1 + self.is_coarse))] * (len(self.sizes) - 1)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self._spreads + self._log_g))

    @property
    def steps(self) -> Floats:
        return np.array([nodes[1] - nodes[0] for nodes in self._spreads + self._log_g])

    @cached_property
    def _sums(self) -> Floats:
        """Mu, and then each difference, as weights of the groups' means."""
        groups = len(self.sizes)
        means = np.eye(groups) if groups > 1 else np.array([[0.0], [1.0]])
        differences = [means[later] - means[earlier] for earlier, later in pairs(groups) if self.delta_scale]
        return np.array([np.divide(self.sizes, sum(self.sizes)), *differences])[: None if self.is_coarse else 0]

    @cached_property
    def _density(self) -> Density:
        spread, (log_g,) = np.array(list(product(*self._spreads))), self._log_g or [np.zeros(1)]
        data = {
            "G": len(self.sizes),
            "sizes": np.array(self.sizes),
            "has_effect": len(self._log_g),
            "unequal": int(bool(self._spreads)),
            "delta_scale": self.delta_scale,
            "spread_scale": self.spread_scale,
            "K": len(log_g),
            "log_g": log_g,
            "J": len(spread),
            "spread": spread,
            "R": len(self._sums),
            "sums": self._sums,
        }
        return Density(source(), data, 0)

    def values(self, cells: Floats, *names: str) -> list[Floats]:
        """Outputs of the program, each with a row for each set of data: its groups' means, and their squares."""
        spans = [self._density.layout.generated[name] for name in names]
        found = self._density.values(cells, np.concatenate([np.arange(span.start, span.stop) for span in spans]))
        return np.split(found, np.cumsum([len(span) for span in spans])[:-1], axis=1)

    @cached_property
    def relative_sds(self) -> Floats:
        """Of the groups, in sigmas, at each node."""
        groups = len(self.sizes)
        found = self.values(np.ones((1, 2 * groups)), "relative_sds")[0].reshape(groups, -1).T
        return found.repeat(math.prod(map(len, self._log_g)), axis=0)
