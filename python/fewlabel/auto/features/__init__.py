"""All that a fit learns without a label, and so can reuse when the labels change."""

from fewlabel.auto.features._dataset import (
    Blocks,
    Dataset,
    as_frame,
    batch_rows,
    dense,
    distinct_rows,
    evaluate_in_batches,
    joined,
    read_blocks,
)
from fewlabel.auto.features._linking import index_of, neighbor_graph
from fewlabel.auto.features._representation import Representation, compact
from fewlabel.auto.features._views import column_sources

__all__ = [
    "Blocks",
    "Dataset",
    "Representation",
    "as_frame",
    "batch_rows",
    "column_sources",
    "compact",
    "dense",
    "distinct_rows",
    "evaluate_in_batches",
    "index_of",
    "joined",
    "neighbor_graph",
    "read_blocks",
]
