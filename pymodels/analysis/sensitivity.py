"""Prior sensitivity: how the Bayes factors change with the width of the priors."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from pymodels.analysis import effects, fitting, naming, populations, ranking, scores, terms, verdicts, wording
from pymodels.analysis.fitting import sampled
from pymodels.analysis.records import Compared, Fitted, attempt, kept
from pymodels.base.arrays import Floats, generator, log_mean_exp, spread
from pymodels.base.errors import InputError, PymodelsError, Refusal
from pymodels.base.names import lookup
from pymodels.engine import jobs
from pymodels.evidence.bridge import Effort
from pymodels.inference import normalising, posterior, variables
from pymodels.models.problem import Problem

_LARGEST_SE = 0.01  # of a reweighted evidence
_REFITTING = Effort(_LARGEST_SE / 2, 2**17)
_NEEDS_CHAINS = "With priors this wide the posterior needs chains, which can take minutes. Name the factor to run them."
_MOST_NAMED = 3  # priors in the sentence
_MOST_MODELS = 20  # of a large set, past which only those with draws are covered, unless the call names its own range


@dataclass(frozen=True)
class Sensitivity:
    """Evidences with the priors of `parameters` made wider by each factor. Bayes factors are against `best`."""

    parameters: list[str]
    best: str
    factors: Floats
    log_evidence: dict[str, Floats]
    se: dict[str, Floats]
    methods: dict[str, list[str]]  # or why a point failed
    has_effect: dict[str, bool] = field(default_factory=dict)  # if the verdict is an average over the models
    log_prior_odds: dict[str, float] = field(default_factory=dict)  # their weights in it
    terms: dict[str, dict[str, bool]] = field(default_factory=dict)  # for each, the matched models and which have it
    # What the sentence calls each model and each prior. They are not saved.
    model_words: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    prior_words: dict[str, str] = field(default_factory=dict, compare=False, repr=False)

    def _averaged(self, has_effect: dict[str, bool]) -> Floats:
        names = list(has_effect)
        log_z = np.array([self.log_evidence[name] for name in names]).T
        odds, sides = (np.array([values[name] for name in names]) for values in (self.log_prior_odds, has_effect))
        return np.array([effects.average(row, 0 * row, odds, sides)[0] for row in log_z])

    @property
    def effects(self) -> pd.DataFrame:
        """The log Bayes factor of each term of a formula, with a row for each factor of width."""
        columns = {term: self._averaged(sides) for term, sides in self.terms.items()}
        return pd.DataFrame(columns, pd.Index(self.factors, name="factor"))

    @property
    def effect_log_bf(self) -> Floats:
        """The averaged log Bayes factor for the effect at each factor; NaN if the verdict is no average."""
        return self._averaged(self.has_effect) if self.has_effect else np.full(len(self.factors), np.nan)

    def log_bf(self, model: str) -> Floats:
        return self.log_evidence[model] - self.log_evidence[self.best]

    @property
    def table(self) -> pd.DataFrame:
        def rows(model: str) -> pd.DataFrame:
            columns = {"log_evidence": self.log_evidence[model], "log_bf": self.log_bf(model)}
            error = np.hypot(self.se[model], self.se[self.best]) * (model != self.best)
            return pd.DataFrame(
                {"model": model, "factor": self.factors, **columns, "log_bf_se": error, "method": self.methods[model]}
            )

        return pd.concat(map(rows, self.log_evidence), ignore_index=True)

    @property
    def flips(self) -> dict[str, float]:
        """For each model that overtakes the best within the range, the factor nearest to 1 at which it does."""
        found = {}
        for model in self.log_evidence:
            known = np.isfinite(self.log_bf(model))
            x, y = np.log(self.factors[known]), self.log_bf(model)[known]
            left = np.flatnonzero((y[:-1] > 0) != (y[1:] > 0))
            if len(left):
                crossings = x[left] - y[left] * np.diff(x)[left] / np.diff(y)[left]
                found[model] = float(np.exp(min(crossings, key=abs)))
        return found

    def _of_models(self) -> str:
        """The range against the runner-up, and where any model takes the lead."""
        words = {name: self.model_words.get(name, name) for name in self.log_evidence}
        rival = next(name for name in self.log_evidence if name != self.best)
        flips = [
            f" At {wording.exact(float(f'{factor:.2g}'))} times the width, the lead passes to {words[model]}."
            for model, factor in self.flips.items()
        ]
        return f"for {words[self.best]} over {words[rival]} runs {_range(-self.log_bf(rival))}.{''.join(flips)}"

    def __repr__(self) -> str:
        names = list(dict.fromkeys(self.prior_words.get(name, name) for name in self.parameters))
        priors = f"the prior{'s' if len(names) > 1 else ''} of {wording.listed(names)}"
        priors = priors if len(names) <= _MOST_NAMED else f"the priors of {len(names)} parameters"
        known = self.factors[np.isfinite(np.stack(list(self.log_evidence.values()))).all(axis=0)]
        if not len(known):
            return f"No width of {priors} gave an evidence for every model."
        lead = f"With {priors} from {known.min():.2g} to {known.max():.3g} times as wide, the Bayes factor"
        if self.terms:
            ranges = [f"for {term} runs {_range(values.to_numpy())}" for term, values in self.effects.items()]
            return f"{lead} {'; that '.join(ranges)}."
        if self.has_effect:  # in the verdict's direction
            is_against = self.effect_log_bf[abs(np.log(self.factors)).argmin()] < -wording.LOG_MODERATE
            side, sign = ("no", -1) if is_against else ("a", 1)
            return f"{lead} for {side} difference runs {_range(sign * self.effect_log_bf)}."
        return f"{lead} {self._of_models()}"


def _range(log_bfs: Floats) -> str:
    return f"from {wording.from_log(np.nanmin(log_bfs))} to {wording.from_log(np.nanmax(log_bfs))}"


def _adjustable(fit: Fitted) -> dict[str, tuple[str, object]]:
    """Each prior that is data, with how many numbers it governs."""
    problem = fit.problem
    if not problem.chosen:
        return {}
    if governed := problem.governed():
        return {name: (str(prior), governed[name]) for name, prior in problem.chosen.items() if name in governed}
    columns = [label.partition("[")[0] for label in variables.parameter_columns(problem)]
    return {name: (str(prior), columns.count(name)) for name, prior in problem.chosen.items()}


def _reweighted(fit: Fitted, wider: Problem) -> tuple[float, float] | None:
    """The evidence as the old one times the posterior mean of the ratio of the priors, if that mean can be trusted."""
    old, base = fit.problem, scores.evidence(fit)
    points = sampled(fit).points[spread(len(sampled(fit).points), 4000)]
    moved = wider.locate(old, points)
    ratios = wider.density(np.nan_to_num(moved), jacobian=False) - old.density(points, jacobian=False)
    ratios[~np.isfinite(moved).all(axis=1)] = -np.inf
    log_mean = float(log_mean_exp(ratios))
    weights = np.exp(ratios - log_mean)
    se = np.std([batch.mean() for batch in np.array_split(weights, 20)], ddof=1) / 20**0.5
    if not (se < _LARGEST_SE and weights.max() < 10):
        return None
    # The draws know nothing of what lies beyond the old prior's bounds.
    inside = moved[np.isfinite(ratios)]
    beyond = inside + (inside - np.roll(inside, 7, axis=0))
    beyond = beyond[wider.density(beyond) > np.median(wider.density(inside)) - 10 - beyond.shape[1]]
    if not np.isfinite(old.density(old.locate(wider, beyond))).all() or variables.pressed(old, points):
        return None
    log_z, error = base.log_z + log_mean, np.hypot(base.se, se)
    if old.needs_prior_mass:
        mass = normalising.measure_prior(wider, inside, Effort(1e-3)).integral
        log_z, error = log_z + base.log_prior_mass - mass.log_value, np.hypot(error, mass.se)
    return log_z, float(error)


def _evidence(fit: Fitted, names: list[str], factor: float, is_named: bool) -> tuple[float, float, str]:
    """Chains are run only if the user named the factor, or the fit itself needed them."""
    if factor == 1 or not names:
        return scores.evidence(fit).log_z, scores.evidence(fit).se, "as fitted"
    try:
        with jobs.job(fit.record.settings.timeout), np.errstate(all="ignore"):
            wider = fit.problem.widened(names, factor)
            if (exact := wider.exact_log_evidence()) is not None:
                return exact, 0.0, "refitted"
            if not fit.record.evidence_only and (reused := _reweighted(fit, wider)):
                return *reused, "reweighted"
            rng = generator(fit.record.settings.seed, fit.name, factor)
            if direct := posterior.integrate_directly(wider, rng, _REFITTING):
                return direct.log_value, direct.se, "refitted"
            if not (is_named or fit.record.evidence_only or fit.record.is_users) and sampled(fit).integral:
                raise Refusal(_NEEDS_CHAINS)
            evidence = scores.evidence(fitting.run(wider, replace(fit.record.settings, target_se=None)))
    except PymodelsError as error:
        return np.nan, np.nan, str(error)
    return evidence.log_z, evidence.se, "refitted"


def _default_factors(fits: list[Fitted], names: list[list[str]]) -> Floats:
    """A hundredfold range, from a tenth unless a prior's bounds would then cut off the values that fit."""

    def keeps_draws(fit: Fitted, own: list[str], factor: float) -> bool:
        wider, _ = attempt(fit.problem.widened, own, factor)
        return bool(
            wider and np.isfinite(wider.locate(fit.problem, sampled(fit).points[::10])).all(axis=1).mean() > 0.9
        )

    if any(populations.is_mixture(fit.record) for fit in fits):  # any wider, one population is all but empty
        return np.array([0.5, 1, 2])
    if all(fit.record.differing is not None for fit in fits):  # ten times as wide, a ratio of a million would be usual
        return 10 ** (np.arange(-1, 2) / 2)
    if all(fit.record.terms is not None for fit in fits):  # a formula's priors have no bounds
        return 10 ** (np.arange(-2, 3) / 2)
    for first in range(-4, 1):
        if not first or all(keeps_draws(*pair, 10 ** (first / 4)) for pair in zip(fits, names, strict=True) if pair[1]):
            break
    return 10 ** (np.arange(first, first + 9) / 4)


def _names(fits: list[Fitted], parameters: Sequence[str] | None, averaged: bool) -> list[list[str]]:
    """For each fit, what to widen. By default, the priors that the two sides of the verdict do not share."""
    priors = [_adjustable(fit) for fit in fits]
    if parameters is None and averaged:
        sides = [fit.record.has_effect for fit in fits]
        held = {(side, *prior) for side, own in zip(sides, priors, strict=True) for prior in own.items()}
        lone = {name for side, name, prior in held if (not side, name, prior) not in held}
        return [[name for name in own if name in lone] for own in priors]
    if parameters is None:
        return [[name for name in own if len({other.get(name) for other in priors}) > 1] for own in priors]
    known = [[*own, *(() if fit.problem.family else fit.problem.data)] for own, fit in zip(priors, fits, strict=True)]
    names = [lookup(name, dict.fromkeys(chain(*known)), "prior or data entry") for name in parameters]
    return [[name for name in own if name in names] for own in known]


@kept("sensitivity")
def _compute(result: Compared, parameters: tuple[str, ...] | None, factors: tuple[float, ...] | None) -> Sensitivity:
    fits = [result.fits[name] for name in ranking.table(result).log_evidence.dropna().index]
    is_whole = len(fits) == len(result.log_prior_odds)
    if parameters is None and factors is None and len(fits) > _MOST_MODELS:
        fits = [fit for fit in fits if not fit.record.evidence_only]
    matched = terms.matched(result) if result.asks_terms and is_whole and len(fits) == len(result.fits) else {}
    if len(fits) < 2:
        raise Refusal("Prior sensitivity needs two models that have an evidence.")
    names = _names(fits, parameters, bool(verdicts.averaged(result)))
    if not any(names):
        raise Refusal(
            "No prior that pymodels can widen differs between the models. For a Stan file, make a prior's scale an"
            " entry of its data, and name that in sensitivity(parameters=[...])."
        )
    points: dict[float, list[tuple[float, float, str]]] = {}

    def extended(more: Iterable[float]) -> Sensitivity:
        for factor in more:
            tasks = [partial(_evidence, *pair, factor, factors is not None) for pair in zip(fits, names, strict=True)]
            points[factor] = jobs.parallel(operator.call, tasks)
        ordered = sorted(points)
        log_z, se, methods = (
            {fit.name: np.array([points[factor][place][part] for factor in ordered]) for place, fit in enumerate(fits)}
            for part in range(3)
        )
        texts = {name: values.tolist() for name, values in methods.items()}
        widened = list(dict.fromkeys(chain(*names)))
        return Sensitivity(
            widened,
            fits[0].name,
            np.array(ordered),
            log_z,
            se,
            texts,
            verdicts.averaged(result),
            result.log_prior_odds,
            matched,
        )

    found = extended(_default_factors(fits, names) if factors is None else factors)
    # Where the curve is steep, interpolation misplaces a flip.
    for _ in range(3 if factors is None and not (verdicts.averaged(result) or matched) else 0):
        steep = [
            factor
            for model, factor in found.flips.items()
            if abs(np.diff(found.log_bf(model))[np.searchsorted(found.factors, factor) - 1]) > 2
        ]
        found = extended(steep)
    return found


def of(
    result: Compared, parameters: Sequence[str] | None = None, factors: Sequence[float] | None = None
) -> Sensitivity:
    named = None if parameters is None else (parameters,) if isinstance(parameters, str) else tuple(parameters)
    widths = None if factors is None else np.unique(np.array(factors, dtype=float))
    if widths is not None and not (len(widths) and ((widths > 0) & np.isfinite(widths)).all()):
        raise InputError("factors must be positive numbers.")
    return in_words(result, _compute(result, named, None if widths is None else tuple(widths.tolist())))


def in_words(result: Compared, found: Sensitivity) -> Sensitivity:
    """A prior keeps its name if it means different things in different models."""
    records, priors = [fit.record for fit in result.fits.values()], {}
    for name in found.parameters:
        meanings = {naming.meaning(record, name) or name for record in records if name in record.priors}
        priors[name] = meanings.pop() if len(meanings) == 1 else name
    return replace(found, model_words=naming.models(result), prior_words=priors)


def for_report(result: Compared) -> tuple[Sensitivity | None, str]:
    """The default, or why there is none. That of a large set covers no term, unless the user has had it all weighed."""
    found, reason = attempt(of, result)
    if result.asks_terms and not (found and found.terms):
        whole = (one for one in result.results.values() if isinstance(one, Sensitivity) and one.terms)
        found = next((in_words(result, one) for one in whole), found)
    return found, reason
