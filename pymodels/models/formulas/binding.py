"""From formulas and a table to problems that all have the same rows."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

from pymodels.base import limits
from pymodels.base.errors import InputError
from pymodels.base.names import fold, lookup, quoted
from pymodels.data.counting import Failures, Logged
from pymodels.data.designs import select_design
from pymodels.data.observations import Observations
from pymodels.data.selection import Selection
from pymodels.language.formulas import Formula, Random, Term, sub_models
from pymodels.models import censoring, outcomes
from pymodels.models.declaration import Declaration
from pymodels.models.formulas import scales, support
from pymodels.models.formulas.coding import Coding, combined
from pymodels.models.formulas.collapsed import Collapsed
from pymodels.models.formulas.counted import Counted
from pymodels.models.formulas.design import Design, Frame
from pymodels.models.formulas.sampled import Sampled, noise_priors
from pymodels.models.noises import DISCRETE
from pymodels.models.priors import Prior, parse

_OPTIONS = ("normal", "lognormal", "student_t", "unequal", *DISCRETE)
_OTHER_SHAPES = ("columns", "groups", "pair", "null_value")


def _named_units(selection: Selection) -> list[Term]:
    units = [selection.unit] if isinstance(selection.unit, str) else selection.unit
    if units is None or units is False:
        return []
    if not all(isinstance(unit, str) for unit in units):
        raise InputError("With a formula, unit= is the name of a column.")
    return [tuple(name.strip() for name in unit.split(":")) for unit in units]


def _with_sizes(formulas: list[Formula], selection: Selection) -> Selection:
    """With the totals and the exposure that the formulas name."""
    totals = {(fold(formula.trials), fold(formula.failures)) for formula in formulas}
    offsets = {(fold(one.offset.column), one.offset.takes_log): one.offset for one in formulas if one.offset}
    if len(totals) > 1:
        sides = dict.fromkeys(str(formula).partition(" ~ ")[0] for formula in formulas)
        raise InputError(f"Models must count out of the same totals, but these describe {quoted(sides)}.")
    if len(offsets) > 1:
        raise InputError(f"Formulas that are compared can have one offset, not {quoted(map(str, offsets.values()))}.")
    if (first := formulas[0]).trials or first.failures:
        if selection.trials is not None:
            raise InputError("The formula names its totals, so leave out trials= (--trials).")
        selection = replace(selection, trials=first.trials or Failures(first.failures))
    for offset in offsets.values():
        if selection.exposure is not None:
            raise InputError("The formula has an offset, so leave out exposure= (--exposure).")
        selection = replace(selection, exposure=offset.column if offset.takes_log else Logged(offset.column))
    return selection


def seen_by(formula: Formula, among: list[Formula], data: Observations) -> Observations:
    """An offset that only the others have is not this formula's."""
    is_theirs = not formula.offset and any(other.offset for other in among)
    return replace(data, offset=None, offset_name="") if is_theirs else data


def observations(
    formulas: list[Formula], data: object, selection: Selection, stops: bool
) -> tuple[Observations, list[str]]:
    """The rows that are complete in every column that any of the models uses, and remarks on how they were read."""
    if isinstance(data, Observations):
        return data, []
    if given := [name for name in _OTHER_SHAPES if getattr(selection, name) is not None]:
        raise InputError(f"{given[0]}= does not go with a formula, which names its own columns. where= chooses rows.")
    beside = {role: value for role in ("y", "by", "x") if (value := getattr(selection, role)) is not None}
    if not all(isinstance(value, str) for value in beside.values()):
        raise InputError("With a formula, y=, by= and x= can only be the names of columns.")
    ys = [formula.y for formula in formulas] + [beside.pop("y", formulas[0].y)]
    if len(set(map(fold, ys))) > 1:
        raise InputError(f"Models must describe the same y, but these describe {quoted(dict.fromkeys(ys))}.")
    predictors = [*(name for formula in formulas for name in formula.predictors), *beside.values()]
    groupings = [*(random.grouping for formula in formulas for random in formula.random), *_named_units(selection)]
    if "by" in beside:
        factors = [selection.factors] if isinstance(selection.factors, str) else selection.factors or ()
        selection = replace(selection, factors=[*factors, beside["by"]])
    plain = replace(_with_sizes(formulas, selection), y=None, by=None, x=None)
    return select_design(data, plain, ys[0], list(dict.fromkeys(predictors)), list(dict.fromkeys(groupings)), stops)


def for_other_models(data: Observations, selection: Selection) -> Observations:
    """As zoo models and Stan files see the same rows: with by= and x=, or else with the formulas' one column."""
    units = tuple(unit for unit in data.units if tuple(unit.name.split(":")) in _named_units(selection))
    if units:
        raise InputError("unit= would give the other models other data. Write (1 | unit) in the formulas.")
    if selection.by is None and selection.x is None:
        plain = replace(data, units=())
        return replace(plain, factors=(), covariates=()) if data.shape == "design" else plain
    factors = tuple(factor for factor in data.factors if factor.name == selection.by)
    return replace(
        data, factors=factors, covariates=tuple(c for c in data.covariates if c.name == selection.x), units=()
    )


def random_term(data: Observations, unit: str, fixed: list[Term], one_row_tells: bool = False) -> Random | None:
    """A mean for each level of the unit, and a slope for each term that varies within it and has replicates there.

    Without those slopes, many rows of a few units would pass for many units. None if each level has one row,
    unless `one_row_tells` of its unit, as a count does.
    """
    coding = Coding(data, list(dict.fromkeys(name for term in fixed for name in term)))
    (codes,) = [known.codes for known in data.units if known.name == unit]

    def cells(names: Term) -> int:
        return int(combined([codes, *(coding.observed[name] for name in names)], len(codes)).max()) + 1

    if cells(()) == len(codes) and not one_row_tells:
        return None
    varying = {name for name in coding.observed if cells((name,)) > cells(())}
    slopes = [
        term
        for term in fixed
        if set(term) <= varying
        and cells(tuple(name for name in term if name in coding.factors)) < len(codes) + one_row_tells
    ]
    return Random(((), *sorted(slopes, key=len)), (unit,), correlated=False)


def with_units(
    formulas: list[Formula], data: Observations, units: list[str], one_row_tells: bool = False
) -> tuple[list[Formula], list[str]]:
    """Each gains the same random terms for those of these units that it lacks. Also gives remarks."""
    fixed = list({frozenset(term): term for formula in formulas for term in formula.fixed}.values())
    remarks = []
    for unit in units:
        if not (random := random_term(data, unit, fixed, one_row_tells)):
            remarks.append(f"Each {unit} has one row, so the rows are the units.")
            continue
        formulas = [
            one if any(own.unit == unit for own in one.random) else replace(one, random=(*one.random, random))
            for one in formulas
        ]
        if within := [term[0] for term in fixed if len(term) == 1 and _is_repeated(data, unit, term[0])]:
            remarks.append(
                f"The same {unit} occurs at several levels of {' and '.join(within)}, so these are taken as repeated"
                f" measures. If the labels only restart in each group, use unit='{within[0]}:{unit}'."
            )
    return formulas, remarks


def missing_slopes(formula: Formula, data: Observations) -> list[str]:
    """A remark for each unit whose replicates would count as independent evidence for a factor."""
    remarks, factors = [], {factor.name for factor in data.factors}
    for unit in dict.fromkeys(random.unit for random in formula.random):
        whole = random_term(data, unit, [term for term in formula.fixed if set(term) <= factors])
        held = {term for random in formula.random if random.unit == unit for term in random.terms}
        inner = {name for random in formula.random if random.unit != unit for name in random.grouping}
        if whole and (lacking := [":".join(t) for t in whole.terms if t not in held and not set(t) <= inner]):
            remarks.append(
                f"The formula takes the effect of {' and '.join(lacking)} to be the same in every {unit}. If it is not,"
                f" the evidence is overstated. To let it vary, write {whole}."
            )
    return remarks


def _is_repeated(data: Observations, unit: str, name: str) -> bool:
    pairs = [(one, factor) for one in data.units for factor in data.factors if (one.name, factor.name) == (unit, name)]
    return any(combined([one.codes, factor.codes], len(data.y)).max() >= len(one.labels) for one, factor in pairs)


def units_asked_for(selection: Selection) -> list[str]:
    return [":".join(grouping) for grouping in _named_units(selection)]


def crossing(data: Observations) -> Formula:
    """Every factor, covariate and interaction."""
    names = [*(factor.name for factor in data.factors), *(covariate.name for covariate in data.covariates)]
    limits.enforce("terms in a formula", 2 ** len(names) - 1)
    terms = [term for order in range(len(names)) for term in combinations(names, order + 1)]
    return Formula(data.y_name, tuple(terms))


def _own_priors(model: Declaration) -> list[str]:
    """Those that belong to no term."""
    if model.noise.is_discrete:
        return ["mu", "dispersion"] if model.noise.has_dispersion else ["mu"]
    return noise_priors(model)


def given_priors(models: list[Declaration], priors: Mapping[str, object], alone: bool) -> tuple[dict[str, Prior], dict]:
    """Those that the formulas take, and the rest. With no other models beside them, there must be no rest."""
    of_noise = {name for model in models if model.formula for name in _own_priors(model)}
    is_counted = any(model.noise.is_discrete for model in models if model.formula)
    of_term = scales.as_link_prior if is_counted else scales.as_prior
    names = [name for model in models if model.formula for name in scales.names_of(model.formula)]
    known = {fold(name): name for name in (*names, *of_noise)}
    shared = {name for model in models if not model.formula for name in noise_priors(model)}
    taken = {key: lookup(key, known.values(), "prior called") for key in priors if alone or fold(key) in known}
    rest = {key: value for key, value in priors.items() if key not in taken or taken[key] in shared}
    return {name: (parse if name in of_noise else of_term)(priors[key], name) for key, name in taken.items()}, rest


def knows_its_spread(model: Declaration, data: Observations) -> bool:
    """Whether counting alone sets the scatter, so that even a unit with one row can show an effect of its own."""
    noise = model.noise
    is_single = noise.has_trials and outcomes.trials(data).max() <= 1
    return noise.is_discrete and not noise.has_dispersion and not is_single


def _frame(model: Declaration, data: Observations, groups: Observations | None) -> Frame:
    assert model.formula
    if wrong := [option for option in model.options if option not in _OPTIONS]:
        raise InputError(f"{model.name}: {wrong[0]} is not an option for a formula. It takes {', '.join(_OPTIONS)}.")
    if model.noise.is_discrete and "unequal" in model.options:
        raise InputError(f"{model.name}: unequal is for measurements. A counted outcome's spread follows its mean.")
    outcomes.check(model, data)
    censoring.check(model.name, data)
    frame = Frame.of(data, model.formula, model.noise, groups)
    support.check(frame.columns, has_noise=not knows_its_spread(model, data))
    if not model.noise.is_discrete:
        support.check_noise(frame.columns)
    return frame


def _kind(model: Declaration, data: Observations) -> type[Design]:
    if model.noise.is_discrete:
        return Counted
    return Sampled if noise_priors(model) or data.has_limits else Collapsed


def bind(
    model: Declaration, data: Observations, groups: Observations | None, priors: Mapping[str, Prior], seed: int
) -> Design:
    """`groups` are the observations of any zoo models beside it."""
    return _kind(model, data)(model, seed, _frame(model, data, groups), priors)


def bind_sub_models(model: Declaration, data: Observations, priors: Mapping[str, Prior], seed: int) -> list[Design]:
    assert model.formula
    formulas = sub_models(model.formula)
    if noise_priors(model):
        limits.enforce("sub-models with Student-t noise or unequal spreads", len(formulas))
    if data.has_limits:
        limits.enforce("sub-models with censored values", len(formulas))
    if model.noise.is_discrete:
        limits.enforce("sub-models of a counted outcome", len(formulas))
    frame = _frame(model, data, None)
    models = [
        replace(model, name=str(formula), formula=formula, description=f"The linear model {formula}")
        for formula in formulas
    ]
    return [_kind(model, data)(one, seed, frame, priors) for one in models]
