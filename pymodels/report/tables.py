"""Rounded tables, and their text as Markdown or LaTeX."""

import re

import numpy as np
import pandas as pd

from pymodels.analysis import curves, estimates, naming, ranking, sizes, terms, verdicts, wording
from pymodels.analysis.records import Compared, Fitted, Record
from pymodels.base.errors import InputError
from pymodels.base.names import lookup
from pymodels.models.noises import NOISES

KINDS = ("models", "effects", "estimates")
_ORDER = {"50%": "median", "2.5%": "2.5%", "97.5%": "97.5%", "mean": "mean", "sd": "sd"}
_FOR_A_PAPER = ["Bayes factor", "log evidence", "probability", "Δ LOO"]

_LATEX = {character: rf"\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"$\sim$",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "[": "{[}",  # either would be taken for an argument of the line break before it
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "–": "--",
}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi rho varsigma sigma tau"
    " upsilon phi chi psi omega"
)
_LATEX |= {chr(ord("α") + place): f"$\\{name}$" for place, name in enumerate(_GREEK.split())}
_LATEX |= {"Δ": r"$\Delta$", "Ω": r"$\Omega$", "µ": r"$\mu$"}


def rounded(summary: pd.DataFrame) -> pd.DataFrame:
    """A fit's summary with the median first, and each row to the digits that its interval makes worth reading."""
    columns = [*(name for name in _ORDER if name in summary), *(name for name in summary if name not in _ORDER)]
    rows = [wording.to_precision(row[columns], row["2.5%"], row["97.5%"]) for _, row in summary.iterrows()]
    return pd.DataFrame(rows, summary.index, [_ORDER.get(name, name) for name in columns])


def described(labels: tuple[str, ...], draws: np.ndarray) -> pd.DataFrame:
    """A summary of draws whose last axis has these labels."""
    draws = draws.reshape(-1, len(labels))
    quantiles = dict(zip(("2.5%", "50%", "97.5%"), np.quantile(draws, [0.025, 0.5, 0.975], axis=0), strict=True))
    return pd.DataFrame({"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1), **quantiles}, list(labels))


def of_fit(fit: Fitted) -> pd.DataFrame:
    """Where the data leave a parameter open, its mean and sd say more of the prior's tail than of the data."""
    summary = estimates.summary(fit)
    return summary.drop(columns=["mean", "sd"]) if curves.open_notes(fit) else summary


def scale_note(fit: Fitted) -> str:
    """Which of its estimates are not on the scale of y."""
    record, noise = fit.record, NOISES[fit.record.noise]
    if record.is_users:
        return ""
    if record.terms is not None and noise.is_discrete:
        kind, scale = ("proportions", "log odds") if noise.has_trials else ("rates", "log rates")
        unit = " in a typical unit" if record.observations and record.observations.units else ""
        return f"Means are {kind}{unit}. Slopes, sds and mu are in {scale}."
    if not noise.is_logged or record.family == "mixtures":
        return ""
    if record.family == "curves":
        return "The curve is the median of y, and sigma is the sd of log y."
    if record.terms is not None:
        return "Medians and their differences are on the scale of y. All else is of log y."
    return "Means, mu, sigma and sds are of the natural log of y. Differences are between medians, on the scale of y."


def _labelled(record: Record, label: str) -> str:
    """A row of a table that travels without its notes."""
    noise, name = NOISES[record.noise], label.partition("[")[0]
    words = naming.parameter(record, name).removeprefix("the ") if name in record.priors else name
    scale = ""
    if noise.is_discrete and record.terms is not None and name in ("mu", "slope", "sd"):
        scale = ", in log odds" if noise.has_trials else ", in log rate"
    elif noise.is_logged and not record.is_users:
        logged = ("sigma",) if record.family == "curves" else ("mu", "means", "sigma", "sds", "sd", "slope")
        scale = ", in natural logs" if name in logged else ", of medians" if "difference" in name else ""
    return words + label.removeprefix(name) + scale


def for_paper(result: Compared, kind: str) -> pd.DataFrame:
    kind = lookup(kind, KINDS, "table")
    if kind == "models":
        table = wording.readable(ranking.table(result))[_FOR_A_PAPER]
        return table.rename(index=naming.models(result)).rename_axis("model")
    if kind == "effects":
        if (effects := verdicts.effects_of(result)).empty:
            raise InputError(
                "These models test no effect, so there is no table of effects. Ask for that of the models."
            )
        return terms.readable(effects).rename_axis("effect")
    if not (fit := sizes.source(result)):
        raise InputError("No model has draws that can be trusted, so there is no table of estimates.")
    table = rounded(estimates.summary(fit)[["50%", "2.5%", "97.5%"]])
    table = table.rename(index=lambda label: _labelled(fit.record, label))
    return table.rename_axis(f"under {naming.models(result)[fit.name]}")


def _rows(table: pd.DataFrame) -> list[list[str]]:
    """The header first. A cell is one line."""
    rows = [[table.index.name, *table.columns], *table.itertuples(name=None)]
    return [[" ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(cell)).split()) for cell in row] for row in rows]


def to_markdown(table: pd.DataFrame) -> str:
    header, *rows = [[re.sub(r"[\\`*_{}\[\]<>|~^$&#@]", r"\\\g<0>", cell) for cell in row] for row in _rows(table)]
    rule = [":--", *["--:"] * len(table.columns)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def _latex_number(cell: str) -> str:
    text = cell.replace("-", "−").translate(str.maketrans(_LATEX))
    return re.sub(r"e(\$-\$)?(\d+)", lambda found: rf"$\times 10^{{{'-' if found[1] else ''}{found[2]}}}$", text)


def to_latex(table: pd.DataFrame) -> str:
    """A tabular that needs no package."""
    (header, *rows), escapes = _rows(table), str.maketrans(_LATEX)
    cells = [[cell.translate(escapes) for cell in header]]
    cells += [[label.translate(escapes), *map(_latex_number, numbers)] for label, *numbers in rows]
    first, *rest = (" & ".join(row) + r" \\" for row in cells)
    opening = rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}"
    return "\n".join([opening, r"\hline", first, r"\hline", *rest, r"\hline", r"\end{tabular}", ""])
