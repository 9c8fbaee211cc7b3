"""Plots of the data alone. Each takes a table with the column options of `compare`, or a fit or comparison."""

import warnings
from dataclasses import replace
from typing import Any

import iqplot
import numpy as np
import pandas as pd

from pymodels.analysis import layouts, predictive
from pymodels.base.errors import InputError
from pymodels.data.observations import Observations
from pymodels.plots import arguments, axes, designs, style

_MOST_SWARMED = 300  # in a group
_ROWS_HEIGHT, _ROW_HEIGHTS = 500, (24, 70)  # pixels that the groups share, and the least and most for one


def _title(data: Observations, shown: int) -> str:
    title = "Simulated data" if data.simulated else "Data"
    if data.has_limits:
        title += ", with censored values at their limits"
    return f"{title}: {shown:,} of {len(data.y):,} points" if shown < len(data.y) else title


def _by_group(draw: Any, data: Observations, sample: bool, y_label: str = "", **options: Any) -> Any:
    """iqplot reads column names as Bokeh fields, so it gets fixed ones. With no `y_label`, each group has a row."""
    shown = data.take(predictive.some(data)) if sample else data
    cells = layouts.cells(shown)
    labels = np.array([style.inert(label or " ") for label in cells.labels])
    frame = pd.DataFrame({"value": shown.y, "group": labels[cells.codes], "marker": style.markers(shown.censored)})
    present = [str(label) for label in labels[np.unique(cells.codes)]]
    row = style.row_height(present, int(np.clip(_ROWS_HEIGHT // len(present), *_ROW_HEIGHTS)))
    size = {"frame_width": style.WIDTH, "frame_height": style.HEIGHT if y_label else 40 + row * len(present)}
    options |= {"title": _title(data, len(shown.y)), "tools": "pan,box_zoom,reset", **size}
    with warnings.catch_warnings(action="ignore"):
        plot = draw(frame, q="value", cats="group", order=present, **options)
    plot.tools = [tool for tool in plot.tools if tool not in plot.hover]
    plot.xaxis.axis_label, plot.yaxis.axis_label = data.y_name, y_label or cells.name
    if not y_label:
        plot.yaxis.major_label_overrides = {label: style.wrapped(label) for label in present}
    return style.styled(plot)


def swarm(data: Any = None, **columns: Any) -> Any:
    """A beeswarm for each group; jittered points where there are too many to swarm. Units get their means."""
    found = arguments.observations(data, columns)
    if found.units:
        return designs.draw(replace(found, covariates=()))
    spread = "swarm" if np.bincount(layouts.cells(found).codes).max() <= _MOST_SWARMED else "jitter"
    looks: dict[str, Any] = {"color": style.INK, "alpha": 0.6, "size": 6 if len(found.y) < 100 else 4}
    # iqplot keeps only the columns that it is asked to show.
    plot = _by_group(iqplot.strip, found, True, spread=spread, marker_kwargs=looks, tooltips=[("", "@{marker}")])
    for renderer in plot.renderers:
        renderer.glyph.update(marker="marker", angle=-np.pi / 2)  # the values run sideways, so triangles are turned
        style.hover(plot, renderer, {found.y_name: style.Column("value")})
    style.key(plot, "observation", **looks)
    style.key_limits(plot, found.censored, is_sideways=True)
    return plot


def box(data: Any = None, **columns: Any) -> Any:
    """Quartiles, with whiskers to the last points within 1.5 IQR of the box."""
    found = arguments.observations(data, columns)
    looks: dict[str, Any] = {
        "box_kwargs": {"fill_color": style.MUTED, "line_color": None},
        "outlier_kwargs": {"color": style.INK},
    }
    plot = _by_group(iqplot.box, found, False, display_points=len(found.y) <= 20 * predictive.MOST_POINTS, **looks)
    boxes = next(one for one in plot.renderers if getattr(one.glyph, "fill_color", None) == style.MUTED)
    names = {"lower quartile": "bottom", "median": "middle", "upper quartile": "top"}
    style.hover(plot, boxes, {name: style.Column(column) for name, column in names.items()})
    style.key(plot, "quartiles, split at the median", "quad", fill_color=style.MUTED)
    style.key(plot, "range within 1.5 IQR", "line", color=style.INK)
    style.key(plot, "observation beyond that", color=style.INK)
    return plot


def ecdf(data: Any = None, **columns: Any) -> Any:
    """The empirical distribution function of each group. More groups than colours go on in further panels."""
    found = arguments.observations(data, columns)
    shown = found.take(predictive.some(found))
    cells, plots = layouts.cells(shown).compact(), []
    for start in range(0, len(cells.labels), layouts.MOST_COLOURS):
        plot = style.canvas(_title(found, len(shown.y)), found.y_name, "share at or below (ECDF)")
        for place, label in enumerate(cells.labels[start : start + layouts.MOST_COLOURS]):
            y, looks = np.sort(shown.y[cells.codes == start + place]), {"color": style.colour(place), "line_width": 2}
            line = plot.line(y.repeat(2), np.arange(len(y) + 1).repeat(2)[1:-1] / len(y), **looks)
            style.hover(plot, line, {found.y_name: style.X, "share": style.Y})
            style.key(plot, label or "observations", "line", **looks)
        plots.append(plot)
    return style.grid(plots, 2)


def add_points(
    plot: Any, x: np.ndarray, y: np.ndarray, censored: np.ndarray | None, facts: dict[str, Any], colour: str = style.INK
) -> None:
    """`facts` are for hover, which leaves out an empty text."""
    size, alpha = (6, 0.85) if len(y) < 100 else (3.5, 0.45) if len(y) < 2000 else (2, 0.3)
    dots = plot.scatter(x, y, size=size, alpha=alpha, marker=style.markers(censored), color=colour, line_color=None)
    facts = {name: one for name, one in facts.items() if not isinstance(one, str) or one}
    style.hover(plot, dots, facts | {plot.yaxis[0].axis_label: style.Y})


def add_errors(plot: Any, x: np.ndarray, y: np.ndarray, errors: np.ndarray | None, colour: str = style.INK) -> None:
    """A bar of one known sd either way, if there are known errors."""
    if errors is not None:
        plot.segment(x, y - errors, x, y + errors, color=colour, alpha=0.6 if len(y) < 100 else 0.25, name="errors")


def scatter(data: Any = None, **columns: Any) -> Any:
    """y against x, by group if there are groups; or against each of several covariates."""
    found = arguments.observations(data, columns).as_rates()
    is_curve = found.y_error is not None or found.has_log_x  # a formula takes neither
    if found.covariates and (found.shape == "design" or found.units) and not is_curve:
        return designs.draw(found)
    shown = found.take(predictive.some(found))
    if shown.x is None:
        raise InputError("A scatter plot needs x=.")
    size = {"frame_width": 520, "frame_height": 290}
    plot, place = axes.against_x(_title(found, len(shown.y)), found, found.y_name, shown.x.min(), **size)
    is_named = 0 < len(shown.labels) <= layouts.MOST_COLOURS
    for code, label in enumerate(shown.labels or [""]):
        rows, colour = shown.take(np.flatnonzero(shown.codes == code)), style.colour(code) if label else style.INK
        x = shown.x[shown.codes == code]
        add_errors(plot, place(x), rows.y, rows.y_error, colour)
        add_points(plot, place(x), rows.y, rows.censored, {found.x_name: x, found.group_name: label}, colour)
        if is_named:
            style.key(plot, label, color=colour, size=6)
    if not is_named:
        style.key(plot, "observation", color=style.INK, size=6)
    style.key_limits(plot, shown.censored)
    return plot
