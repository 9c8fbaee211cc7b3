"""False alarms and power of the check of fit, on simulated data. Usage: python benchmarks/checks.py [SETS [SEED]]"""

import sys
from functools import partial

import numpy as np
from common import HERE, show
from scipy import stats

from pymodels import InputError, Model
from pymodels.base.arrays import generator
from pymodels.engine import jobs
from pymodels.inference.posterior import survey
from pymodels.inference.residuals import LEVEL, check_at
from pymodels.models import preparing
from pymodels.models.options import Options

SETS, SEED = 200, 2027
OVERALL = (0.04, 0.06)  # the false alarms of all the true models together must lie between these
CHANCE = 0.01  # that any one true model is called off its rate by luck alone
LINE = Model.from_file(HERE.parent / "tests" / "programs" / "line.stan")
DOSES = np.repeat([0, 0.03, 0.1, 0.3, 1, 3, 10, 30], 3)

NOISES = {
    "normal": lambda rng, mean, sd: rng.normal(mean, sd),
    "student_t": lambda rng, mean, sd: mean + sd * rng.standard_t(max(1, rng.gamma(2, 10)), len(mean)),
    "t4": lambda rng, mean, sd: mean + sd * rng.standard_t(4, len(mean)),
    "lognormal": lambda rng, mean, sd: mean * rng.lognormal(0, sd, len(mean)),
    "proportional": lambda rng, mean, sd: mean * rng.normal(1, sd, len(mean)),
    "poisson": lambda rng, mean, _: rng.poisson(mean),
    "overdispersed": lambda rng, mean, dispersion: rng.poisson(mean * rng.gamma(1 / dispersion, dispersion, len(mean))),
    "skewed": lambda rng, mean, sd: mean + sd * rng.exponential(size=len(mean)),
    "two humps": lambda rng, mean, gap: rng.normal(mean + gap * (np.arange(len(mean)) % 2)),
    "wild": lambda rng, mean, far: rng.normal(mean) + far * (np.arange(len(mean)) == rng.integers(len(mean))),
}


def rounded(y, step):
    if step == "2 digits":
        return np.array([float(f"{value:.2g}") for value in y])
    return step * np.round(y / step) if step else y


def curve(x, mean, sd=1, noise="normal", step=0):
    x = np.linspace(1, 10, x) if isinstance(x, int) else x
    return lambda rng: {"x": x, "y": rounded(NOISES[noise](rng, mean(x), sd(x) if callable(sd) else sd), step)}


def groups(sizes, means, sd=1, noise="normal", step=0):
    by = np.repeat(np.arange(len(means)), sizes)
    mean, sd = np.array(means, float)[by], np.array(sd)[by] if np.ndim(sd) else sd
    return lambda rng: {"y": rounded(NOISES[noise](rng, mean, sd), step), "by": by}


def sample(size, mean, sd=1, noise="normal", step=0):
    return lambda rng: {"y": rounded(NOISES[noise](rng, np.full(size, mean), sd), step), "null_value": 10}


def pairs(rng, size, change):
    before = rng.normal(20, 4, size)
    return {"data": {"before": before.round(1), "after": rng.normal(before + change).round(1)}}


def own_line(rng):
    dose = np.linspace(0, 3, 15)
    return {"data": {"N": 15, "dose": dose, "response": rng.normal(dose), "slope_scale": 2, "wrong": 0, "logged": 0}}


def line(x):
    return 10 + 2 * x


def saturating(x):
    return 20 * x / (2 + x)


def sigmoid(x):
    return 5 + 20 * x**1.5 / (1 + x**1.5)


TRUE = [
    ("constant", "8 points", curve(8, lambda x: 0 * x + 10)),
    ("linear", "5 points", curve(5, line)),
    ("linear", "30 points", curve(30, line)),
    ("linear", "2,000 points", curve(2000, line)),
    ("linear", "8 doses × 3, rounded to 1 sd", curve(DOSES, line, step=1)),
    ("linear:student_t", "20 points", curve(20, line, 1, "student_t")),
    ("proportional:proportional", "20 points, 20% noise", curve(20, lambda x: 3 * x, 0.2, "proportional")),
    ("power_law:lognormal", "30 points, 2 digits", curve(30, lambda x: 3 * x**1.5, 0.1, "lognormal", "2 digits")),
    ("michaelis_menten", "12 points", curve(12, saturating)),
    ("michaelis_menten:lognormal", "12 points, 40% noise", curve(12, saturating, 0.4, "lognormal")),
    ("hill", "8 doses × 3", curve(DOSES, sigmoid)),
    ("hill", "8 doses", curve(DOSES[::3], sigmoid)),
    ("exponential_decay", "15 points", curve(15, lambda x: 3 + 30 * np.exp(-x / 2))),
    ("spindle_scaling", "100 points", curve(100, lambda x: 5 * x / (1 + (x / 4) ** 3) ** (1 / 3))),
    ("same_mean", "2 × 3", groups(3, [10, 10])),
    ("same_mean", "2 × 100, rounded to 1 sd", groups(100, [10, 10], step=1)),
    ("different_means", "12 × 4", groups(4, range(12))),
    ("different_means", "2 × 10, rounded to 1 sd", groups(10, [10, 11.5], step=1)),
    ("different_means:lognormal", "3 × 8", groups(8, [1, 2, 5], 0.8, "lognormal")),
    ("different_means:student_t", "2 × 15, 4 degrees of freedom", groups(15, [10, 12], 1, "t4")),
    ("different_means", "2 × 40 near 100, 2 digits", groups(40, [97, 103], 10, step="2 digits")),
    ("different_sds", "5 and 15", groups([5, 15], [10, 10], [3, 1])),
    ("different_means_and_sds", "6 and 20", groups([6, 20], [10, 12], [4, 1])),
    ("different_means_and_sds", "3 × 5, rounded to half an sd", groups(5, [10, 12, 13], step=0.5)),
    ("effect_size", "2 × 8", groups(8, [10, 11])),
    ("one_sample_null", "10 values", sample(10, 10.0)),
    ("one_sample", "30 values", sample(30, 11.0)),
    ("paired", "12 pairs, one decimal", partial(pairs, size=12, change=1)),
    ("poisson", "2 × 10, rates 0.7 and 2", groups(10, [0.7, 2], noise="poisson")),
    ("poisson", "4 × 5, rates 5 to 200", groups(5, [5, 20, 50, 200], noise="poisson")),
    ("poisson:pooled", "2 × 100", groups(100, [4, 4], noise="poisson")),
    ("negative_binomial", "2 × 12", groups(12, [8, 30], 0.4, "overdispersed")),
    (LINE, "a user's file, 15 points", own_line),
]

WRONG = [
    ("linear", "a U, 5 sd deep, 12 points", curve(12, lambda x: 5 * ((x - 5.5) / 4.5) ** 2)),
    ("linear", "a U, 10 sd deep, 8 points", curve(8, lambda x: 10 * ((x - 5.5) / 4.5) ** 2)),
    ("constant", "a hump, 4 sd high, 20 points", curve(20, lambda x: 4 * np.exp(-((x - 5) ** 2) / 2))),
    ("linear", "a step of 6 sd, 20 points", curve(20, lambda x: 6.0 * (x > 5.5))),
    ("linear", "three waves of ±2 sd, 30 points", curve(30, lambda x: 2 * np.sin(2.1 * x))),
    ("michaelis_menten", "a baseline of 5 sd, 8 doses × 3", curve(DOSES, sigmoid)),
    ("linear", "a tenfold fan, 30 points", curve(30, line, lambda x: x / 4)),
    ("different_means", "sds 1 and 4, 2 × 10", groups(10, [10, 12], [1, 4])),
    ("one_sample", "two humps 6 sd apart, 20 values", sample(20, 10.0, 6, "two humps")),
    ("different_means_and_sds", "one group in two humps 8 sd apart, 2 × 14", groups(14, [10, 12], [0, 8], "two humps")),
    ("different_means", "exponential noise, 2 × 15", groups(15, [10, 12], 1, "skewed")),
    ("different_means", "one value 6 sd out, 2 × 8", groups(8, [10, 12], 6, "wild")),
    ("poisson", "variance 4 times the mean, 2 × 6", groups(6, [10, 10], 0.3, "overdispersed")),
]


@jobs.job()
def p_values(model, label, simulate, sets, seed):
    """As `fit.check()` finds them, with the posterior's normal approximation in place of its draws.

    Draws set only the shares outside the bands, so no sampler need run.
    """
    found, models = [], preparing.resolve([model], Options.of({}))
    rng = generator(seed, models[0].name, label)
    while len(found) < sets:
        keywords = simulate(rng)
        data = keywords.pop("data", None)
        try:
            (problem,) = preparing.prepare(models, data, Options.of({**keywords, "seed": 1}))
        except InputError:  # such as a group that rounding has made constant
            continue
        with np.errstate(all="ignore"):
            mode = survey(problem)[0][0]
        found.append(check_at(problem, mode.point, mode.covariance, int(rng.integers(2**31)), mode.point[None]).p_value)
    print(models[0].name, label, np.mean(np.array(found) <= LEVEL), file=sys.stderr, flush=True)
    return np.array(found)


def main(sets=SETS, seed=SEED):
    rows, pooled = [], []
    for model, label, simulate in TRUE:
        pooled.append(p_values(model, label, simulate, sets, seed))
        alarms = int(np.sum(pooled[-1] <= LEVEL))
        passed = stats.binomtest(alarms, sets, LEVEL).pvalue > CHANCE / len(TRUE)
        rows.append(
            {"model": getattr(model, "name", model), "data": label, "fails": f"{alarms / sets:.1%}", "passed": passed}
        )
    rate = np.mean(np.concatenate(pooled) <= LEVEL)
    rows.append({"model": "all", "data": "", "fails": f"{rate:.1%}", "passed": OVERALL[0] <= rate <= OVERALL[1]})
    show(f"False alarms of the check, in {sets} data sets each", rows)
    tail = [{"p at most": level, "share": np.mean(np.concatenate(pooled) <= level)} for level in (0.01, 1e-3, 1e-4)]
    show("Small p-values of true models", tail)
    rows = [
        {
            "model": model,
            "data": label,
            "fails": f"{np.mean(p_values(model, label, simulate, sets // 2, seed) <= LEVEL):.0%}",
        }
        for model, label, simulate in WRONG
    ]
    show(f"Power of the check, in {sets // 2} data sets each", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
