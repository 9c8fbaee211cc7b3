"""The commands' arguments. An option that is not given is left out, so that each default stands once, in the API."""

import argparse
import re
from typing import Any

from pymodels.base.limits import LIMITS
from pymodels.base.names import split_names


class _Once(argparse.Action):
    """Stores a value, and refuses a second one, which would otherwise replace it without a word."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        if option_string and self.dest in parser.given and getattr(namespace, self.dest) != values:
            advice = {
                "by": " For two factors, use --by A,B; for one level of the second, add --where 'COL=VALUE'.",
                "y": " For a column a group, use --columns A,B.",
            }
            parser.error(f"{option_string} is given twice. Give it once.{advice.get(self.dest, '')}")
        parser.given.add(self.dest)
        setattr(namespace, self.dest, values)


class _YesOrNo(_Once):
    """--name and --no-name."""

    def __init__(self, option_strings: list[str], **options: Any) -> None:
        super().__init__([*option_strings, f"--no-{option_strings[0][2:]}"], nargs=0, **options)

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        is_yes = option_string == self.option_strings[0]
        if getattr(namespace, self.dest, is_yes) != is_yes:
            parser.error(f"Give {' or '.join(self.option_strings)}, not both.")
        setattr(namespace, self.dest, is_yes)


class _Parser(argparse.ArgumentParser):
    """A flag that takes a list adds to it when it is repeated. Any other is refused."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _Once)
        self.given: set[str] = set()

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self.given = set()
        return super().parse_known_args(args, namespace)


def _lines(text: str) -> list[int]:
    """Such as 3,7-9."""
    lines: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part)
        if not match or not int(match[1]) <= int(match[2] or match[1]) <= LIMITS["rows"]:
            raise argparse.ArgumentTypeError(f"give the numbers of lines, such as 3,7-9, not {text!r}")
        lines += range(int(match[1]), int(match[2] or match[1]) + 1)
    return lines


def _model_names(text: str) -> list[str]:
    """A formula keeps the commas in its brackets and quoted names."""
    if "~" not in text:
        return split_names(text)
    return [name.strip() for name in re.findall(r"(?:`[^`]*`|\([^()]*\)|[^,])+", text) if name.strip()]


def _priors(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add(
        "--prior",
        action="append",
        metavar="NAME=PRIOR",
        help="such as 'phi=uniform(0,1000)', or n=1 to fix a curve's; repeatable",
    )
    add(
        "--observed",
        type=split_names,
        action="extend",
        metavar="A,B",
        help="the data that a Stan file's likelihood is about, if it leaves doubt",
    )


def _data(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE", help="a CSV, TSV or xlsx table; or Stan JSON, for Stan files alone")
    command.add_argument(
        "--models",
        type=_model_names,
        action="extend",
        metavar="NAME_OR_STAN_FILE,...",
        help="by default, a set that suits the data",
    )
    command.add_argument(
        "--formula",
        action="append",
        metavar="'Y ~ A * B + (1 | UNIT)'",
        help="one alone is compared with its sub-models; repeat it to compare just those given",
    )
    command.add_argument(
        "--curve",
        action="append",
        metavar="'[NAME:] top * x / (K + x)'",
        help="a curve of your own, with a --prior for each parameter; repeatable",
    )
    _priors(command)
    command.add_argument("--stan-data", metavar="JSON", help="further data for Stan files")
    _columns(command)


def _columns(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("choosing the data").add_argument
    add("--x", metavar="COL", help="the x of a curve")
    add("--y", metavar="COL", help="the measured values")
    add("--y-error", metavar="COL_OR_SD", help="the known sd of each y of a curve: a column, or one number")
    add(
        "--log-x",
        nargs="?",
        const=True,
        metavar="BASE",
        help="x holds the logs of doses, in base 10 unless 2 or e is given; results are in doses",
    )
    add("--by", nargs=1, metavar="COL[,COL]", help="the group of each row; several columns are crossed factors")
    add("--columns", type=split_names, action="extend", metavar="A,B", help="a column for each group")
    add(
        "--counts",
        type=split_names,
        nargs="?",
        const=True,
        metavar="A,B",
        help="the file is a contingency table, with counts in these columns or in all but the labels",
    )
    add("--groups", type=split_names, action="extend", metavar="A,B", help="the groups of --by to use, in this order")
    add("--pair", metavar="COL", help="says which two rows belong together")
    add("--paired", action="store_true", help="the two --columns are paired row by row")
    add("--label", metavar="TEXT", help="what y is, for the axes")
    add("--null-value", type=float, metavar="X", help="the mean to test one sample against; for pairs, by default 0")
    _design(command)
    _reading(command)


def _design(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("the design").add_argument
    add("--where", action="append", metavar="COL=VALUE", help="keep only these rows; also != < <= > >=; repeatable")
    add(
        "--unit",
        action="append",
        metavar="COL[,COL]",
        help="what was replicated, such as the animal; arm:mouse if its labels restart; none if rows are independent",
    )
    add("--factors", type=split_names, action="extend", metavar="A,B", help="numeric columns that stand for groups")
    add(
        "--family",
        metavar="NAME",
        help="normal, lognormal, student_t; bernoulli, binomial, beta_binomial; poisson or negative_binomial",
    )
    add("--trials", metavar="COL_OR_N", help="y counts successes out of this column, or out of one number")
    add("--exposure", metavar="COL", help="the area or time over which each y was counted")
    add("--event", metavar="LABEL", help="the label of y whose probability is modelled")


def _reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reading the file, where it is ambiguous").add_argument
    add("--sheet", help="its name, or its position from 1")
    add("--delimiter", metavar="CHAR", help="a character, or tab")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or ,")
    add("--header", type=_lines, action="extend", metavar="LINE[,LINE]", help="where the column names are, from 1")
    add("--comments", action=_YesOrNo, help="whether rows that start with # are comments")
    add("--missing", action="append", metavar="WORD", help="a mark for a missing value; repeatable")
    add("--case", choices=["merge", "keep"], help="for labels that differ only in case")
    add("--skip", type=_lines, action="extend", metavar="LINES", help="lines to leave out, such as 8,12-14")
    add("--keep", type=_lines, action="extend", metavar="LINES", help="lines that are data, whatever they look like")
    add("--fill-down", action=_YesOrNo, help="whether an empty x or label repeats the one above it")
    add("--replicates", action=_YesOrNo, help="whether the columns under one name are replicates")
    add("--day-first", action=_YesOrNo, help="whether 01/02/2024 is in February")
    add("--encoding", help="if it is not UTF-8, UTF-16 or Windows-1252")


def _sampling(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("sampling").add_argument
    add("--seed", type=int, metavar="N")
    add("--chains", type=int, metavar="N", help="by default 4")
    add("--draws", type=int, metavar="N", help="in each chain; by default 1000")
    add("--target-se", type=float, metavar="SE", help="the error wanted of each log evidence")
    add("--sampler", choices=["auto", "nuts"], help="nuts makes chains even where importance sampling would do")
    add("--timeout", type=float, metavar="SECONDS", help="for each step of one model")
    add("--as-written", action="store_true", help="take a Stan file's density as it stands, with no check of its prior")


def _output(command: argparse.ArgumentParser, *kinds: str) -> None:
    add = command.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON")
    helps = {
        "report": ("OUT.html", "write the report"),
        "save": ("OUT.nc", "save the result"),
        "csv": ("OUT.csv", "write the table"),
        "markdown": ("OUT.md", "write a rounded table as Markdown"),
        "latex": ("OUT.tex", "write a rounded table as LaTeX"),
        "export-stan": ("FOLDER", "write each model as a plain Stan program, with its data as JSON"),
    }
    for kind in kinds:
        add(f"--{kind}", metavar=helps[kind][0], help=helps[kind][1])
    if "markdown" in kinds:
        add(
            "--table", choices=("models", "effects", "estimates"), help="which table those two write; by default models"
        )


def _view(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("the report").add_argument
    add("--title")
    add("--negligible", type=float, metavar="D", help="differences of means within ±D do not matter")
    add("--floor", type=float, metavar="Y", help="raise simulated values to this")
    add("--x-range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="of the predictive bands")


def _workers(group: Any) -> None:
    group.add_argument("--workers", type=int, metavar="N", help="local processes; by default one a core")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster")


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="pymodels", description="Bayesian model comparison with Stan.")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=text, description=text, argument_default=argparse.SUPPRESS, allow_abbrev=False
        )

    demo = command("demo", "compare models on real data, and run both case studies")
    demo.add_argument("--gradients", metavar="PATH", help="your copy of the gradient measurements")
    demo.add_argument("--spindles", metavar="PATH", help="your copy of the spindle measurements")
    demo.add_argument(
        "--out", default="pymodels-demo", metavar="FOLDER", help="for the reports; by default %(default)s"
    )
    demo.add_argument("--seed", type=int, default=1, metavar="N")

    command("list", "describe the zoo's models").add_argument(
        "--priors", action="store_true", help="with their default priors"
    )

    compare = command("compare", "compare models on a table")
    _data(compare)
    compare.add_argument(
        "--prior-odds", type=split_names, action="extend", metavar="A,B", help="in the order of --models"
    )
    _sampling(compare)
    _output(compare, "report", "save", "csv", "markdown", "latex", "export-stan")
    _view(compare)
    screens = compare.add_argument_group("many comparisons")
    screens.add_argument("--each", metavar="COL", help="one comparison for each level of this column")
    screens.add_argument("--all-pairs", action="store_true", help="one comparison for every two groups")
    screens.add_argument(
        "--checkpoint", metavar="PATH", help="a killed run resumes from it; with --csv, OUT.csv.checkpoint"
    )
    screens.add_argument(
        "--null", metavar="MODEL", help="the model that means no discovery; by default the first named"
    )
    screens.add_argument("--fdr", type=float, metavar="RATE", help="the false discovery rate; by default 0.05")
    screens.add_argument("--loo", action="store_true", help="add LOO and WAIC")
    _workers(screens)

    evidence = command("evidence", "the evidence of one Stan file or formula")
    evidence.add_argument("model", metavar="MODEL", help="a Stan file or a formula; left out with --formula")
    evidence.add_argument("data", nargs="?", metavar="DATA", help="Stan JSON, or a table for a formula")
    evidence.add_argument("--formula", metavar="'Y ~ A + (1 | UNIT)'")
    _design(evidence)
    _reading(evidence)
    evidence.add_argument(
        "--from-csv", nargs="+", action="extend", metavar="CSV", help="use CmdStan's saved draws, and do not sample"
    )
    evidence.add_argument("--include-path", action="append", metavar="FOLDER", help="where else to look for includes")
    _priors(evidence)
    _sampling(evidence)
    _output(evidence, "report", "save", "export-stan")

    report = command("report", "print a saved result, and write its report")
    report.add_argument("file", metavar="FILE.nc")
    report.add_argument("--report", "--out", "-o", metavar="OUT.html", help="by default beside the file")
    _output(report, "csv", "markdown", "latex", "export-stan")
    _view(report)

    new = command("new", "write a zoo model as a Stan file, to edit")
    new.add_argument("name", metavar="NAME")
    new.add_argument("--from", dest="model", required=True, metavar="MODEL")
    new.add_argument("--data", dest="file", metavar="FILE", help="the table that sets the priors; not for a curve")
    _columns(new)

    calibrate = command("calibrate", "simulation-based calibration of one model or several")
    _data(calibrate)
    calibrate.add_argument("--simulations", type=int, metavar="N", help="by default 200")
    _workers(calibrate)
    _sampling(calibrate)
    _output(calibrate, "report")

    doctor = command("doctor", "show the toolchain and the cache")
    doctor.add_argument("--install", action="store_true", help="install a toolchain if there is none")
    doctor.add_argument(
        "--clear-cache", "--clear", dest="clear", action="store_true", help="remove all that was compiled"
    )
    doctor.add_argument("--clear-toolchain", action="store_true", help="remove the private toolchain")
    return top
