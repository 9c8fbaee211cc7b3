"""Which terms of a formula matter? Each gets the Bayes factor of the models with it against the same ones without."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from pymodels.analysis import naming, wording
from pymodels.analysis.records import Compared, Record
from pymodels.data.observations import Observations
from pymodels.language.formulas import is_random

_MOST_NAMED = 12  # terms in a verdict; result.effects has all


def _key(term: str) -> str:
    return term if is_random(term) else ":".join(sorted(term.split(":")))


def matched(compared: Compared) -> dict[str, dict[str, bool]]:
    """For each term, the models that have a partner which differs by that term alone, and whether they have it.

    A model with an interaction thus says nothing of the main effects: it has no partner without them.
    """
    names: dict[tuple[frozenset[str], tuple[object, ...]], str] = {}
    spelling: dict[str, str] = {}
    for name, fit in compared.fits.items():
        if (terms := fit.record.differing if fit.record.terms is None else fit.record.terms) is not None:
            equation = fit.record.description if fit.record.family == "curves" else ""
            names[frozenset(map(_key, terms)), (equation, fit.record.noise, fit.record.unequal)] = name
            spelling |= {_key(term): term for term in terms if _key(term) not in spelling}
    sides: dict[str, dict[str, bool]] = defaultdict(dict)
    for (held, kind), name in names.items():
        for term in held:
            if partner := names.get((held - {term}, kind)):
                sides[term] |= {name: True, partner: False}
    # A model that failed has no terms on record, and could belong to any average.
    failed = dict.fromkeys(compared.failures, True) if compared.asks_terms else {}
    return {spelling[term]: sides[term] | failed for term in spelling if term in sides}


def _term(term: str) -> str:
    if is_random(term):
        return f"the variation between units, {term},"
    return f"the interaction of {wording.listed(term.split(':'))}" if ":" in term else term


def _finding(subject: str, log_bf: float, answer: str) -> str:
    if pd.isna(log_bf):
        return f"{subject} could not be judged, as a model's evidence could not be computed"
    if not (strength := wording.strength(log_bf)):
        return f"{subject} is undecided (Bayes factor {wording.from_log(log_bf)})"
    side = "" if log_bf > 0 else " against"
    factor = wording.from_log(abs(log_bf))
    return f"{subject} {answer} ({strength.removesuffix('ly')} evidence: Bayes factor {factor}{side})"


def headline(data: Observations, effects: pd.DataFrame) -> str:
    if (
        list(effects.index) == [data.group_name]
        and len(data.factors) == 1
        and not data.covariates
        and effects.log_bf.notna().all()
    ):
        return wording.effect_headline(replace(data, units=()), effects.log_bf.iloc[0])
    shown = effects.log_bf[effects.log_bf.rank(ascending=False, method="first", na_option="top") <= _MOST_NAMED]
    real = [set(str(term).split(":")) for term in effects.index[effects.log_bf > wording.LOG_MODERATE]]

    def answer(term: str, log_bf: float) -> str:
        interacts = any(set(term.split(":")) < other for other in real)
        return "matters" if log_bf > 0 else "matters only in an interaction" if interacts else "does not matter"

    findings = [_finding(_term(str(term)), log_bf, answer(str(term), log_bf)) for term, log_bf in shown.items()]
    rest = f" The other {len(effects) - len(shown)} terms have less support." if len(shown) < len(effects) else ""
    return f"For {data.y_name}, {'; '.join(findings)}.{rest}"


def asks_conditions(compared: Compared) -> bool:
    """Whether the terms are the parameters of one curve, which may differ between conditions."""
    return compared.asks_terms and all(fit.record.family == "curves" for fit in compared.fits.values())


def any_differs(compared: Compared) -> dict[str, bool]:
    """Whether each model has any parameter that differs. One that failed could have."""
    sides = {name: bool(fit.record.differing) for name, fit in compared.fits.items()}
    return sides | dict.fromkeys(compared.failures, True)


def of_conditions(record: Record, data: Observations, effects: pd.DataFrame, overall: float) -> str:
    """`overall` is the log Bayes factor for any difference, which can be clear when no one parameter's is."""
    among = wording.between(data)
    curves = f"the curves of {data.y_name} against {data.x_name}"
    if pd.isna(overall):
        return f"There is no Bayes factor for whether {curves} differ, since a model's evidence could not be computed."
    if word := wording.strength(overall):
        answer = (
            f"{word} favour {'a' if overall > 0 else 'no'} difference in {curves} between {among}, by a Bayes factor of"
        )
        whole = f"The data {answer} {wording.from_log(abs(overall))}."
    else:
        factor = wording.from_log(overall)
        whole = f"The data barely tell whether {curves} differ between {among}: the Bayes factor is {factor}."
    findings = [
        _finding(naming.parameter(record, str(name)), log_bf, "differs" if log_bf > 0 else "is shared")
        for name, log_bf in effects.log_bf.items()
    ]
    return f"{whole} In {naming.curve(record)}, {'; '.join(findings)}."


def details_of_conditions() -> str:
    return "A parameter's Bayes factor sets the models in which it differs against those in which it is shared."


def details(table: pd.DataFrame, words: Mapping[str, str]) -> str:
    if len(table) == 2:
        return wording.details(table, {}, words)
    return (
        "Each Bayes factor sets the models that have the term against the same models without it."
        f" The best of the {len(table):,} is {table.index[0]}."
    )


def confusion(compared: Compared, table: pd.DataFrame) -> str:
    """A sentence if the best two models differ in their units as well, whose evidence could pass for an effect's."""
    best = [set(map(_key, compared.fits[name].record.terms or ())) for name in table.log_evidence.dropna().index[:2]]
    differing = best[0] ^ best[1] if len(best) == 2 else set()
    random = sorted(filter(is_random, differing))
    if not (random and (fixed := sorted(differing - set(random)))):
        return ""
    return (
        f"The two also differ by {' and '.join(random)}, so this is no evidence about {' or '.join(fixed)}."
        " For that, give both the same random terms."
    )


def units(data: Observations | None) -> str:
    if data and data.rows_averaged:
        return (
            f"The {data.rows_averaged:,} rows were taken as {len(data.y):,} means, one for each {data.averaged_unit}."
        )
    if not data or not data.units:
        return ""
    counts = " and ".join(f"{len(unit.labels):,} units of {unit.name}" for unit in data.units)
    return f"The {len(data.y):,} rows come from {counts}."


def readable(effects: pd.DataFrame) -> pd.DataFrame:
    cells = {
        "Bayes factor": [wording.from_log(value) for value in effects.log_bf],
        "log BF": [wording.with_error(*pair) for pair in zip(effects.log_bf, effects.log_bf_se, strict=True)],
    }
    return pd.DataFrame(cells, effects.index.rename(None))
