"""The `fewlabel` command. Whatever is slow to import must wait until `main` can answer Ctrl-C."""

import errno
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from fewlabel.cli._arguments import parse
from fewlabel.cli._messages import discard_output, tell
from fewlabel.cli._signals import STOPS, Stopped, stoppable


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status. Without `arguments`, this is the process's own command, and the process ends next."""
    status, message = _status(sys.argv[1:] if arguments is None else arguments)
    if arguments is None:
        # Python takes a moment to end, and would answer Ctrl-C with a traceback. After one signal it may be
        # waiting for a thread, which a second must be able to cut short.
        for number in STOPS:
            with suppress(ValueError):  # not the main thread
                signal.signal(number, signal.SIG_DFL if status > 128 else signal.SIG_IGN)
    if status:
        with suppress(OSError):  # the terminal may be gone
            tell(message)
    return status


def _status(arguments: Sequence[str]) -> tuple[int, object]:
    try:
        with stoppable():
            if sys.stdout is None:
                raise BrokenPipeError
            try:
                _run(arguments)
            finally:
                _flush()
    except Stopped as stop:
        return stop.status, stop
    except KeyboardInterrupt:  # from a handler of the caller's
        return 128 + signal.SIGINT, Stopped(signal.SIGINT)
    except MemoryError:
        return 1, "This table does not fit in memory."
    except BrokenPipeError:
        return 1, "Standard output was closed."
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return 1, f"{place}{error.strerror}." if error.strerror else error
    except ValueError as error:
        return 1, error
    return 0, None


def _run(arguments: Sequence[str]) -> None:
    given = parse(arguments)
    from fewlabel.cli._commands import run  # slow to import

    run(given)


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError as error:
        discard_output()
        number = errno.EPIPE if error.errno == errno.EINVAL else error.errno  # a closed pipe, on Windows
        raise OSError(number, error.strerror, "Standard output") from error
