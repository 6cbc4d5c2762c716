"""From a tally of the rows to a predictor, the posteriors of the labelled rows, and rows to ask about."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from fewlabel._operators import Log, Mix, Program
from fewlabel._stats import Calibration, choose_rows, margin_doubt, posterior_of_class
from fewlabel._utils import Array, Run, Sparse, single_threaded_blas
from fewlabel.graph import GraphSolver, Proximity
from fewlabel.model_selection import deal_folds
from fewlabel.prototypes._anchors import Anchors, AnchorShares, Codes, NearestValue, Tally, nearest

_RIDGE = 0.01
_HEAVIEST_LINK = 100  # in median degrees; copies of one row would otherwise make the system too stiff
_TOLERANCE, _MAX_ITERATIONS = 1e-10, 10_000
_LEAST_SCORE = 1e-7  # of the largest; anchors with less are within the solver's error, and count as unreached
_LEAST_SHARE = 0.01  # added to each class's share of a row's scores
_UNREACHED_TRUST = 0.3
_FOLDS = 10
_SHARPENING = 2.0
_USUAL_NOISE, _PRIOR_LABELS, _NOISE_STEPS = 0.02, 50, 20
_MOST_NOISE = 0.05
_BATCHES = (10, 40, 200, 750)  # of suggestions; each is diverse in itself, and complements those before it


def spread_labels(
    anchors: Anchors, tally: Tally, given: Array, smoothing: float, seed: int, run: Run
) -> tuple[Program, Array]:
    """The predictor, and the probabilities of each labelled row's true class, its label being `given`."""
    links, labeled = smoothing * _link_weights(tally), tally.labeled
    one_hot = np.eye(given.max() + 1)[given]
    # Rows with the same anchors and label are hidden together, or copies would vouch for each other.
    keys = np.column_stack([labeled.anchors, given])
    _, firsts, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    folds = deal_folds(given[firsts], _FOLDS, np.random.default_rng(seed))[groups.ravel()]
    held_out, tested = np.zeros(one_hot.shape), np.zeros(len(given), bool)
    for fold in range(folds.max() + 1):
        hidden = folds == fold
        scorer, reached = _solve(anchors, links, labeled.take(~hidden), one_hot[~hidden], run)
        held_out[hidden] = scorer(codes=labeled.take(hidden))
        tested[hidden] = reached[labeled.anchors[hidden, 0]]
    scorer, reached = _solve(anchors, links, labeled, one_hot, run)
    calibration = Calibration.fit(held_out[tested], given[tested], scorer(codes=anchors.own_codes()))

    posteriors = one_hot.copy()
    posteriors[tested] = _posteriors(calibration.inverse_temperature * held_out[tested], given[tested])
    # Wrong labels are no reason to doubt a row's true class, beyond what its scores say.
    calibration, classes = replace(calibration, noise=min(calibration.noise, _MOST_NOISE)), one_hot.shape[1]
    predictor = (
        (Program().then("codes", anchors, "X", "run") + scorer + calibration.program(classes))
        .then("trust", NearestValue(np.where(reached, 1, _UNREACHED_TRUST)), "codes")
        .then("proximity", Proximity(anchors.radii(run)), "codes")
        .then("probabilities", Mix(1 / classes, least_trust=1e-6), "probabilities", "trust", "proximity")
    )
    return predictor, posteriors


def suggest_rows(predictor: Program, anchors: Anchors, tally: Tally, seed: int) -> Array:
    """Unlabelled rows, at most one an anchor. An anchor stands for all the rows that are nearest to it."""
    probabilities, trust = predictor.evaluate({"codes": anchors.own_codes()}, "probabilities", "trust")
    doubt, rng = tally.counts * margin_doubt(probabilities), np.random.default_rng(seed)
    known, chosen = np.isin(np.arange(len(anchors)), tally.labeled.anchors[:, 0]), np.empty(0, np.intp)
    free, unreached = tally.counts > 0, trust < 1
    with single_threaded_blas():
        for count in _BATCHES:
            batch = choose_rows(anchors.positions, doubt, known, free, unreached & ~known, count, rng)
            known[batch], free[batch], chosen = True, False, np.r_[chosen, batch]
    return tally.representatives[chosen]


def _solve(
    anchors: Anchors, links: Sparse, labeled: Codes, one_hot: Array, run: Run
) -> tuple[Program, Array]:
    """A program from "codes" to "logits", and whether any label reaches each anchor.

    The anchors' scores F solve (A + L + ridge) F = B, where A = sum z z^T and B = sum z y^T over the
    `labeled` rows, and L is the Laplacian of `links`. A class's column of B is divided by the root of its
    count, so that it does not win by having more labels. An unreached anchor copies the nearest reached one.
    """
    z = labeled.matrix(len(anchors))
    overlaps = z.T @ z
    weights = links - overlaps + sp.diags_array(overlaps.diagonal())
    degrees = links.sum(axis=1)
    diagonal = degrees + overlaps.diagonal() + _RIDGE * (degrees.mean() or 1)
    votes = z.T @ one_hot / np.sqrt(np.maximum(one_hot.sum(axis=0), 1))
    values = GraphSolver(run, _TOLERANCE, _MAX_ITERATIONS).solve(sp.csr_array(weights), diagonal, votes)
    reached = values.max(axis=1) > _LEAST_SCORE * values.max()
    if not reached.all():
        sources = nearest(anchors.positions[reached], anchors.positions[~reached], 1, run)[0][:, 0]
        guesses = values[reached][sources]
        values[~reached] = guesses * (_LEAST_SCORE * values.max() / guesses.max(axis=1, keepdims=True))
    return Program().then("shares", AnchorShares(values), "codes").then("logits", Log(_LEAST_SHARE)), reached


def _posteriors(logits: Array, given: Array) -> Array:
    """The probabilities of labelled rows' true classes, from held-out `logits` and their labels.

    EM estimates the share of wrong labels. The logits are sharpened, as they were calibrated to predict
    labels, wrong ones included: one class often mistaken for another would pass for an overlap.
    """
    priors, rate = softmax(_SHARPENING * logits, axis=1) + 1e-300, _USUAL_NOISE
    for _ in range(_NOISE_STEPS):
        posteriors = posterior_of_class(priors, given, rate)
        wrong = len(given) - float(posteriors[np.arange(len(given)), given].sum())
        rate = min((wrong + _USUAL_NOISE * _PRIOR_LABELS) / (len(given) + _PRIOR_LABELS), 0.45)
    return posteriors


def _link_weights(tally: Tally) -> Sparse:
    """G off its diagonal, squared so that chance meetings count for little, at a mean degree of 1."""
    upper = sp.triu(tally.links, 1, format="csr").power(2)
    weights = sp.csr_array(upper + upper.T)
    if weights.nnz:
        degrees = weights.sum(axis=1)
        weights = weights.minimum(_HEAVIEST_LINK * np.median(degrees[degrees > 0]))
        weights *= len(degrees) / weights.sum()
    return weights
