"""A model: a Stan file, and what pymodels needs to know to give it data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pymodels.base.errors import InputError
from pymodels.base.files import STAN, PathLike
from pymodels.base.names import lookup
from pymodels.engine.source import Source
from pymodels.models.noises import NOISES, NORMAL, Noise

if TYPE_CHECKING:
    from pymodels.language.formulas import Formula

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
    family: str | None = None  # groups, sample, pairs, curves, counts or designs; None for a file of the user's
    priors: Mapping[str, str] = field(default_factory=dict, repr=False)  # defaults, in terms of the data's statistics
    needs: tuple[str, ...] = field(default=(), repr=False)  # of the data; see zoo/support.py
    options: tuple[str, ...] = field(default=(), repr=False)
    as_written: bool = field(default=False, repr=False)
    observed: tuple[str, ...] = field(default=(), repr=False)  # the data that a user's likelihood is about, if named
    ridge: tuple[str, ...] = field(default=(), repr=False)  # the coefficients that ridges.stan moves
    include_paths: tuple[Path, ...] = field(default=(), repr=False)
    snapshot: Source | None = field(default=None, repr=False)
    has_effect: bool | None = field(default=None, repr=False)  # whether y depends on the group or x; None if unknown
    formula: "Formula | None" = field(default=None, repr=False)

    @classmethod
    def from_formula(cls, formula: str, *, name: str | None = None, family: str | None = None) -> Self:
        """A linear model in lme4's notation, such as "size ~ arm + (1 | mouse)".

        `family` is the noise. Options may also follow the text, as in "size ~ arm:lognormal".
        """
        from pymodels.language import formulas  # lark is slow to import

        text, options = formula, list[str]()
        while isinstance(text, str) and (last := text.rpartition(":"))[2].strip() in OPTIONS:
            text, options = last[0], [last[2].strip(), *options]
        parsed = formulas.parse(text)
        model = cls("", STAN / "designs/normal.stan", f"The linear model {parsed}", "designs", formula=parsed)
        return replace(model.with_options(*options), name=name or formula).with_family(family)

    def with_family(self, family: str | None) -> Self:
        """With that noise, unless it has its own, and under the same name."""
        if family is None or any(option in NOISES for option in self.options):
            return self
        noise = lookup({"gaussian": "normal", "student": "student_t"}.get(family, family), NOISES, "family")
        return replace(self.with_options(noise), name=self.name)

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
