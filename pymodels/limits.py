"""Sizes past which input is refused."""

from pymodels.errors import InputError

LIMITS = {
    "bytes in a table": 1_000_000_000,
    "rows": 10_000_000,
    "columns": 20_000,
    "groups": 500,
    "parameters": 2_000,
    "pairs of groups": 5_000,
    "draws a chain": 1_000_000,
}


def enforce(what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise InputError(f"{count:,} {what} is past the limit of {LIMITS[what]:,}.")
