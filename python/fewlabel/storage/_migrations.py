"""Bringing a file of an earlier version of the format up to date."""

from collections.abc import Callable
from typing import Any

from fewlabel._utils import Array
from fewlabel.storage import _version1

# The first turns version 1 into version 2, and so on. Each gives the model's new tree, and may append arrays.
MIGRATIONS: list[Callable[[Any, list[Array]], Any]] = [_version1.upgrade]


def current_version() -> int:
    return 1 + len(MIGRATIONS)


def migrate(tree: Any, arrays: list[Array], version: int) -> Any:
    for migration in MIGRATIONS[version - 1 :]:
        tree = migration(tree, arrays)
    return tree
