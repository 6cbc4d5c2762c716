"""All that a fit learns without a label, and so can reuse when the labels change."""

from fewlabel.auto.features._dataset import (
    Blocks,
    Dataset,
    as_frame,
    dense,
    distinct_rows,
    evaluate_in_batches,
    read_blocks,
)
from fewlabel.auto.features._representation import Representation, index_of, neighbor_graph
from fewlabel.auto.features._views import column_sources

__all__ = [
    "Blocks",
    "Dataset",
    "Representation",
    "as_frame",
    "column_sources",
    "dense",
    "distinct_rows",
    "evaluate_in_batches",
    "index_of",
    "neighbor_graph",
    "read_blocks",
]
