"""The code in the README and the docs runs, each page from top to bottom in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

import pymodels
from pymodels.models.zoo import catalogue

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\n)?^```(\w+)\n(.*?)^```", re.S | re.M)


def edit(path, diff):
    before, after = ("\n".join(line[1:] for line in diff.splitlines() if line[0] != sign) for sign in "+-")
    assert before in path.read_text()
    path.write_text(path.read_text().replace(before, after))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.M)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.mark.quick
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        assert not anchor or anchor in anchors(linked)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    text, names = page.read_text(), {}
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for language, code in ((language, code) for skip, language, code in BLOCK.findall(text) if not skip):
        if language == "python":
            exec(code, names)
        elif language == "sh":
            subprocess.run(["bash", "-e", "-c", code], check=True)
        elif language == "stan":
            Path(code.split()[1]).write_text(code)
        elif language == "diff":
            edit(next(tmp_path.glob("*.stan")), code)


def test_the_readme_quotes_the_answer_that_its_command_gives():
    quoted = " ".join(re.findall(r"^> (.*)", (ROOT / "README.md").read_text(), re.M))
    verdict = pymodels.compare(None, pymodels.dataset("plant_growth"), y="weight", by="group", seed=1).verdict
    decimal = re.compile(r"\d+\.\d+")
    assert decimal.sub("#", verdict).startswith(decimal.sub("#", quoted))
    shown, found = ([float(number) for number in decimal.findall(text)] for text in (quoted, verdict))
    assert shown == pytest.approx(found[: len(shown)], abs=0.05)  # another machine makes other draws


def test_the_zoo_page_is_made_from_the_declarations():
    assert catalogue.as_markdown() in (ROOT / "docs" / "zoo.md").read_text()


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text()
    assert all(getattr(pymodels, name) and name in reference for name in pymodels.__all__)
    assert all(f"`{name}`" in (ROOT / "docs" / "checks.md").read_text() for name in pymodels.plots.__all__)
