"""How the classes' shares among the unlabelled rows differ from those among the labels."""

from fewlabel.auto._networks import Networks, Tensor
from fewlabel.auto.stacking._evidence import Evidence
from fewlabel.auto.stacking._weights import Weights, combine

_ROUNDS, _EM_STEPS, _WIDTH = 3, 20, 24


def fit_shift(net: Networks, evidence: Evidence, fitted: Weights) -> Tensor:
    """What to add to each class's logit on the unlabelled rows.

    The labels may be a random sample, whose counts then hold for the other rows; or a quota, and the classes
    even; or anything, and then only the rows themselves can tell, by EM (Saerens et al. 2002) or by their
    mean. In each round a network weighs the steps that those call for, by how unlike the held-out labels the
    rows are.
    """
    xp, one_hot, presence = net.xp, evidence.one_hot, evidence.presence[..., None, :]
    classes, counts, rows = one_hot.shape[-2], one_hot.sum(axis=-1), presence.sum(axis=-1)
    labels, real = counts.sum(axis=-1, keepdims=True), one_hot.sum(axis=-2, keepdims=True)
    logits = combine(net, fitted.weights, fitted.offsets, evidence.sample)
    counted = (counts + 0.5) / (labels + classes / 2)

    held_out, plain = net.softmax(fitted.held_out, -2) * real, net.softmax(logits, -2) * presence
    source = (held_out.sum(axis=-1) + counted) / (labels + 1)
    target = (plain.sum(axis=-1) + source) / (rows + 1)
    squares = ((held_out**2).sum(axis=-1) + (plain**2).sum(axis=-1)) / (labels + rows)
    variance = xp.clip(squares - ((labels * source + rows * target) / (labels + rows)) ** 2, 1e-5, None)
    surprise = (target - source) / xp.sqrt(variance * (1 / labels + 1 / (rows + 1e-3)))
    free, firm = (_em(net, plain, source, rows, strength) for strength in (1 + 0 * rows, 5 + rows / 5))
    matched = _match_means(net, held_out, one_hot, target, variance * (2 / labels + 1 / (rows + 1)))
    gain = xp.log(xp.exp(free)[..., None, :] @ plain + 1 - presence).sum(axis=-1) / (rows + 5)
    confidence = (xp.amax(plain, -2).sum(axis=-1, keepdims=True) + 1) / (rows + 2)
    overall = [
        xp.log(rows + 1) - 6,
        xp.log((surprise**2).mean(axis=-1, keepdims=True) + 0.3),
        xp.log(xp.clip(gain, 0, None) + 0.003) / 2 + 2,
        10 * fitted.noise - 1,
        4 * confidence - 3,
        4 * xp.amax(held_out, -2).sum(axis=-1, keepdims=True) / labels - 3,
    ]
    task = net.hidden("shift task", _WIDTH, evidence.task, xp.concatenate(overall, axis=-1), fitted.state)

    shift = 0 * source
    for at in range(_ROUNDS):
        total = (net.softmax(logits + shift[..., None], -2) * presence).sum(axis=-1)
        shares = xp.log((total + source) / (rows + 1))
        goals = xp.log(counted), 0 * counted, xp.log(source), matched
        steps = net.stack(free - shift, firm - shift, *(goal - shares for goal in goals))
        steps = xp.clip(steps - steps.mean(axis=-2, keepdims=True), -5, 5)
        figures = net.stack(
            xp.asinh(surprise), xp.log(counted * classes), xp.log(xp.clip(counts, 1, 300)) - 2, shift
        )
        states = net.hidden(f"shift class {at}", _WIDTH, steps, figures, task[..., None, :])
        gates = net(f"shift gates {at}", _WIDTH, 6, states, states.mean(axis=-2, keepdims=True))
        shift = shift + (1.5 * xp.tanh(gates) * steps).sum(axis=-1)
    return shift


def _match_means(net: Networks, held_out: Tensor, one_hot: Tensor, target: Tensor, errors: Tensor) -> Tensor:
    """log(the shares at which the classes' mean probabilities mix to the rows' `target`), after Lipton et al.
    (2018). Unlike EM, it holds however ill calibrated they are. The prior is wide, around even shares."""
    xp, classes, counts = net.xp, one_hot.shape[-2], one_hot.sum(axis=-1, keepdims=True)
    means, target, errors = map(net.constant, (one_hot @ held_out.mT / counts, target, errors))
    centre = means.mean(axis=-2, keepdims=True)
    gaps, excess = means - centre, target[..., None] - centre.mT
    precisions = xp.eye(classes) * (errors * 2 * classes)[..., None]
    moves = (gaps @ xp.linalg.solve(gaps.mT @ gaps + precisions, excess))[..., 0]
    shares = xp.clip(1 / classes + moves, 0.03 / classes, None)
    return xp.log(shares / shares.sum(axis=-1, keepdims=True))


def _em(net: Networks, probabilities: Tensor, source: Tensor, rows: Tensor, strength: Tensor) -> Tensor:
    """log(the rows' likeliest shares / `source`), under a prior that counts `source` as `strength` rows."""
    probabilities, source = net.constant(probabilities), net.constant(source)
    ratios = 1 + 0 * source
    for _ in range(_EM_STEPS):
        totals = ratios * (probabilities @ (1 / (ratios[..., None, :] @ probabilities + 1e-20)).mT)[..., 0]
        ratios = (totals / source + strength) / (rows + strength)
    return net.xp.log(ratios)
