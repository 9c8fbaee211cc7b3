"""Bayesian model comparison with Stan. Names load on first use, so that importing the package is quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pymodels import zoo
from pymodels.errors import InputError, ModelError, PymodelsError, Refusal, ToolchainError
from pymodels.model import Model

if TYPE_CHECKING:
    from pymodels import plots
    from pymodels.calibration import calibrate
    from pymodels.comparison import Comparison, compare
    from pymodels.datasets import dataset
    from pymodels.fit import Fit
    from pymodels.saving import load
    from pymodels.screens import compare_many, compare_pairs
    from pymodels.tables.read import read_table

_HOMES = {
    "Comparison": "comparison",
    "Fit": "fit",
    "calibrate": "calibration",
    "compare": "comparison",
    "compare_many": "screens",
    "compare_pairs": "screens",
    "dataset": "datasets",
    "load": "saving",
    "read_table": "tables.read",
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
