"""A file's objects as plain records, which a migration can read and make without any class of their names."""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from fewlabel._utils import Array


class Record(SimpleNamespace):
    """Its attributes are the fields: arrays, tuples, lists, numbers, text, records, or other nodes
    unchanged."""

    __slots__ = ("stored_as",)

    def __init__(self, stored_as: str, /, **fields: Any) -> None:
        super().__init__(**fields)
        self.stored_as = stored_as


Upgrade: TypeAlias = Callable[[Any], Any]  # from a record, whose parts are upgraded already, to its successor


def program(*steps: tuple[Any, ...]) -> Record:
    """Each step is its output's name, its operator, and its inputs' names."""
    return Record(
        "Program", steps=tuple(Record("Step", output=o, operator=op, inputs=tuple(i)) for o, op, *i in steps)
    )


def rewrite(tree: Any, arrays: list[Array], upgrades: Mapping[str, Upgrade]) -> Any:
    """The tree with each object upgraded, the innermost first. New arrays are appended."""
    numbers = {id(array): number for number, array in enumerate(arrays)}

    def read(node: Any) -> Any:
        match node:
            case list():
                return [read(item) for item in node]
            case {"type": "object", "name": name, "fields": fields}:
                record = Record(name, **{key: read(part) for key, part in fields.items()})
                return upgrades[name](record) if name in upgrades else record
            case {"type": "array", "number": number}:
                return arrays[number]
            case {"type": "tuple", "items": list(items)}:
                return tuple(read(items))
            case {"type": "scalar", "dtype": "<f4" | "<f8" as dtype, "item": float(item)}:
                return np.dtype(dtype).type(item)
            case dict():
                return {key: read(part) for key, part in node.items()}
        return node

    def write(value: Any) -> Any:
        match value:
            case list():
                return [write(item) for item in value]
            case Record():
                return {"type": "object", "name": value.stored_as, "fields": write(vars(value))}
            case np.ndarray():
                if numbers.setdefault(id(value), len(arrays)) == len(arrays):
                    arrays.append(value)
                return {"type": "array", "number": numbers[id(value)]}
            case tuple():
                return {"type": "tuple", "items": write(list(value))}
            case np.generic():
                return {"type": "scalar", "dtype": value.dtype.newbyteorder("<").str, "item": value.item()}
            case dict():
                return {key: write(part) for key, part in value.items()}
        return value

    return write(read(tree))
