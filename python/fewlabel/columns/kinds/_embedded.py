"""Free text as its words and an encoder's vector, and pictures as a vector."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel._utils import Array, running, warn
from fewlabel.columns._arrow import matching
from fewlabel.columns._cells import BLANK, MISSING, Cells
from fewlabel.columns._frame import Frame
from fewlabel.columns._identifiers import is_unique
from fewlabel.columns.kinds._base import Column, Encoded, Unused, vector_names
from fewlabel.columns.kinds._text import Text, free_texts
from fewlabel.encoders import (
    PICTURE_SUFFIXES,
    EncoderError,
    ImageEncoder,
    PretrainedEncoder,
    TextEncoder,
    describe_faults,
)

_OUTSIDE = "outside the table's folder; --pictures allows another"
_PICTURE_PATH = rf"(?i).*\.(?:{'|'.join(suffix[1:] for suffix in PICTURE_SUFFIXES)})"


@dataclass(frozen=True)
class Sentence(Text, kind="sentence", rank=80):
    width: int = 0
    encoder: Any = None

    @classmethod
    def fit(cls, cells: Cells, frame: Frame) -> Column | None:
        if frame.encoders is None or not is_free_text(cells):
            return None
        try:
            encoder = frame.encoders.fit(TextEncoder, cells.once(free_texts).tolist())
        except EncoderError as error:
            _go_without(error, TextEncoder, cells, frame, "is read by its words alone")
            return None
        vocabulary = getattr(Text.fit(cells, frame), "vocabulary", ())
        reading = f"free text, {len(vocabulary):,} words and {encoder.name_}"
        return cls(
            cells.name, reading, vocabulary, width=_texts(cells, frame, encoder).shape[1], encoder=encoder
        )

    def encode(self, cells: Cells, frame: Frame) -> Encoded:
        words = super().encode(cells, frame) if self.vocabulary else {}
        return words | {"vectors": _of_width(_texts(cells, frame, self.encoder), self)}

    def feature_names(self) -> dict[str, list[str]]:
        return super().feature_names() | vector_names(self.name, self.width)


@dataclass(frozen=True)
class Picture(Column, kind="picture", rank=5):  # before numbers, for 1.jpg is none
    width: int = 0
    encoder: Any = None

    @classmethod
    def fit(cls, cells: Cells, frame: Frame) -> Column | None:
        if (choice := frame.encoders) is None or not names_pictures(cells):
            return None
        paths, faults = cells.once(_locate, frame.source.base, frame.source.folders)
        if not any(paths):
            cells.remark = f"no picture was found. {describe_faults(faults, 1)}"[:-1]
            return _as_names(cells)
        if choice.is_object and not any(map(is_free_text, frame.columns)):
            choice = choice.without_text()
        try:
            encoder = choice.fit(ImageEncoder, [])
        except EncoderError as error:
            _go_without(error, ImageEncoder, cells, frame, "names pictures that are not looked at")
            return _as_names(cells)
        width = _pictures(cells, frame, encoder).shape[1]
        unread = f", {len(cells.unreadable):,} unreadable" * bool(len(cells.unreadable))
        return cls(cells.name, f"pictures, by {encoder.name_}{unread}", width, encoder)

    def encode(self, cells: Cells, frame: Frame) -> Encoded:
        vectors = _of_width(_pictures(cells, frame, self.encoder), self)
        if cells.faults and frame.source.strict:
            warn(f"In column {self.name!r}, {describe_faults(cells.faults)}")
        return {"vectors": vectors}

    def feature_names(self) -> dict[str, list[str]]:
        return vector_names(self.name, self.width)


def picture_paths(cells: Cells, frame: Frame) -> Array:
    """Each row's file; empty if there is none that may be opened."""
    return cells.once(_locate, frame.source.base, frame.source.folders)[0][cells.distinct[1]]


def names_pictures(cells: Cells) -> bool:
    if cells.typed or cells.lists is not None:
        return False
    texts, counts = cells.sample
    return bool(counts @ matching(texts, _PICTURE_PATH) > counts.sum() / 2)


def _as_names(cells: Cells) -> Column | None:
    """Paths may spell out their class. Only those that recur are left to be read as categories."""
    return Unused.because(cells, "identifier (paths of pictures)") if is_unique(cells) else None


def is_free_text(cells: Cells) -> bool:
    other = cells.typed or cells.lists is not None or names_pictures(cells)
    return not other and len(cells.once(free_texts)) > 0


def _locate(cells: Cells, base: Path, folders: tuple[Path, ...]) -> tuple[Array, dict[str, str]]:
    """The file of each distinct cell, and why the others have none. Links are followed before the check."""
    paths, faults, allowed = [], {}, [os.path.realpath(folder) for folder in folders]
    drives = {folder.drive.casefold() for folder in (Path(), base, *folders, *map(Path, allowed))}
    for text in cells.distinct[0]:
        # Merely to look at \\server\share, Windows would sign in to that server.
        if allowed and Path(text).drive.casefold() not in drives:
            faults[text] = _OUTSIDE
            paths.append(BLANK)
            continue
        tried = [os.path.realpath(start / text.replace("\0", "?")) for start in (base, *folders)]
        path = next(filter(os.path.isfile, tried), tried[0])
        if text not in MISSING and allowed and not any(map(Path(path).is_relative_to, allowed)):
            faults[text] = _OUTSIDE
        elif text not in MISSING and not os.path.isfile(path):
            faults[text] = "no such file"
        paths.append(BLANK if text in faults or text in MISSING else path)
    return np.array(paths, object), faults


def _embed(cells: Cells, frame: Frame, encoder: PretrainedEncoder, items: Sequence[str]) -> Any:
    """Once, though both `fit` and `encode` ask."""
    if encoder not in cells.embedded:
        with running(frame.n_jobs, frame.verbose) as run:
            cells.embedded[encoder] = encoder.embed(items, run)
    return cells.embedded[encoder]


def _texts(cells: Cells, frame: Frame, encoder: PretrainedEncoder) -> Array:
    texts, codes = cells.distinct
    return _embed(cells, frame, encoder, np.where(cells.filled, texts[codes], BLANK).tolist()).vectors


def _pictures(cells: Cells, frame: Frame, encoder: PretrainedEncoder) -> Array:
    (texts, codes), (paths, faults) = (
        cells.distinct,
        cells.once(_locate, frame.source.base, frame.source.folders),
    )
    vectors, broken = _embed(cells, frame, encoder, paths[codes].tolist())
    reasons = [faults.get(text) or broken.get(path, "") for text, path in zip(texts, paths, strict=True)]
    cells.faults = {text: reason for text, reason in zip(texts, reasons, strict=True) if reason}
    cells.unreadable, cells.expected = np.flatnonzero(np.array(reasons, bool)[codes]), "pictures"
    return vectors


def _of_width(vectors: Array, column: Sentence | Picture) -> Array:
    if vectors.shape[1] not in (0, column.width):  # an object has no width until it has been given a cell
        raise ValueError(f"The encoder gave {vectors.shape[1]} numbers a row, but {column.width} in fit.")
    return vectors if vectors.shape[1] else np.zeros((len(vectors), column.width), np.float32)


def _go_without(error: EncoderError, kind: Any, cells: Cells, frame: Frame, outcome: str) -> None:
    if frame.encoders and isinstance(frame.encoders.named, kind):
        raise error
    cells.remark = f"no encoder. {error}"
    warn(f"Column {cells.name!r} {outcome}. {error}")
