"""Cells that hold numbers, however the decimals and thousands are marked, and cells that hold none."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pymodels.base.errors import InputError

MISSING = frozenset({"", "na", "nan", "n/a", "#n/a", "null"})  # only where a number is expected


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:[1-9][0-9]{{0,2}}(?:[{thousands}'’ \xa0\u202f][0-9]{{3}})+|[0-9]+)"
    return rf"[-+−]?(?:(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[-+−]?[0-9]+)?|inf(?:inity)?)"


_PATTERNS = {".": re.compile(_pattern(".", ","), re.I), ",": re.compile(_pattern(",", "."), re.I)}
_PLAIN = {
    ".": str.maketrans("−", "-", ",'’ \xa0\u202f"),
    ",": str.maketrans("−,", "-.", ".'’ \xa0\u202f"),
}
_NUMBER = re.compile("|".join(form.pattern for form in _PATTERNS.values()), re.I)
# A unit starts with a letter or a sign. It has no digit but a power, so that 3x10^5 and 1h30 are not quantities.
_UNIT = r"(?:[%‰°€£$]|[^\W\d_])(?:[^\W\d_]|[%°/·. ⁻]|(?<=[^\W\d_]{2})\^?-?[123](?!\d)|(?<=[msL])\^?-?[123]$)*"
_UNIT_AFTER = re.compile(
    rf"(?P<number>[-+−]?[.,]?[0-9][0-9.,'’ \xa0\u202f]*?(?:[eE][-+−]?[0-9]+)?)\s*(?P<unit>{_UNIT})"
)
_UNIT_BEFORE = re.compile(r"(?P<unit>[€£$¥])\s*(?P<number>.+)")
_LIMIT = re.compile(r"(?:(?P<below>[<≤⩽≦＜])|[>≥⩾≧＞])=?\s*(?P<value>\S.*)")
_UNDETECTED = re.compile(
    r"n\.? ?[dq]\.?|n/d|b\.?[dq]\.?l\.?|[abul]?lo[dq]|tntc|tmtc|undet\w*\.?|(?:not|non)[- ]?(?:detect|quantif)\w*"
    r"|(?:below|above) .*(?:lo[dq]|limit|detection|range).*",
    re.I,
)
_OUT_OF = re.compile(r"([0-9]{1,15})\s*(?:/|(?:out )?of)\s*([0-9]{1,15})", re.I)


def missing_marks(missing: Any) -> set[str]:
    """The user's marks for a missing value, in the form in which a cell's casefold() matches them."""
    return {str(mark).strip().casefold() for mark in (missing if pd.api.types.is_list_like(missing) else [missing])}


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that can read it: "1,234" has two."""
    return {mark: float(cell.translate(_PLAIN[mark])) for mark, form in _PATTERNS.items() if form.fullmatch(cell)}


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_limit(cell: str) -> bool:
    """Such as <0.05 or >LOQ: a measurement that is known only to lie beyond some value."""
    return _LIMIT.fullmatch(cell) is not None


def split_limit(cell: str) -> tuple[int, str]:
    """-1 for a value below the limit or 1 for one above it, and the limit. Any other cell comes back whole, with 0."""
    match = _LIMIT.fullmatch(cell)
    return (-1 if match["below"] else 1, match["value"]) if match else (0, cell)


def lacks_its_limit(cell: str) -> bool:
    """Such as ND or <LOD: beyond what can be measured, with no number to say where that begins."""
    side, limit = split_limit(cell)
    return not is_number(split_unit(limit)[0]) if side else _UNDETECTED.fullmatch(cell) is not None


def out_of(cell: str) -> tuple[float, float] | None:
    """The successes and the trials in a cell such as 7/20."""
    match = _OUT_OF.fullmatch(cell)
    return (float(match[1]), float(match[2])) if match else None


def split_unit(cell: str) -> tuple[str, str]:
    """The number and the unit of a cell such as 12% or 1 uM. Any other cell comes back whole, with no unit."""
    match = None if is_number(cell) else _UNIT_AFTER.fullmatch(cell) or _UNIT_BEFORE.fullmatch(cell)
    return (match["number"], match["unit"]) if match and is_number(match["number"]) else (cell, "")


def proven_marks(found: Iterable[dict[str, float]]) -> set[str]:
    """The decimal marks that some cell's readings prove."""
    return {next(iter(values)) for values in found if len(values) == 1}


@dataclass(frozen=True)
class Notation:
    """What is known of a table's decimal mark, for a cell such as 1,234 that does not show it."""

    named: str | None = None  # by the user
    proven: str | None = None  # by other cells of the table
    delimiter: str | None = ","  # None in a workbook

    def read(self, cells: Iterable[str], place: Callable[[str], str]) -> dict[str, float]:
        """The value of each distinct cell of one column that is a number. `place` says where a cell stands."""
        found = {cell: values for cell in dict.fromkeys(cells) if (values := readings(cell))}
        own = proven_marks(found.values())
        known = self.named or (min(own) if len(own) == 1 else None if own else self.proven)
        # The mark that goes with the delimiter will do, unless whole numbers such as 980 suggest thousands.
        usual = "," if self.delimiter == ";" else "."
        has_whole = self.delimiter != "," and any(len(cell) > 1 and cell.lstrip("-").isdigit() for cell in found)
        chosen = {}
        for cell, values in found.items():
            if len(set(values.values())) == 1:
                chosen[cell] = next(iter(values.values()))
            elif self.delimiter is None and "." in cell:
                chosen[cell] = values["."]  # a workbook's own numbers
            elif known or (usual in cell and not own and not has_whole):
                chosen[cell] = values[known or usual]
            else:
                raise InputError(
                    f"{cell!r} in {place(cell)} may be {values['.']:g} or {values[',']:g}."
                    " Name the decimal mark with decimal='.' or ',' (--decimal)."
                )
        return chosen
