"""Errors that differ, even between rows with one x, are no misfit if they are the stated ones."""

import numpy as np
import pytest

from pymodels.inference import residuals
from pymodels.models import preparing
from pymodels.models.options import Options

X = np.repeat(np.linspace(0, 10, 8), 4)
ERRORS = np.tile([0.1, 0.3, 1, 3], 8) * (1 + X / 2)


def failures(count, stated=ERRORS, bend=0.0, priors=None):
    options, found = Options.of({"x": "x", "y": "y", "y_error": "sd", "seed": 1, "priors": priors}), []
    for seed in range(count):
        y = np.random.default_rng(seed).normal(2 * X + bend * (X - 5) ** 2, ERRORS)
        (problem,) = preparing.prepare(preparing.resolve(["linear"], options), {"x": X, "y": y, "sd": stated}, options)
        check = residuals.quick_check(problem, seed)
        found += [] if check.passed else [check.fault]
    return found


def test_true_errors_seldom_fail():
    assert len(failures(40)) <= 6  # at a rate of 5%, more has a chance of 0.3%


@pytest.mark.parametrize(
    ("fault", "change"),
    [
        ("scatter more", {"stated": ERRORS / 3}),
        ("scatter more", {"bend": 0.1}),  # with sigma fixed, the size of the residuals tells more than their pattern
        ("trend", {"bend": 0.1, "priors": {"sigma": "lognormal(0, 2)"}}),
    ],
)
def test_a_real_misfit_is_still_found(fault, change):
    found = failures(5, **change)
    assert len(found) == 5
    assert any(fault in text for text in found)
