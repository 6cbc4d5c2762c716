"""The pretrained encoders: accuracy, speed, memory, and where their constants come from.

--data names a folder whose sub-folder `media` holds NAME.csv.gz, with the columns `text` and `label`, and
NAME.zip, with pictures and a labels.csv of `file` and `label`. `speed` and `agreement` need
sentence-transformers and PyTorch. Everything is timed in CPU seconds, on one thread.
"""

import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import logit, softmax
from sklearn.linear_model import LogisticRegression

from common import accuracy, calibration_error, draw_labels, extra_memory, run_parts, show
from fewlabel import AutoClassifier
from fewlabel._utils import Run
from fewlabel.auto import _constants as c
from fewlabel.auto.features import Dataset, Representation
from fewlabel.auto.names import confidence_figures, phrases, score_names
from fewlabel.columns import _schema
from fewlabel.datasets import add_label_noise
from fewlabel.encoders import ImageEncoder, TextEncoder, _language
from fewlabel.encoders._image import PICTURES
from fewlabel.encoders._pictures import central_square
from fewlabel.encoders._text import ENGLISH

SETTINGS = {"1": (1, 0), "5": (5, 0), "20": (20, 0), "20, a fifth wrong": (20, 0.2)}  # labels per class
DRAWS = 3


def media(folder: Path | None, pattern: str = "*.csv.gz") -> Iterator[tuple[str, pd.DataFrame, Any, Any]]:
    """Each set's name, its columns, each row's class from 0, and the classes' names."""
    if not (paths := sorted(folder.glob(f"media/{pattern}")) if folder else []):
        raise FileNotFoundError(f"media/{pattern} is needed; name the folder above it with --data")
    for path in paths:
        with tempfile.TemporaryDirectory() as scratch:
            if path.suffix == ".zip":
                with zipfile.ZipFile(path) as archive:
                    archive.extractall(scratch)
                X = pd.read_csv(f"{scratch}/labels.csv").assign(file=lambda X: f"{scratch}/" + X["file"])
            else:
                X = pd.read_csv(path, keep_default_na=False, na_values=[""])
            classes, truth = np.unique(X.pop("label").to_numpy(object), return_inverse=True)
            yield path.name.partition(".")[0], X, truth, classes


def draws(truth: np.ndarray, count: int = DRAWS) -> Iterator[tuple[str, np.ndarray]]:
    for setting, (per_class, noise) in SETTINGS.items():
        for seed in range(count):
            y = draw_labels(truth, min(per_class * (truth.max() + 1), len(truth) // 4), seed)
            yield setting, add_label_noise(y, noise, unlabeled=-1, random_state=seed)


def judge(model: AutoClassifier, truth: np.ndarray, y: np.ndarray) -> dict[str, float]:
    best, (low, high) = model.label_distributions_.argmax(axis=1), model.accuracy_interval_
    confidence, right = model.label_distributions_.max(axis=1)[y < 0], (best == truth)[y < 0]
    return {
        "accuracy": 100 * right.mean(),
        "calibration": calibration_error(confidence, right),
        "interval holds": 100.0 * (low <= right.mean() <= high),
    }


def fits(X: pd.DataFrame, truth: Any, classes: Any, encoder: Any, count: int = DRAWS) -> Iterator[dict]:
    """With the classes numbered, and if `classes` are given, with them named and by their names alone."""
    model = None
    for setting, y in draws(truth, count):
        model = AutoClassifier(encoder=encoder, unlabeled=-1).fit(X, y) if model is None else model.update(y)
        yield {"labels": setting, "way": "numbered" if encoder else "words"} | judge(model, truth, y)
        if classes is not None:
            model.update(np.where(y < 0, None, classes[y]))
            yield {"labels": setting, "way": "named"} | judge(model, truth, y)
    if classes is not None:
        model = AutoClassifier(classes=list(classes), encoder=encoder).fit(X)
        yield {"labels": "0", "way": "names alone"} | judge(model, truth, np.full(len(X), -1))


def tabulate(results: list[dict]) -> None:
    table = pd.DataFrame(results)
    show(table.pivot_table("accuracy", "set", "way"), 1)
    show(table.pivot_table("accuracy", "labels", "way"), 1)
    show(table.drop(columns=["set", "labels"]).groupby("way").mean(), 1)


def text(folder: Path | None) -> None:
    """percent right of the unlabelled rows, by words alone and with the encoder."""
    tabulate(
        [
            {"set": name} | result
            for name, X, truth, classes in media(folder)
            for result in [*fits(X, truth, None, None), *fits(X, truth, classes, "auto")]
        ]
    )


def pictures(folder: Path | None) -> None:
    """percent right of the unlabelled pictures."""
    tabulate(
        [
            {"set": name} | one
            for name, X, truth, _ in media(folder, "*.zip")
            for one in fits(X, truth, None, "auto")
        ]
    )


@cache
def peers() -> dict[str, Callable[[list[str]], np.ndarray]]:
    """sentence-transformers at its defaults, and PyTorch in batches of 16."""
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import AutoModel

    torch.set_num_threads(1)
    e5, dinov2 = SentenceTransformer(ENGLISH, device="cpu"), AutoModel.from_pretrained(PICTURES)

    @torch.inference_mode()
    def of_pictures(paths: list[str]) -> np.ndarray:
        pixels = np.array([central_square(Path(path), 224) for path in paths]) / 255
        scaled = torch.tensor((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
        vectors = torch.cat([dinov2(batch).pooler_output for batch in scaled.permute(0, 3, 1, 2).split(16)])
        return torch.nn.functional.normalize(vectors).numpy()

    return {"text": lambda texts: e5.encode([f"query: {text}" for text in texts]), "file": of_pictures}


def ours(column: str, cache: bool) -> Callable[[list[str]], np.ndarray]:
    return (
        TextEncoder(ENGLISH, cache, n_jobs=1) if column == "text" else ImageEncoder("auto", cache, n_jobs=1)
    ).transform


def beside_peers(folder: Path | None, texts: int, files: int) -> Iterator[tuple[str, str, list[str], Any]]:
    for pattern, column, count in [("banking77.csv.gz", "text", texts), ("cifar10.zip", "file", files)]:
        for name, X, truth, _ in media(folder, pattern):
            yield name, column, X[column].tolist()[:count], np.unique(truth[:count], return_inverse=True)[1]


def speed(folder: Path | None) -> None:
    """rows a CPU second, without the cache, once the model is loaded."""
    results = []
    for name, column, cells, _ in beside_peers(folder, 3000, 64):
        rates = {}
        for who, encode in {"fewlabel": ours(column, cache=False), "peer": peers()[column]}.items():
            encode(cells[:2])
            start = time.process_time()
            encode(cells)
            rates[who] = len(cells) / (time.process_time() - start)
        results.append({"set": name, **rates, "ratio": rates["fewlabel"] / rates["peer"]})
    show(results, 1)


def agreement(folder: Path | None) -> None:
    """cosines to the peers' vectors, and the accuracy of a centred logistic regression on each."""
    results = []
    for name, column, cells, truth in beside_peers(folder, 3000, 600):
        both = {"fewlabel": ours(column, cache=True)(cells), "peer": peers()[column](cells)}
        cosines = np.sum(both["fewlabel"] * both["peer"], axis=1)
        results.append({"set": name, "mean cosine": cosines.mean(), "least cosine": cosines.min()})
        for who, vectors in both.items():
            X = (vectors - vectors.mean(axis=0)) / np.sqrt(vectors.var(axis=0).sum())
            models = ((LogisticRegression(C=10).fit(X[y >= 0], y[y >= 0]), y) for _, y in draws(truth, 5))
            results[-1][who] = np.mean([accuracy(model.predict(X), truth, y) for model, y in models])
    show(results, 4)


def memory(folder: Path | None) -> None:
    """MB that embedding takes beyond its result, with an empty cache, once the model is loaded."""
    words = [
        word
        for _, X, _, _ in media(folder, "banking77.csv.gz")
        for word in X["text"].str.cat(sep=" ").split()
    ]
    encoder, results = TextEncoder(ENGLISH, n_jobs=1), []
    for count in (20_000, 200_000):
        texts = list(map(" ".join, np.random.default_rng(count).choice(np.unique(words), (count, 2))))
        with tempfile.TemporaryDirectory() as scratch, patch.dict("os.environ", FEWLABEL_CACHE=scratch):
            size = encoder.transform(texts[:1]).nbytes * count / 1e6
            peak = extra_memory(lambda texts=texts: encoder.transform(texts))
        results.append({"texts": count, "result": size, "beyond it": peak - size})
    show(results, 0)


def languages(folder: Path | None) -> None:
    """the share of texts that the detector is sure are not English, and the model that is chosen."""
    show(
        {
            "set": name,
            "share": _language.foreign_share(X["text"][:300]),
            "model": TextEncoder().fit(X["text"]).name_,
        }
        for name, X, _, _ in media(folder)
    )


def name_tasks(folder: Path | None) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The names' scores and the truth: of each whole set, and of some of its classes, also thinned."""
    rng, run = np.random.default_rng(0), Run(1)
    for name, X, truth, classes in media(folder):
        encoder, count = TextEncoder().fit(X["text"]), len(classes)
        for at in range(8):
            kept = np.sort(rng.choice(count, rng.integers(2, count + 1) if at else count, replace=False))
            rates = rng.uniform(0.1 if at >= 6 else 1, 1, count)
            rows = np.isin(truth, kept) & (rng.random(len(X)) < rates[truth])
            dataset = Dataset.read(X[rows], None, encoder)
            features = Representation.of(dataset, Representation.plan_for(len(kept), 0), run).linked(run)
            scores = score_names(features, phrases(classes[kept], {}), run)
            yield name, scores[features.node_of_row], np.searchsorted(kept, truth[rows])


def names(folder: Path | None) -> None:
    """the constants of a fit without labels; the errors are of each set when it is left out."""

    def confidence(scores: np.ndarray, log_factor: float) -> float:
        return softmax(np.exp(log_factor) * scores, axis=1).max(axis=1).mean()

    def honest_factor(scores: np.ndarray, right: float) -> float:
        right = np.clip(right, confidence(scores, -0.99), confidence(scores, 0.99))
        return brentq(lambda each: confidence(scores, each) - right, -1, 1)

    sets, scores, truths = zip(*name_tasks(folder), strict=True)
    right = np.array(
        [np.mean(each.argmax(axis=1) == truth) for each, truth in zip(scores, truths, strict=True)]
    )
    sets, figures = np.array(sets), np.array(list(map(confidence_figures, scores)))
    factors = np.array(list(map(honest_factor, scores, right)))
    guesses = [
        row @ np.linalg.lstsq(figures[sets != own], factors[sets != own])[0]
        for row, own in zip(figures, sets, strict=True)
    ]
    expected = np.array(list(map(confidence, scores, guesses)))
    print("NAME_CONFIDENCE", np.linalg.lstsq(figures, factors)[0].round(2))
    print("NAME_CONFIDENCE_SPREAD", np.sqrt(np.mean((guesses - factors) ** 2)).round(2))
    print("NAME_INTERVAL", np.quantile(np.abs(logit(right.clip(max=0.95)) - logit(expected)), 0.95).round(2))
    print(f"The estimate is off by {100 * np.abs(expected - right).mean():.0f} points on average.")


def constants(folder: Path | None) -> None:
    """the means over the texts, with one draw, as each constant or prior is moved."""
    changes: list[tuple[str, Any, str, Any]] = [("as it is", c, "MEMBERS", c.MEMBERS)]
    for factor in (0.5, 2):
        for name in ("NAME_ROUNDS", "NAME_SHARPNESS", "NAME_POOL", "VECTORS_ERROR", "_SENTENCE_LENGTH"):
            module = _schema if hasattr(_schema, name) else c
            value = getattr(module, name)
            changes.append((f"{name} x {factor}", module, name, type(value)(factor * value)))
        for name in ("NAME_ALPHA", "NAME_DRIFT"):
            changes.append(
                (f"1 - {name} x {factor / 2 + 0.5}", c, name, 1 - (factor / 2 + 0.5) * (1 - getattr(c, name)))
            )
        for name, field in ("names", "prior"), ("names", "boost"), ("named ridge", "prior"):
            members = [
                replace(one, **{field: factor * getattr(one, field)}) if one.name == name else one
                for one in c.MEMBERS
            ]
            changes.append((f"{name}, {field} x {factor}", c, "MEMBERS", members))
    for title, module, name, value in changes:
        with patch.object(module, name, value):
            results = [
                one for _, X, truth, classes in media(folder) for one in fits(X, truth, classes, "auto", 1)
            ]
        print(title)
        show(pd.DataFrame(results).drop(columns="labels").groupby("way").mean(), 1)


if __name__ == "__main__":
    run_parts(
        __doc__, [memory, text, pictures, speed, agreement, languages, names, constants], ["onnxruntime"]
    )
