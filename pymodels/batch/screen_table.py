"""From the scores of a screen's levels to its table: which levels are discoveries, and which no model fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymodels.analysis import effects, ranking
from pymodels.base.arrays import Floats
from pymodels.batch import discovery, estimating, significance
from pymodels.batch.scoring import LOO_COLUMNS, Scores
from pymodels.batch.significance import Summary
from pymodels.models.declaration import SIDES, Declaration

_MISFIT_RATE = 0.05  # the share of marked levels that may be marked by chance


@dataclass(frozen=True)
class Rules:
    """How to decide that a level is a discovery. The arrays have a value for each model."""

    models: list[Declaration]
    named: bool  # by the user
    is_null: np.ndarray
    log_odds: Floats | None  # None unless the user gave them
    fdr: float
    reuse: int  # how many levels each observation is part of
    has_test: bool = True  # False for data that the moderated tests would misread


def _question(rules: Rules) -> significance.Question | None:
    """None unless the null says that there is no effect, another model says that there is, and all are the zoo's."""
    with_effect = [model for model in rules.models if model.has_effect]
    unknown = any(model.has_effect is None for model in rules.models)
    null_has_effect = any(np.array([model.has_effect for model in rules.models])[rules.is_null])
    if unknown or not with_effect or null_has_effect or not rules.has_test:
        return None
    sides = {next((side for side in SIDES if side in model.options), None) for model in with_effect}
    return significance.Question(
        side=sides.pop() if len(sides) == 1 else None,
        logarithms=all(model.noise.is_logged for model in rules.models),
        counts=with_effect[0].family == "counts" or with_effect[0].noise.is_discrete,
        reuse=rules.reuse,
    )


def _rates(rules: Rules, levels: Sequence[Summary | None], log_z: Floats) -> discovery.Rates:
    if rules.log_odds is not None:
        return discovery.from_prior_odds(log_z, rules.is_null, rules.log_odds)
    question, with_effect = _question(rules), [bool(model.has_effect) for model in rules.models]
    if question is None or (rules.named and np.isnan(log_z[:, with_effect]).all()):  # the data cannot show that effect
        return discovery.from_bayes_factors(log_z, rules.is_null)
    # A level that no model can take, such as fractions for count models, is not the kind of data that was asked about.
    refused = np.isnan(log_z).all(axis=1) & rules.named
    levels = [None if is_refused else level for level, is_refused in zip(levels, refused, strict=True)]
    # The tests would take a limit for a value. The few levels that have one must not cost the rest their power.
    is_censored = np.array([level is not None and not level.is_plain for level in levels])
    plain = [None if has_limits else level for level, has_limits in zip(levels, is_censored, strict=True)]
    (p, tests), cautious = significance.p_values(plain, question), discovery.from_bayes_factors(log_z, rules.is_null)
    p, tests = np.where(is_censored, cautious.p_value, p), np.where(is_censored, cautious.test, tests)
    # Pairs share their groups, and so depend on each other too much for their share of nulls to be estimated.
    return discovery.from_p_values(p, tests, adaptive=rules.reuse == 1)


def _effect_log_bf(log_z: Floats, se: Floats, log_odds: Floats, models: list[Declaration]) -> float:
    """Over the zoo's models that have an evidence for this level."""
    is_by_condition = all(model.differ is not None for model in models)  # the effect is then that of the conditions
    sides = [bool(model.differ) if is_by_condition else model.has_effect for model in models]
    used = np.isfinite(log_z) & [side is not None for side in sides]
    has_effect = np.array(list(map(bool, sides)))[used]
    if has_effect.all() or not has_effect.any():
        return np.nan
    return effects.average(log_z[used], se[used], log_odds[used], has_effect)[0]


def _misfits(found: pd.DataFrame, count: int) -> tuple[Floats, np.ndarray]:
    """Each level's p-value from the check of its best model, and whether that is more than chance among so many."""
    p = np.fmin.reduce(found.fit_p_value.to_numpy(float).reshape(count, -1), axis=1)
    return p, discovery.from_p_values(p, "", adaptive=False).q_value <= _MISFIT_RATE


def build(
    index: pd.DataFrame, levels: Sequence[Summary | None], scores: Sequence[Scores], rules: Rules, loo: bool
) -> pd.DataFrame:
    """`index` has the labels of each level."""
    names, count = [model.name for model in rules.models], len(levels)
    unsuited = {"note": "Not compared: it does not suit this level's data."}
    evidences, others = ["log_evidence", "log_evidence_se"], [*(LOO_COLUMNS if loo else ()), "method", "note"]
    rows = [level.get(name, unsuited) for level in scores for name in names]
    found = pd.DataFrame(rows)
    found = found.reindex(columns=[*evidences, *others, "fit_p_value", "fault"])
    log_z, se = (found[column].to_numpy(float).reshape(count, -1) for column in evidences)
    log_odds = np.zeros(len(names)) if rules.log_odds is None else rules.log_odds

    weighed = [ranking.weigh(*pair, log_odds) for pair in zip(log_z, se, strict=True)]
    columns: dict[str, Any] = {column: np.concatenate([row[column] for row in weighed]) for column in weighed[0]}
    rates, (fit_p_value, misfit) = _rates(rules, levels, log_z), _misfits(found, count)
    of_levels: dict[str, Any] = {
        "effect_log_bf": [_effect_log_bf(*pair, log_odds, rules.models) for pair in zip(log_z, se, strict=True)],
        "test": np.where(np.isnan(rates.q_value), "", rates.test),
        "p_value": rates.p_value,
        "null_probability": rates.null_probability,
        "q_value": rates.q_value,
        "discovery": rates.q_value <= rules.fdr,
        "fit_p_value": fit_p_value,
        "misfit": misfit,
        "n": [0 if level is None else level.size for level in levels],
        "left_out": [0 if level is None else level.left_out for level in levels],
    }
    columns |= {name: np.repeat(values, len(names)) for name, values in of_levels.items()}
    for row in np.flatnonzero(columns["misfit"] & found.fit_p_value.notna()):
        remark = f"None of the models fits this level. Under this one, the best, {found.fault[row]}."
        found.loc[row, "note"] = f"{remark} {found.note[row]}".strip()

    best = pd.Series([row.get("best", False) for row in rows], name="best")
    table = pd.concat([found[evidences], pd.DataFrame(columns), found[others], best, estimating.columns(rows)], axis=1)
    index = index.rename(columns=lambda name: f"{name}_level" if name in [*table, "model"] else name)
    index = index.loc[index.index.repeat(len(names))].reset_index(drop=True).assign(model=names * count)
    return pd.concat([index, table], axis=1)
