"""The fit, from blocks and labels to every row's probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewlabel._stats import match_shares
from fewlabel._utils import Array, Run
from fewlabel.auto._confidence import (
    after_second_look,
    given_agreement,
    interval,
    probabilities,
    rare_class_reach,
    sharpness_for,
)
from fewlabel.auto._copies import count_votes
from fewlabel.auto._diffusion import Graph
from fewlabel.auto._mistakes import judge
from fewlabel.auto._nodes import Nodes
from fewlabel.auto._panel import BY_COLUMN, SHARES, SUPERVISED, Scores, score_nodes
from fewlabel.auto._pool import Posterior, fit_pool
from fewlabel.auto._predictor import Predictor
from fewlabel.auto._refine import Opinion, refine, stranded, trust
from fewlabel.auto._sizes import respect_clusters
from fewlabel.columns import Blocks
from fewlabel.labels import Labels

_MOST_LABELS, _SAMPLE = 2000, 1000  # that the pool is fitted on
_SHARE_SAMPLE = 20_000


@dataclass(frozen=True)
class Outcome:
    predictor: Predictor
    distributions: Array
    embedding: Array
    unreached: Array
    accuracy: float
    interval: tuple[float, float]
    gain: float
    noise: float
    weights: dict[str, float]


def fit_all(
    blocks: Blocks,
    labels: Labels,
    nodes: Nodes,
    given: Graph | None,
    prior: Array | None,
    seed: int,
    run: Run,
) -> Outcome:
    scores = score_nodes(blocks, nodes, given, seed, run)
    posterior = _pool(scores, nodes, slice(None), prior, seed)
    expected, accuracies = _foresee(posterior, _sample(scores, nodes))
    if prior is None and (moved := respect_clusters(posterior, expected, scores, nodes.codes)):
        expected, hopes = _foresee(moved, _sample(scores, nodes))
        posterior, accuracies = moved, np.r_[accuracies, hopes]  # clusters need not be classes
    weights = _shares_by_member(posterior)
    before, after, noise = judge(posterior, scores.held_out, nodes.codes)
    locality = 1 - sum(weights[name] for name in BY_COLUMN)
    opinion = Opinion(posterior.logits(scores.everywhere), before, after, locality)
    refined = refine(scores.components, opinion, nodes, given, seed, run)
    beliefs, votes = count_votes(nodes, before, refined.beliefs, noise)

    # The second look has no held-out labels of its own, so its confidence is set from the first.
    logits, sample = refined.logits, (nodes.hidden if len(nodes.hidden) else nodes.labeled)[:_SHARE_SAMPLE]
    if prior is not None:
        logits = logits + match_shares(logits[sample], np.ones(len(sample)), prior)
    judged = logits[sample[: 4 * _SAMPLE]] if len(nodes.hidden) else posterior.logits(scores.held_out)
    sharpness = sharpness_for(judged, _hope(accuracies.mean(), posterior, scores, nodes))
    logits = sharpness * logits
    reach = rare_class_reach(logits[sample], expected) if prior is None else np.zeros(nodes.classes)
    logits[nodes.labeled] = np.log(votes + 1e-6) - reach
    unreached = stranded([*scores.graphs, refined.graph], nodes)
    trusted = trust(scores.components, unreached, nodes)

    predictor = Predictor.keeping(
        scores, sharpness * posterior.weights.mean(axis=0), refined, logits, trusted, reach
    )
    by_node = probabilities(logits, reach, trusted), refined.embedding, unreached
    distributions, embedding, unreached = (values[nodes.of_row] for values in by_node)
    if len(others := np.flatnonzero(nodes.of_row < 0)):
        distributions[others], embedding[others], unreached[others] = predictor.predict(
            blocks, others, np.float32, run
        )
    label_of_node = np.zeros(len(nodes.rows), np.intp)
    label_of_node[nodes.labeled] = np.arange(len(beliefs))
    distributions[labels.known] = beliefs[label_of_node[nodes.of_row[labels.known]]]  # for copies of a label
    distributions[nodes.label_rows] = beliefs

    hidden = int(np.count_nonzero(~labels.known))
    accuracy = float(distributions.max(axis=1)[~labels.known].mean() if hidden else accuracies.mean())
    # The gain: how much likelier the best guesses are than those of the supervised members' own pool.
    alone = _pool(scores, nodes, slice(SUPERVISED), prior, seed)
    if len(nodes.hidden):
        shares, tested = by_node[0][sample], scores.everywhere[:SUPERVISED][:, :, sample]
    else:
        shares, tested = before, scores.held_out[:SUPERVISED]
    gains = shares.max(axis=1) - shares[np.arange(len(shares)), alone.logits(tested).argmax(axis=1)]
    return Outcome(
        predictor,
        distributions,
        embedding,
        unreached,
        accuracy,
        interval(accuracy, accuracies, hidden or len(beliefs)),
        float(gains.mean()),
        noise,
        weights,
    )


def _sample(scores: Scores, nodes: Nodes) -> Array:
    """The scores of some unlabelled rows, or failing those of held-out labels."""
    if len(nodes.hidden):
        return scores.everywhere[:, :, nodes.hidden[:_SAMPLE]]
    return scores.held_out[:, :, :_MOST_LABELS]


def _pool(scores: Scores, nodes: Nodes, members: slice, prior: Array | None, seed: int) -> Posterior:
    held_out, codes = scores.held_out[members, :, :_MOST_LABELS], nodes.codes[:_MOST_LABELS]
    sample, shares = _sample(scores, nodes)[members], scores.prior_shares()[members]
    return fit_pool(held_out, codes, sample, shares, prior, np.random.default_rng(seed))


def _foresee(posterior: Posterior, sample: Array) -> tuple[Array, Array]:
    """The classes' expected shares, and the accuracy of the best guesses under each draw."""
    draws = posterior.probabilities(sample)
    mean = draws.mean(axis=0)
    return mean.mean(axis=1), draws[:, mean.argmax(axis=0), np.arange(sample.shape[2])].mean(axis=1)


def _hope(accuracy: float, posterior: Posterior, scores: Scores, nodes: Nodes) -> float:
    """The accuracy to expect of the final labels, from the pool's own."""
    agreement = scores.agreement(_sample(scores, nodes), posterior.weights.mean(axis=0))
    accuracy = after_second_look(accuracy, float(posterior.noise.mean()), nodes.classes)
    return given_agreement(accuracy, agreement, len(nodes.codes), scores.components.shape[1])


def _shares_by_member(posterior: Posterior) -> dict[str, float]:
    shares: dict[str, float] = {}
    for name, share in zip(SHARES, softmax(np.log(posterior.weights.mean(axis=0))), strict=False):
        member = name.partition(":")[0]
        shares[member] = shares.get(member, 0) + float(share)
    return shares
