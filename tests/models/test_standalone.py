"""Correlations, proportions, tables and mixtures, against SciPy, closed forms and R's BayesFactor 0.9.12."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import pymodels
from pymodels import Model, compare, zoo
from pymodels.base.errors import InputError, Refusal
from pymodels.data import count_tables
from pymodels.data.resolving import Selection
from pymodels.models import exporting, preparing
from pymodels.models.options import Options
from pymodels.models.own import written

ATTITUDE = pd.read_csv(Path(__file__).parents[1] / "designs" / "attitude.csv")
RNG = np.random.default_rng(0)
TWO = np.concatenate([RNG.normal(10, 1, 18), RNG.normal(14, 1.5, 12)])
COUNTS = np.concatenate([RNG.poisson(2, 18), RNG.poisson(15, 12)]).astype(float)
TABLE = pd.DataFrame([[12, 0, 7, 3], [5, 9, 2, 8], [1, 4, 6, 10]], list("abc"), list("wxyz"))
TOTALS = {"y": [3, 5, 4, 9, 8, 11], "trials": [10, 12, 9, 12, 10, 14]}
QUICK = {"seed": 1, "chains": 2, "draws": 500}


def log_bf(models, data=None, **options):
    return compare(models, data, **QUICK, **options).effects.log_bf.item()


def draws(fit, *names):
    return [fit.idata.posterior[name].values for name in names]


def problem(model, data=None, **keywords):
    options = Options.of(keywords)
    return preparing.prepare(preparing.resolve([model], options), data, options)[0]


def exact_correlation(x, y, low=-1, high=1):
    """The density of r (Hotelling 1953) over that under no correlation, averaged over the prior."""
    n, r, prior = len(x), np.corrcoef(x, y)[0, 1], stats.beta(3, 3, -1, 2)

    def density(rho):
        series = special.hyp2f1(0.5, 0.5, n - 0.5, (1 + rho * r) / 2)
        return (1 - rho**2) ** ((n - 1) / 2) * (1 - rho * r) ** (1.5 - n) * series

    mean = integrate.quad(lambda rho: density(rho) * prior.pdf(rho), low, high)[0] / (prior.cdf(high) - prior.cdf(low))
    return np.log(mean / density(0))


@pytest.mark.parametrize(("x", "published"), [("raises", 4.0481), ("critical", -0.6268)])
def test_a_correlation_has_the_exact_bayes_factor(x, published):
    assert exact_correlation(ATTITUDE[x], ATTITUDE.rating) == pytest.approx(published, abs=1e-4)
    assert log_bf("no_correlation,correlation", ATTITUDE, x=x, y="rating") == pytest.approx(published, abs=0.005)
    turned = log_bf("no_correlation,correlation", x=1e6 * ATTITUDE.rating, y=5 - 1e-3 * ATTITUDE[x])
    assert turned == pytest.approx(published, abs=0.005)


@pytest.mark.parametrize(("side", "limits"), [("greater", (0, 1)), ("less", (-1, 0))])
def test_a_one_sided_correlation(side, limits):
    found = log_bf(f"no_correlation,correlation:{side}", ATTITUDE, x="raises", y="rating")
    assert found == pytest.approx(exact_correlation(ATTITUDE.raises, ATTITUDE.rating, *limits), abs=0.005)


def test_a_correlation_is_a_density_of_y_given_x():
    x, y = ATTITUDE.raises.to_numpy(), ATTITUDE.rating.to_numpy()
    fit = zoo.correlation.fit(x=x, y=y, **QUICK)
    mu, slope, sigma = (values[..., None] for values in draws(fit, "mu", "slope", "sigma"))
    expected = stats.norm(mu + slope * (x - x.mean()), sigma)
    assert fit.idata.log_likelihood["y"].values == pytest.approx(expected.logpdf(y))
    assert stats.kstest(expected.cdf(fit.idata.posterior_predictive["y"].values).ravel(), "uniform").pvalue > 1e-3
    constant = zoo.same_mean.fit(y=y, priors=(null := zoo.no_correlation.fit(x=x, y=y, **QUICK)).priors, **QUICK)
    assert null.evidence().log_z == pytest.approx(constant.evidence().log_z, abs=0.005)
    with pytest.raises(Refusal, match="different observations"):
        compare([fit, zoo.no_correlation.fit(x=y, y=x, **QUICK)])


@pytest.mark.parametrize(
    ("model", "y", "null", "published"),
    [
        ("proportion", (682, 925), 0.75, -1.98407),
        ("proportion:less", (682, 925), 0.75, -1.50414),
        ("proportion", (0, 12), 0.2, 0.69178),
    ],
)
def test_a_proportion_agrees_with_bayes_factor(model, y, null, published):
    for data in ({"y": [y[0]], "trials": [y[1]]}, {"y": np.arange(y[1]) < y[0]}):
        assert log_bf(["proportion_null", model], **data, null_value=null) == pytest.approx(published, abs=0.003)


def test_proportions_have_binomial_densities():
    null = zoo.proportion_null.fit(**TOTALS, null_value=0.4, **QUICK)
    assert null.evidence().log_z == pytest.approx(stats.binom.logpmf(*TOTALS.values(), 0.4).sum(), abs=1e-3)
    by = np.repeat([0, 1], 3)
    one, each = zoo.proportion.fit(**TOTALS, null_value=0.4, **QUICK), zoo.contingency.fit(**TOTALS, by=by, **QUICK)
    for fit, p in ((one, draws(one, "proportion")[0][..., None]), (each, draws(each, "proportion")[0][..., by])):
        assert fit.idata.log_likelihood["y"].values == pytest.approx(stats.binom.logpmf(*TOTALS.values(), p))
        simulated = fit.idata.posterior_predictive["y"].values
        assert simulated.mean((0, 1)) == pytest.approx((p * TOTALS["trials"]).mean((0, 1)), abs=0.25)


def test_a_table_agrees_with_bayes_factor_however_it_is_given(tmp_path):
    (tmp_path / "table.csv").write_text("outcome,a,b,Total\nno,50,48,98\nyes,21,41,62\n")
    long = pd.DataFrame({"arm": list("aabb"), "outcome": ["no", "yes"] * 2, "n": [50, 21, 48, 41]})
    forms = [
        (tmp_path / "table.csv", {"y": "outcome", "counts": True}),
        ([[50, 21], [48, 41]], {"counts": True}),
        (pd.crosstab(long.arm, long.outcome, long.n, aggfunc="sum", margins=True), {"counts": True}),
        (long, {"y": "outcome", "by": "arm", "counts": "n"}),
        (long.loc[long.index.repeat(long.n), ["arm", "outcome"]], {"y": "outcome", "by": "arm"}),
    ]
    for data, options in forms:
        assert log_bf("independence,contingency", data, **options) == pytest.approx(0.596006, abs=1e-6)
    assert log_bf(None, TABLE, counts=True) == pytest.approx(8.502592, abs=1e-6)
    assert log_bf(None, TABLE, counts=True, priors={"proportion": "beta(2, 2)"}) == pytest.approx(6.966543, abs=1e-6)


def test_a_table_has_dirichlet_posteriors():
    fit = zoo.contingency.fit(TABLE, counts=True, seed=1)
    alpha, summary = TABLE.to_numpy() + 1, fit.summary()
    means = alpha / alpha.sum(axis=1, keepdims=True)
    assert summary["mean"].filter(like="proportion[").to_numpy() == pytest.approx(means.ravel(), abs=0.01)
    log_ratio = special.digamma([alpha[2, 3], alpha[0, 0], alpha[2, 0], alpha[0, 3]]) @ [1, 1, -1, -1]
    assert np.log(draws(fit, "odds_ratio")[0][..., -1]).mean() == pytest.approx(log_ratio, abs=0.1)
    assert "odds_ratio[z in c / a]" in summary.index
    cell = np.repeat(np.arange(TABLE.size), TABLE.to_numpy().ravel())
    assert fit.idata.log_likelihood["y"].values == pytest.approx(np.log(draws(fit, "proportion")[0][..., cell]))
    first = fit.idata.posterior_predictive["y"].values[..., cell < 4].astype(int).ravel()
    assert np.bincount(first) / len(first) == pytest.approx(means[0], abs=0.01)


@pytest.mark.quick
@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.lists(st.integers(1, 30), min_size=3, max_size=3), min_size=2, max_size=4))
def test_a_table_of_counts_keeps_every_count(rows):
    data = count_tables.observations(rows, True, Selection())
    assert pd.crosstab(data.codes, data.y).to_numpy().tolist() == rows


def mixture_density(name, y, p):
    """From the parameters that have priors."""
    upper = p["upper_share"]
    if name == "count_mixture":
        lower = p["rate"] / (1 - upper + upper * p["fold"])
        pairs = zip((lower, lower * p["fold"]), np.hsplit(p["dispersion"], 2), strict=True)
        each = [stats.nbinom.logpmf(y, 1 / d, 1 / (1 + d * mean)) for mean, d in pairs]
    else:
        within = p["sigma"] / np.sqrt(1 + upper * (1 - upper) * p["separation"] ** 2)
        sd, gap = within / np.sqrt(1 - upper + upper * p["sd_ratio"] ** 2), within * p["separation"]
        pairs = ((p["mu"] - upper * gap, sd), (p["mu"] + (1 - upper) * gap, sd * p["sd_ratio"]))
        is_logged = name.endswith("lognormal")
        each = [stats.lognorm.logpdf(y, s, 0, np.exp(m)) if is_logged else stats.norm.logpdf(y, m, s) for m, s in pairs]
    return np.logaddexp(np.log1p(-upper) + each[0], np.log(upper) + each[1])


@pytest.mark.parametrize(("name", "y"), [("mixture", TWO), ("mixture:lognormal", TWO), ("count_mixture", COUNTS)])
def test_a_mixture_agrees_with_scipy(name, y):
    fit, bound = zoo.get(name).fit(y=y, **QUICK), problem(name, y=y)
    points = bound.candidates(np.random.default_rng(1), 20)
    values = {key: bound.density.values(points, bound.density.layout.transformed[key]) for key in bound.chosen}
    assert bound.log_lik(points) == pytest.approx(mixture_density(name, y, values), rel=1e-6)

    # Quadrature over the priors' quantiles, at Sobol points.
    quantiles = np.hsplit(stats.qmc.Sobol(5, rng=1).random_base2(19), range(1, len(bound.chosen)))
    values = {key: prior.quantile(part) for (key, prior), part in zip(bound.chosen.items(), quantiles, strict=True)}
    totals = sum(
        times * mixture_density(name, value, values) for value, times in zip(*np.unique_counts(y), strict=True)
    )
    assert fit.evidence().log_z == pytest.approx(special.logsumexp(totals) - np.log(totals.size), abs=0.1)
    share, centre, sd = draws(fit, "share", "centre", "sd")
    means = centre * np.exp(sd**2 / 2) if name.endswith("lognormal") else centre
    assert fit.idata.posterior_predictive["y"].mean() == pytest.approx((share * means).sum(-1).mean(), rel=0.03)
    assert (centre[..., 0] < centre[..., 1]).all()


def test_many_values_are_binned_with_no_loss_and_units_do_not_matter():
    rng = np.random.default_rng(2)
    y = np.concatenate([rng.normal(10, 1, 2000), rng.normal(14, 1.5, 1000)])
    fit, other = (zoo.mixture.fit(y=values, **QUICK) for values in (y, 7 - 1e3 * y))
    assert fit.evidence().log_z == pytest.approx(other.evidence().log_z + len(y) * np.log(1e3), abs=0.02)
    assert fit.summary()["mean"].head(6).to_numpy() == pytest.approx([2 / 3, 1 / 3, 10, 14, 1, 1.5], rel=0.1)
    assert problem("mixture", y=y).data["C"] < 200


def test_one_population_does_not_pass_unannounced_for_two():
    rng = np.random.default_rng(3)
    verdict = compare("same_mean,mixture", y=rng.lognormal(0, 0.5, 300), **QUICK).verdict
    assert "no clear dip" in verdict
    assert "same_mean:student_t and same_mean:lognormal" in verdict
    rounded = compare("same_mean,mixture", y=rng.normal(5, 1, 1000).round(), **QUICK)
    assert rounded.log_bayes_factor("mixture", "same_mean")[0] < 0


CASES = [
    ("no_correlation,correlation:greater", {"x": ATTITUDE.raises, "y": ATTITUDE.rating}),
    ("proportion_null,proportion", TOTALS | {"null_value": 0.4}),
    ("independence,contingency", {"data": TABLE, "counts": True}),
    ("independence,contingency", TOTALS | {"by": [0, 0, 0, 1, 1, 1]}),
    ("same_mean:lognormal,mixture:lognormal", {"y": TWO}),
    ("negative_binomial,count_mixture", {"y": COUNTS}),
]


@pytest.mark.parametrize(("models", "data"), CASES, ids=[case[0] for case in CASES])
def test_a_comparison_is_reported_and_saved(models, data, tmp_path):
    result = compare(models, **data, **QUICK)
    assert np.isfinite(result.table.elpd_loo).all()
    assert np.isfinite(result.sensitivity(factors=[0.5, 2]).table.log_evidence).all()
    result.save(tmp_path / "saved.pym")
    loaded = pymodels.load(tmp_path / "saved.pym")
    loaded.report(tmp_path / "report.html")
    assert loaded.verdict == result.verdict


@pytest.mark.quick
@pytest.mark.parametrize(("models", "data"), CASES, ids=[case[0] for case in CASES])
def test_an_export_declares_its_data(models, data, tmp_path):
    for name in models.split(","):
        code, entries = exporting.export(problem(name, **data))
        (tmp_path / "plain.stan").write_text(code)
        assert set(written.tree(Model.from_file(tmp_path / "plain.stan").source()).declared("data")) == set(entries)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        ("correlation", {"x": TWO, "y": 2 * TWO}, "straight line"),
        ("correlation", {"y": TWO}, "needs x= and y="),
        ("correlation:student_t", {"x": COUNTS, "y": TWO}, "not an option"),
        ("correlation:less", {"x": COUNTS, "y": TWO, "priors": {"rho": "uniform(0, 1)"}}, "no mass"),
        ("proportion", {"y": [0, 1, 1]}, "null_value"),
        ("proportion", {"y": [0, 1, 2], "null_value": 0.5}, "two outcomes"),
        ("contingency", {"y": TWO, "by": np.arange(30) % 2}, "categories"),
        ("contingency", {"data": TABLE / 2, "counts": True}, "whole numbers"),
        ("contingency", {"data": {"dose": [1, 2], "dead": [3, 4], "alive": [5, 2]}, "counts": True}, "or labels"),
        ("contingency", {"data": TABLE, "counts": True, "priors": {"proportion": "beta(1, 2)"}}, "beta"),
        ("same_mean", {"data": TABLE, "counts": True}, "independence and contingency"),
        ("mixture", {"y": [1, 1, 2, 2, 3, 3, 3]}, "different values"),
        ("mixture", {"y": TWO, "by": np.arange(30) % 2}, "one column"),
        ("mixture:negative_binomial", {"y": COUNTS}, "count_mixture"),
        ("count_mixture", {"y": TWO}, "needs counts"),
    ],
)
def test_what_a_model_cannot_describe_is_refused(model, data, message):
    with pytest.raises(InputError, match=message):
        problem(model, **data)
