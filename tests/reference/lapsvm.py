"""The Laplacian SVM and the Markov chain in plain, dense NumPy, from their definitions."""

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist


def laplacian(X, n_neighbors=10):
    squares = cdist(X, X, "sqeuclidean")
    np.fill_diagonal(squares, np.inf)
    reach = np.sort(squares, axis=1)[:, [min(n_neighbors, len(X) - 1) - 1]]
    directed = np.where(squares <= reach, np.exp(-4 * squares / reach), 0)
    weights = np.sqrt(directed * directed.T) + 0.1 * (directed + directed.T)
    return (np.diag(weights.sum(axis=1)) - weights) / weights.sum(axis=1).mean()


def kernel(A, B, width, linear=False):
    return A @ B.T / width**2 if linear else np.exp(-cdist(A, B, "sqeuclidean") / width**2)


def signs(y):
    """Rows x outputs: +-1 on labelled rows and 0 on the others."""
    outputs = [1] if y.max() == 1 else np.arange(y.max() + 1)
    return np.where(y[:, None] == outputs, 1.0, -1.0) * (y >= 0)[:, None]


def minimize_directly(features, L, targets, gamma, graph_weight):
    """Scores f = features w + b of one output under gamma (|w|^2 + r |L f|^2), by a trust-region method."""
    design = np.c_[features, np.ones(len(features))]
    rough = L @ design
    penalty = gamma * (np.diag(np.r_[np.ones(features.shape[1]), 0]) + graph_weight * rough.T @ rough)

    def gaps(w):
        return np.maximum(1 - targets * (design @ w), 0) * np.abs(targets)

    result = minimize(
        lambda w: (gaps(w) @ gaps(w) + w @ penalty @ w) / 2,
        np.zeros(design.shape[1]),
        jac=lambda w: penalty @ w - design.T @ (targets * gaps(w)),
        hess=lambda w: penalty + design.T @ (design * (gaps(w) > 0)[:, None]),
        method="trust-exact",
        options={"gtol": 1e-10},
    )
    return design @ result.x


def root(K):
    values, vectors = np.linalg.eigh(K)
    return vectors * np.sqrt(np.maximum(values, 0))


def label_kernel(K, L, known, graph_weight):
    """The kernel among the labelled rows, deformed by the graph."""
    return (K @ np.linalg.inv(np.eye(len(K)) + graph_weight * L @ L @ K))[np.ix_(known, known)]


def refitted_loss(G, targets, ridge):
    """The mean squared hinge of each label under a least-squares fit to the others."""
    gamma = ridge * (G.diagonal().mean() - G.mean())
    total = 0
    for hidden in range(len(G)):
        rest = np.delete(np.arange(len(G)), hidden)
        system = np.ones((len(G), len(G)))
        system[:-1, :-1], system[-1, -1] = G[np.ix_(rest, rest)] + gamma * np.eye(len(rest)), 0
        solved = np.linalg.solve(system, np.vstack([targets[rest], 0 * targets[0]]))
        total += np.sum(np.maximum(1 - targets[hidden] * (np.r_[G[hidden, rest], 1] @ solved), 0) ** 2)
    return total / len(G)


def smoothed(features, L, steps):
    for _ in range(steps):
        features = features - L @ features / (2 * L.diagonal()[:, None])
    return features


def moves(energies):
    """The chance that a proposal takes the chain from row i to row j, counting j = i when i is proposed."""
    return np.minimum(1, np.exp(energies[:, None] - energies)) / len(energies)


def stationary(energies):
    return np.exp(-energies) / np.exp(-energies).sum()
