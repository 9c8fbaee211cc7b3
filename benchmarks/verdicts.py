"""How often the default for two groups finds strong evidence of a difference in simulated data that have none."""

import runpy

import numpy as np
from common import HERE, show

from pymodels.analysis import choosing, effects, fitting, scores
from pymodels.engine import jobs
from pymodels.evidence.bridge import Effort
from pymodels.inference import posterior
from pymodels.models.options import Options

STRONG = np.log(20)
BY_QUADRATURE, BY_PRODUCT = 5000, 400  # simulations


def spreads():
    """Under normal noise, quadrature gives the product's Bayes factors, as the tests show, and is far quicker."""
    known, rng, rows = runpy.run_path(HERE.parent / "tests" / "two_groups.py"), np.random.default_rng(11), []
    for sizes in ((3, 3), (5, 25), (10, 50), (20, 100)):
        for ratio in (1, 2, 4, 10):
            pairs = [(rng.normal(0, ratio, sizes[0]), rng.normal(0, 1, sizes[1])) for _ in range(BY_QUADRATURE)]
            found = [known["log_evidences"](*pair) for pair in pairs]
            equal, unequal = (
                np.array([[z[name + kind] for z in found] for name in ("effect_size", "same_mean")])
                for kind in ("", ":unequal")
            )
            both = np.logaddexp(equal, unequal)
            rates = {
                name: 100 * np.mean(z[0] - z[1] > STRONG) for name, z in (("equal spreads", equal), ("default", both))
            }
            rows.append({"sizes": str(sizes), "first sd": ratio, **rates})
    show(f"Strong evidence on null data, in percent of {BY_QUADRATURE} simulations", rows)


def log_bayes_factors(groups, rng):
    """Of the default, and under equal spreads and normal noise. No draws are made where none are needed."""
    options = Options.of({"seed": 1})
    problems = choosing.for_data(groups, options)[0]
    found = [posterior.integrate_directly(problem, rng, Effort(0.02, 2**15)) for problem in problems]
    log_z = np.array(
        [
            direct.log_value if direct else scores.evidence(fitting.run(problem, options.settings)).log_z
            for direct, problem in zip(found, problems, strict=True)
        ]
    )
    sides = np.array([problem.model.has_effect for problem in problems])
    return effects.average(log_z, 0 * log_z, 0 * log_z, sides)[0], log_z[1] - log_z[0]


def shapes():
    rng, rows = np.random.default_rng(12), []
    noises = {
        "one wild value": lambda: {"a": rng.normal(size=6) + np.eye(6)[0] * 30, "b": rng.normal(size=30)},
        "lognormal": lambda: {"a": rng.lognormal(0, 1, 6), "b": rng.lognormal(0, 1, 30)},
        "exponential": lambda: {"a": rng.exponential(size=6), "b": rng.exponential(size=30)},
    }
    with jobs.job(), np.errstate(all="ignore"):
        for name, simulate in noises.items():
            default, equal = np.array([log_bayes_factors(simulate(), rng) for _ in range(BY_PRODUCT)]).T
            rows.append(
                {"data": name, "equal spreads": int((equal > STRONG).sum()), "default": int((default > STRONG).sum())}
            )
    show(f"Strong evidence on null data of 6 and 30 points, in {BY_PRODUCT} simulations", rows)
