"""The bag learners' equations in plain NumPy. Weights have one row a class; `A` has one row a data row."""

from itertools import combinations

import numpy as np
from scipy.special import log_softmax, softmax, xlogy


def softmax_objective(A, W, bags, counts, variances, targets, penalties, divergence=False):
    """`bags` numbers the first rows' bags; the other rows have `targets`."""
    q = softmax(A @ W.T, axis=1)
    total = (penalties * W**2).sum() / 2 - (targets * log_softmax(A @ W.T, axis=1)[len(bags) :]).sum()
    for bag, (count, extra) in enumerate(zip(counts, variances, strict=True)):
        own = q[: len(bags)][bags == bag]
        mean, least = own.sum(axis=0), 0.25 + extra
        variance = (own * (1 - own)).sum(axis=0) + least
        normal = ((mean - count) ** 2 / variance + np.log(variance / least)) / 2
        total += (xlogy(count, count / mean) if divergence else normal).sum()
    return total


def project_simplex(v):
    ordered = np.sort(v)[::-1]
    thresholds = (np.cumsum(ordered) - 1) / np.arange(1, len(v) + 1)
    return np.maximum(v - thresholds[ordered > thresholds][-1], 0)


def project_sparse(v, sparsity):
    """By trying every support."""
    candidates = []
    for support in map(list, combinations(range(len(v)), min(sparsity, len(v)))):
        candidates.append(np.zeros(len(v)))
        candidates[-1][support] = project_simplex(v[support])
    return min(candidates, key=lambda z: np.sum((z - v) ** 2))


def split_problem(gram, penalties, right):
    """The Hessian and the linear term for T = [W+, W-]."""
    own = gram + np.diag(penalties)
    return np.block([[own, -gram], [-gram, own]]), np.hstack([right, -right])


def multiplicative_update(H, h, T):
    u, v = T @ np.maximum(H, 0), T @ np.maximum(-H, 0)
    return np.maximum(T * (h + np.sqrt(h**2 + 4 * u * v)) / (2 * u), 1e-9)


def alm(A, W, bags, shares, row_weights, penalties, sparsities, gain, bag_weight):
    """With exact ridge steps. Bag -1 means none."""
    barriers = np.where((bags >= 0)[:, None] & (shares[bags] == 0), -1e6, 0)
    Z = np.array([project_simplex(v) for v in A @ W.T + barriers])
    multipliers = np.zeros_like(Z)
    weighted = A.T * row_weights
    for iteration, sparsity in enumerate(sparsities):
        coupling = 0.1 * 1.05**iteration
        Y = (gain * A @ W.T + coupling * Z - multipliers) / (1 + coupling)
        for bag, share in enumerate(shares):
            Y[bags == bag] += bag_weight * (share - Y[bags == bag].mean(axis=0)) / (1 + coupling + bag_weight)
        Z = np.array([project_sparse(v, sparsity) for v in Y + multipliers / coupling + barriers])
        multipliers += coupling * (Y - Z)
        W = np.linalg.solve(weighted @ A + np.diag(penalties), weighted @ (Z if gain > 1 else Y)).T
    return W


def class_means(A, bags, shares):
    """MeanMap's least-squares estimate, recentred so that the classes average to the overall mean."""
    sizes, overall = np.bincount(bags), A.mean(axis=0)
    offsets = np.array([A[bags == bag].mean(axis=0) for bag in range(len(shares))]) - overall
    weighted = shares.T * sizes
    means = overall + np.linalg.solve(weighted @ shares + 1e-3 * np.eye(shares.shape[1]), weighted @ offsets)
    return means + overall - weighted.sum(axis=1) / len(A) @ means
