"""All that a fit learns without a label, and so can reuse when the labels change."""

from fewlabel.auto.features._dataset import Dataset, distinct_rows, evaluate_in_batches, read_blocks
from fewlabel.auto.features._representation import Representation, neighbor_graph

__all__ = [
    "Dataset",
    "Representation",
    "distinct_rows",
    "evaluate_in_batches",
    "neighbor_graph",
    "read_blocks",
]
