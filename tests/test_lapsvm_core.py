"""The scoring kernel against NumPy, and the bindings' defences."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fewlabel._utils._core import core
from fewlabel._utils._runtime import Run
from fewlabel._utils._validation import sparse_parts
from mangling import assert_survives_mangling
from reference import lapsvm as reference

pytestmark = pytest.mark.kernel

RUN = Run(2)


def ids(*values):
    return np.array(values, dtype=np.int32)


def points(X):
    return sparse_parts(X) if sp.issparse(X) else X, np.arange(X.shape[0], dtype=np.int32)


def evaluate(centres, coefficients, queries, tolerance, width=2.0):
    kernel = (False, np.full(centres.shape[1], 0.1), 1 / width)
    expansion = (points(centres), kernel, coefficients, np.ones(coefficients.shape[1]))
    return core.evaluate_expansion(expansion, points(queries), tolerance, RUN)


@given(
    shape=st.tuples(st.integers(1, 300), st.integers(1, 70), st.integers(1, 40), st.integers(1, 14)),
    convert=st.sampled_from([np.float32, np.float64, sp.csr_array]),
    tolerance=st.sampled_from([0, 1e-4]),
)
def test_scores_agree_with_numpy(shape, convert, tolerance):
    rows, count, depth, outputs = shape
    rng = np.random.default_rng(shape)
    queries, centres = (rng.standard_normal((size, depth), np.float32) for size in (rows, count))
    coefficients = rng.standard_normal((count, outputs))
    expected = reference.kernel(queries, centres, depth**0.5) @ coefficients + 1
    scores = evaluate(convert(centres), coefficients, convert(queries), tolerance, depth**0.5)
    assert_allclose(scores, expected, rtol=0, atol=tolerance or 1e-12)


def test_single_precision_is_used_only_where_it_is_safe():
    rng = np.random.default_rng(0)
    centres, queries, coefficients = (rng.standard_normal((50, 3)) for _ in range(3))
    quick = evaluate(centres, coefficients, queries, 1e-3)
    assert 0 < np.abs(quick - evaluate(centres, coefficients, queries, 0)).max() < 1e-5
    assert_array_equal(evaluate(centres, coefficients, queries[21:], 1e-3), quick[21:])
    large = 1e6 * coefficients
    assert_array_equal(evaluate(centres, large, queries, 1e-3), evaluate(centres, large, queries, 0))


@pytest.mark.parametrize("tolerance", [0, 1e-3])
def test_a_remote_query_scores_the_bias(tolerance):
    assert_allclose(evaluate(np.eye(3), np.ones((3, 1)), np.full((1, 3), 1e140), tolerance), 1)


PROBLEM = {
    "points": points(np.eye(3)),
    "kernel": (False, np.zeros(3), 1.0),
    "weights": sparse_parts(sp.csr_array(1 - np.eye(3))),
    "labeled": ids(0, 2),
    "targets": np.array([[1.0], [-1.0]]),
    "tested": ids(0),
    "graph_weights": np.array([0.0, 1.0]),
    "ridges": np.ones(1),
}


@pytest.mark.parametrize(
    "fit", [core.fit_exact_lapsvm, lambda problem, run: core.fit_nystrom_lapsvm(problem, ids(0, 2), 2, run)]
)
@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("points", (np.eye(3), ids(0, 1, 3)), "outside the matrix"),
        ("points", (np.eye(3), ids()), "needs a centre"),
        ("kernel", (False, np.zeros(2), 1.0), "origin"),
        ("kernel", (False, np.zeros(3), np.nan), "scale"),
        ("weights", sparse_parts(sp.csr_array(np.eye(4))), "one node for each point"),
        ("weights", (np.array([0, 1, 1, 1]), ids(3), np.ones(1), 3), "malformed"),
        ("weights", sparse_parts(sp.csr_array(np.full((3, 3), np.inf))), "positive definite"),
        ("labeled", ids(0, 3), "outside the points"),
        ("targets", np.ones((3, 1)), "a row for each"),
        ("targets", np.full((2, 1), np.nan), "-1 or"),
        ("tested", ids(2), "outside the labels"),
        ("graph_weights", np.empty(0), "graph weight"),
        ("ridges", np.zeros(1), "ridge"),
    ],
)
def test_a_malformed_problem_is_refused(fit, name, value, message):
    assert np.isfinite(fit(tuple(PROBLEM.values()), RUN)[2]).all()
    with pytest.raises(ValueError, match=message):
        fit(tuple((PROBLEM | {name: value}).values()), RUN)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: core.fit_nystrom_lapsvm(tuple(PROBLEM.values()), ids(3), 0, RUN), "landmark lies"),
        (lambda: core.fit_nystrom_lapsvm(tuple(PROBLEM.values()), ids(), 0, RUN), "landmark count"),
        (lambda: evaluate(np.eye(3), np.ones((2, 1)), np.eye(3), 0), "a row for each centre"),
        (lambda: evaluate(np.eye(3), np.ones((3, 1)), np.eye(4), 0), "number of columns"),
        (lambda: evaluate(np.eye(3), np.ones((3, 1)), sp.csr_array(np.eye(3)), 0), "storage"),
        (lambda: core.run_chain(np.zeros(3), 4, 0, 0, RUN), "count"),
        (lambda: core.run_chain(np.full(3, np.nan), 1, 0, 0, RUN), "finite"),
    ],
)
def test_other_malformed_calls_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_mangled_arguments():
    problem = tuple(PROBLEM.values())
    many = tuple((PROBLEM | {"labeled": ids(0, 1, 2), "targets": np.array([[1.0], [-1], [1]])}).values())
    calls = [
        (core.fit_exact_lapsvm, (problem,)),
        (core.fit_nystrom_lapsvm, (problem, ids(0, 2), 2)),
        (core.fit_nystrom_lapsvm, (many, ids(0, 2), 0)),
        (core.run_chain, (np.arange(5.0), 2, 10, 0)),
    ]
    for rows in (points(np.eye(3)), points(sp.csr_array(np.eye(3)))):
        expansion = (rows, PROBLEM["kernel"], np.ones((3, 2)), np.ones(2))
        calls.append((core.evaluate_expansion, (expansion, rows, 1e-3)))
    for function, arguments in calls:
        assert_survives_mangling(function, arguments, RUN)


def test_a_long_call_reports_progress_and_can_be_stopped():
    def stop(stage, _):
        if stage == "Smoothing features":
            raise KeyboardInterrupt

    size = 20_000
    ring = sp.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(size, size), format="csr")
    line = {"points": points(np.arange(3.0 * size).reshape(-1, 3)), "weights": sparse_parts(ring)}
    with pytest.raises(KeyboardInterrupt):
        core.fit_nystrom_lapsvm(
            tuple((PROBLEM | line).values()), np.arange(100, dtype=np.int32), 10**6, Run(2, stop)
        )
