"""Finding the name that a user means."""

import difflib
import unicodedata
from collections.abc import Hashable, Iterable

from pymodels.errors import InputError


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
