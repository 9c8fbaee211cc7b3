"""The spindle comparison in PyMC with nutpie, compiled beforehand. Prints its seconds and least ESS."""

import json
import sys
import time
from pathlib import Path

import arviz as az
import numpy as np
import nutpie
import pymc as pm

data = json.loads(Path(sys.argv[1]).read_text())
x, y = np.array(data["x"]), np.array(data["y"])
models = []
for scaling in (False, True):
    with pm.Model() as model:
        mean = pm.Uniform("phi", 0, 1000)
        if scaling:
            gamma = pm.Uniform("gamma", 0, 1)
            mean = gamma * x / (1 + (gamma * x / mean) ** 3) ** (1 / 3)
        pm.Normal("y", mean, pm.math.exp(pm.Uniform("log_sigma", np.log(0.01), np.log(100))), observed=y)
    models.append((model, nutpie.compile_pymc_model(model)))

times, sizes = [], []
for seed in range(4):  # the first round still compiles the log likelihood
    start, trees = time.perf_counter(), []
    for model, compiled in models:
        trees.append(nutpie.sample(compiled, chains=4, seed=seed, progress_bar=False))
        pm.compute_log_likelihood(trees[-1], model=model, progressbar=False)
        az.loo(trees[-1])
    times.append(time.perf_counter() - start)
    sizes.append(min(float(ess.min()) for tree in trees for ess in az.ess(tree).data_vars.values()))
print(np.median(times[1:]), np.median(sizes))
