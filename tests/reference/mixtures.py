"""EM written straight from its equations, on dense arrays."""

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal


def expect(scores, y, owners, weight):
    """Responsibilities times row weights, and the weighted log-likelihood."""
    allowed = np.where((y[:, None] == -1) | (y[:, None] == owners), scores, -np.inf)
    weights = np.where(y == -1, weight, 1)
    return weights[:, None] * softmax(allowed, axis=1), weights @ logsumexp(allowed, axis=1)


def log_weights(masses):
    return np.log((1 + masses.sum(axis=0)) / (masses.shape[1] + masses.sum()))


def log_words(X, masses, pseudo_counts):
    counts = pseudo_counts + masses.T @ X
    return np.log(counts / counts.sum(axis=1, keepdims=True))


def naive_bayes_em(X, y, pseudo_counts, weight, iterations):
    """One component a class: the log word probabilities, every row's posterior, and the objectives."""
    classes = np.arange(y.max() + 1)
    masses, objectives = (y[:, None] == classes) * 1.0, []
    for _ in range(iterations + 1):
        words, weights = log_words(X, masses, pseudo_counts), log_weights(masses)
        scores = weights + X @ words.T
        masses, log_likelihood = expect(scores, y, classes, weight)
        objectives.append(log_likelihood + np.sum(pseudo_counts * words) + weights.sum())
    return words, softmax(scores, axis=1), objectives


def gaussian_em(X, y, kind, weight, iterations):
    """One component a class: the means, the covariance matrices, the posteriors, and the objectives."""
    classes, width = np.arange(y.max() + 1), X.shape[1]
    strength, variances = width + 2, X.var(axis=0)
    prior = np.diag(variances + (0 if kind == "spherical" else 0.01 * variances.mean()))
    masses, objectives = (y[:, None] == classes) * 1.0, []
    for _ in range(iterations + 1):
        sizes, weights = masses.sum(axis=0), log_weights(masses)
        means = masses.T @ X / sizes[:, None]
        scatters = np.array(
            [((X - mean).T * mass) @ (X - mean) for mean, mass in zip(means, masses.T, strict=True)]
        )
        if kind == "full":
            distinct = (scatters + strength * prior) / (sizes + strength)[:, None, None]
        else:
            tied = (scatters.sum(axis=0) + strength * prior) / (sizes.sum() + strength)
            distinct = [tied if kind == "tied" else np.trace(tied) / width * np.eye(width)]
        covariances = np.broadcast_to(distinct, scatters.shape)
        densities = [multivariate_normal(*pair).logpdf(X) for pair in zip(means, covariances, strict=True)]
        scores = weights + np.transpose(densities)
        masses, log_likelihood = expect(scores, y, classes, weight)
        penalty = sum(np.linalg.slogdet(one)[1] + np.trace(np.linalg.solve(one, prior)) for one in distinct)
        objectives.append(log_likelihood - strength / 2 * penalty + weights.sum())
    return means, covariances, softmax(scores, axis=1), objectives


def documents(truth, words=200, length=20, signal=0.25, seed=0):
    """Counts in which a share `signal` of each row's words come from its topic's band of the vocabulary."""
    rng = np.random.default_rng(seed)
    bands = np.arange(words) * (truth.max() + 1) // words == truth[:, None]
    return rng.multinomial(length, (1 - signal) / words + signal * bands / bands.sum(axis=1, keepdims=True))
