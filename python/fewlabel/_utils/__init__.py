"""Plumbing that every package needs: the core's loader, threads, validation, limits and files."""

from fewlabel._utils._blocks import in_blocks, row_blocks, spread_positions
from fewlabel._utils._caching import Caching
from fewlabel._utils._core import CPU_LEVEL, core
from fewlabel._utils._files import check_writable, digest, is_sealed, replacing, restrict, seal
from fewlabel._utils._frames import (
    as_arrow,
    as_pandas,
    column_names,
    header_of,
    in_column_order,
    in_row_order,
    misordered,
    require_row_order,
)
from fewlabel._utils._limits import check_classes, require_memory, require_room_for_scores
from fewlabel._utils._rows import (
    RowsInMemory,
    RowSource,
    blocks_of_rows,
    no_columns,
    spread_sample,
    stack_rows,
    take_rows,
)
from fewlabel._utils._runtime import Run, count_threads, draw_seed, running, warn
from fewlabel._utils._threads import each, single_threaded_blas
from fewlabel._utils._typing import Array, Features, Seed, Sparse, Table
from fewlabel._utils._validation import (
    MAX_INDEX,
    check_choice,
    check_features,
    check_integer,
    check_real,
    check_shape,
    core_rows,
    is_auto,
    sparse_parts,
)

__all__ = [
    "CPU_LEVEL",
    "MAX_INDEX",
    "Array",
    "Caching",
    "Features",
    "RowSource",
    "RowsInMemory",
    "Run",
    "Seed",
    "Sparse",
    "Table",
    "as_arrow",
    "as_pandas",
    "blocks_of_rows",
    "check_choice",
    "check_classes",
    "check_features",
    "check_integer",
    "check_real",
    "check_shape",
    "check_writable",
    "column_names",
    "core",
    "core_rows",
    "count_threads",
    "digest",
    "draw_seed",
    "each",
    "header_of",
    "in_blocks",
    "in_column_order",
    "in_row_order",
    "is_auto",
    "is_sealed",
    "misordered",
    "no_columns",
    "replacing",
    "require_memory",
    "require_room_for_scores",
    "require_row_order",
    "restrict",
    "row_blocks",
    "running",
    "seal",
    "single_threaded_blas",
    "sparse_parts",
    "spread_positions",
    "spread_sample",
    "stack_rows",
    "take_rows",
    "warn",
]
