"""Test problems for learning from wrong labels."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from fewlabel._utils import MAX_INDEX, Array, Seed, Sparse, check_integer, check_real, draw_seed
from fewlabel.labels import read_labels

__all__ = ["add_label_noise", "make_network"]


def make_network(
    n_nodes: int = 512,
    *,
    n_classes: int = 4,
    degree: float = 64,
    mixing: float = 0.25,
    random_state: Seed = 0,
) -> tuple[Sparse, Array]:
    """A random network of equal classes, like those of Breve and Zhao (2012).

    Each pair of nodes is linked independently, with one probability inside a class and another between
    classes. Time and memory are linear in the links.

    Parameters
    ----------
    n_nodes, n_classes : int
        Class sizes differ by at most one.
    degree : float
        A node's expected number of links.
    mixing : float in [0, 1]
        The expected share of links that join different classes.
    random_state : int, generator or None

    Returns
    -------
    graph : CSR matrix of shape (n_nodes, n_nodes)
        Symmetric, of ones, without self-loops: the `X` of a learner with `graph="precomputed"`.
    y : array of shape (n_nodes,)
        Each node's class, in random order.
    """
    n_classes = check_integer("n_classes", n_classes, 2)
    n_nodes = check_integer("n_nodes", n_nodes, 2 * n_classes, MAX_INDEX)
    links = check_real("degree", degree, 0) * n_nodes / 2
    mixing = check_real("mixing", mixing, 0, 1, "[]")
    rng = np.random.default_rng(draw_seed(random_state))

    # In class order, node i's later partners are i + 1 .. ends[i] - 1 in its class, and the rest outside it.
    nodes = np.arange(n_nodes)
    classes = nodes * n_classes // n_nodes
    ends = np.searchsorted(classes, classes, side="right")
    kinds = {
        "inside": (nodes + 1, ends - nodes - 1, links * (1 - mixing)),
        "between": (ends, n_nodes - ends, links * mixing),
    }
    pairs = []
    for kind, (firsts, counts, expected) in kinds.items():
        total = counts.sum()
        if expected > total:
            raise ValueError(
                f"degree={degree} and mixing={mixing} need {expected:.0f} links {kind} classes, but "
                f"{n_nodes} nodes have only {total} such pairs. Lower degree or raise n_nodes."
            )
        chosen = np.sort(rng.choice(total, rng.binomial(total, expected / total), replace=False))
        offsets = np.cumsum(counts) - counts
        rows = np.searchsorted(offsets, chosen, side="right") - 1
        pairs.append([rows, firsts[rows] + chosen - offsets[rows]])
    places = rng.permutation(n_nodes).astype(np.int32)
    rows, columns = places[np.hstack(pairs)]
    one_way = sp.csr_matrix((np.ones(len(rows)), (rows, columns)), shape=(n_nodes, n_nodes))
    return one_way + one_way.T, classes[np.argsort(places)]


def add_label_noise(y: Any, share: float, *, unlabeled: Any = "auto", random_state: Seed = 0) -> Any:
    """A copy of `y` in which `share` of the labels, rounded to a whole number, name another class.

    The new class is uniform over the others. One label of each class is spared, so no class disappears.
    Unlabelled rows stay as they are.

    Parameters
    ----------
    y : array, list or series
        A series or array of pandas, polars or Arrow keeps its type; anything else becomes a NumPy array.
    share : float in [0, 1]
    unlabeled : "auto", None or a value
        What marks an unlabelled row, besides blanks.
    random_state : int, generator or None
    """
    labels = read_labels(y, unlabeled)
    labels.require_two_classes()
    rng = np.random.default_rng(draw_seed(random_state))
    rows = rng.permutation(np.flatnonzero(labels.known))
    count = round(check_real("share", share, 0, 1, "[]") * len(rows))
    _, spared = np.unique(labels.codes[rows], return_index=True)
    if count > len(rows) - len(spared):
        raise ValueError(
            f"share={share} asks for {count} wrong labels, but only {len(rows) - len(spared)} of the "
            f"{len(rows)} can change while each class keeps a right one."
        )
    changed = rng.permutation(np.delete(rows, spared))[:count]
    codes = (labels.codes[changed] + rng.integers(1, len(spared), count)) % len(spared)
    # Copying entries of y itself keeps their type and spelling.
    sources = np.arange(len(labels.codes))
    sources[changed] = rows[spared][codes]
    if isinstance(y, pd.Series | pd.DataFrame):
        return y.take(sources).set_axis(y.index)
    if isinstance(y, pa.Array | pa.ChunkedArray):
        return y.take(sources)
    if nw.dependencies.is_polars_series(y):
        return y.gather(sources)
    if isinstance(y, list | tuple) and any(isinstance(value, str) for value in y):
        y = np.array(y, dtype=object)  # otherwise a NaN or -1 beside text would become text
    return (y if isinstance(y, pd.api.extensions.ExtensionArray) else np.asanyarray(y))[sources]
