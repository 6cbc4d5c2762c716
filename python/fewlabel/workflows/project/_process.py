"""A `Learner` in another process, so that a fit holds up no answer, not even through Python's lock."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from tqdm import tqdm

from fewlabel.workflows._options import TargetOptions
from fewlabel.workflows.project._learner import Learner

_GRACE = 5  # seconds


class LearnerProcess:
    def __init__(self, options: TargetOptions, fingerprint: str, tell: Callable[[str], None]) -> None:
        context, self._tell, self._lock = multiprocessing.get_context("spawn"), tell, threading.Lock()
        self._pipe, theirs = context.Pipe()
        watched, self._lifeline = context.Pipe(duplex=False)
        arguments = theirs, watched, options, fingerprint
        self._process = context.Process(target=_serve, args=arguments, daemon=True)
        self._process.start()
        theirs.close()
        watched.close()
        self._has_started = False

    def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """A method of the learner. Calls wait their turn."""
        with self._lock:
            try:
                self._await_start()
                self._pipe.send((method.__name__, arguments))
                while (reply := self._pipe.recv())[0] == "warning":
                    self._tell(reply[1])
            except (EOFError, OSError) as error:
                advice = "Your answers are saved. Run the command again"
                raise ValueError(
                    f"The model's process has ended, perhaps for want of memory. {advice}."
                ) from error
        if reply[0] == "error":
            raise ValueError(reply[1])
        return reply[1]

    def _await_start(self) -> None:
        """On Windows, a child that ends before it has taken its end of the pipe leaves that open."""
        if not self._has_started:
            if self._pipe not in wait([self._pipe, self._process.sentinel]):
                raise EOFError
            self._has_started = self._pipe.recv()

    def close(self) -> None:
        self._lifeline.close()
        # On Windows `terminate` runs no handler, so a call that is under way gets time to clean up.
        if sys.platform == "win32" and self._has_started and self._lock.locked():
            self._process.join(_GRACE)
        self._process.terminate()
        with self._lock:
            self._pipe.close()  # first, as a signal that another thread took does not wake it from a read
        self._process.join()


def _serve(pipe: Connection, lifeline: Connection, options: TargetOptions, fingerprint: str) -> None:
    for name in "SIGINT", "SIGBREAK":  # the parent answers the keyboard
        signal.signal(getattr(signal, name, signal.SIGINT), signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _leave)
    threading.Thread(target=_end_with, args=(lifeline,), daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(10)
    tqdm.set_lock(threading.RLock())  # its own would outlive the process
    warnings.showwarning = lambda message, *_, **__: pipe.send(("warning", str(message)))
    pipe.send(True)  # it has started
    learner = None
    while True:
        try:
            name, arguments = pipe.recv()
        except (EOFError, OSError):
            return
        try:
            learner = learner or Learner(options, fingerprint)
            reply = "result", getattr(learner, name)(*arguments)
        except (ValueError, OSError) as error:
            reply = "error", str(error)
        pipe.send(reply)


def _leave(*_: object) -> None:
    """By an exception, so that scratch files are removed; a second signal must not cut that short."""
    signal.signal(signal.SIGTERM, lambda *_: None)
    sys.exit()


def _end_with(lifeline: Connection) -> None:
    """The parent sends nothing, and its end closes even if it is killed."""
    with suppress(EOFError, OSError):
        lifeline.recv()
    signal.raise_signal(signal.SIGTERM)
