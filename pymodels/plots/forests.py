"""Many estimates at once, each with its interval."""

from math import prod
from typing import Any

import numpy as np
from bokeh.models import HoverTool

from pymodels.analysis import estimates, predictive
from pymodels.analysis.records import Fitted
from pymodels.base.arrays import Floats
from pymodels.base.errors import InputError
from pymodels.models.noises import NOISES
from pymodels.plots import arguments, style

_MOST_ROWS = 66  # all the pairs of twelve groups


def _forest(fit: Fitted, title: str, x_label: str, entries: dict[str, Floats]) -> Any:
    if len(entries) > _MOST_ROWS:
        title += f": the first {_MOST_ROWS} of {len(entries)}"
    labels = list(entries)[:_MOST_ROWS]
    low, high = np.array([np.quantile(entries[label], [0.025, 0.975]) for label in labels]).T
    source = {"row": -np.arange(len(labels)), "low": low, "high": high}
    source["mean"] = np.array([entries[label].mean() for label in labels])
    size = {"width": None, "height": None, "frame_width": 380, "frame_height": 30 + 28 * len(labels)}
    plot, colour = style.canvas(title, x_label, "", y_range=(0.3 - len(labels), 0.7), **size), style.colour(fit.place)
    plot.segment("low", "row", "high", "row", source=source, color=colour, line_width=2)
    means = plot.scatter("mean", "row", source=source, color=colour, size=9, name="estimates")
    plot.add_tools(HoverTool(renderers=[means], tooltips=[("mean", "@mean"), ("95% interval", "@low to @high")]))
    plot.scatter([0], [0], alpha=0)  # keeps zero in view
    style.rule(plot, "height")
    plot.yaxis.ticker = source["row"].tolist()
    plot.yaxis.major_label_overrides = {-row: style.wrapped(label) for row, label in enumerate(labels)}
    plot.yaxis.major_label_text_color = style.INK
    return plot


def _for_one_sd(fit: Fitted, label: str) -> float:
    """A slope's label is its covariates, and then any levels at which it holds."""
    sds = {one.name: float(one.values.std(ddof=1)) for one in predictive.observed(fit).covariates}
    term = label.partition(" | ")[0]
    return sds[term] if term in sds else prod(sds[name] for name in term.split(":"))


def forest(fit: Any) -> Any:
    """The difference of each two levels of a factor, and each slope, with 95% intervals.

    Slopes are for one sd of their covariate, so that they can share an axis.
    """
    fit = arguments.fitted(fit)
    y_name, is_logged = predictive.observed(fit).as_rates().y_name, NOISES[fit.record.noise].is_logged
    on_scale = f"{NOISES[fit.record.noise].scale} {y_name}".strip()
    differences, slopes = {}, {}
    for variable in estimates.variables(fit):
        kind, _, factor = variable.name.partition("_")
        for place, label in enumerate(variable.labels):
            if kind == "difference":
                differences[f"{factor}: {label}" if factor else label] = variable.values[..., place]
            elif variable.name == "slope" and fit.record.terms is not None:
                slopes[label] = variable.values[..., place] * _for_one_sd(fit, label)
    panels = [
        ("Differences", f"difference in {'median' if is_logged else 'mean'} {y_name}", differences),
        ("Slopes", f"change in {on_scale} for one sd of the covariate", slopes),
    ]
    if not (plots := [_forest(fit, *panel) for panel in panels if panel[-1]]):
        raise InputError(f"{fit.name} has no differences or slopes to show.")
    return style.grid(plots, 1)
