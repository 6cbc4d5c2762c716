"""The operators that saved models are made of, each against a peer or its formula."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import rbf_kernel

from fewlabel import _operators as ops

ROWS = np.random.default_rng(0).normal(size=(30, 4))
COUNTS = sp.csr_array(np.random.default_rng(0).poisson(0.6, (30, 9)).astype(float))


def test_tf_idf_is_scikit_learns():
    kept = np.array([0, 2, 3, 7])
    peer = TfidfTransformer(sublinear_tf=True).fit(COUNTS[:, kept])
    ours = ops.TfIdf(kept, 1.0, peer.idf_, 2.0)(COUNTS)
    assert_allclose(ours.toarray(), 2 * peer.transform(COUNTS[:, kept]).toarray(), atol=1e-6)


def test_the_gaussian_kernel_is_scikit_learns():
    assert_allclose(ops.GaussianKernel(ROWS[:5], 0.3)(ROWS), rbf_kernel(ROWS, ROWS[:5], gamma=0.3))


@pytest.mark.parametrize("columns", [[], [1], [0, 4, 8], list(range(9))])
def test_select_is_indexing(columns):
    select = ops.Select(np.array(columns, int))
    assert_array_equal(select(COUNTS).toarray(), COUNTS.toarray()[:, columns])
    assert_array_equal(select(COUNTS.toarray()), COUNTS.toarray()[:, columns])


def test_affine_adds_matrices_and_factors():
    matrix = np.arange(36.0).reshape(9, 4)
    assert_allclose(ops.Affine((matrix, 2.0), 1.0)(COUNTS, ROWS), COUNTS.toarray() @ matrix + 2 * ROWS + 1)


def test_piecewise_linear_maps_only_its_columns_and_holds_its_ends():
    mapped = ops.PiecewiseLinear((np.array([[0.0, 1], [0, 10]]),))(ROWS)
    assert_allclose(mapped, np.c_[10 * ROWS[:, 0].clip(0, 1), ROWS[:, 1:]])


def test_non_zero_and_below_judge_whole_rows():
    found = ops.NonZero()(np.array([[0], [0], [2]]), sp.csr_array([[0, 0], [0, 1], [0, 0]]))
    assert_array_equal(found, [0, 1, 1])
    assert_array_equal(ops.Below(0.5)(found, np.array([1, 0.4, 0.6])), [True, True, False])


@given(st.floats(0, 3))
def test_tilt_decides_by_the_margins_keeps_the_order_and_leaves_unlikely_classes(margin):
    logits = np.c_[np.zeros(2001), np.linspace(-10, 10, 2001)]
    plain, tilted = softmax(logits, axis=1)[:, 1], ops.Tilt(np.array([0, margin]), 2.0)(logits)[:, 1]
    assert (np.diff(tilted) > 0).all()
    assert_allclose(tilted[plain < 0.002], plain[plain < 0.002], rtol=0.01)
    logits, margins = np.random.default_rng(0).normal(size=(500, 4)), margin * np.arange(4) / 3
    assert_array_equal(ops.Tilt(margins, 2.0)(logits).argmax(axis=1), (logits + margins).argmax(axis=1))


def test_favor_makes_the_favoured_class_just_the_likeliest():
    shares = ops.Favor(np.array([0, 1.0]), 0.505)(np.array([[0, -0.5], [0, -2]]))
    assert_allclose(shares, [[0.495, 0.505], softmax([0, -2])])


def test_a_program_runs_only_the_steps_that_are_needed():
    program = ops.Program().then("a", ops.Affine((2.0,)), "X").then("b", ops.Log(0), "missing")
    program = program.then("a", ops.Affine((1.0,), 1.0), "a")
    assert_allclose(program(X=ROWS), 2 * ROWS + 1)
    assert [step.output for step in program.needed_for(["a"]).steps] == ["a", "a"]


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("weights", [None, np.array([1, 2, 0, 3.0])])
def test_scaling_is_its_formula_in_any_batch(dtype, weights):
    rows = (ROWS * np.geomspace(1e-9, 1e9, 30)[:, None]).astype(dtype)
    centres, units = np.array([0, 1, -2, 0], dtype), np.array([1, 0.5, np.inf, 3], dtype)
    limits = np.array([[-np.inf, -5, 0, -np.inf], [np.inf, 9, 1, 1e3]], dtype)
    scaling, z = ops.Scaling(centres, units, 1e6, weights, limits), (rows.clip(*limits) - centres) / units
    expected = z.clip(-1e6, 1e6) if weights is None else weights * np.arcsinh(z.clip(-1e6, 1e6))
    assert scaling(rows).dtype == dtype
    assert_allclose(scaling(rows), expected, rtol=8 * np.finfo(dtype).eps)
    assert_array_equal(np.vstack([scaling(row[None]) for row in rows]), scaling(rows))
    assert np.isnan(scaling(rows * np.nan)).all()


@pytest.mark.kernel
@given(st.lists(st.integers(1, 140), max_size=4), st.integers(0, 99))
def test_piecewise_linear_is_numpys_interpolation(sizes, seed):
    rng = np.random.default_rng(seed)
    knots = tuple(np.array([np.sort(rng.normal(size=size)), rng.normal(size=size)]) for size in sizes)
    rows = ROWS.copy()
    rows[0, : len(knots)] = [x[len(x) // 2] for x, _ in knots]
    mapped = [np.interp(column, *own) for column, own in zip(rows.T, knots, strict=False)]
    expected = np.column_stack([*mapped, rows[:, len(knots) :]])
    assert_allclose(ops.PiecewiseLinear(knots)(rows), expected, atol=1e-12)


def test_columns_are_picked_from_vast_rows():
    vast = sp.csr_array((COUNTS.data, COUNTS.indices * 10**7, COUNTS.indptr), shape=(30, 10**8))
    assert_array_equal(ops.Select(np.array([0, 4, 8]) * 10**7)(vast).toarray(), COUNTS.toarray()[:, ::4])


def test_nearness_falls_beyond_its_radius():
    near = ops.Nearness(5.0)(np.array([[0, 0], [3, 4], [30, 40.0]]))
    assert_allclose(ops.Product()(near, np.array([[1], [0.5], [2]])), [1, 0.5, 0.2])
