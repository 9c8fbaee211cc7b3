"""The plots, and the report in a real browser."""

import browsers
import numpy as np
import pandas as pd
import pytest
from bokeh.models import GlyphRenderer, Legend, Plot, VArea
from helpers import PROGRAMS, cli, line_data
from scipy import stats

from pymodels import Model, compare, plots

HOSTILE = [
    '</script><script>window.attacked=1</script><img src=x onerror="window.attacked=1">',
    r"$$\frac{a}{b}$$ @x \(c\) {{7*7}}",
]
DRAWN = """() => [...Bokeh.index.all_views()].filter((view) => view.model instanceof Bokeh.Models.Plot).map((view) => {
    const canvas = view.canvas_view.primary.canvas;
    const pixels = new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer);
    return new Set(pixels).size;
})"""


@pytest.fixture(scope="module")
def visit():
    with browsers.chromium() as browser:

        def visit(path, least_plots):
            browser.open(path)
            page = browser.page
            page.evaluate("document.querySelectorAll('details').forEach((fold) => { fold.open = true; })")
            page.wait_for_function(f"({DRAWN})().every((colours) => colours > 20)", polling=500, timeout=60_000)
            assert len(page.evaluate(DRAWN)) >= least_plots
            assert page.evaluate("[...document.querySelectorAll('.panels')].every((box) => box.offsetHeight > 80)")
            assert not browser.faults
            return page

        yield visit


def test_the_demo_writes_both_reports(tmp_path, visit):
    done = cli("demo", cwd=tmp_path)
    assert done.returncode == 0
    for part in ("PlantGrowth", "Puromycin", "gradients, on SIMULATED data", "spindles, on SIMULATED data", "5.17"):
        assert part in done.stdout
    for name, words in (("gradients", ["Welch's t-test", "shortcut as printed"]), ("spindles", ["Occam factor"])):
        path = tmp_path / "pymodels-demo" / f"{name}_simulated.html"
        assert str(path) in done.stdout
        assert path.stat().st_size < 5e6
        text = visit(path, 20).inner_text("body")
        order = [
            "simulated",
            "by a Bayes factor of",
            *words[-1:],
            "\nEstimates\n",
            "The models",
            "Do the models fit?",
            "Diagnostics",
            "Carpenter B",
            "Stan source",
        ]
        assert sorted(order, key=text.index) == order
        assert words[0] in text


def test_users_text_stays_text(tmp_path, visit):
    y = np.random.default_rng(0).normal(size=20)
    table = pd.DataFrame({HOSTILE[0]: y, HOSTILE[1]: HOSTILE * 10})
    own = tmp_path / "<b>$$x$$.stan"
    own.write_text((PROGRAMS / "kinds.stan").read_text())
    mine = Model.from_file(own).fit({"N": 20, "y": y, "kind": 0}, seed=1)
    result = compare([mine, "different_means"], table, y=HOSTILE[0], by=HOSTILE[1], seed=1)
    page = visit(result.report(tmp_path / "r.html", title=HOSTILE[0], negligible=0.1), 15)
    assert page.evaluate("[window.attacked, document.images.length, document.querySelectorAll('b').length]") == [
        None,
        0,
        0,
    ]
    assert not page.evaluate("[...Bokeh.index.all_views()].some((view) => /TeX|Math/.test(view.model.type))")
    text = page.inner_text("body")
    assert all(part in text for part in [*HOSTILE, "<b>$$x$$", "real<lower=0> sigma;"])
    assert f"{stats.ttest_ind(y[::2], y[1::2], equal_var=False).pvalue:#.3g}" in text
    assert "<script>" not in result._repr_html_()


def test_100_000_points_stay_under_10_mb(tmp_path, visit):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 100_000)
    result = compare("constant,linear", x=x, y=rng.normal(x), seed=1, chains=2, draws=300)
    path = result.report(tmp_path / "r.html")
    assert path.stat().st_size < 10e6
    assert "100,000 observations" in visit(path, 15).inner_text("body")


def glyphs(root, kind):
    return [
        r
        for plot in root.select({"type": Plot})
        for r in plot.select({"type": GlyphRenderer})
        if isinstance(r.glyph, kind)
    ]


def test_every_plot_of_a_users_file():
    fit = Model.from_file(PROGRAMS / "line.stan").fit(line_data(), seed=1)
    for draw in (
        plots.scatter,
        plots.swarm,
        plots.box,
        plots.ecdf,
        plots.trace,
        plots.rank,
        plots.pareto_k,
        plots.loo_pit,
    ):
        assert glyphs(draw(fit), object)
    for source in ("posterior", "mle", "prior"):
        for draw in (plots.predictive_regression, plots.predictive_ecdf):
            assert [len(glyphs(draw(fit, source=source, difference=flag), VArea)) for flag in (False, True)] == [3, 3]
    plot = plots.predictive_regression(fit, x_range=(0, 9), floor=0)
    bands = [renderer.data_source.data for renderer in glyphs(plot, VArea)]
    assert (plot.xaxis[0].axis_label, plot.yaxis[0].axis_label) == ("dose", "response")
    assert (min(band["y1"].min() for band in bands), bands[0]["x"].max()) == (0, 9)
    assert min(r.data_source.data["x"].min() for r in glyphs(plots.predictive_ecdf(fit, floor=0), VArea)) == 0


def test_a_dose_of_zero_has_its_place_on_a_log_axis():
    plot = plots.scatter(x=[0, 1e-9, 1e-8, 1e-7, 1e-6, 1e-5], y=range(6))
    assert plot.xaxis[0].major_label_overrides == {1e-10: "0"}
    assert list(plot.renderers[0].data_source.data["x"][:2]) == [1e-10, 1e-9]


def test_each_model_keeps_its_colour(plants):
    colours = {
        name: {r.glyph.fill_color for r in glyphs(plots.predictive_ecdf(fit), VArea)}
        for name, fit in plants.fits.items()
    }
    assert colours["same_mean"] != colours["effect_size"]
    assert {r.glyph.fill_color for r in glyphs(plots.difference(plants.fits["effect_size"]), VArea)} == colours[
        "effect_size"
    ]


def test_the_probability_of_a_negligible_difference(widths):
    fit = compare("different_means", widths, columns=["wt", "dorsal"], seed=1).fits["different_means"]
    test = stats.ttest_ind(widths.dorsal.dropna(), widths.wt)
    gap = widths.dorsal.mean() - widths.wt.mean()
    exact = np.diff(stats.t.cdf([-0.01, 0.01], test.df, gap, gap / test.statistic)).item()
    label = plots.difference(fit, negligible=0.01).select_one({"type": Legend}).items[0].label.value
    assert float(label.split("=")[-1]) == pytest.approx(exact, abs=0.025)
