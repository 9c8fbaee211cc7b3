"""read_table, and the way back from a DataFrame to the file that it came from."""

import json
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pymodels import limits
from pymodels.errors import InputError
from pymodels.files import PathLike
from pymodels.names import fold, lookup
from pymodels.tables import layout, numbers, sources


def read_table(
    path: PathLike,
    *,
    sheet: str | int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: int | Sequence[int] | None = None,
    comments: bool | None = None,
    missing: str | Iterable[str] = (),
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """Read a CSV, TSV or xlsx file. The options are needed only where the file is ambiguous, and an error says so.

    `sheet` is a name or a position from 1, and `header` the line or lines of the column names, from 1.
    `comments` says whether rows that start with # are comments. `missing` lists words that mark an empty cell.
    """
    path = Path(path)
    marks = {missing} if isinstance(missing, str) else set(map(str, missing))
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    if not path.exists():
        raise InputError(f"Cannot read {path}: there is no such file.")
    try:
        limits.enforce("bytes in a table", path.stat().st_size)
        if path.suffix.lower() in sources.WORKBOOKS:
            rows, delimiter = sources.workbook_rows(path, sheet), None
        else:
            rows, delimiter = sources.text_rows(path, delimiter, encoding)
        names, body = layout.split(rows, header, comments, numbers.MISSING | marks)
        limits.enforce("cells", len(names) * len(body))
        return _frame(path.name, names, body, marks, decimal, delimiter)
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"Cannot read {path}: {error}") from None


def _frame(
    file: str,
    names: list[tuple[str, ...]],
    body: list[sources.Row],
    marks: set[str],
    decimal: str | None,
    delimiter: str | None,
) -> pd.DataFrame:
    lines = np.array([row.line for row in body])
    columns = [[row.cells[index] if index < len(row.cells) else "" for row in body] for index in range(len(names))]
    kept = [
        (parts or (f"column {i + 1}",), cells)
        for i, (parts, cells) in enumerate(zip(names, columns, strict=True))
        if parts or any(cells)
    ]
    proven = numbers.marks(cell for _, cells in kept for cell in cells[: sources.SAMPLE]) if delimiter else {"."}
    values = [_column(cells, lines, marks, decimal, proven, delimiter) for _, cells in kept]
    frame = pd.DataFrame(dict(enumerate(values))).set_axis([" ".join(parts) for parts, _ in kept], axis=1)
    jumps = np.flatnonzero(np.diff(lines, prepend=-1) != 1)
    parts = {" ".join(parts): parts for parts, _ in kept if len(parts) > 1}
    # As text, since pandas copies and compares attrs at every step.
    frame.attrs["pymodels"] = json.dumps([file, jumps.tolist(), lines[jumps].tolist(), parts])
    return frame


def _column(
    cells: list[str],
    lines: np.ndarray,
    marks: Collection[str],
    decimal: str | None,
    proven: set[str],
    delimiter: str | None,
) -> np.ndarray | pd.Series:
    """Numbers if every cell is one or is missing. Otherwise text, in which NA is a label like any other."""
    absent = numbers.MISSING | set(marks)
    present = [cell for cell in cells if cell not in absent]
    joined = "\n" + "\n".join(present)
    padded = any(f"\n0{digit}" in joined for digit in range(10)) and joined.replace("\n", "").isdigit()  # 01 is not 1
    if present and not padded and "_" not in joined and decimal != "," and (proven == {"."} or "." not in joined):
        try:
            plain = np.array(
                cells if len(present) == len(cells) else ["nan" if c in absent else c for c in cells], float
            )
            return plain.astype(np.int64) if "." not in joined and _whole(plain) else plain
        except ValueError:
            pass
    counts = Counter(present)
    read = {cell: found for cell in counts if not padded and (found := numbers.readings(cell))}
    if 2 * sum(counts[cell] for cell in read) <= len(present) and any(cells):
        return pd.Series([None if not cell or cell in marks else cell for cell in cells], dtype="str")
    own = {next(iter(found)) for found in read.values() if len(found) == 1}
    chosen: dict[str, float] = {}
    for cell, found in read.items():
        mark = next(iter(found)) if len(set(found.values())) == 1 else _decimal(cell, decimal, own or proven, delimiter)
        if mark is None:
            raise InputError(
                f"{cell!r} in line {lines[cells.index(cell)]} may be {found['.']:g} or {found[',']:g}."
                " Name the decimal mark with decimal='.' or ',' (--decimal)."
            )
        chosen[cell] = found[mark]
    if len(chosen) < len(counts):  # a stray word is an error only if this column is used as numbers
        spelled = {cell: repr(value).removesuffix(".0") for cell, value in chosen.items()}
        return pd.Series(
            [None if not cell or cell in marks else spelled.get(cell, cell) for cell in cells], dtype="str"
        )
    values = np.array([chosen.get(cell, np.nan) for cell in cells])
    return values.astype(np.int64) if not own and _whole(values) else values


def _whole(values: np.ndarray) -> bool:
    return bool(((values == values.round()) & (abs(values) < 2**53)).all())


def _decimal(cell: str, named: str | None, proven: set[str], delimiter: str | None) -> str | None:
    """The mark for a cell such as 1.234 or 1,234, if anything settles it."""
    if delimiter is None and "." in cell:
        return "."  # a workbook's own numbers
    if named or proven:
        return named or (next(iter(proven)) if len(proven) == 1 else None)
    usual = "," if delimiter == ";" else "."
    return usual if usual in cell else None


def find_column(frame: pd.DataFrame, wanted: object) -> Hashable:
    """The column that `wanted` names. Under two header rows, either row's part will do if it is unique."""
    parts = json.loads(frame.attrs["pymodels"])[3] if _was_read(frame) else {}
    if not any(fold(name) == fold(wanted) for name in frame.columns):
        owners = [name for name in frame.columns if fold(wanted) in map(fold, parts.get(name, ()))]
        owners = owners or [name for name in frame.columns if f"#{fold(name)}" == fold(wanted)]
        if len(owners) == 1:
            return owners[0]
    return lookup(wanted, frame.columns, "column")


def _was_read(frame: pd.DataFrame) -> bool:
    return "pymodels" in frame.attrs


def file_name(frame: pd.DataFrame) -> str:
    return json.loads(frame.attrs["pymodels"])[0] if _was_read(frame) else ""


def describe_row(frame: pd.DataFrame, position: int) -> str:
    label = frame.index[position]
    if not _was_read(frame) or not isinstance(label, int | np.integer):
        return f"row {position + 1} (index {label})"
    file, rows, lines, _ = json.loads(frame.attrs["pymodels"])
    run = np.searchsorted(rows, label, "right") - 1
    return f"row {label + 1} (line {lines[run] + label - rows[run]} of {file})"
