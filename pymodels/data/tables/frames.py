"""Whatever the user passes as data, as a DataFrame."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pymodels.base.errors import InputError
from pymodels.base.names import fold
from pymodels.data.tables.read import read_table


def as_frame(
    data: object, only: Collection[object] | None = None, missing: Any = (), with_labels: bool = False
) -> pd.DataFrame:
    """Of a file or a dict, the columns that `only` does not name may be left out, unless they may label its rows."""
    if isinstance(data, str | os.PathLike):
        return read_table(data, only=only, with_labels=with_labels, missing=missing)
    if isinstance(data, pd.DataFrame):
        flat = data.columns.nlevels == 1
        return data if flat else data.set_axis([" ".join(map(str, parts)) for parts in data.columns], axis=1)
    if data is None:
        return pd.DataFrame()
    try:
        if isinstance(data, Mapping):
            sought = set(map(fold, only or ()))
            names = [name for name in data if fold(name) in sought]
            names = names if sought and sought == set(map(fold, names)) else list(data)
            columns = {name: as_series(data[name]) for name in names if is_column(data[name])}
            length = max(map(len, columns.values()), default=0)
            for name in data if with_labels else ():
                if name not in columns and _is_flat(data[name], length):
                    columns[name] = as_series(data[name])
            return pd.DataFrame(columns)
        if isinstance(data, np.ndarray) and (data.ndim == 2 or data.dtype.names):
            return pd.DataFrame(data)
        if isinstance(data, list | tuple) and data and all(map(is_column, data)):
            return as_frame({f"group {index + 1}": values for index, values in enumerate(data)})
        if is_column(data):
            return pd.DataFrame({"y": as_series(data)})
    except (ValueError, TypeError) as error:
        raise InputError(f"The data are not a table: {error}.") from None
    raise InputError(f"The data must be a DataFrame, a dict of columns, an array or a path, not {type(data).__name__}.")


def is_column(values: Any) -> bool:
    return pd.api.types.is_list_like(values) and not isinstance(values, Mapping) and np.ndim(values) == 1


def _is_flat(values: Any, length: int) -> bool:
    """Whether an entry of a dict, which may hold anything, is a column of this length."""
    is_sequence = isinstance(values, list | tuple | np.ndarray | pd.Series | pd.Categorical)
    return is_sequence and getattr(values, "ndim", 1) == 1 and len(values) == length


def as_series(values: Any) -> pd.Series:
    return pd.Series(values).reset_index(drop=True)
