"""The terms that a program's text leaves open, and the constant that a likelihood by hand leaves out, by numbers."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import Refusal
from pymodels.engine.density import Density
from pymodels.language import shapes
from pymodels.language.flow import joined
from pymodels.language.observed import LOG_LIK_NAMES
from pymodels.language.roles import Role
from pymodels.language.terms import Term
from pymodels.models.own import areas, stating
from pymodels.models.own.written import Bound

VOUCH = "or take the density as it stands with as_written=True (--as-written)."
_MOST_OPEN = 12  # terms, whose subsets are all tried
_MOST_WORK = 2e6  # observations times numbers in the data, to integrate over each: about ten seconds
_QUADRATURE_ERROR = 2e-4  # for each observation
_ATOL, _RTOL = 1e-6, 1e-9  # between two sums of the same log densities


class Settled(NamedTuple):
    terms: list[Term]  # the open ones that belong to the likelihood
    constant: float  # to add to it


def log_lik_columns(density: Density) -> Ints:
    spans = density.layout.generated
    return np.array(next((spans[name] for name in LOG_LIK_NAMES if name in spans), []), dtype=np.int64)


def _matching(wanted: Floats, sure: Floats, open_terms: dict[Term, Floats], tolerance: float) -> Settled | None:
    """The fewest open terms with which the likelihood is the wanted one, but for a constant."""
    for count in range(len(open_terms) + 1):
        for chosen in combinations(open_terms, count):
            gaps = wanted - sure - sum(open_terms[term] for term in chosen)
            if np.ptp(gaps) <= tolerance + _RTOL * abs(wanted).max():
                return Settled(list(chosen), float(gaps.mean()))
    return None


def _supports(bound: Bound) -> Iterator:
    observed = bound.written.roles.observed
    kinds = [bound.written.reading.program.declared("data")[name] for name in observed]
    limits = [kinds[0].bound(side) if len(kinds) == 1 else None for side in ("lower", "upper")]
    low, high = (shapes.whole_number(limit, bound.numbers) if limit else None for limit in limits)
    is_whole = all(kind.base == "int" for kind in kinds)
    return areas.supports(
        bound.flat(observed), is_whole, -np.inf if low is None else low, np.inf if high is None else high
    )


def _is_density_of_y(bound: Bound, points: Floats, columns: Ints) -> bool:
    """Whether the user's log_lik can be taken at its word: by its text, or as it integrates to 1 where tried."""
    reading = bound.written.reading
    densities = joined(reading.flows.variables.get(name, joined([])) for name in LOG_LIK_NAMES).densities
    if not reading.roles.observed or (densities and all(d.built_in and d.variate.copied for d in densities)):
        return True
    y = bound.flat(reading.roles.observed)
    if len(columns) != len(y):
        return not densities

    def log_area(index: int, nodes: areas.Nodes) -> Floats:
        def of_data(values: Floats) -> Floats:
            return (
                bound.with_flat(reading.roles.observed, values)
                .density(outputs=True)
                .values(points, columns[[index]])[:, 0]
            )

        return areas.log_area(of_data, y, index, nodes)

    tried = np.argsort(y)[[len(y) // 2, -1]]
    return any(
        all((abs(log_area(i, lay(y[i]))) < 10 * _QUADRATURE_ERROR).all() for i in tried) for lay in _supports(bound)
    )


def _by_integration(bound: Bound, sure: list[Term], points: Floats, open_terms: dict[Term, Floats]) -> Settled | None:
    observed = bound.written.roles.observed
    y, here = bound.flat(observed), bound.sum_of(sure, points)
    if not len(y) or len(y) * sum(map(np.size, bound.data.values())) > _MOST_WORK:
        return None
    for lay in _supports(bound):
        wanted = areas.normalised(lambda values: bound.with_flat(observed, values).sum_of(sure, points), y, lay)
        if wanted is not None and (found := _matching(wanted, here, open_terms, _QUADRATURE_ERROR * len(y))):
            return found
    return None


def open_terms(bound: Bound, points: Floats) -> dict[Term, Floats]:
    """Those that the text leaves open and that these data reach, with their values."""
    terms = bound.written.roles.having(Role.PRIOR_UNLESS_NEEDED, Role.IN_DOUBT)
    values = {term: bound.sum_of([term], points) for term in terms}
    return {term: value for term, value in values.items() if value.any()}


def settle(bound: Bound, points: Floats, unsettled: dict[Term, Floats], is_normalised: bool) -> Settled:
    """`points` lie near the posterior. `is_normalised` says that the text shows the sure terms to be a density of y."""
    written = bound.written
    sure = written.roles.having(Role.LIKELIHOOD, Role.JACOBIAN)
    outputs = bound.density(outputs=True)
    columns, found, by_log_lik = log_lik_columns(outputs), None, False
    if len(unsettled) <= _MOST_OPEN:
        if len(columns):
            found = _matching(outputs.values(points, columns).sum(axis=1), bound.sum_of(sure, points), unsettled, _ATOL)
            by_log_lik = bool(found) and _is_density_of_y(bound, points, columns)
        if not by_log_lik:
            found = _by_integration(bound, sure, points, unsettled)
    if not found and not is_normalised:
        about = ", ".join(written.roles.observed) or "its data"
        raise Refusal(
            f"The likelihood in {written.source.name} cannot be shown to be a density of {about}: it may lack a"
            f" constant or a Jacobian. It was taken to be {'; '.join(map(written.quoted, sure)) or 'absent'}. Write it"
            f" with Stan's own distributions, add a log_lik with every constant, {VOUCH}"
        )
    found = found or Settled([], 0.0)
    priors = stating.reached(bound, written.roles.having(Role.PRIOR), points[0])
    with_prior = joined(density.variate for term in priors for density in term.flow.densities).parameters
    for term in unsettled:
        # log_lik may leave out a censored term, so it speaks only for those that use no numbers of the data.
        is_needed_as_prior = not is_normalised and not term.flow.parameters <= with_prior
        shown = (by_log_lik or is_needed_as_prior) and not (
            term.flow.numbers or term.flow.guides or term.flow.densities
        )
        if written.roles.of[term] is Role.IN_DOUBT and term not in found.terms and not shown:
            raise Refusal(
                f"Is {written.quoted(term)} part of the prior or of the likelihood? Name the data that the likelihood"
                f" is about with observed= (--observed), which makes every term that uses none of them prior, {VOUCH}"
            )
    return found
