"""Rows that summarise the rows above them, known by their numbers.

The last rows of the table and of each group are suspects, as are rows that look unlike the data. A suspect's odds of
being a summary start low, and rise by how unlikely it is that data would agree as well with a statistic of the rows
above. At high odds the rows are left out, at middling odds the user is asked. A label alone never removes a row.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from pymodels.base.arrays import Ints
from pymodels.base.errors import InputError
from pymodels.base.names import spans
from pymodels.data.tables import agreement
from pymodels.data.tables.columns import Parsed
from pymodels.data.tables.layout import Sheet
from pymodels.data.tables.signs import Signs

# Odds of a summary against data, as powers of ten. tests/data/test_summaries.py measures what they come to.
_AT_BOTTOM, _AT_END_OF_GROUP, _ELSEWHERE = -1.3, -3.5, -4.0  # before anything is known but the place
_ODD_LABEL, _AFTER_GAP, _EXTRA_DIGITS = 2.0, 1.2, 1.0
_SUMMARY_WORD, _SHORT_WORD = 3.0, 1.0
_IN_SERIES = -2.0  # for each row that is numbered like the data
_NO_STATISTIC = -1.3  # for each row among them that agrees with none
_UNUSUAL_START = -1.5  # neither a mean nor a sum comes first, and no empty row sets it off
_ASK, _SURE = 0.0, 2.3  # even odds, and 200 to 1
_OVERWHELMING = 4.0  # in place of _SURE, for rows that look like the others, and for one number with an odd label
_CLEAR_LEAD = 1.0  # over a rival account of where the summary starts

_FEW = 5  # places with odd labels; where there are more, each says less
_LONGEST = 12  # rows of summary that nothing sets off, at the bottom
_LONGEST_IN_GROUP = 6  # the same, where more data follow
_MOST_GROUPS = 12  # whose summaries may stand together at the bottom without naming their groups in the same column
_PATIENCE = 200_000  # numbers that are summarised in vain before the search skips to the end of the table
_COST_OF_A_TRY = 500  # in such numbers


class _Match(NamedTuple):
    statistic: str
    weight: float  # what it adds to the odds
    block: int  # the first of the rows that it summarises


class _Suspect(NamedTuple):
    rows: range
    matches: dict[int, _Match]  # of those rows that agree with a statistic
    place: float  # the odds from where the rows stand and how they are labelled
    weight: float  # what their numbers add

    @property
    def odds(self) -> float:
        return self.place + self.weight


def _last_before(rows: np.ndarray, stop: int) -> int:
    place = np.searchsorted(rows, stop)
    return int(rows[place - 1]) if place else 0


class _Search:
    """One pass down the table."""

    def __init__(self, signs: Signs, kept: np.ndarray) -> None:
        self.signs, self.kept, self.size = signs, kept, signs.size
        self.gaps = np.flatnonzero(signs.after_gap)
        self.runs = [np.flatnonzero(np.diff(codes, prepend=-2)) for codes in signs.groupings]  # their first rows
        self.odd_starts, self.odd_stops = (
            np.flatnonzero(np.diff(signs.odd, prepend=False, append=False)).reshape(-1, 2).T
        )
        self.ends_group = np.zeros(self.size + 1, bool)  # by the row after it
        self.ends_group[np.concatenate([self.gaps, *self.runs, [self.size]])] = True
        self.is_data = np.ones(self.size, bool)
        self.since = 0  # the row after the last summary
        self.work = 0

    def suspects(self) -> list[list[_Suspect]]:
        """For each place where a summary may end, the rival accounts of it, the best first."""
        is_set_off = np.zeros(self.size + 1, bool)
        is_set_off[[*self.odd_stops, *self.gaps]] = True
        found, wasted, always = [], {True: 0, False: 0}, {True: True, False: True}
        for stop in np.flatnonzero(self.ends_group | is_set_off).tolist():
            kind = bool(is_set_off[stop])
            if wasted[kind] > _PATIENCE and stop < self.size:
                continue
            self.work = _COST_OF_A_TRY
            rivals = [suspect for start in self.starts(stop) if (suspect := self.examine(range(start, stop)))]
            wasted[kind] += self.work
            always[kind] &= bool(rivals) or (stop < self.size and bool(self.signs.odd[stop]))
            if rivals:
                rivals.sort(key=lambda suspect: -suspect.odds)
                found.append(rivals)
                if rivals[0].odds > _ASK:
                    self.is_data[list(rivals[0].matches)], self.since = False, stop
                if rivals[0].odds > _ASK or always[kind]:
                    wasted[kind] = 0
        return found

    def starts(self, stop: int) -> set[int]:
        """Where a summary that ends before the row `stop` may begin."""
        odd, starts = self.signs.odd, {_last_before(self.gaps, stop)}
        if odd[stop - 1]:
            if stop < self.size and odd[stop] and not self.signs.after_gap[stop]:
                return set()
            starts.add(_last_before(self.odd_starts, stop))
        if self.ends_group[stop] and (stop == self.size or not odd[stop - 1]):
            longest = _LONGEST * (1 + len(self.runs)) if stop == self.size else _LONGEST_IN_GROUP
            # Rows that look like data are no part of a summary that is set off below them.
            set_off = max(starts) if stop - max(starts) <= longest else 0
            starts |= set(range(max(stop - longest, set_off), stop))
        return {start for start in starts if start >= max(self.since, 2)}

    def blocks(self, row: int, rows: range) -> list[Ints]:
        """The sets of rows above `rows` that `row`, one of them, might summarise."""
        stop, is_odd, is_last = rows.start, self.signs.odd[row], rows.stop == self.size
        starts = {_last_before(firsts, stop) for firsts in (self.gaps, *self.runs) if len(firsts)}
        if is_odd or is_last or self.signs.after_gap[stop]:
            starts |= {self.since, _last_before(self.odd_stops, stop)}
        blocks = [start + np.flatnonzero(self.is_data[start:stop]) for start in starts | ({0} if is_last else set())]
        for codes in self.signs.groupings if is_last else ():
            above = np.where(self.is_data[:stop], codes[:stop], -1)
            groups = [codes[row]] if codes[row] in above else range(codes.max() + 1)
            blocks += [np.flatnonzero(above == group) for group in groups if len(groups) <= _MOST_GROUPS]
        distinct = {(block[0], len(block)): block for block in blocks if len(block) >= (2 if is_odd else 3)}
        return list(distinct.values())

    def weights(self, row: int, block: Ints, is_plain: bool, is_paragraph: bool) -> dict[str, float]:
        """The statistics of the block that every number in the row agrees with, and what each adds to the odds.

        Zeros and coarse numbers add nothing, nor does a repeated value in a row that nothing sets off.
        """
        weights = {name: math.log10(share) for name, share in agreement.PREVALENCE.items()}
        for column, values in self.signs.measures.items():
            cells, value = self.signs.sheet.columns[column], float(values[row])
            present = block[~np.isnan(values[block])]
            self.work += len(block) + _COST_OF_A_TRY
            if math.isnan(value) or (len(present) and (values[present] == value).all()):
                continue  # such as the dose that the block shares
            if not len(present):
                return {}
            step = agreement.last_digit(value, cells[row])
            data_step = min(agreement.last_digit(values[above], cells[above]) for above in present[-_LONGEST:])
            data, has_extra_digits = values[present], 2 * step < data_step
            chances = agreement.chances(value, step, data, data_step)
            if chances and not has_extra_digits and not self.signs.is_named_as_summary(row):
                nearby = values[max(row - _LONGEST, 0) : row + _LONGEST]
                if not value or agreement.is_coarse(np.append(data, value)):
                    chances = agreement.coarse_chances(value, data, is_paragraph)
                elif is_plain and (value in data or np.count_nonzero(nearby == value) > 1):
                    chances = dict.fromkeys(chances, 1)
            bonus = _EXTRA_DIGITS if has_extra_digits and len(present) > 2 else 0
            weights = {name: w + bonus - math.log10(chances[name]) for name, w in weights.items() if chances.get(name)}
            if not weights:
                break
        return weights if self.signs.has_numbers(row) else {}

    def examine(self, rows: range) -> _Suspect | None:
        signs, matches = self.signs, dict[int, _Match]()
        is_odd = bool(signs.odd[rows.start : rows.stop].all())
        is_paragraph = bool(signs.after_gap[rows.start] and (rows.stop == self.size or signs.after_gap[rows.stop]))
        is_plain = not is_paragraph and not (is_odd and self.ends_group[rows.stop])
        spare = min(len(rows) // 2, _LONGEST_IN_GROUP) if is_odd or is_paragraph else 0
        for count, row in enumerate(rows, 1):
            taken, blocks = {(match.statistic, match.block) for match in matches.values()}, self.blocks(row, rows)
            found = [
                _Match(name, 0 if (name, block[0]) in taken else weight - math.log10(len(blocks)) / 2, int(block[0]))
                for block in blocks
                for name, weight in self.weights(row, block, is_plain, is_paragraph).items()
            ]
            if found and not self.kept[row]:
                matches[row] = max(found, key=lambda match: match.weight)
            elif count - len(matches) > spare or (count > _LONGEST and not is_odd and 2 * len(matches) < count):
                return None
        weight = sum(match.weight for match in matches.values()) + _NO_STATISTIC * (len(rows) - len(matches))
        weight += _IN_SERIES * sum(signs.in_series[row] and not signs.odd[row] for row in rows)
        is_set_off = is_odd and not signs.odd[rows.start - 1]
        return _Suspect(rows, matches, self.prior_odds(rows, matches, is_set_off, is_paragraph), weight)

    def prior_odds(self, rows: range, matches: dict[int, _Match], is_odd: bool, is_paragraph: bool) -> float:
        first = next(iter(matches.values()))
        is_plain = not is_odd and not is_paragraph
        # One group does not have a summary that the others lack.
        closes_one_group = is_plain and not self.ends_group[rows.start] and self.ends_group[: rows.start].any()
        if rows.stop == self.size and not closes_one_group:
            odds = _AT_BOTTOM
        else:
            odds = _AT_END_OF_GROUP if self.ends_group[rows.stop] else _ELSEWHERE
        if is_odd:
            odds += _ODD_LABEL - math.log10(max(1, len(self.odd_starts) / _FEW))
        if is_paragraph and (len(self.gaps) == 1 or len(rows) < 3):
            odds += _AFTER_GAP
        if self.signs.worded[list(matches)].any():
            odds += _SUMMARY_WORD
        elif any(map(self.signs.is_named_as_summary, matches)):
            odds += _SHORT_WORD
        elif not is_paragraph and first.statistic not in ("mean", "sum"):
            odds += _UNUSUAL_START
        return odds


def _recurring(search: _Search, found: list[list[_Suspect]]) -> list[tuple[list[_Suspect], float]]:
    """Suspects that come again after every group, with their joint odds. What is weak in one group tells in all."""
    signs, alike = search.signs, defaultdict(list)
    for suspect in (suspect for rivals in found for suspect in rivals):
        label = signs.odd_label(suspect.rows.start)
        alike[len(suspect.rows), label].append(suspect)
    labelled = Counter(map(signs.odd_label, search.odd_starts.tolist()))
    every_end = [{*firsts[firsts > 0].tolist(), search.size} for firsts in (search.gaps, *search.runs)]
    recurring = []
    for (_, label), suspects in alike.items():
        stops = {suspect.rows.stop for suspect in suspects}
        closes_all = len(suspects) == labelled[label] if label is not None else stops in every_end
        # A label or a place has one meaning, though a second statistic may happen to fit better in some group.
        firsts = Counter(next(iter(suspect.matches.values())).statistic for suspect in suspects)
        blocks = {next(iter(suspect.matches.values())).block for suspect in suspects}
        if len(blocks) > 1 and closes_all and 2 * max(firsts.values()) > len(suspects):
            weight = sum(suspect.weight for suspect in suspects)
            recurring.append((suspects, max(_AT_BOTTOM, *(suspect.place for suspect in suspects)) + weight))
    return sorted(recurring, key=lambda entry: -entry[1])


def _accounts(search: _Search) -> list[tuple[_Suspect, float, list[_Suspect]]]:
    """The best account of each place, its odds, and the rivals that come close."""
    found = search.suspects()
    accounts = {}
    for best, *others in found:
        close = [rival for rival in others if rival.odds > best.odds - _CLEAR_LEAD]
        accounts[best.rows.stop] = (best, best.odds, close)
    settled: set[int] = set()
    for suspects, odds in _recurring(search, found):
        stops = {suspect.rows.stop for suspect in suspects}
        if odds > _ASK and not stops & settled:
            settled |= stops
            for suspect in suspects:
                best, own_odds, _ = accounts[suspect.rows.stop]
                if odds >= own_odds or best is suspect:
                    accounts[suspect.rows.stop] = (suspect, max(odds, own_odds), [])
    return list(accounts.values())


def find(sheet: Sheet, parsed: dict[int, Parsed], keep: Collection[int]) -> list[int]:
    """The lines of the summary rows. Rows in doubt raise an error, unless their lines are in `keep`."""
    signs, kept = Signs(sheet, parsed), np.isin(sheet.lines, list(keep))
    summaries, doubts = set(), {}
    with np.errstate(all="ignore"):
        accounts = _accounts(_Search(signs, kept))
    for suspect, odds, rivals in accounts:
        first, is_one_number = suspect.rows.start, len(suspect.rows) == len(signs.measures) == 1
        is_set_off = signs.worded[first] or signs.after_gap[first] or (signs.odd[first] and not is_one_number)
        is_sure = odds > (_SURE if is_set_off else _OVERWHELMING)
        for row in suspect.rows if odds > _ASK else ():
            match = suspect.matches.get(row)
            is_explained = match or signs.is_named_as_summary(row) or not signs.has_numbers(row)
            if is_sure and is_explained and all(row in rival.rows for rival in rivals):
                summaries.add(row)
            else:
                doubts[row] = f"it has the {match.statistic} of rows above it" if match else "it stands among such rows"
        for row in (row for rival in rivals for row in rival.matches if odds > _ASK and row not in suspect.rows):
            doubts[row] = "it stands next to such rows"
    labels = set(map(signs.odd_label, summaries)) - {None}
    namesakes = [row for row in np.flatnonzero(signs.odd).tolist() if signs.odd_label(row) in labels] if labels else []
    for row in filter(signs.has_numbers, [*np.flatnonzero(signs.worded).tolist(), *namesakes]):
        doubts.setdefault(row, "it is labelled like one, but its numbers do not show it")
    for row in filter(signs.has_numbers, signs.strays()):
        doubts.setdefault(row, "it stands apart from the data")
    if rows := sorted(row for row in doubts if row not in summaries and not kept[row]):
        cells = " ".join(", ".join(filter(None, sheet.row(rows[0]))).split())
        raise InputError(
            f"line {sheet.lines[rows[0]]} ({cells:.60}) may be a summary row or data: {doubts[rows[0]]}."
            f" Leave it out with skip= (--skip), or use it with keep= (--keep)."
            f" The lines in doubt: {spans(sheet.lines[rows].tolist())}."
        )
    return [int(sheet.lines[row]) for row in sorted(summaries) if not kept[row]]
