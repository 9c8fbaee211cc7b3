"""The check of normal groups, for many sets of data at once. What their means and sds leave of y depends on no
parameter, so one set of replicates serves all whose groups have the same sizes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pymodels.base.arrays import Floats, Ints, generator
from pymodels.data.observations import Observations
from pymodels.inference import misfit, residuals
from pymodels.inference.replicates import Tangent
from pymodels.inference.residuals import Judgement
from pymodels.inference.rounding import rounded_like

_SHARED = 4000  # replicates at most. Their error is common to all the sets of data, so it does not average out
_TIED = 1e-9  # of the range of y; what subtraction or a change of units leaves between equal values


class Freedom(NamedTuple):
    """What a model fits."""

    own_means: bool  # a mean for each group
    own_sds: bool
    weighing_sds: tuple[float, ...]  # if the groups have one mean between them: the sds that weigh them in it


def _columns(cells: Ints) -> Floats:
    """Orthonormal, with one for each cell."""
    marks = (cells[:, None] == np.unique(cells)).astype(float)
    return marks / np.sqrt(marks.sum(axis=0))


def _fitted(values: Floats, tangent: Tangent) -> tuple[Floats, Floats]:
    """The means and sds of each row."""
    means = values @ tangent.shifts @ tangent.shifts.T
    return means, np.sqrt((values - means) ** 2 @ tangent.stretches @ tangent.stretches.T) + np.finfo(float).tiny


def check_all(levels: Sequence[Observations], freedom: Freedom, seed: int) -> list[Judgement]:
    orders = [residuals.in_order(data) for data in levels]
    y, codes = np.array([data.y[order] for data, order in zip(levels, orders, strict=True)]), levels[0].codes[orders[0]]
    sds, shifts = np.ones(len(codes)), _columns(codes)[:, : None if freedom.own_means else 0]
    if freedom.weighing_sds:
        sds = np.take(freedom.weighing_sds, codes)
        shifts = (1 / sds / np.linalg.norm(1 / sds))[:, None]
    tangent = Tangent(shifts, 0 * shifts, _columns(codes * freedom.own_sds))
    design = misfit.Design(np.unique(codes, return_index=True)[1], None, levels[0].group_name, tangent)
    origins = y[:, :1] if shifts.size else np.array([[data.null_value] for data in levels])
    scaled = (y - origins) / sds
    noise = generator(seed, "replicates").normal(size=(residuals.replicates_for(len(codes), _SHARED), len(codes)))

    def judged(tested: Floats, replicates: Floats) -> list[Judgement]:
        means, widths = _fitted(values := np.vstack([tested, replicates]), tangent)
        return residuals.judge_each((values - means) / widths, design, len(tested))

    # Ties would be a misfit beside replicates that have none, so data with ties get their own, rounded as they were.
    has_ties = ((np.diff(y) <= _TIED * np.ptp(y, axis=1, keepdims=True)) & (np.diff(codes) == 0)).any(axis=1)
    found = {}
    if len(rows := np.flatnonzero(~has_ties)):
        found = dict(zip(rows.tolist(), judged(scaled[rows], noise), strict=True))
    for row in np.flatnonzero(has_ties).tolist():
        means, widths = _fitted(scaled[row], tangent)
        recorded = rounded_like(origins[row] + sds * (means + widths * noise[: residuals.FEWER_REPLICATES]), y[row])
        (found[row],) = judged(scaled[[row]], (recorded - origins[row]) / sds)
    return [found[row] for row in range(len(levels))]
