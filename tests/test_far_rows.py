"""No estimator is sure of a row that is far from all it has seen, and other rows are left as they were."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fewlabel
from fewlabel._operators import Fade
from fewlabel._stats import FADE, fit_distance
from fewlabel._utils import RowsInMemory
from samples import blobs, keep_labels
from stored_models import FOLDER
from test_contract import ESTIMATORS, ON_BAGS

ROWS, CLASSES = blobs((200,) * 3)
X, NEW = np.abs(ROWS[::2]), np.abs(ROWS[1::2])
Y = keep_labels(CLASSES[::2], 12)
FAR = np.vstack([X[:6] + 1e5 * np.eye(6), 1e4 * X[:6], np.full((1, 6), 1e9)])

# Naive Bayes rescales each document unless it is told not to, and then none is far.
MODELS = [
    *(
        make()
        for make in ESTIMATORS + ON_BAGS
        if make not in (fewlabel.AutoClassifier, fewlabel.NaiveBayesEM)
    ),
    fewlabel.NaiveBayesEM(doc_length=None),
    fewlabel.GaussianEM(covariance_type="full"),
    fewlabel.LapSVM(kernel="linear"),
    fewlabel.ProportionClassifier(kernel="linear"),
    fewlabel.SelfTraining(RandomForestClassifier(5), max_iter=1),
]


@pytest.mark.parametrize("template", MODELS, ids=repr)
def test_only_far_rows_fade(template, monkeypatch, tmp_path):
    model = clone(template).fit(X, Y)
    far, near, labels = model.predict_proba(FAR), model.predict_proba(NEW), model.predict(FAR)
    assert_allclose(far, 1 / 3, atol=0.05)
    assert_allclose(far.sum(axis=1), 1)
    if type(model) in ESTIMATORS:
        fewlabel.save(model, tmp_path / "model")
        assert_allclose(fewlabel.load(tmp_path / "model").predict_proba(FAR), far)

    monkeypatch.setattr(Fade, "__call__", lambda self, probabilities, distances: probabilities)
    assert_array_equal(model.predict_proba(NEW), near)
    assert_array_equal(model.predict(FAR), labels)


@pytest.mark.parametrize("load", [load_digits, load_breast_cancer])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_new_rows_of_real_tables_are_near_even_to_a_small_sample(load, container):
    rows = np.random.default_rng(0).permutation(load().data)
    distance = fit_distance(RowsInMemory(container(rows[:60])))
    assert distance(rows[:60]).max() <= 1 + 1e-9
    assert np.mean(distance(rows[60:]) > FADE.span) < 0.01
    assert_allclose(distance(sp.csr_array(rows)), distance(rows))


def test_a_rare_group_of_training_rows_is_not_far():
    rows = np.random.default_rng(0).standard_normal((20_000, 3))
    rows[1:4] += 500  # between the rows of the sample
    assert fit_distance(RowsInMemory(rows))(rows[1:4] + 1).max() < FADE.span


def test_a_wrapper_measures_only_what_its_classifier_sees():
    frame = pd.DataFrame(X).add_prefix("x").assign(id=range(len(X)))
    drop = make_column_transformer(("drop", ["id"]), remainder="passthrough")
    model = fewlabel.SelfTraining(make_pipeline(drop, LogisticRegression()), max_iter=1).fit(frame, Y)
    assert_array_equal(model.predict_proba(frame.assign(id=10**9)), model.predict_proba(frame))
    assert model.predict_proba(frame.assign(x0=1e6)).max() < 0.4


@pytest.mark.parametrize("make", [fewlabel.NaiveBayesEM, fewlabel.SelfTraining, fewlabel.MeanMap])
def test_a_long_document_is_not_far(make):
    rates = 0.01 + 0.2 * (np.arange(600) % 3 == CLASSES[::2, None])
    counts = sp.csr_array(np.random.default_rng(0).poisson(rates).astype(float))
    model = make().fit(counts, Y)
    assert_allclose(model.predict_proba(1000 * counts), model.predict_proba(counts), atol=1e-5)


@pytest.mark.parametrize("name", ["GaussianEM", "OnlineLVQ", "CoTraining"])
def test_a_first_version_model_stays_as_sure_as_it_was(name):
    model = fewlabel.load(FOLDER / "v1" / f"{name}.fewlabel")
    assert model.predict_proba(1e4 * np.eye(4)).max() > 0.99
