"""Sizes past which input is refused."""

from pymodels.base.errors import InputError

LIMITS = {
    "bytes in a table": 500_000_000,
    "rows": 5_000_000,
    "cells": 50_000_000,
    "columns": 20_000,
    "groups": 500,
    "parameters": 20_000,
    "pairs of groups": 5_000,
    "draws": 4_000_000,
    "chains": 64,
    "characters in a formula": 10_000,
    "terms in a formula": 200,
    "models": 4_096,
    "sub-models with Student-t noise or unequal spreads": 32,
    "sub-models with censored values": 32,
    "sub-models of a counted outcome": 256,
    "effects of one unit": 100,
    "effects outside the largest unit": 1_000,
}


def enforce(what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise InputError(f"{count:,} {what} is past the limit of {LIMITS[what]:,}.")
