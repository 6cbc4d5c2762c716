"""The fit on a folder: `AutoClassifier` on a sample, or `BatchCodebook` on every row."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.pipeline import make_pipeline

from fewlabel._stats import list_label_issues, posterior_of_class
from fewlabel._utils import Array, running
from fewlabel.auto import MOST_NODES, AutoClassifier
from fewlabel.columns import ColumnEncoder, Frame
from fewlabel.distributed import (
    Extent,
    Partitions,
    each,
    finite_features,
    fit_codebook,
    for_workers,
    gather,
    read_labeled,
    total,
)
from fewlabel.prototypes import BatchCodebook
from fewlabel.tables import Records, from_arrow
from fewlabel.workflows._features import FeatureColumns, frame_of
from fewlabel.workflows._options import Options
from fewlabel.workflows._predictions import Advice, Predictions
from fewlabel.workflows.folder._files import Folder, Piece, plain_table

_SAMPLE_BYTES = 256_000_000
_ENCODER_ROWS = 20_000
_LABELS_KEPT = 100  # of each class, before any class gets more


@dataclass(frozen=True)
class FolderRows:
    """A folder's rows, and how to read their features."""

    root: Path
    rows: Partitions
    skipped: set[str]
    options: Options

    @classmethod
    def of(cls, folder: Folder, label: str, skipped: set[str], options: Options) -> "FolderRows":
        """`label` is the heading of the labels, which are read apart and may have any type in any file."""
        sizes = [piece.rows for piece in folder.pieces]
        extents = list(map(Extent, (np.cumsum(sizes) - sizes).tolist(), sizes))
        columns = {name: len(folder.kinds(name)) > 1 for name in folder.header if name != label}
        rows = Partitions(each(_read, folder.pieces, columns=columns), extents)
        return cls(folder.root, rows, skipped, options)

    def room(self, most: int) -> int:
        """How many rows of the mean size a sample may hold."""
        return min(most, len(self.rows), _SAMPLE_BYTES * len(self.rows) // total(self.rows.each(_bytes)))

    def features(self, positions: Array) -> FeatureColumns:
        try:
            sample = self.rows.take(positions)
        except pa.ArrowTypeError as error:
            raise ValueError(f"The files in {self.root} differ in a column's type. {error}") from error
        records = Records.of(from_arrow(self.root, sample))
        return FeatureColumns.to_learn(records, self.skipped, self.options)

    @property
    def reader(self) -> Callable[[pa.Table], Frame]:
        return partial(_frame, path=self.root, options=replace(self.options, jobs=1, verbose=False))


@dataclass(frozen=True)
class Labelling:
    """What a worker needs to label any row. Rows are positions in the whole table."""

    model: Any
    frame_of: Callable[[pa.Table], Frame]
    labeled: Array
    given: Array
    settled: Array  # the rows whose probabilities the fit gave, the labelled among them; rising
    probabilities: Array  # of those
    advice: Advice
    unreached: Array | None = None  # those of the settled rows, if the model marks any

    def predict(self, table: pa.Table, first: int) -> tuple[Predictions, Array]:
        """With whether each row is unreached. The table starts at row `first` of the whole."""
        given, probabilities = np.full(len(table), -1), np.empty((len(table), self.probabilities.shape[1]))
        ends = [first, first + len(table)]
        labeled, settled = (slice(*np.searchsorted(rows, ends)) for rows in (self.labeled, self.settled))
        given[self.labeled[labeled] - first] = self.given[labeled]
        probabilities[self.settled[settled] - first] = self.probabilities[settled]
        unreached = np.isin(np.arange(*ends), [] if self.unreached is None else self.unreached)
        if len(new := np.delete(np.arange(len(table)), self.settled[settled] - first)):
            rows = self.frame_of(plain_table(table).take(new))
            if self.unreached is None:
                probabilities[new] = self.model.predict_proba(rows)
            else:
                probabilities[new], unreached[new] = self.model.predict_proba(rows, return_unreached=True)
        return Predictions.of(given, probabilities), unreached


Fitted: TypeAlias = tuple[Any, FeatureColumns, Labelling]  # the model, and how its columns were read


def fit_sample(learner: AutoClassifier, source: FolderRows, y: Any, count: int) -> Fitted:
    """The labelling names `count` rows to label next."""
    size, rng = len(source.rows), np.random.default_rng(learner.random_state)
    labeled, labels = read_labeled(y, learner.unlabeled, size, learner.classes or ())
    settled = choose_sample(labeled, labels.codes, size, source.room(MOST_NODES), rng)
    features, inside = source.features(settled), np.isin(labeled, settled)
    targets = np.full(len(settled), None)
    targets[np.searchsorted(settled, labeled[inside])] = labels.classes[labels.codes[inside]]
    learner.fit(features.frame, targets)
    upcoming, probabilities = settled[learner.suggest(count)], learner.label_distributions_

    unreached, light = settled[learner.unreached_], copy(learner)
    del light.embedding_, light.label_distributions_, light.transduction_
    light = for_workers(light)
    if len(others := labeled[~inside]):
        parts = source.rows.through(source.reader, light.predict_proba).read(source.rows.split(others))
        # A sample without wrong labels does not show that there are none.
        noise = max(learner.noise_rate_, 1 / (inside.sum() + 2))
        judged = posterior_of_class(np.vstack(gather(parts)), labels.codes[~inside], noise)
        settled, order = np.unique(np.r_[settled, others], return_index=True)
        probabilities = np.vstack([probabilities, judged])[order]
    own = probabilities[np.searchsorted(settled, labeled)]
    advice = Advice(list_label_issues(labeled, labels.codes, own, labels.classes)["row"].to_numpy(), upcoming)
    labelling = Labelling(
        light, source.reader, labeled, labels.codes, settled, probabilities, advice, unreached
    )
    return learner, features, labelling


def fit_every_row(learner: BatchCodebook, source: FolderRows, y: Any, count: int) -> Fitted:
    """As `fit_sample`. Here a sample settles only the encoding and the anchors."""
    rng = np.random.default_rng(learner.random_state)
    room = max(source.room(_ENCODER_ROWS), 1)
    features = source.features(np.sort(rng.choice(len(source.rows), room, replace=False)))
    encoder = ColumnEncoder(source.options.encoder)
    first_row = encoder.fit_transform(features.frame)[:1]
    encoded = source.rows.through(source.reader, encoder.transform, finite_features)
    learner.set_params(scaling="none")  # the encoder scales
    with running(learner.n_jobs, learner.verbose) as progress:
        fit_codebook(learner, encoded, first_row, progress, y)
    model, (labeled, labels) = make_pipeline(encoder, learner), read_labeled(y, None, len(source.rows))
    advice = Advice(learner.label_issues()["row"].to_numpy(), learner.suggest(count))
    found = labeled, labels.codes, learner.labeled_rows_, learner.labeled_distributions_
    return model, features, Labelling(for_workers(model), source.reader, *found, advice)


def choose_sample(labeled: Array, given: Array, size: int, room: int, rng: np.random.Generator) -> Array:
    """`room` of `size` rows, rising. Labels take up to half, or what the others leave; no class is lost."""
    unknown = size - len(labeled)
    order = rng.permutation(len(labeled))
    places = pd.Series(order).groupby(given[order]).cumcount().to_numpy()
    order = order[np.argsort(np.minimum(places, _LABELS_KEPT), kind="stable")]
    kept = labeled[order[: max(room // 2, room - unknown, np.count_nonzero(places == 0))]]
    ranks = rng.choice(unknown, max(room - len(kept), 0), replace=False)
    # The unlabelled row of rank r comes after every label that has at most r unlabelled rows before it.
    others = ranks + np.searchsorted(labeled - np.arange(len(labeled)), ranks, side="right")
    return np.sort(np.r_[kept, others])


# ---- On the workers


def _read(piece: Piece, columns: dict[str, bool]) -> pa.Table:
    """`columns` says whether the files differ in each one's type, so that a dictionary must be decoded.

    A column without a value loses its type, which its writer had to guess.
    """
    table, read = piece.read(list(columns)), {}
    for name, column in zip(columns, table.columns, strict=True):
        column = _decoded(column) if columns[name] else column
        read[name] = pa.nulls(len(table)) if column.null_count == len(table) else column
    return pa.table(read)


def _decoded(column: Any) -> Any:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _bytes(table: pa.Table) -> int:
    """Once read as features: a number takes 8 bytes, and a category is spelled out."""
    return sum(max(_decoded(column).nbytes, 8 * len(table)) for column in table.columns)


def _frame(table: pa.Table, path: Path, options: Options) -> Frame:
    return frame_of(Records.of(from_arrow(path, table)), options)
