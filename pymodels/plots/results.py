"""Plots of what a comparison found."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from bokeh.models import BoxAnnotation

from pymodels.analysis import estimates, layouts, ranking, wording
from pymodels.analysis.sensitivity import Sensitivity
from pymodels.analysis.sensitivity import of as sensitivity_of
from pymodels.plots import arguments, style

_PANELS = {"log_bf": "Evidence", "log_bf_laplace": "Laplace", "elpd_loo_diff": "LOO", "elpd_waic_diff": "WAIC"}
_PANEL_WIDTH = 260  # pixels of a frame, so that two fit across the report with the models' names


def comparison(result: Any) -> Any:
    """Each method's distance from its best model, with two standard errors. A hollow mark is unreliable.

    Of a large set of formulas, it shows those that have draws.
    """
    result = arguments.compared(result)
    table = ranking.table(result).loc[[fit.name for fit in ranking.with_draws(result)]]
    names = list(table.index)
    colours = np.array([style.colour(result.fits[name].place) for name in table.index])
    trusted = {"log_bf_laplace": table.laplace_reliable, "elpd_loo_diff": table.high_pareto_k == 0}
    errors = {column: 2 * table.get(f"{column}_se", 0 * table[column]).fillna(0) for column in _PANELS}
    ends = np.array([table[column] + sign * errors[column] for column in _PANELS for sign in (-1, 1)])
    low, high = np.nanmin([*ends.ravel(), -1]), np.nanmax([*ends.ravel(), 0])
    plots: list[Any] = []
    for column, title in _PANELS.items():
        plot = style.canvas(
            title,
            "log Bayes factor" if "bf" in column else "elpd difference",
            "",
            x_range=(low - 0.1 * (high - low), high + 0.1 * (high - low)),
            frame_width=_PANEL_WIDTH,
        )
        values, error, rows = table[column].to_numpy(), errors[column].to_numpy(), np.arange(len(table))
        fills = np.where(trusted.get(column, True), colours, "white").tolist()
        style.label_rows(plot, names, 28)
        style.rule(plot, "height")
        plot.segment(values - error, rows, values + error, rows, color=colours.tolist(), line_width=2)
        dots = plot.scatter(values, rows, size=10, fill_color=fills, line_color=colours.tolist(), line_width=2)
        style.hover(plot, dots, {"model": names, plot.xaxis[0].axis_label: style.X, "standard error": error / 2})
        plot.xaxis.ticker.desired_num_ticks = 4
        plots.append(plot)
    root = style.grid(plots, 2)
    style.key(root, "distance from the best model", color=style.INK, size=9)
    style.key(root, "unreliable", fill_color="white", line_color=style.INK, line_width=2, size=9)
    style.key(root, "two standard errors", "line", color=style.INK, line_width=2)
    return root


def _to_their_precision(values: Sequence[float], width: float) -> list[str]:
    """With the digits that an interval of this width makes worth reading."""
    decimals = int(1 - np.floor(np.log10(width))) if width > 0 else 2
    return [f"{value:,.{max(0, decimals)}f}" if -9 < decimals < 7 else f"{value:.4g}" for value in values]


def difference(
    fit: Any,
    group: object = None,
    minus: object = None,
    *,
    relative: bool = False,
    factor: str | None = None,
    negligible: float | Sequence[float] | None = None,
    probability: float = 0.95,
) -> Any:
    """The posterior of a difference of means. `negligible` is a range, or the half-width of one around zero."""
    fit = arguments.fitted(fit)
    found = estimates.difference(fit, group, minus, relative, factor)
    (low, high), draws = found.interval(probability), found.draws.ravel()
    inner = draws[
        abs(draws - np.median(draws)) < 2 * (high - low) + 0.3 * np.subtract(*np.quantile(draws, [0.99, 0.01]))
    ]
    x, density, _ = array_stats.kde(inner, grid_len=256)
    centre, start, end = _to_their_precision([found.mean, low, high], high - low)
    title = f"{fit.name}: {centre}, {100 * probability:g}% interval {start} to {end}"
    units = (
        ""
        if relative or not fit.record.observations or fit.record.observations.paired
        else f", {fit.record.observations.y_name}"
    )
    plot, colour = (
        style.canvas(title, found.name + units.removesuffix(", value"), "posterior density"),
        style.colour(fit.place),
    )
    inside = (low <= x) & (x <= high)
    plot.varea(x[inside], 0, density[inside], fill_color=colour, fill_alpha=0.25)
    line = plot.line(x, density, color=colour, line_width=2)
    style.hover(
        plot, line, {found.name: style.X, "probability of less": np.searchsorted(np.sort(draws), x) / len(draws)}
    )
    plot.scatter([0], [0], alpha=0)  # keeps zero in view
    style.rule(plot, "height")
    if negligible is not None:
        left, right = negligible if isinstance(negligible, Sequence) else (-negligible, negligible)
        label = f"P(negligible: {left:g} to {right:g}) = {found.probability_within(left, right):.3f}"
        plot.add_layout(BoxAnnotation(left=left, right=right, fill_color=style.MUTED, fill_alpha=0.15, line_color=None))
        plot.scatter([left, right], [0, 0], alpha=0)  # keeps the range in view
        style.key(plot, label, "quad", fill_color=style.MUTED, fill_alpha=0.15)
    style.key(plot, f"{100 * probability:g}% credible interval", "quad", fill_color=colour, fill_alpha=0.25)
    style.key(plot, "no difference", "line", color=style.MUTED, line_dash="dashed")
    return plot


_RULES = "priors as used; even evidence"


def _add_widths(plot: Any, found: Sensitivity, log_bf: Any, colour: str) -> None:
    dots = plot.scatter(found.factors, np.asarray(log_bf), color=colour, size=6)
    ratios = [wording.from_log(value) for value in np.asarray(log_bf)]
    style.hover(plot, dots, {"relative width": style.X, "log Bayes factor": style.Y, "Bayes factor": ratios})


def _mark_widths(plot: Any) -> None:
    plot.xaxis.ticker = [step * 10.0**power for power in range(-6, 7) for step in (1, 3)]
    plot.xaxis.major_label_overrides = {tick: f"{tick:g}×" for tick in plot.xaxis[0].ticker.ticks}
    plot.scatter([1], [0], alpha=0)  # keeps zero in view
    style.rule(plot, "width")
    style.rule(plot, "height", 1)


def by_term(found: Sensitivity) -> Any:
    """One axis could not show both an overwhelming term and a doubtful one."""
    plots = []
    for term, log_bf in list(found.effects.items())[: layouts.MOST_PANELS]:
        plot = style.canvas(
            str(term), "relative width of the priors", "log Bayes factor", x_axis_type="log", **style.SMALL
        )
        plot.line(found.factors, log_bf.to_numpy(), color=style.INK, line_width=2)
        _add_widths(plot, found, log_bf.to_numpy(), style.INK)
        _mark_widths(plot)
        plots.append(plot)
    root = style.grid(plots, 3)
    style.key(root, "for the term", "line", color=style.INK, line_width=2)
    style.key(root, _RULES, "line", color=style.MUTED, line_dash="dashed")
    return root


def sensitivity(result: Any, parameters: Sequence[str] | None = None, factors: Sequence[float] | None = None) -> Any:
    """Each model's log Bayes factor against the best one, as the priors widen. Above zero, the verdict has flipped.

    If the verdict is an average over the models, the one line is its Bayes factor. Each term of a formula has a panel.
    """
    result = arguments.compared(result)
    found = sensitivity_of(result, parameters, factors)
    if found.terms:
        return by_term(found)
    x_label = f"width of the priors of {', '.join(found.parameters)}, relative to those used"
    plot = style.canvas(
        "For a difference" if found.has_effect else f"Against {found.best}; above zero, the verdict flips",
        x_label,
        "log Bayes factor",
        x_axis_type="log",
        frame_width=520,
        frame_height=260,
    )
    if found.has_effect:
        lines, flips = [("all models, averaged", found.effect_log_bf, style.INK)], []
    else:
        rivals = [name for name in found.log_evidence if name != found.best and name in result.detailed]
        lines = [(name, found.log_bf(name), style.colour(result.fits[name].place)) for name in rivals]
        flips = list(found.flips.values())
    for name, log_bf, colour in lines:
        plot.line(found.factors, log_bf, color=colour, line_width=2)
        _add_widths(plot, found, log_bf, colour)
        style.key(plot, name, "line", color=colour, line_width=2)
    plot.scatter(flips, [0] * len(flips), marker="x", size=14, color=style.INK, line_width=2)
    if flips:
        style.key(plot, "the verdict flips", marker="x", size=10, color=style.INK, line_width=2)
    style.key(plot, _RULES, "line", color=style.MUTED, line_dash="dashed")
    _mark_widths(plot)
    return plot
