import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning

from fewlabel._utils._core import core
from fewlabel._utils._runtime import Run
from fewlabel.lapsvm import LapSVM, MarkovLapSVM, density_energies, margin_energies, markov_sample
from reference import lapsvm as reference
from samples import blobs, keep_labels

ENERGIES = np.array([0.0, 0.3, 1.0, 2.0, 3.5])


def flipped(truth, share, seed=0):
    return np.where(np.random.default_rng(seed).random(len(truth)) < share, 1 - truth, truth)


# ---- The chain


@pytest.mark.kernel
def test_the_acceptance_rate_is_that_of_the_stationary_distribution():
    sample = markov_sample(ENERGIES, 1, burn_in=400_000)
    expected = reference.stationary(ENERGIES) @ reference.moves(ENERGIES).sum(axis=1)
    assert sample.acceptance_rate == pytest.approx(expected, abs=0.004)


@pytest.mark.kernel
@pytest.mark.parametrize("energies", [ENERGIES, np.full(5, 7.0)])
def test_the_first_row_collected_follows_the_transition_matrix(energies):
    moves = reference.moves(energies)
    expected = reference.stationary(energies) @ (moves / moves.sum(axis=1, keepdims=True))
    rows = [core.run_chain(energies, 1, 100, seed, Run(1))[0][0] for seed in range(5000)]
    assert chisquare(np.bincount(rows), 5000 * expected).pvalue > 1e-3


@pytest.mark.kernel
def test_a_stuck_chain_warns_and_fills_up_by_weight():
    energies = np.r_[-1000, ENERGIES]
    with pytest.warns(ConvergenceWarning, match="1 were drawn directly"):
        assert markov_sample(energies, 2).rows[0] == 0
    rows = [core.run_chain(energies, 2, 200, seed, Run(1))[0][1] for seed in range(3000)]
    assert chisquare(np.bincount(rows)[1:], 3000 * reference.stationary(ENERGIES)).pvalue > 1e-3


@given(
    sizes=st.lists(st.integers(1, 60), min_size=1, max_size=6),
    extra=st.integers(0, 200),
    seed=st.integers(0, 99),
)
@example(sizes=[60, 60, 4], extra=57, seed=0)
def test_a_sample_is_distinct_repeatable_and_in_proportion(sizes, extra, seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    energies, size = rng.random(len(groups)), len(sizes) + extra
    rows = markov_sample(energies, size, stratify=groups.astype(str), random_state=seed).rows
    assert len(rows) == min(size, len(groups))
    assert np.all(np.diff(rows) > 0)
    assert_array_equal(rows, markov_sample(energies, size, stratify=groups, random_state=seed).rows)
    share = (len(rows) - len(sizes)) / max(len(groups) - len(sizes), 1)
    counts, due = np.bincount(groups[rows]), 1 + share * (np.array(sizes) - 1)
    floors = np.minimum(sizes, min(10, size // (4 * len(sizes))))
    top_up = np.maximum(floors - np.floor(due), 0).sum()  # 0 unless a group is rare
    assert np.all(counts >= floors)
    assert np.all((counts < due + 1) | (counts == floors))
    assert np.all(counts > due - 1 - top_up)


def test_margin_energies_by_hand():
    assert_allclose(margin_energies([2, 0.5, -0.25]), [0, 0.5, 0.75])
    assert_allclose(margin_energies([2, 0.5, -0.25], [0, 1, -1]), [3, 0.5, 0.75])
    assert_allclose(margin_energies([2, 0.5, -0.25], [0, 1, 1], rule="wrong_side"), [8, 0, 1])
    assert_allclose(margin_energies([[1, 0, -1], [1, 0, -1]], [-1, 2]), [0.5, 2])


def test_density_energies_by_hand():
    X, _ = blobs()
    reach = np.sort(np.linalg.norm(X[:, None] - X, axis=2), axis=1)[:, 10]
    assert_allclose(density_energies(X), 4 * np.maximum(reach / np.quantile(reach, 0.25) - 1, 0), atol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: markov_sample([0, np.nan], 1), "row 1 has nan"),
        (lambda: markov_sample([], 1), "one number for each row"),
        (lambda: markov_sample([0, 1], 0), "size"),
        (lambda: markov_sample([0, 1], 1, burn_in=-1), "burn_in"),
        (lambda: markov_sample([0, 1], 1, stratify=[0]), "stratify"),
        (lambda: markov_sample([0, 1], 1, stratify=[0, 1]), "2 groups"),
        (lambda: margin_energies([0, np.inf]), "finite"),
        (lambda: margin_energies([0, 1], [0, 2]), "codes"),
        (lambda: margin_energies([0, 1], ["a", "b"]), "codes"),
        (lambda: MarkovLapSVM(2).fit(*blobs()), "subsample_size, for 3 classes"),
        (lambda: MarkovLapSVM(max_labeled=2).fit(*blobs()), "max_labeled"),
        (lambda: MarkovLapSVM(labeled_rule="density").fit(*blobs()), "labeled_rule"),
        (lambda: MarkovLapSVM(unlabeled_rule="wrong_side").fit(*blobs()), "unlabeled_rule"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


# ---- The estimator


@pytest.mark.parametrize("size", [100, 1000])
def test_it_is_lapsvm_on_the_chosen_rows(size):
    X, truth = blobs(gap=3)
    y = keep_labels(truth, 8)
    model = MarkovLapSVM(size).fit(X, y)
    rows = model.subsample_
    assert len(rows) == min(size, 300)
    assert set(np.flatnonzero(y >= 0)) <= set(rows)
    assert set(model.support_) <= set(rows)
    assert 0.5 < model.acceptance_rate_ < 1 if size == 100 else model.acceptance_rate_ == 1
    assert_allclose(
        model.decision_function(X), LapSVM().fit(X[rows], y[rows]).decision_function(X), atol=2e-3
    )


@pytest.mark.parametrize("rule", ["wrong_side", "loss"])
def test_the_chain_avoids_flipped_labels(rule):
    X, truth = make_moons(4000, noise=0.1, random_state=0)
    y = flipped(truth, 0.25)
    model = MarkovLapSVM(300, labeled_rule=rule).fit(X, y)
    uniform = MarkovLapSVM(300, labeled_rule="uniform").fit(X, y)
    assert np.mean((y != truth)[model.subsample_]) < 0.17 < np.mean((y != truth)[uniform.subsample_])
    assert np.mean(model.transduction_ == truth) > 0.97
    # Confidence is about the labels as given, of which the chosen ones would flatter it.
    assert model.label_distributions_.max(axis=1).mean() == pytest.approx(0.75, abs=0.05)


def test_the_density_rule_avoids_scattered_rows():
    X, truth = blobs([500] * 3)
    junk = np.random.default_rng(1).uniform(-10, 15, X.shape)
    y = np.r_[keep_labels(truth, 5), np.full(len(junk), -1)]
    model = MarkovLapSVM(300, unlabeled_rule="density").fit(np.vstack([X, junk]), y)
    assert np.mean(model.subsample_ >= len(X)) < 0.05


def test_a_rare_class_keeps_enough_labels_to_be_learned():
    X, truth = blobs((2940, 57, 3), gap=2)
    model = MarkovLapSVM(300, max_labeled=200).fit(X, truth)
    assert np.bincount(truth[model.subsample_]).tolist() == [187, 10, 3]


@pytest.mark.parametrize(
    "options", [{"kernel": "linear"}, {"solver": "nystrom"}, {"unlabeled_rule": "density"}]
)
@pytest.mark.parametrize("sparse", [False, True])
def test_every_kind_of_fit_can_be_subsampled(options, sparse):
    X, truth = blobs([300] * 3)
    X = sp.hstack([sp.csr_array(X), sp.csr_array((len(X), 200))], format="csr") if sparse else X
    y = np.where(np.arange(900) < 400, truth, -1)
    model = MarkovLapSVM(150, max_labeled=50, **options).fit(X, y)
    assert np.count_nonzero(y[model.subsample_] >= 0) == 50
    assert np.mean(model.transduction_ == truth) > 0.98
    assert_array_equal(model.predict(X), model.transduction_)
