"""Categories, truth values and codes: a flag for each value."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewlabel._utils import Array
from fewlabel.columns._cells import BLANK, MISSING, Cells, fold, plain
from fewlabel.columns._frame import Frame
from fewlabel.columns._identifiers import is_unique, named_as_identifier
from fewlabel.columns._numbers import read_amount
from fewlabel.columns.kinds._base import Column, Encoded, Flags, Unused, count_missing, flag_names

COMMONEST, MOST_LEVELS = 100, 30_000  # values that have a flag in any case; and with those that have a label
FEW_LEVELS = 30  # among so few, a value that occurs once has one too
_STORAGE = re.compile(r"""^\[|\]$|['"]| 00:00:00$""")  # of lists and dates, as programs write them


@dataclass(frozen=True)
class Category(Column, kind="category", rank=100):
    levels: tuple[str, ...] = ()  # each in its commonest spelling
    folded: bool = True  # whether letter case and width are ignored; not in version 1 of the model format

    @classmethod
    def fit(cls, cells: Cells, frame: Frame) -> Column:
        (texts, codes), counts = cells.distinct, cells.counts
        filled = texts != BLANK
        if named_as_identifier(cells.name) and 1 < filled.sum() > counts[filled].sum() / 2:
            return Unused.because(cells, "identifier")
        if is_unique(cells):
            return Unused.because(cells, "identifier (its values hardly ever recur)")
        keys = [fold(text) for text in texts]
        if len(set(keys) - {BLANK}) == 1:  # then the case is all that they say, as with AA, Aa and aa
            keys = [plain(text) for text in texts]
        values, of_text = np.unique(np.array(keys, object), return_inverse=True)
        if len(values) == 1:
            return Unused.because(cells, "constant" if filled.any() else "empty")
        rows = np.bincount(of_text, counts)
        labeled = codes[[] if frame.labeled is None else frame.labeled]
        labels, fewest = np.bincount(of_text[labeled], minlength=len(rows)), 1 + (len(rows) > FEW_LEVELS)
        ranked = np.argsort(-rows, kind="stable")[: np.count_nonzero(rows >= fewest)]
        taught = ranked[COMMONEST:][labels[ranked[COMMONEST:]] > 0]
        kept = np.r_[ranked[:COMMONEST], taught[np.argsort(-labels[taught], kind="stable")]][:MOST_LEVELS]
        own = np.isin(of_text, kept)
        by_count = sorted(zip(counts[own], texts[own], of_text[own], strict=True))
        spellings = {value: text for _, text, value in by_count}
        levels = tuple(spellings[value] for value in np.sort(kept))

        known, used = len(values) - (not filled.all()), len(set(levels) - {BLANK})
        reading = f"category, {known:,} value{'s' * (known != 1)}" + f" ({used:,} are used)" * (used < known)
        reading = "true or false" if set(values) <= {BLANK, "true", "false", "True", "False"} else reading
        return cls(cells.name, reading + count_missing(counts[~filled].sum()), levels)

    def key(self, text: str) -> str:
        """What the spellings of one value share."""
        return fold(text) if self.folded else plain(text)

    def _meaning(self, text: str) -> str | float:
        """What survives another program: it makes 7 of the code 007, 1 of True, and a blank of NA."""
        number, unit = read_amount(text)
        if not np.isnan(number) and unit in ("", "%"):
            return number / 100 if unit else number
        bare = self.key(_STORAGE.sub("", text))
        return BLANK if text in MISSING else {"true": 1.0, "false": 0.0}.get(bare.lower(), bare)

    @cached_property
    def _tables(self) -> list[dict[str | float, int]]:
        places = list(enumerate(self.levels))[::-1]  # the first wins
        loose = [(at, level) for at, level in places if self.folded or not level or level not in MISSING]
        return [
            {level: at for at, level in places},
            {self.key(level): at for at, level in places},
            {self._meaning(level): at for at, level in loose},
        ]

    def positions(self, texts: Array) -> Array:
        """Each text's place among the levels, or -1. The closest spelling counts."""
        ways: list[Callable[[str], str | float]] = [str, self.key, self._meaning]
        found = np.full(len(texts), -1)
        for way, table in zip(ways, self._tables, strict=True):
            if not len(rest := np.flatnonzero(found < 0)):
                break
            found[rest] = [table.get(way(text), -1) for text in texts[rest]]
        return found

    def encode(self, cells: Cells, frame: Frame) -> Encoded:
        texts, codes = cells.distinct
        positions = self.positions(texts)[codes]
        cells.unseen = np.flatnonzero(positions < 0)
        return {"flags": Flags(positions, len(self.levels))}

    def encode_usual(self, value: Any, frame: Frame) -> Encoded | None:
        place = self._tables[0].get(value) if type(value) is str else None
        return None if place is None else {"flags": Flags(np.array([place]), len(self.levels))}

    def feature_names(self) -> dict[str, list[str]]:
        return {"flags": flag_names(self.name, self.levels)}
