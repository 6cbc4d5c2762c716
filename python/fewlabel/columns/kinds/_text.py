"""Free text, and lists of tags, as counts of words."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer

from fewlabel._utils import Array, Features
from fewlabel.columns._cells import BLANK, Cells, fold, spread
from fewlabel.columns._frame import Frame
from fewlabel.columns._identifiers import follow_a_template, is_unique, named_as_identifier
from fewlabel.columns.kinds._base import Column
from fewlabel.columns.kinds._category import FEW_LEVELS

MAX_WORDS = 30_000  # in one column's vocabulary
_SAMPLE_CHARACTERS = 20_000_000  # the vocabulary is chosen from about this much text
_FEW_TEXTS = 200  # among fewer, a word seen once is kept too

# These scripts put no space between words, so there each character counts as one.
_THAI_JAPANESE_CHINESE = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_UNSPACED = _THAI_JAPANESE_CHINESE + "\u0e80-\u109f\u1780-\u17ff"  # with Lao, Tibetan, Burmese and Khmer
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0dff"  # parts of words that \w leaves out
_SIGNS = "!?%$\u00a3\u00a5\u20ac\u20b9\u2600-\u27bf\U0001f300-\U0001faff"  # with currencies and emoji
_WORD, _FIRST_WORD = (
    re.compile(rf"[^\W_{scripts}](?:[^\W_{scripts}]|[{_MARKS}])*|[{scripts}{_SIGNS}]")
    for scripts in (_UNSPACED, _THAI_JAPANESE_CHINESE)
)
_BREAK = re.compile(rf"[\s,;|]+|[{_UNSPACED}]")
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class Text(Column, kind="text", rank=90):
    vocabulary: tuple[str, ...] = ()
    folded: bool = True  # whether Unicode is normalised; not in version 1 of the model format

    @classmethod
    def fit(cls, cells: Cells, frame: Frame) -> Column | None:
        if not len(texts := cells.once(free_texts)):
            return None
        most = int(_SAMPLE_CHARACTERS / (np.mean([len(text) for text in spread(texts, 1000)]) + 1))
        vocabulary = _choose_vocabulary(spread(texts, max(most, _FEW_TEXTS)))
        return cls(cells.name, f"free text, {len(vocabulary):,} words", vocabulary) if vocabulary else None

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.vocabulary)}

    def _first_words(self, text: str) -> list[str]:
        words = _FIRST_WORD.findall(_with_lengths(text))
        return [word if word in self._places else unicodedata.normalize("NFC", word) for word in words]

    def encode(self, cells: Cells, frame: Frame) -> dict[str, Features]:
        texts, codes = cells.distinct
        words = _words if self.folded else self._first_words
        counter = CountVectorizer(analyzer=words, vocabulary=self._places, dtype=np.float32)
        return {"words": sp.csr_array(counter.transform([*texts, BLANK]))[codes]}

    def feature_names(self) -> dict[str, list[str]]:
        return {"words": [f"{self.name} has {word}" for word in self.vocabulary]}


def free_texts(cells: Cells) -> Array:
    """The distinct texts, or none if they are not free text."""
    texts, filled = cells.distinct[0], cells.distinct[0] != BLANK
    texts, few = texts[filled], spread(texts[filled], 1000)
    most_levels = max(1, min(FEW_LEVELS, cells.counts[filled].sum() / 2))
    varied = len(texts) > 1000 or len(set(map(fold, few))) > most_levels
    if cells.typed or not varied or named_as_identifier(cells.name) or follow_a_template(few):
        return texts[:0]
    spaced = np.mean([bool(_BREAK.search(text)) for text in few]) >= (0.2 if is_unique(cells) else 0.5)
    return texts if spaced else texts[:0]


def _choose_vocabulary(texts: Array) -> tuple[str, ...]:
    """The words that most of these distinct texts use, in alphabetical order; none if they share no word."""
    if not any(map(_words, texts)):
        return ()
    counter = CountVectorizer(analyzer=_words)
    uses = np.bincount(counter.fit_transform(texts).indices)
    commonest = np.sort(np.argsort(-uses, kind="stable")[:MAX_WORDS])
    kept = commonest[uses[commonest] >= (2 if len(texts) >= _FEW_TEXTS else 1)]
    return tuple(counter.get_feature_names_out()[kept]) if uses.max() > 1 else ()


def _words(text: str) -> list[str]:
    return _WORD.findall(_with_lengths(unicodedata.normalize("NFKC", text)))


def _with_lengths(text: str) -> str:
    """A number rarely recurs, but its length tells a year from a telephone, so that is a word too."""
    return " ".join([text.casefold(), *(f"{len(digits)}digits" for digits in _DIGITS.findall(text))])
