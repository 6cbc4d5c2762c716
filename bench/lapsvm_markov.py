"""Markov against uniform subsampling at equal size, and the cost of MarkovLapSVM on many rows."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, make_moons
from sklearn.decomposition import PCA

from common import draw_labels, extra_memory, load, run_parts, show, timed
from fewlabel.lapsvm import MarkovLapSVM

PLOT = Path(__file__).parents[1] / "build" / "lapsvm_markov.png"
FASHION_CLASSES = {"shoes": [7, 9], "tops": [2, 4], "fashion": list(range(10))}
UNIFORM = {"labeled_rule": "uniform", "unlabeled_rule": "uniform"}


@cache
def population(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Two moons, scikit-learn's low against high digits, or 50 components of some Fashion-MNIST classes."""
    if name == "moons":
        return make_moons(14_000, noise=0.12, random_state=0)
    if name == "digits":
        X, truth = load_digits(return_X_y=True)
        return X, truth // 5
    X, truth = load(None, "fashion")
    kept = np.isin(truth, FASHION_CLASSES[name])
    return PCA(50, random_state=0).fit_transform(X[kept]), np.unique(truth[kept], return_inverse=True)[1]


def split(name: str, rows: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Training rows and classes, then up to 2,000 clean test rows and classes."""
    X, truth = population(name)
    train, test = np.split(rng.permutation(len(X))[: rows + 2000], [rows])
    return [X[train], truth[train], X[test], truth[test]]


def with_flips(name: str, share: float, seed: int) -> list[np.ndarray]:
    """6,000 labelled rows, `share` of them given another class, and 4,000 unlabelled ones."""
    rng = np.random.default_rng(seed)
    X, truth, *test = split(name, 10_000, rng)
    classes = truth.max() + 1
    y = np.where(rng.random(len(X)) < share, (truth + rng.integers(1, classes, len(X))) % classes, truth)
    y[6000:] = -1
    return [X, y, *test]


def with_junk(name: str, kind: str, seed: int) -> list[np.ndarray]:
    """1,300 real rows, 20 of them labelled, and as many junk rows unless `kind` is "none"."""
    rng = np.random.default_rng(seed)
    X, truth, *test = split(name, 1300, rng)
    share = rng.uniform(0.3, 0.7, (len(X), 1))
    ends = [rng.choice(X[truth == label], len(X)) for label in (0, 1)]
    junk = {
        "none": X[:0],
        "box": rng.uniform(X.min(axis=0), X.max(axis=0), X.shape),
        "bridge": share * ends[0] + (1 - share) * ends[1],
    }[kind]
    return [np.vstack([X, junk]), np.r_[draw_labels(truth, 20, seed), np.full(len(junk), -1)], *test]


def errors(
    make: Callable[[int], list[np.ndarray]], variants: dict[str, dict[str, Any]], draws: int, **shared: Any
) -> pd.DataFrame:
    """Test error in %, draws by variants.

    With both rules "uniform", MarkovLapSVM is the very pilot that the others start from. "pilot" is that fit;
    "uniform" is a second, independent draw of the same size.
    """
    rows = []
    for seed in range(draws):
        X, y, *test = make(seed)
        options = {"uniform": UNIFORM | {"random_state": draws + seed}, "pilot": UNIFORM} | variants
        models = {
            name: MarkovLapSVM(**{"random_state": seed, "n_jobs": 1} | shared | own)
            for name, own in options.items()
        }
        rows.append({name: 100 - 100 * model.fit(X, y).score(*test) for name, model in models.items()})
    return pd.DataFrame(rows)


def summary(runs: pd.DataFrame, compared: list[str]) -> dict[str, str]:
    """Mean errors, and differences from both baselines with their paired standard errors."""
    row = {name: f"{runs[name].mean():.1f}" for name in runs}
    for name in compared:
        for baseline in ("uniform", "pilot"):
            gaps = runs[name] - runs[baseline]
            row[f"{name} - {baseline}"] = f"{gaps.mean():+.2f} ({gaps.sem():.2f})"
    return row


def flipped_labels(_: Path | None) -> None:
    """m = 300 (600 for ten classes) of 10,000 rows, a third or more of them labelled; 40 draws"""
    rows = []
    for name in ("moons", "shoes", "tops", "fashion"):
        size, labeled = (600, 400) if name == "fashion" else (300, 100)
        variants = {
            "default": {},
            "loss": {"labeled_rule": "loss"},
            "uniform, twice the labels": UNIFORM
            | {"subsample_size": size + labeled, "max_labeled": 2 * labeled},
        }
        for share in (0, 0.2, 0.35):
            runs = errors(
                lambda seed, name=name, share=share: with_flips(name, share, seed),
                variants,
                40,
                subsample_size=size,
                max_labeled=labeled,
            )
            rows.append({"set": name, "flipped": share} | summary(runs, ["default", "loss"]))
    show(rows)


def junk_rows(_: Path | None) -> None:
    """m = 400, with 20 labels; junk fills the bounding box or mixes two rows of opposite classes; 40 draws"""
    variants = {"default": {}, "density": {"unlabeled_rule": "density"}}
    rows = []
    for name in ("moons", "digits", "shoes"):
        for kind in ("none", "box", "bridge"):
            runs = errors(
                lambda seed, name=name, kind=kind: with_junk(name, kind, seed),
                variants,
                40,
                subsample_size=400,
            )
            rows.append({"set": name, "junk": kind} | summary(runs, list(variants)))
    show(rows)


def curves(_: Path | None) -> None:
    """error against m at the defaults, 10 draws, plotted to build/lapsvm_markov.png"""
    sizes = [50, 100, 200, 400, 800]
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    rows = []
    for panel, name in zip(panels, ("shoes", "tops"), strict=True):
        for share, colour in [(0, "#0072b2"), (0.2, "#e69f00"), (0.35, "#cc3311")]:
            runs = [
                errors(
                    lambda seed, name=name, share=share: with_flips(name, share, seed),
                    {"Markov": {}},
                    10,
                    subsample_size=size,
                )
                for size in sizes
            ]
            rows.append({"set": name, "flipped": share, "m": sizes[-1]} | summary(runs[-1], ["Markov"]))
            for method, style in [("Markov", "-"), ("uniform", "--")]:
                means, spreads = [run[method].mean() for run in runs], [run[method].sem() for run in runs]
                label = f"{method}, {share:.0%} flipped"
                panel.errorbar(sizes, means, spreads, color=colour, linestyle=style, label=label)
        panel.set(title=name, xlabel="m", xscale="log")
        panel.set_xticks(sizes, map(str, sizes))
        panel.minorticks_off()
    panels[0].set_ylabel("test error, %")
    panels[0].legend(fontsize=8)
    PLOT.parent.mkdir(exist_ok=True, parents=True)
    figure.savefig(PLOT, dpi=80)
    show(rows)


def blocked_product(X: np.ndarray, centres: np.ndarray, block: int) -> None:
    out = np.empty((block, len(centres)), dtype=np.float32)
    for first in range(0, len(X), block):
        rows = X[first : first + block]
        np.matmul(rows, centres.T, out=out[: len(rows)])


def scale(_: Path | None) -> None:
    """m = 1,000 on up to 1,000,000 x 50, beside NumPy's float32 product of X with m rows at its best block"""
    rng = np.random.default_rng(0)
    base, classes = population("fashion")
    chosen = rng.integers(len(base), size=1_000_000)
    X = rng.standard_normal((len(chosen), 50), dtype=np.float32)
    X *= 30  # so that no row is a copy
    X += base[chosen]
    truth = classes[chosen]
    few = draw_labels(truth, 100, 0)
    print(f"Memory beyond the input: {extra_memory(lambda: MarkovLapSVM().fit(X, few)):.0f} MB")
    rows = []
    for size in (250_000, 500_000, 1_000_000):
        product = min(timed(blocked_product, X[:size], X[:1000], block)[0] for block in (512, 2048, 8192))
        tasks = {
            "2 classes, 100 labels": draw_labels(truth[:size] % 2, 100, 0),
            "10 classes, 100 labels": draw_labels(truth[:size], 100, 0),
            "10 classes, all labelled": truth[:size],
        }
        for task, y in tasks.items():
            seconds = timed(MarkovLapSVM().fit, X[:size], y, repeats=2)[0]
            rows.append(
                {"rows": size, "task": task, "seconds": seconds, "NumPy": product, "ratio": seconds / product}
            )
    show(rows)


if __name__ == "__main__":
    run_parts(__doc__, [scale, flipped_labels, junk_rows, curves])
