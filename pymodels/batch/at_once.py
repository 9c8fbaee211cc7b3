"""The scores of many levels at once, where the models are the JZS ones with normal noise. A level that this way cannot
vouch for gets none, and is left to scoring.py."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pymodels.analysis import differences
from pymodels.base.errors import InputError
from pymodels.batch import estimating, scoring
from pymodels.batch.scoring import Scores, Task
from pymodels.engine import jobs
from pymodels.inference import gridded, group_check
from pymodels.inference.gridded import Solution
from pymodels.models import preparing
from pymodels.models.declaration import Declaration
from pymodels.models.options import Options
from pymodels.models.priors import Prior
from pymodels.models.zoo import cells, integrated
from pymodels.models.zoo.binding import scaled_priors
from pymodels.models.zoo.integrated import Grid
from pymodels.models.zoo.template import parameters

LEVELS = 500  # in one task: enough to share the cost of the grids and the replicates, and about a second of work
WORTH_PROCESSES = 4  # such tasks


def suits(models: Sequence[Declaration], groups: int, options: Options) -> bool:
    """`groups` is 0 for one sample."""
    return (
        options.settings.sampler == "auto"
        and groups <= integrated.MOST_GROUPS
        and len({model.family for model in models}) == 1
        and all(integrated.stands_for(model) and (groups or model.family != "groups") for model in models)
    )


@dataclass(frozen=True)
class _Level:
    task: Task
    priors: Mapping[str, Prior]
    cells: cells.Cells

    def grid(self, model: Declaration) -> Grid:
        delta, spread = (
            self.priors[name].arguments[1] if name in parameters(model) else 0 for name in ("delta", "spread")
        )
        return Grid(tuple(map(int, self.cells.size)), delta, spread)


@lru_cache
def _widest(models: tuple[Declaration, ...]) -> Declaration:
    """A model with the parameters of all these. It has their priors, and asks of the data all that they do."""
    widest = max(models, key=lambda model: (bool(model.has_effect), len(parameters(model))))
    lacks_spread = any("unequal" in model.options for model in models) and "unequal" not in widest.options
    return widest.with_options("unequal") if lacks_spread else widest


def _prepared(tasks: Sequence[Task]) -> Iterable[_Level]:
    given = preparing.given_priors(list({model for task in tasks for model in task.models}), tasks[0].options)
    for task in tasks:
        with suppress(InputError):  # each model will then say for itself what it has against the data
            data, model = task.observations, _widest(tuple(task.models))
            priors = scaled_priors(model, data, given)[0]
            if integrated.takes(priors):
                yield _Level(task, priors, cells.pooled(data.codes, data.y))


def _cells(levels: Sequence[_Level]) -> gridded.Cells:
    means, squares = (np.array([getattr(level.cells, name) for level in levels]) for name in ("mean", "squares"))
    sigma_bounds = np.array([level.priors["sigma"].arguments for level in levels])
    if "mu" not in levels[0].priors:
        origins = np.array([[level.task.observations.null_value] for level in levels])
        return gridded.Cells(np.hstack([means - origins, squares]), sigma_bounds, None)
    mu_bounds = np.array([level.priors["mu"].arguments for level in levels])
    return gridded.Cells(np.hstack([means - means[:, :1], squares]), sigma_bounds, mu_bounds - means[:, :1])


def _grouped[T, K: Hashable](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _solutions(levels: Sequence[_Level], target_se: float) -> dict[int, dict[str, Solution]]:
    """By each level's place, and then by model."""
    found: dict[int, dict[str, Solution]] = defaultdict(dict)
    fits = ((level, model) for level in levels for model in level.task.models)
    for grid, alike in _grouped(fits, lambda fit: fit[0].grid(fit[1])).items():
        solved = gridded.solve(grid, _cells([level for level, _ in alike]), target_se, estimating.PROBABILITIES)
        for row, solution in solved.items():
            level, model = alike[row]
            found[level.task.place][model.name] = solution
    return found


def _scores(task: Task, solved: Mapping[str, Solution]) -> tuple[Scores, group_check.Freedom]:
    """All but the check, and what the best model fits."""
    scores: Scores = {
        name: {"log_evidence": one.log_z, "log_evidence_se": one.se, "method": "quadrature", "note": ""}
        for name, one in solved.items()
    }
    ranked = sorted(task.models, key=lambda model: -solved[model.name].log_z)
    scores[ranked[0].name]["best"] = True
    for model in [model for model in ranked if model.has_effect][:1]:
        names = differences.names(differences.labels_of(task.observations))
        scores[model.name] |= estimating.of_differences(names, solved[model.name].quantiles)
    best = ranked[0]
    weighing_sds = solved[best.name].relative_sds if best.family == "groups" and not best.has_effect else ()
    return scores, group_check.Freedom(bool(best.has_effect), "unequal" in best.options, weighing_sds)


def _run(tasks: Sequence[Task]) -> Iterable[tuple[int, str, Scores]]:
    settings, levels = tasks[0].options.settings, list(_prepared(tasks))
    solved = _solutions(levels, settings.target_se or scoring.TARGET_SE)
    whole = [level for level in levels if len(solved[level.task.place]) == len(level.task.models)]
    scored = [(level, *_scores(level.task, solved[level.task.place])) for level in whole]
    for (_, freedom), alike in _grouped(scored, lambda one: (tuple(one[0].cells.size), one[2])).items():
        with np.errstate(all="ignore"):
            checks = group_check.check_all([level.task.observations for level, _, _ in alike], freedom, settings.seed)
        for (level, scores, _), check in zip(alike, checks, strict=True):
            if not np.isnan(check.p_value):
                best = next(cells for cells in scores.values() if "best" in cells)
                best |= {"fit_p_value": check.p_value, "fault": check.fault}
            yield level.task.place, level.task.key, scores


def run(tasks: Sequence[Task]) -> list[tuple[int, str, Scores]]:
    """As scoring.run, for those of the tasks that can be done so."""
    with jobs.job():
        return list(_run(tasks))
