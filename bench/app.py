"""The labelling page: how soon it answers, and how many labels its queue saves."""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from common import run_parts, show
from encoders import media
from fewlabel.encoders import TextEncoder
from fewlabel.workflows import TargetOptions
from fewlabel.workflows.project import Project, Views

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from app_driver import Person, chromium, running_app

PRESSES, PAUSE = 200, 0.15  # seconds between two, which keeps the model busy
BUDGETS, DRAWS = (100, 300), range(1)  # random labels, whose accuracy is the target
# From each key press to the first frame after the next row is in the page.
STOPWATCH = """() => {
  window.delays = [];
  let pressed;
  addEventListener("keydown", (event) => { pressed = event.timeStamp; }, true);
  new MutationObserver(() => requestAnimationFrame(() => {
    delays.push([performance.now() - pressed, document.getElementById("learning").textContent !== ""]);
  })).observe(document.querySelector("[data-view]"), { childList: true });
}"""


def tables(folder: Path | None) -> Iterator[tuple[str, Path, np.ndarray]]:
    """Each one's name, its file, and the true classes."""
    sets = [
        X.assign(kind=classes[truth])
        for name, X, truth, classes in media(folder)
        if name in ("ag_news", "trec", "tweet_emotion")
    ]
    texts = pd.concat(sets).sample(frac=1, random_state=0)[:5000]
    X, codes = make_classification(100_000, 20, n_informative=10, n_classes=5, random_state=0)
    numbers = pd.DataFrame(X.round(3)).add_prefix("x").assign(kind=np.array(list("abcde"))[codes])
    with tempfile.TemporaryDirectory() as scratch:
        for name, frame in ("texts", texts), ("numbers", numbers):
            frame.drop(columns="kind").to_csv(path := Path(scratch, f"{name}.csv"), index=False)
            yield f"{len(frame):,} {name}", path, frame["kind"].to_numpy(object)


def keys(folder: Path | None) -> None:
    """milliseconds from a key press to the next row, in Chromium, which shares the cores"""
    runs = []
    for name, path, truth in tables(folder):
        command = path, "--target", "kind", "--classes", ",".join(np.unique(truth))
        with running_app(*command) as (_, address), chromium() as browser:
            person = Person(browser, address, truth)
            person.answer(20)
            person.wait_for_model()
            person.page.evaluate(STOPWATCH)
            for _ in range(PRESSES):
                person.answer()
                time.sleep(PAUSE)
            delays, refitting = np.transpose(person.page.evaluate("delays"))
        figures = dict(zip(["median", "95th", "most"], np.percentile(delays, [50, 95, 100]), strict=True))
        runs.append({"table": name, "during a refit, %": 100 * refitting.mean()} | figures)
    show(runs, 1)


def suggestions(folder: Path | None) -> None:
    """seconds from an answer until the queue has taken it in, with 50 to 80 labels"""
    runs = []
    for name, path, truth in tables(folder):
        with Project(TargetOptions(table=path, target="kind")) as project:
            views, seconds = Views(project), []
            for count in range(80):
                row, start = views.next_row()["card"]["row"], time.perf_counter()
                project.label([row], truth[row], is_new=True)
                if count >= 49:
                    project.wait()
                    if project.error:
                        raise RuntimeError(project.error)
                    seconds.append(time.perf_counter() - start)
        runs.append({"table": name, "median": np.median(seconds[1:]), "most": max(seconds[1:])})
    show(runs)


def random_accuracy(X: pd.DataFrame, truth: np.ndarray, tested: np.ndarray, labels: int) -> float:
    """Of logistic regression on the encoder's centred vectors, at the better of two penalties; 10 draws."""
    vectors = TextEncoder().fit_transform(X.iloc[:, 0].fillna(""))
    vectors, rng = normalize(vectors - vectors.mean(axis=0)), np.random.default_rng(0)
    draws = [rng.choice(np.flatnonzero(~tested), labels, replace=False) for _ in range(10)]

    def score(rows: np.ndarray, penalty: float) -> float:
        model = LogisticRegression(C=penalty, max_iter=300).fit(vectors[rows], truth[rows])
        return model.score(vectors[tested], truth[tested])

    return max(np.mean([score(rows, each) for rows in draws]) for each in (10, 100))


def follow_queue(
    path: Path, answers: Any, tested: np.ndarray, named: bool, seed: int
) -> Iterator[tuple[int, float]]:
    """The labels so far and their accuracy. The model catches up after 5 answers, or a tenth more."""
    with Project(TargetOptions(table=path, target="kind", seed=seed)) as project:
        views, labels = Views(project), 0
        project.add_classes(dict.fromkeys(np.unique(answers) if named else [], ""))
        while labels <= max(BUDGETS):
            project.wait()
            if (snapshot := project.snapshot).classes:
                yield (
                    labels,
                    np.mean((np.array(snapshot.classes)[snapshot.likeliest[:, 0]] == answers)[tested]),
                )
            goal = labels + max(5, labels // 10)
            with project.lock:  # so that no refit lands among them, and the run repeats
                while labels < goal:
                    row = views.next_row()["card"]["row"]
                    project.skip(row) if tested[row] else project.label([row], answers[row], is_new=True)
                    labels += not tested[row]


def labeller(folder: Path | None) -> None:
    """labels that the page's queue needs for the accuracy of so many random ones, as a share of those"""
    runs = []
    for name, X, truth, classes in media(folder):
        tested = np.random.default_rng(0).random(len(X)) < 0.25  # rows that neither may label
        targets = {labels: random_accuracy(X, truth, tested, labels) for labels in BUDGETS}
        for way, answers in ("named", classes[truth]), ("numbered", truth.astype(str).astype(object)):
            for seed in DRAWS:
                needed = dict.fromkeys(BUDGETS, np.inf)
                with tempfile.TemporaryDirectory() as scratch:
                    X.to_csv(path := Path(scratch, "rows.csv"), index=False)
                    curve = follow_queue(path, answers, tested, way == "named", seed)
                    for labels, right in curve:
                        needed = {
                            n: min(needed[n], labels if right >= targets[n] else np.inf) for n in BUDGETS
                        }
                        if max(needed.values()) < np.inf:
                            curve.close()
                runs += [
                    {"set": name, "way": way, "random": n, "target": 100 * targets[n], "share": needed[n] / n}
                    for n in BUDGETS
                ]
    table = pd.DataFrame(runs)
    shares = table.pivot_table("share", "set", ["way", "random"])
    show(pd.concat([shares, shares.median().to_frame("median").T]))
    show(table.pivot_table("target", "set", "random"), 1)


if __name__ == "__main__":
    run_parts(__doc__, [keys, suggestions, labeller], ["playwright"])
