"""What the zoo's problems share: priors that are data, scaled once to the observations."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Self

from pymodels.base.arrays import Floats
from pymodels.data.observations import Observations
from pymodels.models import censoring
from pymodels.models.declaration import Declaration
from pymodels.models.priors import Prior
from pymodels.models.problem import Problem
from pymodels.models.zoo.cells import SHORTCUT_TOLERANCE


class Scaled(Problem):
    """`statistics` are of the data that the priors were scaled to. They stay as they are under `with_y`."""

    given: Observations
    cells_are_alike = True

    def __init__(
        self,
        model: Declaration,
        seed: int,
        observations: Observations,
        priors: Mapping[str, Prior],
        statistics: Mapping[str, float],
        exact: bool = False,
    ) -> None:
        super().__init__(model, model.source(), seed)
        self.given, self.family, self.chosen, self.statistics = observations, str(model.family), priors, statistics
        self.data = self._sampled_data(exact)

    @staticmethod
    @abstractmethod
    def check(model: Declaration, data: Observations) -> None:
        """Refuse data that the model cannot describe."""

    @abstractmethod
    def _sampled_data(self, exact: bool) -> dict[str, Any]:
        """What the sampler reads. Unless it must be `exact`, it may take a shortcut for many observations."""

    @property
    def _takes_shortcut(self) -> bool:
        return False

    @property
    def priors(self) -> dict[str, str]:
        return {name: str(prior) for name, prior in self.chosen.items()}

    @property
    def size(self) -> int:
        return len(self.given.y)

    def _again(self, seed: int, data: Observations, priors: Mapping[str, Prior], exact: bool = False) -> Self:
        self.check(self.model, data)
        return type(self)(self.model, seed, data, priors, self.statistics, exact)

    def refined(self, points: Floats) -> Self | None:
        if not self._takes_shortcut:
            return None
        exact = self._again(self.seed, self.given, self.chosen, exact=True)
        return None if abs(exact.density(points) - self.density(points)).max() < SHORTCUT_TOLERANCE else exact

    def with_y(self, y: Floats, seed: int) -> Self:
        return self._again(seed, censoring.as_recorded(self.given, y), self.chosen)

    def _allowed(self, priors: Mapping[str, Prior]) -> Mapping[str, Prior]:
        return priors

    def widened(self, names: list[str], factor: float) -> Self:
        priors = {name: prior.widened(factor) if name in names else prior for name, prior in self.chosen.items()}
        return self._again(self.seed, self.given, self._allowed(priors))
