"""A fit in which some classes, or all, may have a name and no label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, softmax

from fewlabel._operators import Affine, Below, Log, Mix, Program, Softmax
from fewlabel._utils import Array, Run
from fewlabel.auto import _constants as c
from fewlabel.auto._estimates import Estimates
from fewlabel.auto._fit import Fit, fit
from fewlabel.auto._placement import Placement
from fewlabel.auto._predictor import neighborhood, neighbors_mean, predict
from fewlabel.auto._refinement import learn_metric
from fewlabel.auto._task import Task
from fewlabel.auto.features import Dataset, Representation, compact
from fewlabel.auto.names._probabilities import name_logits
from fewlabel.auto.names._scores import score_names
from fewlabel.columns import some
from fewlabel.labels import Labels

_NEVER = -100.0


class TooFewLabels(ValueError):
    """Fewer than two classes have a label, and their names cannot stand in."""


def require_labels_or_names(
    given: Labels, labels: Labels, phrases: Sequence[str] | None, dataset: Dataset
) -> None:
    """`labels` are the `given` ones, with any classes that were only named."""
    named = len(labels.classes) > max(len(given.classes), 1)
    if named and phrases and dataset.sentences:
        return
    try:
        given.require_two_classes()
    except ValueError as error:
        lack = (
            "names that mean something, or descriptions" if dataset.sentences else "free text and an encoder"
        )
        advice = f"To start from the classes alone takes {lack}. " * named
        raise TooFewLabels(
            f"{error} {advice}AutoClassifier().suggest(n, X) names rows to start with."
        ) from None


def fit_with_names(
    features: Representation, labels: Labels, phrases: Sequence[str] | None, shares: Array | None, run: Run
) -> Fit:
    """The classes that have labels are fitted as usual. The names give the chance of the others."""
    features, taught = features.including(labels.known, run), labels.counts > 0
    scores = score_names(features, phrases, run)
    logits = np.where(taught, 0, _NEVER)
    if scores is not None:
        nodes, known = features.node_of_row[features.order], labels.known[features.order]
        rows = nodes[~known & (nodes >= 0)]
        logits = name_logits(scores, nodes[known], labels.codes[features.order][known], rows, shares)
    logits = np.broadcast_to(logits.astype(np.float32), (len(features.rows), len(taught)))
    if taught.sum() < 2:
        result = _from_names(features, labels, logits, run)
    else:
        if shares is not None and not taught.all():
            shares = shares[taught] / shares[taught].sum()
        task = Task.of(features, labels.only(taught), shares, run)
        result = fit(replace(task, name_scores=None if scores is None else scores[:, taught]))
        # Where no label has another to test it, the fit knows its own worth no better than the names do.
        pooled = c.NAME_POOL * float(np.mean(~task.testable)) * result.weights.get("names", 0)
        if pooled > c.LEAST_NAME_POOL or not taught.all():
            result = _extended(result, features, labels, logits, pooled, run)
    if taught.all():
        return result
    outcome = "only the names speak there, and the accuracy is a guess"
    outcome = "none is predicted to be: a name alone says nothing here" if scores is None else outcome
    names = some([*map(repr, labels.classes[~taught].tolist())])
    unchecked = " The labels of a single class cannot be checked." * int(taught.sum() == 1)
    caution = f"No row is labelled {names}, so {outcome}.{unchecked} Label a few rows of each class."
    return replace(result, cautions=[caution, *result.cautions])


def _from_names(features: Representation, labels: Labels, logits: Array, run: Run) -> Fit:
    predictor = (
        neighborhood(features)
        .then("logits", neighbors_mean(features, logits), "neighbors")
        .then("unreached", Below(c.UNREACHED), "proximity")
        .then("probabilities", Softmax(), "logits")
        .then(
            "probabilities",
            Mix(1 / len(labels.classes), least_trust=c.LEAST_TRUST),
            "probabilities",
            "proximity",
        )
        .needed_for(["probabilities", "unreached"])
    )
    distributions, unreached, fine = _for_every_row(
        predictor, ("probabilities", "unreached", "fine"), features, run
    )
    metric = learn_metric(features.views["fine"], softmax(logits, axis=1))
    placement = Placement.of(features, compact(fine[features.others[0]].astype("f")), metric)
    distributions = distributions / distributions.sum(axis=1, keepdims=True)
    accuracy = _expected_accuracy(distributions, labels)
    labels.impose(distributions)
    estimates, unreached = Estimates(accuracy, _guess(accuracy), 0.0), unreached & ~labels.known
    return Fit(predictor, distributions, unreached, placement, estimates, [], {"names": 1.0})


def _extended(
    usual: Fit, features: Representation, labels: Labels, logits: Array, pooled: float, run: Run
) -> Fit:
    """P(k) is the names' for a class without labels. The others share what is left as the usual fit says.

    That is then averaged with the names' own probabilities, whose weight is `pooled`.
    """
    taught = labels.counts > 0
    spread, others = np.eye(len(taught))[taught], 1.0 * ~taught
    merge = Affine(((1 - pooled) * spread, (1 - pooled) * others + pooled))
    predictor = (
        usual.predictor.then("named", neighbors_mean(features, logits), "neighbors")
        .then("named", Softmax())
        .then("claimed", Affine((others[:, None],)), "named")
        .then("claimed", Mix(0.0), "claimed", "proximity")
        .then("unclaimed", Affine((-1.0,), 1.0), "claimed")
        .then("named", Mix(1 / len(taught)), "named", "proximity")
        .then("left", Affine((1 - others[:, None],)), "named")
        .then("probabilities", Mix(0.0), "probabilities", "left")
        .then("probabilities", merge, "probabilities", "named")
        .then("logits", Log(c.LEAST_TRUST))
        .then("unreached", Affine((-1.0,)), "unreached")
        .then("unreached", Below(-0.5), "unreached", "unclaimed")  # unless the names speak for it
    )
    named, unclaimed = _for_every_row(predictor, ["named", "unclaimed"], features, run)
    named[labels.known] = usual.distributions[labels.known] @ spread
    left = named @ (1 - others)
    distributions = merge(left[:, None] * usual.distributions, named)
    distributions /= distributions.sum(axis=1, keepdims=True)

    # Both the rows that the names claim and those that they miss are in doubt.
    claimed = float(np.sum(named @ others) / max(np.sum(~labels.known), 1))
    before, (low, high), gain = usual.estimates
    accuracy = before if labels.known.all() else _expected_accuracy(distributions, labels)
    doubt = min(2 * claimed + pooled, 1)
    interval = (1 - doubt) * (np.array([low, high]) + accuracy - before) + doubt * np.array(_guess(accuracy))
    weights = {name: (1 - claimed) * weight for name, weight in usual.weights.items()}
    return replace(
        usual,
        predictor=predictor,
        distributions=distributions,
        unreached=usual.unreached & (unclaimed[:, 0] > 0.5),
        estimates=Estimates(accuracy, tuple(interval.clip(0, 1).tolist()), gain),
        weights=weights | ({"names": weights["names"] + claimed} if "names" in weights else {}),
    )


def _for_every_row(
    program: Program, outputs: Sequence[str], features: Representation, run: Run
) -> list[Array]:
    _, firsts, places = np.unique(features.distinct, return_index=True, return_inverse=True)
    found = predict(program, outputs, features.dataset.blocks, firsts, np.float64, run)
    return [each[places] for each in found]


def _expected_accuracy(distributions: Array, labels: Labels) -> float:
    return float(distributions[~labels.known | labels.known.all()].max(axis=1).mean())


def _guess(accuracy: float) -> tuple[float, float]:
    """The interval of an accuracy that no label has tested."""
    low, high = expit(logit(np.clip(accuracy, 0.01, 0.95)) + np.array([-1, 1]) * c.NAME_INTERVAL)
    return min(float(low), accuracy), max(float(high), accuracy)
