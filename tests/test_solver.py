import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fewlabel._utils._runtime import Run
from fewlabel.graph._solver import GraphSolver

pytestmark = pytest.mark.kernel


def system(size, columns, seed):
    rng = np.random.default_rng(seed)
    half = sp.coo_array((rng.random(3 * size), rng.integers(size, size=(2, 3 * size))), shape=(size, size))
    weights = sp.csr_array(half + half.T)
    return weights, weights.sum(axis=1) + 0.05, rng.standard_normal((size, columns))


@given(st.integers(1, 120), st.integers(1, 40), st.integers(0, 2**32 - 1))
def test_agrees_with_a_dense_solve_whatever_the_size_of_each_column(size, columns, seed):
    weights, diagonal, right = system(size, columns, seed)
    sizes = 10.0 ** np.random.default_rng(seed).integers(-200, 200, columns)
    solver = GraphSolver(Run(2), 1e-12, 1000)
    found = solver.solve(weights, diagonal, right * sizes) / sizes
    assert solver.converged
    assert_allclose(found, np.linalg.solve(np.diag(diagonal) - weights.toarray(), right), atol=1e-8)


@given(
    st.integers(1, 300),
    st.integers(1, 40),
    st.sampled_from([1e-2, 1e-3, 1e-5]),
    st.sampled_from([0.5, 0.99, 0.9994, 1 - 1e-7]),
    st.sampled_from([1e-100, 1, 1e100]),
    st.integers(0, 2**32 - 1),
)
def test_a_loose_tolerance_is_met_in_whichever_precision(size, columns, tolerance, alpha, unit, seed):
    weights, diagonal, right = system(size, columns, seed)
    weights, diagonal = unit * weights, unit * np.maximum(diagonal - 0.05, 0.01) / alpha
    solver = GraphSolver(Run(2), tolerance, 10_000)
    found = solver.solve(weights, diagonal, right)
    residual = right - (diagonal[:, None] * found - weights @ found)
    assert solver.converged
    assert np.all(np.linalg.norm(residual, axis=0) <= 1.5 * tolerance * np.linalg.norm(right, axis=0))


def test_single_precision_columns_come_back_as_such():
    weights, diagonal, right = system(200, 20, 0)
    found = GraphSolver(Run(1), 1e-8, 500).solve(weights, diagonal, right.astype(np.float32))
    assert found.dtype == np.float32
    assert_allclose(found, np.linalg.solve(np.diag(diagonal) - weights.toarray(), right), atol=1e-5)


def test_a_zero_column_stays_zero():
    weights, diagonal, right = system(50, 3, 0)
    right[:, 1] = 0
    assert_array_equal(GraphSolver(Run(1), 1e-8, 100).solve(weights, diagonal, right)[:, 1], 0)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-8])
def test_threads_change_no_bit(tolerance):
    problem = system(9000, 10, 0)
    assert_array_equal(*(GraphSolver(Run(threads), tolerance, 500).solve(*problem) for threads in (1, 3)))


def test_running_out_of_iterations_is_recorded():
    solver = GraphSolver(Run(1), 1e-12, 3)
    assert np.isfinite(solver.solve(*system(100, 2, 0))).all()
    assert (solver.iterations, solver.converged) == (3, False)
