"""The stream learners' equations, written plainly."""

import numpy as np
from scipy.special import logsumexp, softmax


def squared_distances(x, points):
    return ((x - points) ** 2).sum(axis=1)


def centred_cosine_distances(x, points, mean):
    x, points = x - mean, points - mean
    return 2 - 2 * points @ x / np.linalg.norm(points, axis=1) / np.linalg.norm(x)


def labeled_objective(x, prototypes, own, temperature, alpha):
    energies = -squared_distances(x, prototypes) / temperature
    return temperature / 2 * (logsumexp(energies) - (1 + alpha) * logsumexp(energies[own]))


def mixture_objective(x, prototypes, temperature):
    return -temperature / 2 * logsumexp(-squared_distances(x, prototypes) / temperature)


def gas_objective(x, prototypes):
    return softmax(-np.arange(4) / 0.3) @ np.sort(squared_distances(x, prototypes))[:4] / 2


def gradient(objective, points, step=1e-6):
    """By central differences."""
    nudges = step * np.eye(points.size).reshape(-1, *points.shape)
    changes = [objective(points + nudge) - objective(points - nudge) for nudge in nudges]
    return np.reshape(changes, points.shape) / (2 * step)


def code(x, anchors, neighbors):
    """A row's weights on the anchors."""
    distances = squared_distances(x, anchors)
    ranked = np.argsort(distances, kind="stable")[: neighbors + 1]
    used = ranked[: max(len(ranked) - 1, 1)]
    excess = distances - distances[ranked[0]]
    weights = np.zeros(len(anchors))
    weights[used] = softmax(-3 * excess[used] / (excess[ranked[-1]] or 1))
    return weights


def codebook(X, y, size, neighbors, smoothing, retention=1.0):
    """The anchors and their scores, for a stream in which no anchor is replaced.

    Only the sums fade with `retention`, so the anchors are those of the core only if it is 1.
    """
    anchors, counts = X[:size].copy(), np.ones(size)
    codes = np.zeros((len(X), size))
    codes[0, 0] = 1
    for t, x in enumerate(X[1:], 1):
        if t < size:
            codes[t, : t + 1] = np.r_[code(x, anchors[:t], neighbors), 1] / 2
            continue
        codes[t] = code(x, anchors, neighbors)
        winner = codes[t].argmax()
        counts[winner] += 1
        anchors[winner] += (x - anchors[winner]) / counts[winner]

    fading = retention ** np.arange(len(X))[::-1, None]
    links = codes.T @ (codes * fading * np.arange(1, len(X) + 1)[:, None])
    laplacian = np.diag(links.sum(axis=1)) - links
    laplacian *= size / np.trace(laplacian)
    labeled, weighted = codes[y >= 0], (codes * fading)[y >= 0]
    system = weighted.T @ labeled + smoothing * (laplacian + np.eye(size) / 100)
    return anchors, np.linalg.solve(system, weighted.T @ np.eye(y.max() + 1)[y[y >= 0]])
