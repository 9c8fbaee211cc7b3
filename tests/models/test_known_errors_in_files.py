"""Known errors as the data of a user's Stan file."""

import pytest

from pymodels import InputError, Model
from pymodels.models import preparing
from pymodels.models.options import Options

TABLE = {"t": [1, 2, 3, 4], "v": [2.1, 3.9, 6.2, 7.7], "sem": [0.1, 0.2, 0.3, 0.4]}


def data_of(tmp_path, declared, name, y_error):
    path = tmp_path / "line.stan"
    path.write_text(
        f"data {{ int N; vector[N] x; vector[N] y; {declared} }} parameters {{ real b; }}"
        f" model {{ b ~ normal(0, 5); y ~ normal(b * x, {name}); }}"
    )
    options = Options.of({"x": "t", "y": "v", "y_error": y_error})
    return preparing.prepare([Model.from_file(path)], TABLE, options)[0].data


@pytest.mark.parametrize("name", ["y_error", "sem"])
def test_a_file_gets_the_errors_by_either_name(tmp_path, name):
    data = data_of(tmp_path, f"vector<lower=0>[N] {name};", name, "sem")
    assert (list(data[name]), list(data["x"])) == (TABLE["sem"], TABLE["t"])


def test_a_scalar_takes_only_one_error_for_all(tmp_path):
    assert data_of(tmp_path, "real y_error;", "y_error", 0.5)["y_error"] == 0.5
    with pytest.raises(InputError, match="errors differ"):
        data_of(tmp_path, "real y_error;", "y_error", "sem")


def test_a_file_that_would_ignore_them_is_refused(tmp_path):
    with pytest.raises(InputError, match="would ignore the known errors"):
        data_of(tmp_path, "", "1", "sem")
