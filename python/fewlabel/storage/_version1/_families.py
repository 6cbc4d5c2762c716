"""The bag learners, mixtures, prototype learners and wrappers, whose predictors become programs."""

from typing import Any

import numpy as np

from fewlabel.storage._version1._graphs import INFINITY, calibration, no_distance, no_fade, unfaded
from fewlabel.storage._version1._records import Record, Upgrade, program


def _take(old: Any, *names: str) -> list[Any]:
    return [vars(old).pop(name) for name in names]


def _bag_learner(old: Any) -> None:
    scorer, factor, offsets = _take(old, "_model", "_sharpness", "_offsets")
    del scorer.spread
    old._predictor = unfaded(
        ("scores", scorer, "X", "run"),
        ("logits", Record("Affine", weights=(factor,), bias=offsets), "scores"),
        ("softmax", Record("Softmax", inverse_temperature=1.0), "logits"),
        ("probabilities", Record("Affine", weights=(np.where(offsets < 0, 0.0, 1.0),), bias=0.0), "softmax"),
    )


def _gaussian(old: Any) -> None:
    fields = {name: vars(old).pop(f"_{name}") for name in ("centre", "means", "slopes", "offsets", "owners")}
    fields["offsets"] = fields["offsets"] + np.log(old.weights_)
    mixture = Record("GaussianMixture", scale=float(vars(old).pop("_scale")), bound=1e100, **fields)
    old._predictor = unfaded(("posteriors", mixture, "X"))


def _naive_bayes(old: Any) -> None:
    length, log_words, owners = _take(old, "_doc_length", "feature_log_prob_", "_owners")
    fields = {"log_words": np.ascontiguousarray(log_words.T), "log_weights": np.log(old.weights_)}
    mixture = Record("MultinomialMixture", length=length, owners=owners, **fields)
    old._predictor = unfaded(("posteriors", mixture, "X", "run"))


def _codebook(old: Any) -> None:
    spreading, old.labeled_rows_, old.labeled_distributions_ = _take(
        old, "_spreading", "_labeled", "_posteriors"
    )
    anchors, scores, classes = spreading.anchors, spreading.scores, spreading.scores.values.shape[1]
    anchors.n_neighbors, anchors.decay = min(7, max(len(anchors.positions) // 4, 1)), 3.0
    mix = Record("Mix", fallback=1 / classes, trust=1.0, least_trust=1e-6)
    old._predictor = unfaded(
        ("codes", anchors, "X", "run"),
        ("shares", Record("AnchorShares", values=scores.values), "codes"),
        ("logits", Record("Log", floor=0.01), "shares"),
        *calibration(spreading.calibration, classes),
        ("trust", Record("NearestValue", values=np.where(scores.reached, 1, 0.3)), "codes"),
        (
            "proximity",
            Record("Proximity", radii=vars(anchors).pop("radii"), span=2.0, horizon=INFINITY),
            "codes",
        ),
        ("probabilities", mix, "probabilities", "trust", "proximity"),
    )


def _stream(old: Any) -> None:
    old._fade = no_fade()


def _wrapper(old: Any) -> None:
    models, views, shares = _take(old, "_models", "_views", "_shares")
    fields = {"classes": old.classes_, "log_zero": -750.0, "distance": no_distance()}
    steps = [
        (f"view {at}", Record("InnerModel", model=model, view=view, **fields), "X")
        for at, (model, view) in enumerate(zip(models, views, strict=True))
    ]
    combine = Record("CombineViews", shares=shares, fade=no_fade())
    old._predictor = program(*steps, ("probabilities", combine, *(name for name, *_ in steps)))


def _if_fitted(change: Upgrade) -> Upgrade:
    def upgrade(old: Any) -> Any:
        if hasattr(old, "classes_"):
            change(old)
        return old

    return upgrade


_CHANGES: dict[str, Upgrade] = {
    "InverseCalibration MeanMap ProportionClassifier SparseSimplexALM": _bag_learner,
    "GaussianEM": _gaussian,
    "NaiveBayesEM": _naive_bayes,
    "BatchCodebook": _codebook,
    "OnlineCodebook OnlineLVQ": _stream,
    "CoEM CoTraining SelfTraining": _wrapper,
}
UPGRADES = {name: _if_fitted(change) for names, change in _CHANGES.items() for name in names.split()}
