"""Mutates Stan programs, and holds the parser and the rewrites against stanc.

    python benchmarks/fuzzing.py [--seconds 60] [--seed 1] [FOLDER ...]

It starts from the tests' programs and any in the folders. For each mutant that stanc accepts, the parser must too, the
text written back must give the same C++, and stanc must accept the rewrite without records.
"""

import argparse
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path

from pymodels.language import parsing, writing
from pymodels.language.reading import Reading

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from language_cases import CASES, essence, joined, stanc

NUMBER = r"(?<![\w.])\d+(\.\d+)?"
OPERATOR = r"(?<= )[-+*/](?= )"
STATEMENT = r"(?<=[;{] )[^;{}]+;"
OPERATORS = ["+", "-", "*", "/", "^", ".*", "./", "%/%", "%", "<", "==", "&&", "||", "* -", "^ -", "+ !"]
NUMBERS = ["1e0", "1.", ".5", "1_0", "-1", "(1 ? 2 : 3)", "2 ^ 2", "{1, 2}[1]", "[1, 2]'[2]", "(1, 2).1", "1 - (2 - 3)"]
WRAPPERS = ["{{ {} }}", "if (1) {}", "if (0) ; else {}", "for (q in 1:2) {}", 'profile("p") {{ {} }}', "{0} {0}", ""]


def mutated(text: str, rng: random.Random) -> str:
    pattern, change = rng.choice(
        [
            (NUMBER, lambda _: rng.choice(NUMBERS)),
            (OPERATOR, lambda _: rng.choice(OPERATORS)),
            (STATEMENT, lambda old: rng.choice(WRAPPERS).format(old)),
            (STATEMENT, lambda old: old + rng.choice(re.findall(STATEMENT, text))),
            (r"\b(mu|sigma|[a-z])\b", lambda _: rng.choice(re.findall(r"\b(?:mu|sigma|[a-z])\b", text))),
            (r" ", lambda _: rng.choice(["", "/**/", "//\n"])),
        ]
    )
    if not (places := list(re.finditer(pattern, text))):
        return text
    place = rng.choice(places)
    return text[: place.start()] + change(place[0]) + text[place.end() :]


def verdict(text: str) -> str:
    """In capitals, if it is a fault."""
    valid, cpp = stanc(text)
    if not valid:
        return "not Stan"
    try:
        program = parsing.parse(text)
        reading = Reading(program)
        plain, recorded = reading.rewritten(with_records=False), reading.rewritten()
    except Exception as error:
        return f"RAISED {type(error).__name__.upper()}"
    # The tree keeps neither profiles nor empty statements.
    if "profile" not in text and essence(stanc(joined(writing.program(program)))[1]) != essence(cpp):
        return "WRITTEN BACK DIFFERENTLY"
    if not stanc(joined(plain.lines))[0]:
        return "INVALID REWRITE"
    if recorded.roots is None:
        return "sound, with no records"
    return "sound, with records" if stanc(joined(recorded.lines))[0] else "sound, but stanc rejects the records"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    texts = [case.text for case in CASES]
    texts += [path.read_text() for folder in options.folders for path in sorted(folder.glob("*.stan"))]
    rng, counts, end = random.Random(options.seed), Counter[str](), time.monotonic() + options.seconds
    while time.monotonic() < end:
        text = rng.choice(texts)
        for _ in range(rng.randint(1, 3)):
            text = mutated(text, rng)
        counts[found := verdict(text)] += 1
        if found.isupper():
            print(f"{found}\n{text}\n")
    for found, count in counts.most_common():
        print(f"{count:6} {found}")


if __name__ == "__main__":
    main()
