"""The few columns by which a reader can recognise and judge a row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import mutual_info_score

from fewlabel._utils import Array
from fewlabel.report._text import cell, name

_MOST_COLUMNS, _MOST_TEXTS = 6, 2
_MOST_COMPARED = 1000  # columns
_BINS = 8
_CHARACTERS = {"text": 220, "number": 24, "word": 40}


@dataclass(frozen=True)
class Excerpt:
    frame: pd.DataFrame
    kinds: dict[int, str]  # by position in the frame; also the cells' style

    @classmethod
    def choose(cls, frame: pd.DataFrame, readings: dict[str, str], sample: Array, codes: Array) -> "Excerpt":
        """An identifier, free text, and the columns that say most about the classes of the sampled rows."""
        read = [readings.get(str(column), "") for column in frame.columns]
        identifiers = [i for i, how in enumerate(read) if how.startswith("set aside: identifier")][:1]
        texts = [i for i, how in enumerate(read) if how.startswith("free text")][:_MOST_TEXTS]
        others = [i for i, how in enumerate(read) if not how.startswith(("set aside", "free text"))]
        room = _MOST_COLUMNS - 2 * len(texts) - len(identifiers)
        if len(others) > room:
            rows = frame.iloc[sample]
            others = sorted(
                others[:_MOST_COMPARED],
                key=lambda i: -mutual_info_score(_bins(rows.iloc[:, i]), codes[sample]),
            )
        chosen = identifiers + sorted(others[:room])
        kinds = {i: "number" if frame.iloc[:, i].dtype.kind in "iuf" else "word" for i in chosen}
        return cls(frame, kinds | dict.fromkeys(texts, "text"))

    @property
    def headings(self) -> list[tuple[str, str]]:
        return [(name(self.frame.columns[i], 32), kind) for i, kind in self.kinds.items()]

    def cells(self, row: int) -> list[tuple[str, str]]:
        return [(cell(self.frame.iat[row, i], _CHARACTERS[kind]), kind) for i, kind in self.kinds.items()]


def _bins(column: pd.Series) -> Array:
    """Equally few for every column, or the one with most values would seem to say most."""
    if column.dtype.kind in "iuf":
        values = column.to_numpy(dtype=np.float64, na_value=-np.inf)
        return np.searchsorted(np.sort(values), values) * _BINS // len(values)
    codes = pd.factorize(np.array([cell(value) for value in column.tolist()], dtype=object))[0]
    return np.minimum(np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes], _BINS - 1)
