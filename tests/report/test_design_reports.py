"""Plots and reports of formulas, on simulated designs, fresh and after saving."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from bokeh.models import GlyphRenderer, Plot, VArea

from pymodels import Model, compare, compare_terms, load, plots
from pymodels.analysis import wording
from pymodels.data.observations import Factor, Observations

QUICK = {"seed": 1, "chains": 2, "draws": 500}
MARKUP = "<b>$$x$$"


def drawn(root, name):
    marks = [pd.DataFrame(dict(r.data_source.data)) for r in root.select({"type": GlyphRenderer, "name": name})]
    return pd.concat(marks, ignore_index=True)


def words(path):
    return html.unescape(re.sub(r"<[^>]*>", " ", path.read_text().partition("<script")[0]))


@pytest.fixture(scope="module")
def repeated():
    rng = np.random.default_rng(0)
    rows = [(f"m{m}", "ab"[m % 2], day) for m in range(8) for day in ("one", "two", MARKUP) for _ in range(2)]
    table = pd.DataFrame(rows, columns=["mouse", "diet", "day"])
    table["y"] = rng.normal(size=8).repeat(6) + rng.normal(2.0 * (table.day == "two") + 3 * (table.diet == "b"))
    return table, compare_terms("y ~ diet * day + (1 | mouse)", table, **QUICK)


@pytest.fixture(scope="module")
def regressions():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(200, 5)) * [1, 50, 1, 1, 1], columns=list("abcde"))
    table["y"] = rng.normal(table.a - table.b / 25, 0.3)
    return table, compare_terms("y ~ a + b + c + d + e", table, **QUICK)


def test_the_plot_has_each_units_means_and_the_fitted_cells(repeated):
    table, result = repeated
    fit = result.fits[result.table.index[0]]
    plot = plots.design(result)
    assert sorted(drawn(plot, "rows").y) == pytest.approx(sorted(table.y))
    assert sorted(drawn(plot, "unit means").y) == pytest.approx(sorted(table.groupby(["mouse", "day"]).y.mean()))
    assert drawn(plot, "repeats").ys.map(len).tolist() == [3] * 8
    medians, cells = fit.summary()["50%"], drawn(plot, "fitted").sort_values("x")
    expected = [medians[f"means[{diet}, {day}]"] for day in ("one", "two", MARKUP) for diet in "ab"]
    assert cells.y.tolist() == pytest.approx(expected, abs=0.15)


def test_the_report_of_terms_is_the_same_after_saving(repeated, tmp_path):
    _, result = repeated
    path = result.report(tmp_path / "fresh.html", negligible=0.1)
    text, saved = words(path), load(result.save(tmp_path / "r.nc"))
    assert words(saved.report(tmp_path / "saved.html", negligible=0.1)) == text
    order = ["day matters", "Rings are the means of each mouse", "Differences by day", "Sds between units"]
    order += ["The models", "Do the models fit?", "Bayes factor of", "Rouder et al. 2012", "matched models"]
    assert sorted(order, key=text.index) == order
    assert re.search(rf"diet:day\s+{wording.from_log(result.effects.log_bf['diet:day'])}", text)
    assert "p-value" not in text
    assert MARKUP in text
    assert "<b>" not in path.read_text().partition("<script")[0]
    fit = saved.fits[saved.table.index[0]]
    for draw in (plots.swarm, plots.box, plots.ecdf, plots.forest, plots.predictive_regression, plots.trace):
        assert list(draw(fit).select({"type": GlyphRenderer}))
    assert len(list(plots.predictive_ecdf(fit).select({"type": Plot}))) == 6


def test_models_with_only_an_evidence_stay_unsampled(regressions, tmp_path):
    _, result = regressions
    text = words(result.report(tmp_path / "r.html"))
    assert "the best 12 of 32 models" in text
    assert "For the other 29 models, only the marginal likelihood" in text
    assert sum(("posterior",) in fit.fitted.results for fit in result.fits.values()) == 3
    assert "and so no term" in text
    wider = result.sensitivity(factors=[1, 2]).effects.loc[2, "c"]
    assert re.search(rf" c\s+\S+\s+{wording.from_log(wider)} ", words(result.report(tmp_path / "r.html")))


def test_many_covariates_give_fitted_values_and_slopes_for_one_sd(regressions):
    table, result = regressions
    x = np.column_stack([np.ones(len(table)), table.a, table.b])
    slopes = np.linalg.lstsq(x, table.y, rcond=None)[0]
    assert drawn(plots.design(result), "rows").x.to_numpy() == pytest.approx(x @ slopes, abs=0.05)
    forest = drawn(plots.forest(result.fits["y ~ a + b"]), "estimates")
    assert forest["mean"].tolist() == pytest.approx(slopes[1:] * [table.a.std(), table.b.std()], abs=0.02)


def test_each_group_gets_its_own_line():
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"x": rng.uniform(0, 10, 200), "g": ["u", "v"] * 100})
    table["y"] = rng.normal(np.where(table.g == "u", table.x, 20 - table.x), 0.2)
    fit = Model.from_formula("y ~ x * g").fit(table, **QUICK)
    bands = [r.data_source.data for r in plots.design(fit).renderers if isinstance(r.glyph, VArea)]
    for band, (_, group) in zip(bands, table.groupby("g"), strict=True):
        line = np.polyval(np.polyfit(group.x, group.y, 1), band["x"])
        assert ((band["y1"] < line) & (line < band["y2"])).all()


def test_one_factor_of_independent_rows_keeps_its_t_test(repeated, tmp_path):
    table = repeated[0].groupby(["mouse", "diet"], as_index=False).y.mean()
    assert "Welch's t-test" in words(compare(["y ~ 1", "y ~ diet"], table, **QUICK).report(tmp_path / "r.html"))


def test_large_data_are_thinned_but_a_units_mean_is_of_all_its_rows():
    y, unit = np.random.default_rng(3).normal(size=96_000), np.arange(2400).repeat(40)
    data = Observations(y, units=(Factor("who", tuple(map(str, range(2400))), unit),))
    plot = plots.design(data)
    assert plot.title.text.replace("\n", " ") == "Data: 2,000 of 96,000 points, from 100 of 2,400 units"
    assert np.isin(drawn(plot, "unit means").y.round(10), y.reshape(2400, 40).mean(axis=1).round(10)).all()
