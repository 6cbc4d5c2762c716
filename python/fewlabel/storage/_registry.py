"""All of fewlabel's classes and functions that a file can name.

A stored name never changes, wherever its class moves and whatever it comes to be called. Any change to a
listed class's fields needs a migration; docs/model-format.md says how.
"""

from typing import Any

import numpy as np
import pandas as pd

from fewlabel import (
    labels,
    lapsvm,
    mixtures,
    particles,
    propagation,
    proportions,
    prototypes,
    wrappers,
)
from fewlabel._operators import OPERATORS, Program, Step
from fewlabel.auto import AutoClassifier
from fewlabel.columns import KINDS, ColumnEncoder, Schema, StreamEncoder
from fewlabel.graph import Embedding, PointIndex, Points, Space
from fewlabel.storage import _stand_ins

# Estimators, dataclasses and named tuples.
CLASSES: dict[str, type] = {
    **OPERATORS,
    "Program": Program,
    "Step": Step,
    "StreamLabels": labels.StreamLabels,
    # Data frames
    **KINDS,
    "ColumnEncoder": ColumnEncoder,
    "Columns": Schema,
    "StreamEncoder": StreamEncoder,
    # The default
    "AutoClassifier": AutoClassifier,
    # Graphs
    "Embedding": Embedding,
    "PointIndex": PointIndex,
    "Points": Points,
    "Space": Space,
    "LLGC": propagation.LLGC,
    "LaplaceLearning": propagation.LaplaceLearning,
    "PoissonLearning": propagation.PoissonLearning,
    "ParticleCompetition": particles.ParticleCompetition,
    # Manifold regularisation
    "LapSVM": lapsvm.LapSVM,
    "MarkovLapSVM": lapsvm.MarkovLapSVM,
    # Proportions
    "InverseCalibration": proportions.InverseCalibration,
    "MeanMap": proportions.MeanMap,
    "ProportionClassifier": proportions.ProportionClassifier,
    "SparseSimplexALM": proportions.SparseSimplexALM,
    # Anchors
    "BatchCodebook": prototypes.BatchCodebook,
    # Streams
    "OnlineCodebook": prototypes.OnlineCodebook,
    "OnlineLVQ": prototypes.OnlineLVQ,
    "CodebookState": prototypes.CodebookState,
    "LvqState": prototypes.LvqState,
    "PrototypeStore": prototypes.Store,
    # Bootstrapping
    "GaussianEM": mixtures.GaussianEM,
    "NaiveBayesEM": mixtures.NaiveBayesEM,
    "CoEM": wrappers.CoEM,
    "CoTraining": wrappers.CoTraining,
    "SelfTraining": wrappers.SelfTraining,
    # In place of scikit-learn's models whose fitted state is private
    "StoredBoosting": _stand_ins.StoredBoosting,
    "StoredCalibration": _stand_ins.StoredCalibration,
    "StoredColumns": _stand_ins.StoredColumns,
    "StoredForest": _stand_ins.StoredForest,
    "StoredNetwork": _stand_ins.StoredNetwork,
    "StoredSVC": _stand_ins.StoredSVC,
    "Tree": _stand_ins.Tree,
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
