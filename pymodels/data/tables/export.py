"""Tables for spreadsheets and for programs."""

import json
import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from pymodels.base import files


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    risky = isinstance(cell, str) and (cell.lstrip()[:1] in tuple("=+-@") or cell[:1] in tuple("\t\r"))
    return f"'{cell}" if risky else cell


def to_csv(table: pd.DataFrame) -> str:
    table = table.reset_index() if table.index.name else table
    return table.astype(object).map(_inert).rename(columns=_inert).to_csv(index=False, lineterminator="\r\n")


def _plain(value: object) -> object:
    if isinstance(value, float):  # first, since a large table is mostly these
        return float(value) if math.isfinite(value) else None
    if isinstance(value, pd.DataFrame):
        value = (value.reset_index() if value.index.name else value).to_dict("records")
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if value is pd.NA else value


def to_json(value: object) -> str:
    """Strict JSON, with a table as a list of rows and null for what is missing or infinite."""
    return json.dumps(_plain(value), indent=2, allow_nan=False, default=str)


def deliver(text: str, path: files.PathLike | None) -> str:
    if path is not None:
        files.write_text(path, text)
    return text
