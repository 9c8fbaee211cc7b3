"""Finding the name that a user means."""

import csv
import difflib
import unicodedata
from collections.abc import Hashable, Iterable

from pymodels.base.errors import InputError


def squeeze(name: object) -> str:
    """The name without spacing or Unicode variants, such as the two forms of µ."""
    return "".join(unicodedata.normalize("NFKC", str(name)).split())


def fold(name: object) -> str:
    return squeeze(name).casefold()


def lookup[T: Hashable](wanted: object, known: Iterable[T], what: str) -> T:
    """The one of `known` that is `wanted`, exactly or else but for case and spacing."""
    known = list(known)
    matches = [name for name in known if str(name) == str(wanted)]
    matches = matches or [name for name in known if fold(name) == fold(wanted)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"The {what} {wanted!r} is ambiguous: it matches {quoted(matches)}. Rename one of them.")
    folded = {fold(name): name for name in known}
    nearest = [folded[name] for name in difflib.get_close_matches(fold(wanted), folded, n=5, cutoff=0)]
    raise InputError(f"There is no {what} {wanted!r}." + (f" The nearest: {quoted(nearest)}." if nearest else ""))


def quoted(names: Iterable[object], most: int = 6) -> str:
    names = [repr(str(name)) for name in names]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def spans(numbers: Iterable[int], most: int = 12) -> str:
    """Such as "3, 7-9 and 14 more"."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and number == runs[-1][1] + 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    text = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs[:most])
    rest = sum(last - first + 1 for first, last in runs[most:])
    return f"{text} and {rest:,} more" if rest else text


def split_names(text: str) -> list[str]:
    """Names with commas between them. One that holds a comma goes in double quotes."""
    cells = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), [])
    return [name.strip() for name in cells if name.strip()]
