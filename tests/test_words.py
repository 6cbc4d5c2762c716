"""Counting words, against reading each text on its own."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fewlabel.auto.features import dense
from fewlabel.columns import Schema
from fewlabel.columns._words import _WORD, count_words

TEXTS = st.lists(st.text("aAb ß\n\t_-1٣²ﬁé\u0301\u00a0猫$🙂", max_size=25), max_size=6)


@given(TEXTS)
def test_words_are_counted_as_in_each_text_alone(texts):
    counts, words = count_words(np.array(texts, object))
    assert counts.shape == (len(texts), len(set(words)))
    for text, row in zip(texts, counts.toarray(), strict=True):
        text = unicodedata.normalize("NFKC", text).replace("\n", " ")
        lengths = [f"{len(digits)}digits" for digits in re.findall(r"\d+", text)]
        assert Counter(dict(zip(words, row, strict=True))) == Counter(
            _WORD.findall(text.casefold()) + lengths
        )


def test_many_texts_are_counted_in_parts_and_one_alone_alike(monkeypatch):
    words = np.random.default_rng(0).choice(["Pay", "late", "bill", "42", "naïve"], (300, 5))
    frame = pd.DataFrame({"text": [f" {' '.join(row)}" for row in words], "kind": words[:, 0]})
    frame["size"] = np.where(np.arange(300) % 8, np.arange(300) % 11, np.nan)
    whole = (schema := Schema.fit(frame)).blocks(frame)
    monkeypatch.setattr("fewlabel.columns.kinds._text._MOST_AT_ONCE", 70)
    assert Schema.fit(frame) == schema
    assert_array_equal(schema.blocks(frame).words.toarray(), whole.words.toarray())
    for row in (7, 8):
        for block, alone in zip(whole, schema.blocks(frame.iloc[[row]]), strict=True):
            assert_array_equal(dense(block[[row]]), dense(alone))
