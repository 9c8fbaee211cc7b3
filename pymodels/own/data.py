"""The data of a user's program: from a dict, from Stan JSON, or from the columns of a table."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pymodels import files
from pymodels.engine.source import Source
from pymodels.errors import InputError
from pymodels.names import quoted
from pymodels.observations import Observations

_GROUP_COUNTS = ("k", "j", "g", "n_groups", "ngroups", "n_group")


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


def cleaned(source: Source, data: Mapping[str, Any]) -> dict[str, Any]:
    """The entries that the program declares, as arrays. Tuples and complex numbers are left for Stan to check."""
    declared = source.declared("data")
    entries = {
        name: value for name, value in data.items() if re.search(rf"\b{re.escape(str(name))}\b", source.body("data"))
    }
    for name, value in entries.items():
        kind = declared.get(name, "tuple")
        if "tuple" in kind or "complex" in kind:
            continue
        try:
            cells = np.asarray(value)
            values = np.where(pd.isna(cells), np.nan, cells).astype(float)
        except (ValueError, TypeError):
            raise InputError(f"The data entry {name} must hold numbers, in rows of equal length.") from None
        if (bad := np.isnan(values) | (np.isinf(values) & (name in source.variates()))).any():
            place = f"[{', '.join(str(index + 1) for index in np.argwhere(bad)[0])}]" if values.ndim else ""
            raise InputError(f"{name}{place} is missing or infinite. Leave that observation out of the data.")
        whole = kind.endswith("int") and (values == values.round()).all()
        entries[name] = values.astype(np.int64) if whole else values
    if "prior_only" in declared and entries.setdefault("prior_only", np.array(0)):
        raise InputError("prior_only must be 0 in the data: pymodels sets it when it needs the prior.")
    return entries


def from_observations(
    source: Source, observations: Observations, extra: Mapping[str, Any], spare: Mapping[str, Any]
) -> dict[str, Any]:
    """Give each declared variable its part by how the program uses it: the variate is y, another vector is x.

    `extra` entries come before those parts, and `spare` ones after.
    """
    wanted = {
        name: kind for name, kind in source.declared("data").items() if name not in extra and name != "prior_only"
    }
    y = next(iter(source.variates()), "y")
    vectors = [name for name, kind in wanted.items() if kind in ("vector", "array real") and name != y]
    indices = [name for name, kind in wanted.items() if kind == "array int" and name != y]
    data: dict[str, Any] = {y: observations.y}
    if observations.x is not None and ("x" in vectors or len(vectors) == 1):
        data["x" if "x" in vectors else vectors[0]] = observations.x
    if observations.group is not None and len(indices) == 1:
        data[indices[0]] = observations.group + 1
    for name in (name for name, kind in wanted.items() if kind == "int"):
        if re.search(rf"\[\s*{name}\s*\][^;]*\b{y}\s*[;,]", source.body("data")):
            data[name] = len(observations.y)
        elif observations.group is not None and name.lower() in _GROUP_COUNTS:
            data[name] = len(observations.labels)
    data = {**spare, **data}
    if missing := [name for name in wanted if name not in data]:
        raise InputError(
            f"{source.name} needs the data {quoted(missing)}, which the table does not give."
            " Supply them with stan_data= (--stan-data)."
        )
    return {**data, **extra}


def find_observations(source: Source, data: Mapping[str, Any]) -> tuple[list[str], str | None, Observations | None]:
    """The names of the observed variables and of x, and the observations, as far as the program shows them."""
    arrays = {name: value for name, value in data.items() if isinstance(value, np.ndarray)}
    names = [name for name in source.variates() or ["y", "Y"] if name in arrays]
    if not names:
        return [], None, None
    y = np.concatenate([arrays[name].ravel("F") for name in names]).astype(float)
    beside = {name: values for name, values in arrays.items() if values.shape == y.shape and name not in names}
    reals = [name for name, values in beside.items() if values.dtype.kind == "f" and len(np.unique(values)) > 1]
    x = "x" if "x" in beside else reals[0] if len(reals) == 1 else None
    by = next((name for name in beside if name.lower() in ("g", "group", "groups")), None)
    labels, group = np.unique(beside[by], return_inverse=True) if by and not x else ((), None)
    x_values = beside[x].astype(float) if x else None
    return (
        names,
        x,
        Observations(y, ", ".join(names), x_values, x or "x", group, by or "group", tuple(map(str, labels))),
    )
