"""The bag learners as users meet them. tests/test_contract.py covers what all estimators share."""

import signal
import threading

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fewlabel.proportions import BagKFold, InverseCalibration, MeanMap, ProportionClassifier, SparseSimplexALM
from fewlabel.proportions._baselines import mean_targets
from fewlabel.proportions._groups import Groups
from fewlabel.proportions._reading import read_bags
from reference import proportions as reference
from samples import blobs

each = pytest.mark.parametrize("make", [ProportionClassifier, SparseSimplexALM, MeanMap, InverseCalibration])


def count(bags, labels, classes=None):
    counts = np.zeros((bags.max() + 1, classes or labels.max() + 1))
    np.add.at(counts, (bags[bags >= 0], labels[bags >= 0]), 1)
    return counts


def random_bags(truth, size, seed=1):
    bags = np.random.default_rng(seed).permutation(len(truth)) // size
    return {"bags": bags, "proportions": count(bags, truth)}


X, TRUTH = blobs(gap=3.5)
BAGS, COUNTS = random_bags(TRUTH, 12).values()
SHARES = COUNTS / 12


def fit(bags=BAGS, proportions=COUNTS, y=None, **more):
    return ProportionClassifier(kernel="linear").fit(X, y, bags=bags, proportions=proportions, **more)


def edited(values, place, value):
    values = values.astype(float)
    values[place] = value
    return values


# ---- Accuracy


@pytest.fixture(scope="module")
def digits():
    features, truth = load_digits(return_X_y=True)
    train, test = np.split(np.random.default_rng(0).permutation(len(truth)), [1280])
    return features[train], truth[train], features[test], truth[test]


@pytest.mark.parametrize(
    ("model", "floor"),
    [
        (ProportionClassifier(), 0.97),
        (ProportionClassifier(kernel="linear"), 0.93),
        (SparseSimplexALM(), 0.96),
        (SparseSimplexALM(solver="cholesky"), 0.96),
        (SparseSimplexALM(sparsity=2), 0.93),
        (MeanMap(), 0.92),
        (InverseCalibration(), 0.92),
    ],
    ids=str,
)
def test_digits_in_bags_of_sixteen(digits, model, floor):
    features, truth, *test = digits
    assert model.fit(features, **random_bags(truth, 16)).score(*test) > floor
    assert np.mean(model.transduction_ == truth) > floor
    assert model.predict_proba(test[0]).max(axis=1).mean() == pytest.approx(model.score(*test), abs=0.12)


def test_the_default_needs_only_twenty_bags(digits):
    features, truth, *test = digits
    assert ProportionClassifier().fit(features, **random_bags(truth, 64)).score(*test) > 0.97


def test_the_gain_lets_alm_learn_many_classes():
    rng = np.random.default_rng(0)
    truth = rng.integers(50, size=1500)
    features = 3 * rng.normal(size=(50, 8))[truth] + rng.normal(size=(1500, 8))
    plain, amplified = (
        SparseSimplexALM(kernel="linear", gain=gain)
        .fit(features, **random_bags(truth, 24))
        .score(features, truth)
        for gain in (1, None)
    )
    assert amplified > plain + 0.1


def test_columns_in_mixed_units():
    features, truth = load_wine(return_X_y=True)
    given, units = random_bags(truth, 8), 10.0 ** np.arange(-6, 7)
    assert ProportionClassifier().fit(features, **given).score(features, truth) > 0.95
    assert ProportionClassifier().fit(features * units, **given).score(features * units, truth) > 0.95
    assert ProportionClassifier(scaling="none").fit(features, **given).score(features, truth) < 0.8


def test_pixels_and_principal_components_keep_their_relative_sizes(digits):
    features, truth, *_ = digits
    for rows in (features[:400], PCA(30).fit_transform(features[:400])):
        auto, unscaled = (MeanMap(scaling=scaling).fit(rows, truth[:400]) for scaling in ("auto", "none"))
        assert_allclose(auto.predict_proba(rows), unscaled.predict_proba(rows), atol=0.01)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("columns", [6, 20])
def test_a_wild_cell_or_a_huge_useless_column_costs_little(kernel, columns):
    features, truth = blobs(columns=columns, gap=5)
    for spoiled in (edited(features, (7, 0), 1e9), features * np.r_[np.ones(columns - 1), 1e6]):
        model = ProportionClassifier(kernel=kernel).fit(spoiled, **random_bags(truth, 8))
        assert model.score(spoiled, truth) > 0.95


@pytest.mark.parametrize("columns", [4, 12])
@pytest.mark.parametrize("wild", [[-999], [-999] * 30, [999, -999] * 15, [300, 700, 1000]])
def test_sentinels_do_not_hide_the_one_useful_column(columns, wild):
    features, truth = np.random.default_rng(0).standard_normal((600, columns)), np.arange(600) % 2
    features[:, -1] = features[:, -1] / 3 + 2 * truth
    features[: len(wild), -1] = wild
    model = ProportionClassifier().fit(features, **random_bags(truth, 10))
    assert model.score(features[30:], truth[30:]) > 0.97


@pytest.mark.parametrize("spread", [np.asarray, lambda x: np.exp(x / 2)])
def test_one_hot_columns_do_not_drown_a_measurement(spread):
    rng, truth = np.random.default_rng(0), np.arange(600) % 2
    features = np.column_stack([spread(rng.normal(5 * truth)), np.eye(40)[rng.integers(40, size=600)]])
    assert ProportionClassifier().fit(features, **random_bags(truth, 10)).score(features, truth) > 0.97


def test_the_kernel_narrows_to_follow_a_fine_pattern():
    points = np.random.default_rng(0).random((2500, 2)) * 4
    truth = points.astype(int).sum(axis=1) % 2
    assert ProportionClassifier().fit(points, **random_bags(truth, 8)).score(points, truth) > 0.93


@each
def test_sparse_rows(make):
    rng = np.random.default_rng(0)
    words = (TRUTH[:, None] * 30 + rng.integers(50, size=(300, 20))) * 10**6
    wide = sp.csr_array((np.ones(words.size), words.ravel(), np.arange(301) * 20), shape=(300, 2 * 10**8))
    assert make().fit(wide, **random_bags(TRUTH, 6)).score(wide, TRUTH) > 0.95
    narrow = [
        make().fit(rows, bags=BAGS, proportions=COUNTS).predict_proba(X) for rows in (X, sp.csr_array(X))
    ]
    assert_array_equal(*narrow)


def test_very_wide_dense_rows():
    features = np.tile(X, 400)
    assert ProportionClassifier().fit(features, bags=BAGS, proportions=COUNTS).score(features, TRUTH) > 0.9


def test_labels_name_the_classes_that_equal_bags_cannot():
    y = np.full(300, -1)
    y[np.unique(TRUTH, return_index=True)[1]] = range(3)
    model = fit(np.zeros(300, int), [[1 / 3] * 3], y)
    assert np.mean(model.transduction_ == TRUTH) > 0.9
    assert_array_equal(np.bincount(model.transduction_), [100] * 3)


def test_sampled_proportions_are_not_taken_for_exact(digits):
    features, truth, *test = digits
    bags = np.argsort(np.argsort(truth + 3 * np.random.default_rng(0).normal(size=1280))) // 32
    seen = pd.Series(bags).groupby(bags).cumcount().to_numpy() < 8
    sample = count(np.where(seen, bags, -1), truth)
    exact, declared, counted = (
        ProportionClassifier().fit(features, bags=bags, proportions=values, sample_sizes=sizes)
        for values, sizes in [(sample / 8, None), (sample / 8, 8), (sample, None)]
    )
    assert_array_equal(declared.label_distributions_, counted.label_distributions_)
    assert declared.score(*test) > exact.score(*test) + 0.03
    assert np.mean(declared.transduction_ == truth) > np.mean(exact.transduction_ == truth) + 0.1


def test_rows_outside_bags_are_labelled_and_reach_alm_by_their_weight():
    bags = np.where(BAGS < 15, BAGS, -1)
    models = [SparseSimplexALM(unlabeled_weight=w).fit(X, bags=bags, proportions=COUNTS) for w in (0, 0.5)]
    assert all(np.mean((model.transduction_ == TRUTH)[bags < 0]) > 0.9 for model in models)
    assert not np.allclose(*(model.predict_proba(X) for model in models), atol=1e-3)


def test_mean_map_recovers_the_least_squares_class_means():
    bags = np.minimum(BAGS, 20)
    counts = count(bags, TRUTH)
    groups = Groups.build(read_bags(bags, counts, 300), np.full(300, -1))
    sums = np.repeat(mean_targets(groups), groups.sizes, axis=0).T @ X[groups.rows]
    assert_allclose(sums / 100, reference.class_means(X, bags, counts / counts.sum(axis=1, keepdims=True)))


@pytest.mark.parametrize("make", [MeanMap, ProportionClassifier])
def test_bags_of_one_class_are_labels(make):
    bagged = make(alpha=1).fit(X, bags=2 * TRUTH + BAGS % 2, proportions=np.repeat(np.eye(3), 2, axis=0))
    assert_array_equal(bagged.predict_proba(X), make(alpha=1).fit(X, TRUTH).predict_proba(X))


def test_inverse_calibration_sees_only_the_means_even_of_bags_of_one_class():
    bags = np.where((BAGS < 8) & (TRUTH == 0), 25, BAGS)
    rng, moved = np.random.default_rng(0), X.copy()
    for bag in range(26):
        moved[bags == bag] = rng.permuted(X[bags == bag], axis=0)  # each column on its own
    given = {"bags": bags, "proportions": count(bags, TRUTH)}
    model = InverseCalibration(kernel="linear", scaling="none", max_iter=10_000)
    assert_array_equal(model.fit(X, **given).predict(X), model.fit(moved, **given).predict(X))


# ---- The training rows' labels


@each
def test_transduction_meets_the_counts_and_keeps_given_labels(make):
    bags = np.minimum(np.geomspace(1, 30, 300).astype(int) - 1, 25)  # of 1 to 60 rows
    y = np.where(np.arange(300) % 17 == 0, TRUTH, -1)
    features = X[:, :1].round()  # weak, and full of ties
    model = make().fit(features, y, bags=bags, proportions=count(bags, TRUTH))
    assert_array_equal(count(bags, model.transduction_), count(bags, TRUTH))
    assert_array_equal(model.transduction_[y >= 0], y[y >= 0])
    assert_array_equal(model.transduction_, model.label_distributions_.argmax(axis=1))
    assert_allclose(model.label_distributions_.sum(axis=1), 1)


def test_a_label_that_its_bag_rules_out_is_kept():
    y = np.where(np.arange(300) == np.argmax(BAGS == 0), 2, -1)
    model = fit(proportions=edited(COUNTS, 0, [6, 6, 0]), y=y)
    assert np.bincount(model.transduction_[BAGS == 0])[2] == 1


# ---- Reading bags and proportions

NAMES = np.array([f"batch {bag}" for bag in range(25)])


@pytest.mark.parametrize(
    ("bags", "proportions"),
    [
        (BAGS, SHARES),
        (BAGS, (100 * SHARES).tolist()),
        (BAGS.astype(float), SHARES.astype(np.float32)),
        (BAGS.astype(np.uint8)[:, None], COUNTS.astype(int)),
        (BAGS, np.vstack([COUNTS, [np.nan, 0, 0]])),
        (NAMES[BAGS], pd.DataFrame(SHARES, NAMES).iloc[::-1, ::-1]),
        (pd.Series(NAMES[BAGS], dtype="category"), pd.crosstab(NAMES[BAGS], TRUTH)),
        (BAGS - 1, pd.DataFrame(COUNTS, np.arange(25) - 1)),
        (pd.to_datetime(BAGS, unit="D"), pd.DataFrame(COUNTS, pd.to_datetime(np.arange(25), unit="D"))),
        ([divmod(bag, 5) for bag in BAGS], pd.crosstab([BAGS // 5, BAGS % 5], TRUTH)),
        (
            NAMES[BAGS].tolist(),
            {name: {k: c for k, c in enumerate(row) if c} for name, row in zip(NAMES, COUNTS, strict=True)},
        ),
    ],
)
def test_the_spelling_of_bags_changes_nothing(bags, proportions):
    model, expected = fit(bags, proportions), fit()
    assert_array_equal(model.transduction_, expected.transduction_)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=0.02)


@pytest.mark.parametrize("decimals", [1, 2])
@pytest.mark.parametrize("whole", [1, 100])
def test_rounded_shares_still_give_the_counts(decimals, whole):
    bags, counts = random_bags(TRUTH, 3).values()
    assert_array_equal(count(bags, fit(bags, whole * (counts / 3).round(decimals)).transduction_), counts)


@pytest.mark.parametrize("blank", [None, np.nan, "", -1, pd.NA])
def test_ways_to_say_no_bag(blank):
    bags = [blank if bag == 0 else NAMES[bag] for bag in BAGS]
    expected = fit(np.where(BAGS == 0, -1, BAGS))
    assert_array_equal(
        fit(bags, pd.DataFrame(COUNTS, NAMES)).label_distributions_, expected.label_distributions_
    )


@pytest.mark.parametrize(
    ("classes", "blank"), [(["c", "a", "b"], None), ([-1, 0, 1], np.nan), ([5, 1, 7], -1)]
)
def test_the_columns_name_the_classes(classes, blank):
    y = [classes[label] if row < 6 else blank for row, label in enumerate(TRUTH)]
    model = fit(proportions=pd.DataFrame(COUNTS, columns=classes), y=y)
    assert model.classes_.tolist() == sorted(classes)
    assert model.score(X, np.array(classes)[TRUTH]) > 0.93


@given(st.integers(0, 10**6), st.integers(2, 12), st.sampled_from([(1, 2), (1, 3), (100, 0), (100, 1)]))
def test_any_rounded_table_is_read_near_its_counts(seed, classes, notation):
    rng, (whole, decimals) = np.random.default_rng(seed), notation
    sizes = rng.integers(1, 400, 6)
    counts = np.array([rng.multinomial(size, rng.dirichlet(np.ones(classes))) for size in sizes])
    bags = read_bags(
        np.repeat(range(6), sizes), (whole * counts / sizes[:, None]).round(decimals), sizes.sum()
    )
    assert not bags.sampled.any()
    assert_allclose(bags.counts.sum(axis=1), sizes)
    assert np.all(np.abs(bags.counts - counts) <= 0.04 * sizes[:, None])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"proportions": np.tile([0.2, 0.3, 0.5], (25, 1))}, "All bags have the same proportions"),
        ({"proportions": np.tile([0, 1, 0], (25, 1))}, "only one class, 1"),
        ({"bags": 0 * BAGS, "proportions": SHARES}, "only one bag"),
        ({"proportions": edited(SHARES, 3, [1.1, -0.1, 0])}, "Bag 3 has a negative proportion for class 1"),
        ({"proportions": edited(SHARES, 3, np.nan)}, "Bag 3 has no proportions"),
        ({"proportions": edited(SHARES, 3, 0)}, "Bag 3 has no proportions"),
        ({"proportions": edited(SHARES, (3, 1), np.nan)}, "Bag 3 has a blank or NaN"),
        ({"proportions": edited(SHARES, (3, 1), np.inf)}, "Bag 3 has an infinite"),
        ({"proportions": edited(SHARES, 3, [0.2, 0.2, 0.2])}, "bag 3, which has 12 rows, sum to 0.6"),
        ({"proportions": edited(COUNTS, 3, [5, 5, 5])}, "bag 3, which has 12 rows, sum to 15"),
        ({"proportions": SHARES[:-1]}, "Bag 24 has no proportions"),
        ({"proportions": SHARES[:, 0]}, "column_stack"),
        ({"proportions": SHARES[:, :1]}, "at least two classes"),
        ({"proportions": pd.DataFrame(SHARES, NAMES)}, "has no proportions.*index"),
        ({"proportions": pd.DataFrame(SHARES, np.arange(25) // 2)}, "several rows for bag 0"),
        ({"proportions": pd.DataFrame(SHARES, columns=list("aab"))}, "a class of its own"),
        ({"proportions": pd.DataFrame(SHARES, columns=list("abc")).assign(bag=NAMES)}, "only numbers"),
        ({"proportions": None}, "go together"),
        ({"bags": None, "proportions": None}, "Pass bags="),
        ({"bags": NAMES[BAGS]}, "pass a frame"),
        ({"bags": BAGS[1:]}, "each of the 300 rows"),
        ({"bags": np.full(300, -1)}, "nothing to learn from"),
        ({"y": TRUTH + 1}, "y holds 3"),
        ({"y": TRUTH[1:]}, "300 rows and y has 299"),
        ({"sample_sizes": 0}, "at least 1"),
        ({"sample_sizes": [3, 3]}, "each of the 25 bags"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(**arguments)


@each
def test_too_little_variety_is_allowed_with_a_warning(make):
    with pytest.warns(UserWarning, match=r"fewer bags \(2\) than classes \(3\)"):
        assert len(make().fit(X, **random_bags(TRUTH, 150)).predict(X)) == 300
    with pytest.warns(UserWarning, match="rank 2"):
        make().fit(X, bags=BAGS, proportions=np.array([[2, 2, 8], [5, 5, 2]])[np.arange(25) % 2])
    with pytest.warns(UserWarning, match=r"classes \[3\]"):
        model = make().fit(X, bags=BAGS, proportions=np.c_[COUNTS, np.zeros(25)])
    assert not model.predict_proba(X)[:, 3].any()


@pytest.mark.parametrize(
    "model",
    [
        ProportionClassifier(alpha=0),
        ProportionClassifier(kernel="poly"),
        ProportionClassifier(n_components=10**5),
        MeanMap(gamma=-1),
        MeanMap(scaling=True),
        SparseSimplexALM(sparsity=0),
        SparseSimplexALM(solver="lu"),
        InverseCalibration(C=0),
    ],
    ids=str,
)
def test_bad_parameters_are_named(model):
    with pytest.raises(ValueError, match=f"^{str(model).partition('(')[2].partition('=')[0]} must"):
        model.fit(X, bags=BAGS, proportions=COUNTS)


def test_alm_says_when_it_is_cut_short():
    with pytest.warns(ConvergenceWarning):
        SparseSimplexALM(max_iter=3).fit(X, bags=BAGS, proportions=COUNTS)


# ---- Scores without labels


def test_the_score_of_one_row_bags_is_minus_the_brier_score():
    model = fit()
    brier = np.square(model.predict_proba(X) - np.eye(3)[TRUTH]).sum(axis=1).mean()
    assert model.score(X, bags=np.arange(300), proportions=np.eye(3)[TRUTH]) == pytest.approx(-brier)
    with pytest.raises(ValueError, match="classes"):
        model.score(X, bags=BAGS, proportions=pd.DataFrame(COUNTS, columns=list("abc")))
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        model.score(X)


def test_folds_hold_out_each_bag_once_and_never_a_row_outside():
    bags = np.where(BAGS < 20, BAGS, -1)
    folds = list(BagKFold(4).split(X, groups=bags))
    assert_array_equal(np.sort(np.concatenate([test for _, test in folds])), np.flatnonzero(bags >= 0))
    assert all(len(train) == 240 and not set(bags[train]) & set(bags[test]) for train, test in folds)
    with pytest.raises(ValueError, match="there are 20"):
        next(BagKFold(21).split(X, groups=bags))
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        next(BagKFold().split(X))


@each
def test_cross_validation_ranks_features_without_labels(make):
    given = {"bags": NAMES[BAGS], "proportions": pd.DataFrame(COUNTS, NAMES)}
    with sklearn.config_context(enable_metadata_routing=True):
        useful, noise = (
            cross_val_score(make(kernel="linear"), rows, cv=BagKFold(), params=given).mean()
            for rows in (X, X[:, 3:])
        )
    assert 0 > useful > noise + 0.2


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(FunctionTransformer(), ProportionClassifier(kernel="linear"))
    search = GridSearchCV(pipeline, {"proportionclassifier__alpha": [1e4, 0.1]}, cv=BagKFold(3))
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(X, bags=BAGS, proportions=SHARES)
    assert search.best_params_ == {"proportionclassifier__alpha": 0.1}


# ---- Running


@pytest.mark.kernel
@each
def test_threads_change_no_bit_with_many_bags(make):
    features, truth = blobs([1500] * 3, gap=3)
    one, three = (
        make(n_jobs=jobs, n_components=30).fit(features, **random_bags(truth, 10)) for jobs in (1, 3)
    )
    assert_array_equal(one.label_distributions_, three.label_distributions_)


def test_ctrl_c_stops_a_fit_that_would_not_end():
    model = InverseCalibration(tol=0, C=1e9, epsilon=0, max_iter=10**12, kernel="linear")
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, bags=BAGS, proportions=COUNTS)
    assert not hasattr(model, "classes_")


def test_confidence_is_honest_where_classes_overlap_and_bags_are_large():
    rng = np.random.default_rng(0)
    rows, bags = rng.standard_normal((20_000, 12)), np.arange(20_000) // 50
    truth = (rows[:, 0] + rows[:, 1] + rng.logistic(size=len(rows)) > 1).astype(int)

    def excess_and_accuracy(**options):
        model = ProportionClassifier(**options).fit(rows, bags=bags, proportions=pd.crosstab(bags, truth))
        right = np.mean(model.predict(rows) == truth)
        return model.predict_proba(rows).max(axis=1).mean() - right, right

    (excess, right), (fixed_excess, fixed_right) = excess_and_accuracy(), excess_and_accuracy(alpha=0.01)
    assert abs(excess) < 0.05 < 0.1 < fixed_excess
    assert right > fixed_right
