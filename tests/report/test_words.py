"""What the verdict, the methods paragraph and the tables for a paper say. Data with no name are simulated."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, cli
from hypothesis import given
from hypothesis import strategies as st

from pymodels import InputError, compare, compare_terms, dataset, load
from pymodels.analysis import naming, wording
from pymodels.models.zoo.declarations import MODELS
from pymodels.report import methods, tables

QUICK = {"seed": 1, "chains": 2, "draws": 500}
PLANTS = {"data": dataset("plant_growth"), "y": "weight", "by": "group"}
NUMBER = r"(-?[\d,]*\.?\d+)"


def numbers(pattern, text):
    return [float(found.replace(",", "")) for found in re.search(pattern.replace("#", NUMBER), text).groups()]


@pytest.fixture(scope="module")
def lengths():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"arm": ["wild_type", "a|b & 5%"] * 200})
    table["length (nm)"] = rng.normal(np.where(table.arm == "wild_type", 200_000, 120_000), 30_000)
    return table, compare("same_mean,effect_size", table, y="length (nm)", by="arm", **QUICK)


def test_the_verdict_gives_the_direction_the_size_and_the_unit(lengths):
    table, result = lengths
    groups = table.groupby("arm", sort=False)["length (nm)"]
    gap, se = -groups.mean().diff().iloc[1], np.sqrt((groups.var() / 200).sum())
    told = numbers(r"length is # nm lower in a\|b & 5% than in wild_type \(95% interval # to #\)", result.verdict)
    assert told == pytest.approx([gap, gap - 1.96 * se, gap + 1.96 * se], abs=0.4 * se)
    assert not set(re.findall(r"\w+", result.verdict)) & set(MODELS)
    assert "from the best model" in result.verdict and "shrink" in result.verdict
    assert not re.search(r"\de\+", str(result) + str(result.fits["effect_size"]))


def test_the_report_opens_with_the_terminals_sentences(lengths, tmp_path):
    page = lengths[1].report(tmp_path / "r.html").read_text()
    headline = re.search(r'class="verdict[^>]*>(.*?)</p>', page)[1].replace("&amp;", "&")
    assert str(lengths[1]).splitlines()[-1].startswith(headline) and "95% interval" in headline
    first_screen = page.partition("<body")[2].partition("<h2")[0]
    assert "effect_size" not in first_screen and "same_mean" not in first_screen


def test_an_estimate_is_conditional_where_the_data_do_not_show_an_effect():
    result = compare("same_mean,effect_size:greater", **PLANTS, groups=["ctrl", "trt1"], **QUICK)
    assert result.verdict.startswith("The data moderately favour no rise in weight from ctrl to trt1")
    assert "If there is an effect, the mean" in result.verdict and "ranks 2 of 2" in result.verdict
    found = result.sensitivity()
    factors = np.exp(-found.log_bf("effect_size:greater"))
    assert numbers(r"runs from # to #", str(found)) == pytest.approx([factors.min(), factors.max()], rel=0.01)
    assert numbers(r"greater +1/#", str(result)) == pytest.approx([np.exp(-result.table.log_bf.min())], rel=0.01)


def test_models_that_also_differ_in_spread_are_only_ranked():
    verdict = compare("same_mean,different_means_and_sds", **PLANTS, **QUICK).verdict
    assert "a mean and a spread for each group" in verdict and "difference in weight" not in verdict


def test_pairs_are_told_in_the_measured_column():
    verdict = compare(None, dataset("sleep"), y="extra", by="group", pair="ID", **QUICK).verdict
    assert "a difference in extra between group 1 and 2 within pairs" in verdict
    assert numbers(r"extra is # higher in group 2 than in group 1", verdict) == pytest.approx([1.58], rel=0.15)


def test_an_interaction_is_told_at_the_levels_where_it_shows():
    table = pd.DataFrame({"g": ["u", "v"] * 60, "h": ["p", "q", "s"] * 40})
    shift = (table.g == "v") * table.h.map({"p": -3, "q": 0, "s": 6})
    verdict = compare_terms("y ~ h * g", table.assign(y=np.random.default_rng(0).normal(shift, 0.3)), **QUICK).verdict
    told = numbers(r"at h = p, the mean of y is # lower in v than in u .*at h = s, .* is # higher in v", verdict)
    assert told == pytest.approx([3, 6], abs=0.3)


def test_categories_are_told_as_an_odds_ratio():
    table = pd.DataFrame({"arm": ["a"] * 500 + ["b"] * 500, "fate": ["alive"] * 400 + ["dead"] * 400 + ["alive"] * 200})
    result = compare("independence,contingency", table, y="fate", by="arm", event="dead", **QUICK)
    told = numbers(r"odds of fate = dead are # times as high in b as in a .*: #% against #%", result.verdict)
    assert told == pytest.approx([6, 60, 20], rel=0.05)
    assert "came from its closed form" in result.methods()


def test_open_parameters_come_first_and_have_no_mean():
    cut = dataset("puromycin").query("state == 'treated' and conc < 0.2")
    result = compare("hill", cut, x="conc", y="rate", **QUICK)
    assert re.match(r"The data leave .*top.* open", result.verdict)
    assert "mean" not in str(result.fits["hill"]).splitlines()[1]
    text = result.methods()
    assert "for the curve's value at conc = 0.11" in text
    assert "No Bayes factor was computed." in text and "Kass" not in text and "prior odds" not in text


def test_an_estimate_says_if_its_own_model_does_not_fit_though_a_close_rival_does():
    result = compare("michaelis_menten", dataset("puromycin"), x="conc", y="rate", by="state", **QUICK)
    best, rival = (result.fits[name] for name in result.table.index[:2])
    rival.fitted.results["check",] = replace(rival.check(), p_value=0.5)
    best.fitted.results["check",] = replace(best.check(), p_value=0.01, fault="its residuals bend")
    assert (
        result.verdict.startswith("The data") and "But that model does not fit: its residuals bend." in result.verdict
    )


def test_the_methods_are_those_of_the_run(tmp_path):
    options = {"priors": {"mu": "normal(5, 2)"}, "prior_odds": [3, 1], **PLANTS, **QUICK}
    weighted, chained = (compare("same_mean,effect_size", sampler=one, **options) for one in ("auto", "nuts"))
    text = chained.methods()
    for part in (
        "the mean (mu) ~ normal(5, 2)",
        "(delta) ~ Cauchy(0, 0.707)",
        "The prior of sigma was a default scaled to the data.",
        "All models had normal noise.",
        "prior odds were 3 for same_mean and 1 for effect_size",
        "NUTS (Hoffman & Gelman 2014), in 2 chains of 500 draws",
        "came from importance sampling from a normal that was warped",
        str(chained.sensitivity()),
    ):
        assert part in text
    assert "Cappé" not in text and "NUTS" not in weighted.methods() and "bridge" not in weighted.methods()
    assert load(chained.save(tmp_path / "r.nc")).methods() == text
    fit = chained.fits["same_mean"].fitted
    found = fit.results["posterior",]
    fit.results["posterior",] = replace(found, diagnostics=replace(found.diagnostics, thin=4))
    assert "For same_mean, the posterior was sampled with NUTS" in chained.methods()
    assert "thinned to one transition in 4" in chained.methods()


def test_the_methods_state_the_null_value_and_the_rows_that_were_left_out():
    table = dataset("plant_growth").assign(weight=lambda rows: rows.weight.mask(rows.index == 3))
    text = compare(None, table, y="weight", where={"group": "ctrl"}, null_value=4.5, **QUICK).methods()
    assert "The null value was 4.5." in text and "9 observations" in text and "21 left out" in text
    assert "not group=ctrl" in text


@pytest.mark.usefixtures("no_toolchain")
def test_an_old_file_claims_only_what_it_records():
    text = load(FIXTURES / "format_1" / "own_file.nc").methods()
    assert "thinn" not in text and "For half_normal, the marginal likelihood came from bridge sampling" in text
    assert "No marginal likelihood could be computed for flat_prior. No Bayes factor was computed." in text
    cited = set(re.findall(r"(?:Del )?[A-Z]\w+(?: & \w+| et al\.)? \d{4}(?=[).])", text.partition("\n")[0]))
    assert len(methods.references(text.partition("\n")[0])) == len(cited) > 8


def test_tables_for_a_paper_keep_labels_as_text(lengths, tmp_path):
    result = lengths[1]
    assert r"| difference\[a\|b \& 5% − wild\_type\] |" in result.to_markdown(table="estimates")
    assert r"difference{[}a$|$b \& 5\% $-$ wild\_type] & $-$" in result.to_latex(table="estimates")
    assert re.search(r"one mean for all groups & 1/[\d.]+\$\\times 10\^\{\d+\}\$", result.to_latex())
    with pytest.raises(InputError, match="estimates"):
        result.to_latex(table="priors")
    paths = tmp_path / "t.md", tmp_path / "t.tex"
    cli("report", result.save(tmp_path / "r.nc"), "--markdown", paths[0], "--latex", paths[1], "--table", "effects")
    assert [path.read_text() for path in paths] == [
        result.to_markdown(table="effects"),
        result.to_latex(table="effects"),
    ]


def test_a_table_that_travels_alone_says_which_rows_are_logs():
    text = compare("effect_size:lognormal", **PLANTS, **QUICK).to_markdown(table="estimates")
    assert r"means\[ctrl\], in natural logs" in text and r"difference\[trt1 − ctrl\], of medians" in text


def test_no_pair_is_left_out_among_many_groups(tmp_path):
    rng = np.random.default_rng(0)
    result = compare("different_means", {f"g{n}": rng.normal(n, 1, 4) for n in range(21)}, **QUICK)
    page = result.report(tmp_path / "r.html").read_text().partition("<script")[0]
    assert len(set(re.findall(r"g\d+ − g\d+", page))) == 21 * 20 / 2


@pytest.mark.quick
def test_every_model_of_the_zoo_has_words():
    assert set(naming._MODELS) == set(MODELS)


@pytest.mark.quick
@given(st.text())
def test_no_label_can_leave_its_cell(label):
    table = pd.DataFrame({"n": ["1"]}, pd.Index([label], name="name"))
    rows = tables.to_markdown(table).splitlines()
    assert [re.sub(r"\\.", "", row).count("|") for row in rows] == [3, 3, 3]
    row = tables.to_latex(table).splitlines()[4]
    assert not set(re.sub(r"\$[^$]*\$|\\text\w+\{\}|\{[\[*]\}", "", re.sub(r"\\[&%$#_{}]", "", row[:-7]))) & set(
        "\\&%#_{}^~"
    )


@pytest.mark.quick
@given(st.floats(-1e30, 1e30), st.floats(1e-6, 10))
def test_rounding_loses_little_of_an_interval(centre, share):
    half = max(abs(centre), 1e-30) * share
    values = [centre, centre - half, centre + half]
    texts = wording.to_precision(values, *values[1:])
    assert [float(text.replace(",", "")) for text in texts] == pytest.approx(values, abs=0.06 * half, rel=0)
    assert not any("e+" in text for text in texts)
