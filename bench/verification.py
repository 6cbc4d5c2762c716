"""The random check, by simulation over good and misled fits, beside a plain sample, ppi-python and MAPIE."""

import warnings
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from mapie.risk_control import BinaryClassificationController
from ppi_py import ppi_mean_ci
from scipy.stats import binom, binomtest

import auto_habits
from auto_sets import SETS, SETTINGS, draw_setting, samples
from common import draw_labels, load, load_ordinary, run_parts, show
from fewlabel import AutoClassifier
from fewlabel.auto._stopping import SCALE
from fewlabel.verification import CheckResult, _strata, _threshold, draw_check
from folds import use_fold
from habits import HABITS, Table

CHECKED, REPEATS, FEWER_REPEATS = 100, 300, 60
WANTED, RARE = (0.9, 0.95), 0.05
GOOD = "18 array sets"


class Fit(NamedTuple):
    """Of the unlabelled rows. A class that the model lacks comes last, and has no probabilities."""

    group: str
    probabilities: np.ndarray
    truth: np.ndarray
    expected: pd.DataFrame

    @classmethod
    def of(cls, group: str, X: Any, truth: np.ndarray, y: np.ndarray) -> "Fit":
        model = AutoClassifier().fit(X, y)
        codes = pd.factorize(np.r_[model.classes_, truth[y < 0]])[0][len(model.classes_) :]
        return cls(group, model.label_distributions_[y < 0].astype(float), codes, model.expected_totals())

    @property
    def right(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1) == self.truth

    @property
    def totals(self) -> np.ndarray:
        return np.bincount(self.truth, minlength=self.probabilities.shape[1])

    def checks(self, repeats: int) -> Iterator[CheckResult]:
        classes, names = np.arange(self.probabilities.shape[1]), list(range(len(self.totals)))
        for seed in range(repeats):
            check = draw_check(self.probabilities, classes, CHECKED, random_state=seed)
            yield check.score_codes(self.truth[check.rows], names)

    def plain_samples(self, repeats: int) -> Iterator[np.ndarray]:
        rng = np.random.default_rng(0)
        return (rng.choice(len(self.truth), CHECKED, replace=False) for _ in range(repeats))


def array_sets(data: Path | None) -> list[Table]:
    """To be fitted with the networks that are shipped."""
    tables = [Table(*each) for each in samples(data, SETS)]
    use_fold(None)
    return tables


@cache
def fits(data: Path | None) -> list[Fit]:
    """But for those with so few blanks that the check takes them all, and is exact."""
    found, rng = [], np.random.default_rng(0)
    for (_, X, truth), setting in product(array_sets(data), SETTINGS):
        found.append(Fit.of(GOOD, X, truth, draw_setting(truth, setting, 0)))
    for habit, table in product(HABITS[1:], [Table(name, *load(data, name)) for name in auto_habits.SETS]):
        rows = rng.permutation(len(table.truth))[: auto_habits.ROWS]
        own, known = habit(table.take(rows), auto_habits.LABELS, rng)
        if len(np.unique(own.truth[known])) > 1 and np.sum(~known) > CHECKED:
            found.append(Fit.of(habit.__name__, own.X, own.truth, np.where(known, own.truth, -1)))
    return found


def by_group(runs: list[dict[str, Any]], **summaries: tuple[str, Any]) -> pd.DataFrame:
    table = pd.DataFrame(runs)
    table = pd.concat(
        [table, table[table["group"] != GOOD].assign(group="all habits"), table.assign(group="all")]
    )
    grouped = table.groupby("group", sort=False)
    return grouped.agg(**summaries) if summaries else grouped.mean()


@cache
def wilson_widths() -> np.ndarray:
    return np.array(
        [np.ptp(binomtest(hits, CHECKED).proportion_ci(0.9, "wilson")) for hits in range(CHECKED + 1)]
    )


def judge_accuracy(fit: Fit, results: list[CheckResult]) -> dict[str, float]:
    (low, high), truth = np.transpose([result.accuracy_interval for result in results]), fit.right.mean()
    plain = binom.pmf(np.arange(CHECKED + 1), CHECKED, truth) @ wilson_widths()
    return {"holds": 100 * np.mean((low <= truth) & (truth <= high)), "width": np.mean(high - low) / plain}


def accuracy(data: Path | None) -> None:
    """how often the 90% interval holds, and its width over that of Wilson's on a plain sample"""
    runs = [{"group": fit.group} | judge_accuracy(fit, list(fit.checks(1000))) for fit in fits(data)]
    columns = {"fits": ("holds", "size"), "holds": ("holds", "mean"), "worst": ("holds", "min")}
    show(by_group(runs, **columns, width=("width", "mean")), 3)


def ppi_totals(fit: Fit, sample: np.ndarray) -> np.ndarray:
    """Each class's total and limits, by PPI++ with a weight of its own."""
    guesses = np.pad(fit.probabilities, [(0, 0), (0, len(fit.totals) - fit.probabilities.shape[1])])
    found = []
    for code, guess in enumerate(guesses.T):
        hits, weight = 1.0 * (fit.truth[sample] == code), None if guess.any() else 0
        low, high = np.ravel(ppi_mean_ci(hits, guess[sample], np.delete(guess, sample), lam=weight))
        found.append([np.clip((low + high) / 2, 0, 1), low, high])
    return len(guesses) * np.array(found)


def totals(data: Path | None) -> None:
    """the squared error over that of counting a plain sample, and how often the 90% intervals hold"""
    errors, classes = [], []
    for fit in fits(data):
        truth, rows, hits = fit.totals, len(fit.truth), np.bincount(fit.truth, fit.right, len(fit.totals))
        plain = np.sum(truth * (rows - truth)) / CHECKED * (rows - CHECKED) / (rows - 1)
        ours = np.array([result.classes.to_numpy()[:, 1:] for result in fit.checks(REPEATS)])
        theirs = np.array([ppi_totals(fit, sample) for sample in fit.plain_samples(FEWER_REPEATS)])
        with np.errstate(invalid="ignore"):
            precision = hits / np.bincount(fit.probabilities.argmax(axis=1), minlength=len(truth))
            recall = hits / truth
        before = np.pad(fit.expected, [(0, len(truth) - len(fit.expected)), (0, 0)])[None]
        held = {}
        for name, figures, actual in [
            ("count", ours[..., :3], truth),
            ("ppi", theirs, truth),
            ("precision", ours[..., 3:6], precision),
            ("recall", ours[..., 6:], recall),
            ("before a check", before, truth),
        ]:
            inside = (figures[..., 1] - 1e-9 <= actual) & (actual <= figures[..., 2] + 1e-9)
            held[name] = np.where(np.isnan(actual), np.nan, 100 * inside.mean(axis=0))
        classes += pd.DataFrame({"group": fit.group, "rare": truth < RARE * rows} | held).to_dict("records")
        if plain:  # or all rows are of one class, and counting cannot err
            squared = [
                np.mean(np.sum((each[..., 0] - truth) ** 2, axis=1)) / plain for each in (ours, theirs)
            ]
            widths = [np.mean(each[..., 2] - each[..., 1]) / rows for each in (ours, theirs)]
            errors.append(
                {"group": fit.group}
                | dict(zip(["error", "ppi", "width", "ppi width"], squared + widths, strict=True))
            )
    show(by_group(errors), 3)
    table = pd.DataFrame(classes)
    show(by_group(table.drop(columns="rare").to_dict("records")), 1)
    show(table.drop(columns="group").groupby("rare").agg(["mean", "min"]), 1)


def fixed_sequence(confidence: np.ndarray, right: np.ndarray, wanted: float) -> float | None:
    """Exact binomial tests down a plain sample, from the fewest rows that can pass to the first failure."""
    order = np.argsort(-confidence)
    sizes = np.arange(1, len(order) + 1)
    tested = (wanted**sizes <= 0.1) & (np.diff(confidence[order], append=-1) < 0)
    passes = binom.cdf(np.cumsum(~right[order]), sizes, 1 - wanted) <= 0.1
    passed = confidence[order][tested][np.logical_and.accumulate(passes[tested])]
    return passed[-1] if len(passed) else None


def mapie(confidence: np.ndarray, right: np.ndarray, wanted: float) -> float | None:
    """With its defaults, on a plain sample."""
    controller = BinaryClassificationController(lambda c: np.c_[1 - c, c], "precision", wanted)
    with warnings.catch_warnings(action="ignore"):
        valid = controller.calibrate(confidence, right.astype(int)).valid_predict_params
    return np.min(valid) if len(valid) else None


def judge_thresholds(fit: Fit, thresholds: list[float | None], wanted: float) -> tuple[float, float]:
    """The percent of the rows that are accepted, and of the promises that are broken."""
    accepted = (
        fit.probabilities.max(axis=1) >= np.c_[[np.inf if each is None else each for each in thresholds]]
    )
    broken = np.sum(accepted & fit.right, axis=1) < wanted * accepted.sum(axis=1) - 1e-9
    return 100 * accepted.mean(), 100 * broken.mean()


def threshold(data: Path | None) -> None:
    """the percent of the rows that are accepted, and of the checks whose promise is broken"""
    for wanted in WANTED:
        runs = []
        for fit in fits(data):
            confidence, right = fit.probabilities.max(axis=1), fit.right
            found = {"fewlabel": [result.threshold(wanted) for result in fit.checks(REPEATS)]}
            for peer, repeats in (fixed_sequence, REPEATS), (mapie, FEWER_REPEATS // 3):
                found[peer.__name__] = [
                    peer(confidence[rows], right[rows], wanted) for rows in fit.plain_samples(repeats)
                ]
            runs.append({"group": fit.group})
            for name, thresholds in found.items():
                runs[-1][name], runs[-1][f"{name} broken"] = judge_thresholds(fit, thresholds, wanted)
        print(f"{wanted:.0%} wanted; the worst fit breaks {max(run['fewlabel broken'] for run in runs):.1f}%")
        show(by_group(runs), 1)


def compare(data: Path | None, module: Any, settings: list[dict[str, float]]) -> None:
    runs = []
    for setting, fit in product(settings, fits(data)):
        with patch.multiple(module, **setting):
            results = list(fit.checks(FEWER_REPEATS))
            shares = {each: np.mean([result.accepted_share(each) for result in results]) for each in WANTED}
        width = judge_accuracy(fit, results)["width"] if fit.group == GOOD else np.nan
        runs.append(setting | shares | {"width": width})
    show(pd.DataFrame(runs).groupby(list(settings[0])).mean(), 3)


def floor(data: Path | None) -> None:
    """FLOOR: the highest whose width on the array sets stays under 0.84; with the shares accepted"""
    compare(data, _strata, [{"FLOOR": value} for value in (1.0, 1.4, 1.7, 2.1)])


def sequence(data: Path | None) -> None:
    """START, LEAP and DOUBT: the shares accepted as each moves alone"""
    usual = {name: getattr(_threshold, name) for name in ("START", "LEAP", "DOUBT")}
    others = {"START": (0, 0.8, 1), "LEAP": (0.3, 0.5, np.inf), "DOUBT": (0, 0.3)}
    compare(data, _threshold, [usual] + [usual | {name: each} for name in others for each in others[name]])


def learning_steps(table: Table, seed: int) -> Iterator[dict[str, float]]:
    """Five rounds of 50 suggested labels: the advice, and the gain on the rows that are left, in points."""
    _, X, truth = table.take(np.random.default_rng(0).permutation(len(table.truth))[:3000])
    y = draw_labels(truth, max(30, 2 * (truth.max() + 1)), seed)
    model = AutoClassifier().fit(X, y)
    for _ in range(5):
        said, before, rows = model.expected_gain(50), model.transduction_ == truth, model.suggest(50)
        y[rows] = truth[rows]
        gains = 1 * (model.update(y).transduction_ == truth) - before
        yield {"said": 100 * said, "gain": 100 * gains[y < 0].mean()}


def stopping(data: Path | None) -> None:
    """SCALE by least squares, and the advice, on the array sets and ordinary tables of 1,000 rows"""
    tables = [Table(*each) for each in [*array_sets(data), *load_ordinary(data)] if len(each[2]) >= 1000]
    steps = pd.DataFrame(step for table in tables for seed in (0, 1) for step in learning_steps(table, seed))
    said, gain = steps["said"], steps["gain"]
    print(f"{len(tables)} sets. SCALE is {SCALE}; the best is {SCALE * (said @ gain) / (said @ said):.2f}.")
    bands = steps.groupby(pd.cut(said, [0, 0.5, 1, 2, 4, 100]))
    spread = {f"{share:.0%}": bands["gain"].quantile(share) for share in (0.1, 0.9)}
    show(bands.mean().assign(**spread, rounds=bands.size()), 1)


if __name__ == "__main__":
    run_parts(__doc__, [accuracy, totals, threshold, floor, sequence, stopping], ["ppi-python", "mapie"])
