"""Trains all of AutoClassifier's networks on a CPU, in about an hour of one core.

    pip install --group train && python bench/train.py --data FOLDER --work SCRATCH

SCRATCH takes about 10 GB, and lets a later run start from any step.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import train_stack
from fewlabel._utils import single_threaded_blas
from fewlabel.auto import _networks
from habits import Generator, Table
from train_data import array_table, public_tables, synthetic_clusters, synthetic_table
from train_process import train_process
from train_tasks import Example, make_examples, store, stored

STEPS = ["process", "members", "stacker", "refinement", "calibration", "estimates"]
FOLDS = 2


def fold_of(data: Path) -> dict[str, int]:
    """For each array set, the fold whose networks never see it."""
    return {path.stem: at % FOLDS for at, path in enumerate(sorted(data.glob("*.npz")))}


def run_members(data: Path, work: Path) -> None:
    makers: list[tuple[Callable[[Generator], Table], int]] = [
        *((partial(lambda own, _: own, table), 3) for table in public_tables(np.random.default_rng(0))),
        *((partial(array_table, data, name), 4) for name in fold_of(data) for _ in range(30)),
        *[(synthetic_table, 3)] * 150,
        *[(synthetic_clusters, 3)] * 300,
    ]
    for place, at in enumerate(np.random.default_rng(0).permutation(len(makers))):
        (make, draws), rng = makers[at], np.random.default_rng([place, 7])
        if (table := make(rng)).truth.max() > 0:
            store(make_examples(table, draws, rng), work / f"{place:04}.pickle")


def run_step(step: str, data: Path, work: Path, fold: int | None) -> None:
    left_out = {name for name, own in fold_of(data).items() if own == fold}

    def examples() -> Iterator[Example]:
        return (one for _, group in stored(work) for one in group if one.name not in left_out)

    if step == "process":
        rng = np.random.default_rng(1)
        tables = [*public_tables(np.random.default_rng(0)), *(synthetic_table(rng) for _ in range(200))]
        tables += [synthetic_clusters(rng) for _ in range(50)]
        train_process([table for table in tables if table.truth.max() > 0], _networks.WEIGHTS / "process.npz")
    elif step == "members":
        run_members(data, work)
    elif step == "refinement":
        for path, group in stored(work):
            store((one if one.name in left_out else train_stack.run_later_steps(one) for one in group), path)
    else:
        getattr(train_stack, f"train_{step}")(examples(), _networks.WEIGHTS / f"{step}.npz")
    _networks.trained.cache_clear()


def use_fold(work: Path, fold: int) -> None:
    """From now on the package takes its networks from that fold. The process has seen no array set."""
    folder = work / f"fold{fold}"
    folder.mkdir(exist_ok=True)
    (folder / "process.npz").write_bytes((_networks.WEIGHTS / "process.npz").read_bytes())
    _networks.WEIGHTS = folder
    _networks.trained.cache_clear()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("steps", nargs="*", help=f"any of: {', '.join(STEPS)} (default: all)")
    parser.add_argument("--data", type=Path, required=True, help="the folder of .npz data sets")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument(
        "--fold", type=int, choices=range(FOLDS), help="leave out its sets, and write to SCRATCH"
    )
    options = parser.parse_args()
    options.work.mkdir(exist_ok=True)
    if options.fold is not None:
        use_fold(options.work, options.fold)
    with single_threaded_blas():
        for name in options.steps or STEPS[2 * (options.fold is not None) :]:
            print(f"## {name}", flush=True)
            run_step(name, options.data, options.work, options.fold)
