"""Python values as a JSON tree whose leaves may be arrays, and back.

None, booleans, integers, finite floats, text and lists stand for themselves. Anything else is a JSON object
whose "type" says what it is.
"""

import datetime
import math
import re
from collections import Counter
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fewlabel._utils import Array
from fewlabel.storage._checks import checked_sparse
from fewlabel.storage._objects import build, constant, constant_name, take_apart

_LITERALS = (type(None), bool, int, str)
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_SPARSE = {name: getattr(sp, name) for name in ("csr_array", "csr_matrix", "csc_array", "csc_matrix")}
_TIMES: dict[str, Any] = {"date": datetime.date, "time": datetime.time, "datetime": datetime.datetime}
_NAMES = {kind: name for table in (_COLLECTIONS, _SPARSE, _TIMES) for name, kind in table.items()}
_PLAIN_DTYPE = re.compile(r"[<|](b1|[iu][1248]|f[248]|[SU][1-9]\d{0,8}|[Mm]8(\[\w+\])?)")
# Loading may copy an array for each use, so this bounds its memory by a multiple of the file's size.
MAX_USES = 16
# An empty array costs the file nothing, whatever its other sides. They may exceed all arrays' bytes by this.
EMPTY_SIDES = 2**12
_TWISTER_WORDS = 624


def plain_dtype(text: str) -> np.dtype[Any]:
    """A type whose items are the same bytes on every machine, and hold no pointers."""
    if not _PLAIN_DTYPE.fullmatch(text):
        raise ValueError(f"a model file holds no values of type {text}.")
    return np.dtype(text)


class Encoder:
    """Gathers the `arrays` of the values that it encodes. One that several objects share is kept once."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self.trail: list[str] = []  # after an error, the fields that lead to its cause
        self._numbers: dict[int, int] = {}
        self._uses = Counter[int]()

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind in _LITERALS or (kind is float and math.isfinite(value)):
            return value
        if kind in (list, range):
            return [item if type(item) is str else self.encode(item) for item in value]
        name, parts = self._describe(value)
        return {"type": name, **parts}

    def _describe(self, value: Any) -> tuple[str, dict[str, Any]]:
        kind, encode = type(value), self.encode
        if kind is float:
            return "float", {"text": str(value)}
        if kind is bytes:
            return "bytes", {"hex": value.hex()}
        if kind is dict:
            return "dict", {"keys": encode(list(value)), "values": encode(list(value.values()))}
        if kind in _COLLECTIONS.values():
            return _NAMES[kind], {"items": encode(list(value) if kind is tuple else sorted(value, key=repr))}
        if kind is slice:
            return "slice", {"items": encode([value.start, value.stop, value.step])}
        if kind in _TIMES.values():
            return _NAMES[kind], {"text": value.isoformat()}
        if kind is pd.Timestamp:
            return "timestamp", {"text": value.isoformat()}
        if kind is Decimal:
            return "decimal", {"text": str(value)}
        if kind is pd.Interval:
            return "interval", {"items": encode([value.left, value.right, value.closed])}
        if kind in (np.ndarray, np.memmap):
            if value.dtype == object:
                return "objects", {"shape": list(value.shape), "items": encode(value.ravel().tolist())}
            return "array", {"number": self._number(value)}
        if isinstance(value, np.generic):
            dtype = np.asarray(value).dtype
            item = value.astype(np.int64) if dtype.kind in "Mm" else value
            return "scalar", {"dtype": _dtype_text(dtype), "item": encode(item.item())}
        if isinstance(value, np.dtype):
            return "dtype", {"text": "object" if value.kind == "O" else _dtype_text(value)}
        if kind in _SPARSE.values():
            parts = [value.data, value.indices, value.indptr]
            return _NAMES[kind], {"shape": list(map(int, value.shape)), "parts": encode(parts)}
        if isinstance(value, pd.Index) and value.nlevels == 1:
            return "index", {"items": encode(value.tolist())}
        if kind is pd.Series:
            return "series", {"index": encode(value.index), "items": encode(value.tolist())}
        if kind is np.random.RandomState and value.get_state(legacy=False)["bit_generator"] == "MT19937":
            return "mt19937", {"state": encode(list(value.get_state()[1:]))}
        if kind is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
            return "pcg64", {"state": encode(value.bit_generator.state)}
        if (name := constant_name(value)) is not None:
            return "constant", {"name": name}
        name, fields = take_apart(value)
        return "object", {"name": name, "fields": {key: self._field(key, fields[key]) for key in fields}}

    def _field(self, name: str, value: Any) -> Any:
        self.trail.append(name)
        node = self.encode(value)
        self.trail.pop()
        return node

    def _number(self, array: Array) -> int:
        self._uses[id(array)] += 1
        if self._uses[id(array)] % MAX_USES == 1:
            _dtype_text(array.dtype)
            self._numbers[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return self._numbers[id(array)]


def _dtype_text(dtype: np.dtype[Any]) -> str:
    return plain_dtype(dtype.newbyteorder("<").str).str


def decode(node: Any, arrays: list[Array]) -> Any:
    """The value of a tree, which is not trusted."""
    if isinstance(node, list):
        return [item if type(item) is str else decode(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node

    def listed(key: str) -> list[Any]:
        if not isinstance(node[key], list):
            raise ValueError(f"the {key} of a {kind} are not a list")
        return decode(node[key], arrays)

    match kind := node["type"]:
        case "object":
            return build(node["name"], {key: decode(part, arrays) for key, part in node["fields"].items()})
        case "array":
            return arrays[node["number"]]
        case "objects":
            items = listed("items")
            if not items and math.prod(filter(None, node["shape"])) > EMPTY_SIDES:
                raise ValueError("an empty array has sides that are too long")
            return np.fromiter(items, object, len(items)).reshape(node["shape"])
        case "scalar":
            dtype, item = plain_dtype(node["dtype"]), decode(node["item"], arrays)
            if not isinstance(item, int | float | str | bytes):
                raise ValueError("a scalar holds several values")
            return dtype.type(item) if dtype.kind in "SU" else np.array(item, dtype)[()]
        case "dtype":
            dtype = np.dtype(object) if node["text"] == "object" else plain_dtype(node["text"])
            if dtype.kind in "SU":  # whose items may be of any size
                raise ValueError("a model file holds no text dtype on its own.")
            return dtype
        case "float":
            return float(node["text"])
        case "bytes":
            return bytes.fromhex(node["hex"])
        case "dict":
            return dict(zip(listed("keys"), listed("values"), strict=True))
        case "slice":
            return slice(*listed("items"))
        case "timestamp":
            return pd.Timestamp(node["text"])
        case "decimal":
            return Decimal(node["text"])
        case "interval":
            return pd.Interval(*listed("items"))
        case "index":
            return pd.Index(listed("items"), tupleize_cols=False)
        case "series":
            return pd.Series(listed("items"), decode(node["index"], arrays))
        case "mt19937":
            return _twister(*listed("state"))
        case "pcg64":
            generator = np.random.Generator(np.random.PCG64(0))
            generator.bit_generator.state = decode(node["state"], arrays)
            return generator
        case "constant":
            return constant(node["name"])
    if kind in _COLLECTIONS:
        return _COLLECTIONS[kind](listed("items"))
    if kind in _TIMES:
        return _TIMES[kind].fromisoformat(node["text"])
    if kind in _SPARSE:
        return checked_sparse(_SPARSE[kind], tuple(node["shape"]), *listed("parts"))
    raise ValueError(f"it holds a value of the unknown type {kind!r}")


def _twister(key: Array, position: int, has_gauss: int, gauss: float) -> np.random.RandomState:
    if key.shape != (_TWISTER_WORDS,) or not 0 <= position <= _TWISTER_WORDS:  # NumPy reads from any position
        raise ValueError("a random state is malformed")
    state = np.random.RandomState(0)
    state.set_state(("MT19937", key, position, has_gauss, gauss))
    return state
