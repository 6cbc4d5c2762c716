"""A worker's last task: copy a Parquet file with its results."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa

from fewlabel.columns import Arrow
from fewlabel.tables import open_parquet, read_exactly, with_columns, write_batches
from fewlabel.workflows.folder._fit import Labelling

_BATCH_CELLS = 2**22


@dataclass(frozen=True)
class Copier:
    labelling: Labelling
    classes: list[str]
    cells: Arrow  # the same, as they are written
    names: list[str]  # of the results
    scratch: Path

    def copy(self, source: Path, first: int) -> tuple[Path, pd.DataFrame, int]:
        """Write a file with its results, from row `first` of the whole. Gives the copy, its totals and its
        number of unreached rows.

        The copy gets a name of its own, so that an attempt which died with its worker is in nobody's way.
        """
        path, totals, marked = self.scratch / uuid4().hex, [], []
        with open_parquet(source) as file:
            rows = _BATCH_CELLS // (file.metadata.num_columns + len(self.names)) + 1
        batches, int96 = read_exactly(source, rows)

        def labelled(first: int) -> Iterator[pa.Table]:
            for batch in batches:
                path.stat()  # fails once the command has stopped, and removed its scratch folder
                predictions, unreached = self.labelling.predict(batch, first)
                advice = self.labelling.advice.columns(first + np.arange(len(batch)))
                first += len(batch)
                totals.append(predictions.totals(self.classes))
                marked.append(int(unreached.sum()))
                results = zip(
                    self.names, [*predictions.columns(self.cells), *advice, pa.array(unreached)], strict=True
                )
                yield with_columns(batch, dict(results))

        write_batches(labelled(first), path, int96)
        with path.open("r+b") as written:
            os.fsync(written.fileno())
        return path, sum(totals), sum(marked)
