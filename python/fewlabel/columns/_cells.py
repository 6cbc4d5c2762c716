"""One column's cells, in one form however they were stored."""

import re
import unicodedata
from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._utils import Array, spread_positions
from fewlabel.columns._arrow import MIXED, TEXT, Arrow, among, is_number, mixed, readable, stripped, to_numpy
from fewlabel.columns._lists import Lists

T = TypeVar("T")

BLANK = ""
TAGS = pa.large_list(TEXT)  # any list of strings, once it is `readable`
# What people and programs write for a missing value, and spreadsheets for a failed formula.
_NO_VALUE = r"? - -- – — . na n/a #n/a <na> nan nat null none \n #div/0! #name? #null! #num! #ref! #value!"  # noqa: RUF001
MISSING = sorted(
    {BLANK, "NaN", "NaT", *(case(w) for w in _NO_VALUE.split() for case in (str, str.upper, str.title))}
)
_NEEDLESS = re.compile(r"^'(?=[-+=@])|(?<=\d)[.,](?:00?|0{4,})$")
_SAMPLE = 300


class Cells:
    """A pandas series or an Arrow array. Each view of it is worked out once, when first asked for."""

    def __init__(self, name: str | int, stored: Any) -> None:
        self.name, self.stored = name, stored
        self.mark: str | None = None  # the decimal mark, once these were read as numbers
        self.assumed = False  # whether nothing showed that mark, though it mattered
        self.unreadable = np.empty(0, np.intp)  # the rows that had something else for a quantity
        self.expected = ""  # what those should have held
        self.unseen = np.empty(0, np.intp)  # the rows whose category has no flag
        self.faults: dict[str, str] = {}  # why a picture could not be read, by its cell
        self.remark = ""  # why they were not read as the kind that they seem to be
        self.embedded: dict[Any, Any] = {}  # what each encoder made of them
        self._memory: dict[Any, Any] = {}

    def __len__(self) -> int:
        return len(self.stored)

    def once(self, work: Callable[..., T], *arguments: Any) -> T:
        """work(self, *arguments), remembered."""
        if (key := (work, *arguments)) not in self._memory:
            self._memory[key] = work(self, *arguments)
        return self._memory[key]

    @cached_property
    def arrow(self) -> Arrow:
        return readable(_from_pandas(self.stored) if isinstance(self.stored, pd.Series) else self.stored)

    @cached_property
    def typed(self) -> tuple[str, Array] | None:
        """The quantity that the type declares, and its values or NaN. Times are seconds, in UTC from 1970."""
        dtype = getattr(self.stored, "dtype", None)
        if isinstance(dtype, np.dtype) and dtype.kind == "c":
            raise ValueError(f"Column {self.name!r} holds complex numbers. Give each part its own column.")
        if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
            return "number", self.stored.to_numpy(dtype if dtype == np.float32 else np.float64)
        column, kind = self.arrow, self.arrow.type
        if is_number(column):
            exact = column.cast(TEXT) if pa.types.is_decimal(kind) else column
            return "number", to_numpy(exact.cast(kind if kind == pa.float32() else pa.float64(), safe=False))
        if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
            return "date", (to_numpy(column) - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return ("duration", to_numpy(column) / np.timedelta64(1, "s")) if pa.types.is_duration(kind) else None

    @property
    def are_coded_numbers(self) -> bool:
        """Whether they are categories whose values are stored as numbers, and so are spelled with a point."""
        if isinstance(dtype := getattr(self.stored, "dtype", None), pd.CategoricalDtype):
            return bool(pd.api.types.is_any_real_numeric_dtype(dtype.categories))
        return pa.types.is_dictionary(self.arrow.type) and is_number(self.arrow.dictionary)

    @cached_property
    def lists(self) -> Lists | None:
        """If the cells are lists of numbers."""
        has_objects = isinstance(self.stored, pd.Series) and self.stored.dtype == object
        if has_objects and (found := Lists.of_objects(self.stored, MISSING)) is not None:
            return found
        return None if self.typed else Lists.of_arrow(self.arrow, MISSING)

    @cached_property
    def text(self) -> Arrow:
        """Each cell without the spaces around it. A list of tags is its items with commas between."""
        is_tags = self.arrow.type == TAGS
        return stripped(pc.binary_join(self.arrow, pa.scalar(", ", TEXT)) if is_tags else self.arrow)

    @cached_property
    def filled(self) -> Array:
        """Whether each cell holds anything."""
        if self.lists is not None:
            return self.lists.filled
        return ~np.isnan(self.typed[1]) if self.typed else ~among(self.text, MISSING)

    @cached_property
    def written(self) -> Arrow:
        """`text`, without the cells that are stored as numbers."""
        if self.arrow.type != MIXED:
            return self.text
        is_stored = pc.struct_field(self.arrow, "cell_number").is_valid()
        return pc.if_else(is_stored, pa.scalar("", TEXT), self.text)

    @cached_property
    def sample(self) -> tuple[Arrow, Array]:
        """The distinct texts among some cells that have a value, and how often each occurs there."""
        few = spread(self.text, _SAMPLE)
        few = few.filter(~among(few, MISSING))
        if len(few) < _SAMPLE / 5 < len(self) / 5:
            few = spread(self.text.filter(~among(self.text, MISSING)), _SAMPLE)
        texts, counts = few.value_counts().flatten()
        return texts, to_numpy(counts)

    @cached_property
    def distinct(self) -> tuple[Array, Array]:
        """The different texts, and each row's position among them."""
        encoded = self.text.dictionary_encode()
        return to_numpy(encoded.dictionary), to_numpy(encoded.indices)

    @cached_property
    def counts(self) -> Array:
        """How many rows hold each of the distinct texts."""
        return np.bincount(self.distinct[1])


def _from_pandas(column: pd.Series) -> Arrow:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    elif isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.array.codes
        values = stripped(readable(_from_pandas(pd.Series(column.array.categories))))
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), values)
    plain = column.dtype.kind != "O" or isinstance(column.dtype, pd.StringDtype | pd.ArrowDtype)
    if plain and column.dtype.kind != "S":
        return pa.array(column)
    # Factorising would take False for 0, and cannot hash a list.
    if pd.api.types.infer_dtype(column).startswith(("mixed", "unknown")):
        codes, values = np.arange(len(column)), column.tolist()
    else:
        codes, values = pd.factorize(column, use_na_sentinel=False)
    texts = pa.array([_spell(value).encode(errors="replace") for value in values], TEXT)
    numbers = [float(value) if isinstance(value, float | np.floating | Decimal) else None for value in values]
    has_numbers = any(number is not None and number == number for number in numbers)
    return (mixed(texts, numbers) if has_numbers else texts).take(codes)


def _spell(value: Any) -> str:
    if isinstance(value, str | bytes):
        return value if isinstance(value, str) else value.decode(errors="replace")
    if isinstance(value, list | tuple | np.ndarray):
        return ", ".join(_spell(item).strip() for item in value)
    if isinstance(value, set | frozenset):
        return ", ".join(sorted(map(_spell, value)))
    if pd.isna(value):
        return BLANK
    if isinstance(value, float | np.floating | Decimal):
        return repr(float(value) + 0.0).removesuffix(".0")
    return str(pd.Timedelta(value) if isinstance(value, timedelta | np.timedelta64) else value)


def plain(text: str) -> str:
    """Without what programs vary unasked: how accents are encoded, no-break spaces, TRUE, ".0" after a whole
    number, and the apostrophe that keeps text from running as a formula."""
    text = unicodedata.normalize("NFC", text).replace("\u00a0", " ")
    if (bare := _NEEDLESS.sub("", text)).lstrip("-").isdecimal() or text.startswith("'"):
        return bare
    return text.capitalize() if text.lower() in ("true", "false") else text


def fold(text: str) -> str:
    """Also without what typists vary: letter case and width, and spacing."""
    return " ".join(plain(unicodedata.normalize("NFKC", text)).casefold().split())


def spread(values: Any, most: int) -> Any:
    """At most `most` of the values, drawn from all over them."""
    return values if len(values) <= most else values.take(spread_positions(len(values), most))
