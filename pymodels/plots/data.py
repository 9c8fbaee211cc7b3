"""Plots of the data alone. Each takes a table with the column options of `compare`, or a fit or comparison."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import iqplot
import numpy as np
import pandas as pd

from pymodels.analysis import layouts, predictive
from pymodels.base.errors import InputError
from pymodels.data.observations import Observations
from pymodels.plots import arguments, designs, style

_MOST_SWARMED = 300  # in a group


def _title(data: Observations, shown: int) -> str:
    title = "Simulated data" if data.simulated else "Data"
    if data.has_limits:
        title += ", with censored values at their limits"
    return f"{title}: {shown:,} of {len(data.y):,} points" if shown < len(data.y) else title


def _by_group(draw: Any, data: Observations, sample: bool, **options: Any) -> Any:
    """iqplot reads column names as Bokeh fields, so it gets fixed ones."""
    shown = data.take(predictive.some(data)) if sample else data
    cells = layouts.cells(shown)
    labels = np.array([style.inert(label or " ") for label in cells.labels])
    frame = pd.DataFrame({"value": shown.y, "group": labels[cells.codes], "marker": style.markers(shown.censored)})
    present = [str(label) for label in labels[np.unique(cells.codes)]]
    options = {"frame_width": 620, "frame_height": min(1200, 60 + 70 * len(present)), **options}
    with warnings.catch_warnings(action="ignore"):
        plot = draw(frame, q="value", cats="group", order=present, title=_title(data, len(shown.y)), **options)
    plot.xaxis.axis_label = style.inert(data.y_name)
    return style.styled(plot)


def swarm(data: Any = None, **columns: Any) -> Any:
    """A beeswarm for each group; jittered points where there are too many to swarm. Units get their means."""
    found = arguments.observations(data, columns)
    if found.units:
        return designs.draw(replace(found, covariates=()))
    spread = "swarm" if np.bincount(layouts.cells(found).codes).max() <= _MOST_SWARMED else "jitter"
    markers = {"color": style.INK, "alpha": 0.6, "size": 6 if len(found.y) < 100 else 4}
    if not found.has_limits:
        return _by_group(iqplot.strip, found, True, spread=spread, marker_kwargs=markers)
    # iqplot keeps only the columns that it is asked to show. The values run sideways, so the triangles are turned.
    plot = _by_group(iqplot.strip, found, True, spread=spread, marker_kwargs=markers, tooltips=[("", "@{marker}")])
    plot.tools = [tool for tool in plot.tools if tool not in plot.hover]
    for renderer in plot.renderers:
        renderer.glyph.update(marker="marker", angle=-np.pi / 2)
    return plot


def box(data: Any = None, **columns: Any) -> Any:
    """Quartiles, with whiskers to the last points within 1.5 IQR of the box."""
    found = arguments.observations(data, columns)
    looks = {"box_kwargs": {"fill_color": style.MUTED, "line_color": None}, "outlier_kwargs": {"color": style.INK}}
    return _by_group(iqplot.box, found, False, display_points=len(found.y) <= 20 * predictive.MOST_POINTS, **looks)


def ecdf(data: Any = None, **columns: Any) -> Any:
    """The empirical distribution function of each group."""
    found = arguments.observations(data, columns)
    count = len(layouts.cells(found).labels)
    palette = [style.colour(place) for place in range(count + 1)]
    options = {"frame_height": 260, "frame_width": 520, "show_legend": 1 < count <= layouts.MOST_PANELS}
    return _by_group(iqplot.ecdf, found, True, style="staircase", palette=palette, **options)


def add_points(plot: Any, x: np.ndarray, y: np.ndarray, censored: np.ndarray | None, **looks: Any) -> None:
    size, alpha = (6, 0.85) if len(y) < 100 else (3.5, 0.45) if len(y) < 2000 else (2, 0.3)
    plot.scatter(
        x, y, size=size, alpha=alpha, marker=style.markers(censored), line_color=None, **{"color": style.INK, **looks}
    )


def add_errors(plot: Any, x: np.ndarray, y: np.ndarray, errors: np.ndarray | None, colour: str = style.INK) -> None:
    """A bar of one known sd either way, if there are known errors."""
    if errors is not None:
        plot.segment(x, y - errors, x, y + errors, color=colour, alpha=0.6 if len(y) < 100 else 0.25, name="errors")


def curve_canvas(
    title: str, data: Observations, y_label: str, low: float, **size: int
) -> tuple[Any, Callable[[Any], Any]]:
    """A plot against x from `low` upwards, and where to draw each x on it."""
    start = predictive.log_axis_start(data) * (low >= 0)
    y_label += "" if data.y_error is None else " (bars: ± known sd)"
    plot = style.canvas(title, data.x_name, y_label, x_axis_type="log" if start else "linear", **size)
    if start and low == 0:
        plot.xaxis.major_label_overrides = {float(start): "0"}
        plot.xaxis.ticker = [
            float(start) * 10**power for power in range(0, 60, 1 + (data.x is not None and data.x.max() > 1e8 * start))
        ]
    return plot, lambda x: np.maximum(x, start) if start and low == 0 else x


def scatter(data: Any = None, **columns: Any) -> Any:
    """y against x, by group if there are groups; or against each of several covariates."""
    found = arguments.observations(data, columns).as_rates()
    is_curve = found.y_error is not None or found.has_log_x  # a formula takes neither
    if found.covariates and (found.shape == "design" or found.units) and not is_curve:
        return designs.draw(found)
    shown = found.take(predictive.some(found))
    if shown.x is None:
        raise InputError("A scatter plot needs x=.")
    plot, place = curve_canvas(_title(found, len(shown.y)), found, found.y_name, shown.x.min(), width=700, height=360)
    for code, label in enumerate(shown.labels or [""]):
        rows, colour = shown.take(np.flatnonzero(shown.codes == code)), style.colour(code) if label else style.INK
        x = place(shown.x[shown.codes == code])
        add_errors(plot, x, rows.y, rows.y_error, colour)
        is_named = label and len(shown.labels) <= layouts.MOST_PANELS
        add_points(
            plot, x, rows.y, rows.censored, color=colour, **({"legend_label": style.inert(label)} if is_named else {})
        )
    for legend in plot.legend:
        plot.add_layout(legend, "right")
    return plot
