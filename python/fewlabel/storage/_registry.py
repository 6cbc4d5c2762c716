"""All of fewlabel's classes and functions that a file can name.

A stored name never changes, wherever its class moves and whatever it comes to be called. Any change to a
listed class's fields needs a migration; CONTRIBUTING.md says how.
"""

from typing import Any

import numpy as np
import pandas as pd

import fewlabel
from fewlabel import columns, encoders, graph, labels, prototypes, wrappers
from fewlabel._operators import OPERATORS, Program, Step
from fewlabel.storage import _stand_ins


def _named(package: Any, names: str) -> dict[str, type]:
    return {name: getattr(package, name) for name in names.split()}


# Estimators, dataclasses and named tuples.
CLASSES: dict[str, type] = {
    **_named(fewlabel, "AutoClassifier LLGC LaplaceLearning PoissonLearning ParticleCompetition"),
    **_named(fewlabel, "LapSVM MarkovLapSVM BatchCodebook OnlineCodebook OnlineLVQ"),
    **_named(fewlabel, "InverseCalibration MeanMap ProportionClassifier SparseSimplexALM"),
    **_named(fewlabel, "GaussianEM NaiveBayesEM CoEM CoTraining SelfTraining"),
    **OPERATORS,  # complete once the lines above have imported every family
    "Program": Program,
    "Step": Step,
    **_named(graph, "Embedding PointIndex Points Space"),
    # Data frames
    **columns.KINDS,
    **_named(columns, "ColumnEncoder StreamEncoder"),
    **_named(encoders, "ImageEncoder TextEncoder"),
    "Columns": columns.Schema,
    # Streams
    **_named(prototypes, "CodebookState LvqState"),
    "PrototypeStore": prototypes.Store,
    "StreamLabels": labels.StreamLabels,
    # In place of scikit-learn's models whose fitted state is private
    **_named(_stand_ins, "StoredBoosting StoredCalibration StoredColumns StoredForest StoredNetwork"),
    **_named(_stand_ins, "StoredSVC Tree"),
}

# Whatever is stored by name alone. A file may have any of these called with any arguments.
CONSTANTS: dict[str, Any] = {
    "NA": pd.NA,
    "NaT": pd.NaT,
    "as_documents": wrappers.as_documents,
    "as_numbers": wrappers.as_numbers,
    "as_texts": wrappers.as_texts,
    "float": float,
    "float32": np.float32,
    "float64": np.float64,
    "int": int,
    "int32": np.int32,
    "int64": np.int64,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
}
