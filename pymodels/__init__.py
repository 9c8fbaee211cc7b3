"""Bayesian model comparison with Stan. Names load on first use, so that importing the package is quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pymodels import zoo
from pymodels.api.model import Model
from pymodels.base.errors import InputError, ModelError, PymodelsError, Refusal, ToolchainError

if TYPE_CHECKING:
    from pymodels import plots
    from pymodels.api.calibration import calibrate
    from pymodels.api.comparison import Comparison, compare, compare_terms, load
    from pymodels.api.fit import Fit
    from pymodels.batch.screens import compare_many, compare_pairs
    from pymodels.data.datasets import dataset
    from pymodels.data.tables.read import read_table

_HOMES = {
    "Comparison": "api.comparison",
    "Fit": "api.fit",
    "calibrate": "api.calibration",
    "compare": "api.comparison",
    "compare_many": "batch.screens",
    "compare_pairs": "batch.screens",
    "compare_terms": "api.comparison",
    "dataset": "data.datasets",
    "load": "api.comparison",
    "read_table": "data.tables.read",
}
__all__ = [
    "Comparison",
    "Fit",
    "InputError",
    "Model",
    "ModelError",
    "PymodelsError",
    "Refusal",
    "ToolchainError",
    "calibrate",
    "compare",
    "compare_many",
    "compare_pairs",
    "compare_terms",
    "dataset",
    "load",
    "plots",
    "read_table",
    "zoo",
]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("pymodels.plots")
    if name in _HOMES:
        return getattr(import_module(f"pymodels.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'pymodels' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
