"""What the page says, as plain values. Every list here has a fixed limit, whatever the table's size."""

from collections.abc import Iterator
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fewlabel._stats import nearest_rows
from fewlabel._utils import Array
from fewlabel.report import _map
from fewlabel.report._text import counted, name, percent

MAX_SUSPECTS, MAX_NEXT, NEIGHBORS = 12, 20, 3
COLOURS, SHAPES, MAX_MARKED = 10, 5, 35  # each marked class has a pair of its own
_THRESHOLDS = (0.95, 0.85, 0.7)
_FEW_LABELS = 3
_BORDERLINE, _MOST_BORDERLINE = 0.2, 5  # labels that are not suspect, but at least this likely to be wrong
_MOST_COLUMNS, _MOST_TYPICAL = 10, 12  # the latter are classes
_PINNED = 10  # of the rows to label next, on the map


class Class(NamedTuple):
    name: str
    colour: int | None  # None for the smallest of very many classes, which are grey
    shape: int
    given: int
    predicted: int
    confidence: float  # the mean over the predicted rows
    doubted: int


class Findings:
    def __init__(self, model: Any, given: Array, upcoming: Array) -> None:
        """`given` is each row's position in the model's classes, or -1."""
        self.model, self.given, self.known = model, given, given >= 0
        self.probabilities = model.label_distributions_
        self.predicted = self.probabilities.argmax(axis=1)
        self.confidence = self.probabilities.max(axis=1)
        self.codes = np.where(self.known, given, self.predicted)
        self.rows, self.labelled = len(given), int(self.known.sum())
        self.unlabelled = self.rows - self.labelled
        self.is_tested = len(np.unique(given[self.known])) > 1  # or else the names decided
        issues = model.label_issues()
        self.doubted = set(issues["row"].tolist())
        self.classes = self._classes()
        code_of = {label: code for code, label in enumerate(model.classes_.tolist())}
        self.suspects = [
            (int(issue.row), code_of[issue.suggested], issue.probability)
            for issue in issues.head(MAX_SUSPECTS).itertuples()
        ]
        close = np.setdiff1d(np.flatnonzero(model.label_noise_ >= _BORDERLINE), issues["row"])
        close = close[np.argsort(-model.label_noise_[close], kind="stable")]
        self.borderline: list[int] = close[:_MOST_BORDERLINE].tolist() if len(issues) <= MAX_SUSPECTS else []
        self.upcoming: list[int] = upcoming[:MAX_NEXT].tolist()
        marked = np.array([row for row, _, _ in self.suspects] + self.upcoming, dtype=np.intp)
        self.sample = _map.sample_rows(self.codes, self.known, marked)

    def _classes(self) -> dict[int, Class]:
        """By code: in the model's order, or from the largest if there are too many to take in at once."""
        size, new = len(self.model.classes_), ~self.known
        given = np.bincount(self.given[self.known], minlength=size)
        predicted = np.bincount(self.predicted[new], minlength=size)
        means = np.bincount(self.predicted[new], self.confidence[new], size) / np.maximum(predicted, 1)
        doubted = np.bincount(self.given[list(self.doubted)], minlength=size)
        order = np.argsort(-(given + predicted), kind="stable").tolist() if size > COLOURS else range(size)
        return {
            code: Class(
                name(self.model.classes_[code]),
                place % COLOURS if place < MAX_MARKED else None,
                (place + place // COLOURS) % SHAPES if place < MAX_MARKED else 0,
                int(given[code]),
                int(predicted[code]),
                means[code],
                int(doubted[code]),
            )
            for place, code in enumerate(order)
        }

    def class_table(self) -> list[Class]:
        table = [entry for entry in self.classes.values() if entry.colour is not None]
        if rest := [entry for entry in self.classes.values() if entry.colour is None]:
            given, predicted = sum(entry.given for entry in rest), sum(entry.predicted for entry in rest)
            mean = sum(entry.confidence * entry.predicted for entry in rest) / max(predicted, 1)
            title = counted(len(rest), "smaller class", "smaller classes")
            table.append(Class(title, None, 0, given, predicted, mean, sum(entry.doubted for entry in rest)))
        return table

    def map(self) -> tuple[dict[int, Array], dict[int, Array], list[tuple[int, str, Array, float]]]:
        """The sampled rows' places, those of the listed rows' markers, and the names written over them."""
        places = _map.lay_out(self.model.embedding_[self.sample])
        whole = {code: entry.name for code, entry in self.classes.items() if entry.colour is not None}
        names = {code: shorten(text, 22, placeholder="…") for code, text in whole.items()}
        if len({*names.values(), "", "…"}) < len(names) + 2:
            names = {code: name(text, 22) for code, text in whole.items()}
        pinned = [row for row, _, _ in self.suspects] + self.upcoming[:_PINNED]
        pins = _map.place_pins(places[np.searchsorted(self.sample, pinned)])
        written = list(_map.place_names(places, self.codes[self.sample], names, pins))
        return (
            dict(zip(self.sample.tolist(), places, strict=True)),
            dict(zip(pinned, pins, strict=True)),
            written,
        )

    def histogram(self) -> list[tuple[int, int]]:
        """Where each band of confidence starts, in percent, and its unlabelled rows."""
        step = 5 if len(self.classes) == 2 else 10
        bands = np.minimum((self.confidence[~self.known] * 100).astype(int) // step, 100 // step - 1)
        counts = np.bincount(bands, minlength=100 // step)
        return [
            (step * band, int(counts[band])) for band in range(100 // len(self.classes) // step, len(counts))
        ]

    def thresholds(self) -> Iterator[tuple[float, int, float]]:
        """A least confidence, the unlabelled rows that reach it, and their mean confidence."""
        confidence = self.confidence[~self.known]
        for least in _THRESHOLDS:
            kept = confidence[confidence >= least]
            yield least, len(kept), float(kept.mean()) if len(kept) else np.nan

    def curve(self) -> pd.DataFrame:
        """The mean confidence of the surest rows, by their share."""
        sums = np.cumsum(np.sort(self.confidence[~self.known])[::-1], dtype=np.float64)
        counts = np.unique(np.linspace(1, len(sums), 100).round().astype(int))
        return pd.DataFrame({"share": counts / len(sums), "estimated": sums[counts - 1] / counts})

    def neighbors(self) -> list[list[int]]:
        """For each suspect, the other labelled rows that are most like it."""
        rows = [row for row, _, _ in self.suspects]
        return nearest_rows(self.model.embedding_, rows, np.flatnonzero(self.known), NEIGHBORS)

    def importances(self) -> list[tuple[Any, float]]:
        return [pair for pair in self.model.column_importances_.items() if pair[1] >= 0.005][:_MOST_COLUMNS]

    def words(self) -> list[tuple[Class, list[Any]]]:
        words, names = self.model.class_words_, self.model.classes_.tolist()
        return [(entry, words[names[code]]) for code, entry in self.classes.items() if names[code] in words][
            :_MOST_TYPICAL
        ]

    def typical(self) -> list[tuple[Class, int]]:
        """For each of the first classes, the rows nearest to the middle of those that are surest of it."""
        found = []
        for code, entry in list(self.classes.items())[:_MOST_TYPICAL]:
            rows = np.flatnonzero((self.predicted == code) & (self.codes == code) & ~self.model.unreached_)
            if len(rows := rows[np.argsort(-self.confidence[rows], kind="stable")[: (len(rows) + 1) // 2]]):
                points, firsts = np.unique(
                    self.model.embedding_[rows[:: len(rows) // 2000 + 1]], axis=0, return_index=True
                )
                nearest = np.argsort(np.sum((points - points.mean(axis=0)) ** 2, axis=1), kind="stable")
                count = 2 if len(self.classes) <= _MOST_TYPICAL // 2 else 1
                found += [
                    (entry, int(row)) for row in rows[:: len(rows) // 2000 + 1][firsts[nearest[:count]]]
                ]
        return found

    def guesses(self, row: int) -> list[tuple[Class, float]]:
        likeliest = np.argsort(-self.probabilities[row], kind="stable")[:2]
        return [(self.classes[code], self.probabilities[row, code]) for code in likeliest]

    def cautions(self) -> Iterator[str]:
        """What would make the headline figure mislead."""
        yield from self.model.cautions_
        if not self.unlabelled:
            return
        largest = max(self.classes.values(), key=lambda entry: entry.predicted)
        if (share := largest.predicted / self.unlabelled) >= 0.85:
            yield (
                f"{percent(share)} of the predictions are “{largest.name}”. When one class is this common, "
                "accuracy can be high although the rarer ones are often missed."
            )
        if thin := [f"“{entry.name}”" for entry in self.classes.values() if entry.given < _FEW_LABELS]:
            which = ", ".join(thin[:4]) + (f" and {len(thin) - 4:,} more" if thin[4:] else "")
            yield f"Fewer than {_FEW_LABELS} labels were given for {which}, so the estimates are rough."

    def readings(self) -> list[tuple[str, list[str]]]:
        """Each way in which columns were read, and their names. Those set aside come first."""
        groups = by_reading(self.model.columns_ or {})
        return sorted(groups.items(), key=lambda group: not group[0].startswith("set aside"))


def by_reading(readings: dict[str, str]) -> dict[str, list[str]]:
    """The names of the columns that were read in each way."""
    groups: dict[str, list[str]] = {}
    for column, reading in readings.items():
        groups.setdefault(reading, []).append(column)
    return groups
