"""What a comparison answers: the effects, whether the best model fits, and all of it in sentences."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pymodels.analysis import checks, curves, effects, naming, populations, ranking, scores, sizes, terms, wording
from pymodels.analysis.records import Compared, Fitted, attempt, kept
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
    return wording.misfit(naming.models(compared)[names[0]], faults[0], len(compared.log_prior_odds)) if faults else ""


def _tests_effect(compared: Compared) -> bool:
    """Whether the models on the two sides differ in the effect alone, so that their Bayes factor is about it."""
    sides = _sides(compared)
    if compared.failures or len(sides) < len(compared.fits) or not compared.observations:
        return False
    kinds: dict[bool, set[tuple[object, ...]]] = {True: set(), False: set()}
    for name, has_effect in sides.items():
        record = compared.fits[name].record
        kinds[has_effect].add(
            (record.family, record.noise, naming.has_own_spreads(record), "dispersion" in record.priors)
        )
    has_curves = any(fit.record.family == "curves" for fit in compared.fits.values())
    return kinds[True] == kinds[False] and not has_curves and bool(effects_of(compared).log_bf.notna().all())


def _side(compared: Compared) -> str:
    """ "greater" or "less" if every model with the effect has it in that direction."""
    sides = {naming.side(fit.record) for fit in compared.fits.values() if fit.record.has_effect}
    return sides.pop() if len(sides) == 1 else ""


class _Answer(NamedTuple):
    text: str
    log_bf: float | None = None  # for the effect, if the text is about one and not about which model is best


def _ranked(compared: Compared) -> str:
    table, data = ranking.table(compared), compared.observations
    is_curve = data and data.x is not None and all(fit.record.family == "curves" for fit in compared.fits.values())
    subject = f"{data.y_name} against {data.x_name}" if data and is_curve else ""
    if data and not is_curve and all(naming.zoo_name(fit.record) for fit in compared.fits.values()):
        subject = "" if data.y_name == "value" else data.y_name
    ranked = wording.headline(table, naming.models(compared), subject)
    return f"{ranked} {terms.confusion(compared, table) or populations.caution(compared)}".strip()


def _answer(compared: Compared) -> _Answer:
    data, table, found = compared.observations, ranking.table(compared), effects_of(compared)
    if data is None:
        return _Answer(_ranked(compared))
    if terms.asks_conditions(compared):
        overall = effects.table(table, compared.log_prior_odds, {"": terms.any_differs(compared)}).log_bf.max()
        return _Answer(terms.of_conditions(list(compared.fits.values())[-1].record, data, found, overall), overall)
    are_formulas = all(fit.record.terms is not None for fit in compared.fits.values())
    if compared.asks_terms or (are_formulas and len(table) == 2 and found.log_bf.count()):
        return _Answer(terms.headline(data, found), found.log_bf.max())
    if averaged(compared) or _tests_effect(compared):
        text = wording.effect_headline(data, found.log_bf.iloc[0], _side(compared))
        if not averaged(compared) and len(table) > 2:
            text += f" That is an average over the models. {_ranked(compared)}"
        return _Answer(text, found.log_bf.iloc[0])
    if are_formulas and found.log_bf.count():
        return _Answer(f"{_ranked(compared)} {terms.headline(data, found)}")
    are_shapes = all(fit.record.family == "curves" and fit.record.differing is None for fit in compared.fits.values())
    if are_shapes and len(table) > 2 and found.log_bf.count():
        return _Answer(f"{_ranked(compared)} {wording.dependence(data, found.log_bf.iloc[0])}")
    return _Answer(_ranked(compared))


def _sizes(compared: Compared, fit: Fitted | None) -> list[str]:
    return sizes.clauses(fit, effects_of(compared).log_bf.dropna().to_dict()) if fit and not refusals(compared) else []


def _by_how_much(compared: Compared, fit: Fitted | None, answer: _Answer) -> str:
    """An estimate takes its model for granted, so it says so where the data do not."""
    if not fit or not (told := "; ".join(_sizes(compared, fit))):
        return ""
    table = ranking.table(compared)
    if answer.log_bf is not None:
        return wording.sentence(told if answer.log_bf > wording.LOG_MODERATE else f"If there is an effect, {told}")
    if len(table) == 1:
        return wording.sentence(told)
    return f"Under {'the best' if fit.name == table.index[0] else naming.models(compared)[fit.name]}, {told}."


def headline(compared: Compared) -> str:
    """Whether, how strongly and by how much; after any warning of a misfit, or of parameters that are left open."""
    answer, fit, warning = _answer(compared), sizes.source(compared), misfit(compared)
    warnings = [*([wording.despite(warning)] if warning else []), *(curves.open_notes(fit) if fit else [])]
    return " ".join(filter(None, [*warnings, answer.text, _by_how_much(compared, fit, answer)]))


def provenance(compared: Compared) -> str:
    """Of the headline's estimates, if it has any."""
    fit = sizes.source(compared)
    if not (fit and _sizes(compared, fit)):
        return ""
    check = None if misfit(compared) else attempt(checks.check, fit)[0]  # or else the headline has said so
    doubt = (
        f" But that model does not fit: {check.fault or 'it fails its check'}." if check and not check.passed else ""
    )
    return sizes.provenance(compared, fit) + doubt


def refusals(compared: Compared) -> str:
    """Why there is no Bayes factor, if there is none for want of evidences."""
    table = ranking.table(compared)
    if table.log_evidence.count() >= min(2, len(table)):
        return ""
    reasons = {name: attempt(scores.evidence, fit)[1] for name, fit in compared.fits.items()} | compared.failures
    return " ".join(f"{name}: {reason}" for name, reason in reasons.items() if reason)


def details(compared: Compared) -> str:
    """How the Bayes factor was reached, and whether other methods agree."""
    table, words = ranking.table(compared), naming.models(compared)
    if terms.asks_conditions(compared):
        return terms.details_of_conditions()
    if compared.asks_terms:
        return terms.details(table, words)
    return wording.details(table, averaged(compared), words)


def verdict(compared: Compared) -> str:
    parts = [headline(compared), refusals(compared), provenance(compared), terms.units(compared.observations)]
    return " ".join(filter(None, [*parts, details(compared)]))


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
