"""`AutoClassifier`'s tree of views and members, as a program."""

from typing import Any

import numpy as np

from fewlabel.storage._version1._graphs import INFINITY, INVERSE_SQUARE
from fewlabel.storage._version1._records import Record, Upgrade, program

_NONE = np.empty(0, np.int64)


def _affine(*weights: Any, bias: Any = 0.0) -> Record:
    return Record("Affine", weights=weights, bias=bias)


def _axes(old: Any) -> Record:
    return _affine(old.directions, bias=-old.centre)


def _views(old: Any) -> list[tuple[Any, ...]]:
    scaling, factor, terms, join = (
        old.encoding.scaling,
        old.encoding.factor,
        old.encoding.terms,
        Record("Concatenate"),
    )
    steps: list[tuple[Any, ...]] = []
    if scaling is not None:
        if scaling.weights is None:
            scaling.units, scaling.bound = scaling.units / factor, 10.0 * factor
        steps += [("scaled", scaling, "numbers")]
    steps += [("columns", join, "dtype", "numbers" if scaling is None else "scaled", "flags")]
    if terms is None:
        steps += [("terms", Record("Select", columns=_NONE), "words"), ("joined", join, "dtype", "columns")]
    else:
        tf_idf = Record("TfIdf", kept=terms.kept, unit=terms.unit, idf=terms.rarities, length=terms.weight)
        steps += [
            ("terms", tf_idf, "words"),
            ("topics", _axes(old.encoding.topics), "terms"),
            ("topics", join, "dtype", "topics"),
            ("topics", Record("Normalize", length=terms.weight), "topics"),
            ("joined", join, "dtype", "columns", "topics"),
        ]
    steps += [
        ("components", _axes(old.axes), "joined"),
        ("fine", _affine(old.axes.spreads**-0.5), "components"),
    ]
    if old.knots:
        steps += [("ranked", Record("PiecewiseLinear", knots=old.knots), "joined")]
        steps += [("coarse", _axes(old.coarse_axes), "ranked")]
    else:
        steps += [("coarse", Record("Select", columns=np.arange(len(old.coarse_axes.spreads))), "components")]
    spherical = ["fine", "coarse"] * (len(old.axes.spreads) >= 30)
    return steps + [(view, Record("Normalize", length=1.0), view) for view in spherical]


def _member(old: Any, name: str, classes: int) -> list[tuple[Any, ...]]:
    log = (name, Record("Log", floor=0.1 / classes), name)
    if old.stored_as == "AutoLinear":
        return [(name, _affine(old.of_columns, old.of_terms), "columns", "terms")]
    if old.stored_as == "AutoKernel":
        kernel = Record("GaussianKernel", centres=old.centres, gamma=old.gamma)
        return [(name, kernel, "fine"), (name, _affine(old.weights), name)]
    if old.stored_as == "AutoForest":
        return [(name, Record("Forest", trees=old.trees), "joined"), log]
    softmax = Record("Softmax", inverse_temperature=0.5)
    return [(name, _affine(old.weights.T, bias=old.offsets), old.view), (name, softmax, name), log]


def _predictor(old: Any) -> Record:
    classes, names = len(old.reach), [f"member {at}" for at in range(len(old.panel.members))]
    members = [
        step for pair in zip(old.panel.members, names, strict=True) for step in _member(*pair, classes)
    ]
    mix = Record("Mix", fallback=1 / classes, trust=1.0, least_trust=1e-6)
    mean = INVERSE_SQUARE | {"fallback": 0.0, "horizon": INFINITY}
    return program(
        *_views(old.panel.views),
        *members,
        ("direct", _affine(*old.weights.tolist()), *names),
        ("embedding", _affine(old.metric), "components"),
        ("neighbors", Record("Neighbors", index=old.index, space=None), "embedding", "run"),
        ("added", Record("NeighborMean", values=old.remainders, **mean), "neighbors"),
        ("trust", Record("NeighborMean", values=old.trusted, **mean), "neighbors"),
        ("proximity", Record("Proximity", radii=old.radii, span=2.0, horizon=INFINITY), "neighbors"),
        ("unreached", Record("Below", limit=0.81), "trust", "proximity"),
        ("logits", _affine(1.0, 1.0), "direct", "added"),
        ("probabilities", Record("Favor", margins=old.reach, lead=0.505), "logits"),
        ("probabilities", mix, "probabilities", "trust", "proximity"),
    )


def _classifier(old: Any) -> Record:
    old.classes = old.encoder = None
    if reader := vars(old).pop("_reader", None):
        old._schema, old._as_words, old.cautions_ = reader.columns, reader.as_words, []
        old._importances = old.class_words_ = {"type": "dict", "keys": [], "values": []}
    if (embedding := vars(old).pop("embedding_", None)) is not None:
        rows, width = embedding.shape
        old._placement = embedding, np.arange(rows, dtype=np.int32), embedding[:0], np.eye(width, dtype="f")
    return old


UPGRADES: dict[str, Upgrade] = {"AutoPredictor": _predictor, "AutoClassifier": _classifier}
