"""The estimates in a screen's table: a curve's parameters, or the difference between groups, with 95% intervals."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pymodels.analysis import curves, estimates, fitting
from pymodels.analysis.records import Fitted, attempt
from pymodels.base.arrays import Floats, generator
from pymodels.engine.sampler import Chains
from pymodels.evidence.importance import Weighted
from pymodels.inference.convergence import Diagnostics
from pymodels.inference.posterior import IMPORTANCE, Posterior
from pymodels.models.options import Settings
from pymodels.models.problem import Problem

_PARTS = {"median": 0.5, "low": 0.025, "high": 0.975}  # the ends of the columns' names, and their quantiles
PROBABILITIES = tuple(_PARTS.values())
_DRAWS = 4000  # about as many as there are weighted points, so that resampling adds little error
_MOST_ENTRIES = 30  # of one variable; a longer one would bury the table in columns
_DIFFERENCE = "difference"
_OF_NOISE = ("sigma", "nu")  # they come last


def from_weighted(problem: Problem, settings: Settings, weighted: Weighted) -> Fitted:
    """A fit whose draws are the points that gave its evidence."""
    picked = weighted.resampled(_DRAWS, generator(settings.seed, problem.model.name, "estimates"))
    worth = min(weighted.effective_size, _DRAWS)
    diagnostics = Diagnostics(1.0, worth, worth, 0, _DRAWS, IMPORTANCE)
    fit = fitting.start(problem, settings)
    fit.results["posterior",] = Posterior(Chains(weighted.points[picked][None], {}), diagnostics, [])
    return fit


def _entries(fit: Fitted) -> Iterator[tuple[str, Floats]]:
    """The zoo's models of groups have parameters that few would ask for, so they give their differences alone."""
    is_about_parameters = fit.record.family == "curves" or fit.record.is_users
    for variable in estimates.variables(fit):
        if variable.name == _DIFFERENCE and len(variable.labels) == 1:
            yield _DIFFERENCE, variable.values  # one column, though the groups may change from row to row
        elif variable.name == _DIFFERENCE or (is_about_parameters and variable.role != "unlisted"):
            is_shown = variable.is_parameter or variable.labels or variable.values.ndim == 2
            if is_shown and variable.values[0, 0].size <= _MOST_ENTRIES:
                yield from variable.entries()


def of_fit(fit: Fitted) -> dict[str, Any]:
    """What a model's scores gain. Only plain values, since they go into a checkpoint."""
    found = {name: np.quantile(draws, PROBABILITIES).tolist() for name, draws in _entries(fit)}
    contrasts = [one.labels[0] for one in estimates.variables(fit) if one.name == _DIFFERENCE and len(one.labels) == 1]
    left_open = attempt(curves.open_parameters, fit)[0] or []
    return {"estimates": found, "difference_of": "".join(contrasts), "open": ", ".join(left_open)}


def of_differences(names: Sequence[str], quantiles: Floats) -> dict[str, Any]:
    """As `of_fit`, from the quantiles of each difference between groups."""
    if len(names) == 1:
        return {"estimates": {_DIFFERENCE: quantiles[0].tolist()}, "difference_of": names[0]}
    return {"estimates": {f"{_DIFFERENCE}[{name}]": row for name, row in zip(names, quantiles.tolist(), strict=True)}}


def columns(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """From the scores of each row of the table. The columns' order does not depend on that of the levels."""
    lists = sorted({tuple(row.get("estimates", ())) for row in rows}, key=lambda names: (-len(names), names))
    table: dict[str, Any] = {text: [row.get(text, "") for row in rows] for text in ("difference_of", "open")}
    if not any(table["difference_of"]):
        del table["difference_of"]
    for name in sorted(dict.fromkeys(name for names in lists for name in names), key=lambda name: name in _OF_NOISE):
        values = np.array([row.get("estimates", {}).get(name, [np.nan] * len(_PARTS)) for row in rows])
        table |= {f"{name}_{part}": column for part, column in zip(_PARTS, values.T, strict=True)}
    return pd.DataFrame(table)


def digest(table: pd.DataFrame, most: int) -> Iterator[str]:
    """A line for each of a table's first levels, with its best model and its estimates."""
    keys = list(table.columns[: table.columns.get_loc("model")])
    names = [name.removesuffix("_median") for name in table.columns[len(keys) :] if name.endswith("_median")]
    levels = table.groupby(keys, sort=False)
    for (label, rows), _ in zip(levels, range(most), strict=False):
        title, best = " and ".join(label), rows.model[rows.best]
        parts = [f"{title}: {best.iloc[0]} is best." if len(best) else f"{title}: no answer."]
        for _, row in rows.iterrows():
            if intervals := [_interval(row, name) for name in names if pd.notna(row[f"{name}_median"])]:
                parts.append(("" if row.best else f"Under {row.model}, ") + ", ".join(intervals) + ".")
            if row.open:
                parts.append(f"The data leave {row.open} open.")
        if rows.misfit.any():
            parts.append("No model fits.")
        yield " ".join(parts)
    if levels.ngroups > most:
        yield f"The table has {levels.ngroups - most:,} more."


def _interval(row: pd.Series, name: str) -> str:
    shown = row.get("difference_of", name) if name == _DIFFERENCE else name
    return "{} = {:.4g} ({:.4g} to {:.4g})".format(shown, *(row[f"{name}_{part}"] for part in _PARTS))
