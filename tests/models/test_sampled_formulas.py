"""Formulas with Student-t noise or unequal spreads, against the zoo and against effects that are integrated out."""

import numpy as np
import pandas as pd
import pytest

import pymodels
from pymodels import InputError, Model


@pytest.fixture(scope="module")
def table():
    """Simulated, and unbalanced: subjects crossed with items."""
    rng = np.random.default_rng(0)
    n = 60
    table = pd.DataFrame(
        {"a": rng.choice(["p", "q"], n), "who": rng.integers(6, size=n), "item": rng.integers(4, size=n)}
    )
    return table.assign(y=20 + rng.normal(size=n) * np.where(table.a == "p", 2, 1) + table.who + (table.a == "p"))


def agree(first, second):
    a, b = first.evidence(), second.evidence()
    assert abs(a.log_z - b.log_z) < 4 * np.hypot(a.se, b.se) + 0.002


@pytest.mark.parametrize("options", ["student_t", "unequal", "lognormal:unequal"])
def test_one_factor_has_the_evidence_of_effect_size(table, options):
    names = [f"y ~ a:{options}", f"effect_size:{options}"]
    result = pymodels.compare(names, table[["y", "a"]], seed=1)
    agree(*(result.fits[name] for name in names))


@pytest.mark.parametrize("formula", ["y ~ a + (a | who)", "y ~ a + (1 | who) + (1 | item)"])
def test_a_huge_nu_gives_the_evidence_of_normal_noise(table, formula):
    heavy = Model.from_formula(formula, family="student_t")
    priors = {"nu": "uniform(100000, 200000)"}
    sampled, normal = heavy.fit(table, priors=priors, seed=1), Model.from_formula(formula).fit(table, seed=1)
    # As in the zoo, heavy tails lower the end of sigma's prior, and with it the height.
    flat = [
        Model.from_formula("y ~ 1", family=family).fit(table, seed=1, **more).evidence()
        for family, more in (("student_t", {"priors": priors}), ("normal", {}))
    ]
    a, b = sampled.evidence(), normal.evidence()
    error = np.linalg.norm([one.se for one in (a, b, *flat)])
    assert a.log_z - flat[0].log_z == pytest.approx(b.log_z - flat[1].log_z, abs=4 * error + 0.002)


def test_too_many_parameters_are_refused():
    table = pd.DataFrame({"y": np.random.default_rng(0).normal(size=50_000), "who": np.arange(50_000) // 2})
    with pytest.raises(InputError, match="past the limit of 20,000"):
        Model.from_formula("y ~ 1 + (1 | who):student_t").fit(table)


def test_too_many_sub_models_are_refused():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 7)), columns=list("yabcdef"))
    with pytest.raises(InputError, match="64 sub-models"):
        pymodels.compare_terms("y ~ a + b + c + d + e + f", table, family="student_t")
