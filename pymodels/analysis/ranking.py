"""The comparison table: Bayes factors and model probabilities in log space, beside LOO and WAIC."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pymodels.analysis import scores
from pymodels.analysis.fitting import sampled
from pymodels.analysis.records import Compared, Fitted, attempt, kept
from pymodels.base.arrays import Floats
from pymodels.base.errors import InputError
from pymodels.base.names import lookup
from pymodels.inference import pointwise
from pymodels.inference.pointwise import Pointwise

_COLUMNS = """log_evidence log_evidence_se log_bf log_bf_se probability probability_se log_probability
log_evidence_laplace log_bf_laplace laplace_reliable elpd_loo elpd_loo_se elpd_loo_diff elpd_loo_diff_se p_loo
elpd_waic elpd_waic_se elpd_waic_diff elpd_waic_diff_se p_waic weight max_pareto_k high_pareto_k
r_hat ess divergences log_prior_mass as_written note""".split()  # noqa: SIM905


def log_prior_odds(names: Sequence[str], odds: Any) -> dict[str, float]:
    """From a list in the models' order, or a dict in which a model that is left out has odds 1."""
    try:
        if isinstance(odds, Mapping):
            odds = dict.fromkeys(names, 1) | {
                lookup(getattr(key, "name", key), names, "model"): odds[key] for key in odds
            }
            odds = list(odds.values())
        values = np.ones(len(names)) if odds is None else np.array(odds, dtype=float)
    except InputError:
        raise
    except TypeError, ValueError:
        values = np.array([])
    if values.shape != (len(names),) or not ((values > 0) & np.isfinite(values)).all():
        raise InputError(
            f"prior_odds must be {len(names)} positive numbers, one for each model, or a dict of them by name."
        )
    return dict(zip(names, np.log(values).tolist(), strict=True))


def weigh(log_z: Floats, se: Floats, log_odds: Floats) -> dict[str, Floats]:
    """Bayes factors against the best evidence, and probabilities among the models that have an evidence."""
    known = np.isfinite(log_z)
    blank = np.full(len(log_z), np.nan)
    if known.sum() < min(2, len(log_z)):
        return dict.fromkeys(("log_bf", "log_bf_se", "probability", "probability_se", "log_probability"), blank)
    best, logs = int(np.nanargmax(log_z)), log_z - np.nanmax(log_z) + log_odds
    log_probability = logs - np.logaddexp.reduce(logs[known])
    probability, others = np.exp(log_probability), ~np.eye(len(log_z), dtype=bool)
    shares, errors = np.nan_to_num(probability), np.nan_to_num(se)
    relative = np.sqrt((others @ shares * errors) ** 2 + others @ (shares * errors) ** 2)  # the delta method
    return {
        "log_bf": log_z - log_z[best],
        "log_bf_se": np.hypot(se, se[best]) * others[best],
        "probability": probability,
        "probability_se": probability * relative,
        "log_probability": log_probability,
    }


def _stacking(by_model: Mapping[str, Pointwise]) -> Mapping[str, float]:
    import arviz_stats as azs

    if len(by_model) < 2:
        return dict.fromkeys(by_model, 1.0)
    top = np.max([score.loo for score in by_model.values()], axis=0)  # exp(elpd) underflows far below zero
    shifted = {
        name: pointwise.as_arviz(replace(s, loo=np.maximum(s.loo - top, -200)), "loo") for name, s in by_model.items()
    }
    with warnings.catch_warnings(action="ignore"):
        return azs.compare(shifted, round_to="none")["weight"].to_dict()


def _predictive_columns(by_model: Mapping[str, Pointwise]) -> dict[str, dict[str, float]]:
    rows: dict[str, dict[str, float]] = {name: {} for name in by_model}
    alike = len({len(score.loo) for score in by_model.values()}) == 1
    for kind in ("loo", "waic") if by_model else ():
        best = max(by_model.values(), key=lambda score: getattr(score, kind).sum())
        for name, score in by_model.items():
            terms = getattr(score, kind)
            rows[name] |= {
                f"elpd_{kind}": terms.sum(),
                f"elpd_{kind}_se": np.hypot(pointwise.standard_error(terms), score.added_se),
                f"p_{kind}": (score.lppd - terms).sum(),
                "max_pareto_k": np.nanmax(score.pareto_k),
                "high_pareto_k": score.high_k,
            }
            if alike:
                gaps, added = terms - getattr(best, kind), np.hypot(score.added_se, best.added_se) * (score is not best)
                rows[name] |= {
                    f"elpd_{kind}_diff": gaps.sum(),
                    f"elpd_{kind}_diff_se": np.hypot(pointwise.standard_error(gaps), added),
                }
    for name, weight in (_stacking(by_model) if alike else {}).items():
        rows[name]["weight"] = weight
    return rows


def row(fit: Fitted) -> tuple[dict[str, Any], Pointwise | None]:
    """What the table needs of one fit alone."""
    evidence, refusal = attempt(scores.evidence, fit)
    if fit.record.evidence_only:
        if evidence is None:
            return {"note": f"No evidence. {refusal}"}, None
        return {"log_evidence": evidence.log_z, "log_evidence_se": evidence.se, "note": evidence.note}, None
    laplace = attempt(scores.laplace, fit)[0]
    terms, no_terms = attempt(scores.by_observation, fit, False)
    diagnostics = sampled(fit).diagnostics
    notes = [
        evidence.note if evidence else f"No evidence. {refusal}",
        *fit.record.notes,
        terms.note if terms else "" if no_terms == refusal else no_terms,
    ]
    values: dict[str, Any] = {
        "r_hat": diagnostics.r_hat,
        "ess": min(diagnostics.ess_bulk, diagnostics.ess_tail),
        "divergences": diagnostics.divergences,
    }
    if evidence:
        values |= {"log_evidence": evidence.log_z, "log_evidence_se": evidence.se}
        values |= {"log_prior_mass": evidence.log_prior_mass, "as_written": evidence.as_written}
    if evidence and laplace:
        values |= {"log_evidence_laplace": laplace.log_z, "laplace_reliable": laplace.reliable}
        if not laplace.reliable and not fit.record.terms:  # the logs of variances are always skewed
            notes.append(f"Laplace is unreliable: {laplace.reason}.")
    return values | {"note": " ".join(filter(None, notes))}, terms


@kept("table")
def table(compared: Compared) -> pd.DataFrame:
    """A row for each model, the best first."""
    fits, failures, log_odds = compared.fits, compared.failures, compared.log_prior_odds
    parts = {name: row(fit) for name, fit in fits.items()}
    predictive = _predictive_columns({name: terms for name, (_, terms) in parts.items() if terms})
    rows = {name: values | predictive.get(name, {}) for name, (values, _) in parts.items()}
    rows |= {name: {"note": f"No evidence. {reason}"} for name, reason in failures.items()}
    columns: dict[str, Any] = {
        column: np.array([row.get(column, np.nan) for row in rows.values()]) for column in _COLUMNS
    }
    columns |= weigh(columns["log_evidence"], columns["log_evidence_se"], np.array([log_odds[name] for name in rows]))
    order = np.argsort(-columns["log_evidence"], kind="stable")
    columns["log_bf_laplace"] = (
        columns["log_evidence_laplace"] - columns["log_evidence_laplace"][order[0]] + 0 * columns["log_bf"]
    )
    columns |= {flag: columns[flag] == 1 for flag in ("laplace_reliable", "as_written")}
    return pd.DataFrame(columns, index=pd.Index(list(rows), name="model")).iloc[order]


def with_draws(compared: Compared) -> list[Fitted]:
    """The fits that have draws, the best first."""
    detailed = compared.detailed
    return [detailed[name] for name in table(compared).index if name in detailed]


def _has_predictor(fit: Fitted) -> bool:
    data = fit.record.observations
    assert data
    names = [*(factor.name for factor in data.factors), *(covariate.name for covariate in data.covariates)]
    return any(name in term.split(":") for term in fit.record.terms or () for name in names)


def shown_formula(result: Compared) -> Fitted | None:
    """The best formula that has draws. One with no predictor shows nothing, so it is the last choice."""
    fits = [fit for fit in with_draws(result) if fit.record.terms is not None]
    return next((fit for fit in fits if _has_predictor(fit)), fits[0] if fits else None)
