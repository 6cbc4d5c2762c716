"""Texts as counts of their words."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from fewlabel._utils import Array, Sparse
from fewlabel.columns._arrow import TEXT, to_numpy

# These scripts put no space between words, so there each character counts as one.
_THAI_JAPANESE_CHINESE = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
UNSPACED = _THAI_JAPANESE_CHINESE + "\u0e80-\u109f\u1780-\u17ff"  # with Lao, Tibetan, Burmese and Khmer
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0dff"  # parts of words that \w leaves out
_SIGNS = "!?%$\u00a3\u00a5\u20ac\u20b9\u2600-\u27bf\U0001f300-\U0001faff"  # with currencies and emoji
_WORD, _FIRST_WORD = (
    re.compile(rf"[^\W_{scripts}](?:[^\W_{scripts}]|[{_MARKS}])*|[{scripts}{_SIGNS}\n]")
    for scripts in (UNSPACED, _THAI_JAPANESE_CHINESE)
)
_DIGITS = re.compile(r"\d+|\n")


def count_words(texts: Array, folded: bool = True) -> tuple[Sparse, Array]:
    """Texts by words, and the words. Unless `folded`, as version 1 of the model format found them.

    No word spans a space, so each different stretch between spaces is read only once.
    """
    split = pc.ascii_split_whitespace(pa.array(texts, TEXT))
    stretches = split.values.dictionary_encode()
    lines = "\n".join([*to_numpy(stretches.dictionary), ""])
    lines = unicodedata.normalize("NFKC", lines) if folded else lines
    # A number rarely recurs, but its length tells a year from a telephone, so that is a word too.
    lengths = [each if each == "\n" else f"{len(each)}digits" for each in _DIGITS.findall(lines)]
    found = np.array([*(_WORD if folded else _FIRST_WORD).findall(lines.casefold()), *lengths], object)
    is_word, count = found != "\n", len(stretches.dictionary)
    codes, words = pd.factorize(found[is_word])
    owners = np.cumsum(~is_word)[is_word] % max(count, 1)
    by_stretch = sp.csr_array((np.ones(len(codes), np.float32), (owners, codes)), shape=(count, len(words)))
    parts = np.ones(len(stretches), np.float32), to_numpy(stretches.indices), to_numpy(split.offsets)
    return sp.csr_array(parts, shape=(len(texts), count)) @ by_stretch, words
