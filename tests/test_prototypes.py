"""The stream learners as their users meet them."""

import pickle
import signal
import threading
from collections import Counter

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_wine
from sklearn.exceptions import NotFittedError

from fewlabel.prototypes import OnlineCodebook, OnlineLVQ, evaluate_stream
from samples import accuracy, blobs, keep_labels

both = pytest.mark.parametrize("make", [OnlineLVQ, OnlineCodebook])


@pytest.fixture
def data():
    X, truth = blobs()
    return X, keep_labels(truth, 8), truth


def as_dicts(X):
    return [dict(zip("abcdef", row, strict=True)) for row in X.tolist()]


def topics(rows, seed):
    """Sparse documents of 30 words, 30% of which come from their class's own 300."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(4, size=rows)
    own = 300 * truth[:, None] + rng.integers(300, size=(rows, 30))
    words = np.where(rng.random((rows, 30)) < 0.3, own, rng.integers(3000, size=(rows, 30)))
    return sp.csr_array((np.ones(words.size), words.ravel(), 30 * np.arange(rows + 1)), (rows, 3000)), truth


# ---- Learning


def test_without_a_criterion_unlabelled_rows_leave_no_trace(data):
    X, y, _ = data
    labelled_only = OnlineLVQ(3).fit(X[y >= 0], y[y >= 0]).prototypes_
    assert_array_equal(OnlineLVQ(3, "none").fit(X, y).prototypes_, labelled_only)
    assert_array_equal(OnlineLVQ(3, "ng").fit(X[y >= 0], y[y >= 0]).prototypes_, labelled_only)
    assert not np.allclose(OnlineLVQ(3).fit(X, y).prototypes_, labelled_only)


@pytest.mark.parametrize("criterion", ["gmm", "ng"])
def test_unlabelled_rows_help_lvq_on_clustered_text(criterion):
    (X, truth), test = topics(6000, 0), topics(1000, 1)
    y = keep_labels(truth, 25)
    assert OnlineLVQ(1, criterion).fit(X, y).score(*test) > OnlineLVQ(1, "none").fit(X, y).score(*test) + 0.02


def test_unlabelled_rows_help_the_codebook_on_digits():
    X, truth = load_digits(return_X_y=True)
    y = keep_labels(truth, 3)
    alone = OnlineLVQ(criterion="none").fit(X, y)
    assert (
        accuracy(OnlineCodebook().fit(X, y).predict(X), truth, y)
        > accuracy(alone.predict(X), truth, y) + 0.04
    )


@both
def test_a_stream_sorted_by_class(make):
    X, truth = blobs([3000] * 5)
    order = np.argsort(truth, kind="stable")
    assert make().fit(X[order], keep_labels(truth, 15)[order]).score(X, truth) > 0.98


@both
def test_forgetting_follows_a_swap_of_classes(make):
    X, truth = blobs((4000, 4000))
    truth[6000:] = 1 - truth[6000:]
    y = keep_labels(truth, 400)
    assert make(half_life=200).fit(X, y).score(X[6000:], truth[6000:]) > 0.95
    if make is OnlineCodebook:
        assert make().fit(X, y).score(X[6000:], truth[6000:]) < 0.5


@both
def test_forgetting_tracks_a_moving_boundary(make):
    X, _ = blobs([6000], columns=2, gap=0)
    angles = np.linspace(0, 2 * np.pi, len(X))
    truth = (X[:, 0] * np.cos(angles) + X[:, 1] * np.sin(angles) > 0).astype(int)
    y = keep_labels(truth, 300)
    forgetting, remembering = (make(half_life=h).fit(X, y).score(X, X[:, 0] > 0) for h in (150, None))
    assert forgetting > max(0.8, remembering + 0.05)


@both
def test_a_long_silence_does_not_erase_the_labels(make):
    X, truth = blobs([7000] * 3)
    y = np.where(np.arange(len(X)) < 200, truth, -1)
    assert make(half_life=500).fit(X, y).score(X, truth) > 0.95


@both
def test_mixed_units_are_standardised(make):
    X, truth = load_wine(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(X))
    X, truth = X[order], truth[order]
    y = keep_labels(truth, 8)
    assert make().fit(X, y).score(X, truth) > 0.9 > 0.8 > make(standardize=False).fit(X, y).score(X, truth)


@both
def test_a_useless_huge_column_and_a_far_origin_do_no_harm(make, data):
    X, y, truth = data
    X = X * [1, 1, 1, 1, 1, 1000] + 1e10
    assert make().fit(X, y).score(X, truth) > 0.97


@both
def test_pixels_are_not_hurt_by_the_default_scaling(make):
    X, truth = load_digits(return_X_y=True)
    y = keep_labels(truth, 10)
    assert make().fit(X, y).score(X, truth) > make(standardize=False).fit(X, y).score(X, truth) - 0.01


@both
@pytest.mark.parametrize("label", [-1, 0])
def test_a_wild_row_does_no_harm(make, label):
    X, truth = blobs([400] * 3)
    y = keep_labels(truth, 30)
    wild = X.copy()
    wild[600], y[600] = 1e30, label
    assert make().fit(wild, y).score(X, truth) > 0.98


def test_lvq_probabilities_are_calibrated():
    X, truth = blobs([5000] * 3, gap=1.5)
    shares = OnlineLVQ().fit(X[:10_000], keep_labels(truth[:10_000], 300)).predict_proba(X[10_000:])
    assert shares.max(axis=1).mean() == pytest.approx(
        np.mean(shares.argmax(axis=1) == truth[10_000:]), abs=0.04
    )


@both
def test_the_model_does_not_grow(make):
    X, truth = blobs([2000] * 3)
    model = make().fit(X, truth)
    size = len(pickle.dumps(model))
    assert len(pickle.dumps(model.partial_fit(X, truth).partial_fit(X))) == size


# ---- Labels


@both
def test_classes_appear_mid_stream_after_batches_without_labels(make, data):
    X, _, truth = data
    names = np.array(["pear", "fig", "apple"])[truth]
    model = make().partial_fit(X).partial_fit(X, [None] * len(X))
    assert model.predict_one(X[0]) is None
    with pytest.raises(NotFittedError, match="no labelled row"):
        model.predict(X)
    with pytest.raises(NotFittedError, match="no labelled row"):
        model.score(X, names)
    assert set(model.partial_fit(X[truth == 0], names[truth == 0]).predict(X)) == {"pear"}
    model.partial_fit(X[truth > 0], names[truth > 0])
    assert model.classes_.tolist() == ["apple", "fig", "pear"]
    assert model.score(X, names) > 0.98


@both
def test_declared_classes_have_a_column_before_they_appear(make, data):
    X, y, truth = data
    model = make().partial_fit(X, np.where(y < 0, -1, 2 * y), classes={0, 1, 2, 3}).partial_fit([], [])
    assert model.classes_.tolist() == [0, 1, 2, 3, 4]
    assert not model.predict_proba(X)[:, [1, 3]].any()
    assert model.score(X, 2 * truth) > 0.98


@both
def test_an_empty_batch_declares_its_classes(make, data):
    X, y, truth = data
    model = make().partial_fit([], [], classes=[-1, 0, 1])
    model.learn_one(X[0], truth[0] - 1)
    assert_array_equal(model.partial_fit(X, truth - 1).predict(X), truth - 1)
    assert model.partial_fit(X[:0], classes=[7]).classes_.tolist() == [-1, 0, 1, 7]
    assert model.fit(X, y).classes_.tolist() == [0, 1, 2]


@both
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_minus_one_beside_plus_one(make, method):
    X, truth = blobs((100, 100))
    signs = 2 * truth - 1
    model = getattr(make(), method)(X, signs)
    with pytest.raises(ValueError, match="unlabeled=None"):
        model.predict(X)
    assert model.predict_one(X[0]) is None
    with pytest.raises(ValueError, match="earlier rows"):
        model.partial_fit(X, signs, classes=[-1, 1])
    model.learn_one(X[truth == 0][0], 0)
    assert set(model.predict(X)) == {0, 1}

    assert getattr(make(unlabeled=None), method)(X, signs).score(X, signs) > 0.98
    declared = getattr(make(), method)(X, signs, classes=[-1, 1])
    assert declared.unlabeled_ is None
    assert declared.partial_fit(X, signs).score(X, signs) > 0.98


@both
def test_plus_one_alone_is_no_cause_for_doubt(make):
    for model, other in (make(), None), (make(unlabeled=-1), -1):
        model.learn_one([0.0], 1)
        model.learn_one([1.0], other)
        assert model.predict_one([1.0]) == 1


@both
def test_every_blank_is_unlabelled_in_single_rows(make):
    model = make()
    for value, label in enumerate([None, "a", np.nan, "", pd.NA, -1, "-1", "nan", np.str_("b"), -1.0]):
        model.learn_one([value], label)
    assert model.classes_.tolist() == ["a", "b"]


# ---- Single rows


@both
@pytest.mark.parametrize(
    "split",
    [
        list,
        np.ndarray.tolist,
        as_dicts,
        lambda X: [dict(sorted(row.items(), reverse=i > 0)) for i, row in enumerate(as_dicts(X))],
        lambda X: list(map(pd.Series, as_dicts(X))),
        lambda X: [pd.DataFrame([row]).iloc[:, :: (-1) ** i] for i, row in enumerate(as_dicts(X))],
        lambda X: list(sp.csr_matrix(X)),
    ],
)
def test_single_rows_give_the_batch_result(make, data, split):
    X, y, _ = data
    model, batch, rows = make(), make().fit(X, y), split(X)
    assert (model.predict_one(rows[0]), model.predict_proba_one(rows[0])) == (None, {})
    for row, label in zip(rows, y, strict=True):
        model.learn_one(row, label)
    assert [model.predict_one(row) for row in rows[:20]] == batch.predict(X[:20]).tolist()
    assert model.predict_proba_one(rows[3]) == dict(enumerate(batch.predict_proba(X)[3]))


@both
def test_dicts_and_frames_share_their_names(make, data):
    X, y, _ = data
    frame = pd.DataFrame(as_dicts(X))
    model = make()
    model.learn_one(as_dicts(X)[0], y[0])
    model.partial_fit(frame[1:], y[1:])
    assert model.predict_proba_one(as_dicts(X)[5]) == make().fit(frame, y).predict_proba_one(as_dicts(X)[5])
    with pytest.raises(ValueError, match="began without"):
        make().fit(X, y).predict_one(as_dicts(X)[0])


# ---- Errors


ROW = dict.fromkeys("abcdef", 1.0)


@both
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.partial_fit(pd.DataFrame([ROW, ROW | {"c": np.nan}]), [0, 7]), "NaN"),
        (lambda model: model.partial_fit(pd.DataFrame([ROW, ROW | {"c": np.inf}]), [0, 1]), "inf"),
        (lambda model: model.partial_fit(pd.DataFrame([ROW | {"g": 1}]), [0]), "feature names"),
        (lambda model: model.partial_fit(pd.DataFrame([ROW]), [0, 1]), "1 rows and y has 2"),
        (lambda model: model.partial_fit(pd.DataFrame([ROW]), [0.5]), "continuous"),
        (lambda model: model.partial_fit(pd.DataFrame([ROW]), [0], classes=["a"]), "mixes text"),
        (lambda model: model.learn_one(ROW, "a"), "mixes text"),
        (lambda model: model.learn_one(ROW, [0, 1]), "1d array|one label"),
        (lambda model: model.learn_one(ROW | {"c": None}, 7), "NaN"),
        (lambda model: model.learn_one(ROW | {"c": 1e200}, 0), "beyond 1e150"),
        (lambda model: model.learn_one(ROW | {"c": "red"}, 0), "one number"),
        (lambda model: model.learn_one(ROW | {"g": 1}, 0), r"New columns: \['g'\]"),
        (lambda model: model.learn_one({"a": 1}, 0), r"missing columns: \['b'"),
        (lambda model: model.learn_one(Counter("abcdez"), 0), r"New columns: \['z'\]"),
        (lambda model: model.learn_one(pd.DataFrame([ROW])[list("abcdefa")], 0), "column named 'a'"),
        (lambda model: model.learn_one(np.ones(5), 0), "expecting 6"),
        (lambda model: model.learn_one(np.ones((2, 6)), 0), "one row"),
    ],
)
def test_bad_input_leaves_the_model_untouched(make, data, call, message):
    X, y, _ = data
    model = make().fit(pd.DataFrame(as_dicts(X)), y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        call(model)
    assert pickle.dumps(model) == before


@both
def test_a_bad_first_row_starts_nothing(make):
    model = make()
    with pytest.raises(ValueError, match="NaN"):
        model.learn_one({"a": np.nan}, 0)
    assert vars(model) == vars(make())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (OnlineLVQ(0), "prototypes_per_class"),
        (OnlineLVQ(10**9), "Lower prototypes_per_class"),
        (OnlineLVQ(criterion="em"), "criterion"),
        (OnlineLVQ(modulation=None), "modulation"),
        (OnlineLVQ(half_life=0), "half_life"),
        (OnlineLVQ(standardize="yes"), "standardize"),
        (OnlineLVQ(standardize=True, metric="cosine"), "Euclidean"),
        (OnlineCodebook(10**6), "at most 8192"),
        (OnlineCodebook(n_neighbors=0), "n_neighbors"),
        (OnlineCodebook(smoothing=0), "smoothing"),
    ],
)
def test_bad_parameters_are_named(data, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*data[:2])


def test_parameters_set_mid_stream_take_effect_or_are_refused(data):
    X, y, _ = data
    model = OnlineLVQ().fit(X, y)
    before = model.prototypes_
    assert_array_equal(model.set_params(criterion="none").partial_fit(X).prototypes_, before)
    model.set_params(prototypes_per_class=np.int64(10), alpha=0.1)
    assert_array_equal(model.partial_fit(X).prototypes_, before)
    with pytest.raises(ValueError, match="prototypes_per_class was 10"):
        model.set_params(prototypes_per_class=3).learn_one(X[0], 0)
    book = OnlineCodebook().fit(X, y)
    book.predict(X)
    expected = OnlineCodebook(smoothing=9).fit(X, y).predict_proba(X)
    assert_array_equal(book.set_params(smoothing=9).predict_proba(X), expected)


@both
def test_a_model_mapped_read_only_keeps_learning(make, data, tmp_path):
    X, y, truth = data
    joblib.dump(make().fit(X, y), tmp_path / "model")
    assert joblib.load(tmp_path / "model", mmap_mode="r").partial_fit(X, y).score(X, truth) > 0.98


def test_ctrl_c_leaves_a_sound_model():
    rng = np.random.default_rng(0)
    X = sp.random_array((400_000, 900), density=0.003, random_state=rng, format="csr")  # minutes of work
    model = OnlineCodebook(2000).fit(X[:9], np.arange(9) % 2)
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X)
    assert_allclose(model.predict_proba(X[:9]).sum(axis=1), 1)


# ---- Test, then train


@both
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array, lambda X: pd.DataFrame(as_dicts(X))])
def test_each_row_is_predicted_before_it_is_learned(make, convert):
    X, truth = blobs((20, 20, 20), gap=2)
    y = keep_labels(truth, 6)
    expected = [make().partial_fit(X[:t], y[:t]).predict_one(X[t]) for t in range(len(X))]
    result = evaluate_stream(make(), convert(X), y, truth)
    assert result.predictions.tolist() == expected
    right = np.array(expected) == truth
    assert result.accuracy == right.mean()
    assert result.rolling_accuracy(10)[-1] == pytest.approx(right[-10:].mean())
    assert evaluate_stream(make(), convert(X), y).accuracy == right[y >= 0].mean()


@pytest.mark.parametrize("half_life", [None, 100])
def test_predictions_keep_up_while_the_codebook_fills_and_after(half_life):
    X, truth = blobs((200, 200, 200))
    y = np.where(np.arange(len(X)) % 9 == 0, truth, -1)
    model = OnlineCodebook(250, half_life=half_life)
    assert evaluate_stream(model, X, y, truth).correct[150:].mean() > 0.97
    assert_array_equal(
        model.predict_proba(X), OnlineCodebook(250, half_life=half_life).fit(X, y).predict_proba(X)
    )


def test_evaluation_needs_labels_and_checks_before_it_trains(data):
    X, y, _ = data
    model = OnlineLVQ()
    with pytest.raises(ValueError, match="no labelled row"):
        evaluate_stream(model, X, np.full(len(X), -1))
    with pytest.raises(ValueError, match="inconsistent"):
        evaluate_stream(model, X, y[1:])
    with pytest.raises(ValueError, match="unlabeled=None"):
        evaluate_stream(model, X, np.where(y == 1, 1, -1))
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("convert", [pd.DataFrame, lambda y: np.ma.masked_less(y, 0)])
def test_evaluation_reads_labels_as_fit_does(data, convert):
    X, y, truth = data
    model = OnlineLVQ()
    result = evaluate_stream(model, X, convert(y), truth)
    assert model.classes_.tolist() == [0, 1, 2]
    assert_array_equal(result.predictions, evaluate_stream(OnlineLVQ(), X, y, truth).predictions)


def test_evaluation_takes_a_frame_after_arrays_and_refuses_truth_of_another_type(data):
    X, y, truth = data
    assert evaluate_stream(OnlineLVQ().fit(X, y), pd.DataFrame(as_dicts(X)), y, truth).accuracy == 1
    with pytest.raises(ValueError, match="truth holds labels like '0'"):
        evaluate_stream(OnlineLVQ(), X, y, truth.astype(str))


@pytest.mark.parametrize("make", [OnlineLVQ, OnlineCodebook])
@pytest.mark.parametrize("sentinel", [-999, -9999, 1e9])
def test_a_recurring_sentinel_does_not_silence_its_column(make, sentinel):
    X, truth = blobs([7000] * 3, columns=4, gap=3.5)
    dirty = X.copy()
    dirty[100::500, 0] = sentinel
    assert make().fit(dirty, keep_labels(truth, 70)).score(X, truth) > 0.97
