"""`pymodels demo`: groups, a design with units and curves by condition, then both case studies."""

from collections.abc import Iterator
from pathlib import Path

from pymodels import zoo
from pymodels.api.comparison import compare
from pymodels.base.errors import InputError
from pymodels.base.files import PathLike
from pymodels.data.datasets import dataset
from pymodels.data.selection import Selection, select
from pymodels.data.tables.read import file_name, read_table
from pymodels.engine import build, jobs
from pymodels.studies import gradients, spindles


def run(folder: Path, gradient_file: PathLike | None, spindle_file: PathLike | None, seed: int) -> Iterator[str]:
    """The text of each part, as it finishes."""
    widths = read_table(gradient_file) if gradient_file else dataset("gradients_simulated")
    lengths = read_table(spindle_file) if spindle_file else dataset("spindles_simulated")
    select(gradients.four_groups(widths), Selection(columns=["wt", "dorsal", "venus", "gfp"]))
    select(lengths, Selection(x=spindles.COLUMNS["x"], y=spindles.COLUMNS["y"]))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None

    def part(title: str, text: object) -> str:
        return f"{title}\n{'=' * len(title)}\n{text}\n"

    with jobs.job():
        plants = compare(["same_mean", "effect_size"], dataset("plant_growth"), y="weight", by="group", seed=seed)
        yield part("PlantGrowth: do the treatments change the yield?", plants)
        build.build_all(zoo.get(name).source() for name in (*gradients.MODELS, *spindles.MODELS, "y ~ 1"))
        cells = compare(None, dataset("cells_simulated"), y="size", by="arm", unit="mouse", seed=seed)
        yield part("SIMULATED cells from six mice: does the treatment change their size?", cells)
        enzyme = compare("michaelis_menten", dataset("puromycin"), x="conc", y="rate", by="state", seed=seed)
        yield part("Puromycin: which constant of the enzyme does it change?", enzyme)
        paths = []
        for name, study, table in (("gradients", gradients, widths), ("spindles", spindles, lengths)):
            simulated = "simulated" in file_name(table).lower()
            found = study.run(table, seed)
            yield part(f"Case study: {name}, on {'SIMULATED data' if simulated else file_name(table)}", found)
            stem = f"{name}_simulated" if simulated else name
            paths.append(found.report(folder / f"{stem}.html").absolute())
    yield "\n".join(["Reports:", *map(str, paths)])
