"""What "unlabelled" means. Every estimator, score and splitter asks this module."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from fewlabel._limits import check_classes
from fewlabel._typing import Array
from fewlabel._validation import is_auto

UNLABELED = -1  # the code of a row without a label


@dataclass(frozen=True)
class Labels:
    classes: Array  # sorted, in the user's type
    codes: Array  # each row's position in `classes`, or UNLABELED
    marker: Any  # the value that means "unlabelled" besides blanks, or None

    @property
    def known(self) -> Array:
        """Whether each row has a label."""
        return self.codes != UNLABELED

    def votes(self, nodes: Array, size: int) -> Array:
        """How many rows of each of `size` nodes carry each label. `nodes` gives each row's node."""
        votes = np.zeros((size, len(self.classes)))
        np.add.at(votes, (nodes[self.known], self.codes[self.known]), 1)
        return votes

    def impose(self, distributions: Array) -> None:
        """Make each labelled row of `distributions` certain of its label."""
        distributions[self.known] = self.codes[self.known, None] == np.arange(len(self.classes))

    def require_two_classes(self) -> None:
        """Raise unless there is something to tell apart."""
        ignored = "blanks" if self.marker is None else f"blanks and {self.marker!r}"
        if len(self.classes) == 0:
            raise ValueError(f"y has no labelled row: it holds only {ignored}. Label a row of each class.")
        if len(self.classes) == 1:
            raise ValueError(
                f"y has only one class, {self.classes.tolist()[0]!r}, besides {ignored}. "
                "Label at least one row of each class."
            )


def read_labels(y: Any, unlabeled: Any = "auto") -> Labels:
    """Split `y` into classes and unlabelled rows.

    Blanks (None, NaN, `pd.NA`, empty text and the text "nan") are always unlabelled. `unlabeled` names a
    further marker, or is None for blanks only. With "auto", -1 is the marker unless `y` shows it to be a
    class; where `y` could mean either, this raises rather than guess.
    """
    if unlabeled is not None and not np.isscalar(unlabeled) and unlabeled is not pd.NA:
        raise ValueError(f'unlabeled must be "auto", None or one value, not {unlabeled!r}.')
    column = _as_column(y)
    positions, distinct = pd.factorize(column)  # missing values get position -1
    values = list(distinct)
    present = [value for value in values if not is_blank(value)]
    if is_auto(unlabeled):
        marker: Any = _infer_marker(
            present, has_blanks=len(present) < len(values) or bool(np.any(positions < 0))
        )
    else:
        marker = None if is_blank(unlabeled) else unlabeled

    kept = [i for i, value in enumerate(values) if not is_blank(value) and not _is_marker(value, marker)]
    classes = _as_classes([values[i] for i in kept], column.dtype)
    check_classes(len(classes))
    order = np.argsort(classes)
    codes = np.full(len(values) + 1, UNLABELED, dtype=np.int32)  # the extra entry serves position -1
    codes[np.array(kept, dtype=np.intp)[order]] = np.arange(len(kept))
    return Labels(classes[order], codes[positions], marker)


@dataclass(frozen=True)
class StreamLabels:
    """The labels of a stream so far.

    A stream cannot be read ahead, so nothing is inferred from it: with "auto", -1 is unlabelled unless it is
    declared to be a class.
    """

    marker: Any
    automatic: bool  # whether the marker was assumed, not named
    classes: Array  # seen or declared, sorted
    seen: tuple[Any, ...] = ()  # in order of first appearance; a class's code is its position here
    skipped: bool = False  # whether a row has held the marker

    @classmethod
    def start(cls, unlabeled: Any) -> "StreamLabels":
        nothing = read_labels([], unlabeled)
        return cls(nothing.marker, is_auto(unlabeled), nothing.classes)

    @property
    def doubt(self) -> str | None:
        """Why predictions would mislead, if -1 may have been meant as the second of two classes."""
        if not (self.automatic and self.skipped and len(self.seen) == 1 and _is_marker(self.seen[0], 1)):
            return None
        return (
            "The stream has held only -1 and +1, and the -1 rows were taken as unlabelled. If -1 is a class, "
            "start again with unlabeled=None or classes=[-1, 1]; if not, pass unlabeled=-1."
        )

    def declare(self, classes: Any) -> "StreamLabels":
        """With `classes` added to the known ones."""
        classes = list(classes) if isinstance(classes, set | frozenset) else classes
        listed = read_labels(classes, None if self.automatic else self.marker).classes
        marker = self.marker
        if any(_is_marker(value, marker) for value in listed):
            if self.skipped:
                raise ValueError(
                    "classes lists -1, but earlier rows with -1 were taken as unlabelled. "
                    "Pass classes in the first call, or start again with unlabeled=None."
                )
            marker = None
        return replace(self, marker=marker, classes=_merge_classes(self.classes, listed))

    def read(self, y: Any) -> tuple["StreamLabels", Array]:
        """The labels once `y` has been read, and its rows' codes."""
        column = _as_column(y)
        batch = read_labels(column, self.marker)
        classes = _merge_classes(self.classes, batch.classes)
        values = batch.classes.tolist()
        code_of = {value: code for code, value in enumerate(self.seen)}
        if not code_of.keys() >= set(values):
            for position in pd.unique(batch.codes[batch.known]):
                code_of.setdefault(values[position], len(code_of))
        codes = np.array([*map(code_of.get, values), UNLABELED], dtype=np.int32)[batch.codes]
        unknown = [] if self.skipped or batch.known.all() else pd.unique(column[~batch.known])
        skipped = self.skipped or not all(map(is_blank, unknown))
        return replace(self, classes=classes, seen=tuple(code_of), skipped=skipped), codes

    def familiar_code(self, value: Any) -> int | None:
        """The code of one label, or None if it brings news and has to go through `read`."""
        if value is None:
            return UNLABELED
        if not isinstance(value, str | int | float | np.generic):
            return None
        if value in self.seen:
            return self.seen.index(value)
        return UNLABELED if (self.skipped and value == self.marker) or is_blank(value) else None


def require_entry_per_row(codes: Array, rows: int) -> None:
    if len(codes) != rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: X has {rows} rows and y has {len(codes)}. "
            "Give every row an entry in y, leaving unlabelled rows blank."
        )


def is_blank(value: Any) -> bool:
    if isinstance(value, str | bytes):
        return value.strip() in (("", "nan") if isinstance(value, str) else (b"", b"nan"))
    return bool(pd.isna(value))


def _as_column(y: Any) -> Any:
    """One dimension, keeping pandas' own types: NumPy would turn integers beside `pd.NA` into floats."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if isinstance(y, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return y
    if isinstance(y, list | tuple):
        y = np.array(y, dtype=object)  # otherwise a NaN or -1 beside text would become text
    elif np.ma.is_masked(y):
        y = np.where(y.mask, np.array(None), y.data.astype(object))
    return column_or_1d(y, warn=True)


def _as_number(value: Any) -> Any:
    """The number that a label is or spells, or None."""
    if isinstance(value, Real):
        return value
    try:
        return float(value) if isinstance(value, str | bytes) else None
    except ValueError:
        return None


def _is_marker(value: Any, marker: Any) -> bool:
    """A numeric marker matches its spellings too: -1, -1.0, "-1" and "-1.0"."""
    if marker is None:
        return False
    number = _as_number(marker)
    return bool(value == marker or (number is not None and _as_number(value) == number))


def _infer_marker(present: list[Any], has_blanks: bool) -> int | None:
    others = [value for value in present if not _is_marker(value, -1)]
    if len(others) == len(present):
        return None if has_blanks else -1
    signs_only = len(others) == 1 and _is_marker(others[0], 1)
    if signs_only and has_blanks:
        return None
    if signs_only or (has_blanks and others):
        content = "only -1 and +1" if signs_only else "-1, blanks and other classes"
        raise ValueError(
            f"y holds {content}, so -1 could be a class or could mean unlabelled. "
            "Pass unlabeled=None if it is a class, or unlabeled=-1 if it means unlabelled."
        )
    return -1


def _as_classes(values: list[Any], dtype: Any) -> Array:
    texts = [value for value in values if isinstance(value, str | bytes)]
    if texts and len(texts) < len(values):
        other = next(value for value in values if not isinstance(value, str | bytes))
        raise ValueError(f"y mixes text ({texts[0]!r}) with other labels ({other!r}). Use one type for all.")
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        classes = np.array(values, dtype=dtype)
    else:
        classes = np.array(values, dtype=object if texts else None)
    if classes.ndim != 1:
        raise ValueError("y must hold one label for each row, not several.")
    if classes.dtype.kind == "f":
        odd = classes[~np.isfinite(classes) | (classes != np.floor(classes))]
        if len(odd):
            raise ValueError(
                f"Unknown label type: continuous. y holds {odd[0]}, but classes must be whole numbers, "
                "booleans or text."
            )
    return classes


def _merge_classes(known: Array, added: Array) -> Array:
    if set(added.tolist()) <= set(known.tolist()):
        return known
    if len(known) == 0:
        return added
    _as_classes([known.tolist()[0], added.tolist()[0]], None)  # refuses text beside numbers
    merged = np.union1d(known, added)
    check_classes(len(merged))
    return merged
