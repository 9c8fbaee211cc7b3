"""The plot of the data with the fit, and the forest, against what the simulated data say by themselves."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from bokeh.models import GlyphRenderer, LogScale
from helpers import PROGRAMS, line_data
from scipy import stats

from pymodels import Model, compare, dataset, load, plots
from pymodels.plots import style

QUICK = {"seed": 1, "chains": 2, "draws": 1000}


def drawn(root, name):
    found = [one for plot, *_ in style.panels(root) for one in plot.renderers if one.name == name]
    assert all(isinstance(one, GlyphRenderer) for one in found)
    return pd.concat([pd.DataFrame(dict(one.data_source.data)) for one in found], ignore_index=True)


def test_all_pairs_of_many_groups():
    y = np.random.default_rng(0).normal(np.arange(22.0), 0.5, (8, 22))
    result = compare("different_means", y=y.T.ravel(), by=np.repeat([f"g{n}" for n in range(22)], 8), **QUICK)
    means = y.mean(axis=0)
    assert drawn(plots.answer(result), "fitted").x.to_numpy() == pytest.approx(means, abs=0.05)  # it lies on its side
    expected = [later - earlier for earlier, later in combinations(means, 2)]
    assert drawn(plots.forest(result.fits["different_means"]), "estimates")["mean"].tolist() == pytest.approx(
        expected, abs=0.05
    )


def test_curves_by_condition_after_saving(tmp_path):
    result = compare("michaelis_menten", dataset("puromycin"), x="conc", y="rate", by="state", **QUICK)
    saved, best = load(result.save(tmp_path / "r.nc")), result.table.index[0]
    curves = drawn(plots.answer(saved), "fitted")
    assert curves[curves.x == 1.1].y.tolist() == pytest.approx(result.fits[best].predict(1.1)["50%"].tolist(), rel=0.01)
    assert "fitted curve under a Michaelis–Menten curve (michaelis_menten) with Vm differing" in plots.caption(saved)
    forest = plots.forest(saved.fits[best])
    assert isinstance(forest.x_scale, LogScale)
    assert drawn(forest, "estimates")["median"].item() == pytest.approx(166.6 / 208.6, abs=0.02)  # Bates & Watts' Vm


@pytest.mark.parametrize("kinds", [["no", "yes"], ["a", "b", "c"]])
def test_a_table_shows_proportions_and_odds_ratios(kinds):
    counts = np.array([[200, 100, 150], [120, 240, 60], [90, 90, 300]])[:, : len(kinds)]
    rows = [(f"g{group}", kinds[kind]) for (group, kind), count in np.ndenumerate(counts) for _ in range(count)]
    result = compare("independence,contingency", pd.DataFrame(rows, columns=["g", "k"]), y="k", by="g", **QUICK)
    shares = (counts / counts.sum(axis=1, keepdims=True)).T[len(kinds) == 2 :].ravel()
    assert drawn(plots.answer(result), "rows").y.to_numpy() == pytest.approx(shares)
    assert drawn(plots.answer(result), "fitted").y.to_numpy() == pytest.approx(shares, abs=0.01)
    ratios = [later / earlier for odds in counts.T[1:] / counts[:, 0] for earlier, later in combinations(odds, 2)]
    assert drawn(plots.forest(result.fits["contingency"]), "estimates")["median"].tolist() == pytest.approx(
        ratios, rel=0.04
    )


def test_a_correlation_gets_its_line():
    x, noise = np.random.default_rng(1).normal(size=(2, 300))
    line = drawn(plots.answer(compare("no_correlation,correlation", x=x, y=x + noise, **QUICK)), "fitted")
    assert line.y.to_numpy() == pytest.approx(np.polyval(np.polyfit(x, x + noise, 1), line.x), abs=0.1)


def test_a_mixture_gets_a_histogram():
    y = np.random.default_rng(2).normal(np.repeat([0, 6], [200, 100]))
    plot = plots.answer(compare("same_mean,mixture", y=y, **QUICK))
    bars = drawn(plot, "rows")
    mass = sum(
        len(part) * np.diff(stats.norm.cdf([bars.left, bars.right], part.mean(), part.std()), axis=0)
        for part in (y[:200], y[200:])
    )
    assert bars.top.sum() == 300
    assert drawn(plot, "fitted").y.to_numpy() == pytest.approx(mass[0], abs=1.5)


def test_a_users_file_shows_what_it_predicts():
    fit = Model.from_file(PROGRAMS / "line.stan").fit(line_data(), seed=1)
    points, line = (drawn(plots.answer(fit), name) for name in ("rows", "fitted"))
    expected = line.x.to_numpy() * (points.x @ points.y) / (points.x @ points.x)  # the program has no intercept
    assert line.y.to_numpy() == pytest.approx(expected, abs=0.1 * points.y.std())
    assert "95% of new observations" in plots.caption(fit)
