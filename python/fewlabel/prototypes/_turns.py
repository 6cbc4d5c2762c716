"""Calls on one stream learner take turns, because learning changes its arrays in place, without the GIL."""

import functools
import threading
from typing import Any, cast
from weakref import WeakKeyDictionary

from fewlabel._base import Method

# Kept outside the models, which must stay fit to copy and to save.
_LOCKS: WeakKeyDictionary[Any, threading.RLock] = WeakKeyDictionary()


def in_turn(method: Method) -> Method:
    @functools.wraps(method)
    def locked(self: Any, *arguments: Any, **options: Any) -> Any:
        with _LOCKS.get(self) or _LOCKS.setdefault(self, threading.RLock()):
            return method(self, *arguments, **options)

    return cast(Method, locked)
