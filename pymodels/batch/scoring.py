"""The work that a screen does for one level: each model's evidence, and a check of the best model's fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pymodels.analysis import comparing, fitting, ranking
from pymodels.analysis.scores import evidence as evidence_of
from pymodels.base.arrays import generator
from pymodels.base.errors import ModelError, PymodelsError, ToolchainError
from pymodels.data.observations import Observations
from pymodels.engine import build, jobs
from pymodels.evidence.bridge import Effort
from pymodels.inference import posterior, residuals
from pymodels.models import preparing
from pymodels.models.declaration import Declaration
from pymodels.models.options import Options
from pymodels.models.problem import Problem

_TARGET_SE = 3e-3
LOO_COLUMNS = ("elpd_loo", "elpd_loo_se", "elpd_waic", "elpd_waic_se", "max_pareto_k")

type Scores = dict[str, dict[str, Any]]
"""By the model's name, the cells of its row. The best model's also has `fit_p_value` and `fault`."""


@dataclass(frozen=True)
class Task:
    place: int
    key: str
    models: list[Declaration]
    observations: Observations
    options: Options
    loo: bool


def _score(problem: Problem, task: Task) -> dict[str, Any]:
    settings = task.options.settings
    if problem.is_normalised and not task.loo:
        build.build(problem.program)
        with jobs.job(settings.timeout), np.errstate(all="ignore"):
            effort = Effort(settings.target_se or _TARGET_SE, 2**16)
            if direct := posterior.integrate_directly(problem, generator(settings.seed, problem.model.name), effort):
                return {"log_evidence": direct.log_value, "log_evidence_se": direct.se, "method": "sobol", "note": ""}
    fit = fitting.run(problem, settings)
    evidence, extra = evidence_of(fit), {}
    note = " ".join(filter(None, [evidence.note, *(note for note in fit.record.notes if note != problem.note)]))
    if task.loo:
        row = ranking.table(comparing.together([fit])).iloc[0]
        extra, note = {column: float(row[column]) for column in LOO_COLUMNS}, row.note
    return {"log_evidence": evidence.log_z, "log_evidence_se": evidence.se, "method": "bridge", **extra, "note": note}


def _check(problem: Problem, task: Task) -> dict[str, Any]:
    """Nothing if the fit cannot be checked, which leaves the evidences as good as they were."""
    try:
        with jobs.job(task.options.settings.timeout):
            check = residuals.quick_check(problem, task.options.settings.seed)
    except (PymodelsError, np.linalg.LinAlgError):
        return {}
    return {} if check is None else {"fit_p_value": check.p_value, "fault": check.fault}


def run(task: Task) -> tuple[int, str, Scores]:
    """The key is empty if a model crashed or timed out, which another try may mend."""
    scores: Scores = {}
    problems, key = {}, task.key
    with jobs.job():
        for model in task.models:
            try:
                options = replace(task.options, priors=preparing.priors_of(model, task.models, task.options))
                problem = preparing.prepare([model], task.observations, options)[0]
                scores[model.name] = _score(problem, task)
                problems[model.name] = problem
            except ToolchainError:
                raise
            except (PymodelsError, np.linalg.LinAlgError) as error:
                scores[model.name] = {"note": f"No evidence. {error}"}
                key = "" if isinstance(error, ModelError) else key
        if problems:
            best = max(problems, key=lambda name: scores[name]["log_evidence"])
            scores[best] |= _check(problems[best], task)
    return task.place, key, scores
