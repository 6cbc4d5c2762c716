"""The few columns by which a reader can recognise and judge a row."""

import base64
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fewlabel._utils import Array
from fewlabel.columns import Frame, Source, picture_paths
from fewlabel.encoders import PictureError, thumbnail
from fewlabel.report._text import cell, name

_MOST_COLUMNS, _MOST_TEXTS = 6, 2
_CHARACTERS = {"text": 220, "number": 24, "word": 40, "picture": 120}
_THUMBNAIL = 128  # pixels


@dataclass(frozen=True)
class Excerpt:
    frame: pd.DataFrame
    kinds: dict[int, str]  # by position in the frame; also the cells' style
    pictures: dict[int, Array]  # likewise: each row's file, in a column of pictures

    @classmethod
    def choose(
        cls,
        frame: pd.DataFrame,
        readings: dict[str, str],
        importances: dict[str, float],
        source: Source | None,
    ) -> "Excerpt":
        """An identifier, free text, and the columns that matter most."""
        read = [readings.get(str(column), "") for column in frame.columns]
        identifiers = [i for i, how in enumerate(read) if how.startswith("set aside: identifier")][:1]
        texts = [i for i, how in enumerate(read) if how.startswith("free text")][:_MOST_TEXTS]
        others = [i for i, how in enumerate(read) if not how.startswith(("set aside", "free text"))]
        room = _MOST_COLUMNS - 2 * len(texts) - len(identifiers)
        others.sort(key=lambda i: -importances.get(str(frame.columns[i]), 0))
        chosen = identifiers + sorted(others[:room])
        kinds = {i: "number" if frame.iloc[:, i].dtype.kind in "iuf" else "word" for i in chosen}
        cells = Frame.of_pandas(frame, source)
        pictures = {i: picture_paths(cells[i], cells) for i in chosen if read[i].startswith("pictures")}
        return cls(frame, kinds | dict.fromkeys(texts, "text") | dict.fromkeys(pictures, "picture"), pictures)

    @property
    def headings(self) -> list[tuple[str, str]]:
        return [(name(self.frame.columns[i], 32), kind) for i, kind in self.kinds.items()]

    def cells(self, row: int) -> list[tuple[str, str, str]]:
        """Each one's text, its style, and its thumbnail if it has one."""
        return [
            (cell(self.frame.iat[row, i], _CHARACTERS[kind]), kind, self._thumbnail(row, i))
            for i, kind in self.kinds.items()
        ]

    def _thumbnail(self, row: int, column: int) -> str:
        if column not in self.pictures:
            return ""
        try:
            content = thumbnail(Path(self.pictures[column][row]), _THUMBNAIL)
        except PictureError:
            return ""
        return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"
