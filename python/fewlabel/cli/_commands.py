"""Choosing a command from the arguments, and running it."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import fewlabel
from fewlabel.cli import _demo, _label, _predict, _proportions, _stream
from fewlabel.cli._messages import tell

_COMMANDS = (_label, _predict, _stream, _proportions, _demo)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        tell(f"{message}. See {self.prog} --help.")
        self.exit(2)


def run(arguments: Sequence[str]) -> None:
    parser = _Parser(
        prog="fewlabel",
        description="Label a table from a few labelled rows.",
        epilog="Start with: fewlabel label TABLE --target COLUMN --output FILE",
    )
    parser.add_argument("--version", action="version", version=f"fewlabel {fewlabel.__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND", dest="command")
    for command in _COMMANDS:
        command.add_to(commands.add_parser)
    options, unknown = parser.parse_known_args(arguments or ["--help"])
    if unknown:  # argparse would point to the top help, which lists no options
        commands.choices[options.command].error(f"unrecognized arguments: {' '.join(unknown)}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may not fit the terminal's encoding
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell(message)
        options.run(options)
