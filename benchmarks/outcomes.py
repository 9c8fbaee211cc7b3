"""A binomial model with units, beside brms with bridgesampling. Both are compiled, and have the same priors."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import HERE, rscript, run, show, timed
from scipy import special

from pymodels import Model

MODEL = Model.from_formula("p(alive, total) ~ treated + (1 | colony)", family="binomial")
ROUNDS = 4


def colonies(count):
    """Simulated, with two dishes from each colony."""
    rng, colony = np.random.default_rng(count), np.repeat(np.arange(count), 2)
    treated, total = np.tile([-0.5, 0.5], count), rng.integers(10, 31, 2 * count)
    alive = rng.binomial(total, special.expit(0.4 + 0.5 * treated + rng.normal(0, 0.7, count)[colony]))
    return pd.DataFrame({"alive": alive, "total": total, "treated": treated, "colony": colony})


def _ours(table, seed, **options):
    return MODEL.fit(table, factors=["treated"], seed=seed, **options).evidence().log_z


def against_brms(sizes=(15, 60, 200)):
    """Errors are from a run of ours with a far smaller target, whose method the tests hold to quadrature."""
    if not (program := rscript()):
        return
    with tempfile.TemporaryDirectory() as folder:
        files = {size: Path(folder, f"{size}.csv") for size in sizes}
        for size, file in files.items():
            colonies(size).to_csv(file, index=False)
        lines = [line.split() for line in run(program, HERE / "brms.R", ROUNDS, *files.values()).splitlines()]
    rows = []
    for size, file in files.items():
        exact = _ours(colonies(size), 0, target_se=2e-4)
        theirs = np.array([line[2:] for line in lines if line[:2] == ["result", str(file)]], float)
        ours = np.array([timed(_ours, colonies(size), seed + 1) for seed in range(ROUNDS)])
        row = {"units": size}
        for name, runs in (("pymodels", ours), ("brms", theirs)):
            row |= {f"{name} s": np.median(runs[:, 0]), f"{name} RMSE": np.mean((runs[:, 1] - exact) ** 2) ** 0.5}
        rows.append(row)
    show("A binomial model with units", rows)


PARTS = {"brms": against_brms}
