"""The commands and their options. Nothing here is slow to import, so help and mistakes come at once."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn, TypeAlias

import fewlabel
from fewlabel.cli._messages import tell

_AddParser: TypeAlias = Callable[..., argparse.ArgumentParser]

# By command, the estimator that each --method names. The first is the default.
METHODS = {
    "label": {
        "auto": "AutoClassifier",
        "llgc": "LLGC",
        "laplace": "LaplaceLearning",
        "poisson": "PoissonLearning",
        "particles": "ParticleCompetition",
        "lapsvm": "LapSVM",
        "markov-lapsvm": "MarkovLapSVM",
        "gaussian-em": "GaussianEM",
        "self-training": "SelfTraining",
        "co-training": "CoTraining",
        "co-em": "CoEM",
        "codebook": "BatchCodebook",
    },
    "stream": {"codebook": "OnlineCodebook", "lvq": "OnlineLVQ"},
    "proportions": {
        "auto": "ProportionClassifier",
        "alm": "SparseSimplexALM",
        "mean-map": "MeanMap",
        "inverse-calibration": "InverseCalibration",
    },
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        tell(f"{message}. See {self.prog} --help.")
        self.exit(2)


class _ModelsOwn:
    def __str__(self) -> str:
        return "that of FILE, or else codebook"


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="fewlabel",
        description="Label a table from a few labelled rows.",
        epilog="Start with: fewlabel label TABLE --target COLUMN --output FILE",
    )
    parser.add_argument("--version", action="version", version=f"fewlabel {fewlabel.__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND", dest="command")
    for add in _add_label, _add_predict, _add_stream, _add_proportions:
        add(commands.add_parser)
    demo = "label handwritten digits from a few examples, beside a labelled-only baseline"
    commands.add_parser("demo", help=demo, description=demo)
    given, unknown = parser.parse_known_args(arguments or ["--help"])
    if unknown:  # argparse would point to the top help, which lists no options
        commands.choices[given.command].error(f"unrecognized arguments: {' '.join(unknown)}")
    return given


def _add_label(add_parser: _AddParser) -> None:
    parser = add_parser(
        "label",
        usage="%(prog)s TABLE --target COLUMN --output FILE [options]",
        help="label every row of a table from the rows that have a label",
        description="Copies TABLE to FILE with four more columns: COLUMN_predicted, COLUMN_confidence, "
        "COLUMN_suspect (the given label looks wrong) and COLUMN_next (1 for the row best labelled next). "
        "Fill in those rows' labels in FILE, and run the command on it for a better result.",
        epilog="example: fewlabel label wines.xlsx --target kind --output labelled.xlsx --report report.html",
    )
    parser.add_argument("--target", metavar="COLUMN", required=True, help="the labels; blank where unknown")
    _add_table_options(parser)
    parser.add_argument("--report", metavar="FILE", type=_path, help="also write a report, as one HTML page")
    _add_model_option(parser)
    parser.add_argument(
        "--next", metavar="N", type=_integer(1), default=20, help="rows to name for labelling (default: 20)"
    )
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="a Dask scheduler, whose workers label TABLE if it is a folder of Parquet files",
    )
    _add_learning_options(parser, "label")


def _add_predict(add_parser: _AddParser) -> None:
    parser = add_parser(
        "predict",
        usage="%(prog)s MODEL TABLE --output FILE [options]",
        help="label a new table with a saved model",
        description="Copies TABLE to FILE with two more columns, COLUMN_predicted and COLUMN_confidence, "
        "named after the model's target. TABLE needs the columns that the model learned from, in any order.",
        epilog="example: fewlabel predict wines.model new.csv --output labelled.csv",
    )
    parser.add_argument("model", metavar="MODEL", type=_path, help="a file written by --model")
    _add_table_options(parser)


def _add_stream(add_parser: _AddParser) -> None:
    parser = add_parser(
        "stream",
        usage="%(prog)s [TABLE] --target COLUMN --model FILE [options]",
        help="predict rows as they arrive on standard input, and learn from them",
        description="Copies CSV or TSV rows from standard input to standard output with two more columns, "
        "COLUMN_predicted and COLUMN_confidence. Each row is predicted first, and then learned from. The "
        "model is saved to FILE as it goes; if FILE exists, learning resumes from it.",
        epilog="example: tail -n +1 -f readings.csv | fewlabel stream --target state --model state.model",
    )
    parser.add_argument(
        "table",
        metavar="TABLE",
        nargs="?",
        type=lambda text: None if text == "-" else _path(text),
        help="read this in place of standard input: any table that fewlabel label reads",
    )
    parser.add_argument("--target", metavar="COLUMN", required=True, help="the labels; blank where unknown")
    parser.add_argument("--model", metavar="FILE", required=True, type=_path, help="where the model is kept")
    parser.add_argument(
        "--checkpoint", metavar="SECONDS", type=_integer(0), default=5, help="between saves (default: 5)"
    )
    parser.add_argument(
        "--half-life",
        metavar="ROWS",
        type=_integer(1),
        help="forget, for a stream that drifts (default: never)",
    )
    parser.add_argument("--json", action="store_true", help="print each result, and the summary, as JSON")
    _add_text_options(parser.add_argument_group("reading"))
    _add_learning_options(parser, "stream")
    parser.set_defaults(method=_ModelsOwn())


def _add_proportions(add_parser: _AddParser) -> None:
    parser = add_parser(
        "proportions",
        usage="%(prog)s TABLE --bag COLUMN --proportions TABLE --output FILE [options]",
        help="label every row of a table from the class shares of groups of rows",
        description="Copies TABLE to FILE with two more columns, class_predicted and class_confidence.",
        epilog="example: fewlabel proportions voters.csv --bag ward --proportions votes.csv --output out.csv",
    )
    parser.add_argument("--bag", metavar="COLUMN", required=True, help="each row's group; blank for none")
    parser.add_argument(
        "--proportions",
        metavar="TABLE",
        required=True,
        type=_path,
        help="a row for each group: the --bag column, and each class's share, percentage or count",
    )
    _add_table_options(parser)
    parser.add_argument("--target", metavar="COLUMN", help="labels of single rows, if any are known")
    parser.add_argument(
        "--sample-size",
        metavar="COLUMN",
        help="in the proportions table: how many rows each group's shares were estimated from",
    )
    _add_model_option(parser)
    _add_learning_options(parser, "proportions")


def _add_table_options(parser: argparse.ArgumentParser) -> None:
    """The table, how to read it, and where its copy goes."""
    parser.add_argument(
        "table",
        metavar="TABLE",
        type=_path,
        help="CSV, TSV or JSON Lines (may be packed), a workbook, or Parquet",
    )
    parser.add_argument(
        "--output",
        metavar="FILE",
        required=True,
        type=_path,
        help="the file to write: .csv, .tsv, .csv.gz, .xlsx or .parquet",
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace files that hold more than fewlabel wrote, or TABLE"
    )
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    reading = parser.add_argument_group("reading")
    reading.add_argument("--sheet", metavar="NAME", help="of a workbook (default: the first that fits)")
    _add_text_options(reading)


def _add_model_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="FILE", type=_path, help="also save the model, for fewlabel predict"
    )


def _add_text_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--no-header", action="store_true", help="the first row is data; name columns by number, from 1"
    )
    parser.add_argument(
        "--decimal", metavar="MARK", choices=[".", ","], help="'.' or ',', where the numbers do not show it"
    )
    parser.add_argument(
        "--encoding", metavar="NAME", type=_encoding, help="of text files (default: detected; else utf-8)"
    )


def _add_learning_options(parser: argparse.ArgumentParser, command: str) -> None:
    """A method may also be called by the name of its estimator."""
    methods = METHODS[command]
    by_class = {estimator.lower(): name for name, estimator in methods.items()}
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
        "--seed", metavar="N", type=_integer(0), default=0, help="fixes the result (default: 0)"
    )
    learning.add_argument("--jobs", metavar="N", type=int, help="threads (default: all cores)")


def _path(text: str) -> Path:
    if text == "-":
        raise argparse.ArgumentTypeError("name a file; only fewlabel stream uses standard input and output")
    return Path(text).expanduser() if text.startswith("~/") else Path(text)


def _integer(lowest: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (text.isdecimal() and lowest <= int(text) < 2**32):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {lowest} to {2**32 - 1}")
        return int(text)

    return read


def _encoding(name: str) -> str:
    try:
        "text".encode(name)
    except LookupError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return name
