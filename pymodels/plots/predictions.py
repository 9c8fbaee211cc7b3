"""Predictive checks as pictures: nested percentile bands with the data on top."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pymodels.analysis import predictive
from pymodels.analysis.records import Fitted
from pymodels.base.arrays import Floats
from pymodels.base.errors import InputError, Refusal
from pymodels.data.observations import Observations
from pymodels.plots import arguments, axes, style
from pymodels.plots.data import add_errors, add_points

_SOURCES = {"posterior": "", "mle": ", from the MLE", "prior": ", from the prior"}
_MOST_VERTICES, _BAND_ALPHA = 400, 0.2
_SMOOTH_VERTICES = 20  # rows with like predictions differ in their spread, so a band through each would be jagged


def _draw_bands(plot: Any, at: Floats, edges: Floats, colour: str, steps: bool = False) -> None:
    edges = np.where(np.isfinite(edges), edges, np.nan)
    if steps:
        at, edges = np.repeat(at, 2)[1:], np.repeat(edges, 2, axis=1)[:, :-1]
    for index in range(len(edges) // 2):
        plot.varea(at, edges[index], edges[-1 - index], fill_color=colour, fill_alpha=_BAND_ALPHA)
    line = plot.line(at, edges[len(edges) // 2], color=colour, line_width=2)
    style.hover(plot, line, {"predicted median": style.Y, "outer band from": edges[0], "to": edges[-1]})


def _key_bands(root: Any, levels: Sequence[float], colour: str) -> None:
    style.key(root, "predicted median", "line", color=colour, line_width=2)
    for depth, level in enumerate(levels, 1):
        shade = 1 - (1 - _BAND_ALPHA) ** depth
        style.key(root, f"{100 * level:g}% of simulated data", "quad", fill_color=colour, fill_alpha=shade)


def _averaged(x: Floats, edges: Floats, most: int = _MOST_VERTICES) -> tuple[Floats, Floats]:
    """One vertex for each distinct x, or for each run of neighbours where there are very many."""
    distinct, cell = np.unique(x, return_inverse=True)
    cell = cell * min(len(distinct), most) // len(distinct)
    means = np.array([np.bincount(cell, row) for row in [x, *edges]]) / np.bincount(cell)
    return means[0], means[1:]


def _floored(values: Floats, floor: float | None) -> Floats:
    return values if floor is None else np.maximum(values, floor)


def checked_range(x_range: Sequence[float] | None) -> tuple[float, float] | None:
    if x_range is not None and not (len(x_range) == 2 and -np.inf < x_range[0] < x_range[1] < np.inf):
        raise InputError(f"x_range must be two numbers, the smaller first, not {x_range!r}.")
    return None if x_range is None else (float(x_range[0]), float(x_range[1]))


def _against_predicted(
    fit: Fitted, shown: Observations, edges: Floats, levels: Sequence[float], difference: bool
) -> Any:
    median, name = edges[len(edges) // 2], shown.y_name
    origin = median if difference else 0 * median
    plot = style.canvas(fit.name, f"predicted {name}", f"{name} − predicted median" if difference else name)
    at, gaps = _averaged(median, edges - median, _SMOOTH_VERTICES)
    at[[0, -1]] = median.min(), median.max()
    _draw_bands(plot, at, gaps if difference else gaps + at, style.colour(fit.place))
    add_points(plot, median, shown.y - origin, shown.censored, {"predicted": style.X})
    style.key(plot, "observation", color=style.INK, size=6)
    style.key_limits(plot, shown.censored)
    _key_bands(plot, levels, style.colour(fit.place))
    return plot


def predictive_regression(
    fit: Any,
    *,
    difference: bool = False,
    source: str = "posterior",
    x_range: Sequence[float] | None = None,
    floor: float | None = None,
    levels: Sequence[float] = predictive.LEVELS,
) -> Any:
    """Bands of simulated y against x. With `difference`, at the measured x and with the median subtracted.

    `source` is "posterior", "mle" or "prior". Simulated values below `floor` are raised to it.
    If a formula has more than one covariate to go by, x is the value that it predicts for each row.
    """
    fit = arguments.fitted(fit)
    (source, levels), data = predictive.arguments(source, levels), predictive.observed(fit)
    shown = data.take(predictive.some(data))
    if fit.record.terms is not None and (data.units or data.shape == "design") and x_range is None:
        edges = _floored(predictive.simulated(fit, source, levels).pointwise.edges, floor)
        return _against_predicted(fit, shown, edges, levels, difference)
    if shown.x is None:
        raise InputError(f"{fit.name} was fitted with no x. Use predictive_ecdf.")

    def layer(rows: np.ndarray, *condition: str) -> tuple[Floats, Floats, Floats]:
        """The bands' x and edges, and the y of these rows."""
        if not difference:
            try:
                bands = predictive.curve(fit, source, levels, checked_range(x_range), *condition)
                return bands.at, _floored(bands.edges, floor), shown.as_rates().y[rows]
            except Refusal:
                if x_range is not None:
                    raise
        edges = _floored(predictive.simulated(fit, source, levels).pointwise.edges[:, rows], floor)
        edges = edges / np.where(shown.per_row > 0, shown.per_row, np.nan)[rows]
        median = edges[len(levels)] * difference
        return *_averaged(x[rows], edges - median), shown.as_rates().y[rows] - median

    x, conditions = shown.x, predictive.conditions(fit)
    members = [shown.codes == code if condition else shown.codes >= 0 for code, condition in enumerate(conditions)]
    layers = [layer(rows, *condition) for rows, condition in zip(members, conditions, strict=True)]
    y_label = shown.as_rates().y_name + (" − predicted median" if difference else "")
    has_typical_error = not difference and data.y_error is not None and np.ptp(data.y_error) > 0
    title = fit.name + _SOURCES[source] + (", for the median error" if has_typical_error else "")
    plot, place = axes.against_x(title, data, y_label, min(layers[0][0].min(), x.min()))
    for code, ((at, edges, y), rows, condition) in enumerate(zip(layers, members, conditions, strict=True)):
        _draw_bands(plot, place(at), edges, style.colour(code if condition else fit.place))
        colour, label = (style.colour(code), condition[0]) if condition else (style.INK, "")
        errors = None if shown.y_error is None else shown.y_error[rows]
        add_errors(plot, place(x[rows]), y, errors, colour)
        censored = None if shown.censored is None else shown.censored[rows]
        add_points(plot, place(x[rows]), y, censored, {data.x_name: x[rows], data.group_name: label}, colour)
        style.key(plot, label or "observation", color=colour, size=6)
    style.key_limits(plot, shown.censored)
    _key_bands(plot, levels, style.INK if conditions[0] else style.colour(fit.place))
    return plot


def predictive_ecdf(
    fit: Any,
    *,
    difference: bool = False,
    source: str = "posterior",
    floor: float | None = None,
    levels: Sequence[float] = predictive.LEVELS,
) -> Any:
    """Bands of the ECDFs of simulated data sets, a panel for each group. `difference` subtracts their median."""
    fit = arguments.fitted(fit)
    source, levels = predictive.arguments(source, levels)
    simulated = predictive.simulated(fit, source, levels)
    data, plots = predictive.observed(fit).take(simulated.which), []
    panels = predictive.panels(data)
    panel = panels.codes
    for index, bands in zip(np.unique(panel), simulated.ecdfs, strict=True):
        y, at, edges = np.sort(data.y[panel == index]), bands.at, bands.edges
        if floor is not None and at[0] < floor:
            first = np.searchsorted(at, floor, "right") - 1
            at, edges = np.r_[floor, floor, at[first + 1 :]], np.column_stack([0 * edges[:, 0], edges[:, first:]])
        median = edges[len(levels)] * difference
        steps = np.unique([*y[:: 1 + len(y) // _MOST_VERTICES], *at])
        below = np.r_[0, median][np.searchsorted(at, steps, "right")]
        title = fit.name + _SOURCES[source] + (": " + panels.labels[index] if len(simulated.ecdfs) > 1 else "")
        size = style.SMALL if len(simulated.ecdfs) > 2 else {}
        plot = style.canvas(title, data.y_name, "ECDF − predicted median" if difference else "ECDF", **size)
        _draw_bands(plot, at, edges - median, style.colour(fit.place), steps=True)
        plot.step(
            steps, np.searchsorted(y, steps, "right") / len(y) - below, mode="after", color=style.INK, line_width=1.5
        )
        plots.append(plot)
    root = style.grid(plots, 3 if len(plots) > 2 else 2)
    style.key(root, "observations", "line", color=style.INK, line_width=1.5)
    _key_bands(root, levels, style.colour(fit.place))
    return root
