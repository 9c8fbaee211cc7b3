"""Stan source text: with its includes in place, and the origin of each line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pymodels.base import files
from pymodels.base.errors import InputError, ModelError

COMPILED_NAME = "pymodels.stan"

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|(?<!#include )"[^"\n]*"', re.S)
_INCLUDE = re.compile(r'#include\s+(?:"([^"]+)"|<([^>]+)>|(\S+))')


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])


def code_of(text: str) -> str:
    """With blanks in place of comments and strings."""
    return _NOT_CODE.sub(_blank, text)


def comments(text: str) -> Iterator[tuple[str, int]]:
    """Each line of each comment, without its marks, and the number of that line."""
    line, counted = 1, 0
    for found in _NOT_CODE.finditer(text):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        if found[0].startswith("/"):
            inside = found[0][2:] if found[0].startswith("//") else found[0][2:-2]
            yield from ((part, line + offset) for offset, part in enumerate(inside.split("\n")))


def _flatten(path: Path, search: list[Path], within: tuple[Path, ...]) -> Iterator[tuple[str, str, int]]:
    if path.resolve() in within:
        raise InputError(f"{path.name} includes itself.")
    text = files.read_text(path)
    for number, (line, code) in enumerate(zip(text.split("\n"), code_of(text).split("\n"), strict=True)):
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
    prefix: str = ""  # that was put before the user's names, and that messages leave out

    @classmethod
    def read(cls, path: Path, include_paths: tuple[Path, ...] = ()) -> Source:
        lines = list(_flatten(path, [path.parent, *include_paths, files.STAN], ()))
        origins = tuple((file, number) for _, file, number in lines)
        return cls(path.name, "\n".join(line for line, _, _ in lines), origins, files.read_text(path))

    def place(self, line: int) -> str:
        """Where a line of the text stands in the user's files."""
        file, number = self.origins[min(line, len(self.origins)) - 1] if line else (self.name, 0)
        return f"{file}, line {number}" if number else file

    def locate(self, message: str) -> str:
        """A message of Stan's, pointing at the user's own file and line."""
        columns = r"(?:, column \d+)?(?: to (?:line \d+, )?column \d+)?"
        message = re.sub(rf"'{COMPILED_NAME}', line (\d+){columns}", lambda match: self.place(int(match[1])), message)
        return message.replace("Exception: ", "").replace(self.prefix, "").strip()
