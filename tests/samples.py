"""Seeded data for the tests."""

import numpy as np


def blobs(sizes=(100, 100, 100), columns=6, gap=7.0, seed=0):
    """Shuffled unit Gaussians whose centres lie `gap` out along their own axes, and their classes."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.standard_normal((len(truth), columns)) + gap * np.eye(len(sizes), columns)[truth], truth


def curved(rows, columns, seed=0, dtype=np.float32):
    """Clusters on a curved surface of eight dimensions, as approximate search meets in real data."""
    rng = np.random.default_rng(seed)
    latent = rng.standard_normal((rows, 8)) + 3 * rng.standard_normal((20, 8))[rng.integers(20, size=rows)]
    surface = np.tanh(latent @ rng.standard_normal((8, columns)) / 8)
    return (surface + 0.03 * rng.standard_normal((rows, columns))).astype(dtype)


def keep_labels(truth, per_class, seed=0):
    """`truth` with -1 on all but `per_class` random rows of each class."""
    rng = np.random.default_rng(seed)
    y = np.full(len(truth), -1)
    for label in np.unique(truth):
        y[rng.choice(np.flatnonzero(truth == label), per_class, replace=False)] = label
    return y


def accuracy(predicted, truth, y):
    """The share of the unlabelled rows that is right."""
    return np.mean(predicted[y == -1] == truth[y == -1])
