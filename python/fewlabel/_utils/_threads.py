"""NumPy work on several threads, with results that do not depend on their number."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from fewlabel._utils._runtime import Run

Item = TypeVar("Item")
Result = TypeVar("Result")

_controller = cache(ThreadpoolController)
_lock = threading.Lock()
_users: set[object] = set()
_limit = ExitStack()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS's own threads would ignore `n_jobs`, and change the rounding with their number.

    The limit belongs to the whole process, so the first block to start sets it and the last to end lifts it.
    """
    user = object()
    try:
        with _lock:
            if not _users:
                _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
            _users.add(user)
        yield
    finally:
        with _lock:
            _users.discard(user)
            if not _users:
                _limit.close()


def each(work: Callable[[Item], Result], items: Iterable[Item], stage: str, run: Run) -> list[Result]:
    """`work` on every item, in order. Each should take well under a second, as Ctrl-C waits for it."""
    items = list(items)
    if len(items) == 1:
        return [work(items[0])]
    results = []
    with ThreadPoolExecutor(run.threads) as pool:
        try:
            for result in (pool.map if run.threads > 1 else map)(work, items):
                results.append(result)
                if run.progress:
                    run.progress(stage, len(results) / len(items))
        finally:
            pool.shutdown(cancel_futures=True)
    return results
