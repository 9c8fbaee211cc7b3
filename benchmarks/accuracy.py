"""The evidence against exact values and against R's bridgesampling; and the zoo's calibration."""

import json
import sys

import numpy as np
from common import HERE, rscript, run, show, timed

from pymodels import Fit, Model, Refusal, calibrate, compare, zoo
from pymodels.zoo import catalogue

CASES = HERE.parent / "tests" / "cases"
EXACT = {
    name: case["log_evidence"]
    for name, case in json.loads((CASES / "expected.json").read_text()).items()
    if "log_evidence" in case
}


def ours(name, seeds):
    """For each seed, with fresh chains: the error, the reported error, and the seconds from draws to evidence."""
    rows = []
    for seed in seeds:
        fit = Model.from_file(CASES / f"{name}.stan").fit(CASES / f"{name}.json", seed=seed)
        try:  # a fit with nothing remembered measures the prior's mass again, inside the timing
            seconds, evidence = timed(Fit(fit.record, fit.problem).evidence)
        except Refusal:
            continue
        rows.append((evidence.log_z - EXACT[name], evidence.se, seconds))
    return np.array(rows).T


def evidence():
    rows, r = [], rscript()
    for name in EXACT if r else ():
        lines = run(r, HERE / "peer.R", "evidence", CASES / f"{name}.stan", CASES / f"{name}.json", 20).splitlines()
        estimates, peer_seconds = np.array([line.split()[1:] for line in lines if line.startswith("result")], float).T
        errors, _, seconds = ours(name, range(1, 41))
        rmse = np.sqrt(np.mean(errors**2))
        rows.append(
            {
                "case": name,
                "Warp-III's bias": estimates.mean() - EXACT[name],
                "Warp-III's sd": estimates.std(ddof=1),
                "pymodels' RMSE": rmse,
                "error ratio": estimates.std(ddof=1) / rmse,
                "Warp-III s": np.median(peer_seconds),
                "pymodels s": np.median(seconds),
                "time ratio": np.median(peer_seconds) / np.median(seconds),
            }
        )
    if rows:
        means = {key: np.exp(np.mean([np.log(row[key]) for row in rows])) if "ratio" in key else "" for key in rows[0]}
        show("Against R's bridgesampling", [*rows, means | {"case": "geometric mean"}])


def coverage():
    rows = []
    for name in EXACT:
        errors, se, _ = ours(name, range(1001, 1101))
        rows.append({"case": name, "answers": len(errors), "within two errors": int((abs(errors) < 2 * se).sum())})
    show(
        "Coverage over 100 seeds",
        [*rows, {key: sum(row[key] for row in rows) if key != "case" else "all" for key in rows[0]}],
    )


def turtles():
    if r := rscript():
        data, model = json.loads(run(r, HERE / "peer.R", "turtles")), HERE / "stan" / "turtles.stan"
        fits = [Model.from_file(model, name=f"H{on}").fit(data | {"clutches": on}, seed=1) for on in (0, 1)]
        log_bf, se = compare(fits).log_bayes_factor("H0", "H1")
        show("Turtles", [{"BF01": f"{np.exp(log_bf):.4f}", "error": np.exp(log_bf) * se, "published": "1.273"}])


def calibration():
    """Each model alone under each noise, then sets of models. Default priors, but for a sigma of moderate range."""
    rng, rows = np.random.default_rng(1), []
    x = np.linspace(1, 10, 20)
    y = 10 * x / (2 + x) * rng.lognormal(0, 0.1, 20)
    designs = {
        "groups": {"y": y, "by": np.arange(20) % 2},
        "sample": {"y": y, "null_value": 7},
        "curves": {"x": x, "y": y},
        "counts": {"y": y.round(), "by": np.arange(20) % 2},
    }
    noises = {"curves": ["normal", "student_t", "lognormal", "proportional"], "counts": [""]}
    sets = [
        f"{name}:{noise}".strip(":")
        for name, model in zoo.MODELS.items()
        if model.family in designs
        for noise in noises.get(model.family, noises["curves"][:3])
    ]
    sets += ["same_mean,effect_size,different_sds", "constant,linear,michaelis_menten", "poisson,negative_binomial"]
    for models in sets:
        first = zoo.get(models.split(",")[0])
        priors = {"sigma": "log_uniform(0.05, 0.5)"} if "sigma" in catalogue.defaults(first) else {}
        result = calibrate(models, None, **designs[first.family], priors=priors, simulations=200, seed=1, timeout=3)
        rows.append(
            {
                "models": models,
                "simulations": result.simulations,
                "no result": len(result.failures),
                "p": result.p_value,
                "passed": result.passed,
            }
        )
        print(rows[-1], *set(result.failures[:2]), file=sys.stderr, flush=True)
    show("Simulation-based calibration", rows)


PARTS = {part.__name__: part for part in (evidence, coverage, turtles, calibration)}
