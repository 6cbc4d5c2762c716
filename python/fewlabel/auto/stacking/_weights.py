"""The members' weights, the classes' offsets and the rate of wrong labels, from held-out scores.

Among the labelled rows P(class | row) = softmax(sum_m w_m F_m + b), and a given label is wrong with
probability e, in which case it is any other class. Networks give the prior of (log w, b, e), and the labels
move it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from fewlabel.auto._networks import Networks, Tensor
from fewlabel.auto.stacking._evidence import Evidence

_STEPS, _WIDTH = 4, 32


class Weights(NamedTuple):
    weights: Tensor
    offsets: Tensor
    noise: Tensor  # with an axis of its own
    held_out: Tensor  # the labels' logits, classes by labels
    state: Tensor  # the networks' summary of the members


def fit_weights(net: Networks, evidence: Evidence, identities: Tensor) -> Weights:
    """A few steps of Fisher scoring. Each is bounded, and so is the result."""
    xp, (task, members, priors, means, held_out, one_hot, importance, *_) = net.xp, evidence
    classes, present = one_hot.shape[-2], 1.0 * (priors > 0)
    states = net.activate(net("member", _WIDTH, _WIDTH, members, task[..., None, :]) + identities)
    state = (states * present[..., None]).sum(axis=-2) / present.sum(axis=-1, keepdims=True)
    own = net("member prior", _WIDTH, 4, states, state[..., None, :])
    overall = 3 * xp.tanh(net("task prior", _WIDTH, 6, state, task) / 3)
    total, shared, firmness, noise_mean, noise_firmness, leaning = (overall[..., at, None] for at in range(6))

    relative = net.softmax(xp.log(priors + 1e-30) + 8 * xp.tanh(own[..., 0] / 4))
    centre = xp.log(relative + 1e-30) + total + 0.45 * xp.log(1.0 * classes + 0 * total)
    identity, spreads = xp.eye(priors.shape[-1]), xp.exp(2 * xp.tanh(own[..., 1]) - 1)
    covariance = identity * spreads[..., None] + 0.1 * xp.exp(shared)[..., None]
    # Held-out scores may yet lean towards their own label, or away from it.
    held_out = held_out - own[..., 2, None, None] * (one_hot - 1 / classes)[..., None, :, :] / 2
    counts, tested = one_hot.sum(axis=-1), importance.sum(axis=-1, keepdims=True)
    leaning, firmness = (0.5 + leaning) * xp.log(counts + 1), xp.exp(firmness)
    most_noise = 0.5 - 0.3 / classes  # or labels that mean nothing would pass for noisy ones
    usual_noise, noise_firmness = most_noise / (1 + xp.exp(1.5 - noise_mean)), 10 * xp.exp(noise_firmness)

    def unpack(logs: Tensor, moves: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        weights = xp.exp(logs)
        offsets = ((weights * (0.5 + own[..., 3]))[..., None] * means).sum(axis=-2) + leaning + moves
        return weights, offsets, combine(net, weights, offsets, held_out)

    logs, moves, noise = centre, 0 * counts, usual_noise
    for _ in range(_STEPS):
        weights, _, logits = unpack(logs, moves)
        probabilities = net.softmax(logits, -2)
        hits = (probabilities * one_hot).sum(axis=-2)
        right = importance * (1 - noise) * hits / ((1 - noise) * hits + noise * (1 - hits) / (classes - 1))
        errors, curvature = (right[..., None, :] * each for each in (one_hot - probabilities, probabilities))
        centred = held_out - (held_out * probabilities[..., None, :, :]).sum(axis=-2, keepdims=True)
        slopes = weights[..., None] * centred.reshape(*weights.shape, -1)
        fisher = (slopes * curvature.reshape(*weights.shape[:-1], 1, -1)) @ slopes.mT
        pull = slopes @ errors.reshape(*weights.shape[:-1], -1, 1) + fisher @ (logs - centre)[..., None]
        goal = centre + (covariance @ xp.linalg.solve(identity + fisher @ covariance, pull))[..., 0]
        logs = logs + xp.tanh(goal - logs)
        curvature = 2 * (curvature * (1 - probabilities)).sum(axis=-1) + firmness
        moves = moves + xp.tanh((errors.sum(axis=-1) - firmness * moves) / curvature)
        wrong = tested - right.sum(axis=-1, keepdims=True)
        noise = xp.clip((wrong + noise_firmness * usual_noise) / (tested + noise_firmness), 1e-4, most_noise)
    weights, offsets, logits = unpack(logs, moves)
    return Weights(weights, offsets, noise, logits, state)


def combine(net: Networks, weights: Tensor, offsets: Tensor, scores: Tensor) -> Tensor:
    """Logits as classes by rows, from scores as members by classes by rows."""
    flat = weights[..., None, :] @ scores.reshape(*weights.shape, scores.shape[-2] * scores.shape[-1])
    return flat.reshape(*offsets.shape, scores.shape[-1]) + offsets[..., None]


def member_identities(net: Networks, names: Sequence[str]) -> Tensor:
    """What training has learned of each member beyond its figures. A new one does without."""
    return net.xp.stack([net.weight(f"member {name}", _WIDTH) for name in names])
