"""Programs that others wrote, against what is known of them. A folder holds NAME.stan, NAME.json and expected.json."""

import argparse
import json
import logging
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path
from unittest import mock

import cmdstanpy
import numpy as np
from arviz_stats.base import array_stats
from common import HERE, rscript, run, show, timed

from pymodels.analysis import estimates, fitting, scores
from pymodels.base.arrays import generator
from pymodels.base.errors import ModelError, Refusal
from pymodels.engine import build, jobs
from pymodels.inference import normalising
from pymodels.models import preparing
from pymodels.models.options import Options

REFERENCED = "referenced"  # in place of names: all that have a reference evidence
ALL = "all"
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


def prepared(folder, name, options):
    models = preparing.resolve([folder / f"{name}.stan"], options)
    (problem,) = preparing.prepare(models, folder / f"{name}.json", options)
    return problem


def sampled(problem, options):
    """The fit, the seconds of its sampling, and those that its prior's mass took meanwhile. Compiling is left out."""
    fit, measure, of_prior = fitting.start(problem, options.settings), normalising.measure_prior, []
    if fit.obstacle:
        raise fit.obstacle
    fitting.compile_all([problem])

    def measure_timed(*arguments):
        seconds, mass = timed(measure, *arguments)
        of_prior.append(seconds)
        return mass

    with mock.patch.object(normalising, "measure_prior", measure_timed):
        seconds, _ = timed(fitting.sampled, fit)
    return fit, seconds - sum(of_prior), sum(of_prior)


def least_ess(variables):
    """The bulk effective sample size of the worst entry that varies. Each variable starts with chain and draw."""
    series = np.concatenate([values.reshape(*values.shape[:2], -1) for values in variables], axis=2).transpose(2, 0, 1)
    return float(array_stats.ess(series[np.ptp(series, axis=(1, 2)) > 0]).min())


def against_plain(fit, seconds, data):
    """cmdstanpy with its defaults, on the unchanged file and with the same compiler."""
    cmdstanpy.utils.get_logger().setLevel(logging.ERROR)
    model, settings = cmdstanpy.CmdStanModel(exe_file=build.build(fit.problem.source).sampler), fit.record.settings
    try:
        theirs, plain = timed(model.sample, data, seed=settings.seed, show_progress=False, timeout=settings.timeout)
    except RuntimeError, TimeoutError:
        return {"plain s": "failed"}
    ours = {one.name: one.values for one in estimates.variables(fit) if one.is_parameter}
    ess = least_ess(ours.values())
    plain_ess = least_ess(
        [plain.stan_variable(name).reshape(plain.chains, plain.num_draws_sampling, -1) for name in ours]
    )
    ratio = (seconds / ess) / (theirs / plain_ess)
    return {"ESS": ess, "plain s": theirs, "plain ESS": plain_ess, "time a draw / plain": ratio}


def verdict(fit, expected):
    found = scores.evidence(fit)
    if "log_evidence" not in expected:
        return f"no reference: {found.log_z:.5f} ± {found.se:.1g}"
    return judged(found.log_z, found.se, expected["log_evidence"], expected["reference_se"])


def evidence(problem, expected, options, plain_data=None):
    """The columns of a sampled program. With `plain_data`, cmdstanpy samples it too."""
    if isinstance(outcome := attempt(sampled, problem, options), str):
        return {"evidence": outcome}
    fit, sampling, of_prior = outcome
    seconds, said = timed(attempt, verdict, fit, expected)
    columns = {"evidence": said, "sampling s": sampling, "evidence s": seconds + of_prior}
    return columns | (against_plain(fit, sampling, plain_data) if plain_data else {})


def as_declared(fit):
    """The unconstrained draws as the unchanged file has them. Uncentring moves the parameters, and their order too."""
    spans = fit.problem.stated.density.layout.free
    columns = [column for name in fit.problem.declared_order for column in spans.get(name, ())]
    return fit.problem.to_stated(fitting.points(fit))[:, columns]


def warp_iii(folder, name, files):
    """R's estimates from these draws, and its seconds. They lack the constants, so only their sd is judged."""
    said = run(rscript(), HERE / "peer.R", "draws", folder / f"{name}.stan", folder / f"{name}.json", *files)
    return np.genfromtxt([line for line in said.splitlines() if line.startswith("result")], usecols=(1, 2), ndmin=2).T


def over_seeds(folder, name, expected, seeds, timeout, warp):
    """How often the reference lies within two errors, its own included. R gets the draws of the first `warp` seeds."""

    def miss(seed):
        options = Options.of({"timeout": timeout, "seed": seed})
        fit, _, of_prior = sampled(prepared(folder, name, options), options)
        seconds, found = timed(scores.evidence, fit)
        if seed <= warp:
            np.savetxt(Path(scratch, f"{seed}.csv"), as_declared(fit), delimiter=",")
        return found.log_z - expected["log_evidence"], np.hypot(found.se, expected["reference_se"]), seconds + of_prior

    with tempfile.TemporaryDirectory() as scratch:
        outcomes = []
        for seed in range(1, seeds + 1):
            outcomes.append(attempt(miss, seed))
            print(name, seed, outcomes[-1], file=sys.stderr, flush=True)
        misses, errors, seconds = np.reshape([one for one in outcomes if not isinstance(one, str)], (-1, 3)).T
        row = {"program": name, "answered": len(misses), "within two errors": int((abs(misses) <= 2 * errors).sum())}
        row |= {"bias": misses.mean(), "RMSE": np.mean(misses**2) ** 0.5, "median error": np.median(errors)}
        if warp:
            estimates, theirs = warp_iii(folder, name, Path(scratch).iterdir())
            sd, failed = np.nanstd(estimates, ddof=1), int(np.isnan(estimates).sum())
            row |= {"Warp-III failed": failed, "Warp-III's sd": sd, "error ratio": sd / row["RMSE"]}
            print(name, "Warp-III:", estimates, file=sys.stderr)
            row |= {"time ratio": np.median(theirs) / np.median(seconds)}
    return row


def coverage(folder, programs, seeds, timeout, warp):
    rows = [over_seeds(folder, name, expected, seeds, timeout, warp) for name, expected in programs.items()]
    show(f"Coverage over {seeds} seeds", rows)
    covered, answered = (sum(row[column] for row in rows) for column in ("within two errors", "answered"))
    print(f"\n{covered} of {answered} within two errors; {seeds * len(rows) - answered} refused")
    return rows


def main(
    folder,
    evidence_of: Collection[str] = (),
    only: Collection[str] = (),
    timeout=60.0,
    plain=False,
    seeds=0,
    warp=0,
):
    """Only the programs in `evidence_of` are sampled. `timeout` is in seconds, for each part of each program."""
    folder, options, rows = Path(folder), Options.of({"timeout": timeout}), []
    programs = json.loads((folder / "expected.json").read_text())
    programs = {name: expected for name, expected in programs.items() if not only or name in only}
    if seeds:
        referenced = {name: expected for name, expected in programs.items() if "log_evidence" in expected}
        return coverage(folder, referenced, seeds, timeout, warp)
    for name, expected in programs.items():
        problem = prepared(folder, name, options)
        row = {"program": name, "prior": attempt(prior, problem, expected, timeout), "log_lik": "", "evidence": ""}
        if expected["pointwise"]:
            row["log_lik"] = attempt(log_lik, problem)
        if {name, ALL} & set(evidence_of) or (REFERENCED in evidence_of and "log_evidence" in expected):
            row |= evidence(problem, expected, options, str(folder / f"{name}.json") if plain else None)
        rows.append(row)
    columns = dict.fromkeys((column for row in rows for column in row), "")
    show("Programs that others wrote", [columns | row for row in rows])
    for part in ("prior", "log_lik", "evidence"):
        verdicts = [row[part].partition(":")[0] for row in rows if row[part]]
        print(f"\n{part}: {verdicts.count('right')} of {len(verdicts)} right, {verdicts.count('WRONG')} wrong")
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--evidence", nargs="+", default=(), metavar="NAME", help=f"or '{REFERENCED}' or '{ALL}'")
    parser.add_argument("--only", nargs="+", default=(), metavar="NAME")
    parser.add_argument("--timeout", type=float, default=60.0)
    parser.add_argument("--plain", action="store_true", help="also time plain cmdstanpy on those that are sampled")
    parser.add_argument("--seeds", type=int, default=0, metavar="N", help="only the coverage of those with a reference")
    parser.add_argument(
        "--warp", type=int, default=0, metavar="N", help="of those seeds, whose draws R's Warp-III gets"
    )
    given = parser.parse_args()
    main(given.folder, given.evidence, given.only, given.timeout, given.plain, given.seeds, given.warp)
