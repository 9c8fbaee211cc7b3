"""An outcome that is written in words, such as yes and no, as codes from 0. Of two labels, the event has the code 1."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pymodels.base.errors import InputError
from pymodels.base.names import fold, quoted, squeeze
from pymodels.data.tables import numbers
from pymodels.data.tables.read import describe_row
from pymodels.data.tables.values import as_text, find_label, spell

_MOST_LABELS = 30  # a column with more holds names or notes
_STRAY = 0.1  # share of the rows, below which other words beside yes and no are slips or marks for no answer
_LIKE_A_NUMBER = re.compile(r"[-+−.,€£$¥~≈(\s]*\d|#")
_NO_ANSWER = re.compile(r"[-–—?.*]+|missing|unknown", re.I)
_NEGATION = re.compile(r"(?:not?|non|un|in)[-_ ]?")
_SURVIVAL = re.compile(r"surviv|alive|viab", re.I)
# Each event follows its opposite.
_OPPOSITES = [
    tuple(pair.split("/"))
    for pair in (
        *("no/yes", "n/y", "false/true", "f/t", "nein/ja", "non/oui", "falsch/wahr", "faux/vrai", "-/+"),
        *("absent/present", "negative/positive", "neg/pos", "failure/success", "fail/pass", "failed/passed"),
        *("wrong/right", "wrong/correct", "miss/hit", "healthy/sick", "healthy/diseased", "control/case"),
    )
]
_FATES = [(living, dead) for living in ("alive", "live", "survived", "lived") for dead in ("dead", "died")]


def _usual_event(labels: Sequence[str], name: str) -> str | None:
    """Of two labels that are opposites. Death is the event, unless the column is named for survival."""
    spelling = {fold(label): label for label in labels}
    fates = [fate[::-1] for fate in _FATES] if _SURVIVAL.search(name) else _FATES
    for other, event in (*_OPPOSITES, *fates):
        if {other, event} == set(spelling):
            return spelling[event]
    short, long = sorted(spelling, key=len)[0], sorted(spelling, key=len)[-1]
    return spelling[short] if long.endswith(short) and _NEGATION.fullmatch(long.removesuffix(short)) else None


def _texts(column: pd.Series, missing: Any) -> pd.Series:
    codes, cells = pd.factorize(column)
    spelled = as_text(pd.Series([*map(spell, cells), ""], dtype="str"), missing)
    return pd.Series(spelled.to_numpy(object)[codes])


def _are_words(column: pd.Series, missing: Any) -> bool:
    if column.dtype.kind in "iufcbmM":
        return bool(column.isna().all())
    cells = _texts(pd.Series(column.unique()[: 4 * _MOST_LABELS]), missing).dropna()
    return not any(_LIKE_A_NUMBER.match(cell) or numbers.is_limit(cell) or numbers.is_number(cell) for cell in cells)


def _merged(cells: pd.Series, name: str, case: str | None) -> pd.Series:
    """Yes and yes are one label. AA and Aa may be two."""
    first: dict[str, str] = {}
    merged = {label: first.setdefault(fold(label), label) for label in sorted(cells.dropna().unique())}
    twins = [(known, label) for label, known in merged.items() if squeeze(known) != squeeze(label)]
    if twins and case == "keep":
        return cells
    if twins and case != "merge" and not (len(first) == 2 and _usual_event(list(first.values()), name)):
        raise InputError(
            f"The column {name!r} has the labels {twins[0][0]!r} and {twins[0][1]!r}, which differ only in case."
            " Say whether they are one with case='merge' or case='keep' (--case)."
        )
    return cells.map(merged)


def _check_strays(frame: pd.DataFrame, cells: pd.Series, name: str) -> None:
    """A mark for no answer, or a slip beside yes and no, must not become a category."""
    counts = cells.value_counts()
    labels = counts.index.tolist()
    is_pair = len(labels) > 1 and _usual_event(labels[:2], name) is not None
    if is_pair and counts.iloc[2:].sum() < _STRAY * counts.sum():
        strays = labels[2:]
    else:
        signs = {"+", "-"} if "+" in labels else set()
        strays = [label for label in labels if _NO_ANSWER.fullmatch(label) and label not in signs]
    if strays:
        row = int((cells == strays[0]).argmax()) % len(frame)
        raise InputError(
            f"The column {name!r} has {strays[0]!r} in {describe_row(frame, row)}, among"
            f" {quoted(label for label in labels if label not in strays)}. Correct the cell or, if it marks a missing"
            f" value, say so with missing={strays[0]!r} (--missing)."
        )


def encode(frame: pd.DataFrame, measured: Sequence[Any], event: Any, missing: Any, case: str | None) -> tuple[str, ...]:
    """Puts codes in the place of the columns' labels, and gives those. Numbers stay, unless an `event` is named."""
    if event is None and not all(_are_words(frame[column], missing) for column in measured):
        return ()
    name = str(measured[0])
    cells = pd.concat([_texts(frame[column], missing) for column in measured], ignore_index=True)
    count = len(set(map(fold, cells.dropna().unique())))
    is_undetected = all(map(numbers.lacks_its_limit, cells.dropna().unique()))
    if event is None and (is_undetected or count > min(_MOST_LABELS, max(2, cells.count() / 2))):
        return ()
    if count > _MOST_LABELS:
        raise InputError(f"event= (--event) chooses among a few labels, but {name!r} has {count:,} different values.")
    cells = _merged(cells, name, case)
    _check_strays(frame, cells, name)
    labels = sorted(cells.dropna().unique())
    if isinstance(kind := frame[measured[0]].dtype, pd.CategoricalDtype):
        order = {spell(label): place for place, label in enumerate(kind.categories)}
        labels.sort(key=lambda label: order.get(label, len(order)))
    if len(labels) == 1:
        labels = next((list(pair) for pair in _OPPOSITES if fold(labels[0]) in pair), labels)
        if len(labels) == 1:
            raise InputError(f"{name} is constant: every value is {labels[0]!r}.")
        cells = cells.map(fold, na_action="ignore")
    if event is None and len(labels) > 2:
        codes = {label: code for code, label in enumerate(labels)}
    else:
        chosen = _usual_event(labels, name) or labels[-1] if event is None else find_label(event, labels, "event")
        codes = {label: int(label == chosen) for label in labels}
        rest = [label for label in labels if label != chosen]
        labels = [rest[0] if len(rest) == 1 else f"not {chosen}", chosen]
    for column, values in zip(measured, np.split(cells.map(codes).to_numpy(float), len(measured)), strict=True):
        frame[column] = values
    return tuple(labels)
