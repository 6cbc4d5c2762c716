"""fewlabel.distributed on a cluster of two processes: accuracy, memory, time and bytes moved."""

import contextlib
import io
import pickle
import resource
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import scipy.sparse as sp
from dask.distributed import Client, LocalCluster
from distributed.comm.tcp import TCP
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from common import accuracy, calibration_error, draw_labels, load, run_parts, show
from fewlabel import LLGC, BatchCodebook, GaussianEM, MarkovLapSVM, NaiveBayesEM, ProportionClassifier
from fewlabel.cli import main
from fewlabel.distributed import _tasks, fit, predict, predict_proba
from fewlabel.prototypes import _batch
from tables import tables

CLASSES, LABELS = 10, 1000
LARGE_FILES, LARGE_ROWS, LARGE_COLUMNS, WORKER_LIMIT = 64, 20_000, 256, 600_000_000


def bytes_written() -> int:
    """To Dask's connections, by this process, since the first call."""
    if not hasattr(TCP, "written"):
        write, TCP.written = TCP.write, 0

        async def counted(*arguments: Any, **options: Any) -> int:
            size = await write(*arguments, **options)
            TCP.written += size
            return size

        TCP.write = counted
    return TCP.written


def bytes_moved() -> np.ndarray:
    """In all, among the client, the scheduler in its process and the workers; and between workers alone."""
    client = Client.current()
    between = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
    return np.array([bytes_written() + sum(client.run(bytes_written).values()), sum(between.values())])


@contextlib.contextmanager
def cluster(memory_limit: int | None = None) -> Iterator[Client]:
    loopback = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": loopback}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=memory_limit, **options) as local,
        Client(local) as client,
    ):
        client.run(exec, "import fewlabel.distributed")
        yield client


def in_partitions(X: Any, count: int = 8) -> da.Array:
    return da.from_array(X, (-(-X.shape[0] // count), -1), asarray=False, name=False).persist()


def classes_of(seed: int, rows: int) -> np.ndarray:
    return np.random.default_rng([seed, 1]).integers(CLASSES, size=rows)


def synthetic(seed: int, rows: int, columns: int) -> np.ndarray:
    """Ten overlapping clusters on a curved surface of twelve dimensions."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng([seed, 2])
    centres, mixing = 1.5 * fixed.standard_normal((CLASSES, 12)), fixed.standard_normal((12, columns)) / 8
    surface = np.tanh((centres[classes_of(seed, rows)] + rng.standard_normal((rows, 12))) @ mixing)
    return surface.astype(np.float32) + 0.03 * rng.standard_normal((rows, columns), dtype=np.float32)


def main_job(data: Path | None) -> None:
    """BatchCodebook on the cluster beside LLGC on one machine: 70,000 raw images, 3 draws of labels"""
    results = []
    with cluster(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        for name, count in ("mnist", 1000), ("mnist", 100), ("fashion", 1000):
            X, truth = load(data, name)
            rows = in_partitions(X)
            for seed in range(3):
                y = draw_labels(truth, count, seed)
                found = {
                    "BatchCodebook": predict_proba(fit(BatchCodebook(), rows, y), rows).compute(),
                    "LLGC": LLGC().fit(X, y).label_distributions_,
                }
                for method, shares in found.items():
                    right = (shares.argmax(axis=1) == truth)[y < 0]
                    error = calibration_error(shares.max(axis=1)[y < 0], right)
                    results.append((name, count, method, accuracy(shares.argmax(axis=1), truth, y), error))
    table = pd.DataFrame(results, columns=["set", "labels", "method", "accuracy", "calibration error"])
    show(table.groupby(["set", "labels", "method"], sort=False).mean(), 1)


def agreement(data: Path | None) -> None:
    """the largest difference in any probability between the cluster's fit and one machine's"""
    words, topics = load(data, "20newsgroups")
    pens, digits = load(data, "pendigits")
    bags = np.random.default_rng(0).permutation(len(pens)) // 64
    counts = {"bags": bags, "proportions": pd.crosstab(bags, digits)}
    cases = [
        (NaiveBayesEM(), sp.csr_array(words), draw_labels(topics, 300, 0), {}),
        (GaussianEM(), pens, draw_labels(digits, 100, 0), {}),
        (MarkovLapSVM(), pens, draw_labels(digits, 100, 0), {}),
        (BatchCodebook(), pens, draw_labels(digits, 100, 0), {}),
        (ProportionClassifier(max_iter=10), pens, None, counts),
        (ProportionClassifier(), pens, None, counts),
    ]
    results = []

    def compare(name: str, found: Any, expected: Any, X: Any) -> None:
        gap = np.abs(found.predict_proba(X) - expected.predict_proba(X)).max()
        changed = np.sum(found.predict(X) != expected.predict(X))
        results.append(
            {"fit": name, "rows": X.shape[0], "difference": f"{gap:.0e}", "labels changed": changed}
        )

    with cluster(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        for model, X, y, targets in cases:
            expected = clone(model).fit(X, y, **targets)
            compare(repr(model), fit(model, in_partitions(X, 4), y, **targets), expected, X)
    # The same problem with its sums in another order shows how far rounding alone moves this fit.
    reordered = ProportionClassifier().fit(pens, bags=bags, proportions=counts["proportions"][::-1])
    compare("the same on one machine, bags listed in reverse", reordered, expected, pens)
    show(results)


def write_file(folder: Path, number: int) -> None:
    frame = pd.DataFrame(synthetic(number, LARGE_ROWS, LARGE_COLUMNS)).add_prefix("x")
    frame["kind"] = pd.array(classes_of(number, LARGE_ROWS), "Int8")
    frame.loc[(LABELS + number) // LARGE_FILES :, "kind"] = pd.NA
    frame.to_parquet(folder / f"{number:03}.parquet", compression=None, use_dictionary=False)


@contextlib.contextmanager
def large_table(limit: int = WORKER_LIMIT) -> Iterator[tuple[Client, Path, dict[str, Any]]]:
    """A cluster, Parquet files too large for it, and a row of results that is shown with the peak memory."""
    with tempfile.TemporaryDirectory() as scratch, cluster(limit) as client:
        (folder := Path(scratch, "table")).mkdir()
        dask.compute([dask.delayed(write_file)(folder, number) for number in range(LARGE_FILES)])
        workers = set(client.nthreads())
        size = sum(path.stat().st_size for path in folder.iterdir())
        result = {
            "rows": LARGE_FILES * LARGE_ROWS,
            "data MB": size / 1e6,
            "limit MB": f"2 x {limit / 1e6:.0f}",
        }
        yield client, folder, result
        result["worker peak MB"], result["client peak MB"] = (
            max(client.run(peak_memory).values()),
            peak_memory(),
        )
        show([result | {"workers lost": len(workers - set(client.nthreads()))}], 1)


def peak_memory() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def large_accuracy(labels: Any) -> float:
    truth = np.concatenate([classes_of(number, LARGE_ROWS) for number in range(LARGE_FILES)])
    return 100 * float(np.mean(np.asarray(labels) == truth))


@contextlib.contextmanager
def measured(client: Client, step: str) -> Iterator[None]:
    def read() -> np.ndarray:
        workers = sum(client.run(time.process_time).values())
        return np.array([time.perf_counter(), workers, time.process_time(), *bytes_moved() / 1e6])

    before = read()
    yield
    message = "{}: {:.0f} s; CPU {:.0f} s workers, {:.0f} s client; {:.0f} MB moved, {:.0f} between workers"
    print(message.format(step, *(read() - before)), flush=True)


def beyond_memory(data: Path | None) -> None:
    """fit and predict with BatchCodebook on Parquet files larger than both workers' memory"""
    with large_table() as (client, folder, result):
        table = dd.read_parquet(folder)
        X = table.drop(columns="kind")
        with (
            measured(client, "fit"),
            mock.patch.object(_batch, "spread_labels", wraps=_batch.spread_labels) as spread,
        ):
            model = fit(BatchCodebook(), X, table["kind"])
        with measured(client, "predict"):
            labels = predict(model, X).compute()
        result["accuracy"] = large_accuracy(labels)
        result["whole tally MB"] = len(pickle.dumps(spread.call_args.args[1])) / 1e6
        result["model MB"] = len(pickle.dumps(model)) / 1e6


def label(folder: Path, method: str, *more: str) -> pd.Series:
    """The predictions of `fewlabel label`, on a folder or a file."""
    output = folder.with_name(f"{method}-{folder.name}")
    arguments = [folder, "--target", "kind", "--output", output, "--method", method, *more]
    with contextlib.redirect_stdout(io.StringIO()):
        if main(["label", *map(str, arguments)]):
            raise RuntimeError(f"--method {method} failed on {folder}")
    return pd.read_parquet(output, columns=["kind_predicted"]).iloc[:, 0]


def label_large(method: str, limit: int) -> None:
    with large_table(limit) as (client, folder, result), measured(client, method):
        result["accuracy"] = large_accuracy(label(folder, method, "--scheduler", client.scheduler.address))


def command(data: Path | None) -> None:
    """fewlabel label --scheduler on the same files"""
    label_large("auto", 1_000_000_000)


def command_codebook(data: Path | None) -> None:
    """the same with --method codebook"""
    label_large("codebook", WORKER_LIMIT)


def command_accuracy(data: Path | None) -> None:
    """fewlabel label on a folder of 4 files, by either method, and on the same rows in one file"""
    rng = np.random.default_rng(0)
    x, days = rng.standard_normal(1500), pd.to_timedelta(rng.integers(1500, size=1500), "D")
    dated, truth = pd.DataFrame({"x": x, "day": pd.Timestamp("2020") + days}), (x > 0).astype(int)
    images, digits = load(data, "mnist")
    cases = [
        ("a number and a random date", dated, truth, 30),
        *((*table, 100) for table in tables(data) if table[0] in ("adult", "bank")),
        ("mnist", pd.DataFrame(images.astype(np.uint8)).add_prefix("p"), digits, 1000),
    ]
    for name, frame, truth, count in cases:
        y = draw_labels(truth, count, 0)
        table = pd.concat([frame, pd.Series(y, frame.index, "Int8", "kind").mask(y < 0)], axis=1)
        with tempfile.TemporaryDirectory() as scratch:
            (folder := Path(scratch, "table")).mkdir()
            table.to_parquet(file := Path(scratch, "table.parquet"), index=False)
            for number, rows in enumerate(np.array_split(np.arange(len(y)), 4)):
                table.iloc[rows].to_parquet(folder / f"{number}.parquet", index=False)
            runs = {"folder": (folder, "auto"), "codebook": (folder, "codebook"), "file": (file, "auto")}
            scores = {key: accuracy(label(*run).to_numpy(), truth, y) for key, run in runs.items()}
        show([{"table": name, "rows": len(y), "labels": count} | scores], 1)


def moved(model: Any, rows: int, partitions: int) -> np.ndarray:
    """A fit's bytes but for those between workers, its rounds, and those. Workers make the partitions."""
    size = rows // partitions
    parts = [dask.delayed(synthetic)(seed, size, 64) for seed in range(partitions)]
    X = da.concatenate([da.from_delayed(part, (size, 64), np.float32) for part in parts]) + 1.5
    truth = np.concatenate([classes_of(seed, size) for seed in range(partitions)])
    y, targets = draw_labels(truth, LABELS, 0), {}
    if isinstance(model, ProportionClassifier):
        bags = np.arange(rows) // 100
        targets = {"bags": bags, "proportions": pd.crosstab(bags, truth)}
    before = bytes_moved()
    with mock.patch.object(_tasks, "_submit", wraps=_tasks._submit) as submit:
        fit(model, X, y, **targets)
    everywhere, between = bytes_moved() - before
    return np.array([everywhere - between, submit.call_count, between])


def traffic(data: Path | None) -> None:
    """bytes moved, Dask's own included: 100,000 x 64 in 4 partitions, 10 classes, 1,000 labels"""
    rows = 100_000
    models = [
        BatchCodebook(),
        NaiveBayesEM(unlabeled_weight=1, tol=0, max_iter=2),
        GaussianEM(tol=0, max_iter=2),
        ProportionClassifier(tol=0, max_iter=2),
        MarkovLapSVM(),
    ]
    with cluster(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for model in models:
            base, longer, wider = moved(model, rows, 4), moved(model, 2 * rows, 4), moved(model, 2 * rows, 8)
            result = {"fit": type(model).__name__, "MB": base[0] / 1e6, "rounds": base[1]}
            result["B per added row"] = (longer - base)[0] / rows
            result["kB per added partition"] = (wider - longer)[0] / 4e3
            if hasattr(model, "max_iter"):
                more = moved(clone(model).set_params(max_iter=7), rows, 4) - base
                result["kB per added round"] = more[0] / more[1] / 1e3
            result["MB between workers"] = base[2] / 1e6
            show([result], 1)


if __name__ == "__main__":
    parts = [main_job, agreement, beyond_memory, command, command_codebook, command_accuracy, traffic]
    run_parts(__doc__, parts, ["dask"])
