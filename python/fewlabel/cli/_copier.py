"""A worker's last task for `fewlabel label FOLDER`: copy a Parquet file with its results."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa

from fewlabel._utils import Array
from fewlabel.cli._folder import plain_table
from fewlabel.cli._folder_fit import Labelling
from fewlabel.columns import Arrow
from fewlabel.tables import open_parquet, read_exactly, with_columns, write_batches
from fewlabel.workflows import confidence_column

_BATCH_CELLS = 2**22


@dataclass(frozen=True)
class Copier:
    labelling: Labelling
    classes: Arrow
    names: list[str]  # of the results
    scratch: Path

    def copy(self, source: Path, first: int) -> tuple[Path, Array, float]:
        """Write a file with its results. Returns the copy, its new labels' counts and their total confidence.

        The copy gets a name of its own, so that an attempt which died with its worker is in nobody's way.
        """
        path, counts, confidence = self.scratch / uuid4().hex, np.zeros(len(self.classes), np.int64), 0.0
        with open_parquet(source) as file:
            rows = _BATCH_CELLS // (file.metadata.num_columns + len(self.names)) + 1
        batches, int96 = read_exactly(source, rows)

        def labelled(first: int) -> Iterator[pa.Table]:
            nonlocal counts, confidence
            for batch in batches:
                path.stat()  # fails once the command has stopped, and removed its scratch folder
                table, new = self._with_results(batch, first)
                first += len(table)
                counts += np.bincount(new.argmax(axis=1), minlength=len(counts))
                confidence += new.max(axis=1).sum()
                yield table

        write_batches(labelled(first), path, int96)
        with path.open("r+b") as written:
            os.fsync(written.fileno())
        return path, counts, confidence

    def _with_results(self, table: pa.Table, first: int) -> tuple[pa.Table, Array]:
        """And the probabilities of its unlabelled rows. The table starts at row `first` of the whole."""
        fit, size = self.labelling, len(table)
        rows, shares = first + np.arange(size), np.empty((size, len(self.classes)))
        own = slice(*np.searchsorted(fit.settled, [first, first + size]))
        shares[fit.settled[own] - first] = fit.shares[own]
        if len(new := np.delete(np.arange(size), fit.settled[own] - first)):
            shares[new] = fit.model.predict_proba(fit.frame_of(plain_table(table).take(new)))
        labeled = fit.labeled[slice(*np.searchsorted(fit.labeled, [first, first + size]))] - first
        codes, suspect = shares.argmax(axis=1), np.isin(rows, fit.suspects)
        ranks = pd.Index(fit.upcoming).get_indexer(rows).astype(np.int64) + 1
        results = (
            self.classes.take(codes),
            confidence_column(shares, codes),
            pa.array(suspect),
            pa.array(ranks, mask=ranks == 0),
        )
        table = with_columns(table, dict(zip(self.names, results, strict=True)))
        return table, np.delete(shares, labeled, axis=0)
