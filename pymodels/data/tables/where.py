"""Conditions that keep some rows, such as state=treated. They are matched as text, and never run."""

import operator
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymodels.base.errors import InputError
from pymodels.base.names import fold, split_names, squeeze
from pymodels.data.tables import numbers
from pymodels.data.tables.values import as_typed, find_label, measurements, spell

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CONDITION = re.compile(r'\s*(?:"(?P<quoted>[^"]+)"|(?P<plain>.+?))\s*(?P<sign>[=!<>]=|[=<>])\s*(?P<value>\S.*?)\s*')


class Condition(NamedTuple):
    column: Any
    sign: str
    values: list[str]
    text: str | None = None  # the values as they were typed, which may be one label that holds commas

    def __str__(self) -> str:
        return f"{self.column}{self.sign}{self.text or ','.join(self.values)}"


def parse(where: Any) -> list[Condition]:
    """From a dict of columns and the values to keep, or from one or more texts."""
    if where is None:
        return []
    if isinstance(where, Mapping):
        lists = {name: values if pd.api.types.is_list_like(values) else [values] for name, values in where.items()}
        return [Condition(name, "=", list(map(spell, values))) for name, values in lists.items()]
    conditions = []
    for text in where if isinstance(where, list | tuple) else [where]:
        match = _CONDITION.fullmatch(text) if isinstance(text, str) else None
        if not match:
            given = repr(text) if isinstance(text, str) else f"a {type(text).__name__}"
            raise InputError(f"where= (--where) takes conditions such as 'state=treated' or 'dose<10', not {given}.")
        sign, value = match["sign"].replace("==", "="), re.sub(r"^'([^']*)'$", r'"\1"', match["value"])
        conditions.append(Condition(match["quoted"] or match["plain"], sign, split_names(value), value))
    return conditions


def meets(
    frame: pd.DataFrame, name: Any, condition: Condition, rows: np.ndarray, missing: Any, case: str | None
) -> np.ndarray:
    """Which rows meet the condition on the column `name`. Only those in `rows` need hold numbers."""
    if condition.sign in _ORDERS:
        limits = numbers.readings(condition.text or "")
        if not limits or (len(limits) > 1 and "," in str(condition.text)):
            raise InputError(f"The condition {str(condition)!r} needs a plain number after {condition.sign}.")
        return _ORDERS[condition.sign](measurements(frame, name, missing, rows)[0], next(iter(limits.values())))
    codes, distinct = pd.factorize(as_typed(frame[name]))
    labels = [spell(label) for label in distinct]
    is_one = condition.text is not None and fold(condition.text) in map(fold, labels)
    wanted = [condition.text] if is_one else condition.values
    chosen = {find_label(value, labels, f"{name} called") for value in wanted}
    folded = set(map(fold, chosen))
    for label in set(labels) - chosen:
        if fold(label) in folded and case != "keep":
            if case != "merge" and squeeze(label) not in map(squeeze, chosen):
                raise InputError(
                    f"The column {name!r} has the label {label!r}, which differs only in case from that in"
                    f" {str(condition)!r}. Say whether they are one with case='merge' or case='keep' (--case)."
                )
            chosen.add(label)
    equal = np.array([*(label in chosen for label in labels), False])[codes]
    return equal if condition.sign == "=" else ~equal
