"""The tables that come with pymodels. data/README.md gives their sources and terms."""

import pandas as pd

from pymodels.base import files
from pymodels.base.names import lookup
from pymodels.data.tables.read import read_table


def dataset(name: str) -> pd.DataFrame:
    """A table by its file's name, such as sleep or puromycin."""
    paths = {path.stem: path for path in sorted(files.DATA.glob("*.csv"))}
    return read_table(paths[lookup(name, paths, "data set")])
