"""Fuzzes the reading of cells.

Each case fills a few columns with one spelling each of numbers, dates, words or vectors, and spoils some
cells. `ColumnEncoder` must give finite features, or a ValueError of its own. It must read its training rows
again as it first did, in any order, and meet other spoiled rows in the same way.
"""

import random
import traceback
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from running import fuzz

import fewlabel
from fewlabel.columns import ColumnEncoder

NUMBERS = ["{:.2f}", "{:,.1f}", "{:.0f}", "{:e}", "${:,.0f}", "({:.1f})", "{:.0f}%", "{:.1f} kg", "{:.1f}K"]
DATES = ["%F", "%d/%m/%Y", "%m/%d/%y, %I:%M %p", "%A, %B %d, %Y", "%d%b%Y", "%FT%T+01:00", "%m/%Y", "%T"]
PIECES = [
    *"0123456789.,-+/:()%$€eEKT '\"[]\t\n\0²½İß年😀",
    *"\N{NO-BREAK SPACE}\N{MINUS SIGN}\N{ARABIC-INDIC DIGIT THREE}",
    *("", "NA", "nan", "inf", "1e308", "1e999", "1e-400", "9" * 30, "0000", "9999", "13", "60", "UTC", "PM"),
]
WORDS = ["red", "Red", "green", "true", "false", "007", "parcel", "late", "refund", "请", "naïve"]


def column(rng, rows):
    kind, number, date = rng.randrange(6), rng.choice(NUMBERS), rng.choice(DATES)
    scale, start = 10.0 ** rng.choice([-3, 0, 3, 6, 18]), datetime(rng.choice([1700, 1969, 2024, 9000]), 1, 1)

    def cell():
        value = scale * rng.gauss(0, 1)
        return [
            lambda: number.format(value),
            lambda: number.format(value).translate(str.maketrans(".,", ",.")),
            lambda: (start + timedelta(rng.uniform(0, 900))).strftime(date),
            lambda: rng.choice(WORDS),
            lambda: " ".join(rng.choices(WORDS, k=rng.randint(1, 8))),
            lambda: str([value, rng.random(), 0.5]),
        ][kind]()

    return [cell() for _ in range(rows)]


def spoiled(cells, rng):
    share = rng.choice([0, 0.03, 0.03, 0.3, 1])

    def spoil(cell):
        at = rng.randrange(len(cell) + 1)
        edited = cell[:at] + rng.choice(PIECES) + cell[at + rng.choice([0, 1, 1, 4]) :]
        return rng.choice([edited, edited, edited, rng.choice(PIECES), None])

    return [spoil(cell) if rng.random() < share else cell for cell in cells]


def features(method, frame):
    """None if it is refused by fewlabel itself. A library's ValueError would not name the cause."""
    try:
        matrix = method(frame)
    except ValueError as error:
        origin = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
        if not origin.is_relative_to(Path(fewlabel.__file__).parent):
            raise
        return None
    matrix = matrix.toarray() if sp.issparse(matrix) else matrix
    assert len(matrix) == len(frame)
    assert np.isfinite(matrix).all()
    return matrix


def run_case(number):
    rng = random.Random(number)
    rows = rng.choice([1, 2, 5, 40, 200])
    clean = {f"c{place}": column(rng, rows) for place in range(rng.randint(1, 3))}
    old, new = (pd.DataFrame({name: spoiled(clean[name], rng) for name in clean}) for _ in range(2))
    encoder = ColumnEncoder()
    if (first := features(encoder.fit_transform, old)) is None:
        return "refused"
    np.testing.assert_allclose(features(encoder.transform, old[::-1])[::-1], first, atol=1e-5)
    features(encoder.transform, new[:1])
    return "new rows refused" if features(encoder.transform, new) is None else "read"


def prepare():
    run_case(0)
    return run_case


if __name__ == "__main__":
    fuzz(__doc__, prepare)
