"""The programs of language/cases.txt, and stanc's opinion of a text.

A heading is `== name | roles | facts`. The roles are the initials of the terms' roles in the order of the text, with D
for in doubt and U for prior unless needed. A program without data or parameters gets those below, and PRIORS stands for
their two priors. The facts are `hand`, `log_lik` or `y_rep` (what can be derived), and lists such as `flat=a,b`.
"""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pymodels.engine import toolchain
from pymodels.language import parsing
from pymodels.language.reading import Reading
from pymodels.language.roles import Role

DATA = """data { int N; int K; vector[N] y; vector[N] x; vector[N] w; matrix[N, K] X; real U;
  array[N] int g; array[N] int c; array[N, K] int C; }"""
PARAMETERS = "parameters { real mu; real<lower=0> sigma; }"
PRIORS = "mu ~ normal(0, 5); sigma ~ exponential(1);"
INITIALS = {role: role.name[0] for role in Role} | {Role.IN_DOUBT: "D", Role.PRIOR_UNLESS_NEEDED: "U"}


@dataclass(frozen=True)
class Case:
    name: str
    text: str
    roles: str
    facts: dict

    def listed(self, fact, default=""):
        return tuple(filter(None, self.facts.get(fact, default).split(",")))

    def read(self, text=None):
        return Reading(parsing.parse(text or self.text), self.listed("named"))


def completed(text):
    if not re.search(r"^parameters", text, re.M):
        text = re.sub(r"^(?=transformed parameters|model)", PARAMETERS + "\n", text, count=1, flags=re.M)
    if not re.search(r"^data", text, re.M):
        text = re.sub(r"^(?=transformed data|parameters)", DATA + "\n", text, count=1, flags=re.M)
    return text.replace("PRIORS", PRIORS)


def _case(entry):
    heading, text = entry.split("\n", 1)
    name, roles, facts = (part.strip() for part in heading.split("|"))
    listed = dict(fact.partition("=")[::2] for fact in facts.split())
    return Case(name, completed(text), "PP" + roles if "PRIORS" in text else roles, listed)


CASES = [_case(entry) for entry in (Path(__file__).parent / "language/cases.txt").read_text().split("\n== ")[1:]]


def initials(reading):
    return "".join(INITIALS[role] for role in reading.roles.of.values())


def joined(lines):
    return "\n".join(line for line, _ in lines)


def stanc(text):
    """Whether stanc accepts the text, and its C++ or else its complaint."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.stan").write_text(text)
        command = [toolchain.require().stanc, "--print-cpp", "m.stan"]
        done = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    return (False, done.stderr) if done.returncode else (True, done.stdout)


def essence(cpp):
    """Without line numbers, layout, and the braces that the writer puts around every body."""
    return re.sub(r"char\*, \d+>|locations_array__ =.*?};|current_statement__ = \d+;|\s|[{}]", "", cpp, flags=re.S)
