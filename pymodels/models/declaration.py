"""A model: a Stan file, and what pymodels needs to know to give it data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from pymodels.base.errors import InputError
from pymodels.base.files import PathLike
from pymodels.base.names import lookup
from pymodels.engine.source import Source
from pymodels.models.noises import NOISES, NORMAL, Noise

SIDES = ("greater", "less")
OPTIONS = (*NOISES, *SIDES, "pooled", "unequal")


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(name.strip() for name in (names.split(",") if isinstance(names, str) else map(str, names)))


@dataclass(frozen=True, eq=False)
class Declaration:
    """A model of the zoo or of the user's, with no data yet."""

    name: str
    path: Path = field(repr=False)
    description: str = ""
    family: str | None = None  # groups, sample, pairs, curves or counts; None for a file of the user's
    priors: Mapping[str, str] = field(default_factory=dict, repr=False)  # defaults, in terms of the data's statistics
    needs: tuple[str, ...] = field(default=(), repr=False)  # of the data; see zoo/support.py
    options: tuple[str, ...] = field(default=(), repr=False)
    as_written: bool = field(default=False, repr=False)
    observed: tuple[str, ...] = field(default=(), repr=False)  # the data that a user's likelihood is about, if named
    ridge: tuple[str, ...] = field(default=(), repr=False)  # the coefficients that ridges.stan moves
    include_paths: tuple[Path, ...] = field(default=(), repr=False)
    snapshot: Source | None = field(default=None, repr=False)
    has_effect: bool | None = field(default=None, repr=False)  # whether y depends on the group or x; None if unknown

    @classmethod
    def from_file(
        cls,
        path: PathLike,
        *,
        name: str | None = None,
        observed: str | Iterable[str] = (),
        as_written: bool = False,
        include_paths: Iterable[PathLike] = (),
    ) -> Self:
        """A user's Stan program.

        `observed` names the data that its likelihood is about, where the program leaves doubt.
        `as_written` takes its density as it stands, with no check of the prior's mass.
        """
        path = Path(path).absolute()
        if not path.is_file():
            raise InputError(f"Cannot read {path}: there is no such file.")
        folders = tuple(Path(folder).absolute() for folder in include_paths)
        return cls(
            name or path.stem,
            path,
            f"The Stan program {path.name}",
            observed=as_names(observed),
            as_written=as_written,
            include_paths=folders,
        )

    def with_options(self, *options: str) -> Self:
        """A variant with another noise ("student_t"), one side ("greater", "less"), "unequal" spreads, or counts
        "pooled" over groups."""
        model = self
        for option in options:
            option = lookup(option, OPTIONS, "model option")
            if any({option, earlier} <= set(kind) for earlier in model.options for kind in (NOISES, SIDES)):
                raise InputError(f"{model.name} cannot also be {option}.")
            model = replace(model, name=f"{model.name}:{option}", options=(*model.options, option))
            if option == "pooled" and model.has_effect:
                model = replace(model, has_effect=False)
        return model

    @property
    def noise(self) -> Noise:
        return next((NOISES[option] for option in self.options if option in NOISES), NORMAL)

    def source(self) -> Source:
        """The program as it is on disk now, with its includes."""
        return self.snapshot or Source.read(self.path, self.include_paths)
