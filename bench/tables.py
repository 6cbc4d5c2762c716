"""AutoClassifier on raw tables, beside supervised models with the usual encoding."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fewlabel
from common import draw_labels, run_parts, show, timed
from fewlabel.columns import Schema

LABELS, DRAWS = 100, 5
TABLES = {  # the file, its label column, and how to read it
    "adult": ("adult.csv.gz", "income", {}),
    "mushrooms": ("mushrooms.csv", "type", {}),
    "bank": ("bank-additional.csv", "y", {"sep": ";"}),
    "penguins": ("penguins-raw.csv", "Species", {}),
    "SMS spam": (
        "SMSSpamCollection",
        "label",
        {"sep": "\t", "names": ["label", "text"], "quoting": csv.QUOTE_NONE},
    ),
    "newsgroups": ("20newsgroups_4groups_text.csv.gz", "label", {}),
}


def tables(folder: Path | None) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    """Each table as pandas reads it, less the split marker and rows of unknown class, and its classes."""
    if folder is None:
        raise FileNotFoundError("the tables are needed; name the folder that holds tables/ with --data")
    for name, (file, target, options) in TABLES.items():
        path = folder / "tables" / file
        # One line of the bank table lacks a field. Left in, its shifted cells would turn numbers into text.
        short = pd.read_csv(path, **options)[target].isna().to_numpy().nonzero()[0] + 1
        frame = pd.read_csv(path, skiprows=short.tolist(), **options).drop(columns="split", errors="ignore")
        yield name, frame.drop(columns=target), pd.factorize(frame[target], sort=True)[0]


def standard_encoding(frame: pd.DataFrame) -> ColumnTransformer:
    """Standardised numbers with medians filled in, one-hot categories, and tf-idf for text."""
    numbers = list(frame.select_dtypes("number"))
    categories = [name for name in frame if name not in [*numbers, "text"]]
    return ColumnTransformer(
        [
            ("numbers", make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
            ("categories", OneHotEncoder(handle_unknown="ignore"), categories),
            *([("text", TfidfVectorizer(sublinear_tf=True, min_df=2), "text")] if "text" in frame else []),
        ]
    )


def accuracy(folder: Path | None) -> None:
    """Percent right on the unlabelled rows, with 100 labels, over 5 draws."""
    scores, estimates = [], []
    for name, frame, truth in tables(folder):
        X = standard_encoding(frame).fit_transform(frame)  # on all rows, which helps the peers
        for seed in range(DRAWS):
            y = draw_labels(truth, LABELS, seed)
            known = y >= 0
            peers = {
                "logistic": LogisticRegression(max_iter=1000),
                "forest": RandomForestClassifier(300, random_state=seed),
                # The defaults are weak on tf-idf, so this is what a practitioner might set instead.
                "weighted": LogisticRegression(C=30, class_weight="balanced", max_iter=1000),
            }
            predicted = {key: peer.fit(X[known], y[known]).predict(X) for key, peer in peers.items()}
            model = fewlabel.AutoClassifier().fit(frame, y)
            predicted["fewlabel"] = model.transduction_
            true = accuracy_score(truth[~known], model.transduction_[~known])
            low, high = model.accuracy_interval_
            estimates.append((name, true, model.estimated_accuracy_, low <= true <= high))
            scores += [
                (score.__name__, name, method, 100 * score(truth[~known], labels[~known]))
                for score in (accuracy_score, balanced_accuracy_score)
                for method, labels in predicted.items()
            ]
    for score, rows in pd.DataFrame(scores, columns=["score", "table", "method", "value"]).groupby("score"):
        table = rows.pivot_table("value", "table", "method", sort=False)
        table["lead"] = table["fewlabel"] - table[["logistic", "forest"]].max(axis=1)
        table["over all three"] = table["fewlabel"] - table[["logistic", "forest", "weighted"]].max(axis=1)
        table.loc["mean"] = table.mean()
        print(f"\n{score}; the lead is over the better of logistic and forest on each table")
        show(table, 1)
    print("\nfewlabel's own estimate, and how often its 90% interval holds the truth")
    table = pd.DataFrame(estimates, columns=["table", "true", "estimated", "held"])
    show(100 * table.groupby("table", sort=False).mean(), 1)


def speed(folder: Path | None) -> None:
    """Seconds to decide how a million rows are read, and to encode them."""
    random, rows = np.random.default_rng(0), 1_000_000
    frames = {"50 columns of floats": pd.DataFrame(random.normal(size=(rows, 50)))}
    if folder is not None:
        adult = next(tables(folder))[1]
        frames["adult, resampled"] = adult.sample(rows, replace=True, random_state=0)
    results = []
    for name, frame in frames.items():
        reading, columns = timed(Schema.fit, frame)
        results.append({"table": name, "read": reading, "encode": timed(columns.blocks, frame)[0]})
    show(results)


if __name__ == "__main__":
    run_parts(__doc__, [accuracy, speed], peers=["pandas"])
