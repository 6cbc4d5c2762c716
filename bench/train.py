"""Trains all of AutoClassifier's networks on a CPU, in about an hour of one core.

    pip install --group train && python bench/train.py --data FOLDER --work SCRATCH

SCRATCH takes about 30 GB, and lets a later run start from any step.
"""

import argparse
from collections.abc import Callable
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

import train_stack
from fewlabel._utils import single_threaded_blas
from fewlabel.auto import _networks
from folds import FOLD_OF, FOLDS, use_fold
from habits import HABITS, Generator, Table, whole_customers
from train_data import (
    array_table,
    log_uniform,
    public_tables,
    synthetic_cells,
    synthetic_cloud,
    synthetic_clusters,
    synthetic_lookalikes,
    synthetic_rules,
    synthetic_table,
    with_categories,
)
from train_process import train_process
from train_tasks import ODDS, make_examples, store, stored

STEPS = ["process", "members", "stacker", "refinement", "calibration", "estimates"]
LARGE_SETS = ["20newsgroups", "dry_bean", "electricity", "gas_drift", "mnist", "pendigits", "weather"]


def run_members(data: Path, folder: Path) -> None:
    makers: list[tuple[Callable[[Generator], Table], int]] = [
        *((partial(_given, table), 4) for table in public_tables(np.random.default_rng(0))),
        *((partial(array_table, data, name), 5) for name in FOLD_OF for _ in range(30)),
        *[(synthetic_table, 3)] * 150,
        *[(synthetic_rules, 3)] * 200,
        *[(synthetic_clusters, 4)] * 550,
    ]
    order = np.random.default_rng(0).permutation(len(makers))
    _in_parallel(_make, [(*makers[at], place, folder) for place, at in enumerate(order)])


def _given(table: Table, _: Generator) -> Table:
    return table


def _make(make: Callable[[Generator], Table], draws: int, place: int, folder: Path) -> None:
    if (table := make(rng := np.random.default_rng([place, 7]))).truth.max() > 0:
        store(make_examples(table, draws, rng), folder / f"{place:04}.pickle")


def _refine(path: Path, left_out: set[str], folder: Path) -> None:
    store(
        (train_stack.run_later_steps(one) for one in stored([path]) if one.name not in left_out),
        folder / path.name,
    )


def _refine_fresh(make: Callable[[Generator], Table], place: int, left_out: set[str], folder: Path) -> None:
    rng = np.random.default_rng([place, 8])
    odds = ODDS + (make is synthetic_cloud) * ODDS.sum() * (np.array(HABITS) == whole_customers)
    if (table := make(rng)).truth.max() > 0 and table.name not in left_out:
        examples = map(train_stack.run_later_steps, make_examples(table, 3, rng, odds))
        store(examples, folder / f"fresh{place:04}.pickle")


def fresh_makers(data: Path) -> list[Callable[[Generator], Table]]:
    """Kinds of table that the stacker takes in its stride, but which would mislead the calibration."""
    return [
        *[synthetic_cells, synthetic_cloud] * 150,
        *[_mixed_clusters] * 250,
        *[partial(_lookalikes, 500, 4000)] * 200,
        *[partial(_lookalikes, 5000, 30_000)] * 40,
        *(partial(array_table, data, name, rows=(6000, 30_000)) for name in LARGE_SETS * 6),
    ]


def _mixed_clusters(rng: Generator) -> Table:
    return with_categories(synthetic_clusters(rng), rng)


def _lookalikes(least: int, most: int, rng: Generator) -> Table:
    return synthetic_lookalikes(rng, int(log_uniform(rng, least, most)))


def _in_parallel(work: Callable[..., None], jobs: list[tuple[Any, ...]]) -> None:
    with get_context("fork").Pool() as pool:
        pool.starmap(work, jobs, chunksize=4)


def run_step(step: str, data: Path, work: Path, fold: int | None) -> None:
    left_out = {name for name, own in FOLD_OF.items() if own == fold}
    scored, refined = work / "scored", work / f"refined{'' if fold is None else fold}"
    for folder in scored, refined:
        folder.mkdir(parents=True, exist_ok=True)
    weights = _networks.WEIGHTS / f"{step}.npz"
    if step == "process":
        rng = np.random.default_rng(1)
        tables = [*public_tables(np.random.default_rng(0)), *(synthetic_table(rng) for _ in range(200))]
        tables += [synthetic_clusters(rng) for _ in range(50)]
        train_process([table for table in tables if table.truth.max() > 0], weights)
    elif step == "members":
        run_members(data, scored)
    elif step == "stacker":
        train_stack.train_stacker(
            (one for one in stored(scored.iterdir()) if one.name not in left_out), weights
        )
    elif step == "refinement":
        _in_parallel(_refine, [(path, left_out, refined) for path in scored.iterdir()])
        _in_parallel(
            _refine_fresh, [(make, at, left_out, refined) for at, make in enumerate(fresh_makers(data))]
        )
    else:
        getattr(train_stack, f"train_{step}")(stored(refined.iterdir()), weights)
    _networks.trained.cache_clear()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("steps", nargs="*", help=f"any of: {', '.join(STEPS)} (default: all)")
    parser.add_argument("--data", type=Path, required=True, help="the folder of .npz data sets")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument(
        "--fold", type=int, choices=range(FOLDS), help="leave out its sets, and write to build/folds"
    )
    options = parser.parse_args()
    use_fold(options.fold)
    with single_threaded_blas():
        for name in options.steps or STEPS[2 * (options.fold is not None) :]:
            print(f"## {name}", flush=True)
            run_step(name, options.data, options.work, options.fold)
