"""Vectors that were worked out before, in the user's cache folder. It holds hashes, not texts or paths."""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel._utils import Array, warn

_MOST_BYTES = 2**30  # the oldest go first


class VectorCache:
    def __init__(self, store: Any = None) -> None:
        self._store = store

    def get(self, key: bytes) -> Array | None:
        stored = None if self._store is None else self._store.get(key, retry=True)
        return None if stored is None else np.frombuffer(stored, "<f4")

    def put(self, vectors: Mapping[bytes, Array]) -> None:
        if self._store is not None and vectors:
            with self._store.transact(retry=True):
                for key, vector in vectors.items():
                    self._store[key] = vector.astype("<f4").tobytes()


@contextmanager
def open_cache(wanted: bool) -> Iterator[VectorCache]:
    """One that keeps nothing, if it is not `wanted` or FEWLABEL_CACHE is "none" in place of a folder."""
    import diskcache
    import platformdirs

    place, store = os.environ.get("FEWLABEL_CACHE") or platformdirs.user_cache_dir("fewlabel"), None
    if wanted and place != "none":
        try:
            (folder := Path(place, "vectors").expanduser()).mkdir(0o700, parents=True, exist_ok=True)
            folder.chmod(0o700)  # which fails if it is another user's
            store = diskcache.Cache(folder, size_limit=_MOST_BYTES)
        except (OSError, sqlite3.Error) as error:
            warn(f"Vectors are not cached, as {place} cannot be used ({error}). Set FEWLABEL_CACHE.")
    try:
        yield VectorCache(store)
    finally:
        if store is not None:
            store.close()
