"""Neighbour search beside pynndescent, faiss and scikit-learn, all on every core."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from pynndescent import NNDescent
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import NearestNeighbors

from common import THREADS, load, load_fashion, run_parts, show, timed
from fewlabel.graph import NeighborIndex, knn

K = 10
Search = Callable[
    [Any], np.ndarray
]  # at least K neighbours a row, nearest first, perhaps with the row itself


def ours(X: Any, **options: Any) -> np.ndarray:
    return knn(X, K, **options)[0]


def pynndescent(X: np.ndarray) -> np.ndarray:
    return NNDescent(X, n_neighbors=15, n_jobs=THREADS).neighbor_graph[0]


def faiss_hnsw(X: np.ndarray) -> np.ndarray:
    index = faiss.IndexHNSWFlat(X.shape[1], 16)
    index.hnsw.efConstruction, index.hnsw.efSearch = 40, 24
    index.add(X)
    return index.search(X, K + 1)[1]


def faiss_cells(X: np.ndarray) -> np.ndarray:
    """The plan that fewlabel follows, from faiss's parts: project, probe cells, re-rank."""
    index = faiss.index_factory(X.shape[1], "PCA64,IVF512,Flat,RFlat")
    index.train(X[:: len(X) // 20_000])
    index.add(X)
    faiss.extract_index_ivf(index).nprobe = 12
    index.k_factor = 5
    return index.search(X, K + 1)[1]


def faiss_exact(X: np.ndarray) -> np.ndarray:
    return faiss.knn(X, X, K + 1)[1]


def scikit_learn(X: Any, **options: Any) -> np.ndarray:
    return NearestNeighbors(n_neighbors=K, n_jobs=THREADS, **options).fit(X).kneighbors(return_distance=False)


def compare(X: Any, searches: dict[str, Search], metric: str = "euclidean", repeats: int = 3) -> None:
    """Best times, and recall against scikit-learn's double-precision search for 1,000 random rows."""
    rows = np.random.default_rng(0).choice(X.shape[0], 1000, replace=False)
    exact = NearestNeighbors(n_neighbors=K + 1, metric=metric, algorithm="brute").fit(X.astype(np.float64))
    truth = exact.kneighbors(X[rows].astype(np.float64), return_distance=False)
    results = []
    for name, search in searches.items():
        seconds, found = timed(search, X, repeats=repeats)
        hits = [
            np.isin(true[true != row][:K], near[near != row][:K]).mean()
            for row, true, near in zip(rows, truth, found[rows], strict=True)
        ]
        results.append({"shape": X.shape, "search": name, "seconds": seconds, "recall": np.mean(hits)})
    show([result | {"time / fewlabel's": result["seconds"] / results[0]["seconds"]} for result in results], 3)


def fashion(_: Path | None) -> None:
    """Fashion-MNIST at defaults"""
    X, _ = load_fashion()
    pynndescent(X[:5000])  # compiles it
    compare(
        X,
        {
            "fewlabel": ours,
            "fewlabel, recall=0.95": partial(ours, recall=0.95),
            "pynndescent": pynndescent,
            "faiss cells": faiss_cells,
            "faiss HNSW": faiss_hnsw,
        },
    )
    index = NeighborIndex(X[:60_000], K)
    print(f"10,000 new rows against 60,000: {timed(index.query, X[60_000:], repeats=3)[0]:.3f} s")


def no_structure(_: Path | None) -> None:
    """Gaussian noise at defaults"""
    X = np.random.default_rng(0).standard_normal((40_000, 40), dtype=np.float32)
    pynndescent(X[:5000])
    compare(X, {"fewlabel": ours, "pynndescent": pynndescent, "faiss HNSW": faiss_hnsw})


def exact(_: Path | None) -> None:
    """exact search on Gaussian noise"""
    searches = {
        "fewlabel": lambda X: ours(X, method="exact"),
        "scikit-learn": scikit_learn,
        "faiss": faiss_exact,
    }
    for columns in (50, 784):
        compare(np.random.default_rng(0).standard_normal((20_000, columns), dtype=np.float32), searches)


def sparse(data: Path | None) -> None:
    """20 Newsgroups as tf-idf, cosine"""
    X = TfidfTransformer(sublinear_tf=True).fit_transform(load(data, "20newsgroups")[0])
    searches = {
        "fewlabel": lambda X: ours(X, metric="cosine"),
        "fewlabel, exact": lambda X: ours(X, metric="cosine", method="exact"),
        "scikit-learn": lambda X: scikit_learn(X, metric="cosine"),
    }
    compare(X, searches, "cosine", repeats=1)


if __name__ == "__main__":
    run_parts(__doc__, [fashion, no_structure, exact, sparse], ["pynndescent", "faiss-cpu"])
