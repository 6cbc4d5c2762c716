"""The `fewlabel` command."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence

import fewlabel
from fewlabel.cli import _demo, _label, _proportions


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="fewlabel", description="Label a table from a few labelled rows.")
    parser.add_argument("--version", action="version", version=f"fewlabel {fewlabel.__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for command in (_label, _proportions, _demo):
        command.add_to(commands.add_parser)
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may not fit the terminal's encoding
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"fewlabel: {message}", file=sys.stderr)
            options.run(options)
    except (ValueError, OSError) as error:
        print(f"fewlabel: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("fewlabel: this table does not fit in memory.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("fewlabel: interrupted.", file=sys.stderr)
        return 130
    return 0
