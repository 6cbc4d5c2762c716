"""Ctrl-C and the other signals to stop as an exception, so that scratch files are removed on the way out."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_NAMES = "SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"  # the last is Ctrl-Break, on Windows
STOPS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
_REMINDER = 0.2  # seconds


class Stopped(KeyboardInterrupt):
    """Libraries already let a KeyboardInterrupt pass, and cancel their work."""

    def __init__(self, number: int) -> None:
        name = signal.Signals(number).name
        super().__init__("Interrupted." if number == signal.SIGINT else f"Stopped by {name}.")
        self.status = 128 + number


@contextmanager
def _handled_by(handler: Callable[[int, Any], None]) -> Iterator[None]:
    """Only the main thread can take signals. One that is ignored, as under nohup, stays so."""
    numbers = STOPS if threading.current_thread() is threading.main_thread() else []
    usual = {each: old for each in numbers if (old := signal.getsignal(each)) not in (signal.SIG_IGN, None)}
    try:
        for number in usual:
            signal.signal(number, handler)
        yield
    finally:
        for number, old in usual.items():
            signal.signal(number, old)


@contextmanager
def stoppable() -> Iterator[None]:
    """Ends in `Stopped` after a signal, whatever the block makes of the exception.

    An extension module that is being imported turns it into an ImportError, and a destructor or a bare
    `except` drops it. So the signal is repeated until the block has ended.
    """
    received: list[int] = []
    ended, usual_hook = threading.Event(), sys.unraisablehook

    def remind() -> None:
        while not ended.wait(_REMINDER):
            signal.raise_signal(received[0])

    reminder = threading.Thread(target=remind, daemon=True)

    def stop(number: int, _: object) -> None:
        is_first = not received
        received.append(number)
        if ended.is_set():
            return
        if is_first:
            reminder.start()
        if is_first or sys.exception() is None:  # a repeat must not cut the cleaning up short
            raise Stopped(received[0])

    with _handled_by(stop):
        sys.unraisablehook = lambda failure: None if received else usual_hook(failure)
        try:
            yield
        finally:
            ended.set()
            sys.unraisablehook = usual_hook
            if reminder.is_alive():
                reminder.join()
            if received:
                raise Stopped(received[0])


@contextmanager
def noting_signals() -> Iterator[list[int]]:
    """A first signal is only listed, so that the batch is finished and saved. A second acts."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        received.append(number)
        noting.close()

    with ExitStack() as noting:
        noting.enter_context(_handled_by(note))
        yield received
