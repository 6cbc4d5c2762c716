"""Free text as counts of words."""

import re

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer

from fewlabel._typing import Array, Sparse
from fewlabel.columns._cells import spread

MAX_WORDS = 30_000  # in one column's vocabulary
_SAMPLE_CHARACTERS = 20_000_000  # the vocabulary is chosen from about this much text
_FEW_TEXTS = 200  # among fewer, a word seen once is kept too

# Thai, Japanese and Chinese put no space between words, so there each character counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0dff"  # parts of words that \w leaves out
_SIGNS = "!?%$\u00a3\u00a5\u20ac\u20b9\u2600-\u27bf\U0001f300-\U0001faff"  # with currencies and emoji
_WORD = rf"[^\W_{_UNSPACED}](?:[^\W_{_UNSPACED}]|[{_MARKS}])*|[{_UNSPACED}{_SIGNS}]"
_BREAK = re.compile(rf"[\s,;|]+|[{_UNSPACED}]")
_DIGITS = re.compile(r"\d+")


def share_of_phrases(texts: Array) -> float:
    """The share of the texts that hold several words."""
    return float(np.mean([bool(_BREAK.search(text)) for text in spread(texts, 1000)]))


def choose_vocabulary(texts: Array) -> tuple[str, ...]:
    """The words that most of these distinct texts use, in alphabetical order; none if they share no word."""
    length = np.mean([len(text) for text in spread(texts, 1000)])
    texts = spread(texts, max(int(_SAMPLE_CHARACTERS / (length + 1)), _FEW_TEXTS))
    if not any(re.search(_WORD, text) for text in texts):
        return ()
    counter = _counter(None)
    uses = np.bincount(counter.fit_transform(texts).indices)
    if uses.max() < 2:
        return ()
    commonest = np.sort(np.argsort(-uses, kind="stable")[:MAX_WORDS])
    kept = commonest[uses[commonest] >= (2 if len(texts) >= _FEW_TEXTS else 1)]
    return tuple(counter.get_feature_names_out()[kept])


def count_words(texts: Array, vocabulary: tuple[str, ...]) -> Sparse:
    if len(texts) == 0:
        return sp.csr_array((0, len(vocabulary)), dtype=np.float32)
    return sp.csr_array(_counter(vocabulary).transform(texts))


def _counter(vocabulary: tuple[str, ...] | None) -> CountVectorizer:
    return CountVectorizer(
        preprocessor=_prepare, token_pattern=_WORD, vocabulary=vocabulary, dtype=np.float32
    )


def _prepare(text: str) -> str:
    """A number rarely recurs, but its length tells a year from a telephone, so that is a word too."""
    return " ".join([text.casefold(), *(f"{len(digits)}digits" for digits in _DIGITS.findall(text))])
