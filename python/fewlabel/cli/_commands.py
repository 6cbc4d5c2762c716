"""Each command: its arguments as a call of a workflow, and what that returns as text."""

import gc
import io
import sys
import warnings
from argparse import Namespace
from dataclasses import fields
from typing import Any

import fewlabel
from fewlabel import workflows
from fewlabel.cli._arguments import METHODS
from fewlabel.cli._demo import demo
from fewlabel.cli._messages import discard_output, tell
from fewlabel.cli._signals import noting_signals
from fewlabel.cli._summary import render
from fewlabel.tables import Reading


def run(given: Namespace) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may not fit the terminal's encoding
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell(message)
        if given.command == "demo":
            demo()
        elif given.command == "app":
            from fewlabel.app import serve  # only this command needs a server

            serve(_options(workflows.TargetOptions, given), given.port, not given.no_browser, tell)
        elif given.command == "stream":
            _stream(given)
        else:
            workflow, kind = _TABLE_COMMANDS[given.command]
            print(render(workflow(_options(kind, given)), given.json))


_TABLE_COMMANDS: dict[str, tuple[Any, type]] = {
    "label": (workflows.label, workflows.LabelOptions),
    "verify": (workflows.verify, workflows.VerifyOptions),
    "predict": (workflows.predict, workflows.PredictOptions),
    "proportions": (workflows.label_by_proportions, workflows.ProportionOptions),
}


def _options(kind: type, given: Namespace) -> Any:
    """The fields of a workflow's options are named as the arguments are."""
    method = METHODS.get(given.command, {}).get(getattr(given, "method", ""))
    values = vars(given) | {
        "reading": Reading(not given.no_header, given.encoding, given.decimal, getattr(given, "sheet", None)),
        "estimator": method and getattr(fewlabel, method),
        "verbose": sys.stderr.isatty(),
    }
    return kind(**{field.name: values[field.name] for field in fields(kind) if field.name in values})


def _stream(given: Namespace) -> None:
    options = _options(workflows.StreamOptions, given)
    gc.freeze()  # or each batch's many small lists make the collector walk all that was imported
    if given.table is None and sys.stdin.isatty():
        end = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        tell(f"Reading rows from the keyboard, the header first. End them with {end}.")
    # Unbuffered, so that a waiting thread holds no lock at the end.
    source = given.table or getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    with noting_signals() as signals:
        try:
            outcome = workflows.label_stream(source, sys.stdout, options, tell, lambda: bool(signals))
        except BrokenPipeError as error:
            discard_output()
            raise ValueError(f"Standard output was closed. {given.model} has what was learned.") from error
        print(render(outcome, given.json), file=sys.stderr)
    if signals:
        raise SystemExit(128 + signals[0])
