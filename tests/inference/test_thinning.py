"""Divergences are counted over every transition, whichever draws are kept."""

import numpy as np
from helpers import PROGRAMS, Y

from pymodels import Model
from pymodels.engine import jobs, sampler
from pymodels.inference.convergence import diagnose
from pymodels.models.options import Options
from pymodels.models.preparing import prepare


def test_a_thinned_run_counts_the_divergences_of_the_whole_run():
    funnel = Model.from_file(PROGRAMS / "faults.stan", as_written=True)
    (problem,) = prepare([funnel], {"N": 20, "y": Y, "fault": 4}, Options.of({"seed": 1}))
    starts = np.full((2, problem.density.dimension), 0.1)
    settings = {"iter_warmup": 100, "iter_sampling": 600, "adapt_delta": 0.5, "max_treedepth": 5}
    with jobs.job():
        whole, thinned = (
            sampler.sample(problem.density, problem.program, starts, 1, np.random.default_rng(0), thin=thin, **settings)
            for thin in (1, 6)
        )
    np.testing.assert_array_equal(thinned.points, whole.points[:, ::6])
    diverging = whole.statistics["diverging"]
    assert thinned.statistics["diverging"].sum() == diverging.sum() > diverging[:, ::6].sum()


def test_the_allowed_share_is_of_transitions():
    points = np.random.default_rng(0).normal(size=(4, 1000, 1))
    assert diagnose(points, 24, ["mu"], "", 0.001, thin=6).converged
    assert "25 of 24000 transitions diverged" in diagnose(points, 25, ["mu"], "", 0.001, thin=6).problem
