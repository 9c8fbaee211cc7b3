"""Programs that others wrote, against what is known of them. A folder holds NAME.stan, NAME.json and expected.json."""

import argparse
import json
from collections.abc import Collection
from pathlib import Path

import numpy as np
from common import show

from pymodels.analysis import fitting, scores
from pymodels.base.arrays import generator
from pymodels.base.errors import ModelError, Refusal
from pymodels.engine import build, jobs
from pymodels.inference import normalising
from pymodels.models import preparing
from pymodels.models.options import Options

REFERENCED = "referenced"  # in place of names: all that have a reference evidence
ROUNDING = 2e-5  # of the expected values


def judged(value, se, expected, expected_se=0.0):
    verdict = "right" if abs(value - expected) <= 4 * np.hypot(se, expected_se) + ROUNDING else "WRONG"
    return f"{verdict}: {value:.5f} ± {se:.1g}"


def attempt(measure, *arguments):
    try:
        with np.errstate(all="ignore"):
            return measure(*arguments)
    except (Refusal, ModelError) as error:
        return f"refused: {str(error).splitlines()[0][:110]}"


def starts(problem):
    """Moderate points where the density is finite, found with no chains."""
    points, _ = problem.finite_candidates(generator(0, "benchmark"))
    return points[np.argsort(abs(points).max(axis=1))[: max(8, len(points) // 2)]]


def prior(problem, expected, timeout):
    try:
        if obstacle := problem.obstacle():
            raise obstacle
        build.build(problem.program)
        with jobs.job(timeout):
            normalising.check_proper(problem)
            mass = normalising.measure_mass(problem, starts(problem), normalising.effort_for(problem, None)).integral
    except Refusal as refusal:
        if named := [name for name in expected.get("improper", ()) if f"'{name}'" in str(refusal)]:
            return f"right: improper in {', '.join(named)}"
        raise
    if "improper" in expected:
        return "WRONG: an improper prior was accepted"
    return judged(mass.log_value, mass.se, expected["log_prior_mass"])


def log_lik(problem):
    """Its sum is held against the whole density less the prior."""
    if not (problem.likelihood and problem.likelihood.pointwise):
        return "not derived"
    points = starts(problem)[:8]
    total = problem.density(points) - problem.prior_only()(points) + problem.correction
    is_right = np.allclose(problem.log_lik(points).sum(axis=1), total, rtol=1e-8, atol=1e-5)
    return f"{'right' if is_right else 'WRONG'}: {problem.size} terms"


def evidence(problem, expected, options):
    found = scores.evidence(fitting.run(problem, options.settings))
    if "log_evidence" not in expected:
        return f"no reference: {found.log_z:.5f} ± {found.se:.1g}"
    return judged(found.log_z, found.se, expected["log_evidence"], expected["reference_se"])


def main(folder, evidence_of: Collection[str] = (), only: Collection[str] = (), timeout=60.0):
    """Only the programs in `evidence_of` are sampled. `timeout` is in seconds, for each part of each program."""
    folder, options, rows = Path(folder), Options.of({"timeout": timeout}), []
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        if only and name not in only:
            continue
        models = preparing.resolve([folder / f"{name}.stan"], options)
        (problem,) = preparing.prepare(models, folder / f"{name}.json", options)
        row = {"program": name, "prior": attempt(prior, problem, expected, timeout), "log_lik": "", "evidence": ""}
        if expected["pointwise"]:
            row["log_lik"] = attempt(log_lik, problem)
        if name in evidence_of or (REFERENCED in evidence_of and "log_evidence" in expected):
            row["evidence"] = attempt(evidence, problem, expected, options)
        rows.append(row)
    show("Programs that others wrote", rows)
    for part in ("prior", "log_lik", "evidence"):
        verdicts = [row[part].partition(":")[0] for row in rows if row[part]]
        print(f"\n{part}: {verdicts.count('right')} of {len(verdicts)} right, {verdicts.count('WRONG')} wrong")
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--evidence", nargs="+", default=(), metavar="NAME", help=f"or '{REFERENCED}'")
    parser.add_argument("--only", nargs="+", default=(), metavar="NAME")
    parser.add_argument("--timeout", type=float, default=60.0)
    given = parser.parse_args()
    main(given.folder, given.evidence, given.only, given.timeout)
