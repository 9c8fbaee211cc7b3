"""The work that a screen does for one level: each model's evidence, and the best model's estimates and check."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pymodels.analysis import comparing, fitting, ranking
from pymodels.analysis.records import Fitted
from pymodels.analysis.scores import evidence as evidence_of
from pymodels.base.arrays import generator
from pymodels.base.errors import ModelError, PymodelsError, ToolchainError
from pymodels.batch import estimating
from pymodels.data.observations import Observations
from pymodels.engine import build, jobs
from pymodels.evidence.bridge import Effort
from pymodels.inference import posterior, residuals
from pymodels.models import preparing
from pymodels.models.declaration import Declaration
from pymodels.models.options import Options
from pymodels.models.problem import Problem

TARGET_SE = 3e-3
LOO_COLUMNS = ("elpd_loo", "elpd_loo_se", "elpd_waic", "elpd_waic_se", "max_pareto_k")

type Scores = dict[str, dict[str, Any]]
"""By the model's name, the cells of its row. The best model's also has `fit_p_value`, `fault` and estimates."""


@dataclass(frozen=True)
class Task:
    place: int
    key: str
    models: list[Declaration]
    observations: Observations
    options: Options  # of the whole screen
    seed: int  # of this level
    loo: bool


def _score(problem: Problem, task: Task) -> tuple[dict[str, Any], Fitted]:
    settings = task.options.settings
    if problem.is_normalised and not task.loo and settings.sampler == "auto":
        build.build(problem.program)
        with jobs.job(settings.timeout), np.errstate(all="ignore"):
            effort = Effort(settings.target_se or TARGET_SE, 2**16)
            if direct := posterior.weigh_directly(problem, generator(settings.seed, problem.model.name), effort):
                cells = {"log_evidence": direct.integral.log_value, "log_evidence_se": direct.integral.se}
                return cells | {"method": "sobol", "note": ""}, estimating.from_weighted(problem, settings, direct)
    fit = fitting.run(problem, settings)
    evidence, extra = evidence_of(fit), {}
    note = " ".join(filter(None, [evidence.note, *(note for note in fit.record.notes if note != problem.note)]))
    if task.loo:
        row = ranking.table(comparing.together([fit])).iloc[0]
        extra, note = {column: float(row[column]) for column in LOO_COLUMNS}, row.note
    cells = {"log_evidence": evidence.log_z, "log_evidence_se": evidence.se}
    return cells | {"method": "bridge", **extra, "note": note}, fit


def _estimated(fits: dict[str, Fitted], ranked: list[str]) -> list[str]:
    """The best model; and, for groups, the best with an effect, since a null model has no difference to give."""
    with_effect = [name for name in ranked if fits[name].record.has_effect and fits[name].record.family != "curves"]
    return list(dict.fromkeys([ranked[0], *with_effect[:1]]))


def _estimates(fit: Fitted, cells: dict[str, Any]) -> dict[str, Any]:
    try:
        return estimating.of_fit(fit)
    except (PymodelsError, np.linalg.LinAlgError) as error:
        return {"note": f"{cells['note']} No estimates. {error}".strip()}


def _check(problem: Problem, task: Task) -> dict[str, Any]:
    """Nothing if the fit cannot be checked, which leaves the evidences as good as they were."""
    try:
        with jobs.job(task.options.settings.timeout):
            check = residuals.quick_check(problem, task.options.settings.seed)
    except PymodelsError, np.linalg.LinAlgError:
        return {}
    return {} if check is None else {"fit_p_value": check.p_value, "fault": check.fault}


def run(task: Task) -> tuple[int, str, Scores]:
    """The key is empty if a model crashed or timed out, which another try may mend."""
    scores: Scores = {}
    fits, key = {}, task.key
    task = replace(task, options=replace(task.options, settings=replace(task.options.settings, seed=task.seed)))
    with jobs.job():
        for model in task.models:
            try:
                options = replace(task.options, priors=preparing.priors_of(model, task.models, task.options))
                problem = preparing.prepare([model], task.observations, options)[0]
                scores[model.name], fits[model.name] = _score(problem, task)
            except ToolchainError:
                raise
            except (PymodelsError, np.linalg.LinAlgError) as error:
                scores[model.name] = {"note": f"No evidence. {error}"}
                key = "" if isinstance(error, ModelError) else key
        if ranked := sorted(fits, key=lambda name: -scores[name]["log_evidence"]):
            scores[ranked[0]] |= {"best": True, **_check(fits[ranked[0]].problem, task)}
            for name in _estimated(fits, ranked):
                scores[name] |= _estimates(fits[name], scores[name])
    return task.place, key, scores
