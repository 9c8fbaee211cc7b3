"""A table's y, x and groups as the data of a user's program, by what the program does with each variable."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pymodels.base.errors import InputError
from pymodels.base.names import quoted
from pymodels.data.observations import Covariate, Factor, Observations
from pymodels.language import shapes, writing
from pymodels.language import syntax as s
from pymodels.language.flow import joined
from pymodels.language.observed import SWITCH
from pymodels.models.own.written import Written

_SUPPLY = "Supply the others with stan_data= (--stan-data)."


def _outcome(written: Written, wanted: list[str], table: Observations) -> str:
    """Of two variables that have distributions, one is x measured with error if the other's has all its parameters."""
    candidates = [name for name in written.roles.observed if name in wanted]
    densities = [density for term in written.reading.terms for density in term.flow.densities]
    if len(candidates) == 2 and table.x is not None:
        first, second = (
            joined(d.given for d in densities if name in d.variate.values).parameters for name in candidates
        )
        own = [joined(d.arguments[0] for d in densities if name in d.variate.values).parameters for name in candidates]
        candidates = candidates[1:] if own[0] < second else candidates[:1] if own[1] < first else candidates
    if not written.roles.observed and "y" in wanted:
        return "y"
    if len(candidates) != 1:
        found = (
            f"gives distributions to {quoted(candidates)}" if candidates else "does not show which data were observed"
        )
        raise InputError(
            f"{written.source.name} {found}. Name the one that takes {table.y_name} with observed="
            f" (--observed). {_SUPPLY}"
        )
    return candidates[0]


def _indexed_by(program: s.Program, name: str, written: Written) -> list[s.Expression]:
    """The sizes of whatever the variable indexes."""
    sizes = []
    for node in (node for block in program.blocks.values() for node in s.walk(block)):
        if isinstance(node, s.Index) and isinstance(node.base, s.Name):
            kind = written.reading.shapes.types.get(node.base)
            pairs = zip(node.indices, shapes.extents(kind) if kind else (), strict=False)
            flows = written.reading.flows.of
            sizes += [
                size for index, size in pairs if index in flows and flows[index].copied and name in flows[index].values
            ]
    return sizes


def _is_indicator(kind: s.Type) -> bool:
    return [writing.expression(kind.bound(side)) for side in ("lower", "upper")] == ["0", "1"]


def _errors(file: str, free: list[str], beside: list[str], table: Observations) -> dict[str, Any]:
    """The known errors, for the variable that is called y_error or as their column is. A scalar takes one for all."""
    assert table.y_error is not None
    names = list(dict.fromkeys(["y_error", table.y_error_name]))
    name = next((name for name in names if name in free), None)
    if name is None:
        raise InputError(
            f"{file} would ignore the known errors. Declare them in its data block as {' or '.join(names)},"
            " or leave out y_error= (--y-error)."
        )
    if name not in beside and np.ptp(table.y_error):
        raise InputError(f"In {file}, {name} must have the length of the observations, since their errors differ.")
    return {name: table.y_error if name in beside else table.y_error[0]}


def bind(
    written: Written, table: Observations, extra: Mapping[str, Any], spare: Mapping[str, Any]
) -> tuple[dict[str, Any], str]:
    """The data, and the variable that takes y. `extra` entries come before the table's, and `spare` ones after."""
    program, file = written.reading.program, written.source.name
    wanted = {name: kind for name, kind in program.declared("data").items() if name not in extra and name != SWITCH}
    y = _outcome(written, list(wanted), table)
    length = list(map(writing.expression, shapes.extents(wanted[y])))
    beside = [
        name
        for name, kind in wanted.items()
        if name != y and list(map(writing.expression, shapes.extents(kind))) == length
    ]
    data: dict[str, Any] = {y: table.y, **dict.fromkeys(set(length[:1]) & set(wanted), len(table.y))}

    def only(names: list[str], column: str) -> str | None:
        if len(names) > 1:
            raise InputError(f"In {file}, any of {quoted(names)} could take {column}. {_SUPPLY}")
        return next(iter(names), None)

    if table.y_error is not None:
        data |= _errors(file, [name for name in wanted if name != y], beside, table)
    indices = [name for name in beside if wanted[name].base == "int" and _indexed_by(program, name, written)]
    if table.group is not None:
        indicators = [name for name in beside if _is_indicator(wanted[name]) and len(table.labels) == 2]
        if group := only(indices or indicators, table.group_name):
            data[group] = table.group + 1 if indices else table.group
            counts = [wanted[group].bound("upper"), *_indexed_by(program, group, written)]
            data |= {
                size.name: len(table.labels) for size in counts if isinstance(size, s.Name) and size.name in wanted
            }
    if table.x is not None and (x := only([name for name in beside if name not in [*data, *indices]], table.x_name)):
        data[x] = table.x
    data = {**spare, **data}
    if missing := [name for name in wanted if name not in data]:
        raise InputError(
            f"{file} needs the data {quoted(missing)}, which the table does not give."
            " Supply them with stan_data= (--stan-data)."
        )
    return {**data, **extra}, y


def observations(written: Written, data: Mapping[str, Any]) -> tuple[Observations | None, str | None]:
    """The observed variables as a table, and the name of x. The rest only labels plots, so a guess does no harm."""
    arrays = {name: value for name, value in data.items() if isinstance(value, np.ndarray)}
    names = [name for name in written.roles.observed or ("y", "Y") if name in arrays]
    if not names:
        return None, None
    y = np.concatenate([arrays[name].ravel("F") for name in names]).astype(float)
    beside = {name: values for name, values in arrays.items() if values.shape == y.shape and name not in names}
    reals = [name for name, values in beside.items() if values.dtype.kind == "f" and len(np.unique(values)) > 1]
    x = "x" if "x" in beside else reals[0] if len(reals) == 1 else None
    by = next((name for name in beside if name.lower() in ("g", "group", "groups")), None)
    found = Observations(y, ", ".join(names))
    if x:
        return replace(found, covariates=(Covariate(x, beside[x].astype(float)),)), x
    if by:
        labels, codes = np.unique(beside[by], return_inverse=True)
        return replace(found, factors=(Factor(by, tuple(map(str, labels)), codes),)), None
    return found, None
