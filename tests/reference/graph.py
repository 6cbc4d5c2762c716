"""Neighbours, weights and the learners' closed forms, written densely in double precision."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist


def neighbors(X, count, queries=None, metric="euclidean"):
    distances = cdist(X if queries is None else queries, X, metric)
    if queries is None:
        np.fill_diagonal(distances, np.inf)
    order = np.argsort(distances, axis=1, kind="stable")[:, :count]
    return order, np.take_along_axis(distances, order, axis=1)


def recall(found, true):
    return np.mean([np.isin(wanted, row).mean() for row, wanted in zip(found, true, strict=True)])


def weights(X, count):
    order, distances = neighbors(X, count)
    directed = np.zeros((len(X), len(X)))
    np.put_along_axis(directed, order, np.exp(-4 * distances**2 / distances[:, -1:] ** 2), axis=1)
    return (directed + directed.T) / 2


def one_hot(y):
    return (y[:, None] == np.arange(y.max() + 1)).astype(float)


def llgc(W, y, alpha, balance):
    degrees = W.sum(axis=1)
    S = W / np.sqrt(np.outer(degrees, degrees))
    Y = one_hot(y)
    return np.linalg.solve(np.eye(len(W)) - alpha * S, (1 - alpha) * Y / Y.sum(axis=0) ** balance)


def laplace(W, y):
    L, F, free = np.diag(W.sum(axis=1)) - W, one_hot(y), y < 0
    F[free] = np.linalg.solve(L[np.ix_(free, free)], W[np.ix_(free, ~free)] @ F[~free])
    return F


def poisson(W, y):
    Y = one_hot(y)
    F = np.zeros_like(Y)
    count, components = connected_components(W)
    for component in range(count):
        rows = components == component
        part, known = W[np.ix_(rows, rows)], y[rows] >= 0
        degrees = part.sum(axis=1)
        sources = (Y[rows] - Y[rows][known].mean(axis=0)) * known[:, None]
        potentials = np.linalg.solve(np.diag(degrees) - part + 1, sources)  # the 1 fixes their sum at 0
        F[rows] = potentials - degrees @ potentials / degrees.sum()
    return F
