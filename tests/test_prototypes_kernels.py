"""The stream learners' loops, against their equations."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone

from fewlabel._utils._core import core
from fewlabel._utils._runtime import Run
from fewlabel._utils._validation import sparse_parts
from fewlabel.prototypes import OnlineCodebook, OnlineLVQ
from fewlabel.prototypes._state import copy_state
from mangling import mangled
from reference import prototypes as reference
from samples import blobs, keep_labels

pytestmark = pytest.mark.kernel

# Positions in the core's arrays.
SCALE = 6
LABELED, UNLABELED, GAP, WARMTH, LABELED_GRADIENT, UNLABELED_GRADIENT = 0, 1, 3, 4, 6, 7


def arrays(state):
    if isinstance(state, tuple):
        return [array for part in state for array in arrays(part)]
    return [np.asarray(state)]


def settled_lvq(**parameters):
    """A model whose next rows do not fall on a renewal of the scales."""
    X, truth = blobs((130, 130, 130), columns=5, gap=1.5)
    return OnlineLVQ(3, standardize=False, **parameters).fit(X, keep_labels(truth, 40))


def gap_of(model):
    """In the squared units of X."""
    return model._state.totals[GAP] / model._state.store.columns[SCALE, 0] ** 2


def assert_descends(model, before, masses, x, objective, weight):
    slopes = -reference.gradient(objective, before)
    pulls = np.sum(slopes * (x - before), axis=1) / reference.squared_distances(x, before)
    sizes = model.learning_rate * weight / (masses + weight * np.abs(pulls)) ** 0.75
    expected = np.where(np.abs(pulls) >= 0.02, sizes, 0)[:, None] * slopes
    assert np.abs(expected).max() > 1e-3
    assert_allclose(model.prototypes_ - before, expected, rtol=1e-3, atol=2e-6)


@pytest.mark.parametrize("alpha", [0, 0.2])
@pytest.mark.parametrize("label", [0, 1, 2])
def test_a_labelled_row_descends_the_likelihood_and_tunes_the_temperature(alpha, label):
    model, x = settled_lvq(alpha=alpha), np.array([0.9, 0.4, 0.1, -0.5, 0.3])
    before, masses = model.prototypes_, model._state.tallies[:, 0].copy()
    warmth = model._state.totals[WARMTH]
    model.learn_one(x, label)
    temperature, own = 0.25 * (1 + warmth) * gap_of(model), model.prototype_labels_ == label
    assert_descends(
        model, before, masses, x, lambda w: reference.labeled_objective(x, w, own, temperature, alpha), 1
    )

    def loss(log_temperature):
        return -np.log(softmax(-reference.squared_distances(x, before) / np.exp(log_temperature))[own].sum())

    slope = reference.gradient(loss, np.log([temperature]))[0]
    rate = 0.35 / np.sqrt(model._state.totals[WARMTH + 1] + 10)
    assert np.log((1 + model._state.totals[WARMTH]) / (1 + warmth)) == pytest.approx(-rate * slope, rel=0.01)


@pytest.mark.parametrize("criterion", ["gmm", "ng"])
@pytest.mark.parametrize("modulation", ["adaptive", "counts", "gradients"])
def test_an_unlabelled_row_descends_its_criterion_with_the_modulated_weight(criterion, modulation):
    model = settled_lvq(criterion=criterion, modulation=modulation)
    before, masses = model.prototypes_, model._state.tallies[:, 0].copy()
    x = 1.2 * before[np.linalg.norm(before, axis=1).argmax()]  # clear-cut, so that it passes the gates
    model.learn_one(x)
    totals = model._state.totals
    assert (totals[LABELED], totals[UNLABELED]) == (120, 271)
    worth = {"adaptive": 6 * 3, "counts": 120}.get(modulation)
    worth = worth or 120 * totals[LABELED_GRADIENT] / totals[UNLABELED_GRADIENT]
    objectives = {
        "gmm": lambda w: reference.mixture_objective(x, w, 0.1 * gap_of(model)),
        "ng": lambda w: reference.gas_objective(x, w),
    }
    assert_descends(model, before, masses, x, objectives[criterion], worth / 271)


def test_an_unlabelled_row_between_classes_moves_nothing():
    X, truth = blobs((195, 195))
    model = OnlineLVQ(1).fit(X, keep_labels(truth, 20))
    before = model.prototypes_
    model.learn_one(before.mean(axis=0))
    assert_array_equal(model.prototypes_, before)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("columns", [3, 16, 37])
def test_lvq_probabilities_are_a_softmax_of_distances(metric, columns):
    X, truth = blobs((400, 400, 400), columns, gap=2)
    model = OnlineLVQ(7, metric=metric, standardize=False).fit(X, keep_labels(truth, 200))
    if metric == "cosine":
        units = X / np.linalg.norm(X, axis=1, keepdims=True)
        mean = units.sum(axis=0) / (len(X) + 10)
        distances = [reference.centred_cosine_distances(x, model.prototypes_, mean) for x in units[:50]]
        gap = model._state.totals[GAP]
    else:
        distances, gap = [reference.squared_distances(x, model.prototypes_) for x in X[:50]], gap_of(model)
    shares = softmax(-np.array(distances) / (0.25 * (1 + model._state.totals[WARMTH]) * gap), axis=1)
    assert_allclose(model.predict_proba(X[:50]), shares @ np.eye(3)[model.prototype_labels_], atol=2e-4)


def test_cosine_prototypes_stay_exact_over_a_long_stream():
    X, truth = blobs((20_000, 20_000), gap=1)
    model = OnlineLVQ(2, metric="cosine", half_life=10).fit(X, truth)
    squared_lengths = model._state.store.lengths[:, 1]
    assert_allclose(squared_lengths, np.sum(model.prototypes_**2, axis=1), rtol=1e-3)


@pytest.mark.parametrize(("rows", "half_life"), [(600, None), (30, None), (30, 7), (30, 1)])
def test_the_codebook_matches_a_plain_reference(rows, half_life):
    rng = np.random.default_rng(1)
    X, new = rng.random((rows, 9)), rng.random((40, 9))
    y = np.where(np.arange(rows) % 4 == 0, X[:, 0] > 0.5, -1)
    y[-1] = 2  # a new class empties the queue
    model = OnlineCodebook(30, n_neighbors=4, smoothing=0.2, half_life=half_life, standardize=False).fit(X, y)
    anchors, scores = reference.codebook(X, y, 30, 4, 0.2, 0.5 ** (1 / (half_life or np.inf)))
    assert_allclose(model.anchors_, anchors, atol=1e-5)
    expected = np.maximum([reference.code(x, anchors, 4) @ scores for x in new], 1e-30) ** 1.6
    assert_allclose(model.predict_proba(new), expected / expected.sum(axis=1, keepdims=True), atol=2e-3)


def test_replacing_anchors_loses_no_label():
    X, truth = blobs((900, 900, 900), gap=30)
    order = np.argsort(truth, kind="stable")
    y = keep_labels(truth, 20)[order]
    state = OnlineCodebook(20).fit(X[order], y)._state
    assert_allclose(state.votes.sum(axis=0), 20)
    assert state.labeled_links.sum() == pytest.approx(60)
    assert_allclose(state.links, state.links.T)


MODELS = [
    OnlineLVQ(3),
    OnlineLVQ(2, "ng", modulation="gradients", half_life=20, standardize=True),
    OnlineLVQ(1, "none"),
    OnlineLVQ(3, metric="cosine", half_life=20),
    OnlineCodebook(13),
    OnlineCodebook(6, n_neighbors=2, half_life=3),
    OnlineCodebook(13, metric="cosine", half_life=50),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@given(st.lists(st.integers(0, 1500), max_size=6), st.integers(1, 40), st.integers(0, 99))
@example([392], 24, 7)  # a last tile that repeats a prototype, which a compiler may round otherwise
@example([379], 12, 1)
def test_cutting_pickling_and_predicting_change_no_bit(model, cuts, columns, seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(1 + np.arange(1500) // 400)  # classes keep appearing
    X = (rng.standard_normal((1500, columns)) + truth[:, None]) * 10 ** rng.uniform(-2, 2, columns)
    y = np.where(rng.random(1500) < 0.2, 9 - truth, -1)
    pieces = clone(model).set_params(n_jobs=1)
    for piece, rows in enumerate(np.split(np.arange(1500), sorted(cuts))):
        for row in rows[:5]:
            pieces.predict_one(X[row])
            pieces.learn_one(X[row], y[row])
        batch = X[rows[5:]]
        pieces.partial_fit(sp.csr_array(batch) if piece % 2 else batch, y[rows[5:]])
        pieces = pickle.loads(pickle.dumps(pieces))
    whole = clone(model).set_params(n_jobs=1).fit(X, y)
    assert [a.tobytes() for a in arrays(pieces._state)] == [a.tobytes() for a in arrays(whole._state)]
    assert_array_equal(pieces.predict_proba(X[:20]), whole.predict_proba(X[:20]))


@pytest.mark.parametrize("model", MODELS, ids=repr)
@given(st.data())
def test_any_finite_stream_gives_valid_probabilities(model, data):
    values = st.sampled_from([0.0, 1.0, 5e-324, 1e-300, -1e150, 1e150]) | st.floats(-1e6, 1e6)
    X = np.array(data.draw(st.lists(st.lists(values, min_size=3, max_size=3), min_size=2, max_size=25)))
    y = [0, 2, *data.draw(st.lists(st.integers(-1, 2), min_size=len(X) - 2, max_size=len(X) - 2))]
    fitted = clone(model).set_params(n_jobs=1).fit(X, y)
    assert all(np.isfinite(array).all() for array in arrays(fitted._state))
    assert_allclose(fitted.predict_proba(X).sum(axis=1), 1)


def spoiled(arguments):
    """As `mangled`, with a fresh state each time, because the calls change it."""
    for bad in mangled(arguments):
        yield tuple(copies(bad))


def copies(items):
    for item in items:
        yield tuple(copies(item)) if isinstance(item, tuple) else copy_state(item)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_core_survives_mangled_arguments(metric):
    X, truth = blobs((90, 90, 90))
    y = keep_labels(truth, 9)
    lvq = OnlineLVQ(2, "ng", metric=metric, half_life=9).fit(X, y)
    book = OnlineCodebook(8, metric=metric).fit(X, y)
    run, rows, codes = Run(1), sparse_parts(sp.csr_array(X[:30])), y[:30].astype(np.int32)
    calls = [
        (core.lvq_learn, (lvq._state, lvq._options(), rows, codes)),
        (core.lvq_probabilities, (lvq._state, 3, X[:30])),
        (core.codebook_learn, (book._state, (0.9,), X[:30], codes)),
        (core.codebook_scores, (book._state, 0.3)),
        (core.codebook_probabilities, (book._state, np.ones((8, 3)), rows)),
        (lambda store, _: core.prototype_positions(store), (lvq._state.store,)),
    ]
    for function, arguments in calls:
        function(*copies(arguments), run)
        refused = 0
        for bad in spoiled(arguments):
            try:
                function(*bad, run)
            except (ValueError, TypeError):
                refused += 1
        assert refused
