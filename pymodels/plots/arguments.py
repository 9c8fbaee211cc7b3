"""Plots are drawn from plain records, and users hand them the public objects that hold those."""

from typing import Any

from pymodels.analysis import fitting
from pymodels.analysis.records import Compared, Fitted
from pymodels.base.errors import InputError
from pymodels.data.observations import Observations
from pymodels.data.selection import select
from pymodels.models.options import Options


def fitted(fit: Any) -> Fitted:
    found = getattr(fit, "fitted", fit)
    if not isinstance(found, Fitted):
        raise InputError(f"This plot takes one fit, such as result.fits[name], not a {type(fit).__name__}.")
    fitting.sampled(found)
    return found


def compared(result: Any) -> Compared:
    found = getattr(result, "compared", result)
    if not isinstance(found, Compared):
        raise InputError(f"This plot takes the result of compare, not a {type(result).__name__}.")
    return found


def observations(data: Any, columns: dict[str, Any]) -> Observations:
    found = data.observations if hasattr(type(data), "report") else data
    if found is None and not columns:
        raise InputError("It is not clear which of these data are the observations.")
    if isinstance(found, Observations):
        return found
    return select(found, Options.of({"unit": False} | columns).selection)  # a plot claims no independence
