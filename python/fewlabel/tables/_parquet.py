"""Parquet files, whose columns keep their types."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fewlabel.columns._arrow import MIXED, TEXT, Column, as_text, matching, to_numpy
from fewlabel.tables._numbers import without_loss
from fewlabel.tables._table import Table, check_size


@contextmanager
def open_parquet(path: Path, unit: str = "us") -> Iterator[Any]:
    """`unit` is that of INT96 timestamps. In nanoseconds, the far dates that Spark writes for "never" would
    wrap around."""
    with path.open("rb") as source:
        try:
            yield pq.ParquetFile(source, coerce_int96_timestamp_unit=unit)
        except (pa.ArrowException, OSError) as error:
            if getattr(error, "errno", None):  # the system's, such as a full disk
                raise
            raise ValueError(f"{path} cannot be read as Parquet: {error}") from error


def read_parquet(path: Path) -> Table:
    with open_parquet(path) as file:
        check_size(path, file.metadata.num_rows, file.metadata.num_columns)
        content = file.read()
        if any(column.physical_type == "INT96" for column in file.schema):
            content = _with_nanoseconds(path, content)
        return from_arrow(path, content)


def _with_nanoseconds(path: Path, content: pa.Table) -> pa.Table:
    """With each column of timestamps at its full precision, unless that would wrap around."""
    with open_parquet(path, "ns") as file:
        fine = file.read()
    for place, field in enumerate(content.schema):
        if pa.types.is_timestamp(field.type) and field != fine.field(place):
            micros, nanos = (to_numpy(one[place].cast(pa.int64()).fill_null(0)) for one in (content, fine))
            if np.array_equal(micros, nanos // 1000):
                content = content.set_column(place, fine.field(place), fine[place])
    return content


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
