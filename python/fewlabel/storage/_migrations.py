"""Bringing a file of an earlier version of the format up to date."""

from collections.abc import Callable, Iterator
from typing import Any

from fewlabel._typing import Array
from fewlabel.storage import _version1


def _from_version_1(tree: Any, arrays: list[Array]) -> None:
    for node in objects(tree):
        _version1.upgrade(node)


# The first turns version 1 into version 2, and so on. Each edits the model's tree and arrays in place.
MIGRATIONS: list[Callable[[Any, list[Array]], None]] = [_from_version_1]


def current_version() -> int:
    return 1 + len(MIGRATIONS)


def migrate(tree: Any, arrays: list[Array], version: int) -> None:
    for migration in MIGRATIONS[version - 1 :]:
        migration(tree, arrays)


def objects(tree: Any) -> Iterator[dict[str, Any]]:
    """Each node {"type": "object", "name": ..., "fields": ...}, the innermost first."""
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from objects(child)
        if isinstance(tree, dict) and tree.get("type") == "object" and "fields" in tree:
            yield tree
