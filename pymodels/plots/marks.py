"""Where the points of a design go: its rows, its units' means, and the lines that join them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymodels.analysis.layouts import Layout
from pymodels.base.arrays import generator
from pymodels.data.observations import Observations

MOST_ROWS, _MOST_UNITS, _MOST_MEANS = 2000, 100, 2000  # that are drawn; more would only hide each other
_MOST_JOINED = 30  # values of a covariate in one unit, past which its line is a scribble
_LEVEL_WIDTH, _FILLED = 0.7, 0.6  # the room of one level on its axis, and the share of a colour's that points fill
_BINS, _IN_A_BIN = 10, 10  # for yes-or-no outcomes along a covariate: the most bins, and the fewest rows in each


@dataclass(frozen=True)
class Marks:
    points: pd.DataFrame
    means: pd.DataFrame  # of units, if any has several rows
    joined: pd.DataFrame  # the means that lines join


def dodge(colour: Any, layout: Layout) -> Any:
    return _LEVEL_WIDTH * ((colour + 0.5) / len(layout.colour.labels) - 0.5)


def _all_rows(data: Observations, layout: Layout) -> pd.DataFrame:
    rows = pd.DataFrame({"panel": layout.panel.codes, "colour": layout.colour.codes, "y": data.y})
    rows["side"] = 0 if data.censored is None else data.censored
    rows["error"] = np.nan if data.y_error is None else data.y_error
    rows["x"] = layout.along.codes if data.x is None else data.x
    rows["unit"] = layout.unit.codes if layout.unit else 0
    return rows


def _unit_means(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.groupby(["panel", "colour", "unit", "x"], as_index=False).y.mean()


def _spread_out(rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Each colour has its place at a level, and each unit its place within that."""
    cells = rows.groupby(["panel", "colour", "x"])
    if layout.unit is None or not rows.unit.any():
        is_alone = cells.y.transform("size") == 1  # it stands aside, or the fitted mark would hide it
        share = np.where(is_alone, 0, generator(0).random(len(rows)))
    else:
        rank = cells.unit.rank(method="dense")
        share = (rank - 0.5) / rank.groupby([rows.panel, rows.colour, rows.x]).transform("max")
    room = _FILLED * _LEVEL_WIDTH / len(layout.colour.labels)
    return rows.assign(x=rows.x + dodge(rows.colour, layout) + room * (share - 0.5))


def _sample(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.iloc[np.sort(generator(0).permutation(len(rows))[:MOST_ROWS])]


def of_rows(data: Observations, layout: Layout) -> Marks:
    """Those of a sample of the units, if there are very many."""
    rows = _all_rows(data, layout)
    if layout.unit:
        most = int(np.clip(_MOST_MEANS * len(layout.unit.labels) // len(_unit_means(rows)), 1, _MOST_UNITS))
        rows = rows[rows.unit.isin(generator(0).permutation(len(layout.unit.labels))[:most])]
    rows = _spread_out(rows, layout) if data.x is None else rows
    if layout.unit is None:
        return Marks(_sample(rows), rows[:0], rows[:0])
    means = _unit_means(rows)
    length = means.groupby(["panel", "colour", "unit"]).y.transform("size")
    is_scribble = length > (np.inf if data.x is None else _MOST_JOINED)
    rings = means[~is_scribble] if len(means) < len(rows) else means[:0]
    return Marks(_sample(rows), rings, means[(length > 1) & ~is_scribble])


def in_bins(x: pd.Series) -> pd.Series:
    """Few values stay as they are. Many become the mean of their neighbours."""
    if x.nunique() <= _BINS:
        return x
    count = int(np.clip(len(x) // _IN_A_BIN, 2, _BINS))
    return x.groupby((x.rank() - 1) * count // len(x)).transform("mean")


def of_events(data: Observations, layout: Layout) -> Marks:
    """Two rows of zeros and ones would show nothing, so each point is the proportion in a cell, or in a unit's part."""
    rows = _all_rows(data, layout)
    if data.x is not None:
        rows["x"] = rows.groupby(["panel", "colour"]).x.transform(in_bins)
    if data.x is not None or len(_unit_means(rows)) == len(rows):
        rows["unit"] = 0
    points = rows.groupby(["panel", "colour", "unit", "x"], as_index=False).agg(y=("y", "mean"), rows=("y", "size"))
    points = points.assign(side=0, error=np.nan)
    return Marks(_sample(_spread_out(points, layout) if data.x is None else points), rows[:0], rows[:0])
