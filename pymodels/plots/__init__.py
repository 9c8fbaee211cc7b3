"""Plots. Each function returns a new Bokeh object, for `bokeh.io.show`."""

from pymodels.plots.data import box, ecdf, scatter, swarm
from pymodels.plots.designs import design
from pymodels.plots.diagnostics import loo_pit, pairs, pareto_k, rank, trace
from pymodels.plots.forests import forest
from pymodels.plots.predictions import predictive_ecdf, predictive_regression
from pymodels.plots.results import comparison, difference, sensitivity

__all__ = [
    "box",
    "comparison",
    "design",
    "difference",
    "ecdf",
    "forest",
    "loo_pit",
    "pairs",
    "pareto_k",
    "predictive_ecdf",
    "predictive_regression",
    "rank",
    "scatter",
    "sensitivity",
    "swarm",
    "trace",
]
