"""A `Learner` in another process, so that a fit holds up no answer, not even through Python's lock."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from tqdm import tqdm

from fewlabel.workflows._options import TargetOptions
from fewlabel.workflows.project._learner import Learner


class LearnerProcess:
    def __init__(self, options: TargetOptions, fingerprint: str, tell: Callable[[str], None]) -> None:
        context, self._tell, self._lock = multiprocessing.get_context("spawn"), tell, threading.Lock()
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, options, fingerprint), daemon=True)
        self._process.start()
        theirs.close()

    def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """A method of the learner. Calls wait their turn."""
        with self._lock:
            try:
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

    def close(self) -> None:
        self._process.terminate()
        self._process.join()
        with self._lock:
            self._pipe.close()


def _serve(pipe: Connection, options: TargetOptions, fingerprint: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that scratch files are removed
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(10)
    tqdm.set_lock(threading.RLock())  # its own would outlive the process
    warnings.showwarning = lambda message, *_, **__: pipe.send(("warning", str(message)))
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


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)
