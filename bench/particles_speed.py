"""The particle walk's speed beside pypcc, and ParticleCompetition's time and memory."""

import contextlib
import io
from pathlib import Path

import numpy as np
from pypcc import ParticleCompetitionAndCooperation
from sklearn.datasets import make_blobs

from common import accuracy, draw_labels, extra_memory, load_fashion, run_parts, show, timed
from fewlabel import LLGC
from fewlabel._utils._core import core
from fewlabel._utils._runtime import Run
from fewlabel._utils._validation import sparse_parts
from fewlabel.datasets import add_label_noise
from fewlabel.graph import knn_graph
from fewlabel.particles import ParticleCompetition


def problem(rows: int, labels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Four shuffled Gaussians in the plane, their classes, and labels of which a fifth are wrong."""
    X, truth = make_blobs(rows, centers=[[0, 0], [0, 4], [4, 0], [4, 4]], random_state=0)
    return X, truth, add_label_noise(draw_labels(truth, labels, 0), 0.2)


def move_rate(X: np.ndarray, y: np.ndarray, moves_per_node: int, repeats: int) -> float:
    """Moves a second in one run on one thread, its set-up included, on the unweighted 25-neighbour graph."""
    graph = sparse_parts(knn_graph(X, 25).sign())
    options = (0.5, 0.1, moves_per_node, False, 0)
    codes = y[None].astype(np.int32)
    seconds, (_, moves) = timed(core.compete, graph, codes, 4, options, Run(1), repeats=repeats)
    return moves[0] / seconds


def memory(_: Path | None) -> None:
    """a fit's peak memory with half of all rows labelled"""
    rows = []
    for size in (10_000, 20_000, 40_000):
        X, _, y = problem(size, size // 2)
        megabytes = extra_memory(lambda X=X, y=y: ParticleCompetition().fit(X, y))
        rows.append({"rows": size, "MB": megabytes, "kB a row": 1000 * megabytes / size})
    show(rows, 1)


def peer(_: Path | None) -> None:
    """moves a second on one core: 1,000 nodes, 25 neighbours, 100 labels"""
    X, _, y = problem(1000, 100)
    sweeps = 500
    model = ParticleCompetitionAndCooperation(n_neighbors=25, delta_v=0.1, max_iter=sweeps)
    with contextlib.redirect_stdout(io.StringIO()):
        model.fit(X, y)  # builds the graph; predict walks
        seconds, _ = timed(model.predict, X, repeats=3)
    theirs, ours = sweeps * 100 / seconds, move_rate(X, y, 100, repeats=20)
    show([{"pypcc": theirs, "fewlabel": ours, "ratio": ours / theirs}], 0)


def large(_: Path | None) -> None:
    """millions of moves a second on one core, by the share of rows labelled"""
    rows = []
    for size in (70_000, 700_000):
        rates = {}
        for share in (0.01, 0.1, 0.5):
            X, _, y = problem(size, int(share * size))
            rates[f"{share:.0%}"] = move_rate(X, y, 100, repeats=1) / 1e6
        rows.append({"nodes": size} | rates)
    show(rows, 1)


def images(_: Path | None) -> None:
    """whole fits on 70,000 raw Fashion-MNIST images, 1,000 labels, 30% wrong"""
    X, truth = load_fashion()
    y = add_label_noise(draw_labels(truth, 1000, 0), 0.3)
    fits = {type(model).__name__: timed(model.fit, X, y) for model in (ParticleCompetition(), LLGC())}
    show(
        [
            {"method": name, "seconds": seconds, "accuracy": accuracy(model.transduction_, truth, y)}
            for name, (seconds, model) in fits.items()
        ],
        1,
    )


if __name__ == "__main__":
    run_parts(__doc__, [memory, peer, large, images], ["pypcc"])
