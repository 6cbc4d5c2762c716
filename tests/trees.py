"""A small table of trees, for the tests of the command line."""

import csv
import io

import numpy as np

from samples import blobs, keep_labels

NAMES = ["ash", "elm", "chêne"]
X, TRUTH = blobs([40] * 3, columns=3, gap=9)
Y = keep_labels(TRUTH, 5)
ELM = 1 + np.flatnonzero(Y == 1)[0]  # the place in `rows()` of a row labelled "elm"


def rows(labels=(*NAMES, "")):
    """A table with an identifier, a note and measurements in very different units."""
    body = [
        [f"{i:05}", f"{a:.2f}", f"{5000 + 300 * b:.1f}", f"{c / 1000:.6f}", f"note {i}", labels[code]]
        for i, ((a, b, c), code) in enumerate(zip(X, Y, strict=True))
    ]
    return [["id", "height", "mass", "girth", "note", "kind"], *body]


def as_text(table, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(table)
    return text.getvalue()


def edited(row, column, value, table=None):
    table = table or rows()
    table[row][column] = value
    return table


def european(table):
    swap = str.maketrans(".,", ",.")
    grouped = [[*row[:2], f"{float(row[2]):,.1f}", *row[3:]] for row in table[1:]]
    return as_text([[cell.translate(swap) for cell in row] for row in table[:1] + grouped], delimiter=";")
