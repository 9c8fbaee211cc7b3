"""Finding an unused column that shows that the rows are not independent, as when many cells come from a few mice.

The rows with one label in one group make a cluster. Each column that may name units is tested by an analysis of
variance of its clusters within the groups. It uses normal scores, so skew, wild values and unequal spreads do no harm.
"""

import re
from collections.abc import Sequence
from functools import reduce
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import InputError
from pymodels.data.observations import Factor, Observations
from pymodels.data.resolving import Resolved
from pymodels.data.tables.values import as_text, as_typed, spell

_FALSE_STOPS = 0.01  # the most that independent rows may be stopped, shared among the columns that are tested
_MOST_COLUMNS = 40  # that are tested, so that a table with a column for each gene stays quick
_MOST_CLUSTERS = 2 / 3  # for each row; with more, repeats are chance ties of a measurement
_NESTED = 0.9  # share of rows whose label is in one group only, which allows for a mistyped one
_SHARED_EFFECT = 0.05  # p-value below which labels act alike in all groups, as a factor's do and restarted ones do not
_WIDEST_GAP = 4  # between neighbouring bins of y, in typical spacings of its values

# Mice 1, 2, 3 in each arm and doses 1, 2, 3 in each arm can give the very same table. Only the name tells them apart.
_UNIT_NAME = re.compile(
    r"(?:.*\bid|(?:bio|biological )?(?:animal|mouse|mice|rat|frog|fish|fly|worm|bird|embryo|larva|plant|tree|subject"
    r"|subj|participant|patient|person|individual|donor|litter|cage|tank|pen|pot|plot|nest|colony|clone|culture|dish"
    r"|flask|plate|well|coverslip|slide|slice|cell|neuron|sample|specimen|batch|experiment|replicate|rep|unit"
    r"|cluster|school|family) ?s?(?: ?(?:id|no|nr|num|number|name|code|label))?)"
)
_FACTOR_NAME = re.compile(r"\b(?:dose|conc|concentration|time|hour|day|week|month|year|age|temp|stage|level|grade)s?\b")
_SERIAL = re.compile(r"(?P<stem>\D*)(?P<number>\d{1,9})")


class Sample(NamedTuple):
    """The observations of one comparison."""

    y: Floats
    groups: Ints
    positions: Ints  # of their rows in the whole table
    factors: tuple[str, ...]
    is_tested: bool

    @classmethod
    def of(cls, data: Observations, positions: Ints) -> Sample:
        groups = reduce(Factor.crossed_with, data.factors).codes if data.factors else data.codes
        names = tuple(factor.name for factor in data.factors)
        return cls(data.as_rates().y, groups, positions, names, data.paired or (bool(names) and not data.covariates))


class _Finding(NamedTuple):
    name: str
    p_value: float
    clusters: int
    is_nested: bool


def _words(name: object) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)))).casefold()


def _names_a_unit(name: object) -> bool:
    return _UNIT_NAME.fullmatch(_words(name)) is not None


def candidates(selection: Resolved) -> list[pd.Series]:
    """The unused columns that may hold labels. Of very many, those named like units come first, and then text."""
    others = selection.others
    if others is None:
        return []
    ranks = [(not _names_a_unit(name), dtype.kind in "iufc") for name, dtype in others.dtypes.items()]
    columns = (others.iloc[:, place] for place in sorted(range(len(ranks)), key=ranks.__getitem__))
    return list(islice(filter(_may_hold_labels, columns), _MOST_COLUMNS))


def _may_hold_labels(column: pd.Series) -> bool:
    """Labels repeat, and are not measurements with decimals."""
    if column.dtype.kind in "fc" and not _names_a_unit(column.name):
        values = column.dropna().to_numpy()
        if (values != values.round()).any():
            return False
    try:
        return 1 < column.nunique() < len(column)
    except TypeError:  # its cells hold lists
        return False


def require_independence(samples: Sequence[Sample], selection: Resolved) -> None:
    """Stop if the user has not said what was replicated, and a column shows that the rows were not."""
    samples = [sample for sample in samples if sample.is_tested]
    columns = candidates(selection) if samples else []
    if not columns:
        return
    positions = np.concatenate([sample.positions for sample in samples])
    rows = pd.DataFrame(
        {
            "y": np.concatenate([sample.y for sample in samples]),
            "sample": np.repeat(np.arange(len(samples)), [len(sample.y) for sample in samples]),
        }
    )
    rows["group"] = _combined(rows["sample"], np.concatenate([sample.groups for sample in samples]))
    within = rows.groupby("group")["y"]
    rows["score"] = special.ndtri((within.rank() - 0.5) / within.transform("size"))
    factors = samples[0].factors
    tested = [found for column in columns if (found := _test(column, positions, rows, bool(factors), selection))]
    if clear := [found for found in tested if found.p_value * len(tested) < _FALSE_STOPS]:
        best = min(clear, key=lambda found: (not _names_a_unit(found.name), not found.is_nested, found.p_value))
        raise InputError(_message(best, factors, len(samples) == 1, len(rows), can_combine=selection.by is not None))


def _message(found: _Finding, factors: tuple[str, ...], is_single: bool, count: int, can_combine: bool) -> str:
    name, what = found.name, "rows" if factors else "pairs"
    size = f": the {count:,} {what} may be no more than {found.clusters:,} replicates" if is_single else ""
    advice = f"If {name} is what was replicated, give unit={name!r} (--unit)"
    if factors and can_combine and not found.is_nested:
        advice += f", or unit={':'.join([*factors, name])!r} if its labels start again in each group"
    return (
        f"The {what} with the same {name!r} resemble one another, so they do not look independent{size}. {advice}."
        f" If the {what} are independent, give unit=False (--unit none)."
    )


def _combined(first: pd.Series, second: pd.Series | Ints) -> Ints:
    return pd.factorize(first.to_numpy() * (int(second.max()) + 1) + np.asarray(second))[0]


def _test(
    column: pd.Series, positions: Ints, rows: pd.DataFrame, has_groups: bool, selection: Resolved
) -> _Finding | None:
    """None if the column cannot be one of units."""
    is_named, is_numeric = _names_a_unit(column.name), column.dtype.kind in "iuf"
    codes, cells = pd.factorize(as_typed(column) if is_named else column)
    texts = as_text(pd.Series([spell(cell) for cell in cells]), selection.missing)
    merged, labels = pd.factorize(texts)
    codes = np.append(merged, -1)[codes]
    if is_named:  # a unit's label is often written on its first row only
        codes = pd.Series(codes).where(codes >= 0).ffill().fillna(-1).to_numpy(np.int64)
    known = codes[positions] >= 0
    if not known.any():
        return None
    rows = rows[known].assign(code=codes[positions][known])
    rows["label"] = _combined(rows["sample"], rows["code"])
    rows["cluster"] = _combined(rows["group"], rows["code"])
    clusters, groups = rows["cluster"].nunique(), rows["group"].nunique()
    if not groups < clusters <= _MOST_CLUSTERS * len(rows):
        return None
    is_nested = has_groups and (rows.groupby("label")["group"].transform("nunique") == 1).mean() >= _NESTED
    if is_numeric:
        rows["value"] = column.to_numpy(float, na_value=np.nan)[positions][known]
    if not is_named:
        may_restart = _are_serial(labels[rows["code"].unique()].tolist())
        if _FACTOR_NAME.search(_words(column.name)) and not is_nested:
            return None
        if not (is_nested or may_restart) or _is_made_from_y(rows):
            return None

    scores = rows["score"] - rows.groupby("group")["score"].transform("mean")
    scores = (scores / scores.groupby(rows["group"]).transform("std")).fillna(0)
    between, between_df = _explained(scores, rows["cluster"]), clusters - groups
    noise, noise_df = float(scores @ scores) - between, len(rows) - clusters
    if not is_named and has_groups and not is_nested:
        shared, shared_df = _explained(scores, rows["label"]), rows["label"].nunique() - rows["sample"].nunique()
        between, between_df = between - shared, between_df - shared_df
        if _p_value(shared, shared_df, between, between_df) < _SHARED_EFFECT:
            return None
    elif not is_named and is_numeric:  # a count or a score that rises with y is no unit
        ranks = rows.groupby("group")["value"].rank(pct=True)
        trend = ranks - ranks.groupby(rows["group"]).transform("mean")
        along = float(trend @ scores) ** 2 / float(trend @ trend)
        if _p_value(along, 1, between - along, between_df - 1) < _SHARED_EFFECT:
            return None
    return _Finding(str(column.name), _p_value(between, between_df, noise, noise_df), clusters, bool(is_nested))


def _explained(scores: pd.Series, by: pd.Series) -> float:
    return float((np.bincount(by, scores) ** 2 / np.bincount(by)).sum())


def _p_value(squares: float, df: int, noise: float, noise_df: int) -> float:
    if min(df, noise_df) < 1 or squares <= 0:
        return 1.0
    return float(special.fdtrc(df, noise_df, squares / df * noise_df / noise)) if noise > 0 else 0.0


def _are_serial(labels: list[str]) -> bool:
    """Such as 1, 2, 3 or m1, m2, m3 or A, B, C. Two labels are too few to tell from a factor."""
    if len(labels) < 3:
        return False
    if all(len(label) == 1 and label.isalpha() for label in labels):
        return sorted(ord(label.upper()[0]) - ord("A") for label in labels) == list(range(len(labels)))
    parts = [match for label in labels if (match := _SERIAL.fullmatch(label))]
    if len(parts) < len(labels) or len({part["stem"] for part in parts}) > 1:
        return False
    numbers = [int(part["number"]) for part in parts]
    return min(numbers) <= 1 and max(numbers) <= len(numbers) + 1  # one may have been lost


def _is_made_from_y(rows: pd.DataFrame) -> bool:
    """Whether the labels cut each group's y into adjoining bins, or are numbers in the order of y."""
    bins = rows.groupby(["group", "cluster"])["y"].agg(["min", "max", "size"])
    if "value" in rows:
        bins["value"] = rows.groupby(["group", "cluster"])["value"].first()
    bins = bins.sort_values(["group", "min"])
    gaps = (bins["min"] - bins.groupby("group")["max"].shift()).dropna()
    if (gaps < 0).any():
        return False
    if "value" in rows and np.sign(bins.groupby("group")["value"].diff().dropna()).nunique() == 1:
        return True
    return bool(gaps.median() <= _WIDEST_GAP * ((bins["max"] - bins["min"]) / (bins["size"] - 1)).mean())
