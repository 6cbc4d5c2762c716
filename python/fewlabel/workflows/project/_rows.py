"""A table's rows as a person sees them."""

import hashlib
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fewlabel._utils import Array, digest
from fewlabel.columns import Arrow, is_free_text, names_pictures, picture_paths, raw_bytes, to_numpy
from fewlabel.encoders import PictureError, thumbnail
from fewlabel.tables import Records, own_columns
from fewlabel.workflows._features import frame_of
from fewlabel.workflows._label_table import LabelTable
from fewlabel.workflows._options import Options

_MOST_COLUMNS = 200  # that are shown
_CHARACTERS = {"text": 20_000, "picture": 300, "field": 300}


@dataclass(frozen=True)
class Rows:
    records: Records
    cells: dict[str, Arrow]  # as text; without the label column and earlier results
    kinds: dict[str, str]  # of the columns that are shown, in order: "picture", "text" or "field"
    pictures: dict[str, Array]  # each row's file, or nothing where none may be opened

    @classmethod
    def of(cls, read: LabelTable, options: Options) -> "Rows":
        records = read.records
        cells = {name: records.cells(name) for name in own_columns(records.table.names) if name != read.name}
        frame = frame_of(records, options, list(cells)[:_MOST_COLUMNS])
        shown = {str(one.name): one for one in frame.columns if len(raw_bytes(cells[str(one.name)]))}
        names = [name for name, one in shown.items() if names_pictures(one) and find_spec("PIL")]
        kinds = dict.fromkeys(names, "picture") | {
            name: "text" for name in shown if is_free_text(shown[name])
        }
        kinds |= {name: "field" for name in shown if name not in kinds}
        return cls(records, cells, kinds, {name: picture_paths(shown[name], frame) for name in names})

    def card(self, row: int, most: int | None = None) -> dict[str, Any]:
        """With at `most` so many characters of a cell."""
        cells = []
        for name, kind in self.kinds.items():
            text, limit = self.cells[name][row].as_py(), most or _CHARACTERS[kind]
            cells.append(text if len(text) <= limit else text[:limit] + "…")
        return {"row": int(row), "place": self.records.place(row), "cells": cells}

    def search(self, words: str) -> Array:
        """Whether each row has every one of the words, in any column that is shown and any letter case."""
        hits = np.ones(len(self.records), bool)
        for word in words.split():
            found = (pc.match_substring(self.cells[name], word, ignore_case=True) for name in self.kinds)
            hits &= np.any([to_numpy(each) for each in found], axis=0)
        return hits

    def picture(self, column: int, row: int, side: int) -> bytes:
        """As a JPEG. The columns of pictures are the first that are shown."""
        paths = list(self.pictures.values())
        if column >= len(paths) or row >= len(self.records) or not paths[column][row]:
            raise PictureError("no such picture")
        return thumbnail(Path(paths[column][row]), side)

    def checksum_of_pictures(self, row: int) -> str:
        return " ".join(checksum(Path(paths[row])) for paths in self.pictures.values())


def checksum(path: Path) -> str:
    """Nothing, if it cannot be read."""
    try:
        return digest(path)
    except OSError:
        return ""


def fingerprint(records: Records) -> str:
    """Of all the cells, in their order."""
    digest = hashlib.sha256()
    for cells in map(records.cells, records.table.names):
        digest.update(raw_bytes(cells))
        digest.update(to_numpy(pc.binary_length(cells)).tobytes())
    return digest.hexdigest()
