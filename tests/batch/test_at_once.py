"""Screens of normal groups by quadrature, against sums over the models' own parameters, with no g and no Stan."""

import numpy as np
import pandas as pd
import pytest
from helpers import screen_table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from pymodels import compare, compare_many, compare_pairs
from pymodels.batch import at_once
from pymodels.evidence import trapezoid

COLUMNS = {"each": "gene", "y": "y", "by": "arm"}
PARTS = ["difference_low", "difference_median", "difference_high"]


def table_of(*levels):
    rows = [(gene, "abc"[arm], y) for gene, level in enumerate(levels) for arm, ys in enumerate(level) for y in ys]
    return pd.DataFrame(rows, columns=["gene", "arm", "y"])


def midpoints(low, high, count):
    return low + (np.arange(count) + 0.5) * (high - low) / count, (high - low) / count


def effects(count):
    """Values of delta and their prior masses."""
    t, step = midpoints(-9, 9, count)
    return 0.2 * np.sinh(t), stats.cauchy(0, 0.5**0.5).pdf(0.2 * np.sinh(t)) * 0.2 * np.cosh(t) * step


def directly(groups, has_effect, unequal):
    """The log evidence of two groups, and the posterior's chance that the difference lies below a value."""
    y, sizes = np.concatenate(groups), np.array([len(group) for group in groups])
    sd, shares = y.std(ddof=1), sizes / len(y)
    low, high = y.min() - 3 * sd, y.max() + 3 * sd
    log_sigma, _ = midpoints(np.log(min(group.std(ddof=1) for group in groups) / 10), np.log(20 * sd), 150)
    delta, masses = effects(2000) if has_effect else (np.zeros(1), np.ones(1))
    spreads, step = midpoints(-9, 9, 90)
    sigma, total = np.exp(log_sigma)[:, None], 0
    for spread, mass in zip(spreads, stats.norm(0, 1.5).pdf(spreads) * step, strict=True) if unequal else [(0, 1)]:
        relative = np.exp([0, spread]) / np.sqrt(shares @ np.exp([0, 2 * spread]))
        left = [groups[0].mean() + shares[1] * delta * sigma, groups[1].mean() - shares[0] * delta * sigma]
        precisions = [size / (sigma * one) ** 2 for size, one in zip(sizes, relative, strict=True)]
        centre, error = (left[0] * precisions[0] + left[1] * precisions[1]) / sum(precisions), sum(precisions) ** -0.5
        logs = sum(
            -len(group) * np.log(np.sqrt(2 * np.pi) * sigma * one)
            - precision * (group.var() + (mean - centre) ** 2) / 2
            for group, one, precision, mean in zip(groups, relative, precisions, left, strict=True)
        )
        inside = special.ndtr((high - centre) / error) - special.ndtr((low - centre) / error)
        total = total + mass * masses * np.exp(logs) * np.sqrt(2 * np.pi) * error * inside / (high - low) / len(sigma)
    return np.log(total.sum()), lambda value: total[delta * sigma < value].sum() / total.sum()


@pytest.mark.parametrize("sizes", [(2, 2), (3, 3), (2, 9), (12, 8)])
def test_two_groups_have_the_evidences_and_intervals_of_a_direct_sum(sizes):
    rng = np.random.default_rng(sum(sizes))
    kinds = [(0, 1), (2, 1), (1, 5), (6, 0.2)]  # the second group's mean and sd
    levels = [(rng.normal(0, 1, sizes[0]), rng.normal(*kind, sizes[1])) for kind in kinds]
    table = compare_many(None, table_of(*levels), **COLUMNS)
    assert set(table.method) == {"quadrature"}
    assert table.difference_median.notna().sum() == len(levels)
    for _, row in table.iterrows():
        log_z, below = directly(levels[int(row.gene)], "effect" in row.model, "unequal" in row.model)
        assert abs(row.log_evidence - log_z) < 2 * row.log_evidence_se < 0.003
        if pd.notna(row.difference_median):  # 4,000 random draws would have errors of 0.0025 and 0.008
            assert [below(row[part]) for part in PARTS] == pytest.approx([0.025, 0.5, 0.975], abs=0.004)


@pytest.mark.parametrize("size", [2, 3, 30])
def test_one_sample_has_the_evidences_of_a_direct_sum(size):
    levels = [(np.random.default_rng(size).normal(mean, 1, size),) for mean in (5, 6, 9)]
    table = compare_many(None, table_of(*levels), each="gene", y="y", null_value=5)
    assert (set(table.method), set(table.difference_of)) == ({"quadrature"}, {"", "y − 5"})
    for _, row in table.iterrows():
        y = levels[int(row.gene)][0] - 5
        sd = y.std(ddof=1)
        sigma = np.exp(midpoints(np.log(sd / 10), np.log(20 * max(sd, abs(y.mean()))), 400)[0])[:, None]
        delta, masses = effects(2000) if row.model == "one_sample" else (np.zeros(1), np.ones(1))
        logs = sum(stats.norm.logpdf(value, delta * sigma, sigma) for value in y)
        assert abs(row.log_evidence - special.logsumexp(logs, b=masses / len(sigma))) < 2 * row.log_evidence_se


def test_three_groups_agree_with_single_comparisons():
    rng = np.random.default_rng(3)
    data = table_of([rng.normal(0, 1, 8), rng.normal(2, 3, 12), rng.normal(-1, 0.5, 6)])
    table = compare_many(None, data, **COLUMNS).set_index("model")
    single = compare(list(table.index), data, y="y", by="arm", seed=1, target_se=0.001, draws=5000)
    assert set(table.method) == {"quadrature"}
    np.testing.assert_allclose(table.log_evidence, single.table.log_evidence[table.index], atol=0.005)
    best = table[table.best].iloc[0]
    for name, row in single.fits[best.name].summary().filter(regex=r"^difference\[", axis=0).iterrows():
        assert [best[f"{name}_low"], best[f"{name}_high"]] == pytest.approx(
            [row["2.5%"], row["97.5%"]], abs=0.1 * row.sd
        )


def test_what_no_grid_holds_is_left_to_the_general_way():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 4))
    data = table_of((first, second), (first, second + 300), (first, second + 1e9), (first, second + 1))
    methods = compare_many("same_mean,effect_size", data, **COLUMNS).groupby("gene").method.last()
    assert list(methods) == ["quadrature", "quadrature", "sobol", "quadrature"]
    data = table_of((first, second))
    for options, method in (
        ({"priors": {"mu": f"uniform({data.y.mean()}, 9)"}}, "sobol"),
        ({"priors": {"delta": "normal(0, 1)"}}, "sobol"),
        ({"priors": {"delta": "cauchy(0, 0.1)", "sigma": "log_uniform(0.001, 1000)"}}, "quadrature"),
        ({"sampler": "nuts"}, "bridge"),
    ):
        table = compare_many("same_mean,effect_size", data, **COLUMNS, **options)
        single = compare("same_mean,effect_size", data, y="y", by="arm", seed=1, priors=options.get("priors")).table
        assert set(table.method) == {method}
        np.testing.assert_allclose(table.log_evidence, single.log_evidence[table.model], atol=0.02)


@settings(max_examples=10)
@given(st.floats(-30, 30), st.floats(-1e4, 1e4), st.sampled_from([1, -1]))
def test_a_change_of_units_changes_no_bayes_factor_and_no_check(log_scale, shift, sign):
    data, scale = screen_table(6, size=4), sign * np.exp(log_scale)
    plain, moved = (compare_many(None, data.assign(y=y), **COLUMNS) for y in (data.y, (data.y + shift) * scale))
    np.testing.assert_allclose(moved.log_bf, plain.log_bf, atol=1e-5)
    np.testing.assert_allclose(moved.difference_median / scale, plain.difference_median, atol=0.01)
    np.testing.assert_allclose(moved.fit_p_value, plain.fit_p_value, atol=0.005)


def test_results_do_not_depend_on_the_batches_and_a_checkpoint_spares_them(tmp_path, monkeypatch):
    data = screen_table(30, size=4).round(1).drop([3, 50])
    whole = compare_many(None, data, **COLUMNS)
    monkeypatch.setattr(at_once, "LEVELS", 7)
    pd.testing.assert_frame_equal(compare_many(None, data, **COLUMNS, workers=2), whole, check_exact=True)
    compare_many(None, data[data.gene != "g7"], **COLUMNS, checkpoint=tmp_path / "c", workers=1)
    original, redone = at_once.run, []
    monkeypatch.setattr(at_once, "run", lambda tasks: redone.extend(tasks) or original(tasks))
    resumed = compare_many(None, data, **COLUMNS, checkpoint=tmp_path / "c", workers=1)
    pd.testing.assert_frame_equal(resumed, whole, check_exact=True)
    assert len(redone) == 1


@pytest.mark.parametrize(("size", "decimals"), [(3, 9), (3, 1), (10, 9), (10, 0)])
def test_the_check_holds_its_rate_also_with_ties(size, decimals):
    levels = compare_many(None, screen_table(400, size).round(decimals), **COLUMNS, workers=1).query("best")
    assert (levels.fit_p_value < 0.05).mean() < 0.08
    assert levels.misfit.sum() <= 1


def test_the_check_finds_a_wild_value_and_two_humps():
    data = screen_table(20, size=20)
    data.loc[45, "y"] += 12
    data.loc[80:119, "y"] += 12 * (np.arange(40) // 2 % 2)
    notes = compare_many(None, data, **COLUMNS).query("best and misfit").set_index("gene").note
    assert set(notes.index) == {"g1", "g2"}
    assert "two humps" in notes["g2"]


def test_pairs_of_groups_and_paired_values_go_at_once():
    data = screen_table(3)
    assert set(compare_pairs(None, data, y="y", by="gene", unit=False).method) == {"quadrature"}
    data["mouse"] = np.arange(len(data)) // 2
    table = compare_many(None, data, **COLUMNS, pair="mouse").query("gene == 'g0'")
    single = compare(list(table.model), data[data.gene == "g0"], y="y", by="arm", pair="mouse", seed=1).table
    assert (set(table.method), list(table.difference_of)) == ({"quadrature"}, ["", "b − a"])
    np.testing.assert_allclose(table.log_evidence, single.log_evidence[table.model], atol=0.005)


@pytest.mark.quick
def test_a_grid_vouches_only_for_a_density_that_it_holds():
    x, y = np.meshgrid(np.arange(-8, 8, 0.4), np.arange(-8, 8, 0.5), indexing="ij")
    beyond_a_valley = np.logaddexp(stats.norm.logpdf(x), stats.norm.logpdf(x, 14))
    heights = np.array([stats.norm.logpdf(x, 1), stats.norm.logpdf(x, 6), beyond_a_valley]) + stats.norm.logpdf(y)
    log_z, se = trapezoid.on_grid(heights, np.array([0.4, 0.5]))
    assert abs(log_z[0]) < se[0] < 1e-5
    assert np.isinf(se[1:]).all()
