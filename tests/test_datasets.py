"""The network generator and the label-noise helper."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.stats import chisquare

from fewlabel.datasets import add_label_noise, make_network


@pytest.mark.parametrize(("nodes", "classes", "degree", "mixing"), [(512, 4, 128, 0.25), (50_001, 3, 4, 0.6)])
def test_a_network_has_its_degree_and_mixing(nodes, classes, degree, mixing):
    graph, y = make_network(nodes, n_classes=classes, degree=degree, mixing=mixing)
    assert (graph != graph.T).nnz == 0
    assert not graph.diagonal().any()
    assert np.all(graph.data == 1)
    assert np.ptp(np.bincount(y, minlength=classes)) <= 1
    rows, columns = graph.nonzero()
    assert np.mean(y[rows] != y[columns]) == pytest.approx(mixing, abs=0.01)
    assert np.bincount(y[rows]) / np.bincount(y) == pytest.approx(degree, rel=0.02)


def test_every_possible_link_can_be_drawn():
    graph, y = make_network(12, degree=11, mixing=9 / 11)
    assert_array_equal(graph.toarray(), 1 - np.eye(12))
    graph, y = make_network(12, degree=2, mixing=0)
    assert_array_equal(graph.toarray(), (y[:, None] == y) - np.eye(12))


def test_the_seed_fixes_the_network():
    first, again, other = (make_network(64, degree=8, random_state=seed)[0] for seed in (1, 1, 2))
    assert (first != again).nnz == 0 < (first != other).nnz


@given(labels=st.integers(20, 80), share=st.floats(0, 0.8), seed=st.integers(0, 1000))
def test_noise_changes_the_stated_number_of_labels(labels, share, seed):
    y = np.r_[np.arange(labels) % 4 * 10, np.full(9, -1)]
    y.flags.writeable = False
    noisy = add_label_noise(y, share, random_state=seed)
    assert np.sum(noisy != y) == round(share * labels)
    assert_array_equal(noisy == -1, y == -1)
    assert set(noisy[noisy == y]) == set(noisy) == set(y)


def test_wrong_labels_are_uniform():
    y = np.repeat([0, 1, 2], 3000)
    noisy = add_label_noise(y, 0.5)
    assert chisquare(np.unique((3 * y + noisy)[noisy != y], return_counts=True)[1]).pvalue > 0.01


def test_noise_keeps_the_type_of_labels():
    values = ["cat", "dog", None] * 10
    series = pd.Series(values, index=range(100, 130), dtype="category", name="pet")
    noisy = add_label_noise(series, 0.5)
    assert (noisy.dtype, noisy.name) == (series.dtype, "pet")
    assert noisy.isna().equals(series.isna())
    assert (noisy.dropna() != series.dropna()).sum() == 10
    assert add_label_noise(values, 0.5).tolist() == [None if pd.isna(value) else value for value in noisy]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make_network(16, degree=10), "links inside classes"),
        (lambda: make_network(16, degree=14, mixing=1), "links between classes"),
        (lambda: make_network(7), "n_nodes"),
        (lambda: make_network(mixing=2), "mixing"),
        (lambda: add_label_noise([0, 1, 2], 0.5), "keeps a right one"),
        (lambda: add_label_noise([0, 0, -1], 0.5), "one class"),
        (lambda: add_label_noise([0, 1, 2], 30), "share"),
    ],
)
def test_impossible_requests_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
