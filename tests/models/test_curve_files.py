"""A curve as a Stan file that holds only its function."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from pymodels import InputError, Model, ModelError, dataset, load, zoo
from pymodels.engine import build
from pymodels.engine.source import Source
from pymodels.models import frame, scaffold
from pymodels.models.options import Options
from pymodels.models.preparing import prepare, resolve

CURVES = [model for model in zoo.MODELS.values() if model.family == "curves"]
TREATED = dataset("puromycin").query("state == 'treated'")
LINE = "real curve(real x, real a, real b) { return a + b * x; }"


@pytest.fixture
def written(tmp_path):
    def write(text, **options):
        (tmp_path / "mine.stan").write_text(text)
        return Model.from_file(tmp_path / "mine.stan", **options)

    return write


def function(text):
    return frame.read_function(Source("f.stan", text, (("f.stan", 1),) * (text.count("\n") + 1), text))


@pytest.mark.quick
@pytest.mark.parametrize("model", CURVES, ids=lambda model: model.name)
def test_a_new_file_has_the_priors_of_its_curve(model, written):
    mine, options = written(scaffold.curve("mine.stan", model)), Options.of({"x": "conc", "y": "rate"})
    original, copy = prepare(resolve([model, mine], options), TREATED, options)
    assert copy.chosen == original.chosen
    assert mine.has_effect == model.has_effect
    assert set(model.ridge) <= set(mine.ridge)


@pytest.mark.quick
@given(st.lists(st.sampled_from([" ", "\n", "\t", " /* model { */ ", " // real c,\n"]), min_size=30), st.booleans())
def test_layout_and_comments_change_nothing(gaps, in_block):
    text = "vector curve ( data vector x , real a , real x_min , real b ) { return a * exp ( b * x ) ; }"
    words = text.split()
    words = ["functions", "{", *words, "}"] if in_block else words
    found = function("".join(gaps[place % len(gaps)] + word for place, word in enumerate(words)))
    assert (found.parameters, found.linear, found.is_scalar) == (["a", "b"], ("a",), False)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("body", "linear"),
    [
        ("return x < 2 ? a : a + b * (x - 2);", "ab"),
        ("if (x < b) return 0; return a;", "a"),
        ("real y = a; y *= b; return y * x;", "a"),
        ("real y = 0; for (i in 1 : 3) y += a * x ^ i; return y + b;", "ab"),
        ("real y = 1; real z = 1; for (i in 1 : 3) { z = y * a; y = z; } return y + b;", "b"),
        ("return fmax(a, 0) + x / b;", ""),
        ("return !a + b * x;", "b"),
    ],
)
def test_a_parameter_is_linear_only_if_the_text_shows_it(body, linear):
    assert function(f"real curve(real x, real a, real b) {{ {body} }}").linear == tuple(linear)


@pytest.mark.quick
def test_priors_are_read_from_comments_and_prose_is_not(written):
    text = f"""/* y ~ normal(curve, sigma), and b ~ 3 or so
     * a ~ normal(y_mean, y_sd) T[0, ];  the height */
    // // b ~ normal(0, 9)
    // b ~ the slope
    {LINE}  //b~normal(0, y_sd / x_sd)  // per unit of x
    // sigma ~ exponential(1)"""
    priors = written(text).priors
    assert (priors["a"], priors["b"]) == ("normal(y_mean, y_sd) T[0, ]", "normal(0, y_sd / x_sd)")
    assert priors["sigma"] == "exponential(1)"
    replaced = written(text, priors={"a": "normal(0, y_top)", "b": 2})
    assert (replaced.priors["a"], replaced.fixed) == ("normal(0, y_top)", {"b": 2})


@pytest.mark.quick
def test_a_file_that_was_edited_is_read_again(written):
    model = written("// a ~ normal(0, 1)\nreal curve(real x, real a) { return a * x; }").with_options("student_t")
    written(f"// a ~ normal(0, 2)\n// b ~ normal(0, 3)\n{LINE}")
    (again,) = resolve([model], Options.of({}))
    assert [again.priors[name] for name in again.curve_parameters] == ["normal(0, 2)", "normal(0, 3)"]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINE.replace("curve", "mean_of"), "nor a function called curve"),
        (f"{LINE}\n{LINE}", "line 2: curve is defined a second time"),
        (LINE.replace("real x", "vector x"), "takes vector x and returns real"),
        (LINE.replace("real b", "int b"), "write `real b`"),
        (LINE.replace("real b", "real<lower=0> b"), "Its prior gives its bounds"),
        (LINE.replace("real b", "real sigma"), "sigma needs another name"),
        (LINE.replace("* x", "*\n x ^ (-1/3)"), "line 1: Stan rounds -1 / 3 to a whole number"),
        ("real curve(real x) { return x; }", "no parameters"),
        (f"{LINE}\n// c ~ normal(0, 1)", "line 2: this comment gives a prior to c"),
        (f"// a ~ normal(0, 1)\n// a ~ normal(0, 2)\n{LINE}", "line 2: this is a second prior for a"),
        ("data {\n  #include data.stan\n}", "older `pymodels new`.*keep only the function"),
    ],
)
def test_a_slip_is_named(written, text, message):
    with pytest.raises(InputError, match=message):
        written(text)


@pytest.mark.quick
def test_a_program_may_include_a_data_stan_of_its_own(written, tmp_path):
    (tmp_path / "data.stan").write_text("int N;")
    assert written("data {\n  #include data.stan\n}").family is None


@pytest.mark.quick
def test_a_given_prior_with_statistics_is_for_the_users_curve_alone(written):
    mine = written("real curve(real x, real Vm, real K) { return Vm * tanh(x / K); }")
    options = Options.of({"x": "conc", "y": "rate", "priors": {"Vm": "gamma(2, 1 / y_top)", "K": "exponential(3)"}})
    own, theirs = prepare(resolve([mine, "michaelis_menten"], options), TREATED, options)
    assert own.chosen["Vm"].arguments == pytest.approx((2, 1 / TREATED.rate.max()))
    assert (theirs.chosen["Vm"].family, theirs.chosen["K"]) == ("lognormal", own.chosen["K"])
    with pytest.raises(InputError, match=r"Vm has no prior\. Add a comment"):
        mine.fit(TREATED, x="conc", y="rate")


# Its names are the frame's own. Unless drift is 0, its value at one t depends on the others.
DECAY = """// start ~ normal(10, 2)
// rate ~ lognormal(-1, 0.5)
vector equation(real t, vector theta, real rate) { return -rate * theta; }
vector curve(vector t, real start, real rate, real drift) {
  array[rows(t)] vector[1] shifted = ode_rk45(equation, [start]', 0, to_array_1d(t), rate);
  return to_vector(shifted[:, 1]) + drift * max(t);
}"""
TIMES = np.tile(np.linspace(8, 0, 9), 2)
LEFT = 10 * np.exp(-0.4 * TIMES) + np.random.default_rng(0).normal(0, 0.3, len(TIMES))


def test_a_differential_equation_has_the_evidence_of_its_solution(written, tmp_path):
    fit = written(DECAY).fit(x=TIMES, y=LEFT, priors={"drift": 0, "sigma": 0.3}, seed=1)
    start, rate = np.meshgrid(np.linspace(8, 12, 401), np.linspace(0.25, 0.55, 401), indexing="ij")
    joint = stats.norm.logpdf(LEFT, start[..., None] * np.exp(-rate[..., None] * TIMES), 0.3).sum(axis=-1)
    joint += stats.norm.logpdf(start, 10, 2) + stats.lognorm.logpdf(rate, 0.5, scale=np.exp(-1))
    exact = special.logsumexp(joint) + np.log(4 / 400 * 0.3 / 400)
    assert abs(fit.evidence().log_z - exact) < 4 * fit.evidence().se + 1e-4
    weights, found = special.softmax(joint), fit.predict(x=[12, -1, 0])["mean"]
    assert list(found[[12, 0]]) == pytest.approx([(weights * start * np.exp(-rate * t)).sum() for t in (12, 0)], 0.02)
    assert fit.invert(y=[5])["mean"].item() == pytest.approx((weights * np.log(start / 5) / rate).sum(), 0.01)
    fit.save(tmp_path / "fit.nc")
    assert load(tmp_path / "fit.nc").fitted.record.source == DECAY


@pytest.mark.parametrize(
    ("drift", "first", "message"),
    [(1, 0, "changes with the other x"), (0, -1, r"initial time is 0.*\(in mine\.stan, line 5\)\.$")],
)
def test_a_function_that_fails_when_it_is_run_is_told_why(written, drift, first, message):
    with pytest.raises(ModelError, match=message):
        written(DECAY).fit(x=TIMES + first, y=LEFT, priors={"drift": drift}, seed=1).evidence()


def test_stanc_speaks_of_the_users_file_and_names(written):
    with pytest.raises(ModelError, match=r"mine\.stan, line 6: Identifier .drfit. not in scope"):
        build.check(written(DECAY.replace("+ drift", "+ drfit")).source())
