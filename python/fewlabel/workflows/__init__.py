"""What the commands do with a table, between its file and the model."""

from fewlabel.tables import RESULTS, headless_width, name_results, own_columns, result_columns
from fewlabel.workflows._features import Features, frame_of
from fewlabel.workflows._guard import check_paths
from fewlabel.workflows._output import (
    Output,
    class_column,
    column_readings,
    confidence_column,
    save_model,
    used_columns,
)
from fewlabel.workflows._shares import read_shares
from fewlabel.workflows._target import (
    MAX_CLASSES,
    Target,
    model_labels,
    read_classes,
    read_target,
    read_target_among,
    with_target,
)

__all__ = [
    "MAX_CLASSES",
    "RESULTS",
    "Features",
    "Output",
    "Target",
    "check_paths",
    "class_column",
    "column_readings",
    "confidence_column",
    "frame_of",
    "headless_width",
    "model_labels",
    "name_results",
    "own_columns",
    "read_classes",
    "read_shares",
    "read_target",
    "read_target_among",
    "result_columns",
    "save_model",
    "used_columns",
    "with_target",
]
