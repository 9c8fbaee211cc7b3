"""The parser accepts what stanc accepts, and the writer keeps its meaning."""

import pytest
from language_cases import CASES, essence, joined, stanc

from pymodels.language import parsing, writing
from pymodels.language.reading import Reading

CORNERS = {
    "empty": "",
    "numbers": "transformed data { real a = 1. + .5 + 1e-3 + 1_0 + 2.E+2; complex z = 2i; vector[1] v = 2 ./ [1.]'; }",
    "precedence": "transformed data { real a = -2 ^ -2 ^ 3 - (1 - 2) * 7 %/% 2 + (1 ? 2 : 0 ? 3 : 4) + !1 + - -1; }",
    "indices": "data { matrix[3, 3] m; } transformed data { real a = sum(m[:, 1]) + sum(m[, 2:]') + sum(m[:2][1]); }",
    "bounds": "data { int n; real<upper=(n > 1 ? 1 : 2), lower=-n> a; } parameters { real<multiplier=2> b; }",
    "tuples": "data { array[2] tuple(real, tuple(int, vector[2])) t; } transformed data { real a = t[1].2.2[1]; }",
    "names like keywords": "data { real real_, data1, model_a, T, ifs, format, array2, vectors, functions1, targets; }",
    "jacobian as a prefix": "parameters { real jacobians; } model { jacobians ~ std_normal(); }",
    "dangling else": "model { if (1) if (0) target += 1; else target += 2; }",
    "printing": 'model { print("a // b", 1, "/* c"); if (0) reject("no"); if (0) fatal_error("no"); }',
    "comments": "/* a * / **/ model /**/ { // }\n target += /* ; */ 1; } // end",
    "signatures": "functions { real f(data array[,] real a, tuple(int, real) b); "
    "real f(data array[,] real a, tuple(int, real) b) { return b.2; } void g() { return; } }",
    "types": "parameters { sum_to_zero_vector[3] a; cholesky_factor_cov[3, 2] b; complex_matrix[1, 1] c; } "
    "generated quantities { cov_matrix[1] d = [[1]]; tuple(real, array[2] int) e = (1, {1, 2}); }",
}
TEXTS = CORNERS | {case.name: case.text for case in CASES if "profile" not in case.text}


@pytest.mark.parametrize("name", TEXTS)
def test_writing_back_gives_the_same_cpp(name):
    accepted, cpp = stanc(TEXTS[name])
    assert accepted, cpp
    assert essence(stanc(joined(writing.program(parsing.parse(TEXTS[name]))))[1]) == essence(cpp)


def test_the_comparison_of_cpp_sees_a_lost_bracket():
    first, second = (essence(stanc(f"model {{ target += {total}; }}")[1]) for total in ("1 - (2 - 3)", "1 - 2 - 3"))
    assert first != second


@pytest.mark.parametrize("name", CORNERS)
def test_stanc_accepts_the_rewrite(name):
    accepted, complaint = stanc(joined(Reading(parsing.parse(CORNERS[name])).rewritten().lines))
    assert accepted, complaint


@pytest.mark.parametrize("text", ["model {\n target += 1 }", "model {\n y ~ normal(0, 1);", "data {\n real y[3]; }"])
def test_what_is_not_stan_is_refused_with_its_line(text):
    assert not stanc(text)[0]
    with pytest.raises(parsing.NotStan) as refusal:
        parsing.parse(text)
    assert refusal.value.line == 2
