"""Where `fewlabel label` spends its time on a large CSV file."""

import contextlib
import io
import resource
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.csv

import fewlabel
from common import draw_labels, run_parts, show
from fewlabel.cli import main
from fewlabel.cli._output import Output
from fewlabel.columns import Columns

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
            clocked(Columns, "fit", "encode"),
            clocked(Columns, "blocks", "encode"),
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


if __name__ == "__main__":
    run_parts(__doc__, [million], ["pyarrow"])
