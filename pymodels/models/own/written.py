"""A user's program, read and rewritten so that its parts can be run by themselves."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pymodels.base import files
from pymodels.base.arrays import Floats
from pymodels.base.errors import ModelError
from pymodels.base.names import lookup
from pymodels.engine import build
from pymodels.engine.density import Density
from pymodels.engine.source import Source
from pymodels.engine.toolchain import BuildError
from pymodels.language import functions, parsing, reading, recording, shapes, switching, uncentring
from pymodels.language import syntax as s
from pymodels.language.reading import Reading, Rewritten
from pymodels.language.recording import Mode
from pymodels.language.terms import Term

SUPPLIED = "supplied_prior_"  # starts the name of the data that hold a prior given with priors=


def tree(source: Source) -> s.Program:
    try:
        return parsing.parse(source.text)
    except parsing.Unreadable as error:
        raise ModelError(f"{source.place(error.line)}: {error}") from None
    except parsing.NotStan as error:
        build.check(source)  # stanc says better what is wrong
        raise ModelError(f"Cannot read {source.place(error.line)} as Stan.") from None


def _prior_functions() -> list[s.Function]:
    """The density of a prior that is data, after the functions that it calls, under names that are no user's."""
    own = parsing.parse(f"functions {{ {files.read_text(files.STAN / 'functions' / 'priors.stan')} }}")
    density = own.defined("prior_lpdf")[0]
    reached = set(own.reached(density))
    needed = replace(own, functions=tuple(parsing.unplaced(one) for one in own.functions if one in reached))
    return functions.renamed(needed, lambda name: f"{SUPPLIED}lpdf" if name == density.name else f"supplied_own_{name}")


def _with_priors(program: s.Program, names: tuple[str, ...]) -> s.Program:
    """The program with a prior, which arrives as data, on every entry of these parameters."""
    if not names:
        return program
    *helpers, density = _prior_functions()
    data, model = list(program.blocks["data"].body), list(program.blocks["model"].body)
    for name in names:
        kind = program.declared("parameters")[name]
        depth = len(kind.dimensions) + (shapes.rank(kind) > len(kind.dimensions))
        entries = [name, *(f"supplied_entry_{level}" for level in range(depth))]
        loops = "".join(f"for ({inner} in {outer}) " for outer, inner in pairwise(entries))
        data += parsing.statements(f"vector[9] {SUPPLIED}{name};")
        model += parsing.statements(f"{loops} target += {density.name}({entries[-1]} | {SUPPLIED}{name});")
    blocks = {"data": s.Block(tuple(data)), "model": s.Block(tuple(model))}
    return replace(program.with_blocks(blocks), functions=(*program.functions, *helpers, density))


class Written:
    """Making one reads the text, and needs no toolchain."""

    def __init__(self, source: Source, observed: tuple[str, ...], supplied: tuple[str, ...]) -> None:
        self.source, program = source, tree(source)
        observed = tuple(
            lookup(name, program.declared("data"), f"variable in the data of {source.name} called") for name in observed
        )
        try:
            self.reading = Reading(_with_priors(program, supplied), observed)
            self._recorded = self.reading.rewritten()
        except parsing.Unreadable as error:
            raise ModelError(f"{source.place(error.line)}: {error}") from None
        self.roles = self.reading.roles

    def _as_source(self, rewritten: Rewritten) -> Source:
        origins = tuple(self.source.origins[line - 1] if line else (self.source.name, 0) for _, line in rewritten.lines)
        return replace(self.source, text="\n".join(text for text, _ in rewritten.lines), origins=origins)

    @cached_property
    def _compilable(self) -> tuple[Source, Rewritten]:
        """What is added is written with no knowledge of most types, so the compilers decide whether it can stay."""
        choices = [self._recorded, self.reading.rewritten(with_records=False)]
        if self._recorded.centred:
            choices.insert(1, self.reading.rewritten(uncentred=False))
            choices.append(self.reading.rewritten(with_records=False, uncentred=False))
        *hopeful, plain = [(self._as_source(choice), choice) for choice in choices]
        # A build of the program as written may be from before it could be uncentred, so it shows no failure.
        for program, choice in (*hopeful, plain):
            if bool(choice.centred) == bool(self._recorded.centred) and build.is_built(program):
                return program, choice
        build.check(self.source)
        for program, choice in hopeful:
            with suppress(ModelError, BuildError):  # whatever else is wrong, the plain program meets it too
                build.build_all([program])
                build.build(program)
                return program, choice
        return plain

    @property
    def program(self) -> Source:
        return self._compilable[0]

    @property
    def roots(self) -> tuple[str, ...] | None:
        """The variables that its records are about; None if it has no records."""
        return self._compilable[1].roots

    @property
    def centred(self) -> tuple[uncentring.Centred, ...]:
        """The parameters that its data can uncentre, parents first."""
        return self._compilable[1].centred

    def quoted(self, term: Term) -> str:
        return f"{reading.as_written(term)} ({self.source.place(term.statement.line)})"


read = lru_cache(maxsize=32)(Written)


class Measured(NamedTuple):
    """A normal approximation to the likelihood of each entry of a parameter."""

    information: Floats
    estimate: Floats


@dataclass(frozen=True)
class Bound:
    """A written program with its data."""

    written: Written
    data: Mapping[str, Any]
    seed: int
    measured: Mapping[str, Measured] = field(default_factory=dict)  # for the parameters that are to be uncentred

    def density(
        self,
        terms: Iterable[Term] | None = None,
        *,
        likelihood: bool = True,
        outputs: bool = False,
        mode: Mode = Mode.NOTHING,
        room: int = 0,
    ) -> Density:
        """With only `terms`, by default all. `outputs` are the program's own generated quantities."""
        every = self.written.reading.switchable
        on = set(every if terms is None else terms)
        switches: dict[str, Any] = {
            switching.TERMS: np.array([term in on for term in every], dtype=np.int64),
            switching.LIKELIHOOD: int(likelihood),
            switching.OUTPUTS: int(outputs),
            recording.MODE: int(mode),
            recording.ROOM: room,
        }
        for name in (one.name for one in self.written.centred):
            information, estimate = self.measured.get(name, np.zeros((2, 0)))
            switches[uncentring.SIZE + name] = len(information)
            switches[uncentring.INFORMATION + name], switches[uncentring.ESTIMATE + name] = information, estimate
        return Density(self.written.program, {**self.data, **switches}, self.seed)

    def sum_of(self, terms: Iterable[Term], points: Floats) -> Floats:
        """These terms alone. Subtracting them from the whole would lose them beside a much larger one."""
        total = self.density(terms).raw(points, jacobian=False)
        fixed = any(not term.switchable for term in self.written.reading.terms)
        return total - self.density(()).raw(points, jacobian=False) if fixed else total

    def changed(self, entries: Mapping[str, Any]) -> Bound:
        return replace(self, data={**self.data, **entries})

    def flat(self, names: Iterable[str]) -> Floats:
        """The entries of these variables in one row, each with its first index running fastest."""
        return np.concatenate([np.zeros(0), *(np.ravel(self.data[name], "F") for name in names)])

    def with_flat(self, names: Iterable[str], values: Floats) -> Bound:
        old = {name: np.asarray(self.data[name]) for name in names}
        parts = np.split(values, np.cumsum([entries.size for entries in old.values()])[:-1])
        return self.changed(
            {
                name: part.reshape(entries.shape, order="F").astype(entries.dtype)
                for part, (name, entries) in zip(parts, old.items(), strict=True)
            }
        )

    @property
    def numbers(self) -> dict[str, float]:
        """The data that are single numbers."""
        return {name: float(value) for name, value in self.data.items() if is_number(value)}


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) or (isinstance(value, np.ndarray) and not value.ndim)


def agree(first: Floats, second: Floats | float) -> bool:
    """Whether two sums of log densities are the same but for rounding."""
    return bool(np.allclose(first, second, rtol=1e-9, atol=1e-6))
