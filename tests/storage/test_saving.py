import base64
import gzip
import json
import os
import re
import resource
import shutil
import signal
from contextlib import contextmanager
from unittest.mock import patch

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import CASES, FIXTURES, ROOT, cli

from pymodels import InputError, Model, Refusal, load
from pymodels.analysis.records import Fitted

NOT_SAVED = ["prior", "prior_predictive", "log_prior"]


def content(path):
    """A report's text, and the sum of each array that it plots. Bokeh's own numbering and order are arbitrary."""
    text, _, plots = path.read_text().partition('id="plots">')
    arrays = re.findall(r'"data":"(H4sI[^"]*)"},"shape":\[\d+\],"dtype":"(\w+)"', plots)
    sums = [np.nansum(np.frombuffer(gzip.decompress(base64.b64decode(data)), dtype)) for data, dtype in arrays]
    assert len(sums) > 100
    return re.sub(r'<script.*?</script>|"p\d+"', "", text, flags=re.S), sorted(sums)


@contextmanager
def plots_that_are_missing():
    """Collects each fit whose program is asked for, as it is for any result that was not saved."""
    asked, original = [], Fitted.problem
    with patch.object(Fitted, "problem", property(lambda fit: asked.append(fit.name) or original.fget(fit))):
        yield asked


def test_a_comparison_opens_elsewhere_with_no_toolchain(plants, tmp_path):
    plants.save(tmp_path / "a.nc")
    (tmp_path / "other").mkdir()
    shutil.move(tmp_path / "a.nc", tmp_path / "other" / "b.nc")
    bare = {"PYMODELS_CACHE": str(tmp_path / "cache"), "HOME": str(tmp_path), "PATH": "", "PYTHONPATH": str(ROOT)}
    done = cli("report", "b.nc", cwd=tmp_path / "other", env=bare)
    assert done.stdout.strip() == str(plants)
    text, sums = content(plants.report(tmp_path / "a.html"))
    assert content(tmp_path / "other" / "b.html") == (text, pytest.approx(sums, rel=1e-12))
    assert not (tmp_path / "cache").exists()

    loaded = load(tmp_path / "other" / "b.nc")
    pd.testing.assert_frame_equal(loaded.table, plants.table, check_exact=True)
    assert loaded.fits["effect_size"].idata.equals(plants.fits["effect_size"].idata.drop_nodes(NOT_SAVED))
    assert az.from_netcdf(tmp_path / "other" / "b.nc")["effect_size"].posterior.delta.shape == (4, 1000, 2)
    with pytest.raises(InputError, match="never runs its Stan code"):
        loaded.fits["same_mean"].evidence(target_se=1e-5)


def test_a_single_fit_keeps_its_data_source_and_refusal(tmp_path):
    fit = Model.from_file(CASES / "flat_prior.stan").fit(CASES / "flat_prior.json", seed=1)
    path = fit.save(tmp_path / "fit.nc")
    assert az.from_netcdf(path).log_likelihood.y.equals(fit.idata.log_likelihood.y)
    loaded = load(path)
    assert loaded.fitted.record.source == (CASES / "flat_prior.stan").read_text()
    assert json.loads(loaded.fitted.record.stan_data) == json.loads((CASES / "flat_prior.json").read_text())
    assert str(load(loaded.save(path))) == str(fit)
    with pytest.raises(Refusal, match="'mu' is missing or improper"):
        loaded.evidence()


@pytest.mark.usefixtures("no_toolchain")
def test_format_1_still_opens_whole(tmp_path):
    result = load(FIXTURES / "format_1.nc")
    saved = pd.DataFrame(json.loads((FIXTURES / "format_1.json").read_text())["table"]).set_index("model")
    pd.testing.assert_frame_equal(result.table[saved.columns], saved, check_dtype=False)
    with plots_that_are_missing() as missing:
        page = result.report(tmp_path / "r.html").read_text()
    assert result.sensitivity().parameters[0] in page
    assert missing == []
    with plots_that_are_missing() as missing, pytest.raises(InputError):
        result.fits[saved.index[0]].evidence(target_se=1e-5)
    assert missing == [saved.index[0]]


OLD_VERDICTS = {
    "curves": "favour a Michaelis–Menten curve (michaelis_menten) over a straight line (linear), by a Bayes factor of"
    " 28,600. Under the best, the maximum (Vm) is 214 (95% interval 200 to 228)",
    "groups": "whether there is a difference in extra between group 1 and 2: its Bayes factor is 1.27.",
    "own_file": "There is no Bayes factor, since the evidence of flat_prior could not be computed.",
    "failed": "There is no Bayes factor, since the evidence of faults could not be computed.",
}


@pytest.mark.usefixtures("no_toolchain")
@pytest.mark.parametrize("name", OLD_VERDICTS)
def test_what_the_first_release_saved_opens_whole_and_can_be_saved_again(name, tmp_path):
    old = load(FIXTURES / "format_1" / f"{name}.nc")
    saved = json.loads((FIXTURES / "format_1" / f"{name}.json").read_text())
    for result in (old, load(old.save(tmp_path / "again.nc"))):
        found = json.loads(result.to_json())
        assert {key: found[key] for key in saved if key != "verdict"} == {
            key: saved[key] for key in saved if key != "verdict"
        }
        assert OLD_VERDICTS[name] in found["verdict"]
        assert result.fits
        assert all(len(fit.summary()) and fit.loo().elpd < 0 for fit in result.fits.values())
    with plots_that_are_missing() as missing:
        old.report(tmp_path / "r.html")
    assert missing == []


def test_a_single_fit_of_the_first_release_opens():
    fit, whole = load(FIXTURES / "format_1" / "one_fit.nc"), load(FIXTURES / "format_1" / "own_file.nc")
    assert fit.evidence() == whole.fits["half_normal"].evidence()
    assert fit.idata.posterior.equals(whole.fits["half_normal"].idata.posterior)


def test_other_files_are_refused(tmp_path):
    (tmp_path / "cut.nc").write_bytes((FIXTURES / "format_1.nc").read_bytes()[:20_000])
    xr.Dataset({"a": 1}).to_netcdf(tmp_path / "plain.nc", engine="h5netcdf")
    xr.Dataset(attrs={"pymodels_format_version": 99}).to_netcdf(tmp_path / "later.nc", engine="h5netcdf")
    for name, message in (
        ("cut", "damaged"),
        ("plain", "not a result"),
        ("later", "version 99"),
        ("none", "no such file"),
    ):
        with pytest.raises(InputError, match=message):
            load(tmp_path / f"{name}.nc")


def test_damage_anywhere_is_refused(tmp_path):
    fit = Model.from_file(CASES / "half_normal.stan").fit(CASES / "half_normal.json", seed=1, draws=200)
    path, rng = fit.save(tmp_path / "fit.nc"), np.random.default_rng(0)
    whole = path.read_bytes()

    def damaged():
        for start in range(0, len(whole), 4096):
            block = whole[start : start + 4096]
            yield whole[:start] + bytes(len(block)) + whole[start + 4096 :]
            yield whole[:start] + bytes(len(whole) - start)
            yield whole[:start]
        for place in [*rng.integers(len(whole), size=200), *range(len(whole) - 100, len(whole))]:
            yield whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        yield whole[:-81]  # all but the checksum

    for content in damaged():
        if content != whole:
            path.write_bytes(content)
            with pytest.raises(InputError, match="damaged"):
                load(path)
    path.write_bytes(whole)
    assert load(path).idata.equals(fit.idata.drop_nodes(NOT_SAVED))


def test_a_damaged_file_from_before_checksums_does_not_hang(tmp_path):
    """HDF5 loops without end on zeros at the start of a heap."""
    content = bytearray((FIXTURES / "format_1.nc").read_bytes())
    start = content.index(b"GCOL") + 16
    content[start : start + 512] = bytes(512)
    (tmp_path / "old.nc").write_bytes(content)
    done = cli("report", tmp_path / "old.nc", timeout=120)
    assert (done.returncode, "damaged" in done.stderr) == (1, True)


def test_a_failed_write_leaves_the_earlier_file_whole(tmp_path):
    def full_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    (tmp_path / "r.html").write_text("earlier")
    done = cli("report", FIXTURES / "format_1.nc", "--report", tmp_path / "r.html", preexec_fn=full_disk)
    assert (done.returncode, "Cannot write" in done.stderr) == (1, True)
    assert (os.listdir(tmp_path), (tmp_path / "r.html").read_text()) == (["r.html"], "earlier")
