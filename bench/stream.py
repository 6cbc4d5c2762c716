"""`fewlabel stream` through real pipes, and the cost of saving and loading a model."""

import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fewlabel
from common import draw_labels, run_parts, show, timed

METHODS = ("codebook", "lvq")
# File, label column, the columns that are not features, and how to read it.
TABLES = {
    "adult": ("adult.csv.gz", "income", ["split"], {}),
    "mushrooms": ("mushrooms.csv", "type", [], {}),
    "SMS spam": ("SMSSpamCollection", "kind", [], {"sep": "\t", "names": ["kind", "text"], "quoting": 3}),
    "four newsgroups": ("20newsgroups_4groups_text.csv.gz", "label", ["split"], {}),
}


def command(folder: str, method: str) -> list[str]:
    options = ["--target", "y", "--model", f"{folder}/model", "--method", method, "--jobs", "1"]
    return [sys.executable, "-m", "fewlabel", "stream", *options]


def stream(text: bytes, method: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run(command(folder, method), input=text, capture_output=True, check=True).stdout


def blobs(rows: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    truth = rng.integers(5, size=rows)
    return (rng.standard_normal((rows, 20)) + 3 * np.eye(5, 20)[truth]).round(4), truth


def as_csv(table: pd.DataFrame, truth: np.ndarray) -> bytes:
    shown = np.random.default_rng(0).random(len(truth)) < 0.05
    return table.assign(y=np.where(shown, truth, "")).to_csv(index=False).encode()


def speed(_: Path | None) -> None:
    """500,000 rows of 20 numbers, 5% labelled, all at once; and rows 3,001 to 3,200 one at a time."""
    X, truth = blobs(500_000)
    text = as_csv(pd.DataFrame(X).add_prefix("x"), truth.astype(str))
    lines, results = text[:1_000_000].splitlines(keepends=True), []
    for method in METHODS:
        seconds, waits = timed(stream, text, method)[0], []
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with (
            tempfile.TemporaryDirectory() as folder,
            subprocess.Popen(command(folder, method), **pipes) as child,
        ):
            for sent in [
                *(lines[at : at + 100] for at in range(0, 3000, 100)),
                *([one] for one in lines[3000:3200]),
            ]:
                start = time.perf_counter()
                child.stdin.write(b"".join(sent))
                child.stdin.flush()
                for _line in sent:
                    child.stdout.readline()
                waits.append(time.perf_counter() - start)
        results.append(
            {"method": method, "rows/s": len(X) / seconds, "median ms a row": 1000 * np.median(waits[-200:])}
        )
    show(results)


def tables(folder: Path | None) -> None:
    """Accuracy over the second half of one shuffle, with 5% of the rows labelled."""
    if folder is None:
        raise FileNotFoundError("this part needs --data")
    results = []
    for name, (file, target, ignored, options) in TABLES.items():
        table = pd.read_csv(folder / "tables" / file, dtype=str, keep_default_na=False, **options)
        table = table.drop(columns=ignored).sample(frac=1, random_state=0)
        truth = table.pop(target).to_numpy()
        result = {"table": name, "largest class": 100 * pd.Series(truth).value_counts(normalize=True).max()}
        for method in METHODS:
            output = pd.read_csv(io.BytesIO(stream(as_csv(table, truth), method)), dtype=str)
            result[method] = 100 * np.mean((output.y_predicted == truth)[len(truth) // 2 :])
        results.append(result)
    show(results, 1)


def files(_: Path | None) -> None:
    """Saving and loading models of 200,000 rows of 20 numbers."""
    X, truth = blobs(200_000)
    results = []
    for model in fewlabel.LLGC(), fewlabel.OnlineCodebook():
        model.fit(X, draw_labels(truth, 1000, 0))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model")
            saving, loading = timed(fewlabel.save, model, path)[0], timed(fewlabel.load, path)[0]
            size = path.stat().st_size / 1e6
        results.append({"model": type(model).__name__, "MB": size, "save, s": saving, "load, s": loading})
    show(results, 3)


if __name__ == "__main__":
    run_parts(__doc__, [speed, tables, files])
