"""`fewlabel stream`: predict each row of standard input, then learn from it."""

import argparse
import gc
import io
import os
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from queue import Empty, Queue
from typing import Any

from fewlabel._utils import check_writable
from fewlabel.cli._messages import tell
from fewlabel.cli._options import AddParser, add_learning_options, add_text_options, integer, path
from fewlabel.cli._signals import handled_by
from fewlabel.cli._stream_session import METHODS, Session
from fewlabel.tables import Reading, RowReader, open_text

_CHUNK = 2**19  # bytes read at a time, and about the most in a batch
_GLANCE = 0.1  # seconds between looks at the clock while no input comes
_PATIENCE = 1.0  # seconds for which slow input may leave a quoted cell open, or the header in doubt


class _ModelsOwn:
    def __str__(self) -> str:
        return f"that of FILE, or else {next(iter(METHODS))}"


def add_to(add_parser: AddParser) -> None:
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
        type=lambda text: None if text == "-" else path(text),
        help="read this in place of standard input: any table that fewlabel label reads",
    )
    parser.add_argument("--target", metavar="COLUMN", required=True, help="the labels; blank where unknown")
    parser.add_argument("--model", metavar="FILE", required=True, type=path, help="where the model is kept")
    parser.add_argument(
        "--checkpoint", metavar="SECONDS", type=integer(0), default=5, help="between saves (default: 5)"
    )
    parser.add_argument(
        "--half-life",
        metavar="ROWS",
        type=integer(1),
        help="forget, for a stream that drifts (default: never)",
    )
    parser.add_argument("--json", action="store_true", help="print each result, and the summary, as JSON")
    add_text_options(parser.add_argument_group("reading"))
    add_learning_options(parser, METHODS)
    parser.set_defaults(run=run, method=_ModelsOwn())


def run(options: argparse.Namespace) -> None:
    check_writable(options.model)
    gc.freeze()  # or each batch's many small lists make the collector walk all that was imported
    with _opened(options) as (source, encoding), _noting_signals() as signals:
        if encoding != "utf-8" and not options.encoding:
            tell(f"Read as {encoding} text; --encoding names another.")
        reader = RowReader(options.target, not options.no_header, encoding)
        session = Session(options, reader, _origin(options))
        if isinstance(sys.stdout, io.TextIOWrapper):  # so that every cell leaves as it came
            sys.stdout.reconfigure(encoding=encoding, errors="surrogateescape")
        due, settled = time.monotonic() + min(options.checkpoint, 1), time.monotonic()
        for data in _arrivals(source):
            if signals:
                break
            if data or reader.is_waiting:
                rows = reader.feed(data, patient=bool(data) or time.monotonic() < settled + _PATIENCE)
                session.take(rows)
                settled = time.monotonic() if rows or not reader.is_waiting else settled
            else:
                settled = time.monotonic()
            if time.monotonic() >= due and session.save():
                due = time.monotonic() + options.checkpoint
        else:
            session.take(reader.feed(b"", final=True))
            if not reader.header:
                raise ValueError(f"{options.table or 'Standard input'} holds no table.")
        session.finish()
    if signals:
        raise SystemExit(128 + signals[0])


def _opened(options: argparse.Namespace) -> AbstractContextManager[tuple[Any, str]]:
    """The rows as delimited text, and its encoding. Unbuffered, so that a waiting thread holds no lock at the
    end."""
    if options.table is not None:
        return open_text(options.table, [options.target], Reading(not options.no_header, options.encoding))
    if sys.stdin.isatty():
        tell("Reading rows from the keyboard, the header first. Ctrl-D ends them.")
    return nullcontext((getattr(sys.stdin.buffer, "raw", sys.stdin.buffer), options.encoding or "utf-8"))


def _origin(options: argparse.Namespace) -> list[os.stat_result]:
    """Whose permissions the model takes. A pipe is private; but a model that exists has been given its
    own."""
    with suppress(io.UnsupportedOperation):  # standard input is no file of the system's
        origin = os.stat(options.table or sys.stdin.fileno())
        if stat.S_ISREG(origin.st_mode) or not options.model.exists():
            return [origin]
    return []


def _arrivals(source: Any) -> Iterator[bytes]:
    """All that has come since the last time, which is nothing after each `_GLANCE`."""
    chunks: Queue[bytes | Exception] = Queue(16)

    def read() -> None:
        try:
            while data := source.read(_CHUNK):
                chunks.put(data)
            chunks.put(b"")
        except Exception as error:  # each way of packing has errors of its own
            chunks.put(ValueError(f"The input cannot be read to its end: {error}."))

    threading.Thread(target=read, daemon=True).start()
    while True:
        batch = bytearray()
        with suppress(Empty):
            while len(batch) < _CHUNK:
                chunk = chunks.get(block=not batch, timeout=_GLANCE)
                if isinstance(chunk, Exception) or not chunk:
                    yield bytes(batch)
                    if chunk:
                        raise chunk
                    return
                batch += chunk
        yield bytes(batch)


@contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """A first signal is only listed, so that the batch is finished and saved. A second acts."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        received.append(number)
        noting.close()

    with ExitStack() as noting:
        noting.enter_context(handled_by(note))
        yield received
