"""A file's label column: which cells are classes, and which say "no label"."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np

from fewlabel._typing import Array

_MARKER = re.compile(r"-1([.,]0+)?|#?n/?a|<na>|\?|nan|null", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
# A spelling that occurs once is a slip if the same word, typed a little differently, occurs this often.
_ESTABLISHED = 4
# Beyond this many values that hardly repeat, a column is not taken for classes.
_MOST_UNREPEATED = 200


@dataclass(frozen=True)
class Target:
    classes: list[str]
    codes: Array  # -1 where unlabelled
    notes: list[str]  # the decisions taken, for the summary


def read_target(name: str, cells: list[str], unlabeled: list[str] | None) -> Target:
    """`cells` are stripped. `unlabeled` lists the markers besides blanks, or is None to work them out."""
    counts = Counter(cells)
    blanks = counts.pop("", 0)
    notes: list[str] = []
    if unlabeled is None:
        unlabeled, notes = _infer_markers(name, counts, blanks)
    markers = {plain(marker.strip()) for marker in unlabeled}
    counts = Counter({value: count for value, count in counts.items() if plain(value) not in markers})

    # Most frequent first, so that each spelling meets the usual one before it.
    usual: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for value, count in counts.most_common():
        first = usual.setdefault(_folded(value), value)
        same = plain(first) == plain(value) or (count == 1 and counts[first] >= _ESTABLISHED)
        spellings[value] = first if same else value
        if first != value:
            notes.append(
                f"{value!r} was read as {first!r}." if same else f"{value!r} and {first!r} are two classes."
            )

    classes = sorted(set(spellings.values()))
    if len(classes) < 2:
        found = f"only one class, {classes[0]!r}" if classes else "no label"
        raise ValueError(f"Column {name!r} has {found}. Label at least one row of each class.")
    if len(classes) > max(_MOST_UNREPEATED, 0.9 * counts.total()):
        raise ValueError(
            f"Column {name!r} has {len(classes)} different values in {counts.total()} rows, so it looks like "
            "a measurement or an identifier, not classes."
        )
    positions = {label: code for code, label in enumerate(classes)}
    codes = {value: positions[label] for value, label in spellings.items()}
    return Target(classes, np.array([codes.get(cell, -1) for cell in cells]), notes)


def read_target_among(name: str, cells: list[str], classes: list[str], unlabeled: list[str] | None) -> Array:
    """Each stripped cell's position in `classes`, which are already known, or -1 if it holds no label."""
    exact = {plain(label): code for code, label in enumerate(classes)}
    exact |= dict.fromkeys(["", *(plain(marker.strip()) for marker in unlabeled or [])], -1)
    codes = {}
    for value in dict.fromkeys(cells):
        alike = [code for code, label in enumerate(classes) if _folded(label) == _folded(value)]
        if plain(value) in exact:
            codes[value] = exact[plain(value)]
        elif len(alike) == 1:
            codes[value] = alike[0]
        elif unlabeled is None and _MARKER.fullmatch(value):
            codes[value] = -1
        else:
            raise ValueError(
                f"Column {name!r} holds {value!r}, but the classes are {classes}. Correct it, or pass "
                f"--unlabeled={value!r} if it means unlabelled."
            )
    return np.array([codes[cell] for cell in cells], dtype=int)


def plain(value: str) -> str:
    """Without what programs vary unasked: how accents are encoded, and ".0" after a whole number."""
    whole = _WHOLE_NUMBER.fullmatch(value)
    return whole[1] if whole else unicodedata.normalize("NFC", value)


def _folded(value: str) -> str:
    """Also without what typists vary: letter case and width, spacing, and a closing full stop or comma."""
    return " ".join(unicodedata.normalize("NFKC", plain(value)).casefold().rstrip(".,;").split())


def _infer_markers(name: str, counts: Counter[str], blanks: int) -> tuple[list[str], list[str]]:
    suspects = [value for value in counts if _MARKER.fullmatch(value)]
    if not suspects:
        return [], []
    listed = ", ".join(map(repr, suspects))
    filled = sum(counts[value] for value in suspects)
    if blanks > filled:
        return [], [f"{listed} was read as a class, because blank cells mark the unlabelled rows."]
    if blanks == 0 and filled > counts.total() / 2:
        return suspects, [f"{listed} was read as unlabelled."]
    raise ValueError(
        f"Column {name!r} holds {listed} in {filled} rows and {blanks} blanks, so that could be a class or "
        f"could mean unlabelled. Pass --unlabeled={suspects[0]!r} if it means unlabelled, or --unlabeled='' "
        "if it is a class."
    )
