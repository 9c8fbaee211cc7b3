"""Simulation-based calibration (Talts et al. 2018), of the parameters and of the model probabilities."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pymodels.analysis import fitting, scores
from pymodels.base import progress
from pymodels.base.arrays import Floats, derive_seed, generator, spread
from pymodels.base.errors import InputError, PymodelsError, Refusal, ToolchainError
from pymodels.batch import pool
from pymodels.engine import jobs
from pymodels.inference import variables
from pymodels.models.options import Settings
from pymodels.models.problem import Problem

LEVEL = 0.01  # a calibrated set of models fails this often
ALL = "all models"
_MOST_FAILED = 0.1
_MOST_PARAMETERS = 30
_MOST_TRIES = 10  # for each simulation that is wanted


@dataclass(frozen=True)
class Ranks:
    """`ranks[model][quantity]` are the true values' places among the posterior draws, which should be uniform.

    With several models, `probabilities` has each simulation's posterior model probabilities and its true model.
    """

    ranks: dict[str, dict[str, Floats]]
    probabilities: pd.DataFrame
    failures: list[str]  # why each fit that gave no result failed
    simulations: int
    seed: int
    redrawn: int = 0  # further data sets that lay outside a model's support

    @cached_property
    def table(self) -> pd.DataFrame:
        """ArviZ's test of uniformity for each quantity."""
        from arviz_stats.base import array_stats

        rows = [
            (model, quantity, len(ranks), float(array_stats.uniformity_test(ranks, method="pot_c")[0]))
            for model, quantities in self.ranks.items()
            for quantity, ranks in quantities.items()
        ]
        return pd.DataFrame(rows, columns=["model", "quantity", "simulations", "p_value"])

    @property
    def p_value(self) -> float:
        """Of all the tests together, by Bonferroni's correction."""
        return min(1.0, float(self.table.p_value.min()) * len(self.table))

    @property
    def passed(self) -> bool:
        return self.p_value > LEVEL and len(self.failures) <= _MOST_FAILED * self.simulations

    @property
    def verdict(self) -> str:
        worst = self.table.loc[self.table.p_value.idxmin()]
        failed = f" {len(self.failures)} of {self.simulations} simulations gave no result."
        failed = failed + f" Most often: {Counter(self.failures).most_common(1)[0][0]}" if self.failures else ""
        if self.redrawn:
            failed += f" {self.redrawn} data sets lay outside a model's support and were drawn again."
        if self.p_value <= LEVEL:
            return f"Not calibrated (p = {self.p_value:.2g}): the worst is {worst.quantity} in {worst.model}.{failed}"
        lead = "No sign of miscalibration" if self.passed else "Too many fits failed to judge"
        return f"{lead} (p = {self.p_value:.2g}).{failed}"

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False, float_format='{:.3g}'.format)}\n\n{self.verdict} Seed {self.seed}."


@dataclass(frozen=True)
class _Task:
    place: int  # among all tries
    problems: list[Problem]  # with the simulated y
    true_model: int
    truth: Floats
    settings: Settings


def _simulate(problems: list[Problem], truths: list[Floats], settings: Settings) -> Iterator[_Task]:
    """Data from each model in turn, except those that some model cannot take.

    Choosing by the data alone leaves every posterior as it is. A model forfeits its turn, which does the same for the
    model probabilities.
    """
    cause = ""
    for place in range(len(truths[0])):
        true_model, seed = place % len(problems), derive_seed(settings.seed, place) | 1
        truth = truths[true_model][place]
        y = problems[true_model].simulate(truth, seed)
        try:
            if not np.isfinite(y).all():
                raise InputError("The simulated y is not finite.")
            simulated = [problem.with_y(y, seed) for problem in problems]
        except InputError as error:
            cause = str(error)
            continue
        if problems[true_model].follows_y:
            truth = simulated[true_model].locate(problems[true_model], truth[None])[0]
        yield _Task(place, simulated, true_model, truth, replace(settings, seed=seed))
    raise Refusal(f"Nearly all data simulated from these priors lie outside a model's support. In one case: {cause}")


def _ranks(problem: Problem, draws: Floats, truth: Floats, rng: np.random.Generator) -> dict[str, float]:
    points = np.vstack([truth, draws[spread(len(draws), len(draws) // 5)]])
    own = problem.prior_coordinates
    named = variables.parameter_columns(problem) if own is None else {problem.density.names[k]: k for k in own}
    columns = dict(list(named.items())[:_MOST_PARAMETERS])
    quantities = dict(zip(columns, problem.density.values(points, np.array(list(columns.values()))).T, strict=True))
    # The parameters' ranks alone would pass a posterior that ignores the data (Modrák et al. 2023).
    if problem.size and own is None:
        quantities["log likelihood"] = problem.log_lik(points).sum(axis=1)
    return {name: ((values[1:] < values[0]).sum() + rng.random()) / len(points) for name, values in quantities.items()}


def _run(task: _Task) -> tuple[int, int, dict[str, float] | str, Floats]:
    settings = task.settings
    try:
        with jobs.job():
            fits = [fitting.run(problem, settings) for problem in task.problems]
            own = fits[task.true_model]
            if not fitting.sampled(own).diagnostics.converged:
                raise Refusal("The chains did not converge.")
            log_z = np.array([scores.evidence(fit).log_z if len(fits) > 1 else 0 for fit in fits])
            return (
                task.place,
                task.true_model,
                _ranks(own.problem, fitting.points(own), task.truth, generator(settings.seed)),
                log_z,
            )
    except ToolchainError:
        raise
    except PymodelsError as error:
        return task.place, task.true_model, str(error), np.zeros(0)


def run(problems: list[Problem], settings: Settings, simulations: int, client: Any, workers: int | None) -> Ranks:
    names, seed = [problem.model.name for problem in problems], settings.seed
    if len({problem.given and problem.given.fingerprint for problem in problems}) > 1:
        raise InputError("The models must describe the same observations.")

    with jobs.job(), np.errstate(all="ignore"):
        fitting.compile_all(problems)
        tries = _MOST_TRIES * simulations
        truths = [
            problem.candidates(generator(seed, name), tries)
            if problem.draws_from_prior
            else scores.prior_points(fitting.run(problem, settings), tries, seed)
            for name, problem in zip(names, problems, strict=True)
        ]
        tasks = islice(_simulate(problems, truths, settings), simulations)
        with closing(pool.as_finished(_run, tasks, simulations, client, workers)) as finished:
            outcomes = sorted(progress.counted(finished, simulations, " simulations"), key=lambda outcome: outcome[0])

    ranks: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    failures, rows, rng = [], [], generator(seed, "models")
    for _, true_model, found, log_z in outcomes:
        if isinstance(found, str):
            failures.append(found)
            continue
        probability = special.softmax(log_z)
        rows.append([*probability, names[true_model]])
        for quantity, rank in found.items():
            ranks[names[true_model]][quantity].append(rank)
        if len(names) > 1:  # the true model is a discrete parameter, ranked in a fixed order and by its probability
            ranks[ALL]["which model"].append(probability[:true_model].sum() + rng.random() * probability[true_model])
            likelier = probability > probability[true_model]
            tied = probability == probability[true_model]
            ranks[ALL]["its probability"].append(probability[likelier].sum() + rng.random() * probability[tied].sum())
    if not rows:
        raise Refusal(f"No simulation could be fitted. {failures[0]}")
    arrays = {
        model: {quantity: np.array(values) for quantity, values in ranks[model].items()}
        for model in [*names, ALL]
        if model in ranks
    }
    probabilities, redrawn = pd.DataFrame(rows, columns=[*names, "true model"]), outcomes[-1][0] + 1 - simulations
    return Ranks(arrays, probabilities, failures, simulations, seed, redrawn)
