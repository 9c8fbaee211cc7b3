"""One harness for every zoo model under every noise. A new model needs one line in TRUTH."""

from copy import copy
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pytest
from helpers import log_integral
from scipy import stats

from pymodels import Fit, Refusal, compare, zoo
from pymodels.analysis import fitting, scores
from pymodels.evidence.bridge import Effort
from pymodels.inference.normalising import measure_prior
from pymodels.models.priors import parse
from pymodels.models.zoo.standalone import binding as standalone

X = np.linspace(0.5, 12, 24)
G = np.arange(24) % 2
# Each model's true parameters, and its location at X or G written independently of Stan.
TRUTH = {
    "same_mean": ({"mu": 3}, lambda p: p["mu"]),
    "different_means": ({"mu": [3, 3.4]}, lambda p: p["mu"][..., G]),
    "different_sds": ({"mu": 3, "sigma": [0.1, 0.3]}, lambda p: p["mu"]),
    "different_means_and_sds": ({"mu": [3, 3.4], "sigma": [0.1, 0.3]}, lambda p: p["mu"][..., G]),
    "effect_size": ({"mu": 3, "delta": 1}, lambda p: p["mu"] + p["sigma"] * p["delta"] * (G - 0.5)),
    "one_sample_null": ({}, lambda p: p["null"]),
    "one_sample": ({"delta": 1}, lambda p: p["null"] + p["sigma"] * p["delta"]),
    "paired_null": ({}, lambda p: p["null"]),
    "paired": ({"delta": 1}, lambda p: p["null"] + p["sigma"] * p["delta"]),
    "constant": ({"phi": 3}, lambda p: p["phi"]),
    "proportional": ({"slope": 2}, lambda p: p["slope"] * X),
    "linear": ({"phi": 5, "slope": 0.4}, lambda p: p["phi"] + p["slope"] * (X - X.mean())),
    "power_law": ({"height": 3, "exponent": 0.6}, lambda p: p["height"] * (X / stats.gmean(X)) ** p["exponent"]),
    "michaelis_menten": ({"Vm": 5, "K": 2}, lambda p: p["Vm"] * X / (p["K"] + X)),
    "hill": (
        {"bottom": 1, "top": 9, "K": 4, "n": 3},
        lambda p: p["bottom"] + (p["top"] - p["bottom"]) / (1 + (p["K"] / X) ** p["n"]),
    ),
    "exponential_decay": (
        {"baseline": 1, "amplitude": 8, "rate": 0.5},
        lambda p: p["baseline"] + p["amplitude"] * np.exp(-p["rate"] * (X - X.min())),
    ),
    "exponential_growth": (
        {"baseline": 1, "amplitude": 8, "rate": 0.4},
        lambda p: p["baseline"] + p["amplitude"] * np.exp(p["rate"] * (X - X.max())),
    ),
    "sigmoid": (
        {"bottom": 1, "top": 9, "mid": 6, "width": 1},
        lambda p: p["bottom"] + (p["top"] - p["bottom"]) * stats.logistic.cdf(X, p["mid"], p["width"]),
    ),
    "spindle_scaling": (
        {"phi": 4, "gamma": 0.9},
        lambda p: p["gamma"] * X / np.cbrt(1 + (p["gamma"] * X / p["phi"]) ** 3),
    ),
    "logistic_growth": (
        {"capacity": 9, "rate": 0.7, "mid": 4},
        lambda p: p["capacity"] * stats.logistic.cdf(X, p["mid"], 1 / p["rate"]),
    ),
    "gompertz": (
        {"capacity": 9, "rate": 0.5, "mid": 2},
        lambda p: p["capacity"] * stats.gumbel_r.cdf(X, p["mid"], 1 / p["rate"]),
    ),
    "exponential_rise": ({"plateau": 6, "rate": 0.4}, lambda p: p["plateau"] * stats.expon.cdf(X, 0, 1 / p["rate"])),
    "biexponential": (
        {"baseline": 1, "slow": 30, "fast": 100, "rate": 0.35, "ratio": 6},
        lambda p: (
            p["baseline"]
            + p["slow"] * np.exp(-p["rate"] * (X - X.min()))
            + p["fast"] * np.exp(-p["ratio"] * p["rate"] * (X - X.min()))
        ),
    ),
    "poisson": ({"rate": [4, 9]}, lambda p: p["rate"][..., G]),
    "negative_binomial": ({"rate": [4, 9], "dispersion": 0.4}, lambda p: p["rate"][..., G]),
}
NOISES = {"curves": ["normal", "student_t", "lognormal", "proportional"], "counts": [""]}
VARIANTS = (
    [
        f"{name}:{noise}".strip(":")
        for name, model in zoo.MODELS.items()
        if not standalone.holds(model)  # test_standalone.py has those
        for noise in NOISES.get(model.family, NOISES["curves"][:3])
    ]
    + ["effect_size:greater", "one_sample:less", "same_mean:unequal", "effect_size:unequal:student_t"]
    + ["effect_size:unequal", "effect_size:unequal:greater", "same_mean:unequal:lognormal"]
)


def distribution(model, p):
    """SciPy's distribution of y. Each of `p` has a last axis, for the groups."""
    p = p | {"null": np.log(2) if model.noise.name == "lognormal" else 2}
    location = TRUTH[model.name.split(":")[0]][1](p) + 0 * X
    if model.family == "counts":
        shape = 1 / p["dispersion"] if "dispersion" in p else None
        return stats.poisson(location) if shape is None else stats.nbinom(shape, shape / (shape + location))
    sigma = p["sigma"][..., G] if p["sigma"].shape[-1] == 2 else p["sigma"]
    if "unequal" in model.options:
        relative = np.exp(p["spread"] * G)
        sigma = sigma * relative / np.sqrt(np.mean(relative**2, axis=-1, keepdims=True))
    if model.noise.name == "lognormal":
        return stats.lognorm(sigma, scale=location if model.family == "curves" else np.exp(location))
    if model.noise.name == "student_t":
        return stats.t(p["nu"], location, sigma)
    return stats.norm(location, sigma * (abs(location) if model.noise.name == "proportional" else 1))


def parse_any(text):
    return parse(text, "", is_plateau=True)


def log_prior(text, values):
    prior = parse_any(text)
    a, b = prior.arguments
    known = {
        "uniform": lambda: stats.uniform(a, b - a),
        "log_uniform": lambda: stats.loguniform(a, b),
        "normal": lambda: stats.norm(a, b),
        "cauchy": lambda: stats.cauchy(a, b),
        "lognormal": lambda: stats.lognorm(b, scale=np.exp(a)),
        "gamma": lambda: stats.gamma(a, scale=1 / b),
    }[prior.family]()
    inside = (prior.lower <= values) & (values <= prior.upper)
    return np.where(inside, known.logpdf(values), -np.inf).sum(axis=-1) - np.log(
        known.cdf(prior.upper) - known.cdf(prior.lower)
    )


@dataclass
class Case:
    model: object
    truth: dict
    y: np.ndarray
    fit: Fit = None

    @classmethod
    def of(cls, model):
        truth = (
            {"sigma": 0.15, "nu": 6, "spread": 1}
            | TRUTH[model.name.split(":")[0]][0]
            | ({"delta": -1} if "less" in model.options else {})
        )
        truth = {name: np.atleast_1d(np.array(value, float)) for name, value in truth.items()}
        case = cls(
            model, truth, distribution(model, truth).rvs(24, random_state=np.random.default_rng(0)).astype(float)
        )
        case.fit = case.refit(1, 1)
        return case

    def refit(self, y_unit, x_unit):
        y = self.y * y_unit
        options = {
            "curves": {"x": X * x_unit, "y": y},
            "sample": {"y": y, "null_value": 2 * y_unit},
            "pairs": {"data": {"a": X * y_unit, "b": X * y_unit + y}, "null_value": 2 * y_unit},
        }.get(self.model.family, {"y": y, "by": G})
        return self.model.fit(**options, seed=1, draws=500)

    def draws(self):
        posterior = self.fit.idata.posterior
        return {
            name: posterior[name].values.reshape(len(fitting.points(self.fit.fitted)), -1) for name in self.fit.priors
        }

    def log_lik(self, p):
        found = distribution(self.model, p)
        return found.logpmf(self.y) if self.model.family == "counts" else found.logpdf(self.y)

    def at_ends(self, p):
        """With the curve's values at the ends of X for the plateaus whose priors are there, and the log Jacobian."""
        ends = {name: int(at == X[-1]) * -1 for name, text in self.fit.priors.items() if (at := parse_any(text).at)}
        if not ends:
            return p, 0
        curve = TRUTH[self.model.name.split(":")[0]][1]
        slopes = [curve(p | {other: float(other == name) for other in ends})[..., list(ends.values())] for name in ends]
        moved = p | {name: curve(p)[..., [end]] for name, end in ends.items()}
        return moved, np.linalg.slogdet(np.stack(slopes, -1))[1]

    def log_joint(self, p):
        moved, log_jacobian = self.at_ends(p)
        log_priors = sum(log_prior(text, moved[name]) for name, text in self.fit.priors.items())
        return self.log_lik(p).sum(axis=-1) + log_priors + log_jacobian


def density_agrees_with_scipy(case):
    p, fit = case.draws(), case.fit
    np.testing.assert_allclose(fit.idata.log_likelihood.y.values.reshape(-1, 24), case.log_lik(p), atol=1e-8)
    np.testing.assert_allclose(
        fit.fitted.problem.density(fitting.points(fit.fitted), jacobian=False),
        case.log_joint(p) - case.at_ends(p)[1],
        atol=1e-6,
    )


def simulations_agree_with_scipy(case):
    simulated, found = (
        case.fit.idata.posterior_predictive.y.values.reshape(-1, 24),
        distribution(case.model, case.draws()),
    )
    below = found.cdf(simulated - (case.model.family == "counts"))
    pit = below + np.random.default_rng(0).random(below.shape) * (found.cdf(simulated) - below)
    assert stats.kstest(pit.ravel(), "uniform").pvalue > 1e-4


def prior_has_mass_one(case):
    problem = copy(case.fit.fitted.problem)
    if "R" in problem.data:  # test_ridges.py shows that the change of variables keeps the mass
        problem.data = problem.data | {"R": 0, "ridge_at": [], "on_ridge": [0] * problem.data["U"]}
    elif problem.data["K"]:  # and test_unequal_spreads.py does for this one
        problem.data = problem.data | {"K": 0, "marks": np.zeros((4, 0))}
    mass = measure_prior(problem, fitting.points(case.fit.fitted), Effort()).integral
    assert abs(mass.log_value) < 1e-4 + 4 * mass.se < 0.01


def by_quadrature(log_density, d):
    """The log integral of a density that is about as wide as a standard normal, and its error."""
    t = np.linspace(-2.2, 2.2, 29)
    grid = np.array(list(product(t, repeat=d)))
    heights = log_density(3 * np.sinh(grid)) + np.log(3 * np.cosh(grid)).sum(axis=1)
    return log_integral(heights.reshape([len(t)] * d), *[t] * d), 0.0


def by_importance(log_density, d):
    """The same where a grid would be too large, with SciPy's Student-t and none of our estimators."""
    proposal = stats.multivariate_t(np.zeros(d), df=4, seed=0)
    points = proposal.rvs(500_000)
    log_weights = log_density(points) - proposal.logpdf(points)
    weights = np.exp(log_weights - log_weights.max())
    return log_weights.max() + np.log(weights.mean()), stats.sem(weights) / weights.mean()


def evidence_agrees_with_scipy(case):
    """The draws only say where to look: the integrand is SciPy's density."""
    p = case.draws()
    draws = np.hstack(list(p.values()))
    supports = np.array([parse_any(case.fit.priors[name]).support for name in p for _ in p[name].T])
    edge = np.where(np.isfinite(supports[:, 0]), supports[:, 0], supports[:, 1])  # log distance from a bound, if any
    logged, sign = np.isfinite(edge), np.where(np.isfinite(supports[:, 0]), 1, -1)
    free = np.where(logged, np.log(abs(draws - np.nan_to_num(edge, posinf=0))), draws)
    factor = np.linalg.cholesky(np.atleast_2d(np.cov(free.T)))

    def log_density(standard):
        points = free.mean(axis=0) + standard @ factor.T
        values = np.where(logged, edge + sign * np.exp(points), points)
        parts = np.split(values, np.cumsum([part.shape[1] for part in p.values()])[:-1], axis=1)
        jacobian = points[:, logged].sum(axis=1) + np.log(np.diag(factor)).sum()
        return np.fmax(case.log_joint(dict(zip(p, parts, strict=True))) + jacobian, -np.inf)

    reference, se = (by_quadrature if len(factor) <= 3 else by_importance)(log_density, len(factor))
    assert se < 0.01
    assert case.fit.evidence().log_z == pytest.approx(reference, abs=0.01 + 3 * se)


def parameters_are_recovered(case):
    for name, draws in case.draws().items():
        low, high = np.quantile(draws, [0.001, 0.999], axis=0)
        assert ((low < case.truth[name]) & (case.truth[name] < high)).all(), name


def units_do_not_matter(case):
    if case.model.family != "counts":
        first, second = case.fit.evidence(), case.refit(1e-9, 1e7).evidence()
        assert abs(second.log_z + 24 * np.log(1e-9) - first.log_z) < 4 * np.hypot(first.se, second.se) + 1e-4


CHECKS = [
    density_agrees_with_scipy,
    simulations_agree_with_scipy,
    prior_has_mass_one,
    evidence_agrees_with_scipy,
    parameters_are_recovered,
    units_do_not_matter,
]


@pytest.mark.parametrize("name", VARIANTS)
def test_model(name):
    case = Case.of(zoo.get(name))
    with np.errstate(all="ignore"):
        for check in CHECKS:
            check(case)


def test_a_wrong_model_fails_every_check(tmp_path):
    """It forgets the prior of sigma, and has four times the noise that it claims."""
    text = (
        zoo.same_mean.path.read_text()
        .replace("  sigma ~ prior(prior_sigma);\n", "")
        .replace("in_groups(sds, sigma,", "in_groups(sds, 4 * sigma,")
    )
    (tmp_path / "wrong.stan").write_text(text)
    case = Case.of(replace(zoo.same_mean, path=tmp_path / "wrong.stan"))
    for check in CHECKS:
        with pytest.raises((AssertionError, Refusal)), np.errstate(all="ignore"):
            check(case)


def test_the_check_of_larger_models_notices_an_evidence_that_is_5_percent_off():
    case = Case.of(zoo.different_means_and_sds)
    log_joint = case.log_joint
    case.log_joint = lambda p: log_joint(p) + 0.05
    with pytest.raises(AssertionError, match="Obtained"), np.errstate(all="ignore"):
        evidence_agrees_with_scipy(case)


def test_the_prior_of_several_effects_has_mass_one(plants):
    fit = plants.fits["effect_size"]
    points = scores.prior_points(fit.fitted, 20_000, 1)
    delta = fit.fitted.problem.density.values(points, fit.fitted.problem.density.layout.transformed["delta"])
    assert stats.kstest((delta**2).sum(axis=1), stats.f(2, 1).cdf).pvalue > 1e-3
    expected = stats.multivariate_t(np.zeros(2), np.eye(2) / 2, df=1).logpdf(delta)
    sigma = fit.fitted.problem.density.values(points, fit.fitted.problem.density.layout.transformed["sigma"])
    expected += log_prior(fit.priors["sigma"], sigma) - np.log(np.diff(parse(fit.priors["mu"], "").arguments))
    np.testing.assert_allclose(fit.fitted.problem.prior_only()(points, jacobian=False), expected, atol=1e-5)


DOSES = np.repeat([0, 1e-9, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4], 3)
NOISE = np.random.default_rng(0).normal(size=21)


@pytest.mark.parametrize(
    ("models", "data"),
    [
        ("constant,michaelis_menten,hill,power_law", {"x": DOSES, "y": 1e9 * (DOSES / (DOSES + 3e-7) + 0.03 * NOISE)}),
        (
            "constant,linear,exponential_decay",
            {"x": 2000 + np.arange(21), "y": 1e6 + 1e-3 * (np.exp(-np.arange(21) / 4) + NOISE / 20)},
        ),
        (
            "same_mean,different_means,different_sds,different_means_and_sds,effect_size",
            {"a": 1e6 + 1e-3 * NOISE[:3], "b": 1e6 + 1e-3 * NOISE[3:6]},
        ),
        (
            "poisson,poisson:pooled,negative_binomial",
            {"a": (1e9 + 3e4 * NOISE[:9]).round(), "b": (1e9 + 3e4 * NOISE[9:]).round()},
        ),
    ],
)
def test_defaults_converge_on_raw_scientific_data(models, data):
    assert (compare(models, data, seed=1).table.log_evidence_se < 0.02).all()


@pytest.mark.parametrize("noise", ["normal", "lognormal", "proportional"])
def test_the_shortcut_for_many_points_keeps_the_likelihood(noise):
    rng = np.random.default_rng(0)
    x = rng.uniform(0.1, 10, 3000)
    fit = zoo.michaelis_menten.with_options(noise).fit(x=x, y=5 * x / (2 + x) * rng.lognormal(0, 0.1, 3000), seed=1)
    problem, points = fit.fitted.problem, fitting.points(fit.fitted)[::100]
    assert problem.data["C"] < 200
    np.testing.assert_allclose(
        problem.density(points) - problem.prior_only()(points), problem.log_lik(points).sum(axis=1), atol=1e-4, rtol=0
    )


def test_the_shortcut_for_many_heavy_tailed_values_keeps_the_likelihood():
    rng = np.random.default_rng(0)
    groups = {"a": rng.standard_t(2, 3000), "b": (0.3 + 4 * rng.standard_t(2, 2000)).round(1)}
    fit = zoo.effect_size.with_options("unequal", "student_t").fit(groups, seed=1)
    problem, points = fit.fitted.problem, fitting.points(fit.fitted)[::100]
    assert problem.data["C"] < 300
    np.testing.assert_allclose(
        problem.density(points) - problem.prior_only()(points), problem.log_lik(points).sum(axis=1), atol=1e-4, rtol=0
    )


def test_the_shortcut_gives_way_where_a_curve_is_too_steep_for_it():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, 600)
    y = 1 / (1 + (6 / x) ** 60) + rng.normal(0, 0.01, 600)
    fit = zoo.hill.fit(x=x, y=y, priors={"n": "lognormal(4, 0.5)"}, seed=1)
    assert fit.fitted.problem.data["C"] == 600
    assert fit.summary().loc["n", "mean"] == pytest.approx(60, rel=0.05)
