"""One self-contained HTML file for a comparison."""

from pymodels.report.page import write

__all__ = ["write"]
