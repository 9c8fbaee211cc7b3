"""The data of a design, with its units' means and what a formula fits to them."""

import textwrap
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import Legend, LegendItem, Range1d

from pymodels.analysis import layouts, predictive, ranking
from pymodels.analysis.layouts import Layout
from pymodels.analysis.records import Compared, Fitted
from pymodels.base.arrays import Floats, generator
from pymodels.data.observations import Observations
from pymodels.models.noises import NOISES
from pymodels.plots import arguments, style

_MOST_ROWS, _MOST_UNITS, _MOST_MEANS = 2000, 100, 2000  # that are drawn; more would only hide each other
_MOST_JOINED = 30  # values of a covariate in one unit, past which its line is a scribble
_MOST_LABELS, _UPRIGHT_LABELS = 50, 6  # on the x axis
_LEVEL_WIDTH, _FILLED = 0.7, 0.6  # the room of one level on the x axis, and the share of a colour's that points fill
_WIDTH, _HEIGHT = 440, 290  # of the frames, together and of one row
_CELL_WIDTH, _PANEL_WIDTHS = 24, (200, 800)  # pixels that one cell needs, and the least and most for a panel
_LETTER_WIDTH, _TURNED_LETTERS = 8, 30  # pixels of one letter, and letters on a line of a turned label


def _rows(data: Observations, layout: Layout) -> pd.DataFrame:
    """Those of a sample of the units, if there are very many."""
    rows = pd.DataFrame({"panel": layout.panel.codes, "colour": layout.colour.codes, "y": data.y})
    rows["side"] = 0 if data.censored is None else data.censored
    rows["x"] = layout.along.codes if data.x is None else data.x
    if layout.unit is None:
        return rows
    rows["unit"] = layout.unit.codes
    most = int(np.clip(_MOST_MEANS * len(layout.unit.labels) // len(_unit_means(rows)), 1, _MOST_UNITS))
    return rows[rows.unit.isin(generator(0).permutation(len(layout.unit.labels))[:most])]


def _unit_means(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.groupby(["panel", "colour", "unit", "x"], as_index=False).y.mean()


def _dodge(colour: Any, layout: Layout) -> Any:
    return _LEVEL_WIDTH * ((colour + 0.5) / len(layout.colour.labels) - 0.5)


def _spread_out(rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Each colour has its place at a level, and each unit its place within that."""
    if layout.unit is None:
        share = generator(0).random(len(rows))
    else:
        rank = rows.groupby(["panel", "colour", "x"]).unit.rank(method="dense")
        share = (rank - 0.5) / rank.groupby([rows.panel, rows.colour, rows.x]).transform("max")
    room = _FILLED * _LEVEL_WIDTH / len(layout.colour.labels)
    return rows.assign(x=rows.x + _dodge(rows.colour, layout) + room * (share - 0.5))


def _marks(data: Observations, layout: Layout) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The points, the units' means if any has several rows, and the means that lines join."""
    rows = _rows(data, layout)
    rows = _spread_out(rows, layout) if data.x is None else rows
    points = rows.iloc[np.sort(generator(0).permutation(len(rows))[:_MOST_ROWS])]
    if layout.unit is None:
        return points, rows[:0], rows[:0].assign(unit=0)
    means = _unit_means(rows)
    length = means.groupby(["panel", "colour", "unit"]).y.transform("size")
    is_scribble = length > (np.inf if data.x is None else _MOST_JOINED)
    return points, means[~is_scribble] if len(means) < len(rows) else means[:0], means[(length > 1) & ~is_scribble]


def _title(data: Observations, layout: Layout, points: pd.DataFrame) -> str:
    title = "Simulated data" if data.simulated else "Data"
    if len(points) < len(data.y):
        title += f": {len(points):,} of {len(data.y):,} points"
    if layout.unit and points.unit.nunique() < len(layout.unit.labels):
        title += f", from {points.unit.nunique():,} of {len(layout.unit.labels):,} units"
    return title


def _label_levels(plot: Any, labels: tuple[str, ...]) -> None:
    plot.x_range, plot.xgrid.visible = Range1d(-0.55, len(labels) - 0.45), False
    ticks = range(0, len(labels), -(-len(labels) // _MOST_LABELS))
    is_upright = len(labels) <= _UPRIGHT_LABELS
    width = max(6, plot.frame_width // (_LETTER_WIDTH * len(labels))) if is_upright else _TURNED_LETTERS
    plot.xaxis.ticker = list(ticks)
    plot.xaxis.major_label_overrides = {tick: style.inert(textwrap.fill(labels[tick], width)) for tick in ticks}
    plot.xaxis.major_label_orientation = "horizontal" if is_upright else "vertical"


def _draw_fitted(plot: Any, x: Floats, edges: Floats, colour: str, is_line: bool) -> None:
    low, middle, high = edges
    if is_line:
        plot.varea(x, low, high, fill_color=colour, fill_alpha=0.18)
    plot.line(x, middle, color=colour, line_width=2.5)
    if not is_line:
        plot.segment(x, low, x, high, color=colour, line_width=2.5)
        plot.scatter(x, middle, marker="diamond", size=12, fill_color=colour, line_color="white", name="fitted")


def _add_key(plot: Any, layout: Layout) -> None:
    items = []
    for place, label in enumerate(layout.colour.labels):
        key = plot.line([np.nan], [np.nan], color=style.colour(place), line_width=4)  # this panel may lack the level
        items.append(LegendItem(label={"value": style.wrapped(label)}, renderers=[key]))
    title = style.inert(layout.colour.name)
    looks = {"border_line_color": None, "title_text_font_style": "normal", "location": "top", "padding": 2}
    plot.add_layout(Legend(items=items, title=title, **looks), "right")


def _by_layout(data: Observations, fit: Fitted | None) -> Any:
    layout, fitted = layouts.of(data), predictive.fitted_means(fit) if fit else None
    points, means, joined = _marks(data, layout)
    count, is_coloured = len(layout.panel.labels), len(layout.colour.labels) > 1
    least = int(np.clip(_CELL_WIDTH * len(layout.along.labels) * len(layout.colour.labels), *_PANEL_WIDTHS))
    columns = min(count, 2 if count == 4 else 3, _PANEL_WIDTHS[1] // least)
    size = {
        "frame_width": max(_WIDTH // columns - 20, least),
        "frame_height": _HEIGHT if count == columns else _HEIGHT * 2 // 3,
    }
    dot, alpha = (5, 0.55) if len(points) < 300 else (3, 0.3)
    plots: list[Any] = []
    for panel, label in enumerate(layout.panel.labels):
        lines = [] if plots else [_title(data, layout, points)]
        lines += [f"{layout.panel.name} = {label}"] if count > 1 else []
        title = "\n".join(textwrap.fill(line, size["frame_width"] // _LETTER_WIDTH) for line in lines)
        x_name, y_name = layout.along.name if data.x is None else data.x_name, "" if panel % columns else data.y_name
        plot = style.canvas(title, x_name, y_name, width=None, height=None, toolbar_location="above", **size)
        if plots:
            plot.y_range, plot.x_range = plots[0].y_range, plots[0].x_range
        if data.x is None:
            _label_levels(plot, layout.along.labels)
        for place in range(len(layout.colour.labels)):
            colour = style.colour(place) if is_coloured else style.MUTED
            own, own_means, own_joined = (t[(t.panel == panel) & (t.colour == place)] for t in (points, means, joined))
            paths = [path for _, path in own_joined.groupby("unit")]
            xs, ys = ([path[name].to_numpy() for path in paths] for name in "xy")
            plot.multi_line(xs, ys, color=colour, alpha=0.25 if len(paths) < 40 else 0.1, name="repeats")
            dots = {"size": dot, "alpha": alpha, "color": colour, "marker": style.markers(own.side.values)}
            plot.scatter(own.x.values, own.y.values, line_color=None, name="rows", **dots)
            looks = {"size": 2 * dot, "fill_color": "white", "line_color": colour if is_coloured else style.INK}
            plot.scatter(own_means.x.values, own_means.y.values, line_width=dot / 3, name="unit means", **looks)
        for place in range(len(layout.colour.labels)) if fitted else ():
            assert fitted
            at = fitted.at + _dodge(place, layout) if data.x is None else fitted.at
            _draw_fitted(plot, at, fitted.edges[:, panel, place], style.colour(place), data.x is not None)
        plots.append(plot)
    if is_coloured:
        _add_key(plots[columns - 1], layout)
    return style.grid(plots, columns)


def _against(data: Observations, title: str, x_name: str, x: Floats, **size: int) -> Any:
    plot = style.canvas(title, x_name, data.y_name, **size)
    dot, alpha = (5, 0.6) if len(x) < 300 else (3, 0.3)
    plot.scatter(x, data.y, size=dot, alpha=alpha, color=style.INK, marker=style.markers(data.censored), name="rows")
    return plot


def _many_covariates(data: Observations, fit: Fitted | None) -> Any:
    shown = data.take(predictive.some(data, predictive.MOST_POINTS if fit else _MOST_ROWS))
    title = _title(data, layouts.of(replace(data, units=())), pd.DataFrame({"y": shown.y}))
    if fit is None:
        plots = [
            _against(shown, "" if place else title, one.name, one.values, width=315, height=240)
            for place, one in enumerate(shown.covariates[: layouts.MOST_PANELS])
        ]
        return style.grid(plots, 3)
    fitted = predictive.fitted_means(fit).at_rows
    plot = _against(shown, title, f"fitted {data.y_name}", fitted, width=_WIDTH, height=_HEIGHT + 70)
    ends = [fitted.min(), fitted.max()]
    plot.line(ends, ends, color=style.colour(0), line_width=2)
    return plot


def draw(data: Observations, fit: Fitted | None = None) -> Any:
    data = data.as_rates()
    return _many_covariates(data, fit) if len(data.covariates) > 1 else _by_layout(data, fit)


def caption(data: Observations, fit: Fitted | None) -> str:
    """What the marks of `draw` mean."""
    if len(data.covariates) > 1:
        if fit is None:
            return f"{data.y_name} against each covariate."
        return f"Each row against what the fixed terms of {fit.name} give for it. On the line, the two are equal."
    layout = layouts.of(data)
    (_, means, joined), sentences = _marks(data, layout), ["Dots are rows."]
    if layout.unit and len(means):
        sentences.append(f"Rings are the means of each {layout.unit.name}.")
    if layout.unit and len(joined):
        sentences.append(f"Faint lines join the same {layout.unit.name}.")
    if fit:
        marks = "Diamonds and bars" if data.x is None else "Thick lines and bands"
        kind = "medians" if NOISES[fit.record.noise].is_logged else "means"
        sentences.append(f"{marks} are the {kind} under {fit.name}, with 95% credible intervals.")
    if layout.pooled:
        sentences.append(f"The levels of {', '.join(factor.name for factor in layout.pooled)} are pooled.")
    return " ".join(sentences)


def design(data: Any = None, **columns: Any) -> Any:
    """The data by their factors or covariates, with each unit's mean. A formula adds its means and their intervals.

    For a comparison, that is its best formula that has a predictor.
    """
    record = getattr(data, "compared", None) or getattr(data, "fitted", data)
    fit = ranking.shown_formula(record) if isinstance(record, Compared) else None
    if isinstance(record, Fitted) and record.record.terms is not None:
        fit = arguments.fitted(record)
    return draw(predictive.observed(fit), fit) if fit else draw(arguments.observations(data, columns))
