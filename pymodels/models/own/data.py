"""The data of a user's program: from a dict or from Stan JSON."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pymodels.base import files
from pymodels.base.errors import InputError
from pymodels.models.own.written import Written


def read_json(data: object) -> object:
    """The content of a Stan JSON file. Anything else is returned as it is."""
    is_json = isinstance(data, str | os.PathLike) and os.fspath(data).lower().endswith(".json")
    return load_json(str(data)) if is_json else data


def load_json(data: str) -> dict[str, Any]:
    try:
        content = json.loads(files.read_text(data))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{data} is not valid JSON: {error}.") from None
    if not isinstance(content, dict):
        raise InputError(f"{data} must hold one JSON object, with an entry for each of the program's data.")
    return content


def cleaned(written: Written, data: Mapping[str, Any]) -> dict[str, Any]:
    """The entries that the program declares, as arrays. Tuples and complex numbers are left for Stan to check."""
    declared = written.reading.program.declared("data")
    entries = {name: value for name, value in data.items() if name in declared}
    for name, value in entries.items():
        kind = declared[name].base
        if kind == "tuple" or kind.startswith("complex"):
            continue
        try:
            cells = np.asarray(value)
            values = np.where(pd.isna(cells), np.nan, cells).astype(float)
        except ValueError, TypeError:
            raise InputError(f"The data entry {name} must hold numbers, in rows of equal length.") from None
        if (bad := np.isnan(values) | (np.isinf(values) & (name in written.roles.observed))).any():
            place = f"[{', '.join(str(index + 1) for index in np.argwhere(bad)[0])}]" if values.ndim else ""
            raise InputError(f"{name}{place} is missing or infinite. Leave that observation out of the data.")
        whole = kind == "int" and (values == values.round()).all()
        entries[name] = values.astype(np.int64) if whole else values
    if "prior_only" in declared and entries.setdefault("prior_only", np.array(0)):
        raise InputError("prior_only must be 0 in the data: pymodels sets it when it needs the prior.")
    return entries
