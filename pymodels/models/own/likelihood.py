"""A user's program parted into its prior and its likelihood: by its text, and then checked by numbers.

The prior is never found by subtraction, which loses all precision where the likelihood is tiny.
It is the program itself, run with its likelihood switched off.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import ModelError, Refusal
from pymodels.engine.density import Density, to_json
from pymodels.language.library import Measure
from pymodels.language.observed import LOG_LIK_NAMES
from pymodels.language.outcomes import Kind
from pymodels.language.recording import Mode
from pymodels.language.roles import Role
from pymodels.language.terms import Term
from pymodels.models.own import records, scales, settling
from pymodels.models.own.records import Recorded, Units
from pymodels.models.own.settling import VOUCH
from pymodels.models.own.written import Bound, Written, agree

_NUDGE = 1e-3  # of the observations' spread
_SLOPE_ERROR = 1e-6  # of a finite difference of something linear
_TOLD_CONSTANT = 1e-3  # a smaller missing constant is within the error of an evidence, and needs no note


@dataclass(frozen=True)
class Pointwise:
    """log_lik and y_rep, from the statements of a likelihood that is one term an observation."""

    recorded: Recorded
    units: Units
    log_jacobian: Floats
    scale: scales.Scale | None = None  # if the variates are a function of y
    shift_sign: float = 0.0  # if they are plus or minus y, with something added

    def log_lik(self, points: Floats, which: Ints | None = None) -> Floats:
        shares = self.units.shares if which is None else self.units.shares[which]
        if shares.nnz == shares.shape[0] and (shares.data == 1).all():
            terms = self.recorded.values(Mode.LOG_LIK, points, shares.indices.astype(np.int64))
        else:
            needed = np.unique(shares.indices).astype(np.int64)
            terms = (shares[:, needed] @ self.recorded.values(Mode.LOG_LIK, points, needed).T).T
        return terms + self.log_jacobian[... if which is None else which] if self.log_jacobian.any() else terms

    def y_rep(self, points: Floats, seed: int, which: Ints) -> Floats:
        """NaN where it cannot be simulated. A censored observation gets the value that was not seen."""
        main = self.units.main[which]
        variates = self.recorded.values(Mode.Y_REP, points, main, seed)
        if self.shift_sign:
            return self.units.value[which] + self.shift_sign * (variates - self.recorded.variates(points, main))
        return self.scale.inverse(variates) if self.scale else variates


@dataclass(frozen=True)
class Likelihood:
    terms: list[Term]
    prior: Density  # as written, on the unconstrained scale
    correction: float  # makes the likelihood as written a density of the observations
    units: Units | None  # None where all the observed variables are taken to count, once each
    pointwise: Pointwise | None
    is_discrete: bool
    own_scale: bool  # it is a density of something else than the observations, which cannot be brought to their scale
    notes: list[str]

    def fingerprint(self, bound: Bound, of_values: str) -> str:
        """`of_values` is that of the observations, which must also be weighted and censored alike."""
        suffix, units = " counts" if self.is_discrete else "", self.units
        if self.own_scale or not of_values:
            texts = [bound.written.quoted(term) for term in self.terms] if self.own_scale and units is None else []
            numbers = units.variate.tolist() if units else to_json(dict(sorted(bound.data.items())))
            return _digest(numbers, texts) + suffix
        if units and ((units.weight != 1).any() or len(set(units.kind)) > 1 or units.kind[0] > Kind.DENSITY):
            return _digest(of_values, units.weight.tolist(), units.kind.tolist())
        return of_values + suffix


def _digest(*content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


def question(written: Written) -> str:
    """What the text alone shows must be asked, if anything."""
    roles, name = written.roles, written.source.name
    if not written.reading.program.declared("data"):
        return f"{name} has no data, and so no likelihood. Give it its data in a data block, {VOUCH}"
    if not roles.observed and not any(one in written.reading.flows.variables for one in LOG_LIK_NAMES):
        return f"Which of the data of {name} were observed? Name them with observed= (--observed), {VOUCH}"
    if mixed := roles.having(Role.MIXED):
        return (
            f"{written.quoted(mixed[0])} holds both prior and likelihood, in a form that cannot be parted."
            f" Give each a statement of its own in the model block, {VOUCH}"
        )
    if roles.bounded_by_data:
        return (
            f"A bound of {roles.bounded_by_data[0]} in {name} comes from the observations. If the prior is meant to end"
            " there, confirm the observed data with observed= (--observed). If the bound only restates the likelihood,"
            f" remove it, {VOUCH}"
        )
    return ""


def _nudged(bound: Bound, index: int) -> tuple[Bound, float]:
    """The data with one observation moved towards the others, and by how much."""
    y = bound.flat(bound.written.roles.observed)
    step = _NUDGE * (y.std() or 1.0) * (1 if y[index] <= y.mean() else -1)
    return bound.with_flat(bound.written.roles.observed, y + step * (np.arange(len(y)) == index)), step


def _shift_sign(recorded: Recorded, units: Units, point: Floats) -> float:
    """1 or -1 if each variate is that times its own y, plus what depends only on earlier ones: then the Jacobian is 1.

    Otherwise 0. It is tried at both ends and in the middle.
    """
    observed, slopes = recorded.bound.written.roles.observed, []
    if len(observed) > 1 or set(units.roots) != set(observed):
        return 0
    for unit in {0, len(units.main) // 2, len(units.main) - 1}:
        nudged, step = _nudged(recorded.bound, units.entry[unit])
        moves = (Recorded(nudged, recorded.count).variates(point[None], units.main)[0] - units.variate) / step
        if abs(moves[:unit]).max(initial=0) > _SLOPE_ERROR:
            return 0
        slopes.append(moves[unit])
    return next((sign for sign in (1, -1) if np.allclose(slopes, sign, atol=_SLOPE_ERROR)), 0)


def _check_prior_is_blind(bound: Bound, terms: list[Term], prior: Density, points: Floats) -> None:
    """Other observations must leave the prior as it is, unless the text shows that it looks at them."""
    observed = bound.written.roles.observed
    y = bound.flat(observed)
    if bound.written.roles.informed or not np.ptp(y if len(y) else [0]):
        return
    other = bound.with_flat(observed, np.where(y == y.max(), y.min(), np.roll(y, 1)))
    with suppress(ModelError):  # the program takes no such data
        if not agree(other.density(terms, likelihood=False)(points), prior(points)):
            raise Refusal(
                f"What was taken for the prior in {bound.written.source.name} changes with {', '.join(observed)}."
                f" Give the likelihood statements of its own, {VOUCH}"
            )


def _on_scale(pointwise: Pointwise, points: Floats) -> Pointwise | None:
    """With the way from the variates back to y, if there is a known one."""
    recorded, units = pointwise.recorded, pointwise.units
    moves = not np.array_equal(recorded.variates(points[1:2], units.main)[0], units.variate)
    if not moves and np.array_equal(units.variate, units.value):
        return pointwise
    if not moves and (scale := scales.recognise(units.value, units.variate)):
        log_jacobian = np.where(units.kind == Kind.DENSITY, units.weight * scale.log_jacobian(units.value), 0)
        return replace(pointwise, log_jacobian=log_jacobian, scale=scale)
    with suppress(ModelError):
        if sign := _shift_sign(recorded, units, points[0]):
            return replace(pointwise, shift_sign=sign)
    return None


def _from_records(bound: Bound, points: Floats) -> Pointwise | None:
    """Its log_lik is of use only if the likelihood is one term an observation."""
    if bound.written.roots is None or not (recorded := Recorded.of(bound, points[0])).count:
        return None
    units = records.gather(bound, recorded.describe(points[0]), bool(bound.written.reading.outcomes.found))
    return Pointwise(recorded, units, np.zeros(len(units.main))) if len(units.main) else None


def separate(bound: Bound, points: Floats, near_posterior: Callable[[], Floats]) -> Likelihood:
    """`points` are any where the density is finite."""
    written, roles = bound.written, bound.written.roles
    if asked := question(written):
        raise Refusal(asked)
    terms, about = roles.having(Role.LIKELIHOOD), ", ".join(roles.observed)
    densities = [d for term in terms for d in term.flow.densities if not d.measure.is_tail]
    recorded = None if roles.by_hand else _from_records(bound, points)
    scaled = recorded and _on_scale(recorded, points)
    on_scale = bool(scaled) if recorded else all(d.variate.copied or not d.variate.numbers for d in densities)
    is_normalised = on_scale and not roles.by_hand
    notes, own_scale, added = [], False, list[Term]()

    # Stan's own distributions are normalised in their variates, so only the Jacobian from those to y is missing.
    correction = float(scaled.log_jacobian.sum()) if scaled else 0.0
    if jacobians := roles.having(Role.JACOBIAN):
        correction -= float(bound.sum_of(jacobians, points[:1])[0])
    if scaled and scaled.scale and not agree(np.array(correction), 0):
        notes.append(
            f"Its likelihood is of {about} transformed ({scaled.scale.form.name}), and was brought to"
            f" the scale of {about} by a log Jacobian of {correction:.4f}."
        )
    if not is_normalised or settling.open_terms(bound, points):
        near = near_posterior()
        unsettled = settling.open_terms(bound, near)
        try:
            added, constant = settling.settle(bound, near, unsettled, is_normalised)
        except Refusal:
            if roles.by_hand or unsettled or any(density.variate.parameters for density in densities):
                raise
            own_scale, correction = True, 0.0
            notes.append(
                f"Its evidence is a density of a function of {about}, and cannot be compared with one of {about}."
            )
        else:
            if added or not is_normalised:
                correction = constant
                if abs(constant) > _TOLD_CONSTANT:
                    notes.append(f"Its likelihood as written lacks a constant of {constant:.4f}, which was added.")

    pointwise = (recorded if own_scale else scaled) if written.reading.outcomes.found and not added else None
    if pointwise and not agree(
        pointwise.log_lik(points).sum(axis=1) - pointwise.log_jacobian.sum(), bound.sum_of(terms, points)
    ):
        pointwise = None
    prior_terms = [term for term in roles.of if term not in {*terms, *added, *jacobians}]
    prior = bound.density(prior_terms, likelihood=False)
    _check_prior_is_blind(bound, prior_terms, prior, points)
    if roles.informed:
        notes.append(f"The prior of {', '.join(roles.informed)} depends on {about}, and was normalised as it stands.")
    units = recorded.units if recorded else None
    if units:
        is_discrete = bool((units.kind == Kind.MASS).all())
    elif densities and not roles.by_hand:
        is_discrete = all(density.measure is Measure.MASS for density in densities)
    else:
        is_discrete = bool(roles.observed) and all(
            np.asarray(bound.data[name]).dtype.kind == "i" for name in roles.observed
        )
    return Likelihood([*terms, *added], prior, correction, units, pointwise, is_discrete, own_scale, notes)
