"""What each command does. Imports stand inside, so that a command loads only what it needs."""

import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import pymodels
from pymodels.api.model import Model
from pymodels.base import files, progress
from pymodels.base.errors import InputError, PymodelsError, Refusal
from pymodels.base.names import fold, split_names

_READING = ("sheet", "delimiter", "decimal", "header", "comments", "encoding", "skip", "keep")
_OUTPUTS = ("json", "report", "save", "csv", "markdown", "latex", "table", "export_stan")
_VIEW = ("title", "negligible", "floor", "x_range")
_SCREEN = ("checkpoint", "null", "fdr", "loo", "workers", "scheduler")
_STATISTIC = re.compile(r"\b[xy]_[a-z]")  # of the data, such as y_top, which only a --curve's prior may name
_MOST_PRINTED = 40  # levels of a screen whose estimates are printed; the table has them all


def _harmless(text: object) -> str:
    """Control characters in a label must not reach the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", str(text))


def show(text: object, stream: TextIO | None = None) -> None:
    print(_harmless(text), file=stream or sys.stdout, flush=True)


def _take(options: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: options.pop(name) for name in names if name in options}


def _outputs(options: dict[str, Any], *inputs: str) -> dict[str, Any]:
    outputs, taken = _take(options, _OUTPUTS), {Path(path).resolve() for path in inputs}
    if "table" in outputs and not {"markdown", "latex"} & set(outputs):
        raise InputError("--table chooses what --markdown or --latex writes, so give one of those.")
    for kind, path in outputs.items():
        if kind in ("json", "table"):
            continue
        check = {"report": files.check_report_path, "export_stan": files.check_folder}.get(kind, files.check_writable)
        check(path)
        if Path(path).resolve() in taken:
            raise InputError(f"Cannot write {path}: this command already uses that file.")
        taken.add(Path(path).resolve())
    return outputs


def _take_priors(options: dict[str, Any]) -> None:
    priors = [prior.replace("~", "=", 1).partition("=") for prior in options.pop("prior", [])]
    options["priors"] = {name.strip(): text for name, _, text in priors}
    if len(options["priors"]) < len(priors) or not all(sign for _, sign, _ in priors):
        raise InputError("Give one --prior for each parameter, in the form 'phi=uniform(0,1000)'.")


def _column_options(typed: dict[str, list[str]], columns: Iterable[object] = ()) -> dict[str, Any]:
    """--by and --unit take several names with commas between them, unless a column has that very name."""
    known = set(map(fold, columns))
    options: dict[str, Any] = {}
    for role, texts in typed.items():
        names = [name for text in texts for name in ([text] if fold(text) in known else split_names(text))]
        if not names:
            raise InputError(f"--{role} needs the name of a column.")
        is_none = role == "unit" and list(map(fold, names)) == ["none"] and "none" not in known
        options[role] = False if is_none else names[0] if len(names) == 1 else names
    return options


def _models(models: list[str] | None, options: dict[str, Any]) -> tuple[list[str] | None, list[str]]:
    """The models with the formulas among them, and those formulas."""
    formulas = options.pop("formula", [])
    return [*(models or ()), *formulas] or None, formulas


def _with_curves(models: list[str] | None, options: dict[str, Any]) -> list[Any] | None:
    """Each --curve takes the priors that name its parameters. Those that no other model can take are then used up."""
    texts, priors = options.pop("curve", []), options["priors"]
    if not texts:
        return models
    from pymodels.models.zoo import declarations

    curves = []
    for number, text in enumerate(texts, 1):
        name, _, expression = text.rpartition(":")
        name = name.strip() or (f"curve_{number}" if len(texts) > 1 else "curve")
        own = Model.from_curve(expression).curve_parameters
        curves.append(
            Model.from_curve(expression, name=name, priors={key: priors[key] for key in own if key in priors})
        )
    theirs = {key for model in models or () for key in declarations.get(model).priors}
    theirs -= {key for key, text in priors.items() if _STATISTIC.search(text)}
    for key in {key for curve in curves for key in curve.curve_parameters} - theirs:
        priors.pop(key, None)
    return [*(models or ()), *curves]


def _data(file: str, models: list[str] | None, options: dict[str, Any]) -> object:
    from pymodels.data.resolving import names_in_use
    from pymodels.data.tables.read import read_table

    _take_priors(options)
    reading = _take(options, _READING)
    has_formula = any("~" in model for model in models or ())
    typed = _take(options, ("by", "unit"))
    options |= _column_options(typed)
    reading |= {
        "only": None if has_formula or "counts" in options else names_in_use(options),
        "with_labels": "unit" not in options,
    }
    if file.lower().endswith(".json"):
        return file
    table = read_table(file, **reading, missing=options.get("missing", ()))
    options |= _column_options(typed, table.columns)
    return table


@contextmanager
def _client(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client

        client = Client(address, timeout=15)
    except ImportError:
        raise InputError("--scheduler needs Dask. Install pymodels with its dask extra.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # the pool says in one line what went wrong
    try:
        yield client
    finally:
        with suppress(OSError):  # a scheduler that does not answer our goodbye must not cost the result
            client.close(timeout=5)


def _writers(result: Any, outputs: dict[str, Any], view: dict[str, Any]) -> dict[str, Callable[[str], object]]:
    """What writes each file that was asked for. The saved result comes first, since the others can be made from it."""
    methods = {
        "save": lambda path: result.save(path),
        "csv": lambda path: result.to_csv(path),
        "markdown": lambda path: result.to_markdown(path, table=outputs.get("table", "models")),
        "latex": lambda path: result.to_latex(path, table=outputs.get("table", "models")),
        "export_stan": lambda path: result.export_stan(path),
        "report": lambda path: result.report(path, **view),
    }
    return {outputs[kind]: method for kind, method in methods.items() if kind in outputs}


def _deliver(writers: dict[str, Callable[[str], object]], text: Callable[[], object]) -> None:
    """Write the files and then print, since printing can block. No step that fails keeps the others from running."""
    failures: list[Exception] = []

    @contextmanager
    def noting_failure() -> Iterator[None]:
        try:
            yield
        except Exception as error:
            failures.append(error)

    try:
        for path, write in writers.items():
            with noting_failure():
                write(path)
                progress.say(f"Wrote {path}")
    finally:  # also after Ctrl-C during a slow report
        with noting_failure():
            show(text())
    for failure in failures:
        if not isinstance(failure, PymodelsError):
            raise failure
    if failures:
        raise PymodelsError(" ".join(dict.fromkeys(map(str, failures))))


def run_demo(out: str, seed: int, gradients: str | None = None, spindles: str | None = None) -> int:
    from pymodels.studies import demo

    for part in demo.run(Path(out), gradients, spindles, seed):
        show(part)
        sys.stdout.flush()
    return 0


def run_list(priors: bool = False) -> int:
    from pymodels.models.zoo import catalogue

    show(catalogue.as_text(priors))
    return 0


def _screen(models: Any, data: object, outputs: dict[str, Any], options: dict[str, Any]) -> int:
    from pymodels.batch import estimating, screens
    from pymodels.data.tables import export

    if {"report", "save", "export_stan"} & set(outputs) or {"each", "all_pairs"} <= set(options):
        raise InputError("Give --each or --all-pairs, and take their table with --csv or --json.")
    if "csv" in outputs:
        options.setdefault("checkpoint", f"{outputs['csv']}.checkpoint")
    function: Any = screens.compare_pairs if options.pop("all_pairs", False) else screens.compare_many
    with _client(options.pop("scheduler", None)) as client:
        table = function(models, data, client=client, **options)
    sheet = export.to_csv(table) if "csv" in outputs or "json" not in outputs else ""
    try:
        export.deliver(sheet, outputs.get("csv"))
    except PymodelsError:
        del outputs["csv"]  # so that the table is printed instead
        raise
    finally:
        if "json" in outputs or "csv" not in outputs:
            show(export.to_json(table) if "json" in outputs else sheet.replace("\r\n", "\n").rstrip())
    for line in estimating.digest(table, _MOST_PRINTED):
        progress.say(_harmless(line))
    count = table.model.nunique()
    found, failed = table.discovery.sum() // count, table.q_value.isna().sum() // count
    progress.say(
        f"{len(table) // count} comparisons of {', '.join(table.model[:count])}:"
        f" {found} discoveries, {failed} with no answer, {table.misfit.sum() // count} that no model fits."
    )
    return int(table.q_value.isna().all())


def run_compare(file: str, models: list[str] | None = None, **options: Any) -> int:
    outputs, view = _outputs(options, file, *(models or ())), _take(options, _VIEW)
    models, formulas = _models(models, options)
    data = _data(file, models, options)
    models = _with_curves(models, options)
    if "each" in options or "all_pairs" in options:
        return _screen(models, data, outputs, options)
    if stray := _take(options, _SCREEN):
        raise InputError(f"--{next(iter(stray))} goes with --each or --all-pairs.")
    if len(formulas) == 1 and models == formulas:
        result = pymodels.compare_terms(formulas[0], data, **options)
    else:
        result = pymodels.compare(models, data, **options)
    _deliver(_writers(result, outputs, view), result.to_json if "json" in outputs else result.__str__)
    if len(refused := result.table[result.table.log_evidence.isna()]):
        raise Refusal(" ".join(f"{name}: {note}" for name, note in refused.note.items()))
    return 0


def _evidence_text(fit: Any, as_json: bool) -> str:
    from pymodels.analysis import wording
    from pymodels.analysis.records import attempt
    from pymodels.data.tables import export

    evidence, laplace, diagnostics = fit.evidence(), attempt(fit.laplace)[0], fit.diagnostics
    unreliable = f"Laplace is unreliable: {laplace.reason}." if laplace and laplace.reason else ""
    numbers = {
        "log_evidence": evidence.log_z,
        "se": evidence.se,
        "log_prior_mass": evidence.log_prior_mass,
        "log_prior_mass_se": evidence.log_prior_mass_se,
        "log_evidence_laplace": laplace and laplace.log_z,
        "laplace_reliable": bool(laplace and laplace.reliable),
        "as_written": evidence.as_written,
        "r_hat": diagnostics.r_hat,
        "ess": min(diagnostics.ess_bulk, diagnostics.ess_tail),
        "divergences": diagnostics.divergences,
        "seed": fit.seed,
    }
    notes = list(filter(None, [evidence.note, unreliable, *fit.notes]))
    stated = [f"Priors: {wording.prior_line(fit.priors)}", wording.likelihood_line(fit.observations, fit.likelihood)]
    lines = [
        f"{name:22}{value:.10g}" if isinstance(value, float) else f"{name:22}{value}" for name, value in numbers.items()
    ]
    if as_json:
        return export.to_json({**numbers, "priors": fit.priors, "likelihood": fit.likelihood, "notes": notes})
    return "\n".join([*lines, *filter(None, stated), *notes])


def run_evidence(
    model: str, data: str | None = None, from_csv: list[str] | None = None, include_path: Any = (), **options: Any
) -> int:
    from pymodels.models.own.data import load_json
    from pymodels.models.zoo.declarations import is_formula

    if (data is None) != ("formula" in options):
        raise InputError("Give one model and its data: MODEL.stan DATA.json, or --formula 'y ~ a' TABLE.")
    model, data = (options.pop("formula"), model) if data is None else (model, data)
    outputs = _outputs(options, model, data, *(from_csv or ()))
    if is_formula(model):
        if from_csv:
            raise InputError("--from-csv goes with the Stan file that made the draws, not with a formula.")
        table = _data(data, [model], options)
        fit = Model.from_formula(model).fit(table, **options)
    else:
        if stray := _take(options, (*_READING, "where", "unit", "factors", "family", "trials", "exposure", "event")):
            raise InputError(f"--{next(iter(stray))} goes with a formula and its table.")
        _take_priors(options)
        chosen, entries = Model.from_file(model, include_paths=include_path), load_json(data)
        fit = chosen.from_cmdstanpy(from_csv, entries, **options) if from_csv else chosen.fit(entries, **options)
    _deliver(_writers(fit, outputs, {}), lambda: _evidence_text(fit, "json" in outputs))
    return 0


def run_report(file: str, **options: Any) -> int:
    from pymodels.analysis.comparing import together
    from pymodels.api.comparison import Comparison, load

    if "report" in options:
        files.check_report_path(options["report"])
    saved = load(file)
    options.setdefault("report", str(Path(file).with_suffix(".html")))
    outputs = _outputs(options, file)
    result = saved if isinstance(saved, Comparison) else Comparison(together([saved.fitted]))
    _deliver(_writers(result, outputs, options), result.to_json if "json" in outputs else result.__str__)
    return 0


def run_new(name: str, model: str, file: str | None = None, **options: Any) -> int:
    from pymodels.models import scaffold
    from pymodels.models.options import Options
    from pymodels.models.zoo import declarations

    path, original = scaffold.path_for(name), declarations.get(model)
    if original.family != "curves":
        data = _data(file, [model], options) if file else None
        text = scaffold.program(path.name, original, data, Options.of(options if file else {}))
    elif file or options:
        raise InputError("A curve's file suits any data, so it needs only --from. Give the rest to pymodels compare.")
    else:
        text = scaffold.curve(path.name, original)
    show(files.write_text(path, text))
    return 0


def run_calibrate(file: str, models: list[str] | None = None, scheduler: str | None = None, **options: Any) -> int:
    from pymodels.api.calibration import calibrate
    from pymodels.data.tables import export

    outputs = _outputs(options, file, *(models or ()))
    models, _ = _models(models, options)
    data = _data(file, models, options)
    models = _with_curves(models, options)
    with _client(scheduler) as client:
        result = calibrate(models, data, client=client, **options)
    fields = ("passed", "p_value", "verdict", "table", "failures", "redrawn", "seed")
    summary = {name: getattr(result, name) for name in fields}
    _deliver(_writers(result, outputs, {}), lambda: export.to_json(summary) if "json" in outputs else result)
    return int(not result.passed)


def run_doctor(install: bool = False, clear: bool = False, clear_toolchain: bool = False) -> int:
    from importlib.metadata import version

    from pymodels.engine import cache, jobs, toolchain

    for kind in cache.KINDS:
        if clear_toolchain if kind == "toolchain" else clear:
            cache.clear(kind)
    tools = toolchain.require() if install else toolchain.find()
    show(f"pymodels {version('pymodels')} on Python {sys.version.split()[0]}, with {jobs.CORES} cores")
    if tools:
        show(f"CmdStan {tools.version} in {tools.folder}\nCompiler {tools.compile[0]}")
    else:
        show(f"No CmdStan yet: the first fit downloads one. {toolchain.SUPPLY}")
    show(f"Cache {cache.root()}")
    for kind in cache.KINDS:
        entries = cache.entries(kind)
        damaged = sum(not cache.intact(entry) for entry in entries)
        show(
            f"  {kind:10}{len(entries):4} entries {cache.size(kind) / 1e6:7.0f} MB"
            + (f", {damaged} damaged and to be rebuilt" if damaged else "")
        )
    return 0
