"""The commands and their options. Nothing here is slow to import, so help and mistakes come at once."""

import argparse
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import fewlabel
from fewlabel.cli._messages import tell

_AddParser: TypeAlias = Callable[..., argparse.ArgumentParser]
_FLAG: dict[str, Any] = {"action": "store_true"}
_TARGET = "--target COLUMN", "the labels; blank where unknown"
_REPORT = "--report FILE", "also write a report, as one HTML page"
_MODEL = "--model FILE", "also save the model, for fewlabel predict"
_CLASSES = (
    "--classes NAMES",
    "as a,b,c, or one as 'a: what it means' (repeatable); with text, no label is then needed",
)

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


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="fewlabel",
        description="Label a table from a few labelled rows.",
        epilog="Start with: fewlabel label TABLE --target COLUMN --output FILE",
    )
    parser.add_argument("--version", action="version", version=f"fewlabel {fewlabel.__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND", dest="command")
    for add in _add_label, _add_app, _add_verify, _add_predict, _add_stream, _add_proportions:
        add(commands.add_parser)
    demo = "label handwritten digits from a few examples, beside a labelled-only baseline"
    commands.add_parser("demo", help=demo, description=demo)
    given, unknown = parser.parse_known_args(arguments or ["--help"])
    if unknown:  # argparse would point to the top help, which lists no options
        commands.choices[given.command].error(f"unrecognized arguments: {' '.join(unknown)}")
    return given


def _add(parser: argparse._ActionsContainer, usage: str, help: str, **more: Any) -> None:
    """`usage` is as the help shows it, such as "--output FILE". The name of the value implies its type."""
    name, _, value = usage.partition(" ")
    if name.isupper():
        name, value = name.lower(), name
    kind = _path if value in ("FILE", "FOLDER", "TABLE", "MODEL") else str
    parser.add_argument(name, help=help, **({"metavar": value, "type": kind} if value else _FLAG) | more)


def _add_label(add_parser: _AddParser) -> None:
    parser = add_parser(
        "label",
        usage="%(prog)s TABLE --target COLUMN --output FILE [options]",
        help="label every row of a table from the rows that have a label",
        description="Copies TABLE to FILE with five more columns: COLUMN_predicted, COLUMN_confidence, "
        "COLUMN_suspect (the given label looks wrong), COLUMN_next (1 for the row best labelled next) and "
        "COLUMN_unreached (no label speaks for the row). Fill in the next rows' labels in FILE, "
        "and run the command on it for a better result. TABLE may be a folder of pictures, in which "
        "sub-folders name the classes and loose files are unlabelled.",
        epilog="example: fewlabel label wines.xlsx --target kind --output labelled.xlsx --report report.html",
    )
    _add(parser, *_TARGET, required=True)
    _add_table_options(parser)
    _add(parser, *_REPORT)
    _add(parser, *_MODEL)
    _add(parser, "--next N", "rows to name for labelling (default: 20)", type=_integer(1), default=20)
    _add(parser, "--check N", "mark a random sample of N rows, for fewlabel verify", type=_integer(1))
    _add(parser, "--scheduler ADDRESS", "a Dask scheduler, whose workers label a folder of Parquet files")
    _add(parser, *_CLASSES, action="append", default=[])
    _add_encoder_options(parser, "auto; none for another --method")
    _add_learning_options(parser, "label")


def _add_app(add_parser: _AddParser) -> None:
    parser = add_parser(
        "app",
        usage="%(prog)s TABLE --target COLUMN [options]",
        help="label a table in the browser, from the first label to a verified result",
        description="Opens a page on which to label rows, review doubtful labels, measure the result and "
        "export it. TABLE is not changed. Each answer is saved beside it, and the same command resumes. Only "
        "this computer can open the page, at the address that is printed.",
        epilog="example: fewlabel app tickets.xlsx --target topic",
    )
    _add(parser, "TABLE", "CSV, TSV or JSON (may be packed), a workbook, Parquet, or a folder of pictures")
    _add(parser, "--target COLUMN", "the labels; a new column if there is none", required=True)
    _add(parser, *_CLASSES, action="append", default=[])
    _add(parser, "--port N", "to listen on (default: any free one)", type=_integer(0, 65_535), default=0)
    _add(parser, "--no-browser", "only print the address")
    _add_reading_options(parser, json=False)
    _add_encoder_options(parser, "auto")
    _add_learning_options(parser, "app")


def _add_verify(add_parser: _AddParser) -> None:
    parser = add_parser(
        "verify",
        usage="%(prog)s TABLE --target COLUMN [options]",
        help="measure the accuracy and the class totals on a random sample",
        description="Scores the rows that fewlabel label --check marked in COLUMN_check, once their "
        "true labels are in COLUMN, against the predictions as they were then. TABLE is not changed.",
        epilog="example: fewlabel verify labelled.xlsx --target kind --report check.html",
    )
    _add(parser, "TABLE", "an output of fewlabel label --check")
    _add(parser, *_TARGET, required=True)
    _add(parser, *_REPORT)
    _add(
        parser, "--accuracy SHARE", "that accepted rows must have (default: 0.95)", type=_share, default=0.95
    )
    _add(parser, "--level SHARE", "the certainty of each figure (default: 0.9)", type=_share, default=0.9)
    _add(parser, "--unlabeled VALUE", "a label that means 'skipped' (repeatable)", action="append")
    _add(parser, "--overwrite", "replace a --report that fewlabel did not write")
    _add_reading_options(parser)


def _add_predict(add_parser: _AddParser) -> None:
    parser = add_parser(
        "predict",
        usage="%(prog)s MODEL TABLE --output FILE [options]",
        help="label a new table with a saved model",
        description="Copies TABLE to FILE with COLUMN_predicted, COLUMN_confidence and, for the default "
        "method, COLUMN_unreached, named after the model's target. TABLE needs "
        "the columns that the model learned from, in any order.",
        epilog="example: fewlabel predict wines.model new.csv --output labelled.csv",
    )
    _add(parser, "MODEL", "a file written by --model")
    _add_table_options(parser)
    _add_encoder_options(parser)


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
    source = "read this in place of standard input: any table that fewlabel label reads"
    _add(parser, "TABLE", source, nargs="?", type=lambda text: None if text == "-" else _path(text))
    _add(parser, *_TARGET, required=True)
    _add(parser, "--model FILE", "where the model is kept", required=True)
    _add(parser, "--checkpoint SECONDS", "between saves (default: 5)", type=_integer(0), default=5)
    _add(parser, "--half-life ROWS", "forget, for a stream that drifts (default: never)", type=_integer(1))
    _add(parser, "--json", "print each result, and the summary, as JSON")
    _add_text_options(parser.add_argument_group("reading"))
    _add_encoder_options(parser, "that of FILE, or else none")
    _add_learning_options(parser, "stream", "that of FILE, or else codebook")
    parser.set_defaults(method=None)


def _add_proportions(add_parser: _AddParser) -> None:
    parser = add_parser(
        "proportions",
        usage="%(prog)s TABLE --bag COLUMN --proportions TABLE --output FILE [options]",
        help="label every row of a table from the class shares of groups of rows",
        description="Copies TABLE to FILE with two more columns, class_predicted and class_confidence.",
        epilog="example: fewlabel proportions voters.csv --bag ward --proportions votes.csv --output out.csv",
    )
    _add(parser, "--bag COLUMN", "each row's group; blank for none", required=True)
    shares = "a row for each group: the --bag column, and each class's share, percentage or count"
    _add(parser, "--proportions TABLE", shares, required=True)
    _add_table_options(parser)
    _add(parser, "--target COLUMN", "labels of single rows, if any are known")
    _add(parser, "--sample-size COLUMN", "in the proportions: how many rows each group's shares come from")
    _add(parser, *_MODEL)
    _add_learning_options(parser, "proportions")


def _add_table_options(parser: argparse.ArgumentParser) -> None:
    """The table, how to read it, and where its copy goes."""
    _add(parser, "TABLE", "CSV, TSV or JSON (may be packed), a workbook, or Parquet")
    _add(parser, "--output FILE", "the file to write: .csv, .tsv, .csv.gz, .xlsx or .parquet", required=True)
    _add(parser, "--overwrite", "replace files that hold more than fewlabel wrote, or TABLE")
    _add_reading_options(parser)


def _add_reading_options(parser: argparse.ArgumentParser, json: bool = True) -> None:
    if json:
        _add(parser, "--json", "print the summary as JSON")
    reading = parser.add_argument_group("reading")
    _add(reading, "--sheet NAME", "of a workbook (default: the first that fits)")
    _add_text_options(reading)


def _add_text_options(group: argparse._ActionsContainer) -> None:
    _add(group, "--no-header", "the first row is data; name columns by number, from 1")
    _add(group, "--decimal MARK", "'.' or ',', where the numbers do not show it", choices=[".", ","])
    _add(group, "--encoding NAME", "of text files (default: detected; else utf-8)", type=_encoding)


def _add_encoder_options(parser: argparse.ArgumentParser, usual: str = "") -> None:
    group = parser.add_argument_group("text and pictures")
    if usual:
        _add(
            group, "--encoder NAME", f"auto, none, or a pretrained model's name or folder (default: {usual})"
        )
    others = "where pictures may lie, besides the table's folder (repeatable)"
    _add(group, "--pictures FOLDER", others, action="append", default=[])


def _add_learning_options(parser: argparse.ArgumentParser, command: str, usual: str = "auto") -> None:
    methods, group = list(METHODS.get(command, ())), parser.add_argument_group("learning")

    def method(name: str) -> str:
        """It may also be called by the name of its estimator."""
        return next((key for key in methods if METHODS[command][key].lower() == name.lower()), name.lower())

    ignore = "do not learn from this column; repeat it, or list several as a,b"
    _add(group, "--ignore COLUMN", ignore, action="append", default=[])
    marker = "a label that means 'unknown' (repeatable); '' for blanks only"
    _add(group, "--unlabeled VALUE", marker, action="append")
    if methods:
        choice = f"one of %(choices)s (default: {usual})"
        _add(group, "--method NAME", choice, choices=methods, default=methods[0], type=method)
    _add(group, "--seed N", "fixes the result (default: 0)", type=_integer(0), default=0)
    _add(group, "--jobs N", "threads (default: all cores)", type=int)


def _path(text: str) -> Path:
    if text == "-":
        raise argparse.ArgumentTypeError("name a file; only fewlabel stream uses standard input and output")
    return Path(text).expanduser() if text.startswith(("~/", f"~{os.sep}")) else Path(text)


def _integer(lowest: int, highest: int = 2**32 - 1) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (text.isdecimal() and lowest <= int(text) <= highest):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {lowest} to {highest}")
        return int(text)

    return read


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 < (share := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) < 1:
            return share
    raise argparse.ArgumentTypeError(f"{text!r} is not a share between 0 and 1, such as 0.9 or 90%")


def _encoding(name: str) -> str:
    try:
        "text".encode(name)
    except LookupError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return name
