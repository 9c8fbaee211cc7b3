"""A user's program as one text, with the priors that were given with priors= written into it."""

from collections.abc import Mapping
from itertools import pairwise

from pymodels.engine.source import Source
from pymodels.language import parsing, shapes
from pymodels.language import syntax as s
from pymodels.models.own import written
from pymodels.models.priors import Prior
from pymodels.models.stan_text import statements


def _on_every_entry(name: str, kind: s.Type, prior: Prior) -> list[str]:
    if not kind.dimensions and shapes.rank(kind) <= 1:
        return statements(name, prior)
    depth = len(kind.dimensions) + (shapes.rank(kind) > len(kind.dimensions))
    entries = [name, *(f"{name}_entry_{level}" for level in range(1, depth + 1))]
    loops = "".join(f"for ({inner} in {outer}) " for outer, inner in pairwise(entries))
    return [f"{loops}{{", *(f"  {line}" for line in statements(entries[-1], prior)), "}"]


def write(source: Source, supplied: Mapping[str, Prior]) -> str:
    if not supplied:
        return source.text
    declared, text = written.tree(source).declared("parameters"), source.text
    lines = [line for name, prior in supplied.items() for line in _on_every_entry(name, declared[name], prior)]
    added, spans = "".join(f"  {line}\n" for line in lines), parsing.spans(text)
    if "model" in spans:
        brace = spans["model"].stop - 1
        return f"{text[:brace].rstrip()}\n{added}{text[brace:]}"
    place = spans["generated quantities"].start if "generated quantities" in spans else len(text)
    return f"{text[:place].rstrip()}\nmodel {{\n{added}}}\n{text[place:]}"
