"""The stored steps, laid on the table as it is now. An answer follows its row's content, not its position."""

from collections import defaultdict
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fewlabel._utils import Array
from fewlabel.columns import TEXT, Arrow, matching, some
from fewlabel.workflows._keys import cell_keys, row_keys
from fewlabel.workflows.project._rows import Rows
from fewlabel.workflows.project._store import Store, StoredRow

Step = dict[str, Any]
_NAMING_ROWS = ("rows", "passed")  # the parts of a step that do


class Journal:
    """Its steps name rows by position. One that is no longer in the table has a negative number."""

    def __init__(self, store: Store, rows: Rows, labels: Arrow) -> None:
        self._store, self._rows, self._labels = store, rows, labels
        keys = row_keys(map(_exact_keys, [*rows.cells.values(), labels]), len(labels))
        self._copies = pd.Series(keys).groupby(keys).cumcount().to_numpy()  # the equal rows before each
        stored, by_columns = store.rows(), defaultdict(list)
        for key, row in stored.items():
            by_columns[tuple(row.cells)].append(key)
        places: dict[int, int] = {}
        for alike in by_columns.values():
            found = self._find([stored[key] for key in alike])
            places |= {key: -key if row < 0 else row for key, row in zip(alike, found, strict=True)}
        self._keys, self._last_key = {row: key for key, row in places.items()}, max(stored, default=0)
        self.steps = {key: _translated(step, places) for key, step in store.steps().items()}
        lost = {-row for step in self.steps.values() if "label" in step for row in step["rows"] if row < 0}
        self.notes = [self._explain([stored[key] for key in lost])] if lost else []

    def add(self, step: Step) -> None:
        fresh = dict.fromkeys(
            row for part in _NAMING_ROWS for row in step.get(part, ()) if row not in self._keys
        )
        new = dict(zip(fresh, count(self._last_key + 1)))
        described = [(key, self._describe(row)) for row, key in new.items()]
        self.steps[self._store.add(_translated(step, self._keys | new), described)] = step
        self._keys |= new
        self._last_key += len(new)

    def undo(self) -> Step:
        self._store.undo(key := next(reversed(self.steps)))
        return self.steps.pop(key)

    def _describe(self, row: int) -> StoredRow:
        cells = {name: column[row].as_py() for name, column in self._rows.cells.items()}
        label, copy = self._labels[row].as_py(), int(self._copies[row])
        return StoredRow(cells, label, copy, self._rows.checksum_of_pictures(row))

    def _find(self, stored: list[StoredRow]) -> list[int]:
        """Each one's position, or -1. Where a column is gone, rows that only it told apart are in doubt."""
        names = [name for name in stored[0].cells if name in self._rows.cells]
        if 2 * len(names) <= len(stored[0].cells):
            return [-1] * len(stored)
        pairs = [(self._rows.cells[name], [row.cells[name] for row in stored]) for name in names]
        pairs.append((self._labels, [row.label for row in stored]))
        both = (_exact_keys(pa.concat_arrays([now, pa.array(then, TEXT)])) for now, then in pairs)
        keys, wanted = np.split(row_keys(both, len(self._labels) + len(stored)), [len(self._labels)])
        equal = pd.Series(keys).groupby(keys)
        found = pd.MultiIndex.from_arrays([keys, equal.cumcount()]).get_indexer(
            pd.MultiIndex.from_arrays([wanted, [row.copy for row in stored]])
        )
        if len(names) < len(stored[0].cells):
            found[(equal.transform("size").to_numpy()[found] > 1) | pd.Index(wanted).duplicated(False)] = -1
        same = self._rows.checksum_of_pictures
        return [
            at if at >= 0 and (not row.pictures or row.pictures == same(at)) else -1
            for at, row in zip(found.tolist(), stored, strict=True)
        ]

    def _explain(self, lost: list[StoredRow]) -> str:
        names, cells = dict.fromkeys(name for row in lost for name in row.cells), self._rows.cells
        cause = (
            "they were deleted, or have other cells or pictures, or have a new label, which counts instead"
        )
        if gone := [repr(name) for name in names if name not in cells]:
            cause = f"it lacks a column that they had ({some(gone)})"
        return (
            f"Answers for {len(lost):,} row{'s' * (len(lost) > 1)} are set aside. Those rows are not in "
            f"{self._rows.records.table.path.name} as they were: {cause}. The answers stay in "
            f"{self._store.path.name}, and return if the rows do."
        )


def _translated(step: Step, numbers: dict[int, int]) -> Step:
    return step | {part: [numbers[row] for row in step[part]] for part in _NAMING_ROWS if part in step}


def _exact_keys(cells: Arrow) -> Array:
    """1.50 equals 1.5, but identifiers that a float would round differ."""
    keys, long = cell_keys(cells), matching(cells, r"\d{16,}")
    keys[long] = pd.util.hash_array(np.array(cells.filter(long).to_pylist(), object))
    return keys
