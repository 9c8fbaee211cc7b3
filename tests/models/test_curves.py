"""Curves by condition, from an expression, and with fixed parameters, against densities written in NumPy."""

import json
import re

import numpy as np
import pytest
from helpers import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from pymodels import InputError, Model, ModelError, Refusal, compare, compare_many, dataset, load, zoo
from pymodels.cli import main
from pymodels.language import curves
from pymodels.models.options import Options
from pymodels.models.preparing import prepare
from pymodels.models.priors import parse

PUROMYCIN = dataset("puromycin")
TREATED = PUROMYCIN.query("state == 'treated'")
COLUMNS = {"x": "conc", "y": "rate", "seed": 1}
HILL = "low + (high - low) / (1 + (C / x)^N)"
HILL_PRIORS = {
    "low": "normal(y_mean, y_range) at x_min",
    "high": "normal(y_mean, y_range) at x_max",
    "C": "lognormal(log(x_mid), 1 + 1.5 * x_log_sd)",
    "N": "lognormal(0, 0.75)",
}


def simulated_doses(seed=0, K=1.0, sd=4.0):
    x = np.repeat([0, *np.geomspace(0.01, 100, 7)], 3)
    return {"x": x, "y": 5 + 95 * x / (K + x) + np.random.default_rng(seed).normal(0, sd, len(x))}


def arguments(fit, name):
    return parse(fit.priors[name], name, is_plateau=True).arguments


def log_sum(heights, *axes):
    return special.logsumexp(heights) + sum(np.log(axis[1] - axis[0]) for axis in axes)


@pytest.fixture(scope="module")
def by_state():
    return compare("michaelis_menten", PUROMYCIN, by="state", **COLUMNS)


def puromycin_by_quadrature(fit, differ):
    """Over each state's log Vm and log K. Sigma is integrated in closed form; its bounds lie far out."""
    grids = {"Vm": np.linspace(4.5, 5.9, 57), "K": np.linspace(-5, -1, 41)}
    logs, axes, log_prior = {}, [], 0
    for name, places in (("Vm", (0, 1)), ("K", (2, 3))):
        first, second = (np.expand_dims(grids[name], tuple({0, 1, 2, 3} - {place})) for place in places)
        logs[name] = (first, second if name in differ else first)
        axes += [grids[name]] * (1 + (name in differ))
        log_prior = log_prior + (stats.norm.logpdf(second - first) if name in differ else 0)
    log_Vm, log_K = (sum(logs[name]) / 2 for name in ("Vm", "K"))
    log_reached = log_Vm + np.log(sum(1 / (1 + np.exp(own) / PUROMYCIN.conc.max()) for own in logs["K"]) / 2)
    log_prior = log_prior + stats.norm.logpdf(log_reached, *arguments(fit, "Vm"))
    log_prior = log_prior + stats.norm.logpdf(log_K, *arguments(fit, "K"))
    squares = 0
    for x, y, state in zip(PUROMYCIN.conc, PUROMYCIN.rate, (PUROMYCIN.state != "treated").astype(int), strict=True):
        squares = squares + (y - np.exp(logs["Vm"][state]) * x / (np.exp(logs["K"][state]) + x)) ** 2
    half, (low, high) = len(PUROMYCIN) / 2, arguments(fit, "sigma")
    log_likelihood = special.gammaln(half) - half * np.log(np.pi * squares) - np.log(2 * np.log(high / low))
    return log_sum(log_prior + log_likelihood, *axes)


def test_puromycin_agrees_with_quadrature(by_state):
    exact = {}
    for differ in ("none", "Vm", "K", "Vm+K"):
        fit = by_state.fits[f"michaelis_menten:differ={differ}"]
        exact[differ] = puromycin_by_quadrature(fit, differ.split("+"))
        assert fit.evidence().log_z == pytest.approx(exact[differ], abs=0.01)
    for name, other in (("Vm", "K"), ("K", "Vm")):
        log_bf = np.logaddexp(exact[name], exact["Vm+K"]) - np.logaddexp(exact["none"], exact[other])
        assert by_state.effects.loc[name, "log_bf"] == pytest.approx(log_bf, abs=0.01)
    assert "the maximum (Vm) differs" in by_state.verdict and "the half-way conc (K) is undecided" in by_state.verdict
    overall = special.logsumexp([exact[name] for name in ("Vm", "K", "Vm+K")]) - np.log(3) - exact["none"]
    stated = re.search(r"favour a difference in the curves .*? factor of ([\d,]+)", by_state.verdict)[1]
    assert float(stated.replace(",", "")) == pytest.approx(np.exp(overall), rel=0.01)


def test_estimates_agree_with_least_squares(by_state):
    """Each state's own least-squares fit has Vm 212.7 and 160.3, and K 0.0641 and 0.0477."""
    fit = by_state.fits["michaelis_menten:differ=Vm+K"]
    expected = {"Vm[treated]": 212.68, "Vm[untreated]": 160.28, "K[treated]": 0.06412, "K[untreated]": 0.04771}
    assert {name: fit.mle()[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    assert fit.summary().loc["Vm_ratio[untreated / treated]", "50%"] == pytest.approx(160.28 / 212.68, abs=0.01)
    assert "Vm_ratio[untreated / treated]" in str(by_state)


def test_sensitivity_widens_the_priors_of_the_differences(by_state):
    found = by_state.sensitivity(factors=[3])
    wider = dict.fromkeys(["delta_Vm", "delta_K"], "normal(0, 3)")
    refitted = compare("michaelis_menten", PUROMYCIN, by="state", priors=wider, **COLUMNS)
    assert set(found.parameters) == set(wider)
    assert found.effects.loc[3].to_dict() == pytest.approx(refitted.effects.log_bf.to_dict(), abs=0.03)


def test_conditions_are_saved_and_reported(by_state, tmp_path):
    loaded = load(by_state.save(tmp_path / "saved.nc"))
    assert str(loaded) == str(by_state)
    page = loaded.report(tmp_path / "report.html").read_text()
    assert "(Vm) differs" in page and "not saved" not in page


@pytest.mark.parametrize("noise", ["normal", "student_t"])
def test_three_conditions_of_a_linear_curve_agree_with_the_marginal_normal(noise):
    """Every coefficient lies on the ridge, so this also shows that the change of variables keeps the mass."""
    rng = np.random.default_rng(0)
    x, group = rng.uniform(0, 5, 19), rng.permutation(np.arange(19) % 3)
    y = 2 + (1 + 0.3 * group) * x + rng.normal(0, 0.5, 19)
    priors = {"phi": "normal(4, 3)", "slope": "normal(0, 2)", "sigma": 0.5} | ({"nu": 1e7} if noise != "normal" else {})
    fit = zoo.get(f"linear:differ=slope:{noise}").fit(x=x, y=y, by=group, priors=priors, seed=1)
    centred, unit = x - x.mean(), 2 * stats.norm.ppf(0.75)
    slopes = 2**2 + unit**2 * ((group[:, None] == group) - 1 / 3) / 2
    covariance = 3**2 + np.outer(centred, centred) * slopes + 0.5**2 * np.eye(19)
    assert fit.evidence().log_z == pytest.approx(stats.multivariate_normal.logpdf(y, [4] * 19, covariance), abs=0.01)


@pytest.mark.parametrize("noise", ["normal", "student_t", "lognormal", "proportional"])
def test_the_frame_with_nothing_differing_is_the_zoo_curve(noise):
    data = simulated_doses(sd=1.5)
    framed = zoo.get(f"hill:differ=none:{noise}").fit(**data, by=np.arange(24) % 2, seed=1)
    plain = zoo.get(f"hill:{noise}").fit(**data, seed=1)
    assert framed.evidence().log_z == pytest.approx(plain.evidence().log_z, abs=0.02)


def test_an_expression_is_the_zoo_curve_even_with_a_dose_of_zero_and_names_that_stan_uses():
    mine = Model.from_curve(f"y = {HILL}", name="mine", priors=HILL_PRIORS)
    result = compare([mine, "hill"], **simulated_doses(), seed=1)
    assert abs(result.log_bayes_factor("mine", "hill")[0]) < 0.01
    assert list(result.fits["mine"].summary().index) == ["low", "high", "C", "N", "sigma"]


def test_every_operation_of_an_expression_agrees_with_numpy():
    x, others = np.linspace(0.1, 0.9, 5), {"inv_logit": special.expit, "Phi": special.ndtr, "atan": np.arctan}
    cases = {"-a^x + pi / (x - 2) * +x_max": -(0.7**x) + np.pi / (x - 2) * 0.9}
    for name, count in curves.FUNCTIONS.items():
        function = others.get(name) or getattr(np, name, None) or getattr(special, name)
        cases[f"{name}(a * x{', 0.3' * (count - 1)})"] = function(*[0.7 * x, 0.3][:count])
    options = Options.of({"x": x, "y": x})
    for text, expected in cases.items():
        (problem,) = prepare([Model.from_curve(text, priors={"a": 0.7})], None, options)
        np.testing.assert_allclose(problem.along(np.zeros((1, 1)), x)[0], expected, rtol=1e-12, err_msg=text)
        assert problem.program.text == zoo.hill.source().text


def test_a_fixed_parameter_gives_the_simpler_curve():
    priors = {"K": "lognormal(-2, 2)"}
    fixed = zoo.hill.fit(TREATED, priors=priors | {"n": 1, "bottom": 0, "top": "lognormal(5, 1)"}, **COLUMNS)
    simple = zoo.michaelis_menten.fit(TREATED, priors=priors | {"Vm": "lognormal(5, 1)"}, **COLUMNS)
    assert fixed.evidence().log_z == pytest.approx(simple.evidence().log_z, abs=0.01)
    assert list(fixed.summary().index) == ["top", "K", "sigma"] and "n = 1" in str(fixed)


def test_draws_from_the_prior_and_moved_points_keep_their_values_along_a_ridge():
    priors = dict.fromkeys(["bottom", "top"], "normal(50, 100)")
    options = Options.of({**simulated_doses(), "by": np.arange(24) % 2, "priors": priors})
    (problem,) = prepare([zoo.get("hill:differ=top+K")], None, options)
    points = problem.candidates(np.random.default_rng(0), 2000)
    bottom = problem.density.values(points, problem.named_columns()["bottom"])[:, 0]
    assert stats.kstest(bottom, stats.norm(*problem.chosen["bottom"].arguments).cdf).pvalue > 1e-3
    other = problem.with_y(simulated_doses(1)["y"], 1)
    moved = other.density.values(other.locate(problem, points), other.named_columns()["bottom"])[:, 0]
    np.testing.assert_allclose(moved, bottom, atol=1e-5)


def test_a_plateaus_prior_is_for_the_mean_of_the_conditions_so_none_lies_far_above_the_data():
    x = np.linspace(1, 10, 20)
    (problem,) = prepare([zoo.get("gompertz:differ=mid")], None, Options.of({"x": x, "y": x, "by": np.arange(20) % 2}))
    points = problem.candidates(np.random.default_rng(0), 2000)
    at_last = np.mean([problem.along(points, x[-1:], group)[:, 0] for group in (0, 1)], axis=0)
    assert stats.kstest(np.log(at_last + 1e-300), stats.norm(*problem.chosen["capacity"].arguments).cdf).pvalue > 1e-3


def test_predict_and_invert_agree_with_the_equation_in_each_condition(by_state):
    fit = by_state.fits["michaelis_menten:differ=Vm+K"]
    predicted, inverted = fit.predict(x=[0.02, 3]), fit.invert(y=[50, 120])
    for state in ("treated", "untreated"):
        Vm, K = (fit.idata.posterior[name].sel(group_=state).values.ravel() for name in ("Vm", "K"))
        for table, value, draws in [
            *((predicted, x, Vm * x / (K + x)) for x in (0.02, 3)),
            *((inverted, y, K * y / (Vm - y)) for y in (50, 120)),
        ]:
            expected = [draws.mean(), *np.quantile(draws, [0.025, 0.5, 0.975])]
            assert table.loc[value, state].tolist() == pytest.approx(expected, rel=2e-3)
    assert fit.invert(y=165).loc[(165, "untreated"), "97.5%"] == np.inf


@pytest.mark.parametrize("noise", ["normal", "student_t", "lognormal"])
def test_predict_and_invert_of_a_program_with_its_own_ridges(noise):
    fit = zoo.get(f"hill:{noise}").fit(**simulated_doses(sd=1.5), seed=1)
    bottom, top, K, n = (fit.idata.posterior[name].values.ravel() for name in ("bottom", "top", "K", "n"))
    assert fit.predict(x=2)["mean"].item() == pytest.approx(np.mean(bottom + (top - bottom) / (1 + (K / 2) ** n)))
    assert fit.invert(y=30)["mean"].item() == pytest.approx(np.mean(K * ((30 - bottom) / (top - 30)) ** (1 / n)), 1e-3)


def test_an_unknown_of_a_standard_curve_has_the_scatter_of_its_measurement():
    x = np.linspace(0, 10, 200)
    y = 2 * x + np.random.default_rng(0).normal(0, 0.5, 200)
    fit = zoo.linear.fit(x=x, y=y, priors={"sigma": 0.5}, seed=1)
    unknown, measured = fit.invert(y=10, noise=True).iloc[0], fit.predict(x=5, noise=True).iloc[0]
    assert unknown["97.5%"] - unknown["2.5%"] == pytest.approx(2 * 1.96 * 0.5 / 2, rel=0.06)
    assert measured["97.5%"] - measured["2.5%"] == pytest.approx(2 * 1.96 * 0.5, rel=0.06)
    assert fit.invert(y=-4)["50%"].item() == pytest.approx(-2, abs=0.2)


def test_a_plateau_that_was_never_reached_is_called_open():
    cut, whole = (zoo.hill.fit(**simulated_doses(K=K, sd=1), seed=1) for K in (1000, 1))
    assert "leave top, K" in " ".join(cut.notes) and "leave top, K" in str(cut)
    assert not whole.notes
    summary = cut.summary()
    assert summary.loc["K", "2.5%"] < 1000 < summary.loc["K", "97.5%"]
    assert summary.loc["top", "2.5%"] < 100 < summary.loc["top", "97.5%"]


def test_the_stated_priors_give_the_same_evidence_again():
    fit = zoo.hill.fit(TREATED, **COLUMNS)
    again = zoo.hill.fit(TREATED, priors=fit.priors, **COLUMNS)
    assert fit.priors["top"].endswith(" at x = 1.1") and again.evidence().log_z == fit.evidence().log_z


@pytest.mark.parametrize("noise", ["normal", "student_t"])
def test_known_errors_agree_with_the_marginal_normal(noise):
    rng = np.random.default_rng(0)
    x, errors = np.repeat(np.arange(6.0), 2), rng.uniform(0.1, 2, 12)
    y = 1 + x + rng.normal(0, errors)
    priors = {"phi": "normal(4, 3)", "slope": "normal(0, 2)"} | ({"nu": 1e7} if noise != "normal" else {})
    fit = zoo.get(f"linear:{noise}").fit(x=x, y=y, y_error=errors, priors=priors, seed=1)
    covariance = 3**2 + 2**2 * np.outer(x - x.mean(), x - x.mean()) + np.diag(errors**2)
    assert fit.evidence().log_z == pytest.approx(stats.multivariate_normal.logpdf(y, [4] * 12, covariance), abs=0.01)
    phi, slope = (fit.idata.posterior[name].values[..., None] for name in ("phi", "slope"))
    expected = stats.norm.logpdf(y, phi + slope * (x - x.mean()), errors)
    np.testing.assert_allclose(fit.idata.log_likelihood.y, expected, atol=1e-4)


@pytest.mark.parametrize("is_crossed", [False, True])
def test_slopes_that_vary_between_units_agree_with_quadrature(is_crossed):
    """Given the units' sd and correlation, y is normal."""
    rng = np.random.default_rng(0)
    x, curve = np.tile([1.0, 2, 3], 6), np.repeat(np.arange(6), 3)
    group, unit = curve % 2, curve // 2 if is_crossed else curve
    y = (2 + 0.5 * group + rng.normal(0, 0.4, 6)[unit]) * x + rng.normal(0, 0.3, 18)
    priors = {"slope": "normal(0, 2)", "sigma": 0.3}
    fit = zoo.proportional.fit(x=x, y=y, by=group, unit=unit, priors=priors, seed=1)
    log_sds, shares = np.linspace(-7, 3, 101), (np.arange(40) + 0.5) / 40 if is_crossed else [0.5]

    def log_likelihood(sd, share):
        of_units = share * (unit[:, None] == unit) + (1 - share) * (curve[:, None] == curve)
        shifts = np.outer(group - 0.5, group - 0.5) + sd**2 * of_units
        covariance = np.outer(x, x) * (2**2 + (2 * stats.norm.ppf(0.75)) ** 2 * shifts) + 0.3**2 * np.eye(18)
        return stats.multivariate_normal.logpdf(y, cov=covariance)

    heights = np.array([[log_likelihood(np.exp(log_sd), share) for log_sd in log_sds] for share in shares])
    weights = special.log_softmax(stats.beta.logpdf(shares, 2, 2))[:, None] + stats.norm.logpdf(log_sds, -2, 1)
    assert fit.evidence().log_z == pytest.approx(log_sum(heights + weights, log_sds), abs=0.02)
    assert "sd_slope" in fit.summary().index and fit.idata.posterior["slope_in_unit"].shape[2] == 6


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (zoo.michaelis_menten, {"by": "state", "unit": np.arange(23) % 2, "priors": {"K": "uniform(0, 1)"}}),
        (zoo.get("hill:differ=top+K"), {"by": np.arange(23) % 3, "priors": {"n": 1}}),
        (zoo.get("hill:differ=top"), {"by": "state", "y_error": np.linspace(8, 14, 23)}),
        (
            Model.from_curve("N + lower * x / (x_mid + x)").with_options("student_t"),
            {"by": np.arange(23) % 3, "priors": {"N": 10, "lower": "normal(200, 80)"}},
        ),
    ],
)
def test_the_exported_program_has_the_same_evidence(model, options, tmp_path):
    fit = model.fit(PUROMYCIN, **COLUMNS, **options)
    (tmp_path / "exported.stan").write_text(fit.stan_code)
    again = Model.from_file(tmp_path / "exported.stan").fit(json.loads(json.dumps(fit.stan_data)), seed=1).evidence()
    assert again.log_z == pytest.approx(fit.evidence().log_z, abs=0.02)
    assert abs(again.log_prior_mass) < 0.01


def test_the_command_takes_a_curve_with_conditions(by_state, capsys):
    priors = ["--prior", "Vm=lognormal(log(y_top), 1) at x_max", "--prior", "K=lognormal(log(x_mid), 1 + x_log_sd)"]
    columns = ["--x", "conc", "--y", "rate", "--by", "state", "--seed", "1"]
    assert (
        main(["compare", str(ROOT / "data/puromycin.csv"), "--curve", "mm: Vm*x/(K+x)", *priors, *columns, "--json"])
        == 0
    )
    effects = json.loads(capsys.readouterr().out)["effects"]
    assert [row["log_bf"] for row in effects] == pytest.approx(by_state.effects.log_bf.tolist(), abs=0.01)


def test_a_screen_keeps_a_fixed_parameter_apart_in_its_checkpoint(tmp_path):
    options = {"each": "state", "checkpoint": tmp_path / "done", "workers": 1, **COLUMNS}
    for K in (0.06, 0.6):
        table = compare_many("constant,michaelis_menten", PUROMYCIN, priors={"K": K}, **options)
        alone = zoo.michaelis_menten.fit(TREATED, priors={"K": K}, **COLUMNS).evidence().log_z
        found = table.query("state == 'treated' and model == 'michaelis_menten'").log_evidence.item()
        assert found == pytest.approx(alone, abs=0.02)


def test_an_expression_with_no_value_names_the_x():
    model = Model.from_curve("a * log(x)", priors={"a": "normal(0, 10)"})
    with pytest.raises(ModelError, match=r"a \* log\(x\) has no finite value at x = 0"):
        model.fit(**simulated_doses(), seed=1)


def test_a_model_that_is_no_curve_cannot_predict():
    with pytest.raises(Refusal, match="not a curve"):
        zoo.same_mean.fit(TREATED, y="rate", seed=1).predict(x=1)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("hill:differ=K", {}, "needs by="),
        ("hill:differ=EC50", {"by": "state"}, "no parameter of hill called 'EC50'"),
        ("hill:differ=n", {"by": "state", "priors": {"n": 1}}, "both be fixed and differ"),
        ("hill", {"priors": {"K": 0}}, "K is positive"),
        ("hill", {"priors": {"delta_K": "normal(0, 1)"}}, "needs by="),
        ("hill", {"priors": {"sd_K": "lognormal(0, 1)"}}, "needs unit="),
        ("hill", {"priors": {"K": "lognormal(0, 1) at x = 1"}}, "only the plateau of a curve"),
        ("hill", {"priors": {"bottom": "normal(0, 1) at x = 2"}}, "at a smaller x"),
        ("hill:lognormal", {"y_error": 3}, "in the units of y"),
        ("hill", {"by": "plate", "priors": {"delta_K": "cauchy(0, 1)"}}, "treats all alike"),
        ("same_mean:differ=mu", {"by": "state"}, "cannot take differ="),
    ],
)
def test_what_cannot_be_fitted_is_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        compare(model, PUROMYCIN.assign(plate=np.arange(23) % 4), **COLUMNS, **options)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a * (x + b", "opens 1 brackets and closes 0"),
        ("a * x +", "ends too soon"),
        ("2 x + a", r"missing before 'x \+ a'"),
        ("a * epx(x)", "no function 'epx'. The nearest: 'exp'"),
        ("a(x + 1)", r"as in a \* \(...\)"),
        ("pow(x) * a", "takes two arguments"),
        ("a * conc", "has no x"),
        ("2 * x", "no parameters"),
        ("sigma * x", "sigma needs another name"),
        ("a * x; } model {", "';' has no place"),
        ("a * x // b", "'//' has no place"),
        ("(a, x)", "may hold only"),
        ("1e999 * a * x", "may hold only"),
    ],
)
def test_a_slip_is_told_in_the_users_terms(text, message):
    with pytest.raises(InputError, match=message):
        Model.from_curve(text)


@pytest.mark.quick
def test_an_expression_is_written_anew():
    model = Model.from_curve("real * x**(1/3) + ln(target) - lower * 2e-3")
    assert model.equation == "theta[1] * x[i] ^ (1.0 / 3.0) + log(theta[2]) - theta[3] * 0.002"
    assert model.ridge == ("real", "lower")


@pytest.mark.quick
@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*"xab()+-*/^,. 1_e", "exp(", "2.5", "1e3", "pi", "if", "2i"]), max_size=10))
def test_any_text_is_read_or_refused(pieces):
    try:
        text, tree = curves.parse("".join(pieces))
    except InputError:
        return
    assert all(name in text for name in curves.names(tree))


@pytest.mark.parametrize(("name", "sign"), [("exponential_decay", -1), ("exponential_growth", 1)])
def test_an_exponential_that_has_barely_bent_does_not_invent_its_baseline(name, sign):
    x, held = np.repeat(np.linspace(0, 1, 8), 3), 0
    for seed in range(8):
        y = np.random.default_rng(seed).normal(10 + 90 * np.exp(sign * 0.3 * x), 2)
        fit = zoo.get(name).fit(x=x, y=y, seed=seed)
        held += fit.summary().loc["baseline", "2.5%"] < 10 < fit.summary().loc["baseline", "97.5%"]
    assert held >= 6


def test_a_zero_under_proportional_noise_is_refused():
    with pytest.raises(InputError, match="a y that is not 0"):
        zoo.get("linear:proportional").fit(x=[1, 2, 3, 4, 5], y=[0, 1.1, 1.9, 3.2, 4])
