"""A model: a Stan file, and what pymodels needs to know to give it data."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pymodels.base.errors import InputError
from pymodels.base.files import STAN, PathLike, read_text
from pymodels.base.names import lookup
from pymodels.engine.source import Source
from pymodels.models import frame, zoo_frame
from pymodels.models.noises import NOISES, NORMAL, Noise

if TYPE_CHECKING:
    from pymodels.language.formulas import Formula

SIDES = ("greater", "less")
OPTIONS = (*NOISES, *SIDES, "pooled", "unequal")
NOISE_PRIORS = {"sigma": "log_uniform(sigma_low, sigma_high)", "nu": "gamma(2, 0.1) T[1, ]"}
POSITIVE = ("lognormal", "log_uniform", "gamma")  # a parameter whose default prior is one of these lies above zero
_RESERVED = ("y", "none", "spread", "unit_correlation", *NOISE_PRIORS)  # no parameter of a curve can have these names
_UPGRADE = (
    "{file} is from an older `pymodels new`, whose files no longer run. For a curve, keep only the function `curve`,"
    " and add a comment such as `// n ~ lognormal(1, 0.5)` for each parameter. Or run `pymodels new` again."
)
_bundled = cache(Source.read)  # the package's own programs, which do not change


def as_number(prior: object) -> float | None:
    """The value, if a prior is just a number and so fixes its parameter."""
    try:
        value = math.nan if isinstance(prior, bool) else float(prior)  # type: ignore[arg-type]
    except TypeError, ValueError, OverflowError:
        return None
    return value if math.isfinite(value) else None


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
    ridge: tuple[str, ...] = field(default=(), repr=False)  # coefficients in which a curve is linear, for ridges
    include_paths: tuple[Path, ...] = field(default=(), repr=False)
    snapshot: Source | None = field(default=None, repr=False)
    has_effect: bool | None = field(default=None, repr=False)  # whether y depends on the group or x; None if unknown
    formula: Formula | None = field(default=None, repr=False)
    equation: str = field(default="", repr=False)  # of a curve that has no file: Stan, in the frame's variables
    steps: tuple[float, ...] = field(default=(), repr=False)  # and the same as data, for stan/functions/steps.stan
    differ: tuple[str, ...] | None = field(default=None, repr=False)  # between conditions; None if that is not said
    fixed: Mapping[str, float] = field(default_factory=dict, repr=False)  # a curve's parameters that are known
    is_curve_file: bool = field(default=False, repr=False)  # a user's file that defines `curve` and has no blocks
    file_priors: Mapping[str, object] = field(default_factory=dict, repr=False)  # as given to `from_file`

    @classmethod
    def from_curve(
        cls, expression: str, *, name: str | None = None, priors: Mapping[str, object] | None = None
    ) -> Self:
        """A curve in one line, such as "top * x / (K + x)". Every name but x is a parameter.

        Each needs a prior, here or in `fit`, or a number that fixes it. Those given here may use the statistics of the
        data, as in "lognormal(log(y_top), 1)".
        """
        from pymodels.language import curves  # lark is slow to import

        text, tree = curves.parse(expression)
        parameters = [one for one in curves.names(tree) if one not in frame.LANDMARKS]
        stan = curves.as_stan(tree, frame.variables(parameters))
        model = cls(name or "curve", frame.PATH, text, "curves", needs=("x",), has_effect=True, equation=stan)
        model = replace(
            model, ridge=curves.linear(tree, parameters), steps=curves.as_steps(tree, [*parameters, *frame.LANDMARKS])
        )
        return model._with_parameters(parameters, f"the curve {text!r}").with_defaults(priors or {})

    def _with_parameters(self, parameters: Sequence[str], where: str) -> Self:
        """Those of a user's curve, which have no priors yet."""
        if not parameters:
            raise InputError(f"There are no parameters in {where}.")
        if taken := [one for one in parameters if one in _RESERVED or one.startswith(("delta_", "sd_"))]:
            raise InputError(f"In {where}, {taken[0]} needs another name: pymodels uses that one itself.")
        return replace(self, priors=dict.fromkeys(parameters, "") | NOISE_PRIORS)

    def with_defaults(self, priors: Mapping[str, object]) -> Self:
        """A curve with other default priors, which may use the statistics of the data."""
        if not isinstance(priors, Mapping):
            raise InputError("priors must be a dict such as {'K': 'lognormal(0, 1)'}.")
        given = {lookup(key, self.priors, "parameter"): prior for key, prior in priors.items()}
        texts = {key: str(prior) for key, prior in given.items() if as_number(prior) is None}
        return replace(self, priors={**self.priors, **texts}).with_fixed(given)

    @property
    def curve_parameters(self) -> list[str]:
        """Those of its equation, if it is a curve."""
        return [name for name in self.priors if name not in NOISE_PRIORS] if self.family == "curves" else []

    @property
    def is_own_curve(self) -> bool:
        return bool(self.equation) or self.is_curve_file

    @property
    def plateaus(self) -> tuple[str, str]:
        """The first and last, for a curve whose default priors are for its values at the ends of x. Else empty."""
        first, last = (
            next((name for name in self.curve_parameters if self.priors[name].endswith(f" at {end}")), "")
            for end in ("x_min", "x_max")
        )
        return (first, last) if last else ("", "")

    def with_fixed(self, priors: Mapping[str, object]) -> Self:
        """A curve's parameters are fixed by the priors that are numbers, and freed by those that are not."""
        fixed = dict(self.fixed)
        defaults = {**self.priors, "dispersion": "lognormal"} if self.noise.has_dispersion else self.priors
        for name in (name for name in defaults if name in priors and self.family == "curves"):
            if (value := as_number(priors[name])) is None:
                fixed.pop(name, None)
            elif value <= 0 and defaults[name].startswith(POSITIVE):
                raise InputError(f"In {self.name}, {name} is positive, so it cannot be fixed at {value:g}.")
            else:
                fixed[name] = value
        return replace(self, fixed=fixed)

    def _with_differing(self, names: str) -> Self:
        if not self.curve_parameters or self.differ is not None:
            raise InputError(f"{self.name} cannot take differ=. It is for curves, once, as in hill:differ=K+top.")
        wanted = [] if names.strip() == "none" else names.split("+")
        found = {lookup(name, self.curve_parameters, f"parameter of {self.name} called") for name in wanted}
        differ = tuple(name for name in self.curve_parameters if name in found)
        return replace(self, name=f"{self.name}:differ={names}", differ=differ)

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
        priors: Mapping[str, object] | None = None,
    ) -> Self:
        """A user's Stan program, or a curve: a file with no blocks that defines the function `curve`.

        `observed` names the data that its likelihood is about, where the program leaves doubt.
        `as_written` takes its density as it stands, with no check of the prior's mass.
        `priors` are for a curve, as in `from_curve`, and replace those in the file's comments.
        """
        path = Path(path).absolute()
        if not path.is_file():
            raise InputError(f"Cannot read {path}: there is no such file.")
        folders = tuple(Path(folder).absolute() for folder in include_paths)
        model = cls(name or path.stem, path, f"The Stan program {path.name}", include_paths=folders)
        written = Source.read(path, folders)
        if not frame.has_blocks(written):
            curve = replace(model, description=f"the curve in {path.name}", family="curves", needs=("x",))
            return replace(curve, is_curve_file=True, file_priors=priors or {}).as_on_disk()
        if read_text(STAN / "data.stan") in written.text:
            raise InputError(_UPGRADE.format(file=path.name))
        if priors:
            raise InputError(f"{path.name} is a whole program, so give priors= to fit or compare.")
        return replace(model, observed=as_names(observed), as_written=as_written)

    def as_on_disk(self) -> Self:
        """A curve's file may have gained parameters or priors since it was last read."""
        if self.snapshot or not self.is_curve_file:
            return self
        function = frame.read_function(Source.read(self.path, self.include_paths))
        model = self._with_parameters(function.parameters, self.path.name)
        if gone := [name for name in (*self.fixed, *(self.differ or ())) if name not in model.priors]:
            raise InputError(f"{self.path.name} no longer has the parameter {gone[0]}. Call Model.from_file again.")
        priors = {**model.priors, **function.priors(model.priors)}
        model = replace(model, priors=priors, ridge=function.linear, has_effect=function.uses_x)
        return model.with_defaults(self.file_priors)

    def with_options(self, *options: str) -> Self:
        """A variant with another noise ("student_t"), one side ("greater", "less"), "unequal" spreads, counts
        "pooled" over groups, or the parameters of a curve that differ between conditions ("differ=K+top")."""
        model = self
        for option in options:
            if str(option).startswith("differ="):
                model = model._with_differing(option.removeprefix("differ="))
                continue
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
        """The program with its includes. A user's is as it is on disk now."""
        if self.snapshot:
            return self.snapshot
        if self.equation:
            return zoo_frame.source(self.description)
        if self.is_curve_file:
            return frame.around_file(Source.read(self.path, self.include_paths))
        if zoo_frame.holds(self.path):
            return zoo_frame.source(read_text(self.path))
        return _bundled(self.path) if self.path.is_relative_to(STAN) else Source.read(self.path, self.include_paths)
