import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pymodels import InputError, zoo
from pymodels.analysis import scores
from pymodels.models.priors import FAMILIES, Prior, parse

Y = np.random.default_rng(0).normal(0.5, 0.3, 12)
EXAMPLES = {
    "uniform(-1, 3)": stats.uniform(-1, 4),
    "log_uniform(0.01, 10)": stats.loguniform(0.01, 10),
    "normal(1, 2)": stats.norm(1, 2),
    "normal(1, 2) T[0.1, 4]": stats.truncnorm(-0.45, 1.5, 1, 2),
    "normal(-9, 1) T[0, ]": stats.truncnorm(9, np.inf, -9, 1),
    "normal(0, 1) T[, 2]": stats.truncnorm(-np.inf, 2),
    "cauchy(1, 2)": stats.cauchy(1, 2),
    "student_t(3, 1, 2)": stats.t(3, 1, 2),
    "lognormal(-1, 2)": stats.lognorm(2, scale=np.exp(-1)),
    "exponential(2)": stats.expon(scale=0.5),
    "gamma(3, 2)": stats.gamma(3, scale=0.5),
    "inv_gamma(3, 2)": stats.invgamma(3, scale=2),
    "beta(2, 3)": stats.beta(2, 3),
    "double_exponential(0, 2)": stats.laplace(0, 2),
    "logistic(1, 2)": stats.logistic(1, 2),
    "weibull(2, 3)": stats.weibull_min(2, scale=3),
}


@pytest.mark.quick
def test_the_examples_cover_every_family():
    assert {parse(text, "mu").family for text in EXAMPLES} == set(FAMILIES)


@pytest.mark.parametrize("text", EXAMPLES)
def test_every_family_gives_the_evidence_that_scipy_gives(text):
    fit = zoo.same_mean.fit(Y, priors={"mu": text, "sigma": "uniform(0.2999, 0.3001)"}, seed=1)
    exact = EXAMPLES[text].expect(
        lambda mu: np.prod(stats.norm.pdf(Y, mu, 0.3)),
        lb=max(-1, EXAMPLES[text].support()[0]),
        ub=min(2, EXAMPLES[text].support()[1]),
    )
    assert fit.evidence().log_z == pytest.approx(np.log(exact), abs=0.005)
    assert fit.priors["mu"] == text
    drawn = fit.fitted.problem.density.values(
        scores.prior_points(fit.fitted, 2000, 1), fit.fitted.problem.density.layout.transformed["mu"]
    )
    assert stats.kstest(drawn[:, 0], EXAMPLES[text].cdf).pvalue > 1e-3


@pytest.mark.quick
@given(st.floats(-1e12, 1e12), st.floats(1e-12, 1e12), st.sampled_from(["normal", "cauchy", "logistic"]))
def test_a_prior_is_stated_exactly(location, scale, family):
    prior = Prior(family, (location, scale))
    assert parse(str(prior), "mu") == prior


@pytest.mark.quick
@given(
    st.text()
    | st.from_regex(r"(normal|gamma|uniform)\([-+*/()e0-9., a-z]{0,25}\)( T\[.{0,4},.{0,4}\])?", fullmatch=True)
)
def test_any_text_gives_a_prior_or_an_input_error(text):
    try:
        prior = parse(text, "mu")
    except InputError as error:
        assert "for mu" in str(error)
    else:
        assert prior.support[0] < prior.support[1]


@pytest.mark.quick
def test_case_and_spacing_do_not_matter():
    assert parse("  Normal ( 0 ,1e0 ) t[ 0 , ] ;", "mu") == Prior("normal", (0, 1), 0)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("normal(0)", "form normal.location, scale"),
        ("normal(0, -1)", "scale must be positive"),
        ("uniform(2, 1)", "low must be below high"),
        ("uniform(0, inf)", "finite"),
        ("log_uniform(0, 1)", "low must be positive"),
        ("nromal(0, 1)", "nearest: 'normal'"),
        ("normal(0, 1) T[2, 1]", "no mass"),
        ("normal(0, 9**9**9)", "not a number"),
        (3, "must be a string"),
    ],
)
def test_malformed_priors_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text, "mu")


@pytest.mark.quick
def test_priors_are_never_evaluated(tmp_path):
    with pytest.raises(InputError):
        parse(f"normal(0, __import__('os').mkdir('{tmp_path}/ran'))", "mu")
    assert not list(tmp_path.iterdir())
