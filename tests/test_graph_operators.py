"""The graph builder, and the operators that graph learners and SVMs predict with, against plain NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist

from fewlabel._stats import posterior_of_class
from fewlabel._utils import Run, core, sparse_parts
from fewlabel.graph import (
    LinkMean,
    NeighborGraph,
    NeighborMean,
    Neighbors,
    Proximity,
    Space,
    as_points,
    interpolator,
    link,
    symmetrize,
)
from fewlabel.graph._interpolation import WeightedMean
from fewlabel.lapsvm._kernel import KernelExpansion

RUN = Run(1)
RNG = np.random.default_rng(0)
NODES, VALUES, RADII = RNG.normal(size=(30, 3)), RNG.random((30, 2)), RNG.uniform(0.05, 1, 30)
ROWS = RNG.normal(size=(12, 3)) * np.geomspace(0.3, 9, 12)[:, None]
SPACE = Space.of(NODES, "euclidean")
IDS, DISTANCES = np.argsort(cdist(ROWS, NODES))[:, :5], np.sort(cdist(ROWS, NODES))[:, :5].copy()
HORIZON = 1.0  # some rows have all their neighbours within it, some a few, and some none


def mean(weights):
    return np.einsum("ik,ikc->ic", weights, VALUES[IDS]) / weights.sum(axis=1, keepdims=True)


def graph_of(X):
    return NeighborGraph.build(SPACE, as_points(X), 4, 0, RUN)


def affinities(X):
    distances = cdist(X, X)
    radii = np.sort(distances)[:, 4:5]
    return np.exp(-4 * (distances / radii) ** 2) * (distances <= radii) * (distances > 0)


def test_the_builder_averages_links_or_favours_mutual_ones():
    A = affinities(NODES)
    assert_allclose(graph_of(NODES).weights().toarray(), (A + A.T) / 2)
    assert_allclose(graph_of(NODES).weights(one_way=0.1).toarray(), np.sqrt(A * A.T) + 0.1 * (A + A.T))


def test_the_builder_cuts_the_remote_links_of_unlabelled_rows_alone():
    X = np.vstack([NODES, [500, 0, 0], [-500, 0, 0]])
    A = affinities(X)
    A[-1] = 0
    assert_allclose(graph_of(X).weights(np.arange(32) == 30).toarray(), (A + A.T) / 2)


def test_a_neighbor_mean_ignores_nodes_beyond_the_horizon():
    near = DISTANCES < HORIZON
    assert {0, 5} < set(near.sum(axis=1))
    expected = np.where(near[:, :1], mean(near / DISTANCES**2 + 1e-300), [7, 8])
    operator = NeighborMean(VALUES, fallback=np.array([7, 8]), horizon=HORIZON)
    assert_allclose(operator((IDS, DISTANCES)), expected)


def test_a_neighbor_mean_with_radii_has_gaussian_weights():
    squares = (DISTANCES / DISTANCES[:, -1:]) ** 2 + np.minimum(DISTANCES / RADII[IDS], 3) ** 2
    expected = mean(np.exp(-squares / 2) / DISTANCES * np.where(DISTANCES < HORIZON, 1, 0.1))
    operator = NeighborMean(VALUES, 1, horizon=HORIZON, far_weight=0.1, radii=RADII, decay=0.5, max_ratio=3)
    assert_allclose(operator((IDS, DISTANCES)), expected)


@pytest.mark.parametrize("horizon", [np.inf, 5])
def test_an_interpolator_keeps_the_nodes_values_and_fades_far_from_them(horizon):
    proximity = Proximity(RADII, 1.5, horizon)
    program = interpolator(Neighbors(graph_of(NODES).index, SPACE), NeighborMean(VALUES), proximity, 0.25)
    trust = np.minimum(1.5 * RADII[IDS].max(axis=1) / DISTANCES[:, 0], 1)
    trust = np.where(DISTANCES[:, 0] < horizon, trust, 1e-6)[:, None]
    assert_allclose(program(X=ROWS, run=RUN), trust * mean(DISTANCES**-2) + (1 - trust) * 0.25)
    assert_allclose(program(X=NODES, run=RUN), VALUES)


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_a_weighted_mean_takes_weights_of_any_size(container):
    weights = np.maximum(np.random.default_rng(1).normal(size=(4, 30)), 0)
    expected = np.vstack([(weights @ VALUES / weights.sum(axis=1, keepdims=True))[:3], [0.5, 0.5]])
    given = container(weights * [[1], [1e-150], [1e150], [0]])
    assert_allclose(WeightedMean(VALUES, 0.5)(given), expected)


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize("sparse", [False, True])
def test_a_kernel_expansion_sums_over_its_centres(linear, sparse):
    space, biases = Space("euclidean", 3, sparse, np.dtype(float)), np.array([1.0, -2.0])
    origin = np.empty(0) if sparse else np.array([0.5, 0, -1])
    expansion = KernelExpansion(space, space.points(NODES, RUN), linear, origin, 2.0, VALUES, biases, 0.0)
    rows = ROWS[[0, 5, 0, 9, 11]]
    z, centres = ((X if sparse else X - origin) / 2 for X in (rows, NODES))
    kernel = z @ centres.T if linear else np.exp(-cdist(z, centres, "sqeuclidean"))
    assert_allclose(expansion(rows, RUN), kernel @ VALUES + biases)


def test_several_labels_of_a_row_count_as_they_would_in_turn():
    expected = prior = np.array([[0.7, 0.2, 0.1]])
    for code in (1, 2, 1):
        expected = posterior_of_class(expected, np.array([code]), 0.2)
    assert_allclose(posterior_of_class(prior, np.array([[0, 2, 1]]), 0.2), expected)
    assert_allclose(posterior_of_class(prior, np.array([[0, 900, 900]]), 0.2), [[0, 2 / 3, 1 / 3]])


@pytest.mark.kernel
@settings(max_examples=30, deadline=None)
@given(st.sampled_from([1, 9, 2500]), st.sampled_from([0, 3, 70]), st.integers(0, 99))
def test_symmetrizing_adds_repeated_links_in_any_order(size, count, seed):
    rng = np.random.default_rng(seed)
    A = link(rng.integers(size, size=(size, count)), rng.integers(3, size=(size, count)) / 2, size)
    found, summed = symmetrize(A, 0.1, threads=2), sp.csr_array(A.tocoo())
    assert abs(found - summed.multiply(summed.T).sqrt() - 0.1 * (summed + summed.T)).max() < 1e-12
    assert found.has_canonical_format
    assert found.data.all()


@pytest.mark.kernel
def test_a_link_mean_is_its_formula_and_keeps_a_nodes_own_values():
    excess = DISTANCES**2 - DISTANCES[:, :1] ** 2
    weights = np.exp(-2 * excess / excess[:, -1:]) / DISTANCES**2 * np.where(RADII[IDS] < DISTANCES, 0.1, 1)
    operator = LinkMean(VALUES, RADII, 2.0, 0.1)
    assert_allclose(operator((IDS, DISTANCES)), mean(weights), rtol=1e-6)
    assert_allclose(operator((IDS, DISTANCES - DISTANCES[:, :1])), VALUES[IDS[:, 0]])


@pytest.mark.kernel
def test_the_layouts_gradient_is_that_of_the_divergence():
    P, places = (A := affinities(NODES)) + A.T, NODES[:, :2].T.astype(np.float32, order="C")
    P /= P.sum()

    def divergence(flat):
        kernel = 1 / (1 + cdist(*[flat.reshape(2, -1).T] * 2, "sqeuclidean"))
        return -np.sum(P * np.log(kernel / (kernel.sum() - 30)))

    found = core.layout_gradient(sparse_parts(sp.csr_array(P)), places, RUN)
    assert_allclose(4 * found.ravel(), approx_fprime(places.ravel().astype(float), divergence), atol=1e-6)
