"""A user's program is spared its chains only where its posterior is plainly close to normal."""

import numpy as np
import pytest
from helpers import PROGRAMS, line_data
from scipy import stats

from pymodels import Model
from pymodels.inference.posterior import IMPORTANCE

LINE = Model.from_file(PROGRAMS / "line.stan")


@pytest.mark.parametrize(
    ("count", "sampler", "is_spared"), [(200, "auto", True), (200, "nuts", False), (20, "auto", False)]
)
def test_many_observations_need_no_chains(count, sampler, is_spared):
    dose = np.linspace(0.2, 3, count)
    response = np.random.default_rng(0).normal(1.5 * dose)
    fit = LINE.fit(line_data(N=count, dose=dose, response=response), seed=1, sampler=sampler)
    assert (fit.diagnostics.sampler == IMPORTANCE) == is_spared
    exact = stats.multivariate_normal(cov=np.eye(count) + 4 * np.outer(dose, dose)).logpdf(response)
    assert abs(fit.evidence().log_z - exact) < 4 * fit.evidence().se + 1e-6 < 0.01
    precision = dose @ dose + 1 / 4
    slope = stats.norm(dose @ response / precision, precision**-0.5)
    assert stats.kstest(fit.idata.posterior.slope.values[:, ::5].ravel(), slope.cdf).pvalue > 1e-3
