"""What a user's expression for a curve may do. Each operation's code is its place here, from 1."""

_OF_ONE = "exp expm1 log log10 log2 log1p sqrt cbrt square abs inv_logit logit sin cos tan atan sinh cosh tanh erf Phi"
FUNCTIONS = dict.fromkeys(("pow", "fmin", "fmax"), 2) | dict.fromkeys(_OF_ONE.split(), 1)  # and their arguments
OPERATORS = ("*", "+", "-", "/", "^")
CODES = {name: code for code, name in enumerate([*OPERATORS, *FUNCTIONS], 1)}
# At a dose of zero, 1 / (1 + (K / x)^n) has a value but no gradient. A dose this far below the typical one has both.
NEAR_ZERO = 1e-30
