"""Which rows of a table are titles, comments, names and data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise, zip_longest

from pymodels import limits
from pymodels.errors import InputError
from pymodels.tables.numbers import is_number
from pymodels.tables.sources import SAMPLE, Row

_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?])")
_SUMMARY = re.compile(
    r"(mean|average|avg|median|sd|sem|st(d|d?\.? ?dev)|standard \w+|total|sum|count)[.:]?|n ?[:=]", re.I
)
_HEADER_ADVICE = "give the line of the names with header= (--header)"


def _filled(row: Row) -> set[int]:
    return {column for column, cell in enumerate(row.cells) if cell}


def _is_remark(row: Row) -> bool:
    return row.cells[0].startswith("#") and not _SPREADSHEET_ERROR.fullmatch(row.cells[0])


class _Profile:
    """What the first rows show about each column."""

    def __init__(self, rows: Sequence[Row], missing: Collection[str]) -> None:
        self.missing = missing
        sample = [row for row in rows[:SAMPLE] if any(map(is_number, row.cells))]
        sample = [row for row in sample if not _is_remark(row)] or sample
        columns = list(zip_longest(*(row.cells for row in sample), fillvalue=""))
        counts = [sum(cell not in missing for cell in column) for column in columns]
        self.used = {index for index, count in enumerate(counts) if count}
        self.numeric = {index for index in self.used if 2 * sum(map(is_number, columns[index])) >= counts[index]}
        self.labels = {index: Counter(columns[index]) for index in self.used - self.numeric}
        gaps = sorted(later.line - earlier.line for earlier, later in pairwise(sample))
        self.spacing = gaps[len(gaps) // 2] if len(gaps) > 2 else 1

    def numbers(self, row: Row) -> int:
        return sum(is_number(row.cells[column]) for column in _filled(row) & self.numeric)

    def has_names(self, row: Row) -> bool:
        """Words stand where the data have numbers, and no label of the data stands beside them."""
        filled = _filled(row)
        words = [row.cells[column] for column in filled & self.numeric]
        return any(not is_number(word) and word not in self.missing for word in words) and not any(
            self.labels[column][row.cells[column]] > bool(self.numbers(row)) for column in filled & set(self.labels)
        )

    def could_head(self, row: Row) -> bool:
        covered = len(_filled(row) & self.used)
        enough = min(len(self.used) - (not row.cells[0]), max(2, len(self.used) / 2))
        return covered >= enough and self.has_names(row) and not row.cells[0].endswith(":")


def _find_header(rows: list[Row], profile: _Profile) -> range:
    top = rows[:SAMPLE]
    heads = [index for index, row in enumerate(top) if profile.could_head(row)]
    plain = [index for index in heads if not _is_remark(top[index])]
    start = next((index for index, row in enumerate(top) if profile.numbers(row) and not _is_remark(row)), len(top))
    if start - 1 in heads and not any(index < start for index in plain):
        return range(start - 1, start)  # "# x, y", as NumPy writes it, or a first column that is called "#"
    if not plain:
        line = top[min(start, len(top) - 1)].line
        raise InputError(
            f"no row of column names stands above the numbers in line {line}. Add one, or {_HEADER_ADVICE}."
        )

    def apart(index: int) -> bool:
        return top[index].line - top[index - 1].line > profile.spacing

    first = plain[0]
    for index in plain[1:]:  # a short block of settings may come first, set off by an empty row
        settings = sum(bool(profile.numbers(row)) for row in top[first:index])
        labelled = all(row.cells[0] and not is_number(row.cells[0]) for row in top[first:index])
        once = len({row.cells[0] for row in top[first:index]}) == index - first
        if apart(index) and labelled and once and 3 * settings < min(len(top) - index, 30):
            first = index if top[index].cells != top[first].cells else first
    last = first
    while last + 1 < len(top) and profile.has_names(top[last + 1]) and not profile.numbers(top[last + 1]):
        if _is_remark(top[last + 1]):
            break
        last += 1
    names = [cell for cell in top[last].cells if cell]
    whole = len(set(names)) == len(names) and _filled(top[last]) >= profile.used - {0}
    if first == last:
        merged = len(set(names)) < len(names) and last and not apart(last) and not _is_remark(top[last - 1])
        return range(last - bool(merged), last + 1)
    units = all(re.fullmatch(r"[(\[].*[)\]]", name) for name in names)
    aligned = _filled(top[last - 1]) == _filled(top[last]) and len(names) > 1 and not apart(last)
    return range(last - (units or aligned or not whole or not profile.could_head(top[last])), last + 1)


def _names(header: list[Row]) -> list[tuple[str, ...]]:
    """For each column, its cell in each header row. A merged cell covers the repeated names below it."""
    cells = [[" ".join(cell.split()) for cell in row.cells] for row in header]
    cells[0][0] = cells[0][0].removeprefix("# ")
    columns = [list(parts) for parts in zip_longest(*cells, fillvalue="")]
    repeats = Counter(parts[-1] for parts in columns)
    for before, parts in pairwise(columns):
        if len(parts) > 1 and not parts[0] and parts[-1] and repeats[parts[-1]] > 1:
            parts[0] = before[0]
    return [tuple(filter(None, parts)) for parts in columns]


def _without_comments(rows: list[Row], profile: _Profile) -> list[Row]:
    """A row that starts with # is data if its first column holds labels and the rest of it reads as data."""
    remarks = [row for row in rows if _is_remark(row)]
    if not remarks:
        return rows
    labels = {row.cells[0] for row in rows}
    kept = {
        row.line
        for row in remarks
        if 0 not in profile.numeric
        and row.cells[0][1:].strip() not in labels
        and profile.numbers(row)
        and not profile.has_names(row)
    }
    for row in remarks:
        doubtful = row.cells[0][1:] in labels or (row.line in kept and re.match(r"#\s+\D", row.cells[0]))
        if doubtful and profile.numbers(row) and 0 not in profile.numeric:
            raise InputError(
                f"line {row.line} may be a comment or data with the label {row.cells[0]!r}."
                " Say which with comments=True or False (--comments, --no-comments)."
            )
    return [row for row in rows if row.line in kept or not _is_remark(row)]


def _without_footnotes(rows: list[Row], profile: _Profile) -> list[Row]:
    """Without notes below an empty row, and without summaries such as the mean, which would pass for data."""
    end = len(rows)
    while end > 1 and _filled(rows[end - 1]) == {0} and not is_number(rows[end - 1].cells[0]):
        end -= 1
    rows = rows[:end] if end < len(rows) and rows[end].line - rows[end - 1].line > profile.spacing else rows
    labels = [next(filter(None, row.cells)) for row in rows[-SAMPLE:]]
    count = 0
    while count < len(labels) - 1 and _SUMMARY.fullmatch(label := labels[-1 - count]) and labels.count(label) == 1:
        count += 1
    return rows[: len(rows) - count]


def split(
    rows: list[Row], header: int | Sequence[int] | None, comments: bool | None, missing: Collection[str]
) -> tuple[list[tuple[str, ...]], list[Row]]:
    """The parts of each column's name, and the rows of data."""
    rows = [row for row in rows if not _is_remark(row)] if comments else rows
    if all(map(_is_remark, rows)) and not any(is_number(cell) for row in rows for cell in row.cells):
        raise InputError("it has no rows.")
    limits.enforce("columns", max(len(row.cells) for row in rows))
    profile = _Profile(rows, missing)
    if header is not None:
        lines = {header} if isinstance(header, int) else set(header)
        places = [index for index, row in enumerate(rows) if row.line in lines]
        if not lines or len(places) < len(lines):
            raise InputError(f"header={header!r} is not a line with text. Lines count from 1.")
    elif profile.numeric:
        places = list(_find_header(rows, profile))
    else:
        places = [max(range(len(rows[:SAMPLE])), key=lambda i: len(_filled(rows[i])) * (not _is_remark(rows[i])))]
    names, body = _names([rows[index] for index in places]), rows[places[-1] + 1 :]
    profile = _Profile(body, missing)
    body = _without_footnotes(body if comments is False else _without_comments(body, profile), profile)
    if not body:
        raise InputError("it has no rows below its column names.")
    if all(len(row.cells) == len(names) + 1 and row.cells[0] == str(n) for n, row in enumerate(body, 1)):
        names = [(), *names]  # R's write.table gives its row numbers no name
    for row in body:
        if len(row.cells) > len(names) and any(row.cells[len(names) :]):
            raise InputError(
                f"line {row.line} has {len(row.cells)} cells under {len(names)} column names. Put quotation marks"
                f" around any cell that holds the delimiter, name that with delimiter= (--delimiter),"
                f" or {_HEADER_ADVICE}."
            )
    return names, body
