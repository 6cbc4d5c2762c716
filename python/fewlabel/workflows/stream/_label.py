"""The loop over a stream: reading what has come, and keeping time."""

import io
import os
import stat
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from typing import IO, TextIO

from fewlabel._utils import check_writable
from fewlabel.tables import RowReader, open_text
from fewlabel.workflows._options import StreamOptions
from fewlabel.workflows._outcome import Outcome
from fewlabel.workflows.stream._session import Session

_CHUNK = 2**19  # bytes read at a time, and about the most in a batch
_GLANCE = 0.1  # seconds between looks at the clock while no input comes
_PATIENCE = 1.0  # seconds for which slow input may leave a quoted cell open, or the header in doubt


def label_stream(
    source: Path | IO[bytes],
    sink: TextIO,
    options: StreamOptions,
    tell: Callable[[str], None],
    is_stopped: Callable[[], bool],
) -> Outcome:
    """Copy rows to `sink` with their predictions until they end or it `is_stopped`. `tell` takes messages."""
    check_writable(options.model)
    reading = options.reading
    with open_text(source, [options.target], reading) as (text, encoding):
        for note in reading.notes(encoding):
            tell(note)
        reader = RowReader(options.target, reading.has_header, encoding)
        session = Session(options, reader, _origin(source, options.model), sink, tell)
        if isinstance(sink, io.TextIOWrapper):  # so that every cell leaves as it came
            sink.reconfigure(encoding=encoding, errors="surrogateescape", newline="\n")
        due, settled = time.monotonic() + min(options.checkpoint, 1), time.monotonic()
        for data in _arrivals(text):
            if is_stopped():
                break
            rows = []
            if data or reader.is_waiting:
                rows = reader.feed(data, patient=bool(data) or time.monotonic() < settled + _PATIENCE)
                session.take(rows)
            settled = time.monotonic() if rows or not reader.is_waiting else settled
            if time.monotonic() >= due and session.save():
                due = time.monotonic() + options.checkpoint
        else:
            session.take(reader.feed(b"", final=True))
            if not reader.header:
                raise ValueError(
                    f"{source if isinstance(source, Path) else 'Standard input'} holds no table."
                )
        return session.finish()


def _origin(source: Path | IO[bytes], model: Path) -> list[os.stat_result]:
    """Whose permissions the model takes. A pipe is private, but a model that exists has its own."""
    with suppress(io.UnsupportedOperation):  # it is no file of the system's
        origin = os.stat(source if isinstance(source, Path) else source.fileno())
        if stat.S_ISREG(origin.st_mode) or not model.exists():
            return [origin]
    return []


def _arrivals(source: IO[bytes]) -> Iterator[bytes]:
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
