"""Interruption, Python threads, memory-mapped input and the limits, on every estimator in the package."""

import copy
import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import fewlabel
from fewlabel._utils import _blocks, _limits
from fewlabel.mixtures import _gaussian
from samples import blobs, keep_labels
from test_contract import ESTIMATORS, each, sees_all_rows, streams

PACKAGE = str(Path(fewlabel.__file__).parent)


def plain(make):
    return make in ESTIMATORS


def problem(sizes=(30, 30, 30), columns=4, seed=0):
    X, truth = blobs(sizes, columns, gap=4, seed=seed)
    return np.abs(X), keep_labels(truth, 5)


# ---- Ctrl-C


@contextmanager
def interrupted_at(step):
    """Raises KeyboardInterrupt before the package runs its line number `step`. Gives a count of the lines."""
    lines = [0]

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(PACKAGE):
            return None
        # Python takes no signal between the end of a `with` block and its exit, but does trace a line there.
        if event == "line" and frame.f_code.co_name != "locked":
            lines[0] += 1
            if lines[0] == step:
                raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        yield lines
    finally:
        sys.settrace(before)


def count_lines(work):
    with interrupted_at(None) as lines:
        work()
    return lines[0]


@each(plain)
def test_ctrl_c_during_a_fit_leaves_the_model_as_it_was(make):
    (X, y), other = problem(), problem((20, 20), 3, seed=1)
    model, clean = make().fit(X, y), make().fit(*other)
    expected = model.predict_proba(X)
    lines = count_lines(partial(copy.copy(model).fit, *other))
    # Attributes are set in the last lines.
    for step in (lines // 20, lines // 2, lines - 6, lines - 2):
        with pytest.raises(KeyboardInterrupt), interrupted_at(step):
            model.fit(*other)
        assert_array_equal(model.classes_, [0, 1, 2])
        assert_array_equal(model.predict_proba(X), expected)
    assert_array_equal(model.fit(*other).predict_proba(other[0]), clean.predict_proba(other[0]))


@each(streams)
@pytest.mark.parametrize("method", ["partial_fit", "learn_one"])
@pytest.mark.parametrize("started", [False, True])
def test_ctrl_c_leaves_a_stream_able_to_go_on(make, method, started):
    X, y = problem()
    news = (X[:2], [7, -1]) if method == "partial_fit" else (X[0], 7)
    start = make().fit(X, y) if started else make()
    lines = count_lines(partial(getattr(copy.deepcopy(start), method), *news))
    for step in range(lines - 14, lines + 1):
        model = copy.deepcopy(start)
        with suppress(KeyboardInterrupt), interrupted_at(step):
            getattr(model, method)(*news)
        with suppress(NotFittedError):
            assert model.predict_proba(X).shape[1] == len(model.classes_)
        assert model.partial_fit(X, y).score(X, y) > 0.8


def test_a_warning_points_at_the_caller():
    with pytest.warns(ConvergenceWarning) as caught:
        fewlabel.GaussianEM(tol=0, max_iter=1).fit(*problem())
    assert caught[0].filename == __file__


# ---- Python threads


@each(plain)
def test_one_model_serves_several_python_threads(make):
    model = make().fit(*problem())
    batches = np.split(problem([800] * 3, seed=1)[0], 12)
    expected = list(map(copy.deepcopy(model).predict_proba, batches))
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(model.predict_proba, batches)), expected)


@each(streams)
def test_threads_that_read_a_stream_see_it_between_batches(make):
    X, y = problem([6000] * 3, 30)
    y[:60] = np.arange(60) % 3
    batches = list(zip(np.split(X, 12), np.split(y, 12), strict=True))
    alone, shared = make(), make().partial_fit(*batches[0])
    stages = [alone.partial_fit(*batch).predict_proba(X[:50]).tobytes() for batch in batches]

    def read(source):
        seen = []
        while not learning.done():
            seen.append(source().predict_proba(X[:50]).tobytes())
        return seen

    with ThreadPoolExecutor(3) as pool:
        learning = pool.submit(lambda: [shared.partial_fit(*batch) for batch in batches[1:]])
        for seen in pool.map(read, [lambda: shared, lambda: pickle.loads(pickle.dumps(shared))]):
            assert set(seen) <= set(stages)
    assert shared.predict_proba(X[:50]).tobytes() == stages[-1]


@each(streams)
def test_threads_that_teach_one_stream_lose_no_row(make):
    X, y = problem([1000] * 3, 30)
    alone, shared = make(), make()
    for _ in range(6):
        alone.partial_fit(X, y)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(shared.partial_fit, [X] * 6, [y] * 6))
    assert_array_equal(shared.predict_proba(X), alone.predict_proba(X))


# ---- Memory-mapped input


def peak_bytes(work, *arguments):
    """Of NumPy's arrays."""
    tracemalloc.start()
    try:
        work(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    """96 MB of wide rows on disk. Few are distinct, which keeps the graphs small."""
    narrow, y = problem([100] * 3)
    rows = (narrow @ np.random.default_rng(0).random((4, 500))).astype(np.float32)
    path = tmp_path_factory.mktemp("mapped") / "X.npy"
    np.save(path, np.tile(rows, (160, 1)))
    return np.load(path, mmap_mode="r"), np.r_[y, np.full(159 * len(y), -1)]


def fits_without_a_copy(make):
    """Naive Bayes works on a sparse matrix of its own, and the wrappers hand rows to their inner model."""
    return plain(make) and make is not fewlabel.NaiveBayesEM and "estimator" not in make().get_params()


@each(fits_without_a_copy)
def test_a_fit_does_not_copy_mapped_rows(make, mapped):
    assert peak_bytes(make().fit, *mapped) < 0.6 * mapped[0].nbytes


@each(plain)
def test_a_prediction_does_not_copy_mapped_rows(make, mapped):
    X, y = mapped
    assert peak_bytes(make().fit(X[:300], y[:300]).predict_proba, X) < 0.6 * X.nbytes


@each(plain)
def test_the_size_of_blocks_changes_nothing(make, monkeypatch):
    X, y = problem()
    expected = make().fit(X, y).predict_proba(X)
    monkeypatch.setattr(_blocks, "_BLOCK_VALUES", 100)
    monkeypatch.setattr(_gaussian, "_MOST_COPIED", 0)
    assert_allclose(make().fit(X, y).predict_proba(X), expected, atol=1e-9)


# ---- Limits


def assert_refused_at_once(model, X, y, message):
    def fit():
        with pytest.raises(ValueError, match=message):
            model.fit(X, y)

    assert peak_bytes(fit) < 20e6


@each(plain)
def test_too_many_rows_or_columns(make):
    tall = np.broadcast_to(np.float32(1), (2**31, 2))
    wide = sp.csr_array(([1.0, 1.0], [0, 1], [0, 1, 2]), shape=(2, 2**28 + 1))
    assert_refused_at_once(make(), tall, [0, 1], "2,147,483,648 rows, and the limit")
    assert_refused_at_once(make(), wide, [0, 1], "268,435,457 columns, and the limit")


@each(lambda make: streams(make) or "estimator" in make().get_params())
def test_a_model_too_wide_for_memory(make, monkeypatch):
    monkeypatch.setattr(_limits, "available_bytes", lambda: 1e9)
    wide = sp.csr_array(([1.0, 1.0], [0, 1], [0, 1, 2]), shape=(2, 2**28))
    assert_refused_at_once(make(), wide, [0, 1], "268,435,456 columns")


@each(plain)
def test_too_many_classes(make):
    assert_refused_at_once(make(), np.ones((10_001, 2)), np.arange(10_001), "10,001 classes, and the limit")


@each(lambda make: plain(make) and sees_all_rows(make))
def test_scores_that_memory_cannot_hold(make, monkeypatch):
    monkeypatch.setattr(_limits, "available_bytes", lambda: 1e9)
    y = np.r_[np.arange(450), np.full(99_550, -1)]
    assert_refused_at_once(make(), np.ones((100_000, 2)), y, "450 classes on 100,000 rows needs about 1.1 GB")
