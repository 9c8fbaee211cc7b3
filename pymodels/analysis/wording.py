"""The comparison in plain words, and its numbers as text."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from scipy import special

from pymodels.base.arrays import Floats
from pymodels.data.observations import Observations

GUIDE = (
    "Higher is better in every column. Bayes factors and differences are from the best model: 1/20 means that the best"
    " predicts the data 20 times as well. Logs are natural."
    " ± is a Monte Carlo error for evidences, and a sampling error for LOO and WAIC."
)
_STRENGTHS = ((150, "very strongly"), (20, "strongly"), (3, "moderately"))  # the steps of Kass & Raftery (1995)
LOG_MODERATE = math.log(_STRENGTHS[-1][0])
_PLAIN_RANGE = 1e-5, 1e12  # of numbers that are written out, with no exponent
_INTERVAL = (0.5, 0.025, 0.975)


def at_place(value: float, place: int) -> str:
    """Rounded to a multiple of 10 to the power of `place`."""
    if not math.isfinite(value):
        return "–"
    if not (value := round(float(value), -place)):
        return "0"
    if _PLAIN_RANGE[0] <= abs(value) < _PLAIN_RANGE[1]:
        return f"{value:{',' if abs(value) >= 10_000 else ''}.{max(0, -place)}f}"
    mantissa, exponent = f"{value:.{max(0, math.floor(math.log10(abs(value))) - place)}e}".split("e")
    return f"{mantissa}e{int(exponent)}"


def _place(value: float, digits: int) -> int:
    """Of the last of so many significant digits."""
    if not (value and math.isfinite(value)):
        return 0
    return int(f"{value:.{digits - 1}e}".partition("e")[2]) - digits + 1


def number(value: float, digits: int = 3) -> str:
    return at_place(value, _place(value, digits))


def exact(value: float) -> str:
    """A number that the user gave."""
    return f"{value:.12g}"


def percent(share: float) -> str:
    """With digits enough to tell it from 0 and from 100."""
    return at_place(100 * share, min(0, _place(100 * min(share, 1 - share), 2))) + "%"


def to_precision(values: Iterable[float], low: float, high: float) -> list[str]:
    """With the digits that an interval from `low` to `high` makes worth reading.

    An interval on one side of zero may span decades, so there each value keeps two digits of its own.
    """
    if not high > low:
        return [number(value, 4) for value in values]
    place = _place((high - low) / 2, 2)
    return [at_place(value, min(place, _place(value, 2)) if low * high > 0 else place) for value in values]


def _quantiles(draws: Floats) -> list[str]:
    quantiles = np.quantile(draws, _INTERVAL, method="nearest")
    return to_precision(quantiles, *quantiles[1:])


def _spaced(unit: str) -> str:
    return f" {unit}" if unit and unit != "%" else unit


def estimate(draws: Floats, unit: str = "") -> tuple[str, str]:
    """The median with its unit, and the 95% interval."""
    median, low, high = _quantiles(draws)
    return median + _spaced(unit), f"95% interval {low} to {high}"


def shift(draws: Floats, unit: str = "") -> tuple[str, str]:
    """The same of a difference, as so much higher or lower."""
    sign, way, other_way = (-1, "lower", "higher") if np.median(draws) < 0 else (1, "higher", "lower")
    median, low, high = _quantiles(sign * draws)
    interval = f"{low.removeprefix('-')} {other_way} to {high} {way}" if low.startswith("-") else f"{low} to {high}"
    return f"{median}{_spaced(unit)} {way}", f"95% interval {interval}"


def sentence(text: str) -> str:
    """Only an article gets a capital, since a name of the user's must stay as it is."""
    return (
        text[0].upper() + text[1:]
        if text.startswith(("the ", "a ", "an ", "one ", "on ", "at ", "averaged "))
        else text
    ) + "."


def from_log(log_value: float, digits: int = 3) -> str:
    """exp(log_value), even where a float cannot hold it."""
    if not math.isfinite(log_value):
        return "–"
    if abs(log_value) < 700:
        value = float(f"{math.exp(log_value):.{digits}g}")
        return (
            f"{value:,.0f}"
            if 1000 <= value < 1e6
            else f"{value:.{digits}g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
        )
    exponent, fraction = divmod(log_value / math.log(10) + 1e-9, 1)
    return f"{min(10**fraction, 9.9):.1f}e{exponent:.0f}"


def with_error(value: float, error: float) -> str:
    if not math.isfinite(value):
        return "–"
    if not error > 0:
        return f"{value:.2f}" if value else "0"
    decimals = min(5, max(1, -math.floor(math.log10(error))))
    return f"{value:.{decimals}f} ± {max(error, 1e-5):.{decimals}f}"


def readable(table: pd.DataFrame) -> pd.DataFrame:
    def cells(row: pd.Series) -> dict[str, str]:
        sure = 0.999 < row.probability <= 1 and len(table) > 1
        doubts_laplace = not row.laplace_reliable and row.log_evidence_laplace > -math.inf
        behind = f"1/{from_log(-row.log_bf)}" if row.log_bf < 0 else from_log(row.log_bf)
        return {
            "Bayes factor": behind if len(table) > 1 else "–",
            "log evidence": with_error(row.log_evidence, row.log_evidence_se),
            "log BF": with_error(row.log_bf, row.log_bf_se),
            "probability": "> 0.999" if sure else from_log(row.log_probability),
            "Laplace": with_error(row.log_evidence_laplace, 0) + ("?" if doubts_laplace else ""),
            "elpd LOO": with_error(row.elpd_loo, 0) + ("?" if row.high_pareto_k > 0 else ""),
            "Δ LOO": with_error(row.elpd_loo_diff, row.elpd_loo_diff_se),
            "Δ WAIC": with_error(row.elpd_waic_diff, row.elpd_waic_diff_se),
            "stacking": f"{row.weight:.2f}" if row.weight > -1 else "–",
        }

    return pd.DataFrame([cells(row) for _, row in table.iterrows()], index=table.index.rename(None))


def listed(words: Iterable[str]) -> str:
    words = list(words)
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def strength(log_bf: float) -> str:
    return next((word for least, word in _STRENGTHS if abs(log_bf) > math.log(least)), "")


def _agreement(table: pd.DataFrame, answers: pd.Series, favoured: str) -> str:
    """What the other methods make of it. `answers` say what each model stands for."""
    opinions: dict[tuple[str, str], list[str]] = {}

    def note(method: str, answer: str, clear: bool) -> None:
        opinion = ("agree", "") if answer == favoured else ("favour", f" {answer}")
        opinions.setdefault(opinion if clear else ("lean", f" to {answer}, within two standard errors"), []).append(
            method
        )

    if table.laplace_reliable.all():
        note("Laplace", table.log_evidence_laplace.groupby(answers).agg(special.logsumexp).idxmax(), True)
    for kind in ("loo", "waic"):
        gaps, errors = table[f"elpd_{kind}_diff"], table[f"elpd_{kind}_diff_se"]
        if gaps.notna().all():
            first = gaps.idxmax()
            rival = gaps[answers != favoured if answers[first] == favoured else answers == favoured].idxmax()
            note(kind.upper(), answers[first], gaps[first] - gaps[rival] > 2 * errors[rival])
    clauses = [
        f"{listed(names)} {verb}{'s' if len(names) == 1 else ''}{rest}" for (verb, rest), names in opinions.items()
    ]
    return "; ".join(clauses) + "." if clauses else "No other method could check this."


def misfit(best: str, fault: str, models: int) -> str:
    fault = fault or "it fails its predictive check"
    if models == 1:
        return sentence(f"{best} does not fit: {fault}")
    return f"None of the models fits: the best is {best}, and {fault}."


def despite(misfit: str) -> str:
    """The answer has no more authority than models that do not fit can give it."""
    return f"{misfit} Read what follows with that in mind."


def between(data: Observations) -> str:
    if len(data.labels) > 3:
        return f"the {len(data.labels)} groups"
    has_words = all(any(map(str.isalpha, label)) for label in data.labels)
    return listed(data.labels) if has_words else f"{data.group_name} {listed(data.labels)}"


def measured(data: Observations) -> str:
    """The column that was measured, also where y holds its differences within pairs. Empty if it has no name."""
    name = data.y_name
    if data.paired and name.startswith(difference := " − ".join(data.labels[::-1])):
        name = name.removeprefix(difference).strip()[1:-1]
    return "" if name == "value" else name


def is_contrast(data: Observations) -> bool:
    """Whether one sample stands for two groups: differences within pairs, or one group against a constant other."""
    return data.contrast is not None and not (data.paired and data.null_value)


def _effect(data: Observations, side: str) -> str:
    """What there is, or is not, after "a" or "no"."""
    if data.x is not None:
        sign = {"greater": "positive ", "less": "negative ", "": ""}[side]
        return f"{sign}correlation between {data.y_name} and {data.x_name}"
    change = {"greater": "rise", "less": "fall", "": "difference"}[side]
    if data.shape == "groups" or is_contrast(data):
        subject = f"{change} in {measured(data)}" if measured(data) else change
        groups = f"from {data.labels[0]} to {data.labels[1]}" if side else f"between {between(data)}"
        return f"{subject} {groups}{' within pairs' if data.paired else ''}"
    if data.trials is not None or len(data.y_labels) == 2:
        subject = f"the proportion of {data.y_labels[1] if data.y_labels else data.y_name}"
    else:
        subject = "the mean" if data.y_name == "value" else f"the mean of {data.y_name}"
    if side:
        return f"{change} of {subject} {'above' if side == 'greater' else 'below'} {exact(data.null_value)}"
    return f"difference between {subject} and {exact(data.null_value)}"


def effect_headline(data: Observations, log_bf: float, side: str = "") -> str:
    """`side` is "greater" or "less" if only that direction was tested."""
    effect = _effect(data, side)
    if word := strength(log_bf):
        answer = f"{'a' if log_bf > 0 else 'no'} {effect}"
        return f"The data {word} favour {answer}, by a Bayes factor of {from_log(abs(log_bf))}."
    return f"The data barely tell whether there is a {effect}: its Bayes factor is {from_log(log_bf)}."


def dependence(data: Observations, log_bf: float) -> str:
    """Of all the curves against a flat line."""
    claim = f"{data.y_name} depends on {data.x_name}"
    if word := strength(log_bf):
        side = "that" if log_bf > 0 else "against the idea that"
        return f"There is {word.removesuffix('ly')} evidence {side} {claim} (Bayes factor {from_log(abs(log_bf))})."
    return f"Whether {claim} at all is undecided (Bayes factor {from_log(log_bf)})."


def headline(table: pd.DataFrame, words: Mapping[str, str], subject: str = "") -> str:
    """Which model is best for the `subject`. `words` describe each."""
    known = table[table.log_evidence.notna()]
    names = [words[name] for name in table.index]
    if len(table) == 1 and len(known):
        evidence = with_error(known.log_evidence.item(), known.log_evidence_se.item())
        return f"One model alone gives no Bayes factor. The log evidence of {names[0]} is {evidence}."
    if len(known) < 2:
        return f"There is no Bayes factor, since the evidence of {listed(names[len(known) :])} could not be computed."
    (best, second), log_bf = names[:2], -known.log_bf.iloc[1]
    word = strength(log_bf)
    lead = f"{word} favour {best} over {second}," if word else f"barely tell {best} from {second}: the first is ahead"
    rest = f" They are the best two of {len(known):,} models." if len(known) > 2 else ""
    opening = f"For {subject}, the" if subject else "The"
    return f"{opening} data {lead} by a Bayes factor of {from_log(log_bf)}.{rest}"


def details(table: pd.DataFrame, averaged: Mapping[str, bool], words: Mapping[str, str]) -> str:
    """`averaged` says which models have the effect, if the verdict is their average. `words` describe each model."""
    known = table[table.log_evidence.notna()]
    if len(known) < 2:
        return ""
    if averaged:
        answers = pd.Series(averaged)[known.index].map({True: "a difference", False: "no difference"})
        mean_evidence = known.log_evidence.groupby(answers).agg(lambda logs: special.logsumexp(logs, b=1 / len(logs)))
        lead = f"The Bayes factor is an average over {len(known)} models, each weighed by its evidence."
        return f"{lead} {_agreement(known, answers, mean_evidence.idxmax())}"
    sentences = []
    if (likeliest := known.log_probability.idxmax()) != known.index[0]:
        sentences.append(f"With the prior odds, {words[likeliest]} is the most probable.")
    if known.as_written.any():
        sentences.append("This holds only if the densities taken as written leave out the same constant.")
    if len(known) < len(table):
        left_out = listed(words[name] for name in table.index[len(known) :])
        sentences.append(f"The comparison leaves out {left_out}, whose evidence could not be computed.")
    return " ".join([*sentences, _agreement(known, known.index.to_series().map(words), words[known.index[0]])])


def prior_line(priors: dict[str, str]) -> str:
    return "; ".join(
        prior.rstrip(";") if prior.endswith(";") else f"{name} ~ {prior}" for name, prior in priors.items()
    )


def likelihood_line(data: Observations | None, statements: tuple[str, ...], model: str = "") -> str:
    if not statements:
        return ""
    about = f" of {data.y_name}" if data else ""
    return f"Likelihood{about}{f' in {model}' if model else ''}: {'; '.join(statements)}"
