"""Plots. Each is a new Bokeh object, for `bokeh.io.show` or `save`."""

from pymodels.plots.answers import answer, caption
from pymodels.plots.data import box, ecdf, scatter, swarm
from pymodels.plots.designs import design
from pymodels.plots.diagnostics import loo_pit, pairs, pareto_k, rank, trace
from pymodels.plots.forests import forest
from pymodels.plots.predictions import predictive_ecdf, predictive_regression
from pymodels.plots.results import comparison, difference, sensitivity
from pymodels.plots.saving import save

__all__ = [
    "answer",
    "box",
    "caption",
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
    "save",
    "scatter",
    "sensitivity",
    "swarm",
    "trace",
]
