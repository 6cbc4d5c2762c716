"""From a tally of the rows to the anchors' class scores, doubts about labels, and rows to ask about."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from fewlabel._stats import Calibration
from fewlabel._utils import Array, Run, Sparse
from fewlabel.graph import GraphSolver, Proximity
from fewlabel.model_selection import deal_folds
from fewlabel.prototypes._anchors import Anchors, Codes, Tally, nearest

_RIDGE = 0.01
_HEAVIEST_LINK = 100  # in median degrees; copies of one row would otherwise make the system too stiff
_TOLERANCE, _MAX_ITERATIONS = 1e-10, 10_000
_LEAST_SCORE = 1e-7  # of the largest; anchors with less are within the solver's error, and count as unreached
_LEAST_SHARE = 0.01  # added to each class's share of a row's scores
_UNREACHED_TRUST = 0.3
_FOLDS = 10
_SHARPENING = 2.0
_USUAL_NOISE, _PRIOR_LABELS, _NOISE_STEPS = 0.02, 50, 20
_MOST_DOUBT = 0.05
_MOST_SUGGESTIONS = 1000


@dataclass(frozen=True)
class AnchorScores:
    """A row's class scores are z^T `values`."""

    values: Array  # anchors x classes
    reached: Array  # whether any label reaches each anchor; the others copy the nearest that is reached

    @classmethod
    def solve(
        cls, anchors: Anchors, links: Sparse, labeled: Codes, classes: Array, run: Run
    ) -> "AnchorScores":
        """F from (A + L + ridge) F = B, where A = sum z z^T and B = sum z y^T over the `labeled` rows.

        L is the Laplacian of `links`. `classes` holds the rows' one-hot labels, and a class's column of B is
        divided by the root of its count, so that it does not win by having more labels.
        """
        z = labeled.matrix(len(anchors))
        overlaps = z.T @ z
        weights = links - overlaps + sp.diags_array(overlaps.diagonal())
        degrees = links.sum(axis=1)
        diagonal = degrees + overlaps.diagonal() + _RIDGE * (degrees.mean() or 1)
        votes = z.T @ classes / np.sqrt(np.maximum(classes.sum(axis=0), 1))
        solver = GraphSolver(run, _TOLERANCE, _MAX_ITERATIONS)
        values = solver.solve(sp.csr_array(weights), diagonal, votes)
        reached = values.max(axis=1) > _LEAST_SCORE * values.max()
        if not reached.all():
            sources = nearest(anchors.positions[reached], anchors.positions[~reached], 1, run)[0][:, 0]
            guesses = values[reached][sources]
            values[~reached] = guesses * (_LEAST_SCORE * values.max() / guesses.max(axis=1, keepdims=True))
        return cls(values, reached)

    def logits(self, codes: Codes) -> Array:
        scores = np.maximum(codes.matrix(len(self.values)) @ self.values, 1e-300)
        return np.log(scores / scores.sum(axis=1, keepdims=True) + _LEAST_SHARE)

    def trust(self, codes: Codes, anchors: Anchors) -> Array:
        """The share of a row's probabilities that is not spread evenly. It is low where no label reaches,
        and falls once the row is further from its anchor than twice those anchors' own reach."""
        near = Proximity(anchors.radii)((codes.anchors, codes.distances[:, None]))
        trust = np.where(self.reached[codes.anchors[:, 0]], near, near * _UNREACHED_TRUST)
        return np.maximum(trust, 1e-6)[:, None]


@dataclass(frozen=True)
class Spreading:
    anchors: Anchors
    scores: AnchorScores
    calibration: Calibration

    @classmethod
    def fit(
        cls, anchors: Anchors, tally: Tally, given: Array, smoothing: float, seed: int, run: Run
    ) -> tuple["Spreading", Array]:
        """The model, and the probabilities of each labelled row's true class, its label being `given`."""
        links, labeled = smoothing * _link_weights(tally), tally.labeled
        classes = np.eye(given.max() + 1)[given]
        # Rows with the same anchors and label are hidden together, or copies would vouch for each other.
        keys = np.column_stack([labeled.anchors, given])
        _, firsts, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        folds = deal_folds(given[firsts], _FOLDS, np.random.default_rng(seed))[groups.ravel()]
        held_out, tested = np.zeros(classes.shape), np.zeros(len(given), bool)
        for fold in range(folds.max() + 1):
            hidden = folds == fold
            rest = AnchorScores.solve(anchors, links, labeled[~hidden], classes[~hidden], run)
            held_out[hidden] = rest.logits(labeled[hidden])
            tested[hidden] = rest.reached[labeled.anchors[hidden, 0]]
        scores = AnchorScores.solve(anchors, links, labeled, classes, run)
        calibration = Calibration.fit(held_out[tested], given[tested], scores.logits(_own_codes(anchors)))

        posteriors = classes.copy()
        posteriors[tested] = _judge(calibration.sharpness * held_out[tested], classes[tested])
        # Wrong labels are no reason to doubt a row's true class, beyond what its scores say.
        calibration = replace(calibration, doubt=min(calibration.doubt, _MOST_DOUBT))
        return cls(anchors, scores, calibration), posteriors

    def probabilities(self, codes: Codes) -> Array:
        trust, logits = self.scores.trust(codes, self.anchors), self.scores.logits(codes)
        return trust * self.calibration.apply(logits) + (1 - trust) / logits.shape[1]

    def suggestions(self, tally: Tally) -> Array:
        """Unlabelled rows, at most one an anchor, each chosen for the most doubt that is still near it."""
        doubts = tally.crowds * (1 - self.probabilities(_own_codes(self.anchors)).max(axis=1))
        # A label at anchor i settles this share of the doubt at j: their overlap, as a cosine.
        overlaps = sp.csr_array(tally.links + sp.triu(tally.links, 1).T)
        units = sp.diags_array(1 / np.sqrt(np.maximum(overlaps.diagonal(), 1e-300)))
        settles = sp.csr_array(units @ overlaps @ units).sqrt().minimum(1)
        free, chosen = tally.delegates >= 0, []
        for _ in range(min(_MOST_SUGGESTIONS, int(free.sum()))):
            best = np.where(free, settles @ doubts, -1).argmax()
            around = slice(*settles.indptr[best : best + 2])
            doubts[settles.indices[around]] *= 1 - settles.data[around]
            free[best] = False
            chosen.append(best)
        return tally.delegates[np.array(chosen, np.intp)]


def _judge(logits: Array, classes: Array) -> Array:
    """The probabilities of labelled rows' true classes, from held-out `logits` and their one-hot labels.

    EM estimates the share of wrong labels. The logits are sharpened, as they were calibrated to predict
    labels, wrong ones included: one class often mistaken for another would pass for an overlap.
    """
    beliefs, rate = softmax(_SHARPENING * logits, axis=1) + 1e-300, _USUAL_NOISE
    for _ in range(_NOISE_STEPS):
        posteriors = beliefs * np.where(classes > 0, 1 - rate, rate / (classes.shape[1] - 1))
        posteriors /= posteriors.sum(axis=1, keepdims=True)
        wrong = len(classes) - float(np.vdot(posteriors, classes))
        rate = min((wrong + _USUAL_NOISE * _PRIOR_LABELS) / (len(classes) + _PRIOR_LABELS), 0.45)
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


def _own_codes(anchors: Anchors) -> Codes:
    """Each anchor as a row that touches no other."""
    size = len(anchors)
    return Codes(np.arange(size)[:, None], np.ones((size, 1)), np.zeros(size))
