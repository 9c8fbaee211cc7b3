"""read_table, and finding a column or a row in what it returns."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pymodels.base import limits
from pymodels.base.errors import InputError
from pymodels.base.files import PathLike
from pymodels.base.names import fold, lookup
from pymodels.data.tables import columns, header, layout, numbers, sources, summaries
from pymodels.data.tables.origin import POSITION, Origin, Places, origin_of

_PROVING_CELLS = 20_000  # that are searched for one that shows the decimal mark


def read_table(
    path: PathLike,
    *,
    sheet: str | int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: int | Sequence[int] | None = None,
    comments: bool | None = None,
    missing: str | Iterable[str] = (),
    encoding: str | None = None,
    skip: int | Sequence[int] = (),
    keep: int | Sequence[int] = (),
    only: Collection[object] | None = None,
    with_labels: bool = False,
) -> pd.DataFrame:
    """Read a CSV, TSV or xlsx file. The options are needed only where the file is ambiguous, and an error says so.

    `sheet` is a name or a position from 1, and `header` the line or lines of the column names, from 1.
    `comments` says whether rows that start with # are comments. `missing` lists words that mark an empty cell.
    `skip` lists lines to leave out, and `keep` lines that are data whatever they look like.
    `only` names the columns that are needed, so that the rest of a wide table need not be held. `with_labels`
    adds those that may say which rows belong together.
    """
    path, marks = Path(path), numbers.missing_marks(missing)
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    hints = layout.Hints(
        header=None if header is None else _lines(header, "header"),
        comments=comments,
        missing=numbers.MISSING | marks,
        skip=set(_lines(skip, "skip")),
        keep=set(_lines(keep, "keep")),
        wanted=[only] if isinstance(only, str) else only,
        with_labels=with_labels,
    )
    if both := set(hints.skip) & set(hints.keep):
        raise InputError(f"Line {min(both)} is named in both skip= and keep=.")
    if not path.exists():
        raise InputError(f"Cannot read {path}: there is no such file.")
    try:
        limits.enforce("bytes in a table", path.stat().st_size)
        if path.suffix.lower() in sources.WORKBOOKS:
            rows, delimiter = sources.workbook_rows(path, sheet), None
        else:
            rows, delimiter = sources.text_rows(path, delimiter, encoding)
        table = layout.arrange(rows, hints)
        notation = numbers.Notation(decimal, _proven_mark(table) if delimiter else ".", delimiter)
        parsed = columns.parse_all(table, marks, notation)
        if found := summaries.find(table, parsed, hints.keep):
            table.remove(found, "summary rows")
            parsed = columns.parse_all(table, marks, notation)
        return _frame(path.name, table, parsed, marks, notation)
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _lines(given: Any, option: str) -> list[int]:
    lines = list(given) if pd.api.types.is_list_like(given) else [given]
    if not all(isinstance(line, Integral) and 0 < int(line) <= 2 * limits.LIMITS["rows"] for line in lines):
        raise InputError(f"{option}= takes the numbers of lines, which count from 1, not {given!r}.")
    return lines


def _proven_mark(table: layout.Sheet) -> str | None:
    rows = min(sources.SAMPLE, 1 + _PROVING_CELLS // len(table.columns))
    cells = {numbers.split_limit(cell)[1] for column in table.columns.values() for cell in column[:rows]}
    marks = numbers.proven_marks(map(numbers.readings, cells))
    return marks.pop() if len(marks) == 1 else None


def _name_columns(
    table: layout.Sheet, parsed: dict[int, columns.Parsed]
) -> tuple[dict[int, str], dict[str, list[str]]]:
    """Each column's name, and the runs of columns with numbers that stand side by side under one name."""
    names: dict[int, str] = {}
    runs: dict[str, list[str]] = {}
    owner: tuple[str, ...] = ()  # the name over the run that the last column belongs to
    for index in sorted({*table.in_use, *table.labelling}):
        parts, is_numeric = table.names[index], parsed[index].values is not None or parsed[index].has_outcomes
        if not parts and not any(table.columns[index]):
            continue
        name, before = " ".join(parts), table.names.get(index - 1, ())
        if is_numeric and owner and parts in ((), owner):
            run = runs.setdefault(" ".join(owner), [" ".join(owner)])
            run.append(name := f"{run[0]} ({len(run) + 1})")
        else:
            if len(parts) == len(before) == 2 and parts[0] == before[0] and header.numbered_alike(before[1], parts[1]):
                runs.setdefault(parts[0], [" ".join(before)]).append(name)
            owner = parts if is_numeric else ()
        names[index] = name or f"column {index + 1}"
    return names, runs


def _frame(
    file: str, table: layout.Sheet, parsed: dict[int, columns.Parsed], marks: set[str], notation: numbers.Notation
) -> pd.DataFrame:
    names, runs = _name_columns(table, parsed)
    values = {index: columns.finished(table.columns[index], parsed[index], marks) for index in names}
    frame = pd.DataFrame(values).set_axis(list(names.values()), axis=1)
    jumps = np.flatnonzero(np.diff(table.lines, prepend=-1) != 1)
    left_out = sorted(table.left_out)
    above = np.maximum(np.searchsorted(table.lines, left_out) - 1, 0).tolist()
    origin = Origin(
        file=file,
        names=list(names.values()),
        run_rows=jumps.tolist(),
        run_lines=table.lines[jumps].tolist(),
        parts={name: list(table.names[index]) for index, name in names.items() if len(table.names[index]) > 1},
        side_by_side=runs,
        left_out=[(line, row, table.left_out[line]) for line, row in zip(left_out, above, strict=True)],
        notation=notation,
    )
    typed = {name: columns.spelling(table.columns[index], values[index]) for index, name in names.items()}
    origin.attach(frame, {name: text for name, text in typed.items() if text})
    return frame


def find_column(frame: pd.DataFrame, wanted: object) -> Hashable:
    """The column that `wanted` names. Under two header rows, either row's part will do if it is unique."""
    sought, parts = fold(wanted), origin_of(frame).parts
    if not any(fold(name) == sought for name in frame.columns):
        owners = [name for name in frame.columns if sought in map(fold, parts.get(name, ()))]
        owners = owners or [name for name in frame.columns if f"#{fold(name)}" == sought]
        if len(owners) == 1:
            return owners[0]
    return lookup(wanted, (name for name in frame.columns if name != POSITION), "column")


def file_name(frame: pd.DataFrame) -> str:
    return origin_of(frame).file


def describe_row(frame: pd.DataFrame, position: int) -> str:
    return Places.of(frame).describe(position)
