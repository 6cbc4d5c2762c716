"""Wall times through each interface, beside peers with the same threads. Run it on an idle machine."""

import inspect
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import graphlearning as gl
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.semi_supervised import LabelSpreading

import fewlabel
from common import accuracy, draw_labels, extra_memory, load_fashion, load_keel, run_parts, show, timed
from fewlabel import LLGC, AutoClassifier
from scale import ready_to_fit, surface
from tables import standard_encoding, tables

DRAWS, SIZES = range(3), (300, 50_000, 1_000_000)
PATIENCE = 2  # seconds; an estimator whose fit takes longer gets no more rows


def stored(model: Any) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        seconds = timed(fewlabel.save, model, path := Path(folder, "model"))[0]
        return {"save": seconds, "load": timed(fewlabel.load, path)[0], "MB": path.stat().st_size / 1e6}


def main_job(_: Path | None) -> None:
    """70,000 raw Fashion-MNIST images, 100 labels, 3 draws; times include the graph"""
    X, truth = load_fashion()
    print(
        f"Memory beyond X: {extra_memory(lambda: AutoClassifier().fit(X, draw_labels(truth, 100, 0))):.0f} MB"
    )
    graph_seconds, graph = timed(gl.weightmatrix.knn, X, 10)  # built once, and charged to each draw
    runs = []
    for seed in DRAWS:
        y, more = (draw_labels(truth, count, seed) for count in (100, 120))
        for model in (LLGC(), AutoClassifier()):
            runs.append(
                (type(model).__name__, timed(model.fit, X, y)[0], accuracy(model.transduction_, truth, y))
            )
        runs.append(
            ("update, 20 more", timed(model.update, more)[0], accuracy(model.transduction_, truth, more))
        )
        seconds, predicted = timed(gl.ssl.poisson(graph).fit_predict, np.flatnonzero(y >= 0), y[y >= 0])
        runs.append(("graphlearning Poisson", graph_seconds + seconds, accuracy(predicted, truth, y)))
    table = pd.DataFrame(runs, columns=["method", "seconds", "accuracy"]).groupby("method").mean()
    show(table.assign(speedup=table.loc["graphlearning Poisson", "seconds"] / table["seconds"]))
    show([stored(model)])


def unseen(_: Path | None) -> None:
    """KEEL's two largest tables, whole, 10 labels a class, 3 draws; the peers get standardised columns"""

    def poisson(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        return gl.ssl.poisson(gl.weightmatrix.knn(scale(X), 10)).fit_predict(
            np.flatnonzero(y >= 0), y[y >= 0]
        )

    methods = {
        "AutoClassifier": lambda X, y: AutoClassifier().fit(X, y).transduction_,
        "graphlearning Poisson": poisson,
        "LabelSpreading": lambda X, y: (
            LabelSpreading("knn", n_neighbors=10, alpha=0.9, n_jobs=-1).fit(scale(X), y).transduction_
        ),
    }
    runs = []
    for name in "letter", "magic":
        X, truth = load_keel(name)
        for y in (draw_labels(truth, 10 * (truth.max() + 1), seed) for seed in DRAWS):
            for method, label in methods.items():
                with warnings.catch_warnings(action="ignore"):
                    seconds, labels = timed(label, X.astype(float), y)
                runs.append((f"{name} {X.shape}", method, seconds, accuracy(labels, truth, y)))
    show(
        pd.DataFrame(runs, columns=["set", "method", "seconds", "accuracy"]).groupby(["set", "method"]).mean()
    )


def frames(data: Path | None) -> None:
    """raw tables with 100 labels and no encoder, beside a pipeline that fits and predicts every row"""
    runs = []
    for name, frame, truth in tables(data):
        y, ours = draw_labels(truth, 100, 0), AutoClassifier(encoder=None)
        last = LogisticRegression(C=100) if "text" in frame else RandomForestClassifier(random_state=0)
        peer = make_pipeline(standard_encoding(frame), last)

        def label(peer: Any = peer, frame: pd.DataFrame = frame, y: np.ndarray = y) -> np.ndarray:
            return peer.fit(frame[y >= 0], y[y >= 0]).predict(frame)

        fit, (theirs, labels) = timed(ours.fit, frame, y, repeats=3)[0], timed(label, repeats=3)
        row, their_row = (1000 * timed(one.predict, frame[:1], repeats=50)[0] for one in (ours, peer))
        runs.append(
            {"table": name, "fit": fit, "peer": theirs, "times as long": fit / theirs}
            | {"right": accuracy(ours.transduction_, truth, y), "peer right": accuracy(labels, truth, y)}
            | {"one row, ms": row, "peer's": their_row, "times as fast": their_row / row}
        )
    show(runs)


def python(*arguments: Any, status: int = 0, repeats: int = 1) -> float:
    command = [sys.executable, *map(str, arguments)]
    seconds, done = timed(subprocess.run, command, capture_output=True, text=True, repeats=repeats)
    if done.returncode != status:
        raise RuntimeError(done.stderr)
    return seconds


def start_and_report(data: Path | None) -> None:
    """the command's start beside the imports that it avoids, and what a report adds on the adult table"""
    imports = python("-c", "import pandas, sklearn.ensemble", repeats=3)
    for option, status in ("--help", 0), ("--mistake", 2):
        seconds = python("-m", "fewlabel", option, status=status, repeats=3)
        print(f"{option}: {seconds:.3f} s, which is {seconds / imports:.2f} of the imports' {imports:.2f}")
    _, frame, truth = next(tables(data))
    with TemporaryDirectory() as folder:
        frame.assign(label=draw_labels(truth, 100, 0)).to_csv(path := Path(folder, "in.csv"), index=False)
        label = (
            "-m",
            "fewlabel",
            "label",
            path,
            "--target",
            "label",
            "--output",
            path.with_stem("out"),
            "--overwrite",
        )
        plain, report = (
            python(*label, *more, repeats=2) for more in ([], ["--report", path.with_suffix(".html")])
        )
    print(f"fewlabel label: {plain:.2f} s; with --report {report:.2f} s, which adds {report / plain - 1:.0%}")


def calls(_: Path | None) -> None:
    """seconds for each estimator's calls, on 64 generated columns with 100 labels"""
    X, truth = surface(SIZES[-1])

    def measure(make: Any, rows: int) -> dict[str, float]:
        y = draw_labels(truth[:rows], 100, 0)
        seconds, model = timed(ready_to_fit(make, X[:rows], truth[:rows], y, n_jobs=None))
        found = {"fit": seconds, "predict": timed(model.predict, X[:rows][::-1].copy())[0]}
        found |= {"one row, ms": 1000 * timed(model.predict, X[:1], repeats=10)[0]}
        if make is AutoClassifier:
            found |= {"suggest": timed(model.suggest, 20)[0], "check": timed(model.check, 100)[0]}
            found |= {"update": timed(model.update, draw_labels(truth[:rows], 120, 0))[0]}
        return found | stored(model)

    members = (getattr(fewlabel, name) for name in fewlabel.__all__)
    makers = [one for one in members if inspect.isclass(one) and issubclass(one, BaseEstimator)]
    runs = []
    with warnings.catch_warnings(action="ignore"):
        for make in makers:
            for rows in SIZES:
                runs.append({"estimator": make.__name__, "rows": rows} | (seconds := measure(make, rows)))
                if seconds["fit"] > PATIENCE:
                    break
    show(runs)


def commands(_: Path | None) -> None:
    """seconds for each command on each format, on 20 generated columns with 100 labels"""
    X, truth = surface(SIZES[-1])
    writers = {"csv": "to_csv", "parquet": "to_parquet", "xlsx": "to_excel"}

    def measure(folder: str, suffix: str, rows: int) -> dict[str, float]:
        y, (table, output) = draw_labels(truth[:rows], 100, 0), (Path(folder, f"{x}.{suffix}") for x in "ab")
        frame = pd.DataFrame(X[:rows, :20].astype(float).round(4)).add_prefix("x")
        getattr(frame.assign(kind=pd.Series(y).map("c{}".format).where(y >= 0)), writers[suffix])(
            table, index=False
        )
        model, written = Path(folder, "model"), ("--output", output, "--overwrite")
        return {
            "label": python("-m", "fewlabel", "label", table, "--target", "kind", "--model", model, *written),
            "predict": python("-m", "fewlabel", "predict", model, table, *written),
        }

    with TemporaryDirectory() as folder:
        jobs = [(suffix, rows) for suffix in writers for rows in SIZES[: 2 if suffix == "xlsx" else None]]
        show([{"format": suffix, "rows": rows} | measure(folder, suffix, rows) for suffix, rows in jobs])


if __name__ == "__main__":
    run_parts(__doc__, [main_job, unseen, frames, start_and_report, calls, commands], ["graphlearning"])
