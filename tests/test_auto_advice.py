"""Refitting with `update`, and what AutoClassifier says of columns, words and rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import pairwise_distances

import fewlabel
from fewlabel import AutoClassifier
from samples import blobs, keep_labels


def shop(rows=900):
    """Three of twelve columns decide the class, two of them only together."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 10))).add_prefix("x")
    frame = frame.assign(plan=rng.choice([*"abc"], rows), town=rng.choice([*"pqrs"], rows))
    truth = np.where(((frame.x2 > 0) ^ (frame.x7 > 0)) & (frame.plan != "c"), "leaves", "stays")
    return frame, np.where(np.arange(rows) < 400, truth, None)


@pytest.fixture(scope="module")
def model():
    return AutoClassifier().fit(*shop())


@pytest.mark.parametrize("most_nodes", [100, 100_000])
@pytest.mark.parametrize("classes", [3, 14])
def test_update_gives_a_fresh_fits_result(classes, most_nodes, monkeypatch):
    monkeypatch.setattr("fewlabel.auto._constants.MOST_NODES", most_nodes)
    X, truth = blobs((20,) * classes + (200,), columns=16, gap=4)
    model = AutoClassifier().fit(X, np.where(truth < 2, keep_labels(truth, 3), -1))
    y = keep_labels(truth, 4, seed=1)
    fresh = AutoClassifier().fit(X, y)
    assert model.update(y) is model
    assert_array_equal(model.label_distributions_, fresh.label_distributions_)
    assert_array_equal(model.predict_proba(X + 0.1), fresh.predict_proba(X + 0.1))
    assert model.column_importances_ == fresh.column_importances_
    assert model.summary() == fresh.summary()


def test_update_refuses_changed_rows_and_keeps_the_model():
    X, truth = blobs()
    model = AutoClassifier().fit(X, y := keep_labels(truth, 3))
    before = model.label_distributions_
    with pytest.raises(ValueError, match="299"):
        model.update(y[1:])
    X[5, 2] += 1
    with pytest.raises(ValueError, match="X has been changed"):
        model.update(y)
    assert model.label_distributions_ is before


def test_a_loaded_model_keeps_its_importances_but_needs_the_rows_for_more(model, tmp_path):
    fewlabel.save(model, tmp_path / "model.fewlabel")
    for copy in fewlabel.load(tmp_path / "model.fewlabel"), pickle.loads(pickle.dumps(model)):
        assert copy.column_importances_ == model.column_importances_
        with pytest.raises(ValueError, match="update needs the rows"):
            copy.update(shop()[1])
        with pytest.raises(ValueError, match="explain needs the rows"):
            copy.explain([0])


def test_the_columns_that_decide_rank_first(model):
    assert set(list(model.column_importances_)[:3]) == {"x2", "x7", "plan"}
    assert set(model.column_importances_) == set(shop()[0])
    assert sum(model.column_importances_.values()) == pytest.approx(1)


def test_explain_names_the_nearest_labels_and_the_deciding_column(model):
    frame = shop()[0][400:]
    rows = frame.index[(frame.plan == "c") & (frame.x2 * frame.x7 < -0.5)][:5]
    found = model.explain(rows, n=3)
    assert list(found) == ["row", "label", "confidence", "neighbors", "reasons"]
    assert_array_equal(found["label"], model.transduction_[rows])
    assert_allclose(found["confidence"], model.label_distributions_[rows].max(axis=1))
    assert [next(iter(reasons)) for reasons in found["reasons"]] == ["plan"] * 5
    nearest = np.argsort(pairwise_distances(model.embedding_[rows], model.embedding_[:400]), axis=1)[:, :3]
    assert found["neighbors"].tolist() == nearest.tolist()
    assert model.explain([]).empty


@pytest.mark.parametrize("rows", [[900], [-1], ["a"], [0.5]])
def test_explain_refuses_what_is_no_position(model, rows):
    with pytest.raises(ValueError, match="rows must be positions"):
        model.explain(rows)


def test_the_words_that_decide_are_named():
    rng, truth = np.random.default_rng(0), np.arange(400) % 2
    texts = [
        " ".join([["refund", "parcel"][kind], *(f"word{n}" for n in rng.integers(300, size=7))])
        for kind in truth
    ]
    model = AutoClassifier().fit(pd.DataFrame({"note": texts}), keep_labels(truth, 20))
    assert [words[0] for words in model.class_words_.values()] == ["refund", "parcel"]
    assert [next(iter(own)) for own in model.explain([398, 399])["reasons"]] == [
        "note has refund",
        "note has parcel",
    ]

    counts = sp.csr_array(np.c_[rng.poisson(0.02, (400, 300)), np.eye(2)[truth]])
    assert set(list(AutoClassifier().fit(counts, keep_labels(truth, 20)).column_importances_)[:2]) == {
        300,
        301,
    }


def test_find_turns_up_a_rare_class_without_near_copies():
    X, truth = blobs((1960, 40), gap=2)
    y = np.where(truth == 1, keep_labels(truth, 3), np.where(np.arange(2000) < 60, 0, -1))
    copies = 2.5 * np.eye(6)[1] - np.eye(6)[0] + 1e-3 * np.random.default_rng(0).normal(size=(30, 6))
    model = AutoClassifier().fit(np.vstack([X, copies]), np.r_[y, np.full(30, -1)])
    rows = model.suggest(20, find=1)
    assert np.sum(rows >= 2000) <= 1
    assert truth[rows[rows < 2000]].mean() > 0.3
    assert (y[rows[rows < 2000]] < 0).all()
    with pytest.raises(ValueError, match=r"one of the classes \[0, 1\], not 'fraud'"):
        model.suggest(5, find="fraud")
