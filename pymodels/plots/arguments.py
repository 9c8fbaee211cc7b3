"""Plots are drawn from plain records, and users hand them the public objects that hold those."""

from typing import Any

from pymodels.analysis import fitting
from pymodels.analysis.records import Compared, Fitted
from pymodels.base.errors import InputError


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
