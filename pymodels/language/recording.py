"""Generated quantities that run the model block again, and record each observation's part of the likelihood.

A record is a column of RECORDS. Data choose what it holds, and how many there is room for.
"""

from dataclasses import replace
from enum import IntEnum
from typing import Any

from pymodels.language import library, parsing, shapes, subjects
from pymodels.language import syntax as s
from pymodels.language.inlining import density_call
from pymodels.language.library import Measure
from pymodels.language.outcomes import Distribution, Gathered, Kind, Outcome, Outcomes
from pymodels.language.shapes import Shapes
from pymodels.language.writing import expression as text

MODE, ROOM, RECORDS, COUNT = "pymodels_mode", "pymodels_room", "pymodels_records", "pymodels_count"
DESCRIPTION = ("root", "entry", "kind", "weight", "value", "variate")
_TRIES = 10_000  # to simulate a value within a truncation


class Mode(IntEnum):
    NOTHING = 0
    LOG_LIK = 1
    Y_REP = 2  # on the scale of the variate; NaN where it cannot be simulated
    DESCRIPTION = 3


def _entries_of(name: str) -> str:
    return f"pymodels_entries_{name}"


def _numbering(name: str, kind: s.Type) -> list[s.Statement]:
    """A variable of the same shape that holds each entry's place, the first index running fastest."""
    plain = shapes.unconstrained(kind)
    sizes = [f"({text(size)})" for size in shapes.extents(kind)]
    indices = [f"pymodels_{axis}" for axis in range(len(sizes))]
    loops = "".join(f"for ({index} in 1 : {size}) " for index, size in zip(indices, sizes, strict=True))
    place = "".join(f" + {' * '.join([f'({index} - 1)', *sizes[:axis]])}" for axis, index in enumerate(indices))
    entry = _entries_of(name) + (f"[{', '.join(indices)}]" if indices else "")
    declaration = s.Declare(replace(plain, base="real") if plain.base == "int" else plain, _entries_of(name))
    return [declaration, *parsing.statements(f"{loops}{entry} = 1{place};")]


def _record(description: list[str], log_lik: str = "not_a_number()", y_rep: str = "") -> str:
    """`y_rep` are statements that set pymodels_y."""
    return f"""
        {COUNT} += 1;
        if ({COUNT} <= {ROOM}) {{
          if ({MODE} == {Mode.LOG_LIK}) {RECORDS}[1, {COUNT}] = {log_lik};
          else if ({MODE} == {Mode.DESCRIPTION}) {RECORDS}[:, {COUNT}] = [{", ".join(description)}]';
          else {{ real pymodels_y; {y_rep} {RECORDS}[1, {COUNT}] = pymodels_y; }}
        }}"""


def _function(family: str, measure: Measure, variate: str, arguments: list[str]) -> str:
    return f"{family}{measure.value}({variate} | {', '.join(arguments)})"


def _generator(family: str, arguments: list[str]) -> str:
    form = library.GENERATORS.get(family, f"{family}_rng({', '.join(f'{{{i}}}' for i in range(len(arguments)))})")
    return form.format(*arguments) if form else "not_a_number()"


class _Entrywise:
    """The parts of a statement as single numbers. Those that may be containers are spread over the observations."""

    def __init__(self, subject: s.Expression, shapes_: Shapes, is_single: bool) -> None:
        self._shapes, self._is_single = shapes_, is_single
        self._declarations = [
            "int pymodels_n = 1;" if is_single else f"int pymodels_n = size(pymodels_flat({text(subject)}));"
        ]

    def __call__(self, node: s.Expression, whole: bool = False, single: bool = False) -> str:
        if self._is_single and (single or self._shapes.is_scalar(node)):
            return f"({text(node)})"
        name = f"pymodels_part{len(self._declarations)}"
        kind = "int" if whole else "real"
        entries = text(node) if whole else f"pymodels_flat({text(node)})"
        self._declarations.append(f"array[pymodels_n] {kind} {name} = pymodels_{kind}s({entries}, pymodels_n);")
        return f"{name}[pymodels_k]"

    def vector(self, node: s.Expression) -> str:
        """For an argument that is one vector for all observations, or an array with one for each."""
        name = f"pymodels_part{len(self._declarations)}"
        vectors = f"pymodels_vectors({text(node)})"
        self._declarations.append(f"array[size({vectors})] vector[rows({vectors}[1])] {name} = {vectors};")
        return f"{name}[size({name}) == 1 ? 1 : pymodels_k]"

    def around(self, body: str) -> str:
        return f"{{ {' '.join(self._declarations)} for (pymodels_k in 1 : pymodels_n) {{ {body} }} }}"


class Recorder:
    def __init__(self, program: s.Program, shapes_: Shapes, outcomes: Outcomes, totals: set[str]) -> None:
        self._program, self._shapes, self._outcomes, self._totals = program, shapes_, outcomes, totals
        self.roots: list[str] = []  # by the number in a record, from 1. A limit that is spelt out has 0
        self._records: dict[s.Statement, list[str]] = {}
        for outcome in outcomes.found:
            written = (
                self._of_distribution(outcome, outcome.distribution) if outcome.distribution else self._of_term(outcome)
            )
            self._records.setdefault(outcome.term.statement, []).append(written)
        for statement, mentions in ({} if outcomes.found else outcomes.mentions()).items():
            self._records[statement] = [self._of_mention(*mention) for mention in mentions]

    def _description(self, each: _Entrywise, subject: s.Expression, kind: Kind, weight: str, variate: str) -> list[str]:
        name = subjects.root(subject) if subjects.is_pick(subject) else ""
        if name not in self._outcomes.subjects.roots:
            return ["0", "0", str(kind), weight, variate, variate]
        self.roots += [] if name in self.roots else [name]
        entry = each(subjects.rooted(subject, _entries_of(name)), single=True)
        return [str(self.roots.index(name) + 1), entry, str(kind), weight, each(subject, single=True), variate]

    def _of_mention(self, subject: s.Expression, variate: s.Expression, kind: Kind) -> str:
        each = _Entrywise(subject, self._shapes, self._shapes.is_scalar(variate))
        return each.around(_record(self._description(each, subject, kind, "1", each(variate))))

    @staticmethod
    def _weight(outcome: Outcome) -> str:
        return f"({outcome.term.sign} * ({text(outcome.weight) or 1}))"

    def _of_distribution(self, outcome: Outcome, found: Distribution) -> str:
        each, family = _Entrywise(outcome.subject, self._shapes, self._shapes.is_scalar(found.variate)), found.family
        discrete, shared = family in library.DISCRETE, library.SHARED_ARGUMENTS.get(family, ())
        variate = each(found.variate, discrete)
        arguments = [
            each.vector(argument)
            if place in shared
            else each(argument, place in library.WHOLE_ARGUMENTS.get(family, ()))
            for place, argument in enumerate(found.arguments)
        ]
        log_lik, inside = _function(family, found.measure, variate, arguments), []
        above, up_to = (limit and each(limit, discrete) for limit in (found.above, found.up_to))
        if above and up_to:
            below = [_function(family, Measure.BELOW, limit, arguments) for limit in (up_to, above)]
            log_lik += f" - log_diff_exp({', '.join(below)})"
        elif limit := above or up_to:
            log_lik += " - " + _function(family, Measure.ABOVE if above else Measure.BELOW, limit, arguments)
        inside += [f"pymodels_try > {above}"] if above else []
        inside += [f"pymodels_try <= {up_to}"] if up_to else []
        y_rep = f"""for (pymodels_i in 1 : {_TRIES}) {{
              real pymodels_try = {_generator(family, arguments)};
              if ({" && ".join(inside) or 1}) {{ pymodels_y = pymodels_try; break; }}
            }}"""
        weight = self._weight(outcome)
        description = self._description(each, outcome.subject, outcome.kind, weight, variate)
        return each.around(
            _record(description, f"{weight} * ({log_lik})", y_rep if self._outcomes.can_simulate(outcome) else "")
        )

    def _drawn_from(self, mixture: Gathered) -> str:
        """Draws from every component where its density is taken, and returns the statement that picks one."""
        name, size = mixture.declaration.name, text(shapes.extents(mixture.declaration.type)[0])
        draws, densities = f"pymodels_draws_{name}", f"pymodels_densities_{name}"
        self._records[mixture.declaration] = [f"vector[{size}] {draws}, {densities} = rep_vector(0, {size});"]
        for slot in mixture.slots:
            draw = _generator(slot.distribution.family, list(map(text, slot.distribution.arguments)))
            at = text(slot.index)
            both = f"{draws}[{at}] = {draw}; {densities}[{at}] = {text(slot.density)};"
            self._records[slot.statement] = [f"if ({MODE} == {Mode.Y_REP}) {{ {both} }}"]
        pick = f"categorical_rng(softmax(to_vector({name}) - {densities}))"
        return f"if (!is_inf(sum({densities}))) pymodels_y = {draws}[{pick}];"

    def _of_term(self, outcome: Outcome) -> str:
        each, node = _Entrywise(outcome.subject, self._shapes, True), outcome.term.node
        call = density_call(node, self._program) if isinstance(node, s.Tilde) else node
        assert isinstance(call, s.Expression)  # other statements have no outcome
        value = text(call)
        draws = [f"pymodels_y = {_generator(d.family, list(map(text, d.arguments)))};" for _, d in outcome.components]
        y_rep = self._drawn_from(outcome.gathered) if outcome.gathered else "".join(draws)
        if len(draws) == 2:
            first, second = (text(log_weight) for log_weight, _ in outcome.components)
            y_rep = f"if (bernoulli_logit_rng(({first}) - ({second}))) {draws[0]} else {draws[1]}"
        description = self._description(
            each, outcome.subject, outcome.kind, self._weight(outcome), text(outcome.variate)
        )
        can_simulate = self._outcomes.can_simulate(outcome)
        return each.around(_record(description, f"{outcome.term.sign} * ({value})", y_rep if can_simulate else ""))

    def _replayed(self, node: Any) -> Any:
        """The statement with records in place of what it adds to the target."""
        if isinstance(node, s.Call):
            node = replace(node, name=s.normalised(node.name))
        if not isinstance(node, s.Statement):
            return s.mapped(node, self._replayed)
        records = [self._replayed(new) for code in self._records.get(node, []) for new in parsing.statements(code)]
        gathers = isinstance(node, s.Assign) and set(s.assigned(node.left)) <= self._totals
        if isinstance(node, s.Tilde | s.Increment | s.Do) or gathers:
            return s.Block(tuple(records), line=node.line)
        if isinstance(node, s.Block):
            # A declaration must stay in its block, so its records stand before it and not in braces with it.
            body = [part for inner in node.body for part in self._in_block(inner)]
            return replace(node, body=tuple(body))
        again = s.mapped(node, self._replayed)
        return s.Block((*records, again), line=node.line) if records else again

    def _in_block(self, node: s.Statement) -> list[s.Statement]:
        replayed = self._replayed(node)
        return list(replayed.body) if isinstance(node, s.Declare) and isinstance(replayed, s.Block) else [replayed]

    def added_to(self, program: s.Program) -> s.Program:
        """`program` with the records first among its generated quantities."""
        if not self._records:
            return program
        width = f"{MODE} == {Mode.DESCRIPTION} ? {len(DESCRIPTION)} : 1"
        head = parsing.statements(f"matrix[{width}, {ROOM}] {RECORDS}; int {COUNT} = 0;")
        replay = s.If(s.Name(MODE), self._replayed(self._program.blocks["model"]))
        calls = (node.name for node in s.walk(replay) if isinstance(node, s.Call))
        if any(name == "target" or name.endswith("_lp") for name in calls):
            return program  # generated quantities have no target
        numberings = [part for name in self.roots for part in _numbering(name, self._outcomes.subjects.roots[name])]
        blocks = program.blocks
        return program.with_blocks(
            {
                "data": s.Block((*blocks["data"].body, *parsing.statements(f"int {MODE}, {ROOM};"))),
                "transformed data": s.Block((*blocks["transformed data"].body, *numberings)),
                "generated quantities": s.Block((*head, replay, *blocks["generated quantities"].body)),
            }
        )
