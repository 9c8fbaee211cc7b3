"""The options that fitting takes, checked before any work starts."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from pymodels.base import limits
from pymodels.base.errors import InputError
from pymodels.base.names import lookup
from pymodels.data.selection import Selection


def check_target(target_se: object, name: str = "target_se") -> None:
    if target_se is not None and not (isinstance(target_se, Real) and 0 < float(target_se) < 1e6):
        raise InputError(f"{name} must be a positive number, not {target_se!r}.")


def check_count(value: object, name: str, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


@dataclass(frozen=True)
class Settings:
    seed: int = field(default_factory=lambda: secrets.randbelow(10**9))
    chains: int = 4
    draws: int = 1000  # in each chain
    target_se: float | None = None
    timeout: float | None = None  # seconds for each step of one model, compiling apart
    sampler: str = "auto"  # "nuts" rules out importance sampling

    def __post_init__(self) -> None:
        for name, least in (("seed", 0), ("chains", 1), ("draws", 100)):
            check_count(getattr(self, name), name, least)
        limits.enforce("chains", self.chains)
        limits.enforce("draws", self.chains * self.draws)
        if self.sampler not in ("auto", "nuts"):
            raise InputError(f"sampler must be 'auto' or 'nuts', not {self.sampler!r}.")
        check_target(self.target_se)
        check_target(self.timeout, "timeout")


@dataclass(frozen=True)
class Options:
    selection: Selection
    settings: Settings
    priors: Mapping[str, str] = field(default_factory=dict)
    stan_data: Any = None  # further data for users' files: a dict, or a Stan JSON file
    observed: Any = ()  # for users' files: the data that their likelihood is about
    as_written: bool = False
    family: str | None = None  # the noise of the models that do not name their own
    counts: Any = None  # the data are a table of counts: in these columns, or True for all but the labels

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Options:
        owners = {item.name: owner for owner in (Selection, Settings, cls) for item in fields(owner)}
        del owners["selection"], owners["settings"]
        given: dict[type, dict[str, Any]] = {Selection: {}, Settings: {}, cls: {}}
        for keyword, value in keywords.items():
            name = lookup(keyword, owners, "option")
            given[owners[name]] |= {} if value is None else {name: value}
        if not isinstance(given[cls].get("priors", {}), Mapping):
            raise InputError("priors must be a dict such as {'sigma': 'exponential(1)'}.")
        return cls(Selection(**given[Selection]), Settings(**given[Settings]), **given[cls])
