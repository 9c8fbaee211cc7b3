"""What a comparison answers: the effects, whether the best model fits, and all of it in sentences."""

import numpy as np
import pandas as pd

from pymodels.analysis import checks, effects, populations, ranking, scores, terms, wording
from pymodels.analysis.records import Compared, attempt, kept
from pymodels.base.errors import InputError, ModelError
from pymodels.base.names import lookup


def log_bayes_factor(compared: Compared, model: str, against: str) -> tuple[float, float]:
    names = [lookup(name, compared.log_prior_odds, "model") for name in (model, against)]
    if failed := [name for name in names if name in compared.failures]:
        raise ModelError(compared.failures[failed[0]])
    if names[0] == names[1]:
        raise InputError("Name two different models.")
    first, second = (scores.evidence(compared.fits[name]) for name in names)
    return first.log_z - second.log_z, float(np.hypot(first.se, second.se))


def _sides(compared: Compared) -> dict[str, bool]:
    """Whether each model has the effect, where that is known.

    A failed model counts too, so that no average is taken without it.
    """
    known = {name: fit.record.has_effect for name, fit in compared.fits.items()}
    sides = {name: has_effect for name, has_effect in known.items() if has_effect is not None}
    return sides | dict.fromkeys(compared.failures, True) if len(set(sides.values())) == 2 else {}


@kept("effects")
def effects_of(compared: Compared) -> pd.DataFrame:
    sides = {effects.term(compared.observations): _sides(compared)} if compared.observations else {}
    return effects.table(ranking.table(compared), compared.log_prior_odds, sides | terms.matched(compared))


def averaged(compared: Compared) -> dict[str, bool]:
    """Whether each model has the effect, if the verdict is the average over them; otherwise nothing.

    It is so for groups and pairs when several models stand on each side. Curves ask which shape, not whether.
    """
    sides, data = _sides(compared), compared.observations
    several = min(list(sides.values()).count(side) for side in (False, True)) > 1
    whole = len(sides) == len(compared.log_prior_odds) and effects_of(compared).log_bf.notna().all()
    return sides if several and whole and data and data.x is None else {}


def _contenders(compared: Compared) -> list[str]:
    """The best model, and those that the evidence cannot tell from it."""
    evidences, sides, data = ranking.table(compared).log_evidence.dropna(), _sides(compared), compared.observations
    names = list(evidences.index[evidences > evidences.max() - wording.LOG_MODERATE])
    names = [name for name in names if name in compared.detailed]
    if names and data and data.x is None and sides.get(names[0]) is False:
        # With many data, a slight difference can fail the null's check and still not pay for its prior.
        names += [name for name in evidences.index if sides.get(name)][:1]
    return names


def misfit(compared: Compared) -> str:
    """A sentence if the best model fails its check, and so does each of its contenders."""
    names, faults = _contenders(compared), []
    for name in names:
        check = attempt(checks.check, compared.fits[name])[0]
        if check is None or check.passed:
            return ""
        faults.append(check.fault)
    return wording.misfit(names[0], faults[0], len(compared.log_prior_odds)) if faults else ""


def headline(compared: Compared) -> str:
    """The answer, after any warning that it comes from models that do not fit."""
    if terms.asks_conditions(compared) and compared.observations:
        overall = effects.table(ranking.table(compared), compared.log_prior_odds, {"": terms.any_differs(compared)})
        answer = terms.of_conditions(compared.observations, effects_of(compared), overall.log_bf.max())
    elif compared.asks_terms and compared.observations:
        answer = terms.headline(compared.observations, effects_of(compared))
    elif averaged(compared) and compared.observations:
        answer = wording.effect_headline(compared.observations, effects_of(compared).log_bf.iloc[0])
    else:
        table = ranking.table(compared)
        answer = (
            f"{wording.headline(table)} {terms.confusion(compared, table) or populations.caution(compared)}".strip()
        )
    warning = misfit(compared)
    return wording.despite(warning, answer) if warning else answer


def details(compared: Compared) -> str:
    table = ranking.table(compared)
    if terms.asks_conditions(compared):
        return terms.details_of_conditions(table)
    methods = terms.details(table) if compared.asks_terms else wording.details(table, averaged(compared))
    return f"{terms.units(compared.observations)} {methods}".strip()


def verdict(compared: Compared) -> str:
    return f"{headline(compared)} {details(compared)}".strip()


def model_notes(compared: Compared) -> dict[str, str]:
    return {str(name): f"{name}: {note}" for name, note in ranking.table(compared).note.items() if note}


def general_notes(compared: Compared) -> list[str]:
    found = []
    if averaged(compared) and {"same_mean", "effect_size"} <= set(compared.fits):
        factor = wording.from_log(log_bayes_factor(compared, "effect_size", "same_mean")[0])
        found.append(f"Assuming equal spreads and normal noise, as JASP does, the Bayes factor would be {factor}.")
    if (detailed := len(compared.detailed)) < len(compared.fits):
        found.append(f"Only the best {detailed} models were sampled for LOO and WAIC. Any other is on request.")
    if compared.asks_terms and misfit(compared):
        found.append("For skew try family='lognormal', for wild values family='student_t', and for spreads :unequal.")
    if compared.observations and compared.observations.units:
        found.append("LOO and WAIC leave out one row, not a unit. For that, use fit.loo(unit=...).")
    if len(set(compared.log_prior_odds.values())) > 1:
        odds = ", ".join(f"{name} {wording.from_log(value)}" for name, value in compared.log_prior_odds.items())
        found.append(f"Prior odds: {odds}.")
    return found


def notes(compared: Compared) -> list[str]:
    return [*model_notes(compared).values(), *general_notes(compared)]
