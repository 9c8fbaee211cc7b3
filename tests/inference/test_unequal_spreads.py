"""The changes of variables for groups with unequal sds leave the model as it is."""

import numpy as np
import pytest
import two_groups
from scipy import stats

from pymodels import compare, compare_many, zoo
from pymodels.models.options import Options
from pymodels.models.preparing import prepare

MODELS = ["same_mean:unequal", "effect_size:unequal"]
TRIPLICATES = {"y": np.array([9.2, 10.1, 10.4, 11.0, 13.9, 12.2]), "by": np.arange(6) // 3, "seed": 1}


def values(problem, points):
    spans = problem.density.layout.transformed
    return {name: problem.density.values(points, spans[name])[:, 0] for name in problem.chosen}


@pytest.mark.parametrize("name", MODELS)
def test_the_evidence_is_that_of_the_same_priors_without_them(name):
    moved = zoo.get(name).fit(**TRIPLICATES)
    plain = zoo.get(name).fit(**TRIPLICATES, priors=moved.priors)
    assert (moved.fitted.problem.data["K"], plain.fitted.problem.data["K"]) == (2, 0)
    first, second = moved.evidence(), plain.evidence()
    assert abs(first.log_z - second.log_z) < 4 * np.hypot(first.se, second.se) < 0.02


@pytest.mark.parametrize("name", MODELS)
def test_draws_of_the_prior_have_its_distribution_and_keep_their_values_with_other_data(name):
    (problem,) = prepare([zoo.get(name)], None, Options.of(TRIPLICATES))
    points = problem.candidates(np.random.default_rng(0), 4000)
    drawn = values(problem, points)
    for parameter, prior in problem.chosen.items():
        deciles = prior.quantile(np.arange(1, 10) / 10)
        assert stats.chisquare(np.bincount(np.searchsorted(deciles, drawn[parameter]))).pvalue > 1e-4, parameter
    other = problem.with_y(TRIPLICATES["y"][::-1] + np.arange(6), 1)
    for parameter, moved in values(other, other.locate(problem, points)).items():
        np.testing.assert_allclose(moved, drawn[parameter], rtol=1e-5)


@pytest.mark.parametrize("seed", range(1, 5))
@pytest.mark.parametrize(
    ("size", "gap", "ratio"), [(6, 1e3, 1), (6, 1.6e4, 3), (6, 1e5, 1), (3, 1e3, 300), (4, 2, 1e-4)]
)
def test_groups_that_lie_far_apart_agree_with_quadrature(size, gap, ratio, seed):
    first, second = np.random.default_rng(seed).normal([[0], [gap]], [[1], [ratio]], (2, size))
    found = compare(["same_mean", *MODELS], {"a": first, "b": second}, seed=seed).table.log_evidence
    exact = two_groups.log_evidences(first, second)
    for name in MODELS:
        assert found[name] - found["same_mean"] == pytest.approx(exact[name] - exact["same_mean"], abs=0.02)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "groups", [([10.84, 9.9], [9.38, 8.52]), ([10.18, 9.5, 9.85], [8.78, 9.04, 8.12], [9.32, 11.34, 9.44])]
)
def test_mass_that_a_poor_warp_folds_away_is_found(groups, seed):
    """The warp hides about 4% of these. A screen sums the same posterior on a grid."""
    data = {"y": np.concatenate(groups), "by": np.repeat(range(len(groups)), len(groups[0]))}
    exact = compare_many(MODELS, data | {"all": 0 * data["by"]}, each="all", y="y", by="by").iloc[1]
    found = zoo.get(exact.model).fit(**data, seed=seed).evidence()
    assert exact.method == "quadrature"
    assert abs(found.log_z - exact.log_evidence) < 4 * found.se < 0.02
