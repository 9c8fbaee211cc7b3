"""Format 2 of saved results: the JSON text in the group `pymodels` of a netCDF file. docs/format.md describes it.

These names are the format. The records that pymodels works with may change; then saving.py must map them to these.
To change one here, raise VERSION and migrate the older text on loading. A new field that has a default needs neither.
"""

from typing import Literal

from msgspec import Struct

VERSION = 2


class _Part(Struct, forbid_unknown_fields=True):
    pass


class Array(_Part):
    array: str  # the name of a variable beside the text


class Refused(_Part):
    reason: str


class Factor(_Part):
    name: str
    labels: list[str]
    codes: Array


class Covariate(_Part):
    name: str
    values: Array
    log_base: str = ""
    log_name: str = ""


class Contrast(_Part):
    name: str
    labels: list[str]


class Observations(_Part):
    y: Array
    y_name: str
    factors: list[Factor]
    covariates: list[Covariate]
    units: list[Factor]
    contrast: Contrast | None
    paired: bool
    null_value: float
    left_out: int
    simulated: bool
    has_null_value: bool = True
    left_out_rows: list[str] = []
    rows_averaged: int = 0
    averaged_unit: str = ""
    censored: Array | None = None
    y_error: Array | None = None
    y_error_name: str = ""
    trials: Array | None = None
    offset: Array | None = None
    offset_name: str = ""
    y_labels: list[str] = []


class Settings(_Part):
    seed: int
    chains: int
    draws: int
    target_se: float | None
    timeout: float | None
    sampler: str = "nuts"


class Record(_Part):
    name: str
    description: str
    family: str
    noise: str
    has_effect: bool | None
    is_users: bool
    source: str
    program: str
    priors: dict[str, str]
    likelihood: list[str]
    stan_data: str
    observations: Observations | None
    y_variable: str
    settings: Settings
    versions: dict[str, str]
    notes: list[str]
    terms: list[str] | None = None
    differing: list[str] | None = None
    unequal: bool = False
    evidence_only: bool = False
    scaled_priors: list[str] | None = None
    quadrature_nodes: int = 0


class Chains(_Part):
    points: Array
    statistics: dict[str, Array]


class Diagnostics(_Part):
    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergences: int
    draws: int
    sampler: str
    problem: str
    cause: Literal["did_not_mix", "left_the_mode", "missed_a_mode", "too_many_modes", "poor_overlap"] | None
    unexplored: float = 0.0
    thin: int = 0


class Mode(_Part):
    point: Array
    log_density: float
    covariance: Array
    log_mass: float
    smooth: bool
    hits: int


class Integral(_Part):
    log_value: float
    se: float
    evaluations: int
    method: str = ""


class Posterior(_Part):
    chains: Chains
    diagnostics: Diagnostics
    modes: list[Mode]
    separate: list[Mode]
    regions: list[Array | None]
    integral: Integral | None = None


class PriorMass(_Part):
    integral: Integral
    draws: Array
    is_rough: bool = False


class Evidence(_Part):
    log_z: float
    se: float
    log_prior_mass: float
    log_prior_mass_se: float
    as_written: bool
    evaluations: int
    target_se: float | None
    method: str = ""


class Laplace(_Part):
    log_z: float
    reason: str


class MaximumLikelihood(_Part):
    estimate: dict[str, float]
    se: dict[str, float]
    log_likelihood: float
    covariance: Array
    point: Array
    reason: str


class Pointwise(_Part):
    lppd: Array
    variance: Array
    loo: Array
    pareto_k: Array
    draws: int
    added_se: float
    matched: int
    refitted: int = 0


class Variable(_Part):
    name: str
    values: Array
    labels: list[str]
    is_parameter: bool
    dimension: str = ""
    role: Literal["", "levels", "unlisted"] = ""


class Check(_Part):
    levels: list[float]
    shares: list[float]
    p_value: float
    against: str
    points: int
    p_values: dict[str, float] = {}
    fault: str = ""


class Bands(_Part):
    at: Array
    edges: Array


class Simulated(_Part):
    which: Array
    pointwise: Bands
    pit: Array
    ecdfs: list[Bands]


class FittedMeans(_Part):
    at: Array
    edges: Array
    at_rows: Array


class LeaveOneOut(_Part):
    pit: Array | None
    pareto_k: Array


class Sensitivity(_Part):
    parameters: list[str]
    best: str
    factors: Array
    log_evidence: dict[str, Array]
    se: dict[str, Array]
    methods: dict[str, list[str]]
    has_effect: dict[str, bool] = {}
    log_prior_odds: dict[str, float] = {}
    terms: dict[str, dict[str, bool]] = {}


class Table(_Part):
    values: Array
    rows: Array | None  # if it has them, the table is these rows of its values


class Export(_Part):
    """A plain Stan program and its data. Those of a user's program are in its record."""

    code: str
    numbers: dict[str, int | float]
    tables: dict[str, Table]


# The value of each kind of result, and what its arguments are.
VALUES: dict[str, object] = {
    "posterior": Posterior,
    "fingerprint": str,
    "prior_mass": PriorMass,  # the target error
    "evidence": Evidence,  # the target error
    "laplace": Laplace,
    "maximum_likelihood": MaximumLikelihood,
    "pointwise": Pointwise,  # whether every observation was smoothed
    "by_unit": Pointwise,  # the unit that is left out
    "variables": list[Variable],
    "open_parameters": list[str],
    "check": Check,
    "simulated": Simulated,  # the source of the parameters, and the bands' levels
    "curve": Bands,  # the same, the range of x, and the condition if there are several
    "mean_curves": Bands,  # without noise: edges by condition and x
    "histogram": Bands,  # of one sample: the counts that the model expects in each bar
    "fitted_means": FittedMeans,
    "leave_one_out": LeaveOneOut,
    "sensitivity": Sensitivity,  # the parameters, and the factors
    "export": Export,
}


class Result(_Part):
    """It has a `value`, as VALUES says, or else it was `refused`."""

    kind: str
    arguments: list[bool | float | str | list[float | str] | None]
    value: object = None
    refused: Refused | None = None


class Fit(_Part):
    group: str  # where the file has its groups for ArviZ; a fit with only an evidence has none
    record: Record
    results: list[Result]


class Comparison(_Part):
    failures: dict[str, str]
    log_prior_odds: dict[str, float]
    remarks: list[str]
    results: list[Result]
    asks_terms: bool = False
    selection: str = ""


class Contents(_Part):
    fits: list[Fit]
    comparison: Comparison | None  # None for a single fit
