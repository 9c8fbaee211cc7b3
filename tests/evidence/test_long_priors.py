"""Priors of thousands of parameters, whose mass must take far fewer evaluations than there are parameters."""

import numpy as np
import pytest

from pymodels import Refusal
from pymodels.evidence import prior_mass
from pymodels.evidence.bridge import Effort

pytestmark = pytest.mark.quick
SIZE = 2500


def walk(x):
    steps = np.diff(x, prepend=0) / 0.5
    return -(steps**2).sum(axis=1) / 2, np.diff(steps, append=0) / 0.5


def logistic(x):
    """Every other entry is twice as wide."""
    scale = 1 + np.arange(x.shape[1]) % 2
    return -2 * np.logaddexp(x / scale / 2, -x / scale / 2).sum(axis=1), -np.tanh(x / scale / 2) / scale


def walled(x):
    heights, slopes = walk(x)
    return np.where(x[:, 1234] > 0, heights, -np.inf), slopes


def open_ended(x):
    heights, slopes = logistic(x[:, :-1])
    return heights, np.column_stack([slopes, np.zeros(len(x))])


def mass(long):
    """Beside one short parameter, whose mass is the root of 2 pi."""
    evaluations = []

    def gradient(points):
        evaluations.append(len(points))
        heights, slopes = long(points[:, 1:])
        return heights - points[:, 0] ** 2 / 2, np.column_stack([-points[:, 0], slopes])

    prior = prior_mass.WrittenPrior(lambda points: gradient(points)[0], gradient, ["a", *["x"] * SIZE], None)
    rng = np.random.default_rng(1)
    found = prior_mass.measure(prior, rng.uniform(0.1, 1, (20, SIZE + 1)), rng, Effort())
    assert sum(evaluations) < SIZE
    return found


@pytest.mark.parametrize(
    ("long", "exact", "last_sd"),
    [
        (walk, SIZE * np.log(0.5 * np.sqrt(2 * np.pi)), 0.5 * SIZE**0.5),
        (logistic, SIZE / 2 * np.log(2), 2 * np.pi / 3**0.5),
    ],
)
def test_mass_and_draws(long, exact, last_sd):
    found = mass(long)
    assert abs(found.integral.log_value - exact - np.log(2 * np.pi) / 2) < 4 * found.integral.se + 1e-6
    assert found.integral.se < 0.01
    assert found.draws[:, -1].std() == pytest.approx(last_sd, rel=0.1)


@pytest.mark.parametrize("long", [walled, open_ended])
def test_one_odd_entry_is_not_overlooked(long):
    with pytest.raises(Refusal, match="'x'"):
        mass(long)
