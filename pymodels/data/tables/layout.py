"""From a file's rows to named columns of text, without the titles, comments and footnotes."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, islice, pairwise

import numpy as np

from pymodels.base import limits
from pymodels.base.arrays import Ints
from pymodels.base.errors import InputError
from pymodels.base.names import fold
from pymodels.data.tables import header
from pymodels.data.tables.header import Profile, Row
from pymodels.data.tables.numbers import is_number
from pymodels.data.tables.sources import SAMPLE, Rows

_RULE = re.compile(r"[-–—=:_]*")  # under the names: a line, or a row of units where there are none
_MOST_LABELLING = 30  # unused columns that are held as possible labels, so that a wide table stays cheap
_EDGE = 4  # columns at either side that are read even if unused, since they help to tell summary rows from data
_PROFILE_CELLS = 50_000  # a wide table shows its layout in fewer rows
_LEAST_PROFILE_ROWS = 50


@dataclass
class Sheet:
    """Columns of text, and the rows that were taken out of them."""

    names: dict[int, tuple[str, ...]]  # by position in the file: the column's cell in each header row
    columns: dict[int, list[str]]
    lines: Ints
    spacing: int  # the usual step from one row's line to the next
    in_use: list[int]
    labelling: list[int]  # the other columns that are kept, since they may say which rows belong together
    left_out: dict[int, str] = field(default_factory=dict)  # by line, the reason

    def remove(self, lines: Collection[int], reason: str | None = None) -> None:
        """Rows that hold no data need no reason, and are not reported."""
        if not lines:
            return
        kept = ~np.isin(self.lines, list(lines))
        if reason:
            self.left_out |= dict.fromkeys(self.lines[~kept].tolist(), reason)
        self.lines, flags = self.lines[kept], kept.tolist()
        self.columns = {index: list(compress(cells, flags)) for index, cells in self.columns.items()}

    def row(self, position: int) -> list[str]:
        return [cells[position] for cells in self.columns.values()]


@dataclass(frozen=True)
class Hints:
    """What the user has said about the layout."""

    header: Sequence[int] | None
    comments: bool | None
    missing: Collection[str]
    skip: Collection[int]
    keep: Collection[int]
    wanted: Collection[object] | None  # the names of the columns in use, if not all are
    with_labels: bool = False


def arrange(rows: Rows, hints: Hints) -> Sheet:
    top = [
        Row(line, [cell.strip() for cell in cells]) for line, cells in islice(rows, max(hints.header or [0]) + SAMPLE)
    ]
    heading = _heading([row for row in top if row.line not in hints.skip], hints)
    names, top = header.names(heading), [row for row in top if row.line > heading[-1].line]
    if top and all(len(row.cells) == len(names) + 1 and row.cells[0] == str(n) for n, row in enumerate(top, 1)):
        names = [(), *names]  # R's write.table gives its row numbers no name
    profile = _profile(top, hints)
    labelling = _labelling(names, top) if hints.with_labels else []
    sheet, remarks, too_long = _gather(chain(top, rows), names, hints.wanted, labelling, profile.spacing)

    if unknown := set(hints.skip) - set(sheet.lines.tolist() if hints.skip else ()) - set(range(1, heading[-1].line)):
        raise InputError(f"skip= names line {min(unknown)}, which holds no row. Lines count from 1.")
    sheet.remove(hints.skip, "skipped")
    remarks = [row for row in remarks if row.line not in hints.skip and row.line not in hints.keep]
    comments = _comments(remarks, sheet, profile, hints.comments)
    with_numbers = {row.line for row in comments if any(is_number(cell.lstrip("# ")) for cell in row.cells)}
    sheet.remove(with_numbers, "comments with numbers")
    sheet.remove({row.line for row in comments} - with_numbers)
    sheet.remove(_footnotes(sheet))
    sheet.remove(_repeated_names(sheet, heading))
    if len(faults := sheet.lines[np.isin(sheet.lines, list(too_long))]):
        raise InputError(
            f"line {faults[0]} has {too_long[faults[0]]} cells under {len(names)} column names. Put quotation marks"
            f" around any cell that holds the delimiter, name that with delimiter= (--delimiter), or {header.ADVICE}."
        )
    if len(sheet.lines) and all(_RULE.fullmatch(cell) for cell in sheet.row(0)):
        sheet.remove([sheet.lines[0]])
    if len(sheet.lines) and sheet.lines[0] not in hints.keep and _numbers_the_columns(sheet):
        sheet.remove([sheet.lines[0]], "column numbers")
    if not len(sheet.lines):
        raise InputError("it has no rows below its column names.")
    return sheet


def _profile(rows: list[Row], hints: Hints) -> Profile:
    width = max((len(row.cells) for row in rows), default=1)
    limits.enforce("columns", width)
    return Profile(rows[: max(_LEAST_PROFILE_ROWS, _PROFILE_CELLS // width)], hints.missing)


def _heading(top: list[Row], hints: Hints) -> list[Row]:
    top = [row for row in top if not (hints.comments and row.is_remark)]
    if all(row.is_remark and not any(map(is_number, row.cells)) for row in top):
        raise InputError("it has no rows.")
    if hints.header is None:
        return header.find(top, _profile(top, hints))
    named = [row for row in top if row.line in hints.header]
    if not named or len(named) < len(set(hints.header)):
        raise InputError(f"header={','.join(map(str, hints.header))} is not a line with text. Lines count from 1.")
    return named


def _in_use(names: list[tuple[str, ...]], wanted: Collection[object] | None) -> list[int]:
    """The columns that a wanted name may mean, with the unnamed ones that follow them.

    If a name matches none, all are kept, so that the error can list the nearest.
    """
    if wanted is None:
        return list(range(len(names)))
    sought, found, used = {fold(name).lstrip("#") for name in wanted}, set(), []
    matches: set[str] = set()
    for index, parts in enumerate(names):
        if parts:
            matches = sought & {fold(name).lstrip("#") for name in (*parts, " ".join(parts))}
        if matches:
            found |= matches
            used.append(index)
    return used if found == sought else list(range(len(names)))


def _labelling(names: list[tuple[str, ...]], top: list[Row]) -> list[int]:
    """The named columns at the edges, which are held anyway, and the first in which most of the top cells repeat."""
    named = [index for index, parts in enumerate(names) if parts]

    def repeats(index: int) -> bool:
        cells = [row.cells[index] for row in top if index < len(row.cells)]
        return 3 * len(set(cells)) <= 2 * len(cells)

    edges = [index for index in named if not _EDGE <= index < len(names) - _EDGE]
    return sorted({*edges, *islice(filter(repeats, named), _MOST_LABELLING)})


def _gather(
    rows: Iterable[tuple[int, Sequence[str]]],
    names: list[tuple[str, ...]],
    wanted: Collection[object] | None,
    labelling: list[int],
    spacing: int,
) -> tuple[Sheet, list[Row], dict[int, int]]:
    """The only pass over all rows. It also gives those that start with #, and the length of those that are too long."""
    width, in_use = len(names), _in_use(names, wanted)
    held = sorted({*in_use, *labelling, *range(width)[:_EDGE], *range(width)[-_EDGE:]})
    remarks, too_long = [], {}
    lines: list[int] = []
    flat: list[str] = []
    for line, cells in rows:
        if "#" in cells[0] and (row := Row(line, [cell.strip() for cell in cells])).is_remark:
            remarks.append(row)
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                too_long[line] = len(cells)
            cells = [*cells[:width], *[""] * (width - len(cells))]
            limits.enforce("cells", width * len(lines))
        lines.append(line)
        flat.extend(cells if len(held) == width else [cells[index] for index in held])
    columns = {index: list(map(str.strip, flat[place :: len(held)])) for place, index in enumerate(held)}
    sheet = Sheet(
        {index: names[index] for index in held}, columns, np.array(lines, np.int64), spacing, in_use, labelling
    )
    return sheet, remarks, too_long


def _comments(remarks: list[Row], sheet: Sheet, profile: Profile, are_comments: bool | None) -> list[Row]:
    """A row that starts with # is data if its first column holds labels and the rest of it reads as data."""
    if are_comments is False or not remarks:
        return []
    if are_comments or 0 in profile.numeric:
        return remarks
    labels, comments = set(sheet.columns[0]), []
    for row in remarks:
        label = row.cells[0]
        is_data = profile.has_numbers(row) and not profile.has_names(row) and label[1:].strip() not in labels
        if (profile.has_numbers(row) and label[1:] in labels) or (is_data and re.match(r"#\s+\D", label)):
            raise InputError(
                f"line {row.line} may be a comment or data with the label {label!r}."
                " Say which with comments=True or False (--comments, --no-comments)."
            )
        if not is_data:
            comments.append(row)
    return comments


def _footnotes(sheet: Sheet) -> list[int]:
    """The lines of the notes that close the table, below an empty row."""
    start = len(sheet.lines)
    for position in range(len(sheet.lines) - 1, 0, -1):
        cells = [cell for cell in sheet.row(position) if cell]
        if len(cells) != 1 or header.is_result(cells[0]) or re.fullmatch(r"[-+.,\d]+ ?\S*", cells[0]):
            break
        if sheet.lines[position] - sheet.lines[position - 1] > sheet.spacing:
            start = position
    return sheet.lines[start:].tolist()


def _repeated_names(sheet: Sheet, heading: list[Row]) -> list[int]:
    """The lines that say the header again, as where tables were pasted one below another."""
    lines = []
    for row in heading:
        cells = [row.cells[index] if index < len(row.cells) else "" for index in sheet.columns]
        words = [
            (index, cell) for index, cell in zip(sheet.columns, cells, strict=True) if cell and not is_number(cell)
        ]
        if words and words[0][1] in (column := sheet.columns[words[0][0]]):
            lines += [sheet.lines[i] for i, cell in enumerate(column) if cell == words[0][1] and sheet.row(i) == cells]
    return lines


def _numbers_the_columns(sheet: Sheet) -> bool:
    """Whether the first row counts 1, 2, 3 across, as the wells of a plate or the replicates of a group are counted."""
    filled = [index for index, cells in sheet.columns.items() if any(cells[:SAMPLE])]
    if len(filled) < 3 or len(sheet.lines) < 3:
        return False
    corner, *labels = sheet.columns[filled[0]][:SAMPLE]
    counted = [index for index in filled[1:] if sheet.columns[index][0]]
    if len(counted) < 2 or not all(re.fullmatch(r"[0-9]{1,4}", sheet.columns[index][0]) for index in counted):
        return False
    counts = {index: int(sheet.columns[index][0]) for index in counted}
    steps = [(counts[left], counts[right]) for left, right in pairwise(counted) if right == left + 1]
    if not any(b == a + 1 for a, b in steps) or not all(b in (a + 1, 1) for a, b in steps):
        return False
    has_no_label = corner in ("", *sheet.names[filled[0]]) and all(labels)
    below = [cell for index in counted for cell in sheet.columns[index][1:SAMPLE] if cell]
    stands_out = 4 * sum(cell.isdigit() for cell in below) < len(below)  # whole numbers above decimals
    are_replicates = not all(sheet.names[index] for index in counted)
    if has_no_label and (are_replicates or (stands_out and len(counted) > 2)):
        return True
    if has_no_label or (stands_out and len(counted) > 2 and not is_number(corner)):
        line = sheet.lines[0]
        raise InputError(
            f"line {line} may number the columns, or be data. Say which with skip={line} or keep={line}"
            " (--skip, --keep)."
        )
    return False
