"""A column of any type as distinct pieces of text, so that a value reads the same however it is stored."""

from datetime import timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fewlabel._typing import Array

BLANK = ""
_BOOLEANS = {"true": "True", "TRUE": "True", "false": "False", "FALSE": "False"}
_NO_VALUE = {BLANK, "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "--", "."}


class Cells(NamedTuple):
    texts: Array  # distinct, of type object; a missing value is BLANK
    codes: Array  # each row's position in `texts`

    @classmethod
    def of(cls, column: pd.Series) -> "Cells":
        # Factorising would take False for 0, and cannot hash a list.
        if pd.api.types.infer_dtype(column).startswith(("mixed", "unknown")):
            codes, values = np.arange(len(column)), column
        else:
            codes, values = pd.factorize(column, use_na_sentinel=False)
        merged, texts = pd.factorize(np.array([spell(value) for value in values.tolist()], dtype=object))
        return cls(texts, merged[codes])

    @property
    def counts(self) -> Array:
        """How many rows hold each text."""
        return np.bincount(self.codes, minlength=len(self.texts))


def spell(value: Any) -> str:
    """One spelling for 3, 3.0 and " 3", and one for True and "TRUE"."""
    if isinstance(value, str):
        text = value.strip()
        return _BOOLEANS.get(text, text)
    if isinstance(value, bytes):
        return spell(value.decode(errors="replace"))
    if isinstance(value, list | tuple | np.ndarray):
        return ", ".join(map(spell, value))
    if isinstance(value, set | frozenset):
        return ", ".join(sorted(map(spell, value)))
    if pd.isna(value):
        return BLANK
    if isinstance(value, float | np.floating | Decimal):
        return repr(float(value) + 0.0).removesuffix(".0")
    if isinstance(value, timedelta | np.timedelta64):
        return str(pd.Timedelta(value))
    return str(value)


def says_missing(texts: Array) -> Array:
    """Which texts are ways of writing "no value" among numbers or dates."""
    return np.array([len(text) < 5 and text.lower() in _NO_VALUE for text in texts], dtype=bool)


def spread(values: Array, most: int) -> Array:
    """At most `most` of the values, drawn from all over them. A stride could fall in step with a pattern."""
    if len(values) <= most:
        return values
    return values[(np.arange(most) * 0.6180339887498949 % 1 * len(values)).astype(np.intp)]
