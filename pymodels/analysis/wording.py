"""The comparison in plain words, and its numbers as text."""

import math
from collections.abc import Mapping

import pandas as pd
from scipy import special

from pymodels.data.observations import Observations

GUIDE = (
    "Higher is better in every column. Logs are natural. Differences are from the best model."
    " ± is a Monte Carlo error for evidences, and a sampling error for LOO and WAIC."
)
_STRENGTHS = ((150, "very strongly"), (20, "strongly"), (3, "moderately"))  # the steps of Kass & Raftery (1995)
LOG_MODERATE = math.log(_STRENGTHS[-1][0])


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
        return {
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


def _and(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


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
        f"{_and(names)} {verb}{'s' if len(names) == 1 else ''}{rest}" for (verb, rest), names in opinions.items()
    ]
    return "; ".join(clauses) + "." if clauses else "No other method could check this."


def misfit(best: str, fault: str, models: int) -> str:
    fault = fault or "it fails its predictive check"
    if models == 1:
        return f"{best} does not fit: {fault}."
    return f"None of the models fits: the best is {best}, and {fault}."


def despite(misfit: str, answer: str) -> str:
    """The answer, with no more authority than models that do not fit can give it."""
    return f"{misfit} Read what follows with that in mind. {answer}"


def effect_headline(data: Observations, log_bf: float) -> str:
    if data.shape == "groups":
        between = _and(list(data.labels)) if len(data.labels) <= 3 else f"the {len(data.labels)} groups"
        subject = "between " + between if data.y_name == "value" else f"in {data.y_name} between {between}"
    else:
        subject = f"of {data.y_name} from {data.null_value:g}"
    if word := strength(log_bf):
        answer = "a difference" if log_bf > 0 else "no difference"
        return f"The data {word} favour {answer} {subject}, by a Bayes factor of {from_log(abs(log_bf))}."
    return f"The data barely tell whether there is a difference {subject}: its Bayes factor is {from_log(log_bf)}."


def headline(table: pd.DataFrame) -> str:
    known = table[table.log_evidence.notna()]
    if len(table) == 1 and len(known):
        row = known.iloc[0]
        return f"{row.name} has a log evidence of {with_error(row.log_evidence, row.log_evidence_se)}."
    if len(known) < 2:
        return f"There is no Bayes factor: {_and(list(table.index[len(known) :]))} gave no evidence."
    (best, second), log_bf = known.index[:2], -known.log_bf.iloc[1]
    word = strength(log_bf)
    lead = f"{word} favour {best} over {second}," if word else f"barely tell {best} from {second}: it is ahead"
    last = f" (and by {from_log(-known.log_bf.iloc[-1])} over {known.index[-1]})" if len(known) > 2 else ""
    return f"The data {lead} by a Bayes factor of {from_log(log_bf)}{last}."


def details(table: pd.DataFrame, averaged: Mapping[str, bool]) -> str:
    """`averaged` says which models have the effect, if the verdict is their average."""
    known = table[table.log_evidence.notna()]
    if len(known) < 2:
        return ""
    if averaged:
        answers = pd.Series(averaged)[known.index].map({True: "a difference", False: "no difference"})
        mean_evidence = known.log_evidence.groupby(answers).agg(lambda logs: special.logsumexp(logs, b=1 / len(logs)))
        lead = f"That is the average over {len(known)} models, each weighed by its evidence."
        return f"{lead} {_agreement(known, answers, mean_evidence.idxmax())}"
    sentences = []
    if (likeliest := known.log_probability.idxmax()) != known.index[0]:
        sentences.append(f"With the prior odds, {likeliest} is the most probable.")
    if known.as_written.any():
        sentences.append("This holds only if the densities taken as written leave out the same constant.")
    if len(known) < len(table):
        sentences.append(f"It leaves out {_and([str(name) for name in table.index[len(known) :]])}, with no evidence.")
    return " ".join([*sentences, _agreement(known, known.index.to_series(), known.index[0])])


def prior_line(priors: dict[str, str]) -> str:
    return "; ".join(
        prior.rstrip(";") if prior.endswith(";") else f"{name} ~ {prior}" for name, prior in priors.items()
    )


def likelihood_line(data: Observations | None, statements: tuple[str, ...], model: str = "") -> str:
    if not statements:
        return ""
    about = f" of {data.y_name}" if data else ""
    return f"Likelihood{about}{f' in {model}' if model else ''}: {'; '.join(statements)}"
