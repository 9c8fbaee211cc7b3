"""From a column that holds the logarithms of doses to the doses."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import InputError
from pymodels.data.observations import Covariate
from pymodels.data.tables.read import describe_row
from pymodels.data.tables.values import measurements

_BASES = {"10": 10.0, "2": 2.0, "e": math.e}
_MINUS_INFINITY = r"[-−–]\s*(?:inf|infinity|∞)"
_LOG_IN_NAME = re.compile(r"(?P<minus>[-−]\s*)?(?<![a-z])(?P<log>(?i:log_?10|log_?2|log|ln))(?![a-z0-9])[\s_.]*")
_STATED_BASES = {"log10": "10", "log2": "2", "ln": "e"}
_MOST_DECADES = 60  # as for any x
# A log of 0 that lies this far above all others, in decades and in their widest steps, is a control typed as 0.
_LONE_DECADES, _LONE_STEPS = 2, 2


def base_of(log_x: Any) -> str:
    """The name of the base, or nothing if x is not a logarithm."""
    if log_x is None or isinstance(log_x, bool | np.bool):
        return "10" if log_x else ""
    for name, value in _BASES.items():
        if isinstance(log_x, str | int | float | np.number) and log_x in (name, value):
            return name
    raise InputError(f"log_x= (--log-x) takes the base of the logarithms: 10, 2 or 'e', not {log_x!r}.")


def _check_name(name: Any, log_x: Any) -> None:
    """The column's name must not contradict what is about to be assumed."""
    if not (stated := _LOG_IN_NAME.search(str(name))):
        return
    if stated["minus"] and stated.start() == 0:
        raise InputError(f"The column {name!r} holds negative logarithms. For log_x=, change their sign and its name.")
    base = _STATED_BASES.get(stated["log"].lower().replace("_", ""), "10")
    if log_x is True and base != "10":
        raise InputError(
            f"The column {name!r} seems to be in base {base}. Say which, as with log_x={base!r} (--log-x)."
        )


def read(frame: pd.DataFrame, name: Any, log_x: Any, missing: Any) -> tuple[Floats, str]:
    """The doses and their unit. A log of minus infinity is a dose of 0."""
    _check_name(name, log_x)
    is_control = frame[name].astype("str").str.strip().str.fullmatch(_MINUS_INFINITY, case=False, na=False).to_numpy()
    logs, unit = measurements(frame, name, missing, ~is_control)
    logs[is_control] = np.nan
    base = _BASES[base_of(log_x)]
    decades = logs * math.log10(base)
    if (is_extreme := abs(decades) >= _MOST_DECADES).any():
        row = int(is_extreme.argmax())
        raise InputError(
            f"The column {name!r} has {logs[row]:g} in {describe_row(frame, row)}, which is not the log of a dose."
            " If the column holds the doses themselves, leave out log_x= (--log-x). For no dose, write -inf."
        )
    steps = np.diff(np.unique(decades[~np.isnan(decades)]))
    if len(steps) > 1 and np.nanmax(logs) == 0 and steps[-1] > max(_LONE_DECADES, _LONE_STEPS * steps[:-1].max()):
        raise InputError(
            f"The column {name!r} has 0 in {describe_row(frame, int((logs == 0).argmax()))}, far above its other logs."
            " That is a dose of 1. If the row is a control with no dose, write -inf. If the dose is right, give the"
            " doses themselves, without log_x= (--log-x)."
        )
    return np.where(is_control, 0.0, base**logs), unit


def require_doses(frame: pd.DataFrame, name: Any, rows: Ints) -> None:
    """`rows` have a measurement and no log dose. That is how a control is often written, so they are not dropped."""
    if len(rows):
        raise InputError(
            f"The column {name!r} has no log dose in {describe_row(frame, rows[0])}. If that is a control with no dose,"
            " write -inf in the cell. To leave out all such rows, give fill_down=False (--no-fill-down)."
        )


def covariate(name: Any, unit: str, log_x: Any, doses: Floats) -> Covariate:
    """Named as the column is without its "log", so that "log10(conc)" becomes "conc"."""
    bare, count = _LOG_IN_NAME.subn("", str(name), count=1)
    bare = re.sub(r"^\(([^()]*)\)", r"\1", bare).strip(" _.") if count else ""
    label = f"dose ({bare})" if re.fullmatch("[mμµunp]?M", bare) else bare or "dose"
    label = f"{label} ({unit})" if unit and f"({unit})" not in label else label
    return Covariate(label, doses, log_base=base_of(log_x), log_name=str(name))
