"""By how much: the estimates that belong in a verdict, and the model that they come from."""

from dataclasses import replace

import numpy as np

from pymodels.analysis import differences, estimates, naming, ranking, wording
from pymodels.analysis.fitting import sampled
from pymodels.analysis.records import Compared, Fitted, Record, attempt
from pymodels.base.arrays import Floats
from pymodels.data.observations import Observations
from pymodels.inference.variables import Variable
from pymodels.models.noises import NOISES

_MOST_TOLD = 4  # parameters or terms in a verdict; the tables have all
_PLAINER = {"exponential_decay": "half_life", "exponential_growth": "doubling_time"}  # than the curve's rate

type Variables = dict[str, Variable]


def _has_effect(record: Record) -> bool:
    return bool((record.has_effect or record.terms) if record.differing is None else record.differing)


def source(compared: Compared) -> Fitted | None:
    """The best model that has something to estimate. Among shapes of curves or populations, that is simply the best."""
    fits = [
        fit
        for fit in ranking.with_draws(compared)
        if (draws := attempt(sampled, fit)[0]) and draws.diagnostics.converged
    ]
    if not fits:
        return None
    best = fits[0].record
    if best.terms is not None and (shown := ranking.shown_formula(compared)) in fits:
        return shown
    if best.has_effect is None or (best.family == "curves" and best.differing is None):
        return fits[0]
    return next((fit for fit in fits if _has_effect(fit.record)), fits[0])


def _ends(values: Floats) -> tuple[int, int]:
    """The highest level and the lowest."""
    order = np.argsort(np.median(values, axis=(0, 1)), kind="stable")
    return int(order[-1]), int(order[0])


def _pair(values: Floats) -> tuple[int, int]:
    """Of two levels the second against the first, which is often the control."""
    return (1, 0) if values.shape[2] == 2 else _ends(values)


def _at_most(labels: tuple[str, ...]) -> str:
    return f", the widest gap among the {len(labels)}" if len(labels) > 2 else ""


def _stated(subject: str, draws: Floats, unit: str = "") -> str:
    return "{} is {} ({})".format(subject, *wording.estimate(draws, unit))


def _y(data: Observations) -> str:
    return naming.without_unit(data.y_name)


def _event(data: Observations) -> str:
    return f"{data.y_name} = {data.y_labels[1]}" if len(data.y_labels) == 2 else data.y_name


def _named(labels: tuple[str, ...], factor: str, *places: int) -> list[str]:
    """A label such as "2" says nothing without its column's name."""
    is_bare = not all(any(map(str.isalpha, label)) for label in labels)
    return [f"{factor} {labels[place]}" if is_bare else labels[place] for place in places]


def _between(record: Record, data: Observations, factor: str, labels: tuple[str, ...], values: Floats) -> str:
    noise, (later, earlier) = NOISES[record.noise], _pair(values)
    (one, other), (first, second) = _named(labels, factor, later, earlier), (values[..., later], values[..., earlier])
    if noise.has_trials or record.family == "tables":
        ratio, interval = wording.estimate(first * (1 - second) / np.maximum(second * (1 - first), 1e-300))
        shares = " against ".join(wording.percent(float(np.median(share))) for share in (first, second))
        return (
            f"the odds of {_event(data)} are {ratio} times as high in {one} as in {other} ({interval}):"
            f" {shares}{_at_most(labels)}"
        )
    if noise.is_discrete or record.family == "counts":
        ratio, interval = wording.estimate(first / second)
        return f"the rate of {_y(data)} is {ratio} times as high in {one} as in {other} ({interval}){_at_most(labels)}"
    size, interval = wording.shift(first - second, naming.unit(data.y_name))
    kind = "median" if noise.is_logged else "mean"
    subject = f"the {kind}" if data.y_name == "value" else f"the {kind} of {_y(data)}"
    return f"{subject} is {size} in {one} than in {other} ({interval}){_at_most(labels)}"


def levels(fit: Fitted) -> tuple[tuple[str, ...], Floats] | None:
    """The groups' means under a model that is no formula."""
    return differences.levels(estimates.variables(fit), fit.record.observations, NOISES[fit.record.noise].is_logged)


def _of_means(fit: Fitted, data: Observations, found: Variables) -> list[str]:
    is_logged, unit = NOISES[fit.record.noise].is_logged, naming.unit(wording.measured(data))
    if wording.is_contrast(data) and fit.record.has_effect and (means := levels(fit)):
        as_groups = replace(data, y_name=wording.measured(data) or "value")
        return [_between(fit.record, as_groups, data.group_name, *means)]
    if data.shape == "groups" and (means := levels(fit)):
        return [_between(fit.record, data, data.group_name, *means)]
    centre = found.get("mu") or found.get("rate")
    if centre is None or centre.labels or not np.ptp(centre.values):
        return []
    kind, draws = ("median", np.exp(centre.values)) if is_logged else ("mean", centre.values)
    subject = f"the {kind}" if data.y_name == "value" else f"the {kind} of {data.y_name if data.paired else _y(data)}"
    return [_stated(subject, draws, unit)]


def _slope(record: Record, data: Observations, name: str, draws: Floats) -> str:
    noise, unit = NOISES[record.noise], naming.unit(name)
    step = f"for each {unit} of {naming.without_unit(name)}" if unit else f"for each unit of {name}"
    if noise.is_discrete or noise.is_logged:
        subject = f"the odds of {_event(data)} are" if noise.has_trials else f"{_y(data)} is"
        return "{0} multiplied by {2} {1} ({3})".format(subject, step, *wording.estimate(np.exp(draws)))
    size, interval = wording.shift(draws, naming.unit(data.y_name))
    return f"{_y(data)} is {size} {step} ({interval})"


def _main_effects(record: Record, data: Observations, found: Variables) -> dict[str, str]:
    told = {
        one.dimension: _between(record, data, one.dimension, one.labels, one.values)
        for one in found.values()
        if one.role == "levels" and one.dimension in (record.terms or ())
    }
    slopes = found["slope"].labels if "slope" in found else ()
    for name in (covariate.name for covariate in data.covariates if covariate.name in slopes):
        told[name] = _slope(record, data, name, found["slope"].values[..., slopes.index(name)])

    def averaged_over(term: str) -> str:
        crossed = (parts for other in record.terms or () if term in (parts := other.split(":")))
        others = list(dict.fromkeys(part for parts in crossed for part in parts if part != term))
        return f"averaged over {wording.listed(others)}, " if others else ""

    return {term: averaged_over(term) + text for term, text in told.items()}


def _interaction(record: Record, data: Observations, found: Variables, term: str) -> str:
    """One column's effect at the two levels of another where it differs most. Empty for a more involved term."""
    by_factor = {one.dimension: one for one in found.values() if one.role == "levels"}
    cells, parts = by_factor.pop("cell", None), term.split(":")
    factors = [name for name in by_factor if name in parts]
    if len(parts) != 2 or not factors:
        return ""
    if len(factors) == 1:
        (outer,), (covariate,) = factors, set(parts) - set(factors)
        labels, slopes = by_factor[outer].labels, found["slope"]
        values = slopes.values[..., [slopes.labels.index(f"{covariate} | {outer} = {label}") for label in labels]]
        told = {place: _slope(record, data, covariate, values[..., place]) for place in sorted(_ends(values))}
    elif cells and len(by_factor) == 2:
        inner, outer = sorted(factors, key=lambda name: len(by_factor[name].labels))
        grid = cells.values.reshape(*cells.values.shape[:2], *(len(by_factor[name].labels) for name in factors))
        pair = sorted(_ends(by_factor[inner].values))
        grid, labels = np.moveaxis(grid, 2 + factors.index(inner), 3)[..., pair], by_factor[outer].labels
        compared = tuple(by_factor[inner].labels[place] for place in pair)
        places = sorted(_ends(grid[..., 1] - grid[..., 0]))
        told = {place: _between(record, data, inner, compared, grid[:, :, place]) for place in places}
    else:
        return ""
    return "; ".join(f"at {outer} = {labels[place]}, {text}" for place, text in told.items())


def _of_formula(record: Record, data: Observations, found: Variables, log_bfs: dict[str, float]) -> list[str]:
    """The terms that matter, or else the one that comes nearest to it. If none was tested, the main effects."""
    told = _main_effects(record, data, found)
    if not log_bfs:
        return list(told.values())[:_MOST_TOLD]
    tested = {frozenset(term.split(":")): log_bf for term, log_bf in log_bfs.items()}
    support = {term: tested[key] for term in record.terms or () if (key := frozenset(term.split(":"))) in tested}
    told |= {term: _interaction(record, data, found, term) for term in support if ":" in term}
    ranked = sorted((term for term in support if told.get(term)), key=lambda term: -support[term])
    chosen = [term for term in ranked if support[term] > wording.LOG_MODERATE][:_MOST_TOLD]
    if not chosen and max(log_bfs.values()) <= wording.LOG_MODERATE:
        chosen = ranked[:1]
    return [text for term, text in told.items() if term in chosen]


def _of_conditions(record: Record, data: Observations, one: Variable, is_ratio: bool) -> str:
    later, earlier = _pair(one.values)
    first, second = _named(one.labels, data.group_name, later, earlier)
    subject, rest = naming.parameter(record, one.name), _at_most(one.labels)
    if is_ratio:
        ratio, interval = wording.estimate(one.values[..., later] / one.values[..., earlier])
        return f"{subject} is {ratio} times as high in {first} as in {second} ({interval}){rest}"
    unit = naming.unit_of_parameter(record, data, one.name)
    size, interval = wording.shift(one.values[..., later] - one.values[..., earlier], unit)
    return f"{subject} is {size} in {first} than in {second} ({interval}){rest}"


def _of_curve(record: Record, data: Observations, found: Variables) -> list[str]:
    if record.differing:
        return [_of_conditions(record, data, found[name], f"{name}_ratio" in found) for name in record.differing]
    is_free = {name: not prior.endswith(";") for name, prior in record.priors.items()}
    names = [name for name in is_free if is_free[name] and not naming.is_about_scatter(record, name)]
    plainer = _PLAINER.get(naming.zoo_name(record), "")
    names = [plainer if name == "rate" and plainer in found else name for name in names]
    return [
        _stated(naming.parameter(record, name), found[name].values, naming.unit_of_parameter(record, data, name))
        for name in names[:_MOST_TOLD]
        if name in found
    ]


def _of_table(record: Record, data: Observations, shares: Variable) -> list[str]:
    if shares.labels == data.labels:
        return [_between(record, data, data.group_name, shares.labels, shares.values)]
    by_group = shares.values.reshape(*shares.values.shape[:2], len(data.labels), -1)
    category = int(np.ptp(np.median(by_group, axis=(0, 1)), axis=0).argmax())
    later, earlier = _pair(by_group[..., category])
    gap = by_group[..., later, category] - by_group[..., earlier, category]
    size, interval = wording.shift(100 * gap, "percentage points")
    label = data.y_labels[category] if data.y_labels else wording.exact(np.unique(data.y)[category])
    one, other = _named(data.labels, data.group_name, later, earlier)
    return [f"the widest gap is in the share of {label}, which is {size} in {one} than in {other} ({interval})"]


def _of_mixture(data: Observations, found: Variables) -> list[str]:
    centres, unit = found["centre"].values, naming.unit(data.y_name)
    return [
        _stated("the centre of the lower population", centres[..., 0], unit),
        _stated("that of the upper", centres[..., 1], unit),
        _stated("the upper one's share", 100 * found["share"].values[..., 1], "%"),
    ]


def clauses(fit: Fitted, log_bfs: dict[str, float]) -> list[str]:
    """`log_bfs` are those of a formula's terms. Only its author knows what a Stan file's parameters mean."""
    record, data, variables = fit.record, fit.record.observations, attempt(estimates.variables, fit)[0]
    if record.is_users or data is None or variables is None:
        return []
    found = {variable.name: variable for variable in variables}
    if record.terms is not None:
        return _of_formula(record, data, found, log_bfs)
    if record.family == "curves":
        return _of_curve(record, data, found)
    match naming.zoo_name(record):
        case "correlation":
            return [
                _stated("the correlation", found["rho"].values),
                _slope(record, data, data.x_name, found["slope"].values),
            ]
        case "proportion":
            return [_stated(f"the proportion of {_event(data)}", 100 * found["proportion"].values, "%")]
        case "contingency":
            return _of_table(record, data, found["proportion"])
        case "mixture" | "count_mixture":
            return _of_mixture(data, found)
        case "no_correlation":
            return []
    return _of_means(fit, data, found)


def provenance(compared: Compared, fit: Fitted) -> str:
    """What a reader must know of that model's estimates."""
    table, words = ranking.table(compared), naming.models(compared)[fit.name]
    place = list(table.index).index(fit.name)
    origin = f"the model that ranks {place + 1} of {len(table):,}" if place else "the best model"
    origin = origin if table.log_evidence.count() > 1 and place < table.log_evidence.count() else "one model"
    return f"Estimates are posterior medians from {origin}: {words}. {shrinkage(fit.record)}".strip()


def shrinkage(record: Record) -> str:
    is_centred = bool(record.terms or record.differing) or bool({"delta", "rho"} & set(record.priors))
    if is_centred and not record.is_users and (record.differing or record.family != "curves"):
        return "Its priors shrink effects towards none."
    return "Its priors shrink the proportions towards equal shares." if record.family == "tables" else ""
