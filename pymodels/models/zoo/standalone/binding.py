"""Which kind of problem each standalone program makes."""

from collections.abc import Mapping

from pymodels.data.observations import Observations
from pymodels.models.declaration import Declaration
from pymodels.models.priors import Prior
from pymodels.models.zoo import declarations as zoo
from pymodels.models.zoo.standalone.base import Standalone
from pymodels.models.zoo.standalone.correlation import Correlation
from pymodels.models.zoo.standalone.mixture import Mixture
from pymodels.models.zoo.standalone.proportions import Contingency, Proportion

_KINDS: dict[object, type[Standalone]] = {
    zoo.correlation.path: Correlation,
    zoo.proportion.path: Proportion,
    zoo.contingency.path: Contingency,
    zoo.mixture.path: Mixture,
}


def holds(model: Declaration) -> bool:
    return bool(model.family) and model.path in _KINDS


def bind(model: Declaration, seed: int, data: Observations, priors: Mapping[str, Prior]) -> Standalone:
    return _KINDS[model.path].of(model, seed, data, priors)
