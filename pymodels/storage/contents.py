"""Between the records that pymodels works with and the text that schema.py describes, with its arrays beside it."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import msgspec
import numpy as np

from pymodels.analysis import predictive
from pymodels.analysis.records import Compared, Fitted, Record, Refused, Results
from pymodels.analysis.sensitivity import Sensitivity
from pymodels.evidence.prior_mass import PriorMass
from pymodels.inference import optima
from pymodels.inference.normalising import Evidence
from pymodels.inference.pointwise import Pointwise
from pymodels.inference.posterior import Posterior
from pymodels.inference.residuals import Check
from pymodels.inference.variables import Variable
from pymodels.models.exporting import Export
from pymodels.storage import schema

# Results of other kinds follow from these, and are computed again.
_RECORDS: dict[str, Any] = {
    "posterior": Posterior,
    "fingerprint": str,
    "prior_mass": PriorMass,
    "evidence": Evidence,
    "laplace": optima.Laplace,
    "maximum_likelihood": optima.MaximumLikelihood,
    "pointwise": Pointwise,
    "by_unit": Pointwise,
    "variables": list[Variable],
    "open_parameters": list[str],
    "check": Check,
    "simulated": predictive.Simulated,
    "curve": predictive.Bands,
    "mean_curves": predictive.Bands,
    "histogram": predictive.Bands,
    "fitted_means": predictive.FittedMeans,
    "leave_one_out": predictive.LeaveOneOut,
    "sensitivity": Sensitivity,
    "export": Export,
}


def _plain(value: Any, arrays: dict[int, tuple[str, np.ndarray]]) -> Any:
    """An array that many models share is stored once."""
    if isinstance(value, np.ndarray):
        return {"array": arrays.setdefault(id(value), (f"array_{len(arrays)}", value))[0]}
    if is_dataclass(value):
        value = {item.name: getattr(value, item.name) for item in fields(value) if item.compare}
    if isinstance(value, dict):
        return {key: _plain(item, arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _listed(results: Results) -> list[dict[str, Any]]:
    return [
        {"kind": kind, "arguments": arguments, "refused" if isinstance(value, Refused) else "value": value}
        for (kind, *arguments), value in results.items()
        if kind in _RECORDS
    ]


def _checked(text: Any) -> schema.Contents:
    contents = msgspec.convert(text, schema.Contents)
    results = [result for fit in contents.fits for result in fit.results]
    for result in results + (contents.comparison.results if contents.comparison else []):
        if not result.refused:
            result.value = msgspec.convert(result.value, schema.VALUES[result.kind])
    return contents


def _entry(fit: Fitted, group: str) -> dict[str, Any]:
    """Models with only an evidence share their program with those that have draws."""
    record = replace(fit.record, source="", program="") if fit.record.evidence_only else fit.record
    return {"group": group, "record": record, "results": _listed(fit.results)}


def written(saved: Fitted | Compared, groups: Mapping[str, str]) -> tuple[Any, dict[str, np.ndarray]]:
    """The text, ready for JSON, and the arrays that it names. `groups` say where each model's groups for ArviZ are."""
    fits, comparison = [saved] if isinstance(saved, Fitted) else list(saved.fits.values()), None
    if isinstance(saved, Compared):
        comparison = {
            name: getattr(saved, name) for name in ("failures", "log_prior_odds", "remarks", "asks_terms", "selection")
        }
        comparison["results"] = _listed(saved.results)
    entries = [_entry(fit, groups[fit.name]) for fit in fits]
    arrays: dict[int, tuple[str, np.ndarray]] = {}
    text = _plain({"fits": entries, "comparison": comparison}, arrays)
    return msgspec.to_builtins(_checked(text)), dict(arrays.values())


def read(text: Any, array: Callable[[str], np.ndarray]) -> tuple[Fitted | Compared, dict[str, str]]:
    """The inverse of `written`."""

    def as_record(part: Any, kind: Any) -> Any:
        return msgspec.convert(msgspec.to_builtins(part), kind, dec_hook=lambda _, named: array(named["array"]))

    def results(listed: list[schema.Result]) -> Results:
        found: Results = {}
        for result in listed:
            key = (result.kind, *(tuple(one) if isinstance(one, list) else one for one in result.arguments))
            found[key] = (
                Refused(result.refused.reason) if result.refused else as_record(result.value, _RECORDS[result.kind])
            )
        return found

    contents = _checked(text)
    groups = {fit.record.name: fit.group for fit in contents.fits}
    fits = [Fitted(as_record(fit.record, Record), None, results(fit.results)) for fit in contents.fits]
    for place, fit in enumerate(fit for fit in fits if not fit.record.evidence_only):
        fit.place = place
    if not (whole := contents.comparison):
        return fits[0], groups
    by_name = {fit.name: fit for fit in fits}
    odds, found = whole.log_prior_odds, results(whole.results)
    return Compared(by_name, whole.failures, odds, whole.remarks, found, whole.asks_terms, whole.selection), groups
