"""Whatever Python passes to the core, it answers or raises. A read out of bounds would crash these tests."""

import numpy as np
import pytest
import scipy.sparse as sp

from fewlabel._utils._core import core
from fewlabel._utils._runtime import Run
from fewlabel._utils._validation import sparse_parts
from mangling import assert_survives_mangling
from samples import curved

pytestmark = pytest.mark.kernel

RUN = Run(2)


def one_cell_above(level):
    """A second level, which an index only builds for itself over far more points."""
    count, depth = level[0].shape
    panels = np.zeros((-(-count // 16), 16 * (depth + 1)), np.float32)
    return np.zeros((1, depth), np.float32), np.array([0, count]), np.arange(count, dtype=np.int32), panels, 1


def calls():
    rows = np.arange(5000, dtype=np.int32)
    dense, few = (curved(5000, 100), rows), (curved(20, 100), rows[:20])
    *projection, (level,), candidates = core.build_cells(dense, (5, 0.5, 0, 5000), RUN)
    cells = *projection, (level, one_cell_above(level)), candidates
    matrix = sp.csr_array(np.random.default_rng(0).random((60, 60)).round() * np.tri(60, k=-1))
    sparse = sparse_parts(matrix), rows[:60]
    ids, distances = core.search_exact(few, few, 3, RUN)
    inverted = core.build_inverted(sparse, (3, 1.0, 0, 60), RUN)
    return [
        ("survey_rows", (few[0],)),
        ("survey_rows", (sparse[0],)),
        ("search_exact", (few, few, 3)),
        ("build_cells", ((curved(300, 90), rows[:300]), (5, 0.9, 0, 100))),
        ("search_cells", (cells, dense, few, 5)),
        ("build_inverted", (sparse, (3, 0.9, 0, 60))),
        ("search_inverted", (inverted, sparse, sparse, 3)),
        ("search_inverted", ((*inverted[:-1], 0.1), sparse, sparse, 3)),
        ("expand_copies", (ids, distances, np.arange(21) * 2, rows[:40], 4)),
        (
            "solve_graph_system",
            (sparse_parts(matrix + matrix.T), np.full(60, 99.0), np.ones((60, 2)), 1e-8, 50),
        ),
        (
            "solve_graph_system",
            (sparse_parts(matrix + matrix.T), np.full(60, 99.0), np.ones((60, 9), np.float32), 1e-3, 50),
        ),
    ]


def test_mangled_arguments():
    for name, arguments in calls():
        assert_survives_mangling(getattr(core, name), arguments, RUN)


@pytest.mark.parametrize("row", [-1, 20])
def test_a_row_just_outside_the_matrix_is_refused(row):
    points = curved(20, 4), np.array([0, row], np.int32)
    with pytest.raises(ValueError, match="outside"):
        core.search_exact(points, points, 1, RUN)


def test_arrays_are_not_reinterpreted():
    X = curved(20, 4)
    unaligned = np.frombuffer(bytes(X.nbytes + 1), np.float32, offset=1).reshape(X.shape)
    for bad in (X.T, X[::2], X.astype(np.int32), X.astype(">f4"), unaligned, X.ravel(), X.tolist(), None):
        with pytest.raises(TypeError):
            core.survey_rows(bad, RUN)
