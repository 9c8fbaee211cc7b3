import os
import subprocess

import pytest
from helpers import CASES, PROGRAMS
from hypothesis import settings

from pymodels import Model, compare, dataset, zoo
from pymodels.engine import cache, jobs, toolchain
from pymodels.engine.build import build, build_all
from pymodels.models.own import written
from pymodels.studies import gradients, spindles

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
os.environ["OPENBLAS_NUM_THREADS"] = "1"


def pytest_sessionstart(session):
    """Before the whole suite, compile on all cores, so that no worker waits for another's build."""
    option = session.config.option
    is_whole_suite = not (option.file_or_dir or option.markexpr or option.keyword or option.collectonly)
    if is_whole_suite and not hasattr(session.config, "workerinput"):
        own = [*CASES.glob("*.stan"), *PROGRAMS.glob("*.stan"), PROGRAMS / "with spaces" / "every type.stan"]
        build_all(model.source() for model in zoo.MODELS.values())
        jobs.parallel(lambda path: written.read(Model.from_file(path).source(), (), ()).program, own)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A quick test fails if it or one of its fixtures reaches for Stan, or starts a process that could."""

    def refuse(*_, **__):
        pytest.fail("A test that is marked quick may not use the toolchain or start a process.")

    with pytest.MonkeyPatch.context() as patch:
        if item.get_closest_marker("quick"):
            patch.setattr(toolchain, "require", refuse)
            patch.setattr(subprocess.Popen, "__init__", refuse)
        return (yield)


@pytest.fixture(scope="session")
def widths():
    return gradients.four_groups(dataset("gradients_simulated"))


@pytest.fixture(scope="session")
def spindle_study():
    return spindles.run(dataset("spindles_simulated"), seed=1)


@pytest.fixture(scope="session")
def plants():
    return compare("same_mean,effect_size", dataset("plant_growth"), y="weight", by="group", seed=1)


@pytest.fixture
def no_toolchain(monkeypatch):
    """Fails the test if anything is compiled or run."""
    monkeypatch.setattr("pymodels.engine.toolchain.require", lambda: pytest.fail("It reached for the toolchain."))


@pytest.fixture
def own_cache(tmp_path):
    """An environment with a cache of its own that has no programs, and shares the slow parts of the real one."""
    tools = toolchain.require()
    build(zoo.same_mean.source())
    for kind in ("glue", "headers"):
        for entry in cache.entries(kind):
            (tmp_path / "cache" / kind).mkdir(parents=True, exist_ok=True)
            (tmp_path / "cache" / kind / entry.name).symlink_to(entry)
    return os.environ | {"PYMODELS_CACHE": str(tmp_path / "cache"), "CMDSTAN": str(tools.folder)}
