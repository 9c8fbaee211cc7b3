"""Cells that hold numbers, however the decimals and thousands are marked."""

import re
from collections.abc import Iterable

MISSING = frozenset({"", "NA", "NaN", "nan", "NAN"})  # only where a number is expected


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}'’ \xa0\u202f][0-9]{{3}})+)"
    return re.compile(
        rf"[-+−]?(?:(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[-+−]?[0-9]+)?|inf(?:inity)?)", re.I
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = {
    ".": str.maketrans("−", "-", ",'’ \xa0\u202f"),
    ",": str.maketrans("−,", "-.", ".'’ \xa0\u202f"),
}


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that can read it: "1,234" has two."""
    return {mark: float(cell.translate(_PLAIN[mark])) for mark, form in _PATTERNS.items() if form.fullmatch(cell)}


def is_number(cell: str) -> bool:
    return any(form.fullmatch(cell) for form in _PATTERNS.values())


def marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell proves."""
    return {next(iter(found)) for found in map(readings, cells) if len(found) == 1}
