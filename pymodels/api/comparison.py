"""compare, and its result."""

import html
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pymodels.analysis import choosing, effects, fitting, ranking, wording
from pymodels.api.fit import Fit, attempt
from pymodels.base import progress
from pymodels.base.errors import InputError, ModelError, PymodelsError, Refusal
from pymodels.base.files import PathLike
from pymodels.base.names import lookup
from pymodels.data.observations import Observations
from pymodels.data.tables import export
from pymodels.engine import jobs
from pymodels.models import preparing
from pymodels.models.options import Options
from pymodels.models.problem import Problem


def compare(models: Any = None, data: object = None, *, prior_odds: Any = None, **options: Any) -> "Comparison":
    """Fit models to the same observations, and weigh them against each other.

    `models` are Models, zoo names, paths of Stan files or finished Fits; with none, a set that suits the data.
    `data` is a DataFrame, a dict, an array or the path of a table.
    Choose from it with `x`, `y`, `by`, `columns`, `groups`, `pair`, `paired`, `null_value`, `label`,
    `missing` and `case`.
    The other options are `priors`, `seed`, `chains`, `draws`, `target_se`, `timeout`, `stan_data` and `as_written`.
    """
    if data is None and isinstance(models, pd.DataFrame | Mapping | np.ndarray):
        models, data = None, models
    chosen, items = Options.of(options), preparing.listed(models)
    done = [item for item in items if isinstance(item, Fit)]
    to_fit = preparing.resolve([item for item in items if not isinstance(item, Fit)], chosen)
    if items:
        problems, remarks = preparing.prepare(to_fit, data, chosen) if to_fit else [], list[str]()
    else:
        problems, log_odds, remarks = choosing.for_data(data, chosen, prior_odds)
    if chosen.priors and not problems:
        raise InputError("These models are already fitted, so priors= cannot change them.")
    later = (problem.model.name for problem in problems)
    names = [item.name if isinstance(item, Fit) else next(later) for item in items] or list(later)
    preparing.check_names(names)
    if items:
        log_odds = ranking.log_prior_odds(names, prior_odds)
    seen = {fit.name: fit.observations for fit in done} | {p.model.name: p.given for p in problems}
    _check_same({name: observations.fingerprint for name, observations in seen.items() if observations})
    for remark in remarks:
        progress.say(remark)

    def fitted(problem: Problem) -> Fit | PymodelsError:
        fit = None
        try:
            fit = fitting.run(problem, chosen.settings)
            if fit.obstacle and problem.family:  # a slip in a copy of a zoo model, whose draws would mean nothing
                return fit.obstacle
            fit.record  # noqa: B018  (samples it, for LOO)
        except ModelError as error:
            return (fit and fit.obstacle) or error
        with progress.step(f"Scoring {fit.name}", after=2):
            ranking.row(fit)
        return fit

    with jobs.job():
        for problem in problems:
            if obstacle := attempt(problem.obstacle)[0]:
                progress.say(f"{problem.model.name} will have no evidence. {obstacle}")
        if problems:
            fitting.compile_all(problems)
        outcomes = dict(zip((p.model.name for p in problems), jobs.parallel(fitted, problems), strict=True))
        outcomes |= {fit.name: fit for fit in done}
        fits = {name: outcome for name in names if isinstance(outcome := outcomes[name], Fit)}
        failures = {name: str(outcome) for name, outcome in outcomes.items() if name not in fits}
        if not fits:
            raise ModelError(" ".join(f"{name}: {reason}" for name, reason in failures.items()))
        result = Comparison(fits, failures, log_odds, remarks)
        result.table  # noqa: B018  (while the workers are still up)
    return result


def _check_same(fingerprints: Mapping[str, str]) -> None:
    first = next(iter(fingerprints), "")
    for name, fingerprint in fingerprints.items():
        if fingerprint != fingerprints[first]:
            raise Refusal(
                f"{first} and {name} were fitted to different observations. Their likelihoods must be of the same"
                " values in the same order, with a Jacobian for any transformation,"
                " and all densities or all probabilities."
            )


class Comparison:
    """Made by `compare` or `load`. `failures` say why a model has no fit."""

    def __init__(
        self,
        fits: Mapping[str, Fit],
        failures: Mapping[str, str] | None = None,
        log_prior_odds: Mapping[str, float] | None = None,
        remarks: Sequence[str] = (),
        results: dict[str, Any] | None = None,
    ) -> None:
        _check_same({name: fit.fingerprint() for name, fit in fits.items() if len(fits) > 1})
        self.fits, self.failures, self.remarks = dict(fits), dict(failures or {}), list(remarks)
        self.log_prior_odds = dict(log_prior_odds or dict.fromkeys([*self.fits, *self.failures], 0.0))
        self.results = results or {}
        taken: set[int] = set()
        for fit in fits.values():  # a model keeps its colour unless an earlier one has it
            fit.place = next(place for place in count(fit.place) if place not in taken)
            taken.add(fit.place)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each model, the best first. Nothing is rounded."""
        return ranking.build(self.fits, self.failures, self.log_prior_odds)

    @property
    def _has_effect(self) -> dict[str, bool]:
        """For the models of which it is known. A failed model counts, so that the average is not taken without it."""
        known = {name: fit.record.has_effect for name, fit in self.fits.items()}
        sides = {name: has_effect for name, has_effect in known.items() if has_effect is not None}
        return sides | dict.fromkeys(self.failures, True) if len(set(sides.values())) == 2 else {}

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Does y depend on the group, or on x? The Bayes factor is averaged over the models on each side."""
        terms = {effects.term(self.observations): self._has_effect} if self.observations else {}
        return effects.table(self.table, self.log_prior_odds, terms)

    @property
    def averaged(self) -> dict[str, bool]:
        """Whether each model has the effect, if the verdict is the average over them; otherwise nothing.

        It is so for groups and pairs when several models stand on each side. Curves ask which shape, not whether.
        """
        sides = self._has_effect
        several = min(list(sides.values()).count(side) for side in (False, True)) > 1
        whole = len(sides) == len(self.table) and self.effects.log_bf.notna().all()
        return sides if several and whole and self.observations and self.observations.x is None else {}

    @cached_property
    def misfit(self) -> str:
        """A sentence if the best model fails its check, and so does each that the evidence cannot tell from it."""
        known = self.table[self.table.log_evidence.notna()]
        level = known.index[known.log_evidence > known.log_evidence.max() - wording.LOG_MODERATE]
        if self.observations and self.observations.x is None and self._has_effect.get(next(iter(level), "")) is False:
            # With many data, a slight difference can fail the null's check and still not pay for its prior.
            level = level.append(pd.Index([name for name in known.index if self._has_effect.get(name)][:1]))
        faults = []
        for name in level:
            check = attempt(self.fits[name].check)[0]
            if check is None or check.passed:
                return ""
            faults.append(check.fault)
        return wording.misfit(level[0], faults[0], len(self.table)) if faults else ""

    @property
    def headline(self) -> str:
        """The answer, after any warning that it comes from models that do not fit."""
        if self.averaged and self.observations:
            answer = wording.effect_headline(self.observations, self.effects.log_bf.iloc[0])
        else:
            answer = wording.headline(self.table)
        return wording.despite(self.misfit, answer) if self.misfit else answer

    @property
    def verdict(self) -> str:
        return f"{self.headline} {wording.details(self.table, self.averaged)}".strip()

    @property
    def observations(self) -> Observations | None:
        """As the model that knows most about them sees them."""
        found = [fit.observations for fit in self.fits.values() if fit.observations]
        return max(found, key=lambda data: (data.shape != "sample", data.y_name != "y"), default=None)

    @property
    def left_out(self) -> int:
        """Rows that were not used. `observations.left_out_rows` names them."""
        return self.observations.left_out if self.observations else 0

    @property
    def priors(self) -> dict[str, dict[str, str]]:
        return {name: fit.priors for name, fit in self.fits.items()}

    @property
    def seed(self) -> int:
        return next(iter(self.fits.values())).seed

    def log_bayes_factor(self, model: object, against: object) -> tuple[float, float]:
        """The log Bayes factor of one model against another, and its error."""
        names = [lookup(getattr(item, "name", item), self.table.index, "model") for item in (model, against)]
        if failed := [name for name in names if name in self.failures]:
            raise ModelError(self.failures[failed[0]])
        if names[0] == names[1]:
            raise InputError("Name two different models.")
        first, second = (self.fits[name].evidence() for name in names)
        return first.log_z - second.log_z, float(np.hypot(first.se, second.se))

    def sensitivity(self, parameters: Sequence[str] | None = None, factors: Sequence[float] | None = None) -> Any:
        """The log Bayes factors against the width of the priors; by default those that the models do not share."""
        from pymodels.analysis.sensitivity import sensitivity

        return sensitivity(self, parameters, factors)

    def report(self, path: PathLike, **options: Any) -> Path:
        """Write one self-contained HTML file. The options are `title`, `negligible`, `floor` and `x_range`."""
        from pymodels.report import write

        return write(self, path, **options)

    def save(self, path: PathLike) -> Path:
        """Write one netCDF file, which `pymodels.load` and plain ArviZ can open."""
        from pymodels.storage.saving import save

        return save(self, path)

    def to_csv(self, path: PathLike | None = None) -> str:
        return export.deliver(export.to_csv(self.table), path)

    def to_json(self, path: PathLike | None = None) -> str:
        content = {
            "verdict": self.verdict,
            "effects": self.effects,
            "table": self.table,
            "data": str(self.observations or "as given"),
            "observations": len(self.observations.y) if self.observations else None,
            "left_out": self.left_out,
            "left_out_rows": self.observations.left_out_rows if self.observations else (),
            "priors": self.priors,
            "likelihoods": {name: fit.likelihood for name, fit in self.fits.items() if fit.likelihood},
            "log_prior_odds": self.log_prior_odds,
            "seed": self.seed,
            "remarks": self.remarks,
        }
        return export.deliver(export.to_json(content), path)

    @property
    def notes(self) -> list[str]:
        notes = [f"{name}: {note}" for name, note in self.table.note.items() if note]
        if self.averaged and {"same_mean", "effect_size"} <= set(self.fits):
            factor = wording.from_log(self.log_bayes_factor("effect_size", "same_mean")[0])
            notes.append(f"Assuming equal spreads and normal noise, as JASP does, the Bayes factor would be {factor}.")
        if len(set(self.log_prior_odds.values())) > 1:
            odds = ", ".join(f"{name} {wording.from_log(value)}" for name, value in self.log_prior_odds.items())
            notes.append(f"Prior odds: {odds}.")
        return notes

    def _texts(self) -> tuple[list[str], list[str]]:
        priors = [f"Priors of {name}: {wording.prior_line(priors)}" for name, priors in self.priors.items()]
        return [f"{self.observations or 'Data as given'}. Seed {self.seed}.", *self.remarks], [
            wording.GUIDE,
            *priors,
            *filter(
                None,
                (wording.likelihood_line(fit.observations, fit.likelihood, fit.name) for fit in self.fits.values()),
            ),
            *self.notes,
        ]

    def __repr__(self) -> str:
        above, below = self._texts()
        return "\n".join([*above, "", wording.readable(self.table).to_string(), "", *below, "", self.verdict])

    def _repr_html_(self) -> str:
        above, below = ("<br>".join(map(html.escape, lines)) for lines in self._texts())
        table = wording.readable(self.table).to_html(border=0)
        verdict = f"<p><b>{html.escape(self.verdict)}</b></p>"
        body = f"<p>{above}</p>{table}<p><small>{below}</small></p>{verdict}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
