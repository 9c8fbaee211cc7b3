"""Results and plots, in a notebook that a real kernel runs."""

import nbformat
from nbclient import NotebookClient

CELLS = {
    "start": """
from bokeh.io import output_notebook, show
from bokeh.resources import INLINE
from pymodels import compare, dataset, plots

output_notebook(INLINE)
result = compare("same_mean,effect_size", dataset("plant_growth"), y="weight", by="group", seed=1)
fit = result.fits["effect_size"]
""",
    "comparison": "result",
    "fit": "fit",
    "difference": 'fit.difference("trt2", "ctrl")',
    "check": "fit.check()",
    "evidence": "fit.evidence()",
    "mle": "fit.mle()",
    "sensitivity": "result.sensitivity()",
    "tree": "fit.idata",
    "plot": "show(plots.answer(result))",
}


def test_a_notebook_shows_results_and_plots(tmp_path, plants):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in CELLS.values()])
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    shown = {
        name: {kind: value for output in cell.outputs for kind, value in output.get("data", {}).items()}
        for name, cell in zip(CELLS, notebook.cells, strict=True)
    }
    fit = plants.fits["effect_size"]
    assert "<table" in shown["comparison"]["text/html"] and shown["comparison"]["text/plain"] == str(plants)
    sentences = {
        "fit": fit,
        "difference": fit.difference("trt2", "ctrl"),
        "check": fit.check(),
        "evidence": fit.evidence(),
        "mle": fit.mle(),
        "sensitivity": plants.sensitivity(),
    }
    assert {name: shown[name]["text/plain"] for name in sentences} == {
        name: str(one) for name, one in sentences.items()
    }
    assert "prior_predictive" in shown["tree"]["text/html"]
    assert "embed_items_notebook" in shown["plot"]["application/javascript"]
