"""Centred hierarchies are sampled in other coordinates, and remain the same models."""

from dataclasses import replace
from pathlib import Path

import cmdstanpy
import numpy as np
import pytest
from scipy import integrate, stats

from pymodels import Model
from pymodels.analysis import fitting
from pymodels.engine import build
from pymodels.evidence.modes import Mode
from pymodels.inference import posterior, variables
from pymodels.language import parsing
from pymodels.language.reading import Reading
from pymodels.models import preparing
from pymodels.models.options import Options
from pymodels.models.own.written import Measured

PROGRAMS = Path(__file__).parents[1] / "programs"
CENTRED = {"N": 4, "y": [0.3, 1.9, -0.4, 1.2], "u": [-1.0, 0.0, 0.5, 2.0]}


def problem_of(name, data):
    options = Options.of({"seed": 1})
    return preparing.prepare(preparing.resolve([PROGRAMS / name], options), data, options)[0]


def funnel_data(noise):
    noise = np.resize(noise, 15)
    return {"N": 15, "y": np.random.default_rng(1).normal(0, np.hypot(noise, 0.5)), "noise": noise}


def funnel_evidence(data):
    v = np.linspace(-25, 15, 4001)
    sds = np.sqrt(np.exp(v)[:, None] + data["noise"] ** 2)
    return np.log(integrate.trapezoid(stats.norm.pdf(v, 0, 3) * stats.norm.pdf(data["y"], 0, sds).prod(axis=1), v))


@pytest.mark.parametrize("noise", [[3.0], [0.02], [0.02, 1.0, 30.0]])
def test_the_funnel_has_its_evidence_with_little_data_and_with_much(noise):
    data = funnel_data(noise)
    fit = Model.from_file(PROGRAMS / "funnel.stan").fit(data, seed=1)
    evidence = fit.evidence()
    assert fit.diagnostics.divergences == 0
    assert evidence.se < 0.02
    assert abs(evidence.log_z - funnel_evidence(data)) < 4 * evidence.se
    assert list(fit.summary().index) == [*(f"x[{i}]" for i in range(1, 16)), "v"]


def test_a_normal_likelihood_is_measured_exactly():
    data = funnel_data([0.02, 1.0, 30.0])
    measured = problem_of("funnel.stan", data).whole.measured["x"]
    np.testing.assert_allclose(measured.information, data["noise"] ** -2, rtol=1e-6)
    np.testing.assert_allclose(measured.estimate, data["y"], rtol=1e-6)


def test_draws_of_the_program_as_written_are_adopted(tmp_path):
    data = funnel_data([0.02])
    stated = problem_of("funnel.stan", data).stated
    (tmp_path / "data.json").write_text(stated.density.json)
    sampler = cmdstanpy.CmdStanModel(exe_file=build.build(stated.program).sampler)
    draws = sampler.sample(str(tmp_path / "data.json"), seed=1, output_dir=tmp_path, show_progress=False)
    fit = Model.from_file(PROGRAMS / "funnel.stan").from_cmdstanpy(draws, data, seed=1)
    assert abs(fit.evidence().log_z - funnel_evidence(data)) < 4 * fit.evidence().se
    values = fit.fitted.problem.density.values(fitting.points(fit.fitted))
    assert values[:, 0].mean() == pytest.approx(draws.stan_variable("v").mean())


def test_every_shape_keeps_its_density_and_its_order():
    problem = problem_of("centred.stan", CENTRED)
    assert set(problem.whole.measured) == {"low", "middle", "grid", "table", "pairs"}
    points = np.random.default_rng(1).normal(size=(5, problem.density.dimension))
    stated = problem.to_stated(points)
    np.testing.assert_allclose(problem.from_stated(stated), points, atol=1e-9)
    np.testing.assert_allclose(problem.density(points, jacobian=False), problem.stated.density(stated, jacobian=False))
    names = dict.fromkeys(label.partition("[")[0] for label in variables.parameter_columns(problem))
    assert list(names) == ["low", "middle", "grid", "table", "pairs", "walk", "slope", "precision"]


def test_with_no_information_each_entry_is_standardised():
    problem = problem_of("centred.stan", CENTRED)
    points = np.random.default_rng(1).normal(size=(5, problem.density.dimension))
    of_precision = problem.stated.whole.density(())(points)  # its log Jacobian
    for one in problem.written.centred:
        entries = points[:, np.array(problem.density.labels) == one.name]
        bound = replace(problem.whole, measured={one.name: Measured(*np.zeros((2, entries.shape[1])))})
        standard = stats.t(5) if one.name == "middle" else stats.norm
        np.testing.assert_allclose(
            bound.density(one.terms)(points) - of_precision, standard.logpdf(entries).sum(axis=1)
        )


@pytest.mark.quick
@pytest.mark.parametrize(
    ("declared", "prior"),
    [
        ("vector[N] x", "x ~ normal(tau, 1);"),
        ("vector<lower=0>[N] x", "x ~ normal(0, tau);"),
        ("vector<multiplier=tau>[N] x", "x ~ normal(0, tau);"),
        ("vector[N] x", "x ~ normal(mean(x), tau);"),
        ("vector[N] x", "x ~ multi_normal(rep_vector(0, N), tau * identity_matrix(N));"),
    ],
)
def test_other_programs_are_left_as_written(declared, prior):
    text = f"""data {{ int N; vector[N] y; }} parameters {{ real<lower=0> tau; {declared}; }}
        model {{ tau ~ exponential(1); {prior} y ~ normal(x, 1); }}"""
    reading = Reading(parsing.parse(text))
    assert reading.rewritten().lines == reading.rewritten(uncentred=False).lines


def test_a_climb_that_ends_where_the_entries_round_to_their_mean_is_no_mode():
    problem = problem_of("centred.stan", CENTRED)
    ordinary = np.full(problem.density.dimension, 0.5)
    vanished = np.where(np.array(problem.density.labels) == "precision", 90, ordinary)
    ends = [Mode(point, 0.0, np.eye(len(point)), 0.0, smooth=False) for point in (vanished, ordinary)]
    (kept,) = posterior.resolved(problem, ends)
    assert kept is ends[1]
