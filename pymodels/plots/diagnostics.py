"""Diagnostics, drawn by ArviZ."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import arviz_plots as azp
import numpy as np
import xarray as xr
from bokeh.models import HoverTool, Line, Scatter, Step

from pymodels.analysis import estimates, predictive, scores
from pymodels.analysis.records import Fitted
from pymodels.base.arrays import Floats
from pymodels.base.errors import InputError, Refusal
from pymodels.base.names import lookup
from pymodels.inference import pointwise
from pymodels.inference.variables import Variable
from pymodels.plots import arguments, style

_MOST_SHOWN = 6
_SIZE, _PAIR_SIZE = {"frame_width": style.WIDTH, "frame_height": 170}, {"frame_width": 150, "frame_height": 130}


def _drawn(function: Callable[..., Any], data: Any, **options: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):
        root = function(data, backend="bokeh", **options).viz["figure"].item()
    root.toolbar_location = None
    root.children = [child for child in root.children if child[0].renderers]  # a pair plot's upper half is blank
    return root


def _finish(plot: Any, x_label: str, y_label: str, size: Mapping[str, int]) -> None:
    """ArviZ labels only the panels at a grid's edges, but on a phone each stands alone."""
    plot.update(tools=[], toolbar_location=None, **size)
    for axis, label in ((plot.xaxis, x_label), (plot.yaxis, y_label)):
        axis.update(axis_label=label, visible=True, major_label_text_font_size="11px", axis_label_text_font_size="13px")
    plot.xaxis.ticker.desired_num_ticks = 4
    marks = [one for one in plot.renderers if isinstance(one.glyph, Line | Scatter | Step)]
    plot.add_tools(HoverTool(renderers=marks, tooltips=[(x_label, "$snap_x"), (y_label, "$snap_y")], limit=1))
    style.styled(plot)


def _is_shown(variable: Variable, fit: Fitted) -> bool:
    """A formula's g have tails too long to draw, so its slopes and sds stand for them."""
    if fit.record.terms is None:
        return variable.is_parameter
    return variable.name in ("slope", "sd") or (variable.is_parameter and variable.role != "unlisted")


def _draws(fit: Fitted, parameters: Sequence[str] | None, most: int, draws: int) -> xr.DataTree:
    """By default the first few parameters, and `draws` of each chain."""
    entries = {
        label: values
        for variable in estimates.variables(fit)
        if parameters or _is_shown(variable, fit)
        for label, values in variable.entries()
    }
    wanted = [parameters] if isinstance(parameters, str) else parameters
    if wanted:
        names = [
            lookup(name, dict.fromkeys([*entries, *(label.partition("[")[0] for label in entries)]), "parameter")
            for name in wanted
        ]
        labels = [label for label in entries if label in names or label.partition("[")[0] in names]
    else:
        labels = sorted(entries, key=lambda label: "[" in label)[:most] if len(entries) > most else list(entries)
    length = next(iter(entries.values())).shape[1]
    coords = {"chain": np.arange(len(entries[labels[0]])), "draw": np.arange(length)[:: -(-length // draws)]}
    # A DataTree reads / as a path.
    arrays = {
        style.inert(label).replace("/", "∕"): (("chain", "draw"), entries[label][:, coords["draw"]]) for label in labels
    }
    return xr.DataTree.from_dict({"posterior": xr.Dataset(arrays, coords)})


def _per_chain(function: Callable[..., Any], tree: xr.DataTree, labels: tuple[str, str], **options: Any) -> Any:
    colours = [style.colour(chain) for chain in range(tree["posterior"].sizes["chain"])]
    root = _drawn(function, tree, col_wrap=3, color=colours, **options)
    for plot, *_ in style.panels(root):
        _finish(plot, *labels, style.SMALL)
    for chain, colour in enumerate(colours, 1):
        style.key(root, f"chain {chain}", "line", color=colour, line_width=2)
    return root


def trace(fit: Any, parameters: Sequence[str] | None = None) -> Any:
    """Each chain's path, thinned to 250 draws. They should overlap, with no trend."""
    fit = arguments.fitted(fit)
    visuals = {"trace": {"width": 0.7, "alpha": 0.7}, "divergence": False}
    return _per_chain(azp.plot_trace, _draws(fit, parameters, _MOST_SHOWN, 250), ("draw", "value"), visuals=visuals)


def rank(fit: Any, parameters: Sequence[str] | None = None) -> Any:
    """The ECDF of each chain's ranks among all the draws, less the uniform one. They should stay near zero."""
    fit = arguments.fitted(fit)
    return _per_chain(
        azp.plot_rank, _draws(fit, parameters, _MOST_SHOWN, 250), ("fractional rank", "ECDF − uniform"), thin=False
    )


def pairs(fit: Any, parameters: Sequence[str] | None = None) -> Any:
    """The joint posterior of each two parameters."""
    fit = arguments.fitted(fit)
    tree = _draws(fit, parameters, 4, 250)
    side = len(tree["posterior"].data_vars) - 1
    if not side:
        raise InputError(f"{fit.name} has only one parameter to show.")
    colour = {"color": style.colour(fit.place)}
    visuals = {"scatter": {**colour, "alpha": 0.25, "size": 8}, "dist": colour, "divergence": False}
    root, names = _drawn(azp.plot_pair, tree, visuals=visuals), [str(name) for name in tree["posterior"].data_vars]
    for plot, row, column in style.panels(root):
        _finish(plot, names[column], "density" if row == column else names[row], _PAIR_SIZE)
    style.key(root, "a draw", size=6, **colour)
    style.key(root, "posterior density", "line", **colour)
    return root


def pareto_k(fit: Any) -> Any:
    """Each observation's Pareto k, after any repair. LOO is unreliable for those above the line."""
    fit = arguments.fitted(fit)
    terms, k = scores.by_observation(fit, False), predictive.leave_one_out(fit).pareto_k
    shown = np.sort(np.argsort(-k)[: min(np.sum(~np.isnan(k)), predictive.MOST_POINTS)])
    loo = pointwise.as_arviz(
        replace(terms, lppd=terms.lppd[shown], loo=terms.loo[shown], pareto_k=np.minimum(k[shown], 10)), "loo"
    )
    visuals = {
        "khat": {"color": style.colour(fit.place), "alpha": 0.7},
        "hlines": {"color": style.MUTED, "linestyle": "dashed"},
    }
    root = _drawn(azp.plot_khat, loo, hline_values=[terms.good_k], visuals=visuals)
    plot = root.children[0][0]
    plot.scatter([0], [terms.good_k + 0.05], alpha=0)  # keeps the line in view
    plot.title.text = style.inert(f"{fit.name}: Pareto k")
    x_label = "observation" if len(shown) == len(k) else f"{len(shown):,} of the {len(k):,} observations"
    _finish(plot, x_label, "Pareto k", _SIZE)
    style.key(root, "an observation", color=style.colour(fit.place), size=6)
    style.key(root, "limit for a reliable LOO", "line", color=style.MUTED, line_dash="dashed")
    return root


def uniformity(values: Mapping[str, Floats], colour: str) -> Any:
    """For each set of values that should be uniform: its ECDF less the uniform one, with ArviZ's test."""
    arrays = {style.inert(name).replace("/", "∕"): ("sample", np.asarray(pit)) for name, pit in values.items()}
    tree = xr.DataTree.from_dict({"pit": xr.Dataset(arrays)})
    visuals = {
        "ecdf_lines": {"color": colour},
        "ylabel": {"text": "ECDF − uniform"},
        "suspicious_points": {"color": style.INK},
    }
    root = _drawn(azp.plot_ecdf_pit, tree, group="pit", sample_dims=["sample"], col_wrap=3, visuals=visuals)
    for plot, *_ in style.panels(root):
        _finish(plot, "place in the distribution", "ECDF − uniform", _SIZE if len(values) == 1 else style.SMALL)
    style.key(root, "gap from uniform", "line", color=colour)
    style.key(root, "suspicious stretch", color=style.INK, size=6)
    return root


def loo_pit(fit: Any) -> Any:
    """Where each observation lies in what the others predict for it. A calibrated model stays near zero."""
    fit = arguments.fitted(fit)
    pit = predictive.leave_one_out(fit).pit
    if pit is None:
        raise Refusal(f"LOO-PIT needs a y_rep and a log_lik for each observation, which {fit.name} lacks.")
    return uniformity({f"{fit.name}: LOO-PIT": pit}, style.colour(fit.place))
