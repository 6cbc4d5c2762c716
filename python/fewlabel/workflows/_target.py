"""A file's label column: which cells are classes, and which say "no label"."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._utils import Array
from fewlabel.columns import TEXT, Arrow, among, closest, distinct, fold, fold_name, plain, some, stripped
from fewlabel.labels import MARKER, is_blank, markers_are_unlabeled
from fewlabel.tables import TOP_ROWS, Records, Table, columns_like

_SEPARATOR = re.compile(r"[;,|\n]")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
# A spelling is a slip if it occurs once and the usual one this often, or if it has at most this share.
_ESTABLISHED, _RARE_SHARE = 4, 0.05
# Beyond this many values that hardly repeat, or this many in any case, a column is not taken for classes.
_MOST_UNREPEATED, MAX_CLASSES = 200, 1000
_FEW_CLASSES, _FEW_COMBINATIONS = 20, 2
_MOST_SLIPS, _ALIKE = 3, 0.75  # rows that may always share a mistyping; the share of its letters that match
_SERIAL = re.compile(r"\d+|\b\w\b")  # as in "level 2" and "type B"


@dataclass(frozen=True)
class Target:
    classes: list[str]  # as the file spells them, in the order of a fitted model's `classes_`
    codes: Array  # -1 where unlabelled
    notes: list[str]  # the decisions taken, for the summary

    @property
    def labeled(self) -> int:
        return int(np.sum(self.codes >= 0))

    @property
    def y(self) -> Array:
        """The labels for an estimator with `unlabeled=None`."""
        return np.array([*model_labels(self.classes), None], dtype=object)[self.codes]


class Classes(NamedTuple):
    code_of: dict[str, int]  # of each cell that is a label
    names: list[str]
    notes: list[str]

    def of(self, cells: Arrow) -> Target:
        values, positions = distinct(cells)
        return Target(self.names, np.array([self.code_of.get(v, -1) for v in values])[positions], self.notes)


def model_labels(classes: Sequence[str]) -> list[Any]:
    """Integers if all are, or else text. Estimators take the text "nan" for a blank, so that is quoted."""
    if all(_INTEGER.fullmatch(plain(label)) for label in classes):
        return [int(plain(label)) for label in classes]
    return [repr(label) if is_blank(label) else label for label in classes]


def with_target(table: Table, target: str) -> tuple[Table, str]:
    """The table and the name of its label column, which is added unless `target` looks like a mistake."""
    name, top = target.strip(), [stripped(column[:TOP_ROWS]) for column in table.columns]
    near = columns_like(name, table.names) or closest(name, table.names)
    is_data = any(among(cells, [name]).any() for cells in top) or name.isdecimal()
    # A first row with a fraction, or a whole sentence, is likely no header.
    headless = any(len(each) > 200 or re.fullmatch(r"-?\d+[.,]\d+", each.strip()) for each in table.header)
    if near or is_data or headless or not name:
        return table, table.find(target)
    note = f"There was no column {name!r}, so the output has a new one for the labels."
    table = table.with_results({name: pa.nulls(len(table.lines), TEXT)})
    return replace(table, notes=[*table.notes, note]), name


def label_cells(records: Records, name: str) -> Arrow:
    """A row that lacks a field may have its cells in the wrong columns, so its label is not believed."""
    return pc.if_else(records.short, pa.scalar("", TEXT), records.cells(name))


def read_named(given: Sequence[str]) -> dict[str, str]:
    """The classes of --classes, with their descriptions. Each use of it is "a,b,c" or "a: what it means"."""
    named: dict[str, str] = {}
    for text in given:
        name, described, description = text.partition(": ")
        if described and "," in name:
            raise ValueError(f"Give a class with a description its own --classes, not in {text!r:.80}.")
        named |= (
            {name.strip(): description} if described else dict.fromkeys(map(str.strip, text.split(",")), "")
        )
    return {name: description for name, description in named.items() if name}


def class_parameter(classes: list[str], named: dict[str, str]) -> dict[Any, str] | None:
    """`AutoClassifier`'s `classes`, from those of a `Target` and the descriptions of some."""
    if not named:
        return None
    labels, codes = model_labels(classes), read_answers(named, classes, [], False)[0]
    return {labels[code]: text for code, text in zip(codes, named.values(), strict=True)}


def read_target(
    records: Records, name: str, unlabeled: list[str] | None, named: Sequence[str] = ()
) -> Target:
    """`unlabeled` lists the markers besides blanks, or is None to work them out."""
    cells = label_cells(records, name)
    return read_classes(name, count_cells(cells), unlabeled, int(records.short.sum()), named).of(cells)


def count_cells(cells: Arrow) -> Counter[str]:
    return Counter(dict(zip(*(part.to_pylist() for part in cells.value_counts().flatten()), strict=True)))


def read_classes(
    name: str, counts: Counter[str], unlabeled: list[str] | None, short: int = 0, named: Sequence[str] = ()
) -> Classes:
    """From how often each stripped cell occurs. `short` of the blanks stand for rows with too few fields.

    `named` is what --classes was given."""
    notes: list[str] = []
    if unlabeled is None:
        unlabeled, notes = _infer_markers(name, counts, short)
    markers = {"", *(plain(marker.strip()) for marker in unlabeled)}
    rows, present = counts.total(), [plain(value) for value in counts]
    counts = Counter({value: count for value, count in counts.items() if plain(value) not in markers})
    for marker in sorted(markers - {"", *present}):
        if close := closest(marker, present):
            notes.append(f"No label is {marker!r}. If you meant {close!r}, pass that as --unlabeled.")
    spellings = _merge_spellings(counts, list(read_named(named)), notes)
    sizes = Counter[str]()
    for value, label in spellings.items():
        sizes[label] += counts[value]
    classes = list(sizes)
    notes += _check_single_labels(name, classes)
    if len(classes) > min(MAX_CLASSES, max(_MOST_UNREPEATED, 0.9 * counts.total())):
        raise ValueError(
            f"Column {name!r} has {len(classes):,} different values in {counts.total():,} rows, so it looks "
            f"like a measurement or an identifier. Classes repeat, and there are at most {MAX_CLASSES:,}."
        )
    if len(classes) > max(_FEW_CLASSES, rows / 2):
        notes.append(f"The values of {name!r} hardly repeat. Is it a measurement or an identifier?")
    notes += _ask_about_slips(sizes, list(read_named(named)))
    if marked := [label for label in read_named(named) if plain(label) in markers]:
        raise ValueError(f"--classes names {marked[0]!r}, which marks an unlabelled row.")
    classes = read_answers(read_named(named), classes, [], False)[1]
    classes = [label for _, label in sorted(zip(model_labels(classes), classes, strict=True))]
    codes = {label: code for code, label in enumerate(classes)}
    return Classes({value: codes[label] for value, label in spellings.items()}, classes, notes)


def _merge_spellings(counts: Counter[str], named: list[str], notes: list[str]) -> dict[str, str]:
    """The class of each value. Each merge, and each that a reader might have expected, is noted."""
    groups: dict[str, dict[str, list[str]]] = {}
    for value, _ in counts.most_common():
        groups.setdefault(_folded(value), {}).setdefault(plain(value), []).append(value)
    spellings: dict[str, str] = {}
    for folded, group in groups.items():
        sizes = {same[0]: sum(counts[value] for value in same) for same in group.values()}
        usual = max(sizes, key=lambda value: (value in named, sizes[value]))
        rare = max(sizes[usual] >= _ESTABLISHED, _RARE_SHARE * sizes[usual])
        # Beside two common spellings, as with AA, Aa and aa, a rare third is a class too.
        slips = len(groups) > 1 and sum(size > rare for size in sizes.values()) == 1
        if namings := sum(_folded(name) == folded for name in named):
            slips = namings == 1
        for same in group.values():
            spellings |= dict.fromkeys(same, usual if slips else same[0])
            for value in [value for value in same if spellings[value] != value]:
                notes.append(f"Label {value!r} was read as {spellings[value]!r} (rows: {counts[value]:,}).")
        if len(sizes) > 1 and not slips:
            notes.append(f"These labels look alike, but are separate classes: {', '.join(map(repr, sizes))}.")
    return spellings


def read_target_among(records: Records, name: str, classes: list[str], unlabeled: list[str] | None) -> Array:
    """Each label's position in `classes`, which are already known, or -1 where there is none."""
    values, positions = distinct(label_cells(records, name))
    codes, names = read_answers(values, classes, unlabeled or [], unlabeled is None)
    for value in names[len(classes) :]:
        raise ValueError(
            f"Column {name!r} holds {value!r}, but the classes are {classes}. Correct it, or pass "
            f"--unlabeled={value!r} if it means unlabelled."
        )
    return codes[positions]


def read_answers(
    values: Iterable[str], classes: list[str], markers: list[str], automatic: bool
) -> tuple[Array, list[str]]:
    """Each value's position, or -1 for no label, in a list of the known `classes` and then any new ones.

    If `automatic`, then "?" and its like are markers too, unless they are classes.
    """
    exact = {plain(label): code for code, label in enumerate(classes)}
    exact |= dict.fromkeys(["", *(plain(marker.strip()) for marker in markers)], -1)
    names, codes = list(classes), []
    for value in values:
        if plain(value) not in exact:
            alike = [code for code, label in enumerate(names) if _folded(label) == _folded(value)]
            if len(alike) != 1 and not (automatic and MARKER.fullmatch(value)):
                alike = [len(names)]
                names.append(value)
            exact[plain(value)] = alike[0] if len(alike) == 1 else -1
        codes.append(exact[plain(value)])
    return np.array(codes, dtype=int), names


def _folded(value: str) -> str:
    """Also without a closing full stop or comma."""
    return fold(value).rstrip(".,; ")


def _infer_markers(name: str, counts: Counter[str], short: int) -> tuple[list[str], list[str]]:
    if not (suspects := {value: count for value, count in counts.items() if MARKER.fullmatch(value)}):
        return [], []
    listed, blanks, rows = ", ".join(map(repr, suspects)), counts[""], counts.total()
    if markers_are_unlabeled(suspects, blanks, rows, excused=short, column=name):
        return list(suspects), [f"{listed} was read as unlabelled."]
    return [], [f"{listed} was read as a class, because blank cells mark the unlabelled rows."]


def _check_single_labels(name: str, classes: list[str]) -> list[str]:
    """Refuse cells like "card; lost", whose parts, unlike "Toys, Games", stand alone or change places."""
    parts = {label: [fold(part).strip("[]'\"") for part in _SEPARATOR.split(label)] for label in classes}
    places = defaultdict(set)
    for own in parts.values():
        for place, part in enumerate(own):
            places[part].add(place if own[1:] else -1)
    several = [label for label, own in parts.items() if sum(len(places[part]) > 1 for part in set(own)) > 1]
    if len(several) > _FEW_COMBINATIONS:
        raise ValueError(
            f"Column {name!r} has cells with several labels, such as {several[0]!r}, but a row takes one "
            "label. Give each label a column of yes and no, or, if each combination is a class, join its "
            "parts with '+'."
        )
    note = f"A row takes one label, so each of these is a class of its own: {some([*map(repr, several)])}."
    return [note] if several else []


def _ask_about_slips(sizes: Counter[str], named: list[str]) -> list[str]:
    """A class that is spelled nearly like a far commoner one, or like one that was named."""
    notes = []
    for label, size in sizes.items():
        least = _MOST_SLIPS * size if size <= _MOST_SLIPS else size / _RARE_SHARE
        others = [*named, *(other for other, count in sizes.items() if count >= least)]
        if label not in named and (meant := [other for other in others if _is_slip(label, other)]):
            notes.append(f"Is {label!r} (rows: {size}) meant as {meant[0]!r}? It is now a class of its own.")
    return notes


def _is_slip(label: str, other: str) -> bool:
    """A prefix makes another word, as in "unpaid", and so does another number or lone letter."""
    one, two = fold_name(label), fold_name(other)
    if one == two or abs(len(one) - len(two)) > 1 + len(two) // 8:
        return False
    alike = sorted(one) == sorted(two) or closest(one, [two], _ALIKE) is not None
    return alike and _SERIAL.findall(one) == _SERIAL.findall(two)
