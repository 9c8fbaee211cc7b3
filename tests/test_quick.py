"""The guard that keeps `make quick` from compiling."""

import subprocess
import sys

import pytest
from helpers import Y

from pymodels import zoo

pytestmark = pytest.mark.quick


def test_a_quick_test_cannot_fit_a_model():
    with pytest.raises(pytest.fail.Exception, match="marked quick"):
        zoo.same_mean.fit(y=Y)


def test_a_quick_test_cannot_start_a_process():
    with pytest.raises(pytest.fail.Exception, match="marked quick"):
        subprocess.run([sys.executable, "--version"])
