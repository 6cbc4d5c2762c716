"""Parquet files, whose columns keep their types."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fewlabel.columns import MIXED, TEXT, Arrow, as_text, readable, to_numpy
from fewlabel.tables._names import unique_names
from fewlabel.tables._table import MAX_BYTES, MAX_CELLS, Table, check_size

_BATCH_ROWS = 2**20
_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_SPARK_TYPES = {"bool": "boolean", "int32": "integer", "int64": "long", "double": "double"}
_SPARK_TYPES |= {"string": "string", "large_string": "string"}


@contextmanager
def open_parquet(path: Path, unit: str = "us", **options: Any) -> Iterator[Any]:
    """`unit` is that of INT96 timestamps. In nanoseconds, Spark's far dates for "never" would wrap around."""
    options |= {"coerce_int96_timestamp_unit": unit, "page_checksum_verification": True}
    with path.open("rb") as source:
        try:
            yield pq.ParquetFile(source, **options)
        except (pa.ArrowException, OSError) as error:
            if getattr(error, "errno", None) or isinstance(error, MemoryError):  # not the file's fault
                raise
            raise ValueError(f"{path} cannot be read as Parquet: {error}") from error


def check_groups(path: Path, groups: Sequence[int]) -> None:
    """Refuse row groups that together unpack past a limit, without unpacking them."""
    with open_parquet(path) as file:
        about, leaves = file.metadata, list(file.schema)
    check_size(path, sum(about.row_group(group).num_rows for group in groups), len(file.schema_arrow))
    chunks = [(g, i, about.row_group(g).column(i)) for g in groups for i in range(len(leaves))]
    if sum(chunk.num_values for *_, chunk in chunks) > MAX_CELLS:
        raise ValueError(f"{path} holds over {MAX_CELLS:,} values, the limit. Each item of a list is one.")
    texts = [(g, i, chunk) for g, i, chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]
    size = sum(chunk.total_uncompressed_size for *_, chunk in texts)
    size += sum(max(leaves[i].length, 0) * chunk.num_values for _, i, chunk in chunks)
    # The metadata counts a repeated string or prefix once. Such strings are measured, and not kept.
    for group, leaf, chunk in texts:
        dense = "DELTA_BYTE_ARRAY" in chunk.encodings or leaves[leaf].logical_type.type == "JSON"
        if size <= MAX_BYTES and (dense or chunk.has_dictionary_page):
            size -= chunk.total_uncompressed_size
            with open_parquet(path, metadata=about, read_dictionary=None if dense else [leaf]) as file:
                for values in _leaf_values(file, [group], leaf, 64 if dense else _BATCH_ROWS):
                    lengths = [values.nbytes]
                    if pa.types.is_dictionary(values.type):
                        lengths = pc.binary_length(values.dictionary).take(values.indices)
                    if (size := size + pc.sum(lengths, min_count=0).as_py()) > MAX_BYTES:
                        break
    if size > MAX_BYTES:
        raise ValueError(f"{path} unpacks to over {MAX_BYTES // 10**9} GB of text or bytes, the limit.")


def _leaf_values(file: Any, groups: Iterable[int], leaf: int, rows: int = _BATCH_ROWS) -> Iterator[Arrow]:
    for batch in file.reader.iter_batches(rows, list(groups), [leaf], use_threads=False):
        values = batch[0]
        while pa.types.is_nested((values := getattr(values, "storage", values)).type):
            values = values.field(0) if pa.types.is_struct(values.type) else values.values
        yield values


def read_batches(
    file: Any, groups: Sequence[int], rows: int = _BATCH_ROWS, columns: list[str] | None = None
) -> Iterator[pa.Table]:
    """Each row group has its own dictionaries, which together may not fit the type of their indices."""
    apart = any("dictionary<" in str(kind) for kind in file.schema_arrow.types)
    if not file.metadata.num_rows:  # Arrow 18 cannot read a file without a row group
        yield pa.Table.from_batches([], file.schema_arrow)
        return
    for run in [[group] for group in groups] if apart else [groups]:
        for batch in file.iter_batches(rows, run, columns, use_threads=False):
            yield pa.Table.from_batches([batch])


def read_exactly(path: Path, rows: int = _BATCH_ROWS) -> tuple[Iterator[pa.Table], bool]:
    """A file's batches, and whether to write their timestamps as INT96, which Arrow does for all or none."""
    with open_parquet(path) as file, open_parquet(path, "ns") as fine:
        groups, wrapped, earliest = range(file.num_row_groups), set(), 0
        old = [leaf for leaf, column in enumerate(file.schema) if column.physical_type == "INT96"]
        int96 = bool(old) and all(column.logical_type.type != "TIMESTAMP" for column in file.schema)
        for leaf in old if file.metadata.num_rows else []:
            for pair in zip(_leaf_values(file, groups, leaf), _leaf_values(fine, groups, leaf), strict=True):
                micros, nanos = (to_numpy(one.cast(pa.int64()).fill_null(0)) for one in pair)
                earliest = micros[micros % 86_400_000_000 > 0].min(initial=earliest)
                if not np.array_equal(micros, nanos // 1000):
                    wrapped.add(file.reader.column_paths[leaf][0])

    def batches() -> Iterator[pa.Table]:
        with open_parquet(path) as file, open_parquet(path, "ns") as fine:
            coarse = read_batches(file, groups, rows)
            for batch in read_batches(fine, groups, rows):
                other = next(coarse) if wrapped else batch
                for place in [i for i, name in enumerate(batch.column_names) if name in wrapped]:
                    batch = batch.set_column(place, other.field(place), other[place])
                yield batch

    return batches(), int96 and _survives_int96(int(earliest))


def _survives_int96(micros: int) -> bool:
    """Arrow 18 writes a negative time of day before 1970."""
    table, sink = pa.table({"time": pa.array([micros], pa.timestamp("us"))}), io.BytesIO()
    pq.write_table(table, sink, use_deprecated_int96_timestamps=True)
    return pq.ParquetFile(sink, coerce_int96_timestamp_unit="us").read().equals(table)


def read_parquet(path: Path) -> Table:
    with open_parquet(path) as file:
        check_groups(path, range(file.num_row_groups))
    batches, int96 = read_exactly(path)
    return replace(from_arrow(path, pa.concat_tables(batches)), int96=int96)


def from_arrow(path: Path, content: pa.Table) -> Table:
    columns = list(map(readable, content.columns))
    return Table(path, content.column_names, columns, np.arange(1, len(content) + 1), stored=content)


def with_columns(content: pa.Table, columns: dict[str, Arrow]) -> pa.Table:
    """Appended, or in the place of those with their names. pandas and Spark believe their own metadata over
    the file's schema, so that must follow."""
    names, metadata = unique_names(content.column_names), content.schema.metadata or {}
    for name, column in columns.items():
        put = partial(content.set_column, names.index(name)) if name in names else content.append_column
        content = put(name, column)
    if b"pandas" in metadata:
        about = json.loads(metadata[b"pandas"])
        about["columns"] = [c for c in about["columns"] if c.get("field_name", c["name"]) not in columns]
        if [level["pandas_type"] for level in about.get("column_indexes", [])] != ["unicode"]:
            about["column_indexes"] = []  # the new names are neither numbers nor tuples
        metadata[b"pandas"] = json.dumps(about)
    about = json.loads(metadata.pop(_SPARK_SCHEMA, "null"))
    if about and all(str(column.type) in _SPARK_TYPES for column in columns.values()):
        fields = {field["name"]: field for field in about["fields"]}
        for name, column in columns.items():
            kind = _SPARK_TYPES[str(column.type)]
            fields[name] = {"name": name, "type": kind, "nullable": True, "metadata": {}}
        metadata[_SPARK_SCHEMA] = json.dumps(about | {"fields": list(fields.values())})
    metadata = {key: value for key, value in metadata.items() if not key.endswith(b"avro.schema")}
    return content.replace_schema_metadata(metadata or None)


def write_batches(tables: Iterable[pa.Table], path: Path, int96: bool) -> None:
    """Each batch becomes a row group, and so keeps its own dictionaries."""
    with path.open("wb") as file, ExitStack() as stack:
        options, writer = {"use_deprecated_int96_timestamps": int96, "write_page_checksum": True}, None
        for table in tables:
            writer = writer or stack.enter_context(pq.ParquetWriter(file, table.schema, **options))
            for batch in table.to_batches() or [table]:
                writer.write(batch)


def write_parquet(table: Table, path: Path) -> None:
    places = range(len(table.names)) if table.stored is None else table.results
    columns = {table.names[place]: _with_nulls(table.columns[place]) for place in places}
    content = pa.table(columns) if table.stored is None else with_columns(table.stored, columns)
    write_batches([content], path, table.int96)


def _with_nulls(column: Arrow) -> Arrow:
    if column.type not in (TEXT, MIXED):
        return column
    return pc.if_else(pc.equal(cells := as_text(column), ""), None, cells)
