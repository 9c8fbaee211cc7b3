"""A report of twelve simulated groups with long names: on a desktop, on a phone, on paper, and its figures as files."""

import io
import re
import sys
from xml.etree import ElementTree

import browsers
import numpy as np
import pandas as pd
import pytest
from bokeh.models import HoverTool
from PIL import Image
from pypdf import PdfReader

from pymodels import InputError, Refusal, compare, plots
from pymodels.plots import style
from pymodels.report import page
from pymodels.report.blocks import Plots, Section

NAMES = [f"Arabidopsis pin{line} knockout + 25 µM auxin, for 48 h" for line in range(12)]
Y, BY = "Fluorescence of the primary root (counts)", "genotype and treatment"
VIEWS = "const views = [...Bokeh.index.all_views()].filter((view) => view.model instanceof Bokeh.Models.Plot);"
# Each panel is redrawn as SVG, where every piece of text has a box that can be measured.
FAULTS = f"""{VIEWS}
document.querySelectorAll("details").forEach((fold) => {{ fold.open = true; }});
const faults = document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : [];
for (const view of views) {{
  if (view.el.getBoundingClientRect().right > innerWidth) faults.push("a plot leaves the screen");
  if (getComputedStyle(view.canvas_view.events_el).touchAction !== "auto") faults.push("a plot captures touch");
  const svg = document.body.appendChild(Figures.panelSvg(view));
  const edge = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")].filter((text) => text.textContent.trim());
  const boxes = texts.map((text) => text.getBoundingClientRect());
  boxes.forEach((a, i) => {{
    if (Math.max(edge.left - a.left, a.right - edge.right, edge.top - a.top, a.bottom - edge.bottom) > 1.5)
      faults.push(`clipped: ${{texts[i].textContent}}`);
    boxes.slice(0, i).forEach((b, j) => {{
      const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
      if (Math.min(across, Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top)) > 4)
        faults.push(`overlap: ${{texts[i].textContent}} and ${{texts[j].textContent}}`);
    }});
  }});
  svg.remove();
}}
return [views.length, faults];"""


def letters(text):
    return re.sub(r"\s", "", text)


def svg_text(source):
    return letters("".join(ElementTree.fromstring(source).itertext()))


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({BY: np.repeat(NAMES, 6), Y: rng.normal(76_628 * np.arange(12).repeat(6), 90_000)})
    return compare("same_mean,effect_size", table, y=Y, by=BY, seed=1)


@pytest.fixture(scope="module")
def report(result, tmp_path_factory):
    return result.report(tmp_path_factory.mktemp("looks") / "report.html", negligible=1000)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with getattr(browsers, request.param)() as found:
        yield found


def test_nothing_is_clipped_on_a_phone(browser, report):
    browser.open(report, 390)
    count, faults = browser.run(FAULTS)
    assert count > 30
    assert not faults, faults


def test_a_desktop_clips_nothing_and_a4_loses_nothing(browser, report):
    browser.open(report)
    wanted = browser.run(f"""{VIEWS}
        const cells = [...document.querySelectorAll("thead th:last-child, td:last-child")];
        const folded = [...document.querySelectorAll("details pre")].map((code) => code.textContent.slice(0, 40));
        const titles = views.map((view) => view.model.title?.text);
        return [...cells.map((cell) => cell.textContent), ...folded, ...titles];""")
    pages = PdfReader(io.BytesIO(browser.pdf())).pages
    assert float(pages[0].mediabox.width) == pytest.approx(595, abs=2)
    printed = letters("".join(sheet.extract_text() for sheet in pages))
    printed = printed.replace("ﬀ", "ff").replace("ﬁ", "fi").replace("ﬂ", "fl")
    assert [text for text in wanted if text and letters(text) not in printed] == []
    assert browser.run("return document.querySelectorAll('details[open]').length") == 0
    assert browser.run(FAULTS)[1] == []

    # A browser would shrink a page that is too wide, or cut it. A4 leaves 703 pixels between the margins.
    too_wide = browser.run("""
        const print = [...document.styleSheets[0].cssRules].find((rule) => rule.media?.mediaText === "print");
        print.media.mediaText = "all";
        dispatchEvent(new Event("beforeprint"));
        document.body.style.cssText = "width: 703px; margin: 0";
        const parts = [...document.querySelectorAll("table, .printed > svg, pre")];
        return parts.filter((part) => part.getBoundingClientRect().right > 704).map((part) => part.textContent);""")
    assert too_wide == []


def test_a_grid_saves_whole_from_a_phone(browser, result, tmp_path):
    path = tmp_path / "grid.html"
    path.write_text(page.render("", "", [Section("", [Plots([plots.comparison(result)])])], answers=[], colours={}))
    browser.open(path, 390)
    source = browser.run("""
        const saved = new Promise((done) => { URL.createObjectURL = done; });
        HTMLAnchorElement.prototype.click = () => {};
        document.querySelector("figure button").click();
        return (await saved).text();""")
    assert all(title in svg_text(source) for title in ("Evidence", "Laplace", "LOO", "WAIC", "twostandarderrors"))
    assert float(ElementTree.fromstring(source).get("width")) > 600
    assert "<image" not in source


def test_the_check_sees_a_clipped_title(browser, tmp_path):
    plot = style.canvas("", "x", "y", frame_width=None, width=200)  # it keeps its size, and its title one line
    plot.title.text = "The difference between the two groups is 76,628"
    plot.scatter([1], [1])
    path = tmp_path / "clipped.html"
    path.write_text(page.render("", "", [Section("", [Plots([plot])])], answers=[], colours={}))
    browser.open(path)
    assert f"clipped: {plot.title.text}" in browser.run(FAULTS)[1]


def test_every_plot_has_hover_a_key_and_labelled_axes(result):
    fit = result.fits["effect_size"]
    of_fit = "answer forest swarm box ecdf design difference predictive_ecdf trace rank pairs pareto_k loo_pit"
    figures = {name: getattr(plots, name)(fit) for name in of_fit.split()}
    for name, figure in (
        figures | {"comparison": plots.comparison(result), "sensitivity": plots.sensitivity(result)}
    ).items():
        panels = [plot for plot, *_ in style.panels(figure)]
        assert panels[-1].legend[0].items, name
        for plot in panels:
            assert any(tool.renderers for tool in plot.select(HoverTool)), name
            assert plot.xaxis[0].axis_label, name
            assert plot.yaxis[0].axis_label or plot.yaxis[0].major_label_overrides, name
            assert (plot.toolbar.active_drag, plot.toolbar.active_scroll) == (None, None), name
    assert re.search(r": \d\d,\d\d\d, 95%", figures["difference"].title.text)


def test_hover_names_a_pair(browser, result, tmp_path):
    forest, path = plots.forest(result.fits["effect_size"]), tmp_path / "forest.html"
    path.write_text(page.render("", "", [Section("", [Plots([forest])])], answers=[], colours={}))
    marks = forest.select_one({"name": "estimates"}).data_source.data
    browser.open(path)
    browser.point_at(
        *browser.run(f"""{VIEWS} const {{frame, el}} = views[0], corner = el.getBoundingClientRect();
        return [corner.x + frame.x_scale.compute({marks["mean"][0]}), corner.y + frame.y_scale.compute(1)];""")
    )
    tip = browser.run("""await new Promise((done) => setTimeout(done, 500));
        const tips = [...Bokeh.index.all_views()].filter((view) => view.model.type === "Tooltip");
        return tips.map((view) => view.shadow_el.textContent).join();""")
    assert f"{NAMES[1]} − {NAMES[0]}" in tip
    assert f"{marks['mean'][0]:.5g}" in tip


def test_figures_as_files(result, tmp_path):
    forest = plots.forest(result.fits["effect_size"])
    text = svg_text(plots.save(forest, tmp_path / "forest.svg").read_text())
    assert [text.count(letters(name)) for name in NAMES] == [*range(1, 12), 11]  # its pairs, and its heading
    (sheet,) = PdfReader(plots.save(plots.comparison(result), tmp_path / "grid.PDF")).pages
    assert all(title in sheet.extract_text() for title in ("Evidence", "WAIC"))
    picture = Image.open(plots.save(plots.answer(result), tmp_path / "answer.png"))
    assert picture.width > 2500
    assert len(picture.getcolors(10**6)) > 50


def test_saving_says_what_is_wrong(result, tmp_path, monkeypatch):
    figure = plots.answer(result)
    with pytest.raises(InputError, match=r"\.svg, \.pdf or \.png"):
        plots.save(figure, tmp_path / "figure.jpg")
    with pytest.raises(InputError, match="not a Comparison"):
        plots.save(result, tmp_path / "figure.svg")
    monkeypatch.setenv("PYMODELS_BROWSER", str(tmp_path / "absent"))
    with pytest.raises(Refusal, match="did not start"):
        plots.save(figure, tmp_path / "figure.svg")
    monkeypatch.setitem(sys.modules, "playwright.sync_api", None)
    with pytest.raises(Refusal, match=r"\.\[figures\]"):
        plots.save(figure, tmp_path / "figure.svg")
    assert not list(tmp_path.iterdir())
