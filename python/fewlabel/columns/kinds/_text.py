"""Free text, and lists of tags, as counts of words."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from fewlabel._utils import Array, Sparse
from fewlabel.columns._cells import BLANK, Cells, fold, spread
from fewlabel.columns._frame import Frame
from fewlabel.columns._identifiers import follow_a_template, is_unique, named_as_identifier
from fewlabel.columns._words import UNSPACED, count_words
from fewlabel.columns.kinds._base import Column, Encoded, Flags, one_hot
from fewlabel.columns.kinds._category import FEW_LEVELS

MAX_WORDS = 30_000  # in one column's vocabulary
_SAMPLE_CHARACTERS = 20_000_000  # the vocabulary is chosen from about this much text
_MOST_AT_ONCE = 50_000  # texts whose words are counted together
_FEW_TEXTS = 200  # among fewer, a word seen once is kept too

_BREAK = re.compile(rf"[\s,;|]+|[{UNSPACED}]")


@dataclass(frozen=True)
class Text(Column, kind="text", rank=90):
    vocabulary: tuple[str, ...] = ()
    folded: bool = True  # whether Unicode is normalised; not in version 1 of the model format

    @classmethod
    def fit(cls, cells: Cells, frame: Frame) -> Column | None:
        if not len(texts := cells.once(free_texts)):
            return None
        most = int(_SAMPLE_CHARACTERS / (np.mean([len(text) for text in spread(texts, 1000)]) + 1))
        sample = spread(texts, max(most, _FEW_TEXTS))
        is_whole = sample is texts and len(cells.distinct[0]) <= _MOST_AT_ONCE  # `encode` then reuses it
        counts, words = cells.once(_count_all) if is_whole else count_words(sample)
        vocabulary = _choose_vocabulary(counts, words, len(sample))
        return cls(cells.name, f"free text, {len(vocabulary):,} words", vocabulary) if vocabulary else None

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.vocabulary)}

    def encode(self, cells: Cells, frame: Frame) -> Encoded:
        texts, codes = cells.distinct
        if len(texts) <= _MOST_AT_ONCE and self.folded:
            return {"words": self._in_vocabulary(*cells.once(_count_all))[codes]}
        parts = np.array_split(texts, len(texts) // _MOST_AT_ONCE + 1)
        counts = [self._in_vocabulary(*count_words(part, self.folded)) for part in parts]
        return {"words": sp.vstack(counts, format="csr")[codes]}

    def _in_vocabulary(self, counts: Sparse, words: Array) -> Sparse:
        find = self._places.get
        places = np.array([find(word, find(unicodedata.normalize("NFC", word), -1)) for word in words], int)
        return (counts @ one_hot([Flags(places, len(self.vocabulary))])).sorted_indices()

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


def _count_all(cells: Cells) -> tuple[Sparse, Array]:
    return count_words(cells.distinct[0])


def _choose_vocabulary(counts: Sparse, words: Array, texts: int) -> tuple[str, ...]:
    """The words that most of these distinct texts use, in alphabetical order; none if they share no word."""
    uses = np.bincount(counts.indices, minlength=len(words))
    order = np.flatnonzero(uses >= (2 if texts >= _FEW_TEXTS else 1))
    order = order[np.argsort(words[order])]
    commonest = np.sort(np.argsort(-uses[order], kind="stable")[:MAX_WORDS])
    return tuple(words[order[commonest]]) if uses.max(initial=0) > 1 else ()
