"""File formats: cells in, cells out. What a cell means is for `fewlabel.columns` to say.

`read_table` holds a file's cells, `Records` picks the rows with data, and `write_table` adds the results.
"""

from fewlabel.tables._csv import inert
from fewlabel.tables._formats import open_text, output_format, read_table, write_table
from fewlabel.tables._names import (
    TOP_ROWS,
    columns_like,
    find_column,
    find_heading,
    is_nameless,
    numbered,
    split_lists,
    unique_names,
)
from fewlabel.tables._parquet import (
    check_groups,
    from_arrow,
    open_parquet,
    read_batches,
    read_exactly,
    with_columns,
    write_batches,
)
from fewlabel.tables._pictures import read_picture_folder
from fewlabel.tables._records import Records
from fewlabel.tables._results import (
    CHECK,
    RESULTS,
    check_columns,
    headless_width,
    name_results,
    own_columns,
    result_columns,
)
from fewlabel.tables._stream import Row, RowReader
from fewlabel.tables._table import Reading, Table, check_size
from fewlabel.tables.workbooks import Aids, check_fits, other_cells

__all__ = [
    "CHECK",
    "RESULTS",
    "TOP_ROWS",
    "Aids",
    "Reading",
    "Records",
    "Row",
    "RowReader",
    "Table",
    "check_columns",
    "check_fits",
    "check_groups",
    "check_size",
    "columns_like",
    "find_column",
    "find_heading",
    "from_arrow",
    "headless_width",
    "inert",
    "is_nameless",
    "name_results",
    "numbered",
    "open_parquet",
    "open_text",
    "other_cells",
    "output_format",
    "own_columns",
    "read_batches",
    "read_exactly",
    "read_picture_folder",
    "read_table",
    "result_columns",
    "split_lists",
    "unique_names",
    "with_columns",
    "write_batches",
    "write_table",
]
