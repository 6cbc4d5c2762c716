"""The members' weights, the classes' offsets and the rate of wrong labels, from held-out scores.

P(class | row) = softmax(sum_m w_m F_m + b), and a given label is wrong with probability e, in which case it
is any other class. A few labels leave (w, b, e) in much doubt, so the result is a sample of their posterior.
Scores are laid out as members by classes by rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, gammaln, logit, softmax, xlogy

from fewlabel._operators import softmax_in_place
from fewlabel._utils import Array
from fewlabel.auto import _constants as c

_PROPOSALS, _DRAWS, _LEAST_EFFECTIVE = 256, 32, 25
_MOST_ITEMS = 2**24  # in the proposals' probabilities


@dataclass(frozen=True)
class Posterior:
    """Equally likely draws, one to a row."""

    weights: Array
    offsets: Array
    noise: Array

    def logits(self, scores: Array) -> Array:
        """At the mean of the draws, rows by classes."""
        return np.tensordot(self.weights.mean(axis=0), scores, 1).T + self.offsets.mean(axis=0)

    def probabilities(self, scores: Array, draws: int | slice = slice(None)) -> Array:
        """Draws by classes by rows."""
        return _probabilities(self.weights[draws], self.offsets[draws], scores)


def sample_posterior(
    held_out: Array,
    codes: Array,
    sample: Array,
    priors: Array,
    class_prior: Array | None,
    rng: np.random.Generator,
) -> Posterior:
    """By importance sampling from a normal approximation at the mode.

    `sample` holds the scores of random unlabelled rows, `priors` the members' prior weights, and
    `class_prior` the classes' shares if they are known.
    """
    model = _NegativeLogPosterior(held_out, codes, sample, priors, class_prior)
    size = len(priors) + 2 + held_out.shape[1]
    mode = minimize(model.cost_and_gradient, np.zeros(size), jac=True, method="L-BFGS-B", tol=1e-9).x
    gradient = model.cost_and_gradient(mode)[1]
    curvature = (
        np.array([model.cost_and_gradient(mode + 1e-4 * step)[1] - gradient for step in np.eye(size)]) / 1e-4
    )
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    # The symmetric root, since eigenvectors themselves turn freely where eigenvalues are close.
    root = (1 + 2.5 / size) * (vectors / np.sqrt(np.maximum(values, 0.3))) @ vectors.T
    count = int(np.clip(_MOST_ITEMS // (held_out[0].size + sample[0].size), _DRAWS, _PROPOSALS))
    steps = rng.standard_normal((count // 2, size))
    steps = np.vstack([steps, -steps])
    proposals = mode + steps @ root
    gains = np.sum(steps**2, axis=1) / 2 - model.cost(proposals)
    # In many dimensions one proposal would take all the weight. Tempering falls back on the approximation.
    for power in 0.8 ** np.arange(40):
        importance = softmax(power * gains)
        if importance @ importance <= 1 / _LEAST_EFFECTIVE:
            break
    weights, offsets, noise = model.unpack(proposals)
    chosen = np.searchsorted(np.cumsum(importance), (np.arange(_DRAWS) + 0.5) / _DRAWS)
    # Shifted to the mean of all proposals, which is steadier than that of the few that were drawn.
    return Posterior(
        (weights[chosen] * (importance @ weights) / weights[chosen].mean(axis=0)).astype(np.float32),
        (offsets[chosen] + (importance @ offsets) - offsets[chosen].mean(axis=0)).astype(np.float32),
        noise[chosen],
    )


def _probabilities(weights: Array, offsets: Array, scores: Array) -> Array:
    logits = np.tensordot(weights.astype(scores.dtype), scores, 1)
    logits += offsets[..., None]
    return softmax_in_place(logits)


class _NegativeLogPosterior:
    """The negative log posterior, in parameters whose priors have a spread of 1: the members' log weights,
    the
    log total weight, the noise and the offsets.

    The classes' sizes pi are the mean probabilities of the unlabelled rows. Labels drawn at random should
    come in about those shares, so the multinomial likelihood of their counts counts, as far as they show
    that the sizes differ. If labels were gathered by quota, the counts say nothing, and each label has the
    likelihood P(label | row) / pi_label instead.
    """

    def __init__(
        self, held_out: Array, codes: Array, sample: Array, priors: Array, class_prior: Array | None
    ) -> None:
        self.held_out, self.sample = held_out.astype(np.float64), sample.astype(np.float64)
        self.codes, self.log_priors, self.class_prior = codes, np.log(priors), class_prior
        self.members, self.classes = held_out.shape[:2]
        counts = np.bincount(codes, minlength=self.classes)
        self.most_noise = 0.5 - c.NOISE_MARGIN / self.classes
        taught = min(len(codes) / self.classes / c.ENOUGH_LABELS, 1)
        self.total_weight = c.TOTAL_WEIGHT * self.classes**c.WITH_CLASSES * taught**c.WITH_LABELS
        # A class's first label is there because the user saw to it, and has no other to be predicted from.
        self.counts = np.maximum(counts - 1, 0)
        self.importance = self.counts[codes] / counts[codes]
        total, classes = self.counts.sum(), self.classes
        orders = gammaln(total + 1) - gammaln(self.counts + 1).sum()
        # The counts' log likelihood if all sizes are equally likely, and if the classes are equal.
        any_sizes = gammaln(classes) + gammaln(total + 1) - gammaln(total + classes)
        self.uneven = expit(np.log(c.UNEVEN_ODDS) + any_sizes - (orders - total * np.log(classes)))
        by_quota = class_prior is not None or np.ptp(counts) <= counts.min() // 10
        self.log_quota = np.log(c.QUOTA_ODDS) - orders if by_quota else -np.inf
        self.best_fit = xlogy(self.counts, self.counts / max(total, 1)).sum()

    def unpack(self, point: Array) -> tuple[Array, Array, Array]:
        m = self.members
        # Past one spread below its centre the total weight falls fast, so that the labels can bring it to 0.
        level = point[..., m, None] - np.minimum(point[..., m, None] + 1, 0) ** 2
        total = self.total_weight * np.exp(c.TOTAL_WEIGHT_SPREAD * level)
        weights = total * softmax(self.log_priors + c.WEIGHT_SPREAD * point[..., :m], axis=-1)
        noise = self.most_noise * expit(logit(c.NOISE / self.most_noise) + c.NOISE_SPREAD * point[..., m + 1])
        return weights, c.OFFSET_SPREAD * point[..., m + 2 :], noise

    def cost(self, points: Array) -> Array:
        weights, offsets, noise = self.unpack(points)
        hits = _probabilities(weights, offsets, self.held_out.astype(np.float32))
        sizes = _probabilities(weights, offsets, self.sample.astype(np.float32)).mean(axis=-1)
        return self._cost(points, noise[:, None], hits[:, self.codes, np.arange(len(self.codes))], sizes)

    def cost_and_gradient(self, point: Array) -> tuple[float, Array]:
        m, given = self.members, (self.codes, np.arange(len(self.codes)))
        weights, offsets, noise = self.unpack(point)
        contrast = 1 - noise * self.classes / (self.classes - 1)  # d noisy(p) / d p
        probabilities = _probabilities(weights, offsets, self.held_out)
        hits = probabilities[given]
        pulls = self.importance / self._noisy(hits, noise)
        by_logit = probabilities * (pulls * contrast * hits)
        by_logit[given] -= pulls * contrast * hits
        by_weight, by_offset = np.tensordot(self.held_out, by_logit), by_logit.sum(axis=1)
        by_noise = -pulls @ self._noisy_by_noise(hits)

        probabilities = _probabilities(weights, offsets, self.sample)
        sizes = probabilities.mean(axis=1)
        at_random, by_quota = self._gathering(sizes, noise)
        pulls = expit(by_quota - at_random) * (1 + self.uneven) - self.uneven
        pulls *= self.counts / self._noisy(sizes, noise)
        by_noise += pulls @ self._noisy_by_noise(sizes)
        by_size = pulls * contrast - (
            0 if self.class_prior is None else c.PRIOR_ROWS * self.class_prior / sizes
        )
        by_logit = probabilities * (by_size[:, None] - by_size @ probabilities) / probabilities.shape[1]
        by_weight += np.tensordot(self.sample, by_logit)
        by_offset += by_logit.sum(axis=1)

        by_log_weight, tail = by_weight * weights, point[m + 2 :]
        gradient, relative = point.copy(), softmax(self.log_priors + c.WEIGHT_SPREAD * point[:m])
        gradient[:m] += c.WEIGHT_SPREAD * (by_log_weight - by_log_weight.sum() * relative)
        gradient[m] += c.TOTAL_WEIGHT_SPREAD * (1 - 2 * np.minimum(point[m] + 1, 0)) * by_log_weight.sum()
        gradient[m + 1] += c.NOISE_SPREAD * by_noise * noise * (1 - noise / self.most_noise)
        gradient[m + 2 :] *= (c.OFFSET_FREEDOM + self.classes) / (c.OFFSET_FREEDOM + tail @ tail)
        gradient[m + 2 :] += c.OFFSET_SPREAD * by_offset
        return float(self._cost(point, noise, hits, sizes)), gradient

    def _cost(self, points: Array, noise: Array, hits: Array, sizes: Array) -> Array:
        normal, tail = (np.sum(part**2, axis=-1) for part in np.split(points, [self.members + 2], axis=-1))
        cost = normal / 2 + (c.OFFSET_FREEDOM + self.classes) / 2 * np.log1p(tail / c.OFFSET_FREEDOM)
        cost -= np.log(self._noisy(hits, noise)) @ self.importance
        cost -= np.logaddexp(*self._gathering(sizes, noise))
        if self.class_prior is not None:
            cost -= c.PRIOR_ROWS * np.log(sizes / self.class_prior) @ self.class_prior
        return cost

    def _gathering(self, sizes: Array, noise: Array) -> tuple[Array, Array]:
        """The log weights of the two ways in which the labels may have been gathered: at random, by quota."""
        fit = np.log(self._noisy(sizes, noise)) @ self.counts
        return self.uneven * (fit - self.best_fit), self.log_quota - fit

    def _noisy(self, probabilities: Array, noise: Array) -> Array:
        """The probability that a class is given as the label, from the probability that it is true."""
        return probabilities + noise * self._noisy_by_noise(probabilities)

    def _noisy_by_noise(self, probabilities: Array) -> Array:
        return (1 - self.classes * probabilities) / (self.classes - 1)
