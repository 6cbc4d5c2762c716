"""What "unlabelled" means. Every estimator, score and splitter asks this module."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from fewlabel._utils import Array, as_pandas, check_classes, is_auto

UNLABELED = -1  # the code of a row without a label
# What people write for "no label", but which could be a class too.
MARKER = re.compile(r"-1([.,]0+)?|#?n/?a|<na>|\?|nan|null", re.IGNORECASE)
_COLLECTIONS = (list, tuple, set, frozenset, dict, np.ndarray)
_ONE_LABEL = "A row takes one label. For several, fit a model for each, with the classes True and False."


@dataclass(frozen=True)
class Labels:
    classes: Array  # sorted, in the user's type
    codes: Array  # each row's position in `classes`, or UNLABELED
    marker: Any  # the value that means "unlabelled" besides blanks, a tuple of several, or None

    @property
    def known(self) -> Array:
        """Whether each row has a label."""
        return self.codes != UNLABELED

    @property
    def counts(self) -> Array:
        """Of each class's labels."""
        return np.bincount(self.codes[self.known], minlength=len(self.classes))

    def including(self, classes: Iterable[Any]) -> "Labels":
        """With these classes too, though no row may have them."""
        if not (classes := list(classes)):
            return self
        if odd := [value for value in classes if is_blank(value) or _is_marker(value, self.marker)]:
            raise ValueError(f"classes lists {odd[0]!r}, which marks an unlabelled row.")
        named, own = read_more_labels(classes, self.classes, None, False).classes, self.classes.tolist()
        unnamed = {str(value).strip().casefold(): value for value in set(own) - set(named.tolist())}
        for value in set(named.tolist()) - set(own):
            like = unnamed.get(str(value).strip().casefold())
            if like is not None or (own and isinstance(value, str) != isinstance(own[0], str)):
                other = own[0] if like is None else like
                raise ValueError(f"classes has {value!r} where y has {other!r}. Write the two alike.")
        merged = _merge_classes(self.classes, named)
        places = np.searchsorted(merged, self.classes.astype(merged.dtype))
        return Labels(merged, np.r_[places, UNLABELED].astype(np.int32)[self.codes], self.marker)

    def only(self, kept: Array) -> "Labels":
        """Without the classes that are not `kept`, which no row has."""
        places = np.r_[np.cumsum(kept) - 1, UNLABELED].astype(np.int32)
        return Labels(self.classes[kept], places[self.codes], self.marker)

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


def read_labels(y: Any, unlabeled: Any = "auto", *, counts: Array | None = None) -> Labels:
    """Split `y` into classes and unlabelled rows.

    Blanks (None, NaN, `pd.NA`, empty text and the text "nan") are always unlabelled. `unlabeled` names a
    further marker or several, or is None for blanks only. With "auto", -1 is the marker unless `y` shows it
    to be a class, and markers such as "?" follow `markers_are_unlabeled`; where `y` could mean either, this
    raises rather than guess. `counts` says how many rows each entry of `y` stands for.
    """
    named = _markers(unlabeled)
    if not all(np.isscalar(value) or value is None or value is pd.NA for value in named):
        raise ValueError(f'unlabeled must be "auto", None, one value or a list of them, not {unlabeled!r}.')
    column = _Column.of(y)
    if is_auto(unlabeled):
        return column.labels(_infer_marker(column, counts))
    return column.labels(_as_marker(value for value in named if not is_blank(value)))


def read_more_labels(y: Any, classes: Iterable[Any], marker: Any, automatic: bool) -> Labels:
    """`y` as a model reads it that has settled on `classes` and `marker`. Other classes may appear.

    A class is spelled as in `classes`. If the marker was `automatic`, then "?" and its like are unlabelled
    unless they are among them, and the result's marker includes those that were met.
    """
    column, known = _Column.of(y), set(classes)
    suspects = column.suspects() if automatic else []
    if met := [value for value in suspects if value not in known and not _is_marker(value, marker)]:
        marker = _as_marker([*_markers(marker), *met])
    return column.labels(marker, known)


def may_be_labeled(y: Any, rows: int) -> Array:
    """The rows with neither a blank nor a usual marker; for a pipeline's step, which is not told its own."""
    y = as_pandas(y, "y")
    if np.shape(y)[:1] != (rows,) or np.size(y) != rows:
        return np.zeros(rows, bool)
    column = _Column.of(np.ravel(y) if np.ndim(y) > 1 else y)
    kept = [not is_blank(value) and not MARKER.fullmatch(str(value)) for value in column.values]
    return np.array([*kept, False])[column.positions]


def count_labels(y: Any) -> tuple[Array, Array]:
    """The first row of each distinct entry of `y`, in order, and how many rows hold it."""
    positions = pd.factorize(_Column.of(y).positions)[0]  # blanks take their turn too
    return np.flatnonzero(np.diff(np.maximum.accumulate(positions), prepend=-1)), np.bincount(positions)


def markers_are_unlabeled(
    markers: Mapping[Any, int], blanks: int, rows: int, *, excused: int = 0, column: str | None = None
) -> bool:
    """Whether values that match `MARKER` mean "unlabelled" or are classes, from how many rows hold each.

    They are classes if blanks outnumber them, and unlabelled if there are no blanks and they fill over half
    of the rows. Otherwise this raises, and names the parameter or, for a file's `column`, the option.
    `excused` of the blanks stand for rows whose label could not be read.
    """
    filled = sum(markers.values())
    if blanks > filled:
        return False
    if blanks == excused and filled > (rows - excused) / 2:
        return True
    subject, option, named, nothing = "y", "unlabeled", _as_marker(markers), None
    if column is not None:
        subject, option, named, nothing = f"Column {column!r}", "--unlabeled", next(iter(markers)), ""
    raise ValueError(
        f"{subject} holds {', '.join(map(repr, markers))} in {filled:,} rows and {blanks:,} blanks, so that "
        f"could be a class or could mean unlabelled. Pass {option}={named!r} if it means unlabelled, or "
        f"{option}={nothing!r} if it is a class."
    )


@dataclass(frozen=True)
class StreamLabels:
    """The labels of a stream so far.

    A stream cannot be read ahead, so nothing is inferred from it: with "auto", -1, "?" and their like are
    unlabelled unless they are declared to be classes.
    """

    marker: Any  # as in `Labels`; if automatic, it gains the markers that the stream has held
    automatic: bool  # whether the marker was assumed, not named
    classes: Array  # seen or declared, sorted
    seen: tuple[Any, ...] = ()  # in order of first appearance; a class's code is its position here
    skipped: bool = False  # whether a row has held -1 as a marker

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
        listed = read_more_labels(classes, self.classes, None if self.automatic else self.marker, False)
        kept = []
        for marker in _markers(self.marker):
            if not any(_is_marker(value, marker) for value in listed.classes):
                kept.append(marker)
            elif self.skipped or marker != -1:
                raise ValueError(
                    f"classes lists {marker!r}, but earlier rows with {marker!r} were taken as unlabelled. "
                    "Pass classes in the first call, or start again with unlabeled=None."
                )
        return replace(self, marker=_as_marker(kept), classes=_merge_classes(self.classes, listed.classes))

    def read(self, y: Any) -> tuple["StreamLabels", Array]:
        """The labels once `y` has been read, and its rows' codes."""
        column = as_column(y)
        batch = read_more_labels(column, self.classes, self.marker, self.automatic)
        classes = _merge_classes(self.classes, batch.classes)
        values = batch.classes.tolist()
        code_of = {value: code for code, value in enumerate(self.seen)}
        if not code_of.keys() >= set(values):
            for position in pd.unique(batch.codes[batch.known]):
                code_of.setdefault(values[position], len(code_of))
        codes = np.array([*map(code_of.get, values), UNLABELED], dtype=np.int32)[batch.codes]
        unknown = [] if self.skipped or batch.known.all() else pd.unique(column[~batch.known])
        skipped = self.skipped or any(not is_blank(value) and _is_marker(value, -1) for value in unknown)
        return StreamLabels(batch.marker, self.automatic, classes, tuple(code_of), skipped), codes

    def familiar_code(self, value: Any) -> int | None:
        """The code of one label, or None if it brings news and has to go through `read`."""
        if value is None:
            return UNLABELED
        if not isinstance(value, str | int | float | np.generic):
            return None
        if value in self.seen:
            return self.seen.index(value)
        marked = value in _markers(self.marker) and (self.skipped or value != -1)
        return UNLABELED if marked or is_blank(value) else None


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


def as_column(y: Any) -> Any:
    """One dimension, keeping pandas' own types: NumPy would turn integers beside `pd.NA` into floats."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = as_pandas(y, "y")
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if isinstance(y, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return y
    if isinstance(y, list | tuple):
        y = np.array(y, dtype=object)  # otherwise a NaN or -1 beside text would become text
    elif np.ma.is_masked(y):
        y = np.where(y.mask, np.array(None), y.data.astype(object))
    shape: tuple[int, ...] = getattr(y, "shape", ())
    if len(shape) == 2 and shape[1] > 1:
        raise ValueError(f"y should be a 1d array, but has {shape[1]:,} columns. {_ONE_LABEL}")
    return column_or_1d(y, warn=True)


@dataclass(frozen=True)
class _Column:
    values: list[Any]  # distinct, in order of first appearance
    positions: Array  # each row's among them, or -1 if it is missing
    dtype: Any

    @classmethod
    def of(cls, y: Any) -> "_Column":
        column = as_column(y)
        try:
            positions, distinct = pd.factorize(column)
            values = list(distinct)
        except (TypeError, NotImplementedError):  # most collections cannot be hashed
            _refuse_collections(column)
            raise
        if column.dtype.kind == "O":
            _refuse_collections(values)
        return cls(values, positions, column.dtype)

    def suspects(self) -> list[Any]:
        """The values other than -1 that may be markers: "?" and its like, and a -1 that has wrapped round."""
        found = []
        for value in self.values if self.dtype.kind not in "bif" else []:
            dtype = getattr(value, "dtype", self.dtype)
            if isinstance(value, str | bytes):
                text = value if isinstance(value, str) else value.decode("latin-1")
                if MARKER.fullmatch(text.strip()) and not is_blank(value) and not _is_marker(value, -1):
                    found.append(_plain(value))
            elif dtype.kind == "u" and value == 256**dtype.itemsize - 1:
                found.append(int(value))
        return found

    def labels(self, marker: Any, known: Collection[Any] = ()) -> Labels:
        """Of one text's Unicode forms, the class is spelled as the `known` one is, or else as the first."""
        spelling = {_composed(value): value for value in known}
        code_of: dict[Any, int] = {}
        codes = np.full(len(self.values) + 1, UNLABELED)  # the extra entry serves position -1
        for place, value in enumerate(self.values):
            if is_blank(value) or _is_marker(value, marker):
                continue
            if isinstance(value, str) and value not in known:
                value = spelling.setdefault(_composed(value), value)
            codes[place] = code_of.setdefault(value, len(code_of))
        classes = _as_classes(list(code_of), self.dtype)
        check_classes(len(classes))
        order = np.argsort(classes)
        ranks = np.append(np.argsort(order), UNLABELED).astype(np.int32)
        return Labels(classes[order], ranks[codes][self.positions], marker)


def _refuse_collections(values: Iterable[Any]) -> None:
    for value in values:
        if isinstance(value, _COLLECTIONS):
            raise ValueError(f"y holds collections, such as {value!r:.60}. {_ONE_LABEL}") from None


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _composed(value: Any) -> Any:
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value


def _markers(marker: Any) -> tuple[Any, ...]:
    if isinstance(marker, tuple | list | set | frozenset):
        return tuple(marker)
    return () if marker is None else (marker,)


def _as_marker(values: Iterable[Any]) -> Any:
    """None, the only value, or a tuple of them in a fixed order."""
    markers = tuple(sorted(values, key=str))
    return markers if len(markers) > 1 else next(iter(markers), None)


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
    if isinstance(marker, tuple):
        return any(_is_marker(value, one) for one in marker)
    number = _as_number(marker)
    return bool(_composed(value) == _composed(marker) or (number is not None and _as_number(value) == number))


def _infer_marker(column: _Column, counts: Array | None) -> Any:
    present = [value for value in column.values if not is_blank(value)]
    # After 254, 255 is just the next class.
    suspects = [one for one in column.suspects() if not (isinstance(one, int) and one - 1 in present)]
    if not suspects:
        return _infer_minus_one(present, len(present) < len(column.values) or np.any(column.positions < 0))

    sizes = np.bincount(column.positions + 1, counts, len(column.values) + 1).astype(np.int64).tolist()
    size_of = dict(zip(map(_plain, column.values), sizes[1:], strict=True))
    blanks = sum(sizes) - sum(size_of[value] for value in present)
    others = [_plain(value) for value in present if value not in suspects]
    negatives = [value for value in others if _is_marker(value, -1)]
    if blanks or (len(others) == len(negatives) + 1 and any(_is_marker(value, 1) for value in others)):
        negatives = []  # beside blanks, or beside +1 alone, -1 does not stand with the other markers
    if sum(size_of[value] for value in negatives) > sum(size_of[value] for value in suspects):
        raise ValueError(
            f"y holds {suspects[0]!r} beside -1, so that could be a class or could mean unlabelled too. Pass "
            f"unlabeled=-1 if it is a class, or else unlabeled={[-1, *suspects]!r}."
        )
    if markers_are_unlabeled({value: size_of[value] for value in suspects + negatives}, blanks, sum(sizes)):
        return _as_marker([*suspects, -1] if negatives else suspects)
    return _infer_minus_one(present, has_blanks=True)


def _infer_minus_one(present: list[Any], has_blanks: bool | np.bool_) -> int | None:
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
        classes = np.array(values, dtype=str if dtype.kind == "U" else dtype)  # a spelling may be longer
    else:
        classes = np.array(values, dtype=object if texts else None)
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
