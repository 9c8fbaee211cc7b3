"""Simulation-based calibration of the whole zoo."""

import sys
from collections import Counter

import numpy as np
from common import show, timed

from pymodels import calibrate, zoo
from pymodels.base.arrays import derive_seed
from pymodels.models.noises import CONTINUOUS

X = np.linspace(1, 10, 20)
Y = 10 * X / (2 + X) * np.random.default_rng(1).lognormal(0, 0.1, 20)
DESIGNS = {
    "groups": {"y": Y, "by": np.arange(20) % 2},
    "sample": {"y": Y, "null_value": 7},
    "pairs": {"data": {"before": X, "after": X + Y}, "null_value": 7},
    "curves": {"x": X, "y": Y},
    "counts": {"y": Y.round(), "by": np.arange(20) % 2},
    "mixtures": {"y": Y},
    "correlations": {"x": X, "y": Y},
    "proportions": {"y": np.arange(20) % 2, "null_value": 0.4},
    "tables": {"y": np.arange(20) % 3, "by": np.arange(20) % 2},
}
GENERAL_NOISES = [name for name, noise in CONTINUOUS.items() if not noise.only_for_curves]
OPTIONS = {"curves": CONTINUOUS, "counts": ("", "pooled"), "mixtures": ("", "lognormal")}
OPTIONS |= dict.fromkeys(["correlations", "proportions", "tables"], ("",))
SINGLE = [
    f"{name}:{option}".strip(":")
    for name, model in zoo.MODELS.items()
    for option in (("",) if name == "count_mixture" else OPTIONS.get(model.family, GENERAL_NOISES))
]
UNEQUAL = ["same_mean:unequal", "effect_size:unequal"]
BY_CONDITION = [
    f"{name}:differ={'+'.join(model.curve_parameters[-2:])}"
    for name, model in zoo.MODELS.items()
    if model.family == "curves"
]
SETS = [
    "same_mean,different_means,different_sds,different_means_and_sds,effect_size",
    "same_mean,effect_size:greater,effect_size:less",
    "one_sample_null,one_sample:greater,one_sample:less",
    "paired_null,paired",
    "constant,proportional,linear,power_law,michaelis_menten,spindle_scaling",
    "michaelis_menten,michaelis_menten:student_t,michaelis_menten:lognormal,michaelis_menten:proportional",
    "poisson:pooled,poisson,negative_binomial:pooled,negative_binomial",
    "mixture,same_mean",
    "no_correlation,correlation:greater,correlation:less",
    "proportion_null,proportion",
    "independence,contingency",
]


def one(models, simulations=200, seed=1, **priors):
    """With a seed of its own: models that share their random numbers would fail together."""
    design = {"data": None} | DESIGNS[zoo.get(models.split(",")[0]).family]
    design |= {"by": None} if models == "count_mixture" else {}
    design |= {"by": np.arange(20) % 2} if "differ=" in models else {}
    seconds, result = timed(
        calibrate, models, **design, priors=priors, simulations=simulations, seed=derive_seed(seed, models)
    )
    row = {
        "models": " ".join([models, *(f"{name} ~ {prior}" for name, prior in priors.items())]),
        "simulations": simulations,
        "redrawn": result.redrawn,
        "no result": len(result.failures),
        "p": result.p_value,
        "passed": result.passed,
        "seconds": seconds,
    }
    print(row, *Counter(result.failures).most_common(2), file=sys.stderr, flush=True)
    return row


def calibration():
    """Each model alone under each noise, then the probabilities of sets of models.

    Among so many entries, a low p is as likely as not by chance. A true fault shows far more clearly in a larger run.
    """
    rows = [one(models) for models in SINGLE + UNEQUAL + BY_CONDITION + SETS]
    rows += [one(row["models"], simulations=2000, seed=2) for row in rows if row["p"] <= 0.01]
    show("Simulation-based calibration", rows)


PARTS = {"calibration": calibration}
