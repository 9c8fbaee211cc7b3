import pytest
from hypothesis import given
from hypothesis import strategies as st

from pymodels import InputError
from pymodels.language.formulas import Formula, parse, sub_models

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("y~a*b", "y ~ a + b + a:b"),
        ("y ~ 1 + b + a + a:b", "y ~ b + a + b:a"),
        ("y ~ (a + b + c)^2 - a:c", "y ~ a + b + c + a:b + b:c"),
        ("y ~ x + (x | g)", "y ~ x + (x | g)"),
        ("y ~ (1 + a * b || g)", "y ~ (a + b + a:b || g)"),
        ("y ~ (1 | g/h)", "y ~ (1 | g) + (1 | g:h)"),
        ("y ~ (1 | g) + (0 + x | g)", "y ~ (1 | g) + (0 + x | g)"),
        ("body weight (g) ~ dose [mg/kg] * `a-b`", "`body weight (g)` ~ `dose [mg/kg]` + `a-b` + `dose [mg/kg]`:`a-b`"),
        ("y ~ __import__('os')", "y ~ `__import__('os')`"),
    ],
)
def test_notation(text, expanded):
    assert str(parse(text)) == expanded


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("y ~ a:b", r"has a:b but not a\. Write a \* b"),
        ("y ~ 0 + a", "Every formula has a mean"),
        ("y ~ a - 1", "Every formula has a mean"),
        ("y ~ a +", "at its end"),
        ("y ~ a (1 | g)", r"from '\(1 \| g\)'"),
        ("log(y) ~ a", "family='lognormal'"),
        ("y ~ factor(dose)", "factors="),
        ("y ~ x^2", "column of the table"),
        ("y ~ a * (1 | g)", "can only add"),
        ("y ~ (x | g) + (z | g)", "its own mean and each of its slopes once"),
        ("y ~ " + " * ".join("abcdefghijklmnopqrstuvwxyz"), "past the limit"),
    ],
)
def test_a_slip_gets_one_line(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text)


@pytest.mark.parametrize(("text", "count"), [("a", 2), ("a * b", 5), ("a * b * c", 19), ("a * b * c * d", 167)])
def test_sub_models_are_counted_by_dedekinds_numbers(text, count):
    assert len(set(sub_models(parse(f"y ~ {text} + (1 | g)")))) == count


def test_too_many_sub_models_are_refused():
    with pytest.raises(InputError, match="more than 4,096 sub-models"):
        sub_models(parse("y ~ a * b * c * d * e * f * g"))


@given(st.text("ab1 0~+-*/:^|()`[]", max_size=25))
def test_any_text_is_refused_or_reads_back(text):
    try:
        formula = parse(f"y ~ {text}")
    except InputError:
        return
    assert {frozenset(term) for term in parse(str(formula)).fixed} == set(map(frozenset, formula.fixed))


@given(st.lists(st.text(min_size=1).filter(lambda name: "`" not in name), min_size=2, max_size=2, unique=True))
def test_any_name_can_be_written(names):
    formula = Formula(names[0], ((names[1],),))
    assert parse(str(formula)) == formula
