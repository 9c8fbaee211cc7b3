"""What the analysis needs to know of Stan's own functions."""

from enum import Enum


class Measure(Enum):
    """What a distribution's function gives, by the suffix of its name."""

    DENSITY = "_lpdf"
    MASS = "_lpmf"
    BELOW = "_lcdf"
    ABOVE = "_lccdf"

    @property
    def is_tail(self) -> bool:
        return self in (Measure.BELOW, Measure.ABOVE)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DISCRETE = _words("""
    bernoulli bernoulli_logit bernoulli_logit_glm beta_binomial beta_neg_binomial binomial binomial_logit
    binomial_logit_glm categorical categorical_logit categorical_logit_glm dirichlet_multinomial discrete_range
    hypergeometric multinomial multinomial_logit neg_binomial neg_binomial_2 neg_binomial_2_log neg_binomial_2_log_glm
    ordered_logistic ordered_logistic_glm ordered_probit poisson poisson_log poisson_log_glm yule_simon
""")
# Their variate is a whole vector or matrix.
MULTIVARIATE = _words("""
    dirichlet dirichlet_multinomial gaussian_dlm_obs inv_wishart inv_wishart_cholesky lkj_corr lkj_corr_cholesky
    multi_gp multi_gp_cholesky multi_normal multi_normal_cholesky multi_normal_prec multi_student_t
    multi_student_t_cholesky multinomial multinomial_logit wishart wishart_cholesky
""")
# The places, from 0 after the variate, of arguments that are whole numbers, and of those that all observations share.
WHOLE_ARGUMENTS = {
    "beta_binomial": (0,),
    "binomial": (0,),
    "binomial_logit": (0,),
    "discrete_range": (0, 1),
    "hypergeometric": (0, 1, 2),
}
SHARED_ARGUMENTS = {"categorical": (0,), "categorical_logit": (0,), "ordered_logistic": (1,), "ordered_probit": (1,)}
# Each regression, as its plain family with arguments in terms of its own.
REGRESSIONS = {
    "bernoulli_logit_glm": ("bernoulli_logit", ["({1}) + ({0}) * ({2})"]),
    "binomial_logit_glm": ("binomial_logit", ["{0}", "({2}) + ({1}) * ({3})"]),
    "neg_binomial_2_log_glm": ("neg_binomial_2_log", ["({1}) + ({0}) * ({2})", "{3}"]),
    "normal_id_glm": ("normal", ["({1}) + ({0}) * ({2})", "{3}"]),
    "categorical_logit_glm": ("categorical_logit", ["pymodels_logits({0}, {1}, {2})"]),
    "ordered_logistic_glm": ("ordered_logistic", ["({0}) * ({1})", "{2}"]),
    "poisson_log_glm": ("poisson_log", ["({1}) + ({0}) * ({2})"]),
}
# Generators that Stan lacks, or None where none can be written.
GENERATORS = {"binomial_logit": "binomial_rng({0}, inv_logit({1}))", "wiener": None}

# The entries of their first argument come out unchanged; the other arguments choose or arrange them.
RESHAPING = _words("""
    block col diagonal head rep_array rep_matrix rep_row_vector rep_vector reverse row segment sub_col sub_row tail
    to_array_1d to_array_2d to_int to_matrix to_row_vector to_vector transpose
""")
JOINING = _words("append_array append_col append_row")
SIZES = _words("cols dims num_elements rows size")
SUMMARIES = _words("max mean min quantile sd sum variance")
ELEMENTWISE = _words("""
    abs asin asinh atan atanh cbrt cos exp expm1 fabs fmax fmin inv inv_logit inv_Phi inv_sqrt inv_square lbeta lchoose
    lgamma lmultiply log log10 log1m log1m_exp log1m_inv_logit log1p log1p_exp log2 log_diff_exp log_inv_logit logit
    Phi Phi_approx pow sin sqrt square tanh tgamma acos acosh ceil cosh digamma erf erfc exp2 floor fma hypot
    inv_cloglog log_inv_logit_diff round sinh step tan trigamma
""")
# Whatever their arguments are, these give one number.
SCALAR = _words("""
    choose cols determinant distance dot_product dot_self e hmm_marginal log_determinant log_determinant_spd log_mix
    max mean min negative_infinity num_elements pi positive_infinity prod reduce_sum reduce_sum_static rows sd size
    squared_distance sum target trace trace_gen_quad_form trace_quad_form variance
""")
ADDING = _words("map_rect reduce_sum reduce_sum_static sum")
# They add up probabilities, and so keep a normalised density normalised.
MIXING = ADDING | _words("hmm_marginal log_diff_exp log_mix log_sum_exp")
# They iterate or decompose, and so can fail where the mathematics is sound.
SOLVER_PREFIXES = (
    *("algebra_solver", "cholesky_decompose", "dae", "eigen", "integrate_", "inverse", "matrix_exp", "mdivide"),
    *("multi_", "ode_", "solve_"),
)

VECTORS = _words("ordered positive_ordered simplex sum_to_zero_vector unit_vector vector")
SQUARE_MATRICES = _words("cholesky_factor_corr cholesky_factor_cov corr_matrix cov_matrix")
MATRICES = SQUARE_MATRICES | _words("column_stochastic_matrix matrix row_stochastic_matrix sum_to_zero_matrix")
# A flat prior on these has a finite integral.
BOUNDED = _words("cholesky_factor_corr column_stochastic_matrix corr_matrix row_stochastic_matrix simplex unit_vector")


def distribution(name: str) -> tuple[str, Measure] | None:
    """The family and the measure of a function such as normal_lpdf or poisson_lupmf."""
    family, _, suffix = name.rpartition("_")
    measure = next((measure for measure in Measure if measure.value == "_" + suffix.replace("lu", "l")), None)
    return (family, measure) if family and measure else None
