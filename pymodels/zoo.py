"""The models that come with pymodels, by name: `zoo.hill`, or `zoo.MODELS["hill"]`."""

from pymodels.api.model import Model
from pymodels.models.zoo import declarations

MODELS = {name: Model(**vars(declared)) for name, declared in declarations.MODELS.items()}


def get(model: object) -> Model:
    """A Model from its name, with any options after colons, or from the path of a Stan file."""
    return Model(**vars(declarations.get(model)))


def __getattr__(name: str) -> Model:
    if name not in MODELS:
        raise AttributeError(f"The zoo has no model {name!r}.")
    return MODELS[name]


def __dir__() -> list[str]:
    return ["MODELS", *MODELS]
