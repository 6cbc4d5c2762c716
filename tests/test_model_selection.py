"""scikit-learn's tools that take every value of y for a class, through WithUnlabeled."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fewlabel import LLGC, GaussianEM, OnlineLVQ, SelfTraining
from fewlabel.model_selection import LabeledKFold, WithUnlabeled
from samples import blobs, keep_labels

X, TRUTH = blobs(gap=4)
Y = keep_labels(TRUTH, 10)
KNOWN = Y >= 0


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sp.csr_array])
def test_out_of_fold_probabilities_are_those_of_fits_with_the_fold_left_out(container):
    model, rows, y = WithUnlabeled(LLGC(), container(X[~KNOWN])), X[KNOWN], Y[KNOWN]
    found = cross_val_predict(model, container(rows), y, cv=LabeledKFold(), method="predict_proba")
    for train, test in LabeledKFold().split(rows, y):
        by_hand = LLGC().fit(np.vstack([X[~KNOWN], rows[train]]), np.r_[Y[~KNOWN], y[train]])
        assert_allclose(found[test], by_hand.predict_proba(rows[test]))


@pytest.mark.parametrize(
    "inner", [make_pipeline(StandardScaler(), GaussianEM()), OnlineLVQ(2), SelfTraining()]
)
@pytest.mark.parametrize("names", [[0, 1, 2], ["ash", "elm", "oak"], [-1, 1, 5]])
def test_calibration_and_predictions_have_the_true_classes_only(inner, names):
    model, y = WithUnlabeled(inner, X[~KNOWN]), np.array(names)[Y[KNOWN]]
    folds = LabeledKFold(unlabeled=None)
    calibrated = CalibratedClassifierCV(model, cv=folds).fit(X[KNOWN], y)
    assert_array_equal(calibrated.classes_, names)
    assert calibrated.score(X, np.array(names)[TRUTH]) > 0.85
    assert np.mean(cross_val_predict(model, X[KNOWN], y, cv=folds) == y) > 0.8
