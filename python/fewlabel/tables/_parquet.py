"""Parquet files, whose columns keep their types."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fewlabel.tables._cells import MIXED, TEXT, Column, as_text, matching, to_numpy
from fewlabel.tables._numbers import without_loss
from fewlabel.tables._table import Table, check_size


def read_parquet(path: Path) -> Table:
    with path.open("rb") as source:
        try:
            file = pq.ParquetFile(source)
            check_size(path, file.metadata.num_rows, file.metadata.num_columns)
            return from_arrow(path, file.read())
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{path} cannot be read as Parquet: {error}") from error


def from_arrow(path: Path, content: pa.Table) -> Table:
    columns = [
        (column.cast(TEXT) if column.type in (pa.string(), pa.string_view()) else column).combine_chunks()
        for column in content.columns
    ]
    rows = content.num_rows
    lines, short = np.arange(1, rows + 1), np.zeros(rows, bool)
    return Table(path, content.column_names, columns, lines, short, schema=content.schema)


def write_parquet(table: Table, path: Path, marks: dict[str, str]) -> None:
    """`marks` gives the decimal mark of each column of text that was read as numbers."""
    fields, columns = [], []
    for place, (name, column) in enumerate(zip(table.names, table.columns, strict=True)):
        if table.schema is not None and place not in table.results:
            fields.append(table.schema.field(place))
            columns.append(pa.chunked_array([column]).cast(fields[-1].type))
        else:
            columns.append(_typed(column, marks.get(name)))
            fields.append(pa.field(name, columns[-1].type))
    metadata = None if table.schema is None else table.schema.metadata
    with path.open("wb") as file:
        pq.write_table(pa.table(columns, schema=pa.schema(fields, metadata)), file)


def _typed(column: Column, mark: str | None) -> Column:
    """Text as numbers, if every cell that is not empty can be one."""
    if column.type not in (TEXT, MIXED):
        return column
    cells = as_text(column)
    empty = to_numpy(pc.equal(cells, ""))
    if mark and np.array_equal(np.isnan(numbers := without_loss(cells, mark)), empty):
        whole = matching(cells, r"[-+]?\d{0,15}").all()
        return pa.array(numbers, mask=empty).cast(pa.int64() if whole else pa.float64())
    return pc.if_else(empty, None, cells)
