"""One program that adds to the target in many ways, compiled as it is and as it is rewritten."""

from pathlib import Path

import numpy as np
import pytest
from language_cases import joined
from scipy import special, stats

from pymodels.engine.density import Density
from pymodels.engine.source import Source
from pymodels.language import parsing, recording, switching
from pymodels.language.reading import Reading
from pymodels.language.recording import Mode
from pymodels.language.roles import Role

PATH = Path(__file__).parent / "everything.stan"
Y, Z, U, X = np.array([[0.5, 2, 3], [0.2, 1.1, 0.7], [9, 21, 19], [-1, 0.5, 2]])
C, G = np.array([[0, 2, 5], [1, 2, 2]])
DATA = {"N": 3, "y": Y, "z": Z, "u": U, "x": X, "c": C, "g": G}
POINTS = np.random.default_rng(1).normal(scale=0.5, size=(5, 3))
RECORDS = 15


@pytest.fixture(scope="module")
def rewritten(tmp_path_factory):
    reading, path = Reading(parsing.parse(PATH.read_text())), tmp_path_factory.mktemp("language") / "rewritten.stan"
    path.write_text(joined(reading.rewritten().lines))

    def density(likelihood=True, mode=Mode.NOTHING):
        on = [int(likelihood or reading.roles.of[term] is not Role.LIKELIHOOD) for term in reading.switchable]
        switches = {switching.TERMS: on, switching.LIKELIHOOD: int(likelihood), switching.OUTPUTS: 0}
        return Density(Source.read(path), DATA | switches | {recording.MODE: int(mode), recording.ROOM: RECORDS}, 1)

    return density


def records(density, points):
    return density.values(points, density.layout.generated[recording.RECORDS], seed=1)


def test_the_rewrite_has_the_same_density(rewritten):
    np.testing.assert_allclose(rewritten()(POINTS), Density(Source.read(PATH), DATA, 1)(POINTS), rtol=1e-12)


def test_without_the_likelihood_it_is_the_prior(rewritten):
    m, b, log_s = POINTS.T
    prior = stats.norm.logpdf(m, 1, 2) + stats.norm.logpdf(b) + stats.expon.logpdf(np.exp(log_s), scale=0.5) + log_s
    np.testing.assert_allclose(rewritten(likelihood=False)(POINTS), prior, rtol=1e-12)


def test_the_records_are_each_observations_log_likelihood(rewritten):
    m, b, s = *POINTS[0, :2], np.exp(POINTS[0, 2])
    expected = [
        stats.lognorm.logpdf(Y, s, scale=np.exp(m)),
        stats.truncnorm.logpdf(Z, -b / s, np.inf, b, s),
        stats.poisson.logpmf(C, np.exp(b * X)),
        np.log(0.25 * stats.norm.pdf(U, 10, s) + 0.75 * stats.norm.pdf(U, 20, s)),
        stats.bernoulli.logpmf(G - 1, special.expit(m + b * X)),
    ]
    np.testing.assert_allclose(records(rewritten(mode=Mode.LOG_LIK), POINTS[:1])[0], np.ravel(expected), rtol=1e-10)


def test_the_records_say_which_observation_each_is(rewritten):
    described = records(rewritten(mode=Mode.DESCRIPTION), POINTS[:1]).reshape(RECORDS, -1)
    columns = dict(zip(recording.DESCRIPTION, described.T, strict=True))
    np.testing.assert_array_equal(columns["value"], np.ravel([Y, Z, C, U, G]))
    np.testing.assert_array_equal(columns["entry"], [1, 2, 3] * 5)


def test_replicates_have_the_right_means(rewritten):
    draws = records(rewritten(mode=Mode.Y_REP), np.zeros((4000, 3)))
    means = np.repeat([np.exp(0.5), stats.halfnorm.mean(), 1, 17.5, 1.5], 3)
    assert np.all(np.abs(draws.mean(axis=0) - means) < 4.5 * stats.sem(draws))
