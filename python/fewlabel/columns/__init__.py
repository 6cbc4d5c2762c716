"""The one place where cells become typed columns, and then blocks of features.

Of these names only `ColumnEncoder` is for users; the others serve the rest of fewlabel.
"""

from fewlabel.columns._arrow import (
    MIXED,
    PADDING,
    TEXT,
    Arrow,
    among,
    as_text,
    distinct,
    is_number,
    joined,
    matching,
    mixed,
    raw_bytes,
    readable,
    some,
    stored_numbers,
    stripped,
    to_numpy,
)
from fewlabel.columns._cells import MISSING, fold, plain
from fewlabel.columns._encoder import ColumnEncoder
from fewlabel.columns._frame import Frame, Source, closest, fold_name
from fewlabel.columns._numbers import evident_mark, read_numbers, with_numbers
from fewlabel.columns._schema import Blocks, Schema
from fewlabel.columns._stream import STREAM, StreamEncoder, rows_as_frame
from fewlabel.columns.kinds import (
    KINDS,
    SET_ASIDE,
    Column,
    Number,
    Picture,
    Sentence,
    is_free_text,
    names_pictures,
    picture_paths,
    shown_mark,
)

__all__ = [
    "KINDS",
    "MISSING",
    "MIXED",
    "PADDING",
    "SET_ASIDE",
    "STREAM",
    "TEXT",
    "Arrow",
    "Blocks",
    "Column",
    "ColumnEncoder",
    "Frame",
    "Number",
    "Picture",
    "Schema",
    "Sentence",
    "Source",
    "StreamEncoder",
    "among",
    "as_text",
    "closest",
    "distinct",
    "evident_mark",
    "fold",
    "fold_name",
    "is_free_text",
    "is_number",
    "joined",
    "matching",
    "mixed",
    "names_pictures",
    "picture_paths",
    "plain",
    "raw_bytes",
    "read_numbers",
    "readable",
    "rows_as_frame",
    "shown_mark",
    "some",
    "stored_numbers",
    "stripped",
    "to_numpy",
    "with_numbers",
]
