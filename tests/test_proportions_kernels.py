"""The compiled parts of the bag learners, against closed forms and plain references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment, minimize
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

from fewlabel._utils._core import core
from fewlabel._utils._runtime import Run
from mangling import assert_survives_mangling
from reference import proportions as reference
from reference.prototypes import gradient as differences

pytestmark = pytest.mark.kernel

RUN = Run(2)
seeds = st.integers(0, 10**6)


def single(values):
    return np.ascontiguousarray(values, dtype=np.float32)


def design_of(A):
    rows, width = np.arange(len(A), dtype=np.int32), A.shape[1]
    return core.map_rows(single(A), rows, single(A[:0]), single(np.eye(width, width + 1)), RUN)


def groups_of(sizes, counts, variances=None, mixed=None):
    counts = np.array(counts, dtype=float)
    variances = np.zeros_like(counts) if variances is None else variances
    return np.r_[0, np.cumsum(sizes)], counts, variances, len(counts) if mixed is None else mixed


def random_counts(rng, sizes, classes):
    return np.array([rng.multinomial(size, rng.dirichlet(np.ones(classes))) for size in sizes], dtype=float)


@given(seeds, st.integers(1, 600), st.integers(1, 9))
def test_features_means_and_gram(seed, rows, outputs):
    rng = np.random.default_rng(seed)
    X, landmarks, transform = (
        single(rng.normal(size=shape) / 2) for shape in [(rows, 3), (7, 3), (outputs, 8)]
    )
    order = rng.permutation(rows).astype(np.int32)
    A = np.exp(-cdist(X[order], landmarks, "sqeuclidean")) @ transform[:, :-1].T + transform[:, -1]
    design = core.map_rows(X, order, landmarks, transform, RUN)
    assert_allclose(core.group_means(design, groups_of([1] * rows, np.ones((rows, 1))), RUN), A, atol=1e-5)
    assert_allclose(core.group_means(design, groups_of([rows], [[1]]), RUN)[0], A.mean(axis=0), atol=1e-5)
    weights = single(rng.random(rows))
    assert_allclose(core.weighted_gram(design, weights, RUN), (A.T * weights) @ A, atol=1e-5 * rows)


@pytest.mark.parametrize(
    ("divergence", "value", "slopes"),
    [(False, 1.017050, [-0.040142, 0.216994]), (True, 0.040822, [0.066667, 0.1])],
)
def test_a_bag_worked_by_hand(divergence, value, slopes):
    problem = (design_of(np.eye(2)), groups_of([2], [[1, 1]]), np.zeros(2), 1.0, divergence)
    gradient, objective, *_ = core.softmax_gradient(problem, np.log([[0.8, 0.4], [0.2, 0.6]]), RUN)
    assert objective == pytest.approx(value, abs=2e-6)
    assert_allclose(gradient, [slopes, np.negative(slopes)], atol=2e-6)


@given(seeds, st.integers(2, 7), st.booleans())
def test_the_objective_and_its_gradient(seed, classes, divergence):
    rng = np.random.default_rng(seed)
    sizes, labeled = rng.choice([1, 5, 40, 300], 3), rng.integers(1, 30)
    counts, variances = random_counts(rng, sizes, classes), rng.choice([0.0, 3.0], (3, classes))
    target, penalties = rng.normal(size=classes), rng.random(3)
    target += (1 - target.sum()) / classes
    A, W = single(rng.normal(size=(sizes.sum() + labeled, 3))), rng.normal(size=(classes, 3))
    groups = groups_of([*sizes, labeled], [*counts, labeled * target], np.vstack([variances, 0 * target]), 3)
    gradient, objective, *_ = core.softmax_gradient(
        (design_of(A), groups, penalties, 1.0, divergence), W, RUN
    )

    def expected(W):
        bags = np.repeat(range(3), sizes)
        return reference.softmax_objective(A, W, bags, counts, variances, target, penalties, divergence)

    assert objective == pytest.approx(expected(W), rel=1e-4, abs=1e-4)
    assert_allclose(gradient, differences(expected, W), atol=1e-4 * np.abs(gradient).max())


@pytest.mark.parametrize("divergence", [False, True])
def test_the_bags_weight_scales_their_loss(divergence):
    rng = np.random.default_rng(0)
    data = design_of(rng.normal(size=(9, 3))), groups_of([4, 5], [[1, 3], [3, 2]]), np.zeros(3)
    W = rng.normal(size=(2, 3))
    whole, half = (core.softmax_gradient((*data, weight, divergence), W, RUN) for weight in (1.0, 0.5))
    assert_allclose(whole[0], 2 * half[0], rtol=1e-6)
    assert whole[1] == pytest.approx(2 * half[1])


def test_labels_alone_give_logistic_regression():
    rng = np.random.default_rng(0)
    y = np.repeat(range(3), 200)
    A = single(rng.normal(size=(600, 5)) * [1, 1, 5, 0.1, 1] + np.eye(3, 5)[y])
    problem = (design_of(A), groups_of([200] * 3, 200 * np.eye(3), mixed=0), np.full(5, 1.0), 1.0, False)
    weights, _, _, converged = core.fit_softmax(problem, np.zeros((3, 5)), 1e-12, 200, RUN)
    peer = LogisticRegression(fit_intercept=False, tol=1e-10, max_iter=1000).fit(A.astype(float), y)
    assert converged
    assert_allclose(weights, peer.coef_, atol=2e-3)


def test_the_projection_goes_by_value_and_gives_ties_to_the_first():
    rows = single([[0.5, 0.4, -0.9, 0.3], [1, 1, 1, 1], [-np.inf, 1e9, -np.inf, 0]])
    expected = [[0.55, 0.45, 0, 0], [0.5, 0.5, 0, 0], [0, 1, 0, 0]]
    assert_allclose(core.project_rows(rows, 2, RUN), expected, atol=1e-6)
    assert_array_equal(core.project_rows(rows, 1, RUN), np.eye(4)[[0, 0, 1]])


@given(seeds, st.integers(1, 7), st.integers(1, 8), st.sampled_from([0.05, 0.5, 5]))
def test_the_projection_is_the_best_of_all_supports(seed, size, sparsity, spread):
    rows = single(np.random.default_rng(seed).normal(size=(3, size)) * spread)
    projected = core.project_rows(rows, sparsity, RUN)
    assert_allclose(projected, [reference.project_sparse(v.astype(float), sparsity) for v in rows], atol=1e-5)
    assert_allclose(core.project_rows(projected, sparsity, RUN), projected, atol=1e-6)


@given(seeds, st.integers(1, 8), st.integers(1, 20))
def test_multiplicative_updates_descend_to_the_ridge_solution(seed, classes, depth):
    rng = np.random.default_rng(seed)
    A, right, penalties = (
        rng.normal(size=(60, depth)),
        9 * rng.normal(size=(classes, depth)),
        5 + rng.random(depth),
    )
    ridge = (A.T @ A, penalties, np.empty((0, 0)))
    H, h = reference.split_problem(A.T @ A, penalties, right)
    parts = single(rng.random((2 * classes, depth)) + 0.01)
    before, after = (
        np.hstack(np.split(each, 2)) for each in (parts, core.update_parts(ridge, right, parts, 1, RUN))
    )
    assert_allclose(after, reference.multiplicative_update(H, h, before), rtol=1e-4)
    assert np.sum(after * (after @ H / 2 - h)) < np.sum(before * (before @ H / 2 - h))
    positive, negative = np.split(core.update_parts(ridge, right, parts, 3000, RUN), 2)
    assert_allclose(positive - negative, np.linalg.solve(A.T @ A + np.diag(penalties), right.T).T, atol=1e-3)


def alm_arguments(rng, gain=1.0):
    sizes = [6, 9, 12]
    counts = np.array([[4.0, 2, 0], [1, 3, 5], [3, 3, 6]])
    A, penalties, weights = single(rng.normal(size=(33, 4))), np.ones(4), single([1] * 27 + [0.1] * 6)
    gram = ((A.T * weights) @ A).astype(float)
    ridge = (gram, penalties, np.linalg.inv(gram + np.diag(penalties)))
    options = (np.array([3, 2, 2, 1]), gain, 100.0, 1e-3, 6)
    return A, (design_of(A), groups_of(sizes, counts), weights, ridge, rng.normal(size=(3, 4)), options)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("gain", [1.0, 2.0])
def test_the_augmented_lagrangian_follows_its_equations(seed, gain):
    A, arguments = alm_arguments(np.random.default_rng(seed), gain)
    _, (starts, counts, *_), weights, (_, penalties, _), start, _ = arguments
    bags, shares = np.repeat([0, 1, 2, -1], [6, 9, 12, 6]), counts / np.diff(starts)[:, None]
    expected = reference.alm(A, start, bags, shares, weights, penalties, [3, 2, 2, 1, 1, 1], gain, 100)
    assert_allclose(core.fit_alm(*arguments, RUN)[0], expected, atol=1e-4)


def test_the_tubes_reach_the_optimum_of_the_primal():
    rng = np.random.default_rng(0)
    points, targets, widths = single(rng.normal(size=(20, 3))), rng.normal(size=(1, 20)), rng.random((1, 20))
    weights, _, _, converged = core.fit_tubes(points, targets, widths, (0.7, 1e-6, 10_000, 0), RUN)
    # The variables are w and a slack for each point.
    slacks = np.hstack([np.zeros((20, 3)), np.eye(20)])
    errors = np.hstack([points, np.zeros((20, 20))])
    limits = [
        {
            "type": "ineq",
            "fun": lambda v, sign=sign: slacks @ v + widths[0] + sign * (errors @ v - targets[0]),
        }
        for sign in (1, -1)
    ]
    bounds = [(None, None)] * 3 + [(0, None)] * 20
    best = minimize(
        lambda v: v[:3] @ v[:3] / 2 + 0.7 * v[3:].sum(),
        np.ones(23),
        bounds=bounds,
        constraints=limits,
        tol=1e-12,
    )
    assert converged
    assert_allclose(weights[0], best.x[:3], atol=1e-4)


@given(seeds, st.integers(2, 9), st.booleans())
def test_labels_are_the_best_that_meet_the_counts(seed, classes, ties):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 60, 3)
    counts, logits = random_counts(rng, sizes, classes), rng.normal(size=(sizes.sum(), classes))
    logits = logits.round() if ties else logits
    labels = core.assign_labels(logits, groups_of(sizes, counts), RUN)
    for rows, count in zip(np.split(np.arange(len(logits)), np.cumsum(sizes)[:-1]), counts, strict=True):
        gains = logits[rows][:, np.repeat(range(classes), count.astype(int))]
        assert_array_equal(np.bincount(labels[rows], minlength=classes), count)
        assert logits[rows, labels[rows]].sum() == pytest.approx(gains[linear_sum_assignment(-gains)].sum())


def test_scaling_meets_exact_counts_and_leans_towards_uncertain_ones():
    logits, counts = np.random.default_rng(0).normal(size=(30, 3)), [[24, 6, 0]]
    exact, loose = (
        core.match_counts(logits, groups_of([30], counts, np.full((1, 3), variance)), RUN)
        for variance in (0.0, 20.0)
    )
    assert_allclose(exact.sum(axis=0), counts[0], atol=1e-2)
    assert_allclose(exact.sum(axis=1), 1)
    assert np.ptp(np.log(exact[:, 0] / exact[:, 1]) - (logits[:, 0] - logits[:, 1])) < 1e-9
    assert np.sum(1 / (1 + np.exp(logits[:, 1] - logits[:, 0]))) + 1 < loose[:, 0].sum() < 23


def test_mangled_arguments():
    rng = np.random.default_rng(0)
    A, alm = alm_arguments(rng)
    design, groups, weights, (gram, penalties, _), start, _ = alm
    ridge, problem = (gram, penalties, np.empty((0, 0))), (design, groups, penalties, 1.0, False)
    logits = rng.normal(size=(27, 3))
    calls = {
        core.map_rows: (A, np.arange(9, dtype=np.int32), A[:3], A[:2]),
        core.group_means: (design, groups),
        core.weighted_gram: (design, weights),
        core.softmax_gradient: (problem, start),
        core.fit_softmax: (problem, start, 1e-3, 5),
        core.project_rows: (A, 2),
        core.match_counts: (logits, groups),
        core.assign_labels: (logits, groups),
        # A huge number of steps is a valid request, so these keep theirs.
        lambda *given: core.fit_alm(*given[:5], (*given[5], 5), RUN): (*alm[:5], alm[5][:-1]),
        lambda *given: core.update_parts(*given[:-1], 2, RUN): (ridge, start, A[:6]),
        lambda *given: core.fit_tubes(*given[:3], (*given[3:5], 5, 0), RUN): (
            A[:4],
            start,
            start**2,
            1.0,
            1e-3,
        ),
    }
    for function, arguments in calls.items():
        assert_survives_mangling(function, arguments, RUN)


def test_the_minimiser_takes_any_objective_and_checks_what_it_returns():
    target, rest = np.arange(6.0).reshape(2, 3), (np.ones(3), np.zeros((2, 3)), 1e-12, 50, Run(1))
    found, *_ = core.minimize_weights(lambda at: (at - target, np.square(at - target).sum() / 2), *rest)
    np.testing.assert_allclose(found, target, atol=1e-6)
    with pytest.raises(ValueError, match="shape of the weights"):
        core.minimize_weights(lambda at: (at.T, 0.0), *rest)
    with pytest.raises(ZeroDivisionError):
        core.minimize_weights(lambda _: 1 / 0, *rest)
