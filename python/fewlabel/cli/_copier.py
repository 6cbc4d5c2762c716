"""A worker's last task for `fewlabel label FOLDER`: copy a Parquet file with its results."""

import os
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fewlabel._typing import Array
from fewlabel.cli._folder_fit import Labelling
from fewlabel.cli._output import confidence_column
from fewlabel.columns._arrow import Column
from fewlabel.tables._parquet import open_parquet

_BATCH_CELLS = 2**22


@dataclass(frozen=True)
class Copier:
    labelling: Labelling
    classes: Column
    names: list[str]  # of the results
    scratch: Path

    def copy(self, source: Path, first: int) -> tuple[Path, Array, float]:
        """Write a file with its results. Returns the copy, its new labels' counts and their total confidence.

        The copy gets a name of its own, so that an attempt which died with its worker is in nobody's way.
        """
        path, counts, confidence = self.scratch / uuid4().hex, np.zeros(len(self.classes), np.int64), 0.0
        with open_parquet(source) as file, path.open("wb") as sink:
            empty = file.schema_arrow.empty_table()
            schema = self._with_results(empty, first)[0].schema
            with pq.ParquetWriter(sink, schema) as writer:
                if not file.metadata.num_rows:  # Arrow 18 cannot read a file without a row group
                    writer.write_table(schema.empty_table())
                for batch in file.iter_batches(_BATCH_CELLS // len(schema) + 1, use_threads=False):
                    table, new = self._with_results(pa.Table.from_batches([batch]), first)
                    writer.write_table(table)
                    first += len(table)
                    counts += np.bincount(new.argmax(axis=1), minlength=len(counts))
                    confidence += new.max(axis=1).sum()
            sink.flush()
            os.fsync(sink.fileno())
        return path, counts, confidence

    def _with_results(self, table: pa.Table, first: int) -> tuple[pa.Table, Array]:
        """And the probabilities of its unlabelled rows. The table starts at row `first` of the whole."""
        fit, size = self.labelling, len(table)
        rows, shares = first + np.arange(size), np.empty((size, len(self.classes)))
        own = slice(*np.searchsorted(fit.settled, [first, first + size]))
        shares[fit.settled[own] - first] = fit.shares[own]
        if len(new := np.delete(np.arange(size), fit.settled[own] - first)):
            shares[new] = fit.model.predict_proba(fit.frame_of(table.take(new) if len(new) < size else table))
        labeled = fit.labeled[slice(*np.searchsorted(fit.labeled, [first, first + size]))] - first
        codes, suspect = shares.argmax(axis=1), np.isin(rows, fit.suspects)
        ranks = pd.Index(fit.upcoming).get_indexer(rows).astype(np.int64) + 1
        results = (
            self.classes.take(codes),
            confidence_column(shares, codes),
            pa.array(suspect),
            pa.array(ranks, mask=ranks == 0),
        )
        for name, column in zip(self.names, results, strict=True):
            place = table.schema.get_field_index(name)
            table = table.append_column(name, column) if place < 0 else table.set_column(place, name, column)
        return table, np.delete(shares, labeled, axis=0)
