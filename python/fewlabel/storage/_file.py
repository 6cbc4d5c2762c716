"""The container: an uncompressed ZIP archive of two JSON documents and the bytes of each array."""

import json
import math
import operator
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from sklearn.base import BaseEstimator

from fewlabel._utils import Array, replacing
from fewlabel.storage import _migrations
from fewlabel.storage._values import EMPTY_SIDES, MAX_USES, Encoder, decode, plain_dtype

_FORMAT = "fewlabel model"
_HEADER, _MODEL = "fewlabel.json", "model.json"
_LONG = 2**14  # items
_BLOCK = 2**22  # bytes moved at a time, so that no array is held twice


def save(model: Any, path: str | os.PathLike[str], *, about: dict[str, Any] | None = None) -> None:
    """Write an estimator or a pipeline, fitted or not. A failure leaves what was at `path`.

    `about` is a small dict of JSON values to keep beside the model; `read_about` returns it. A model that
    holds something that cannot be stored without code, such as a class of your own, is a ValueError.
    """
    if not isinstance(model, BaseEstimator):
        raise ValueError(f"save takes an estimator and then a path, not a {type(model).__name__} first.")
    about = {} if about is None else about
    if not (isinstance(about, dict) and _survives_json(about)):
        raise ValueError(
            "about must be a dict of text, finite numbers, booleans, None, lists and such dicts."
        )
    encoder = Encoder()
    try:
        tree = encoder.encode(model)
        # Never write what would not open.
        decode(tree, encoder.arrays)
        sides = EMPTY_SIDES + sum(array.nbytes for array in encoder.arrays)
        for array in encoder.arrays:
            _check_shape(array.shape, array.dtype, sides)
    except (TypeError, ValueError, RecursionError) as error:
        where = ".".join([type(model).__name__, *encoder.trail])
        raise ValueError(f"{where} cannot be saved: {error}") from error
    header = {
        "format": _FORMAT,
        "version": _migrations.current_version(),
        "written_by": {name: version(name) for name in ("fewlabel", "scikit-learn")},
        "about": about,
    }
    with replacing(Path(path)) as scratch:
        write_archive(scratch, header, tree, encoder.arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """The model that `save` wrote, in this release or an earlier one.

    No code from the file is run. A foreign, damaged or newer file is a ValueError that says which it is.
    """
    _, tree, arrays = read_archive(path)
    with _blaming(path):
        model = decode(tree, arrays)
        if not isinstance(model, BaseEstimator):
            raise ValueError("it holds no estimator")
    return model


def read_about(path: str | os.PathLike[str]) -> dict[str, Any]:
    """What `save` was given as `about`, or an empty dict. The model itself is not read."""
    with _opened(path) as (_, header):
        return header["about"]


def write_archive(path: Path, header: dict[str, Any], tree: Any, arrays: list[Array]) -> None:
    """Equal contents give equal bytes: a `ZipInfo` carries a fixed date."""
    layouts = list(map(_layout, arrays))
    with ZipFile(path, "w") as archive:
        for name, document in (_HEADER, header), (_MODEL, {"model": tree, "arrays": layouts}):
            archive.writestr(ZipInfo(name), json.dumps(document, allow_nan=False, separators=(",", ":")))
        for number, (array, layout) in enumerate(zip(arrays, layouts, strict=True)):
            items = array.astype(layout.get("stored", layout["dtype"]), copy=False)
            entry = ZipInfo(f"arrays/{number}")
            entry.file_size = items.nbytes
            with archive.open(entry, "w") as file:
                file.write(items.ravel(layout["order"]).view(np.uint8).data)


def _layout(array: Array) -> dict[str, Any]:
    """A long array of numbers is stored in the narrowest type that keeps every bit of it."""
    order: Any = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
    layout = {"dtype": array.dtype.newbyteorder("<").str, "shape": array.shape, "order": order}
    if array.size < _LONG or array.dtype.kind not in "if":
        return layout
    with np.errstate(all="ignore"):
        for size in (size for size in (1, 2, 4) if (array.dtype.kind == "f") < size < array.itemsize):
            stored, items = f"<{array.dtype.kind}{size}", array.ravel(order)
            parts = (items[first : first + _LONG] for first in range(0, len(items), _LONG))
            if all(part.astype(stored).astype(array.dtype).tobytes() == part.tobytes() for part in parts):
                return layout | {"stored": stored}
    return layout


def read_archive(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Any, list[Array]]:
    """The header, the model's tree and its arrays, as the current version of the format would hold them."""
    uses = Counter[int]()

    def count_uses(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("type") == "array":
            uses[node["number"]] += 1
            if node["number"] < 0 or uses[node["number"]] > MAX_USES:
                raise ValueError(f"it uses array {node['number']} too often")
        return node

    with _opened(path) as (archive, header), _blaming(path):
        document = json.loads(archive.read(_MODEL), object_hook=count_uses)
        sides = EMPTY_SIDES + sum(e.file_size for e in archive.infolist() if e.filename.startswith("arrays/"))
        arrays = [
            _read_array(archive, f"arrays/{number}", sides, **layout)
            for number, layout in enumerate(document["arrays"])
        ]
        tree = _migrations.migrate(document["model"], arrays, header["version"])
        return header | {"version": _migrations.current_version()}, tree, arrays


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    with open(path, "rb") as file:
        start = file.read(30 + len(_HEADER))  # the first entry's 30 bytes of ZIP header, and its name
        if not (start.startswith(b"PK") and start[30:] == _HEADER.encode()):
            raise ValueError(f"{path} is not a fewlabel model{'' if start else ': it is empty'}.")
        with _blaming(path):
            try:
                archive = ZipFile(file)
            except BadZipFile as error:
                raise ValueError("it is cut short") from error
            # Compressed or overlapping entries could unpack to any size.
            entries = archive.infolist()
            packed = any(e.compress_type != ZIP_STORED or e.compress_size != e.file_size for e in entries)
            if packed or sum(entry.file_size for entry in entries) > os.fstat(file.fileno()).st_size:
                raise ValueError("its entries are compressed, or larger than the file")
            header = json.loads(archive.read(_HEADER))
            if header["format"] != _FORMAT or type(header["version"]) is not int or header["version"] < 1:
                raise ValueError("its header names no version of the format")
        if header["version"] > _migrations.current_version():
            raise ValueError(
                f"{path} was saved by a newer fewlabel, in format {header['version']}; this one reads up to "
                f"format {_migrations.current_version()}. Upgrade fewlabel."
            )
        if not isinstance(header.get("about"), dict):
            raise ValueError(f"{path} is damaged: its header is incomplete.")
        yield archive, header


@contextmanager
def _blaming(path: str | os.PathLike[str]) -> Iterator[None]:
    """The file's contents reach zipfile, json, NumPy, pandas and scikit-learn, each with its own errors."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"{path} is damaged: {cause.rstrip('.')[:300]}.") from error


def _read_array(
    archive: ZipFile, name: str, sides: int, dtype: str, shape: list[int], order: Any, stored: str = ""
) -> Array:
    kind, wanted = plain_dtype(stored or dtype), plain_dtype(dtype)
    if stored and not (kind.kind == wanted.kind in "if" and kind.itemsize < wanted.itemsize):
        raise ValueError(f"{name} is not stored as a narrower number of its kind")
    if math.prod(map(operator.index, shape)) * kind.itemsize != archive.getinfo(name).file_size:
        raise ValueError(f"{name} is not of the size that its shape gives")
    _check_shape(shape, kind, sides)
    array = np.empty(shape, kind, order)
    content = array.ravel(order).view(np.uint8)
    with archive.open(name) as file:
        for start in range(0, len(content), _BLOCK):
            content[start : start + _BLOCK] = np.frombuffer(file.read(_BLOCK), np.uint8)
    if kind.kind == "b" and content.max(initial=0) > 1:
        raise ValueError(f"{name} holds bytes that are not booleans")
    if kind.kind == "U" and content.view("<u4").max(initial=0) > 0x10FFFF:
        raise ValueError(f"{name} holds bytes that are not text")
    return array.astype(wanted.newbyteorder("="), copy=False)


def _check_shape(shape: Sequence[int], dtype: np.dtype[Any], sides: int) -> None:
    if max(math.prod(filter(None, shape)), dtype.itemsize) > sides:
        raise ValueError(f"an empty array has the shape {shape}, which is out of proportion.")


def _survives_json(value: Any) -> bool:
    """Whether it would be read back as it is: JSON turns keys into text, and tuples into lists."""
    try:
        text = json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return json.loads(text) == value
