"""Version 1 of the format as version 2. Only data is rewritten, and the constants that it lacked are put
in."""

from typing import Any

from fewlabel._utils import Array
from fewlabel.storage._version1 import _auto, _columns, _families, _graphs
from fewlabel.storage._version1._records import rewrite

_PARTS = [_auto, _columns, _families, _graphs]


def upgrade(tree: Any, arrays: list[Array]) -> Any:
    return rewrite(tree, arrays, {name: way for part in _PARTS for name, way in part.UPGRADES.items()})
