"""The two case studies and the outside references, against exact and published values."""

import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, log_integral, log_odds_of_one_mean
from scipy import special, stats

from pymodels import compare, dataset, read_table, zoo
from pymodels.studies import gradients, spindles

# Student's p, the tutorial's printed odds and the exact log odds, all from the original measurements.
PAIRS = {
    "wt, dorsal": (1.65e-04, 5.17, -0.2922),
    "wt, venus": (1.84e-13, 2.97e-07, -20.4346),
    "wt, gfp": (1.48e-43, 5.32e-22, -89.9937),
    "dorsal, gfp": (8.05e-17, 5.63e-05, -29.4121),
    "venus, gfp": (3.46e-14, 3.64e-04, -23.2237),
}


def bayes_factor(null, other, data, **options):
    return np.exp(compare([null, other], data, seed=1, **options).log_bayes_factor(other, null)[0])


def log_jzs(t, n, df):
    """Rouder et al. (2009), by quadrature over log g."""
    g = np.exp(log_g := np.linspace(-15, 25, 40_001))
    ratio = (1 + t**2 / ((1 + n * g) * df)) / (1 + t**2 / df)
    return log_integral(
        -0.5 * np.log1p(n * g) - (df + 1) / 2 * np.log(ratio) + stats.invgamma.logpdf(g, 0.5, scale=0.25) + log_g, log_g
    )


def test_the_script_makes_the_stand_ins_and_they_match_the_statistics(tmp_path, widths):
    subprocess.run([sys.executable, ROOT / "data" / "simulate.py", tmp_path], check=True)
    for name in ("gradients_simulated", "spindles_simulated"):
        assert read_table(tmp_path / f"{name}.csv").equals(dataset(name))
    assert list(widths.count()) == [152, 29, 29, 20]
    np.testing.assert_allclose(widths.mean(), [0.148457895, 0.160489655, 0.173031034, 0.226120000], atol=1e-9)
    np.testing.assert_allclose(widths.std(), [0.016140954, 0.010804971, 0.008742307, 0.024663559], atol=1e-9)
    assert widths.dorsal.corr(widths.venus) == pytest.approx(0.819243533, abs=1e-7)


def test_the_simulated_diameters_follow_the_percentiles_and_thin_out_gradually():
    d = dataset("spindles_simulated")[spindles.COLUMNS["x"]]
    np.testing.assert_allclose(np.percentile(d, [10, 25, 50, 75, 90]), [39.2, 45.6, 57.9, 69.1, 73.2], atol=0.3)
    counts = np.histogram(d, np.arange(69, 82, 1.5))[0]
    assert (counts[1:] >= counts[:-1] / 2).all()


def test_gradient_study(widths):
    study = gradients.run(dataset("gradients_simulated"), seed=1)
    for pair, (p_value, printed, exact) in PAIRS.items():
        row, groups = study.log_odds.loc[pair], [widths[name].dropna().to_numpy() for name in pair.split(", ")]
        assert log_odds_of_one_mean(*groups, 7.5) == pytest.approx(exact, abs=1e-4)
        assert row["bridge"] == pytest.approx(exact, abs=0.01)
        assert row["Laplace"] == pytest.approx(exact, abs=0.1)
        assert [row["p-value"], np.exp(row["shortcut as printed"])] == pytest.approx(
            [p_value, printed], rel=0.005, abs=0
        )

    fit = study.venus.fits["different_means_and_sds"]
    difference, error = fit.difference("venus", "wt"), 0.00214 / np.sqrt(fit.diagnostics.ess_tail)
    assert [difference.mean, difference.sd] == pytest.approx([0.02457, 0.00214], abs=3 * error)
    assert fit.difference(relative=True).mean == pytest.approx(0.02457 / 0.14846, rel=0.01)
    assert fit.idata.posterior["difference"].sel(contrast="venus − wt").mean() == pytest.approx(difference.mean)
    assert (len(fit.observations.y), study.venus.left_out) == (181, 0)

    t = stats.ttest_rel(widths.venus[:29], widths.dorsal[:29]).statistic
    assert study.paired.log_bayes_factor("paired", "paired_null")[0] == pytest.approx(log_jzs(t, 29, 28), abs=0.01)


def test_spindle_study_against_quadrature(spindle_study):
    d, length = (dataset("spindles_simulated")[name].to_numpy() for name in spindles.COLUMNS.values())

    def marginal(mean):  # sigma is integrated out under 1/sigma
        return -len(d) / 2 * np.log(((length - mean) ** 2).sum(axis=-1))

    level, phi, gamma = np.linspace(30, 36, 601), np.linspace(35, 42, 141), np.linspace(0.72, 1, 141)
    slope = gamma[:, None] * d
    scaling = marginal(slope / np.cbrt(1 + (slope / phi[:, None, None]) ** 3))
    exact = log_integral(marginal(level[:, None]), level) - log_integral(scaling, phi, gamma)
    logs = spindle_study.logs
    assert logs["bridge odds"] == pytest.approx(exact, abs=0.01)
    assert logs["Laplace odds"] == pytest.approx(exact, abs=0.1)
    assert logs["likelihood ratio"] == pytest.approx(marginal(length.mean()) - scaling.max(), abs=0.01)
    assert logs["odds as printed"] - np.log(2 * np.pi) / 2 == pytest.approx(exact, abs=0.05)


def test_puromycin_mle_is_that_of_r_nls():
    mle = zoo.michaelis_menten.fit(dataset("puromycin").query("state == 'treated'"), x="conc", y="rate", seed=1).mle()
    assert [mle["Vm"], mle["K"]] == pytest.approx([212.6836, 0.064121], rel=2e-5)
    # nls gives 6.947 and 0.008281, with n - 2 in place of n and without the curvature's second-order term.
    assert [mle.se["Vm"], mle.se["K"]] == pytest.approx(np.array([6.947, 0.008281]) * np.sqrt(10 / 12), rel=0.06)
    assert mle.se["sigma"] == pytest.approx(mle["sigma"] / np.sqrt(24), rel=1e-3)


def test_values_of_r_bayesfactor(plants):
    sleep = {"data": dataset("sleep"), "y": "extra", "by": "group"}
    assert bayes_factor("paired_null", "paired", **sleep, pair="ID") == pytest.approx(17.25888, rel=0.01)
    assert bayes_factor("paired_null", "paired:greater", **sleep, pair="ID") == pytest.approx(34.41694, rel=0.01)
    assert bayes_factor("same_mean", "effect_size", **sleep) == pytest.approx(1.265925, rel=0.01)
    assert np.exp(plants.log_bayes_factor("effect_size", "same_mean")[0]) == pytest.approx(3.897, rel=0.01)


@pytest.mark.parametrize(("n", "effect"), [(3, 1), (15, 0.1), (15, -12), (4000, 8)])
def test_one_sided_factors_average_to_the_two_sided_one(n, effect):
    rng = np.random.default_rng(n)
    groups = {"a": rng.normal(size=n), "b": rng.normal(effect, size=n)}
    log_z = compare("same_mean,effect_size,effect_size:greater,effect_size:less", groups, seed=1).table.log_evidence
    both = special.logsumexp(log_z[["effect_size:greater", "effect_size:less"]], b=0.5)
    assert both == pytest.approx(log_z["effect_size"], abs=0.01)
    t = stats.ttest_ind(groups["b"], groups["a"]).statistic
    assert log_z["effect_size"] - log_z["same_mean"] == pytest.approx(log_jzs(t, n / 2, 2 * n - 2), abs=0.01)
    assert (log_z["effect_size:greater"] > log_z["effect_size:less"]) == (t > 0)


def test_one_sample_against_a_null_value():
    y = np.random.default_rng(0).normal(1e6, 1e-3, 12)
    t = stats.ttest_1samp(y - 1e6, -1e-3).statistic
    found = bayes_factor("one_sample_null", "one_sample", y, null_value=1e6 - 1e-3)
    assert np.log(found) == pytest.approx(log_jzs(t, 12, 11), abs=0.01)
