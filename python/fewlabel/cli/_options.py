"""The options that several commands take."""

import argparse
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from fewlabel.tables import Reading

AddParser: TypeAlias = Callable[..., argparse.ArgumentParser]


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """The table, how to read it, and where its copy goes."""
    parser.add_argument(
        "table",
        metavar="TABLE",
        type=path,
        help="CSV, TSV or JSON Lines (may be packed), a workbook, or Parquet",
    )
    parser.add_argument(
        "--output",
        metavar="FILE",
        required=True,
        type=path,
        help="the file to write: .csv, .tsv, .csv.gz, .xlsx or .parquet",
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace files that hold more than fewlabel wrote, or TABLE"
    )
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    reading = parser.add_argument_group("reading")
    reading.add_argument("--sheet", metavar="NAME", help="of a workbook (default: the first that fits)")
    add_text_options(reading)


def add_model_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="FILE", type=path, help="also save the model, for fewlabel predict"
    )


def add_text_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--no-header", action="store_true", help="the first row is data; name columns by number, from 1"
    )
    parser.add_argument(
        "--decimal", metavar="MARK", choices=[".", ","], help="'.' or ',', where the numbers do not show it"
    )
    parser.add_argument(
        "--encoding", metavar="NAME", type=encoding, help="of text files (default: detected; else utf-8)"
    )


def add_learning_options(parser: argparse.ArgumentParser, methods: Mapping[str, type]) -> None:
    """The first of `methods` is the default. Each may also be called by the name of its class."""
    by_class = {kind.__name__.lower(): name for name, kind in methods.items()}
    learning = parser.add_argument_group("learning")
    learning.add_argument(
        "--ignore",
        metavar="COLUMN",
        action="append",
        default=[],
        help="do not learn from this column; repeat it, or list several as a,b",
    )
    learning.add_argument(
        "--unlabeled",
        metavar="VALUE",
        action="append",
        help="a label that means 'unknown' (repeatable); '' for blanks only",
    )
    learning.add_argument(
        "--method",
        metavar="NAME",
        choices=list(methods),
        default=next(iter(methods)),
        type=lambda name: by_class.get(name.lower(), name.lower()),
        help="one of %(choices)s (default: %(default)s)",
    )
    learning.add_argument(
        "--seed", metavar="N", type=integer(0), default=0, help="fixes the result (default: 0)"
    )
    learning.add_argument("--jobs", metavar="N", type=int, help="threads (default: all cores)")


def path(text: str) -> Path:
    if text == "-":
        raise argparse.ArgumentTypeError("name a file; only fewlabel stream uses standard input and output")
    return Path(text).expanduser() if text.startswith("~/") else Path(text)


def integer(lowest: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (text.isdecimal() and lowest <= int(text) < 2**32):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {lowest} to {2**32 - 1}")
        return int(text)

    return read


def encoding(name: str) -> str:
    try:
        "text".encode(name)
    except LookupError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return name


def reading(options: argparse.Namespace) -> Reading:
    return Reading(not options.no_header, options.encoding, options.decimal, options.sheet)


def make_model(kind: type, options: argparse.Namespace) -> Any:
    """An estimator with those of the options that it takes. Only blanks are unlabelled by now."""
    if options.jobs == 0:
        raise ValueError("--jobs must not be 0.")
    model = kind(unlabeled=None)
    shared = {"random_state": options.seed, "n_jobs": options.jobs, "verbose": sys.stderr.isatty()}
    return model.set_params(**{name: value for name, value in shared.items() if name in model.get_params()})
