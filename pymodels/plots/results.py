"""Plots of what a comparison found."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from bokeh.models import BoxAnnotation, Legend, LegendItem

from pymodels.analysis import estimates, layouts, ranking
from pymodels.analysis.sensitivity import Sensitivity
from pymodels.analysis.sensitivity import of as sensitivity_of
from pymodels.plots import arguments, style

_PANELS = {"log_bf": "Evidence", "log_bf_laplace": "Laplace", "elpd_loo_diff": "LOO", "elpd_waic_diff": "WAIC"}


def comparison(result: Any) -> Any:
    """Each method's distance from its best model, with two standard errors. A hollow mark is unreliable.

    Of a large set of formulas, it shows those that have draws.
    """
    result = arguments.compared(result)
    table = ranking.table(result).loc[[fit.name for fit in ranking.with_draws(result)]]
    names = [style.inert(name) for name in table.index]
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
            y_range=names[::-1],
            width=None,
            height=None,
            frame_width=185 if max(map(len, names)) < 25 else 160,
            frame_height=30 + 34 * len(names),
        )
        values, error = table[column].to_numpy(), errors[column].to_numpy()
        fills = np.where(trusted.get(column, True), colours, "white").tolist()
        style.rule(plot, "height")
        plot.segment(values - error, names, values + error, names, color=colours.tolist(), line_width=2)
        plot.scatter(values, names, size=10, fill_color=fills, line_color=colours.tolist(), line_width=2)
        plot.yaxis.update(visible=not plots, major_label_text_color=style.INK, major_label_text_font_size="12px")
        plot.yaxis.major_label_overrides = {name: style.wrapped(name) for name in names}
        plot.xaxis.ticker.desired_num_ticks = 4
        plots.append(plot)
    return style.grid(plots, 4)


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
    name = fit.name + (": " if fit.record.terms is None else "\n")  # a formula would push the numbers out of view
    title = f"{name}{found.mean:.3g}, {probability:.0%} interval {low:.3g} to {high:.3g}"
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
    plot.line(x, density, color=colour, line_width=2)
    plot.scatter([0], [0], alpha=0)  # keeps zero in view
    style.rule(plot, "height")
    if negligible is not None:
        left, right = negligible if isinstance(negligible, Sequence) else (-negligible, negligible)
        label = f"P(negligible: {left:g} to {right:g}) = {found.probability_within(left, right):.3f}"
        plot.add_layout(BoxAnnotation(left=left, right=right, fill_color=style.MUTED, fill_alpha=0.15, line_color=None))
        key = plot.scatter([left, right], [0, 0], marker="square", color=style.MUTED, alpha=0.4, size=1)
        plot.add_layout(
            Legend(items=[LegendItem(label=label, renderers=[key])], border_line_color=None, margin=0), "above"
        )
    return plot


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
        size = {"width": 315, "height": 220}
        plot = style.canvas(str(term), "relative width of the priors", "log Bayes factor", x_axis_type="log", **size)
        plot.line(found.factors, log_bf.to_numpy(), color=style.INK, line_width=2)
        plot.scatter(found.factors, log_bf.to_numpy(), color=style.INK, size=6)
        _mark_widths(plot)
        plots.append(plot)
    return style.grid(plots, 3)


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
        width=860,
        height=340,
    )
    items = []
    if found.has_effect:
        lines, flips = [("all models, averaged", found.effect_log_bf, style.INK)], []
    else:
        rivals = [name for name in found.log_evidence if name != found.best and name in result.detailed]
        lines = [(name, found.log_bf(name), style.colour(result.fits[name].place)) for name in rivals]
        flips = list(found.flips.values())
    for name, log_bf, colour in lines:
        line = plot.line(found.factors, log_bf, color=colour, line_width=2)
        plot.scatter(found.factors, log_bf, color=colour, size=6)
        items.append(LegendItem(label={"value": style.wrapped(name)}, renderers=[line]))
    plot.scatter(flips, [0] * len(flips), marker="x", size=14, color=style.INK, line_width=2)
    plot.add_layout(Legend(items=items, border_line_color=None, location="top"), "right")
    _mark_widths(plot)
    return plot
