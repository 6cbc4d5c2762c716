"""The small models kept in tests/models, a folder for each version of the format.

    python tests/stored_models.py

writes the current version's files that are missing, and with --replace all of them. Each holds, as its
`about`, some new rows and what the model made of them. The files of a released version never change.
"""

import argparse
import copy
import json
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn import (
    calibration,
    compose,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.feature_extraction import text
from sklearn.pipeline import make_pipeline, make_union
from sklearn.utils.validation import has_fit_parameter

import fewlabel
import samples
from fewlabel.columns import ColumnEncoder, StreamEncoder
from fewlabel.encoders import ImageEncoder, TextEncoder
from fewlabel.storage._migrations import current_version

FOLDER = Path(__file__).parent / "models"
NEW_ROWS = 9
STREAM_ROWS = "size,leaf,kind\n1.5,long,ash\n9,round,elm\n2,long,\n8,,elm\n"


def numbers(rows=60):
    X, truth = samples.blobs((rows // 3 + NEW_ROWS // 3,) * 3, columns=4, gap=3)
    return np.abs(X).round(2), truth


def many_numbers():
    """Enough for an approximate index."""
    X, truth = samples.blobs((600,) * 3, columns=2, gap=5)
    return X.astype(np.float32).round(2), truth


def counts():
    _, truth = numbers()
    rates = 0.01 + 0.25 * (np.arange(90) % 3 == truth[:, None])
    return sp.csr_array(np.random.default_rng(0).poisson(rates).astype(float)), truth


def texts():
    X, truth = counts()
    return [" ".join(f"w{word}" for word in np.flatnonzero(row)) for row in X.toarray()], truth


def frame():
    X, truth = numbers()
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.where(X[:, 2] > 2, "tall", "short")})
    table["note"] = texts()[0]
    table.loc[::7, "b"] = np.nan
    return table, truth


def raw_frame():
    """With every kind of column, written as text, so that the meaning of each notation is kept too."""
    table, truth = frame()
    days = pd.Timestamp("2020-01-13") + pd.to_timedelta(np.arange(len(truth)) * 197 + 900 * truth, "h")
    return table.assign(
        id=[f"row{number:04}" for number in range(len(truth))],
        seen=days.strftime("%d/%m/%Y %H:%M"),
        took=[f"{kind}:{number % 60:02}:00" for number, kind in enumerate(truth)],
        weight=[f"{value:.1f} kg".replace(".", ",") for value in 9 * table.a],
        sold=table.a > 2,
    ), truth


def pictures():
    """And vectors. The new rows have no picture, so that a kept file needs none."""
    X, truth = numbers()
    paths = np.array(sorted(map(str, FOLDER.parent.parent.glob("docs/images/*.png"))), object)[truth]
    paths[-NEW_ROWS:] = None
    return pd.DataFrame({"picture": paths, "vector": X.tolist()}), truth


def links():
    X, truth = numbers()
    return sp.csr_array(fewlabel.graph.knn_graph(X, 5)[:, :-NEW_ROWS]), truth


def inner(*steps):
    return fewlabel.SelfTraining(make_pipeline(*steps) if len(steps) > 1 else steps[0], max_iter=1)


def mixed_columns():
    return compose.make_column_transformer(
        (make_pipeline(impute.SimpleImputer(add_indicator=True), preprocessing.RobustScaler()), ["b"]),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["kind"]),
        (preprocessing.OrdinalEncoder(), [2]),
        (text.CountVectorizer(max_features=9), "note"),
        remainder="passthrough",
    )


def scalers():
    return make_union(
        decomposition.PCA(2, whiten=True),
        feature_selection.SelectKBest(feature_selection.chi2, k=2),
        feature_selection.SelectPercentile(percentile=50),
        feature_selection.VarianceThreshold(),
        preprocessing.Binarizer(threshold=2),
        preprocessing.FunctionTransformer(np.log1p),
        preprocessing.MaxAbsScaler(),
        preprocessing.MinMaxScaler(),
        preprocessing.Normalizer(),
        preprocessing.QuantileTransformer(n_quantiles=5),
    )


def pair(first, second):
    return fewlabel.CoTraining([first, second], views=([0, 3], slice(1, 3)), max_iter=1)


# The file's name: the model, and its data.
MODELS = {
    "AutoClassifier": (fewlabel.AutoClassifier(), numbers),
    "AutoClassifier-frame": (fewlabel.AutoClassifier(), raw_frame),
    "AutoClassifier-names": (
        fewlabel.AutoClassifier(
            classes={"yew": "w1 w2"}, encoder=TextEncoder(text.HashingVectorizer(n_features=8))
        ),
        frame,
    ),
    "AutoClassifier-sparse": (fewlabel.AutoClassifier(), counts),
    "BatchCodebook": (fewlabel.BatchCodebook(12), numbers),
    "CoEM": (fewlabel.CoEM(max_iter=2), counts),
    "CoTraining": (fewlabel.CoTraining(max_iter=1), numbers),
    "GaussianEM": (fewlabel.GaussianEM(), numbers),
    "InverseCalibration": (fewlabel.InverseCalibration(), numbers),
    "LLGC": (fewlabel.LLGC(), numbers),
    "LLGC-approximate": (fewlabel.LLGC(search="approximate", n_neighbors=2, alpha=0.9), many_numbers),
    "LaplaceLearning": (fewlabel.LaplaceLearning(graph="precomputed"), links),
    "LapSVM": (fewlabel.LapSVM(), numbers),
    "LapSVM-smoothed": (fewlabel.LapSVM(solver="nystrom", smoothing=2), numbers),
    "LapSVM-sparse": (fewlabel.LapSVM(kernel="linear"), counts),
    "MarkovLapSVM": (fewlabel.MarkovLapSVM(), numbers),
    "MeanMap": (fewlabel.MeanMap(), counts),
    "NaiveBayesEM": (fewlabel.NaiveBayesEM(), counts),
    "OnlineCodebook": (fewlabel.OnlineCodebook(12, n_neighbors=3), numbers),
    "OnlineLVQ": (fewlabel.OnlineLVQ(2), numbers),
    "OnlineLVQ-cosine": (fewlabel.OnlineLVQ(2, metric="cosine"), counts),
    "ParticleCompetition": (fewlabel.ParticleCompetition(), numbers),
    "PoissonLearning": (fewlabel.PoissonLearning(), counts),
    "ProportionClassifier": (fewlabel.ProportionClassifier(), numbers),
    "SelfTraining": (fewlabel.SelfTraining(max_iter=1), texts),
    "SparseSimplexALM": (fewlabel.SparseSimplexALM(), numbers),
    "inner-bayes": (pair(naive_bayes.GaussianNB(), naive_bayes.BernoulliNB(binarize=2)), numbers),
    "inner-boosting": (
        pair(
            ensemble.GradientBoostingClassifier(n_estimators=2, max_depth=2),
            ensemble.HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=5),
        ),
        numbers,
    ),
    "inner-calibrated": (
        pair(
            calibration.CalibratedClassifierCV(svm.LinearSVC(), cv=2),
            calibration.CalibratedClassifierCV(svm.SVC(), method="isotonic", cv=2, ensemble=False),
        ),
        numbers,
    ),
    "inner-columns": (inner(mixed_columns(), linear_model.LogisticRegression()), frame),
    "inner-discriminants": (
        pair(
            discriminant_analysis.LinearDiscriminantAnalysis(),
            discriminant_analysis.QuadraticDiscriminantAnalysis(),
        ),
        numbers,
    ),
    "inner-forests": (pair(ensemble.RandomForestClassifier(3), ensemble.ExtraTreesClassifier(2)), numbers),
    "inner-hashing": (
        inner(
            text.HashingVectorizer(n_features=32, alternate_sign=False),
            text.TfidfTransformer(),
            naive_bayes.ComplementNB(),
        ),
        texts,
    ),
    "inner-linear": (
        pair(linear_model.SGDClassifier("log_loss", alpha=0.1), linear_model.Perceptron()),
        numbers,
    ),
    "inner-neighbors": (
        pair(
            neighbors.KNeighborsClassifier(weights="distance"),
            neural_network.MLPClassifier(3, solver="lbfgs", tol=0.1),
        ),
        numbers,
    ),
    "inner-scalers": (inner(scalers(), linear_model.RidgeClassifier()), numbers),
    "inner-tfidf": (inner(text.TfidfVectorizer(), naive_bayes.MultinomialNB()), texts),
    "inner-trees": (pair(tree.DecisionTreeClassifier(), tree.ExtraTreeClassifier()), counts),
    "pipeline": (make_pipeline(decomposition.TruncatedSVD(3, random_state=0), fewlabel.GaussianEM()), counts),
    "pipeline-stream": (make_pipeline(StreamEncoder(), fewlabel.OnlineLVQ(2)), frame),
    "pipeline-pictures": (
        make_pipeline(
            ColumnEncoder(ImageEncoder(text.HashingVectorizer(n_features=8))), fewlabel.GaussianEM()
        ),
        pictures,
    ),
    "pipeline-frame": (make_pipeline(ColumnEncoder(), fewlabel.LLGC()), raw_frame),
}


def fitted(name):
    """The model, fitted on all but the last rows of its data; those rows; and their classes."""
    template, data = MODELS[name]
    X, truth = data()
    names = np.array(["ash", "elm", "oak", None])
    model, rows, known = clone(template), X[:-NEW_ROWS], truth[:-NEW_ROWS]
    if has_fit_parameter(model, "bags"):
        bags = (2 * known + np.arange(len(known)) % 3) % 6
        model.fit(rows, bags=bags, proportions=pd.crosstab(bags, names[known]))
    else:
        model.fit(
            rows, samples.keep_labels(known, 50) if len(known) > 100 else names[samples.keep_labels(known, 8)]
        )
    return model, X[-NEW_ROWS:], names[truth[-NEW_ROWS:]].tolist()


def outcome(model, rows, labels):
    """What a model must go on giving. A stream also learns the rows, with a new class, and predicts again."""
    results = {"classes": model.predict(rows).tolist(), "probabilities": model.predict_proba(rows).tolist()}
    if hasattr(model, "label_issues"):
        results["issues"] = model.label_issues().row.tolist()
        results["suggestions"] = len(model.suggest(2))
    if hasattr(model, "summary"):
        model.summary()
    if hasattr(model, "partial_fit"):
        model.partial_fit(rows, [None, "yew", *labels[2:]])
        results["after learning"] = model.predict_proba(rows).tolist()
    return results


def objects(tree):
    """Each node {"type": "object", "name": ..., "fields": ...}, the innermost first."""
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from objects(child)
        if isinstance(tree, dict) and tree.get("type") == "object" and "fields" in tree:
            yield tree


def pack(rows):
    if isinstance(rows, pd.DataFrame):
        return {"frame": json.loads(rows.to_json(orient="records"))}
    if isinstance(rows, list):
        return {"texts": rows}
    return {"sparse": rows.toarray().tolist()} if sp.issparse(rows) else {"dense": rows.tolist()}


def unpack(packed):
    ((kind, rows),) = packed.items()
    return {"frame": pd.DataFrame, "texts": list, "sparse": sp.csr_array, "dense": np.array}[kind](rows)


def write(name, path):
    model, rows, labels = fitted(name)
    packed = pack(rows)
    expected = outcome(copy.deepcopy(model), unpack(packed), labels)
    fewlabel.save(model, path, about={"rows": packed, "labels": labels, "expected": expected})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--replace", action="store_true", help="only while this version is unreleased")
    folder = FOLDER / f"v{current_version()}"
    checkpoint = FOLDER / f"stream-{folder.name}.fewlabel"
    if parser.parse_args().replace:
        shutil.rmtree(folder, ignore_errors=True)
        checkpoint.unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("error")
    os.environ["FEWLABEL_ENCODER"] = "none"  # as in the tests
    for name in MODELS:
        if not (path := folder / f"{name}.fewlabel").exists():
            write(name, path)
            print(f"{path.stat().st_size:>9,} bytes  {path.name}")
    if not checkpoint.exists():
        options = ["--target", "kind", "--method", "lvq", "--model", checkpoint]
        command = [sys.executable, "-m", "fewlabel", "stream", *options]
        subprocess.run(command, input=STREAM_ROWS, text=True, capture_output=True, check=True)
