"""Known errors and log doses in plots of the data."""

import numpy as np
import pytest
from bokeh.models import LogScale

from pymodels import plots

pytestmark = pytest.mark.quick

DATA = {"log_conc": [0, 0.3, 0.6] * 2, "y": [1, 2, 4, 2, 3, 5], "sd": [0.1, 0.2, 0.4] * 2, "arm": list("aaabbb")}


@pytest.mark.parametrize("by", [None, "arm"])
def test_bars_span_one_sd_on_a_log_axis(by):
    plot = plots.scatter(DATA, x="log_conc", y="y", by=by, y_error="sd", log_x=True)
    bars = [renderer.data_source.data for renderer in plot.renderers if renderer.name == "errors"]
    assert np.concatenate([bar["y1"] for bar in bars]) == pytest.approx(np.add(DATA["y"], DATA["sd"]))
    assert isinstance(plot.x_scale, LogScale)
    assert plot.xaxis[0].axis_label == "conc"
