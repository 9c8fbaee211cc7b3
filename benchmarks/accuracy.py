"""The evidence against exact values and against R's bridgesampling."""

import json
import runpy
from dataclasses import replace

import numpy as np
from common import HERE, rscript, run, show, timed

from pymodels import Fit, Model, Refusal, compare, zoo
from pymodels.analysis import fitting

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
            seconds, evidence = timed(
                Fit(replace(fit.fitted, results={("posterior",): fitting.sampled(fit.fitted)})).evidence
            )
        except Refusal:
            continue
        rows.append((evidence.log_z - EXACT[name], evidence.se, seconds))
    return np.array(rows).T


def evidence(cases=EXACT, seeds=10):
    rows, r = [], rscript()
    for name in cases if r else ():
        lines = run(r, HERE / "peer.R", "evidence", CASES / f"{name}.stan", CASES / f"{name}.json", seeds).splitlines()
        estimates, peer_seconds = np.array([line.split()[1:] for line in lines if line.startswith("result")], float).T
        errors, _, seconds = ours(name, range(1, 2 * seeds + 1))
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


def ridges():
    """Curves whose data leave their shape open. Each run has its own data and chains."""
    known, rows = runpy.run_path(HERE.parent / "tests" / "ridges.py"), []

    def one(case, count, seed):
        name, x, y = known["simulated"](case, count, seed)
        seconds, fit = timed(zoo.get(name).fit, x=x, y=y, seed=seed)
        if fit.diagnostics.problem:
            return np.nan, np.nan, seconds
        return fit.evidence().log_z - known["log_evidence"](name, x, y, fit.priors), fit.evidence().se, seconds

    for case in known["CASES"]:
        for count in (24, 600):
            errors, se, seconds = np.array([one(case, count, seed) for seed in range(101, 141)]).T
            rows.append(
                {
                    "case": case,
                    "n": count,
                    "refused": int(np.isnan(errors).sum()),
                    "RMSE": np.sqrt(np.nanmean(errors**2)),
                    "within two errors": int((abs(errors) < 2 * se).sum()),
                    "most errors off": np.nanmax(abs(errors) / se),
                    "median s": np.median(seconds),
                }
            )
    show("Ridges, 40 runs each", rows)


def turtles():
    if r := rscript():
        data, model = json.loads(run(r, HERE / "peer.R", "turtles")), HERE / "stan" / "turtles.stan"
        fits = [Model.from_file(model, name=f"H{on}").fit(data | {"clutches": on}, seed=1) for on in (0, 1)]
        log_bf, se = compare(fits).log_bayes_factor("H0", "H1")
        show("Turtles", [{"BF01": f"{np.exp(log_bf):.4f}", "error": np.exp(log_bf) * se, "published": "1.273"}])


PARTS = {part.__name__: part for part in (evidence, coverage, ridges, turtles)}
