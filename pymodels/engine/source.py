"""Stan source text: includes resolved, declarations listed, and the two rewrites that pymodels makes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from pymodels import files
from pymodels.errors import InputError, ModelError

SWITCHES = "pymodels_statement_on"
COMPILED_NAME = "pymodels.stan"

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|(?<!#include )"[^"\n]*"', re.S)
_INCLUDE = re.compile(r'#include\s+(?:"([^"]+)"|<([^>]+)>|(\S+))')
_BLOCK = re.compile(r"\b([a-z]+(?:\s+[a-z]+)?)\s*\{")
_DENSITY_CALL = re.compile(r"\s*\w+_l(?:u?p[dm]f|c?cdf)\s*\(\s*\)\s*")


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])


@lru_cache(maxsize=256)
def _outline(code: str, opening: str = "([{", closing: str = ")]}") -> str:
    """The code with everything inside brackets blanked, so that positions still match."""
    kept, depth = [], 0
    for character in code:
        depth -= character in closing
        kept.append(character if depth == 0 else " ")
        depth += character in opening
    return "".join(kept)


@lru_cache(maxsize=256)
def _declarations(code: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for statement in _outline(code).split(";"):
        bare = re.sub(r"<.*>|[][()]", " ", statement.rpartition("}")[2], flags=re.S).partition("=")[0]
        parts = re.fullmatch(r"((?:array )?\w+) (\w+(?: ?, ?\w+)*)", " ".join(bare.split()))
        if parts:
            found |= dict.fromkeys(re.findall(r"\w+", parts[2]), parts[1])
    return found


def _heads_blanked(code: str) -> str:
    """The code without the conditions of its loops and branches."""
    for head in re.finditer(r"\b(?:for|if|while)\s*\(\s*\)", _outline(code, "(", ")")):
        code = code[: head.start()] + head[0] + code[head.end() :]
    return code


def _flatten(path: Path, search: list[Path], within: tuple[Path, ...]) -> Iterator[tuple[str, str, int]]:
    if path.resolve() in within:
        raise InputError(f"{path.name} includes itself.")
    text = files.read_text(path)
    for number, (line, code) in enumerate(zip(text.split("\n"), _NOT_CODE.sub(_blank, text).split("\n"), strict=True)):
        include = _INCLUDE.match(line, code.index("#include")) if "#include" in code else None
        if not include:
            yield line, path.name, number + 1
            continue
        name = next(filter(None, include.groups()))
        found = next((folder / name for folder in [*search, path.parent] if (folder / name).is_file()), None)
        if not found:
            raise ModelError(f"{path.name}, line {number + 1}: cannot find the included file {name!r}.")
        before, after = line[: include.start()], line[include.end() :]
        yield from [(before, path.name, number + 1)] if before.strip() else []
        yield from _flatten(found, search, (*within, path.resolve()))
        yield from [(after, path.name, number + 1)] if after.strip() else []


@dataclass(frozen=True)
class Source:
    """A whole program in one text, with the file and line that each of its lines came from."""

    name: str
    text: str
    origins: tuple[tuple[str, int], ...]
    as_written: str

    @classmethod
    def read(cls, path: Path, include_paths: tuple[Path, ...] = ()) -> "Source":
        lines = list(_flatten(path, [path.parent, *include_paths, files.STAN], ()))
        origins = tuple((file, number) for _, file, number in lines)
        return cls(path.name, "\n".join(line for line, _, _ in lines), origins, files.read_text(path))

    @cached_property
    def code(self) -> str:
        """The text with comments and strings blanked."""
        return _NOT_CODE.sub(_blank, self.text)

    @cached_property
    def blocks(self) -> dict[str, tuple[int, int, int]]:
        """For each block: where its heading starts, and where its body starts and ends."""
        outline = _outline(self.code, "{", "}")
        return {
            " ".join(match[1].split()): (match.start(1), match.end(), outline.find("}", match.end()))
            for match in _BLOCK.finditer(outline)
        }

    def body(self, block: str) -> str:
        _, start, end = self.blocks.get(block, (0, 0, 0))
        return self.code[start:end]

    def declared(self, block: str) -> dict[str, str]:
        """The type of each variable that a block declares, without bounds or sizes: "int", "array real"."""
        return _declarations(self.body(block))

    def sides(self, code: str | None = None) -> list[str]:
        """The expressions that some code, by default the whole program, gives a distribution; indices are blanked."""
        if code is None:
            code = self.body("transformed parameters") + self.body("model") + self.body("generated quantities")
        sides = re.findall(r"_lu?p[dm]f\s*\(([^|;~]*?)(?:\||\)\s*[;+])", code) + re.findall(
            r"(?:^|[;{}])([^;{}~]*)~", code
        )
        sides = [re.sub(r"\b(?:(?:for|if|while)\s*\(\s*\)|else\b)", "", _heads_blanked(side)) for side in sides]
        return [re.sub(r"[][\s]", "", _outline(side, "[", "]")) for side in sides]

    def variates(self, code: str | None = None, block: str = "data") -> list[str]:
        """The variables of a block that are given a distribution. In `head(y, N) - x * b`, that is y alone."""
        declared, names = self.declared(block), set()
        for side in self.sides(code):
            found = [name for name in re.findall(r"\w+", side) if name in declared]
            names.update(sorted(found, key=lambda name: declared[name] in ("int", "real"))[:1])
        return [name for name in declared if name in names]

    def statements(self) -> list[tuple[str, str]]:
        """For each switch of `with_switches`: the statement's place and its code."""
        places = [(self.origins[self.text.count("\n", 0, first)], parts) for first, _, parts in self._terms()]
        return [
            (f"{file}, line {line}", _NOT_CODE.sub(_blank, part)) for (file, line), parts in places for part in parts
        ]

    def includes(self, file: str) -> bool:
        return any(origin == file for origin, _ in self.origins)

    def locate(self, message: str) -> str:
        """A message of Stan's, pointing at the user's own file and line."""

        def place(match: re.Match[str]) -> str:
            file, line = self.origins[min(int(match[1]), len(self.origins)) - 1]
            return f"{file}, line {line}"

        columns = r"(?:, column \d+)?(?: to (?:line \d+, )?column \d+)?"
        message = re.sub(rf"'{COMPILED_NAME}', line (\d+){columns}", place, message)
        return message.replace("Exception: ", "").strip()

    def without_generated_quantities(self) -> "Source":
        """For the sampler, which would otherwise write them as text at every draw."""
        return replace(self, text=self.text[: self.blocks.get("generated quantities", [None])[0]])

    def _terms(self) -> Iterator[tuple[int, int, list[str]]]:
        """The span of each statement in the model block that adds to the target, and its separable parts."""
        _, start, end = self.blocks.get("model", (0, 0, 0))
        outline = _outline(self.code[start:end], "([", ")]")
        heads = r"(?:\s*+(?:(?:for|if|while)\s*\(\s*\)|else\b))*+\s*+"
        for match in re.finditer(rf"(?:^|(?<=[;{{}}])){heads}([^;{{}}]*;)", outline):
            first, last, shape = start + match.start(1), start + match.end(1), match[1]
            statement, increment = self.text[first:last], re.match(r"target\s*\+=", shape)
            if increment and all(map(_DENSITY_CALL.fullmatch, shape[increment.end() : -1].split("+"))):
                cuts = [index for index in range(increment.end(), len(shape)) if shape[index] in "+;"]
                spans = zip([increment.end() - 1, *cuts], cuts, strict=False)
                lead = "\n" * statement.count("\n", 0, increment.end())
                parts = [f"target += {statement[left + 1 : right]};" for left, right in spans]
                yield first, last, [lead + parts[0], *parts[1:]]
            elif increment or "~" in shape or re.match(r"\w+_lp\s*\(", shape):
                yield first, last, [statement]

    def with_switches(self) -> tuple["Source", int]:
        """The same program on the same lines, where data can turn off each term of the target; and their number."""
        text, count, position = "", 0, 0
        for first, last, parts in self._terms():
            guarded = "".join(f"if ({SWITCHES}[{count + index + 1}]) {part}" for index, part in enumerate(parts))
            text, count, position = f"{text}{self.text[position:first]}{{{guarded}}}", count + len(parts), last
        text += self.text[position:]
        declaration = f" array[{count}] int {SWITCHES};"
        if "data" in self.blocks:
            at = self.blocks["data"][1]
        else:
            at = self.blocks["functions"][2] + 1 if "functions" in self.blocks else 0
            declaration = f" data {{{declaration} }} "
        return replace(self, text=text[:at] + declaration + text[at:]), count
