"""How often one population passes for two, on simulated samples."""

import numpy as np
from common import show

from pymodels import compare, zoo
from pymodels.analysis import populations
from pymodels.base.arrays import generator

SHAPES = {
    "normal": lambda rng, n: rng.normal(20, 1, n),
    "Student-t, 3 degrees": lambda rng, n: 100 + rng.standard_t(3, n),
    "lognormal, sd 0.5": lambda rng, n: rng.lognormal(0, 0.5, n),
    "gamma, shape 2": lambda rng, n: rng.gamma(2, size=n),
    "uniform": lambda rng, n: rng.uniform(1, 2, n),
    "two normals, 4 sds apart": lambda rng, n: rng.normal(20, 1, n) + 4 * (rng.random(n) < 0.35),
}
MODELS = ("mixture", "same_mean", "same_mean:student_t", "same_mean:lognormal")
STRONG = np.log(20)


def outcome(y):
    fits = [zoo.get(name).fit(y=y, seed=1, chains=2, draws=200, target_se=0.05) for name in MODELS]
    two, *ones = (fit.evidence().log_z for fit in fits)
    beats_all = two - max(ones) > STRONG
    return two - ones[0] > STRONG, beats_all, beats_all and not populations.caution(compare(fits).compared)


def mixtures(samples=10):
    rows = []
    for shape, draw in SHAPES.items():
        for n in (100, 1000):
            found = np.sum([outcome(draw(generator(seed, shape, n), n)) for seed in range(samples)], axis=0)
            columns = dict(zip(("over same_mean", "over all three", "and with no caution"), found, strict=True))
            rows.append({"truth": shape, "n": n} | columns)
    show(f"Samples of {samples} in which mixture is favoured by more than 20", rows)


PARTS = {"mixtures": mixtures}
