"""Fuzzes `fewlabel.load`, and then uses whatever loads.

Each case spoils one of the files in tests/models: its bytes, or its tree and arrays under valid checksums.
`load` must give a model or a ValueError. A model that loads may raise when it is used, but nothing may crash,
hang, or take more than a gigabyte.
"""

import copy
import os
import random
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from running import fuzz

sys.path.insert(0, str(Path(__file__).parents[1]))
os.environ["TQDM_DISABLE"] = "1"  # some cases turn `verbose` on

import fewlabel
import stored_models
from fewlabel.storage._file import read_archive, write_archive

INTEGERS = [0, 1, -1, 2, 3, 17, -2, 255, 2**15, 10**6, 2**31 - 1, 2**31, -(2**31), 2**40, 2**63 - 1, 2**64]
FLOATS = [0.0, -1.0, 0.5, 1e9, 1e-300, 1e30, 1e300, -1e300, np.nan, np.inf, -np.inf]
DTYPES = ["?", "u1", "i4", "i8", "f2", "f4", "f8", "S3", "M8[s]"]


def places(node):
    """Each container in the tree, with each of its keys. A long list counts for little."""
    keys = list(node) if isinstance(node, dict) else range(min(len(node), 12))
    for key in keys:
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def spoil_tree(tree, donor, rng):
    parent, key = rng.choice([place for place in places(tree) if place[1] != "type" or rng.random() < 0.1])
    value, move = parent[key], rng.random()
    if move < 0.6 and type(value) is int:
        parent[key] = rng.choice([value + 1, value - 1, 2 * value, *INTEGERS])
    elif move < 0.6 and type(value) is float:
        parent[key] = {"type": "float", "text": str(rng.choice(FLOATS))}
    elif move < 0.6 and type(value) is bool:
        parent[key] = not value
    elif move < 0.7:
        other, at = rng.choice(list(places(rng.choice([tree, donor]))))
        parent[key] = copy.deepcopy(other[at])
    elif move < 0.75:
        del parent[key]
    else:
        parent[key] = rng.choice([None, True, "", "auto", [], [value, value], 0.5, *INTEGERS])


def spoil_array(array, rng):
    move = rng.random()
    if move < 0.6 and array.size and array.dtype.kind in "if":
        array = array.copy()
        value = rng.choice([*INTEGERS, array.size, len(array), *(FLOATS if array.dtype.kind == "f" else [])])
        at = rng.choice([0, -1, rng.randrange(array.size), rng.randrange(array.size), slice(None)])
        array.flat[at] = np.array(float(value)).astype(array.dtype)
        return array
    shape = list(array.shape) or [1]
    axis = rng.randrange(len(shape))
    if move < 0.8:
        shape[axis] = max(0, rng.choice([0, 1, shape[axis] - 1, shape[axis] + 1, 2 * shape[axis]]))
        return np.resize(array, shape)
    if move < 0.85:
        shape[axis], shape[axis - 1] = rng.choice([2**12, 2**23]), 0
        return np.empty(shape, array.dtype)
    if move < 0.95:
        return rng.choice([array.T, array.ravel(), array[..., None], np.flip(array)])
    return (
        np.zeros(array.shape, rng.choice(DTYPES))
        if array.dtype.kind in "SU"
        else array.astype(rng.choice(DTYPES))
    )


def spoil_bytes(content, rng):
    content = bytearray(content)
    # Most bytes are under a checksum, so the ZIP's own records at either end get most of the attention.
    at = rng.choice([rng.randrange(len(content)), rng.randrange(60), len(content) - 1 - rng.randrange(400)])
    size = rng.choice([1, 1, 2, 4, 8])
    if rng.random() < 0.2:
        del content[at : rng.choice([None, at + size])]
    else:
        content[at : at + size] = rng.choice([rng.randbytes(size), b"\xff" * size, bytes(size)])
    return content


def run_case(corpus, folder, number):
    rng, path = random.Random(number), Path(folder.name, "model")
    source, (header, tree, arrays) = rng.choice(corpus)
    if rng.random() < 0.1:
        path.write_bytes(spoil_bytes(source.read_bytes(), rng))
    else:
        tree, arrays = copy.deepcopy(tree), list(arrays)
        for _ in range(rng.choice([1, 1, 1, 2, 3, 6])):
            if rng.random() < 0.5 and len(tree) > 1:
                spoil_tree(tree, rng.choice(corpus)[1][1], rng)
            else:
                at = rng.randrange(len(arrays))
                with suppress(ValueError, TypeError):  # an array that was spoiled before may not take this
                    arrays[at] = spoil_array(arrays[at], rng) if arrays[at].size else arrays[at]
        write_archive(path, header, tree, arrays)
    try:
        model = fewlabel.load(path)
    except ValueError:
        return "refused"
    try:
        stored_models.outcome(model, stored_models.unpack(header["about"]["rows"]), header["about"]["labels"])
    except (MemoryError, SystemError):
        raise
    except Exception:
        return "raised in use"
    return "predicted"


def prepare():
    paths = sorted((stored_models.FOLDER / f"v{stored_models.current_version()}").iterdir())
    corpus = [(path, read_archive(path)) for path in paths]
    for path, (header, *_) in corpus:
        fewlabel.load(path).predict(stored_models.unpack(header["about"]["rows"]))
    return partial(run_case, corpus, tempfile.TemporaryDirectory())


if __name__ == "__main__":
    fuzz(__doc__, prepare)
