"""Where `fewlabel label` spends its time on a large CSV file, and what a workbook adds."""

import contextlib
import io
import resource
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import fewlabel
from common import draw_labels, run_parts, show, timed
from fewlabel.cli import main
from fewlabel.columns import Schema
from fewlabel.workflows._output import Output

ROWS, WIDTH, CLASSES, LABELS = 1_000_000, 20, 5, 100


def write_table(path: Path) -> np.ndarray:
    """Overlapping Gaussian classes, to five decimals. Gives the true class of each row."""
    rng = np.random.default_rng(0)
    truth = rng.integers(CLASSES, size=ROWS)
    X = (rng.standard_normal((CLASSES, WIDTH))[truth] + rng.standard_normal((ROWS, WIDTH))).round(5)
    y = draw_labels(truth, LABELS, seed=0)
    columns = {f"x{i}": X[:, i] for i in range(WIDTH)} | {"kind": pa.array(y, mask=y < 0)}
    pyarrow.csv.write_csv(pa.table(columns), path)
    return truth


def now() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def million(_: Path | None) -> None:
    """seconds of one whole `fewlabel label` on 1,000,000 x 20 numbers with 100 labels"""
    seconds = defaultdict(lambda: np.zeros(2))

    def clocked(owner: type, name: str, stage: str) -> Any:
        original: Callable[..., Any] = getattr(owner, name)

        def measure(*arguments: Any, **options: Any) -> Any:
            start = now()
            result = original(*arguments, **options)
            seconds[stage] += now() - start
            return result

        return patch.object(owner, name, measure)

    with TemporaryDirectory() as folder:
        source, output = Path(folder, "in.csv"), Path(folder, "out.csv")
        truth = write_table(source)
        with (
            clocked(Schema, "fit", "encode"),
            clocked(Schema, "blocks", "encode"),
            clocked(fewlabel.AutoClassifier, "fit", "fit"),
            clocked(fewlabel.AutoClassifier, "suggest", "advise"),
            clocked(fewlabel.AutoClassifier, "label_issues", "advise"),
            clocked(Output, "write", "write"),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            start = now()
            if main(["label", str(source), "--target", "kind", "--output", str(output)]):
                raise SystemExit(1)
            total = now() - start
        predicted = pyarrow.csv.read_csv(output)["kind_predicted"].to_numpy()
        megabytes = source.stat().st_size / 1e6

    seconds["fit"] -= seconds["encode"]  # the model encodes the frame as part of its fit
    seconds["read"] = total - sum(seconds.values())  # with all else that the command does
    seconds["all three"] = seconds["read"] + seconds["encode"] + seconds["write"]
    stages = ("read", "encode", "write", "all three", "fit", "advise")
    show(
        [
            {"clock": clock, **{stage: seconds[stage][place] for stage in stages}}
            for place, clock in enumerate(["wall", "processor"])
        ],
        1,
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{megabytes:.0f} MB file; peak memory {peak:.1f} GB; {np.mean(predicted == truth):.1%} right")


def census(folder: Path | None) -> pd.DataFrame:
    """The folder's adult.csv.gz, or else a generated table of its shape."""
    if folder:
        return pd.read_csv(folder / "adult.csv.gz", keep_default_na=False)
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=48_842)
    numbers = {f"n{i}": rng.poisson(40 + 5 * truth) for i in range(6)}
    words = {f"w{i}": np.char.add("category-", rng.poisson(3 + truth).astype(str)) for i in range(8)}
    return pd.DataFrame(numbers | words | {"income": np.array(["low", "high"])[truth]})


def workbook(folder: Path | None) -> None:
    """seconds of `fewlabel label` on 48,842 x 15 cells with 100 labels, as CSV and .xlsx; best of 3"""
    frame = census(folder)
    frame["income"] = frame["income"].where(draw_labels(pd.factorize(frame["income"])[0], 100, seed=0) >= 0)

    def label(source: Path, output: Path) -> None:
        command = ["label", source, "--target", "income", "--output", output, "--overwrite"]
        subprocess.run([sys.executable, "-m", "fewlabel", *command], check=True, stdout=subprocess.DEVNULL)

    with TemporaryDirectory() as scratch:
        frame.to_csv(Path(scratch, "0.csv"), index=False)
        frame.to_excel(Path(scratch, "0.xlsx"), index=False)
        results = []
        for turn in 1, 2:  # the second round replaces the results of the first
            runs = [
                [
                    timed(label, *(Path(scratch, f"{n}.{kind}") for n in (turn - 1, turn)))[0]
                    for kind in ("csv", "xlsx")
                ]
                for _ in range(3)
            ]
            text, book = np.min(runs, axis=0)
            results.append({"round": turn, "CSV": text, "workbook": book, "ratio": book / text})
    show(results)


if __name__ == "__main__":
    run_parts(__doc__, [million, workbook], ["pyarrow", "python-calamine"])
