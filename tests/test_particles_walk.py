"""The compiled walk, against its equations and invariants."""

from collections import namedtuple

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import shortest_path
from scipy.stats import chisquare

from fewlabel._utils._core import core
from fewlabel._utils._runtime import Run
from fewlabel._utils._validation import sparse_parts
from mangling import assert_survives_mangling
from reference.particles import link_weights, pick_probabilities, visit

pytestmark = pytest.mark.kernel

State = namedtuple("State", "domination distances teams positions strengths picks")
Options = namedtuple(
    "Options", "p_greedy delta_v moves_per_node until_stable seed", defaults=(0.5, 0.1, 50, False, 0)
)


def problem(nodes, labels, classes, density, seed=0):
    """Dense symmetric weights, and codes."""
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.uniform(0.1, 1, (nodes, nodes)) * (rng.random((nodes, nodes)) < density), 1)
    codes = np.full(nodes, -1, dtype=np.int32)
    codes[rng.choice(nodes, labels, replace=False)] = np.arange(labels) % classes
    return weights + weights.T, codes


def inspect(weights, codes, classes, sweeps, draws=1, **options):
    graph = sparse_parts(sp.csr_array(weights))
    return State(*core.inspect_walk(graph, codes, classes, Options(**options), sweeps, draws, Run(1)))


def compete(weights, codes, classes, threads=1, **options):
    graph = sparse_parts(sp.csr_array(weights))
    return core.compete(graph, np.atleast_2d(codes), classes, Options(**options), Run(threads))


@pytest.mark.parametrize("classes", [2, 3, 9])
@pytest.mark.parametrize("sweeps", [0, 3, 60])
def test_a_sweep_follows_the_equations(classes, sweeps):
    weights, codes = problem(40, 18, classes, 0.15)
    before, after = (inspect(weights, codes, classes, count, delta_v=0.23) for count in (sweeps, sweeps + 1))
    domination, distances = before.domination.copy(), before.distances.copy()
    moved = [
        visit(domination, distances, *particle, delta_v=0.23)
        for particle in zip(before.teams, before.positions, before.strengths, before.picks[:, 0], strict=True)
    ]
    assert_allclose(after.domination, domination, atol=1e-5)
    assert_array_equal(after.distances, distances)
    positions, strengths, leads = np.transpose(moved)
    assert_allclose(after.strengths, strengths, atol=1e-5)
    clear = np.abs(leads) > 1e-5  # rounding settles a tie
    assert_array_equal(after.positions[clear], positions[clear])


def test_two_moves_by_hand():
    """On the path 0 - 1 - 2, the first particle takes the middle. The second draws level, and advances."""
    path = np.eye(3, k=1) + np.eye(3, k=-1)
    state = inspect(path, np.array([0, -1, 1], dtype=np.int32), 3, sweeps=1)
    assert_allclose(state.domination[1], 1 / 3 + np.array([0.05, 0.05, -0.1]), atol=1e-6)
    assert_allclose(state.strengths, 1 / 3 + np.array([0.1, 0.05]), atol=1e-6)
    assert_array_equal(state.positions, [1, 1])
    assert_array_equal(state.distances, [[0, 255, 255], [1, 1, 255], [255, 0, 255]])


@pytest.mark.parametrize(
    ("nodes", "labels", "density", "sweeps", "p_greedy"),
    [
        (40, 6, 0.3, 40, 0.5),  # fewer team-mates than neighbours
        (60, 45, 0.08, 30, 1.0),  # more, so their pull is capped
        (150, 3, 0.025, 400, 1.0),  # far from the labels
        (120, 3, 0.9, 8, 1.0),  # few neighbours are known, so many picks end in a scan
        (30, 6, 0.3, 0, 0.0),
    ],
)
def test_picks_have_the_stated_frequencies(nodes, labels, density, sweeps, p_greedy):
    weights, codes = problem(nodes, labels, 3, density)
    draws = 10_000
    state = inspect(weights, codes, 3, sweeps, draws, p_greedy=p_greedy)
    links = link_weights(weights, codes)
    for team, position, picks in zip(state.teams, state.positions, state.picks, strict=True):
        shares = pick_probabilities(
            links[position], state.domination[:, team], state.distances[:, team], p_greedy
        )
        counts, expected = np.bincount(picks, minlength=nodes), draws * shares
        assert not counts[shares == 0].any()
        common = expected >= 10
        cells = [np.r_[values[common], values[~common].sum() + 5] for values in (counts, expected)]
        assert chisquare(*cells).pvalue > 1e-4


def test_a_hub_too_large_to_scan_still_prefers_known_ground():
    weights = np.zeros((2000, 2000))
    weights[0, 1:] = weights[1:, 0] = 1
    codes = np.r_[0, np.zeros(40), 1, np.full(1958, -1)].astype(np.int32)
    state = inspect(weights, codes, 2, sweeps=0, draws=2000, p_greedy=1.0)
    assert np.mean(codes[state.picks[state.positions == 0]] == 0) > 0.99


@given(
    nodes=st.integers(2, 40),
    classes=st.integers(2, 7),
    density=st.floats(0, 1),
    labeled=st.floats(0, 1),
    sweeps=st.integers(0, 200),
    p_greedy=st.floats(0, 1),
    delta_v=st.floats(1e-3, 1),
)
def test_invariants(nodes, classes, density, labeled, sweeps, p_greedy, delta_v):
    weights, codes = problem(nodes, max(int(labeled * nodes), 1), classes, density, seed=sweeps)
    early, late = (
        inspect(weights, codes, classes, count, p_greedy=p_greedy, delta_v=delta_v)
        for count in (sweeps // 2, sweeps)
    )
    assert late.domination.min() >= 0
    assert_allclose(late.domination.sum(axis=1), 1, rtol=1e-14)
    assert np.all((late.strengths >= 0) & (late.strengths <= 1))
    assert np.all(late.distances <= early.distances)
    hops = shortest_path(sp.csr_array(link_weights(weights, codes)), unweighted=True)
    for team in np.unique(late.teams):
        assert np.all(late.distances[:, team] >= np.minimum(hops[codes == team].min(axis=0), 255))


def test_runs_differ_and_threads_change_no_bit():
    weights, codes = problem(700, 300, 3, 0.01)
    one, four = (compete(weights, [codes] * 4, 3, threads)[0] for threads in (1, 4))
    assert_array_equal(one, four)
    assert not np.array_equal(one[:700], one[700:1400])
    assert not np.array_equal(one, compete(weights, [codes] * 4, 3, seed=1)[0])


def test_unvisited_nodes_get_no_domination():
    weights = np.kron(np.eye(3), 1 - np.eye(4))
    domination, _ = compete(weights, np.array([0, -1, -1, -1, 1, *[-1] * 7], dtype=np.int32), 2)
    assert_allclose(domination, np.repeat([[1, 0], [0, 1], [0, 0]], 4, axis=0), atol=1e-6)


def test_the_stopping_rules():
    weights, codes = problem(100, 10, 2, 0.1)
    assert compete(weights, codes, 2)[1] == 5000
    # The last record in the mean top domination, checked every 10 sweeps, and then just over the patience.
    tops = [inspect(weights, codes, 2, 10 * check).domination.max(axis=1).sum() for check in range(1, 200)]
    record = next(i for i in range(len(tops)) if tops[i] >= max(tops[: i + 12]))
    _, moves = compete(weights, codes, 2, moves_per_node=10, until_stable=True)
    assert moves == 100 * (record + 12) + 500


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"codes": np.array([0, 2, -1], dtype=np.int32)}, "outside the classes"),
        ({"codes": np.array([0, -2, -1], dtype=np.int32)}, "outside the classes"),
        ({"codes": np.array([0, 1], dtype=np.int32)}, "each node"),
        ({"codes": np.full(3, -1, dtype=np.int32)}, "needs a labelled node"),
        ({"classes": 1}, "number of classes"),
        ({"classes": 2**40}, "number of classes"),
        ({"weights": np.ones((3, 4))}, "square"),
        ({"weights": -np.ones((3, 3))}, "positive"),
        ({"weights": np.full((3, 3), np.nan)}, "finite"),
        ({"p_greedy": np.nan}, "p_greedy"),
        ({"delta_v": 2.0}, "delta_v"),
        ({"moves_per_node": 2**62}, "moves_per_node"),
    ],
)
def test_the_core_refuses_bad_input(change, message):
    arguments = {"weights": np.ones((3, 3)), "codes": np.array([0, 1, -1], dtype=np.int32), "classes": 2}
    with pytest.raises(ValueError, match=message):
        compete(**arguments | change)
    with pytest.raises(ValueError, match=message):
        inspect(sweeps=1, **arguments | change)


def test_mangled_arguments():
    weights, codes = problem(30, 9, 3, 0.2)
    graph, options = sparse_parts(sp.csr_array(weights)), tuple(Options(moves_per_node=5))
    assert_survives_mangling(core.compete, (graph, np.array([codes, codes]), 3, options), Run(2))
    assert_survives_mangling(core.inspect_walk, (graph, codes, 3, options, 2, 2), Run(2))
