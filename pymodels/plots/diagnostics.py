"""Diagnostics, drawn by ArviZ."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import arviz_plots as azp
import numpy as np
import xarray as xr

from pymodels.analysis import estimates, predictive, scores
from pymodels.analysis.records import Fitted
from pymodels.base.arrays import Floats
from pymodels.base.errors import InputError, Refusal
from pymodels.base.names import lookup
from pymodels.inference import pointwise
from pymodels.inference.variables import Variable
from pymodels.plots import arguments, style

_MOST_SHOWN = 6


def _drawn(function: Callable[..., Any], data: Any, size: tuple[int, int], **options: Any) -> Any:
    layout = {"figsize": size, "figsize_units": "dots"}
    with warnings.catch_warnings(action="ignore"):
        collection = function(data, backend="bokeh", figure_kwargs=layout, **options)
    root = collection.viz["figure"].item()
    root.toolbar_location = None
    root.children = [child for child in root.children if child[0].renderers]  # a pair plot's upper half is blank
    return style.styled(root)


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


def _per_chain(function: Callable[..., Any], tree: xr.DataTree, **options: Any) -> Any:
    count = len(tree["posterior"].data_vars)
    colours = [style.colour(chain) for chain in range(tree["posterior"].sizes["chain"])]
    return _drawn(function, tree, (315 * min(count, 3), 190 * -(-count // 3)), col_wrap=3, color=colours, **options)


def trace(fit: Any, parameters: Sequence[str] | None = None) -> Any:
    """Each chain's path, thinned to 250 draws. They should overlap, with no trend."""
    fit = arguments.fitted(fit)
    visuals = {"trace": {"width": 0.7, "alpha": 0.7}, "divergence": False}
    return _per_chain(azp.plot_trace, _draws(fit, parameters, _MOST_SHOWN, 250), visuals=visuals)


def rank(fit: Any, parameters: Sequence[str] | None = None) -> Any:
    """The ECDF of each chain's ranks among all the draws, less the uniform one. They should stay near zero."""
    fit = arguments.fitted(fit)
    return _per_chain(azp.plot_rank, _draws(fit, parameters, _MOST_SHOWN, 250), thin=False)


def pairs(fit: Any, parameters: Sequence[str] | None = None) -> Any:
    """The joint posterior of each two parameters."""
    fit = arguments.fitted(fit)
    tree = _draws(fit, parameters, 4, 250)
    side = len(tree["posterior"].data_vars) - 1
    if not side:
        raise InputError(f"{fit.name} has only one parameter to show.")
    colour = {"color": style.colour(fit.place)}
    visuals = {"scatter": {**colour, "alpha": 0.25, "size": 8}, "dist": colour, "divergence": False}
    return _drawn(azp.plot_pair, tree, (min(235 * (side + 1), 940), min(190 * (side + 1), 760)), visuals=visuals)


def pareto_k(fit: Any) -> Any:
    """Each observation's Pareto k, after any repair. LOO is unreliable for those above the line."""
    fit = arguments.fitted(fit)
    terms, k = scores.by_observation(fit, False), predictive.leave_one_out(fit).pareto_k
    shown = np.sort(np.argsort(-k)[: min(np.sum(~np.isnan(k)), predictive.MOST_POINTS)])
    loo = pointwise.as_arviz(
        replace(terms, lppd=terms.lppd[shown], loo=terms.loo[shown], pareto_k=np.minimum(k[shown], 10)), "loo"
    )
    visuals = {"khat": {"color": style.colour(fit.place), "alpha": 0.7}, "hlines": {}}
    root = _drawn(azp.plot_khat, loo, (style.WIDTH, 240), hline_values=[terms.good_k], visuals=visuals)
    plot = root.children[0][0]
    plot.scatter([0], [terms.good_k + 0.05], alpha=0)  # keeps the line in view
    plot.title.text = style.inert(f"{fit.name}: Pareto k")
    plot.xaxis.axis_label = "observation" if len(shown) == len(k) else f"{len(shown):,} of the {len(k):,} observations"
    return root


def uniformity(values: Mapping[str, Floats], colour: str, width: int) -> Any:
    """For each set of values that should be uniform: its ECDF less the uniform one, with ArviZ's test."""
    arrays = {style.inert(name).replace("/", "∕"): ("sample", np.asarray(pit)) for name, pit in values.items()}
    tree = xr.DataTree.from_dict({"pit": xr.Dataset(arrays)})
    size = (width * min(len(values), 3), 240 * -(-len(values) // 3))
    visuals = {
        "ecdf_lines": {"color": colour},
        "ylabel": {"text": "ECDF − uniform"},
        "suspicious_points": {"color": style.INK},
    }
    return _drawn(azp.plot_ecdf_pit, tree, size, group="pit", sample_dims=["sample"], col_wrap=3, visuals=visuals)


def loo_pit(fit: Any) -> Any:
    """Where each observation lies in what the others predict for it. A calibrated model stays near zero."""
    fit = arguments.fitted(fit)
    pit = predictive.leave_one_out(fit).pit
    if pit is None:
        raise Refusal(f"LOO-PIT needs a y_rep and a log_lik for each observation, which {fit.name} lacks.")
    return uniformity({f"{fit.name}: LOO-PIT": pit}, style.colour(fit.place), style.WIDTH)
