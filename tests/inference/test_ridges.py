"""Posteriors that are far from normal: along ridges, behind barriers and across valleys."""

import numpy as np
import pytest
import ridges
from scipy import optimize, special, stats

from pymodels import compare, zoo
from pymodels.analysis import fitting, scores
from pymodels.evidence import modes
from pymodels.inference.ladder import LONG
from pymodels.inference.posterior import IMPORTANCE
from pymodels.models.priors import parse

X = np.linspace(0.5, 12, 40)
Y = 2 + 5 * X / (3 + X) + np.random.default_rng(0).normal(0, 0.2, 40)
PLAIN = {"baseline": "normal(5, 8)", "amplitude": "normal(0, 16)"}  # for the coefficients, and not at an x


@pytest.mark.parametrize("count", [24, 600])
@pytest.mark.parametrize("case", ridges.CASES)
def test_the_evidence_is_right_where_the_data_leave_the_shape_open(case, count):
    name, x, y = ridges.simulated(case, count, 0)
    fit = zoo.get(name).fit(x=x, y=y, seed=1)
    assert fit.fitted.problem.data["R"] or name != "power_law"  # the others' priors at the ends of x leave no ridge
    assert abs(fit.evidence().log_z - ridges.log_evidence(name, x, y, fit.priors)) < 4 * fit.evidence().se < 0.02


@pytest.mark.parametrize(
    ("name", "priors"),
    [
        ("power_law", {}),
        ("power_law", {"height": "normal(5, 1)"}),
        ("power_law", {"height": "lognormal(1, 1)"}),
        ("power_law", {"height": "uniform(1, 10)"}),
        ("exponential_decay", PLAIN),
        ("hill", {"bottom": "normal(2, 1)", "top": "cauchy(7, 3)"}),
        ("hill", {"bottom": "uniform(0, 5)", "top": "normal(7, 3)"}),
        ("exponential_decay:lognormal", PLAIN | {"baseline": "normal(5, 8) T[0, ]"}),
        ("power_law", {"height": "normal(5, 1) T[5.5, ]"}),
        ("biexponential:lognormal", {}),
        ("biexponential", {"slow": "uniform(-20, 20)", "fast": "normal(0, 5) T[-3, 1]"}),
    ],
)
def test_the_change_of_variables_keeps_the_prior(name, priors):
    fit = zoo.get(name).fit(x=X, y=Y, priors=priors, seed=1, draws=500)
    density, points = fit.fitted.problem.density, scores.prior_points(fit.fitted, 2000, 1)
    columns = np.concatenate([fit.fitted.problem.named_columns()[key] for key in fit.priors])
    for (key, text), values in zip(fit.priors.items(), density.values(points, columns).T, strict=True):
        deciles = parse(text, key).quantile(np.arange(1, 10) / 10)
        assert stats.chisquare(np.bincount(np.searchsorted(deciles, values), minlength=10)).pvalue > 1e-4, key

    at, steps = fitting.points(fit.fitted)[::200], 1e-5 * np.eye(density.dimension)
    slopes = [(density.values(at + step, columns) - density.values(at - step, columns)) / 2e-5 for step in steps]
    expected = np.linalg.slogdet(np.stack(slopes, axis=-1))[1]
    np.testing.assert_allclose(density(at) - density(at, jacobian=False), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("lowest", "highest"), [(-50, np.inf), (3, np.inf), (5.3, np.inf), (6, np.inf), (0, 20), (5.1, 5.2), (1, 5)]
)
def test_a_coefficient_with_bounds_has_the_right_evidence(lowest, highest):
    """Least squares puts the height near 5.2, so a bound lies far from it, beside it, or well beyond it."""
    priors = {"height": f"normal(5, 2) T[{lowest}, {highest}]", "exponent": "normal(0, 1)", "sigma": 0.3}
    fit = zoo.power_law.fit(x=X, y=Y, priors=priors, seed=1)
    exponent = np.linspace(-1, 1, 8001)
    shape = (X / stats.gmean(X)) ** exponent[:, None]
    precision = (shape**2).sum(axis=1) / 0.3**2 + 1 / 2**2
    height = stats.norm((shape @ Y / 0.3**2 + 5 / 2**2) / precision, precision**-0.5)
    joint = stats.norm.logpdf(Y, shape * height.mean()[:, None], 0.3).sum(axis=1) + stats.norm.logpdf(exponent)
    joint += stats.norm.logpdf(height.mean(), 5, 2) - height.logpdf(height.mean())
    inside = np.log(height.sf(lowest) - height.sf(highest) + 1e-300) if highest > 5 else height.logcdf(highest)
    exact = special.logsumexp(joint + inside) + np.log(2 / 8000 / np.diff(stats.norm(5, 2).cdf([lowest, highest]))[0])
    assert fit.fitted.problem.data["R"] == 1
    assert abs(fit.evidence().log_z - exact) < 4 * fit.evidence().se < 0.02


def two_phases(x, y, tops, rng):
    """The log evidence with a known sigma of 0.1, by a grid of rates. Given those, the coefficients are normal, and
    their uniform priors from 0 to `tops` keep a share of them that is found by Genz's method."""
    log_rates, log_ratios = np.linspace(-8, 2, 1000)[:, None], np.arange(0.01, 7, 0.02)
    rates = np.exp(np.broadcast_arrays(-np.inf, log_rates, log_rates + log_ratios))
    columns = np.exp(-np.moveaxis(rates, 0, -1)[..., None, :] * x[:, None]) / 0.1
    basis, root = np.linalg.qr(columns)
    along = y / 0.1 @ basis
    logs = (
        (along**2).sum(axis=-1) / 2 - y @ y / 0.1**2 / 2 - len(y) * np.log(0.1) - (len(y) - 3) / 2 * np.log(2 * np.pi)
    )
    logs -= np.log(abs(np.linalg.det(root)) * np.prod(tops))
    logs += stats.norm.logpdf(log_rates, -2, 1.5) + stats.truncnorm.logpdf(log_ratios, -2, np.inf, 2)
    live = logs > logs.max() - 30
    root, along, shares = root[live], along[live], 0
    for uniforms in stats.qmc.Sobol(3, rng=rng).random(64):
        values, share, uniforms = np.zeros_like(along), 1, (uniforms + rng.random(along.shape)) % 1
        for place in (2, 1, 0):
            mean = (along[:, place] - (root[:, place] * values).sum(axis=1)) / root[:, place, place]
            sd = 1 / abs(root[:, place, place])
            low, high = special.ndtr(-mean / sd), special.ndtr((tops[place] - mean) / sd)
            inside = special.ndtri(low + uniforms[:, place] * (high - low))
            values[:, place], share = np.clip(mean + sd * inside, 0, tops[place]), share * (high - low)
        shares = shares + share / 64
    return special.logsumexp(logs[live], b=shares) + np.log(0.02 * 10 / 999)


def test_one_phase_gives_a_biexponential_thin_arms_and_still_an_honest_error():
    x, rng = np.linspace(0, 12, 20), np.random.default_rng(0)
    y = 1 + 10 * np.exp(-0.4 * x) + rng.normal(0, 0.1, 20)
    priors = {"baseline": "uniform(0, 20)", "slow": "uniform(0, 40)", "fast": "uniform(0, 40)", "sigma": 0.1}
    priors |= {"rate": "lognormal(-2, 1.5)", "ratio": "lognormal(2, 1) T[1, ]"}
    exact = two_phases(x, y, (20, 40, 40), rng)
    for seed in (1, 2, 3):
        evidence = zoo.biexponential.fit(x=x, y=y, priors=priors, seed=seed).evidence()
        assert abs(evidence.log_z - exact) < 4 * evidence.se < 0.03


def test_sensitivity_follows_priors_whose_scale_is_part_of_the_change_of_variables():
    name, x, y = ridges.simulated("exponential_decay, no signal", 24, 0)
    result = compare(["constant", name], x=x, y=y, priors=PLAIN | {"baseline": "normal(50, 8)"}, seed=1)
    found, priors = result.sensitivity("amplitude", [0.5, 0.8, 10]), result.fits[name].priors
    assert set(found.methods[name]) == {"reweighted"}
    for factor, log_z, se in zip(found.factors, found.log_evidence[name], found.se[name], strict=True):
        wider = {"amplitude": f"normal(0, {factor * parse(priors['amplitude'], '').arguments[1]})"}
        assert abs(log_z - ridges.log_evidence(name, x, y, priors | wider)) < 4 * se


@pytest.mark.parametrize("seed", range(1, 5))
@pytest.mark.parametrize(("truth", "sigma"), [((10.8, -16, 4.1), 1e-3), ((8.3, -25, 0.29), 0.02)])
def test_proportional_noise_finds_a_curve_that_crosses_zero(truth, sigma, seed):
    """Most climbs end at a curve that stays positive, with a huge sigma and an evidence far too low."""

    def curve(x, baseline, amplitude, rate):
        return baseline + amplitude * np.exp(-rate * (x - 1))

    x = np.linspace(1, 10, 20)
    y = curve(x, *truth) * np.random.default_rng(0).normal(1, sigma, 20)
    best, covariance = optimize.curve_fit(curve, x, y, truth, sigma=abs(y))
    fit = zoo.get("exponential_decay:proportional").fit(x=x, y=y, seed=seed)
    assert fit.fitted.problem.guide() is not None  # the search was also led by a density with no barriers
    summary = fit.summary()
    assert (abs(summary.loc[["baseline", "amplitude", "rate"], "mean"] - best) < np.diag(covariance) ** 0.5).all()


def test_smooth_modes_give_way_to_a_far_heavier_one_with_a_kink():
    def gradient(points):
        x = points[:, 0]
        parts = np.array([-0.5 * (x - 20) ** 2, -0.5 * (x - 40) ** 2, 100 - 300 * abs(x)])
        slopes = special.softmax(parts, axis=0) * [20 - x, 40 - x, -300 * np.sign(x)]
        return special.logsumexp(parts, axis=0), slopes.sum(axis=0)[:, None]

    def log_density(points):
        return gradient(points)[0]

    found = modes.climb(log_density, gradient, np.array([[19.0], [41.0]]))
    assert len(modes.distinct_smooth(log_density, found)) == 2
    found = modes.climb(log_density, gradient, np.array([[0.1]]), found)
    assert [mode.smooth for mode in found] == [False, True, True]
    assert modes.distinct_smooth(log_density, found) == []


@pytest.mark.parametrize("seed", range(1, 4))
@pytest.mark.parametrize(("sampler", "path"), [("auto", IMPORTANCE), ("nuts", LONG.name)])
def test_modes_parted_by_a_shallow_valley_get_the_right_evidence(sampler, path, seed):
    """One mean can suit either group. Chains leave the lighter mode, and come back too seldom for an ordinary run."""
    noise, group = stats.norm.ppf((np.arange(10) + 0.5) / 10), np.repeat([0, 1], 10)
    y = np.concatenate([noise, 6 + 1.3 * noise])  # the gap sets the valley's depth, and the sds the modes' masses
    fit = zoo.different_sds.fit(y=y, by=group, seed=seed, draws=500, sampler=sampler)
    assert len(fitting.sampled(fit.fitted).separate) == 2
    assert fit.diagnostics.sampler in (path, "2 modes sampled separately")  # if by chance the chains stay
    mu = np.linspace(*parse(fit.priors["mu"], "").arguments, 2001)
    log_sigma = np.linspace(*np.log(parse(fit.priors["sigma"], "").arguments), 201)
    each = [stats.norm.pdf(y[group == k, None, None], mu[:, None], np.exp(log_sigma)).prod(axis=0) for k in (0, 1)]
    given_mu = np.prod(np.trapezoid(each, log_sigma) / np.ptp(log_sigma), axis=0)
    assert abs(fit.evidence().log_z - np.log(np.trapezoid(given_mu, mu) / np.ptp(mu))) < 4 * fit.evidence().se < 0.02
