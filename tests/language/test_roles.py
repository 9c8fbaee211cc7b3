"""What is concluded from a program's text. Nothing here is compiled."""

import random
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from language_cases import CASES, completed, initials, joined, stanc

from pymodels.language import parsing, writing
from pymodels.language import syntax as s
from pymodels.language.reading import Reading

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
seeded = settings(max_examples=150, deadline=None, derandomize=True, database=None)
TOKEN = re.compile(r'"[^"]*"|\w+\.\d+|[\d.]*\d|\w+|\.?[-+*/<>=!]=|\.[*/^]|&&|\|\||\S')


def derived(reading):
    if not (found := reading.outcomes.found):
        return None
    drawn = [one for one in found if one.distribution or one.components or one.gathered]
    drawn = list(filter(reading.outcomes.can_simulate, drawn))
    return "y_rep" if drawn else "log_lik"


def conclusions(reading, original=lambda name: name):
    roles = reading.roles
    lists = (roles.observed, roles.latent, roles.informed, reading.without_prior)
    return sorted(initials(reading)), roles.by_hand, derived(reading), [set(map(original, names)) for names in lists]


@pytest.mark.quick
@each_case
def test_roles(case):
    reading = case.read()
    roles = reading.roles
    assert (initials(reading), roles.by_hand) == (case.roles, "hand" in case.facts)
    assert roles.observed == case.listed("observed", "y")
    assert (roles.latent, roles.informed) == (case.listed("latent"), case.listed("informed"))
    assert tuple(reading.without_prior) == case.listed("flat")
    assert derived(reading) == next((fact for fact in ("y_rep", "log_lik") if fact in case.facts), None)


@each_case
def test_stanc_accepts_the_rewrites(case):
    reading = case.read()
    for with_records in (False, True):
        accepted, complaint = stanc(joined(reading.rewritten(with_records).lines))
        assert accepted, complaint


@pytest.mark.quick
@seeded
@given(st.sampled_from(CASES), st.integers())
def test_layout_and_comments_change_nothing(case, seed):
    rng, gaps = random.Random(seed), [" ", "\n", "\t", "\r\n", " /* y ~ normal(0, 1); } */ ", ' // target += "y\n']
    text = "".join(token + rng.choice(gaps) for token in TOKEN.findall(case.text))
    text = re.sub(r"(transformed)\b.*?(data|parameters)\b", r"\1 \2", text, flags=re.S)
    assert conclusions(case.read(text)) == conclusions(case.read())


@pytest.mark.quick
@seeded
@given(st.sampled_from(CASES), st.integers())
def test_names_change_nothing(case, seed):
    program = parsing.parse(case.text)
    nodes = [node for top in (*program.functions, *program.blocks.values()) for node in s.walk(top)]
    names = sorted({node.name for node in nodes if isinstance(node, s.Declare | s.For | s.Argument)} - {"prior_only"})
    numbers = random.Random(seed).sample(range(1000), len(names))
    new = {name: f"v{number}" for name, number in zip(names, numbers, strict=True)}
    text = re.sub(r"\w+", lambda word: new.get(word[0], word[0]), case.text)
    reading = Reading(parsing.parse(text), tuple(new[name] for name in case.listed("named")))
    assert conclusions(reading, {after: before for before, after in new.items()}.get) == conclusions(case.read())


@pytest.mark.quick
@seeded
@given(st.sampled_from([case for case in CASES if "target()" not in case.text]), st.integers())
def test_the_order_of_independent_statements_changes_nothing(case, seed):
    program, rng = parsing.parse(case.text), random.Random(seed)
    body = list(program.blocks["model"].body)
    for _ in range(20 if len(body) > 1 else 0):
        at = rng.randrange(len(body) - 1)
        if not any(isinstance(node, s.Declare | s.Assign) for one in body[at : at + 2] for node in s.walk(one)):
            body[at], body[at + 1] = body[at + 1], body[at]
    shuffled = program.with_blocks({"model": replace(program.blocks["model"], body=tuple(body))})
    assert conclusions(case.read(joined(writing.program(shuffled)))) == conclusions(case.read())


def read(model, functions=""):
    reading = Reading(parsing.parse(completed(f"functions {{ {functions} }}\nmodel {{ PRIORS {model} }}")))
    reading.rewritten()
    return reading


@pytest.mark.quick
def test_a_long_sum_is_read_or_refused_by_the_limit():
    def total(count):
        return f"target += {' + '.join(f'normal_lpdf(y[{n}] | mu, sigma)' for n in range(1, count + 1))};"

    assert initials(read(total(280))) == "PP" + "L" * 280
    with pytest.raises(parsing.Unreadable, match="300 summands"):
        read(total(2000))


@pytest.mark.quick
def test_deep_loops_do_not_multiply_the_work():
    loops = "".join(f"real a{n} = 0; for (i{n} in 1:N) {{ a{n} += mu; " for n in range(40))
    assert initials(read(f"{loops} y ~ normal(a39, sigma); {'}' * 40}")) == "PPL"


@pytest.mark.quick
def test_functions_that_each_call_several_do_not_multiply_the_work():
    chain = [f"real f{n}(real m) {{ return {' + '.join([f'f{n - 1}(m)'] * 4)}; }}" for n in range(1, 30)]
    functions = "real f0(real m) { return normal_lpdf(m | 0, 1); }" + "".join(chain)
    assert initials(read("target += f29(mu); y ~ normal(mu, sigma);", functions)).lstrip("P") == "L"


@pytest.mark.quick
def test_a_name_that_a_rewrite_could_use_is_refused():
    with pytest.raises(parsing.Unreadable, match="Rename pymodels_n"):
        read("real pymodels_n = 1; y ~ normal(mu, pymodels_n);")
    assert initials(read("real pymodelsy = 1; y ~ normal(mu, pymodelsy);")) == "PPL"


@pytest.mark.quick
def test_a_chain_of_functions_too_long_to_follow_is_refused():
    chain = "".join(f"real f{n}(real m) {{ return f{n - 1}(m); }}" for n in range(1, 2500))
    with pytest.raises(parsing.Unreadable, match="chain"):
        read("y ~ normal(f2499(mu), sigma);", "real f0(real m) { return m; }" + chain)
