"""Trains the networks that follow the members: the stacker, the calibration and the estimates."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from fewlabel.auto._calibration import calibrate, judge_labels, judge_nodes
from fewlabel.auto._coverage import measure_coverage
from fewlabel.auto._estimates import Outlook, interval_logits, judge_outlook, survey
from fewlabel.auto._networks import Networks
from fewlabel.auto._readings import Readings, take_readings
from fewlabel.auto._refinement import refine
from fewlabel.auto.stacking import fit_stack
from fewlabel.auto.stacking._evidence import SAMPLE, Evidence, gather_evidence
from fewlabel.auto.stacking._shares import fit_shift
from fewlabel.auto.stacking._weights import combine, fit_weights, member_identities
from train_networks import tensor, train
from train_tasks import Example

STACKER_STEPS, CALIBRATION_STEPS, ESTIMATE_STEPS = 8000, 22_000, 4000
TASKS_IN_A_BATCH, MOST_ITEMS, NODES, LABELS = 24, 150_000, 500, 500
# The interval's quantiles. It should hold under each habit, however rare, so there it aims lower. But not on
# ordinary tables: their classes overlap, most habits leave no trace, and every interval would have to widen.
LOW, LOW_BY_HABIT, HIGH = 0.08, 0.003, 0.94
BLUR = 0.5  # noise on the figures from which the interval is learned, lest they betray the data set
NOISY = 0.14  # tasks with more wrong labels count double in the calibration

Arrays = Sequence[np.ndarray]


def batcher(tasks: Iterable[tuple[Any, int, Arrays]]) -> Callable[[], tuple[Any, list[Tensor]]]:
    """From each task's kind, size and arrays, a function that draws tasks of one kind and like size, padded
    with 0."""
    rng, by_kind = np.random.default_rng(0), defaultdict(list)
    for kind, size, arrays in tasks:
        by_kind[kind].append((size, arrays))
    places = [(kind, at) for kind, own in by_kind.items() for at in range(len(own))]
    ordered = {kind: sorted(own, key=lambda each: each[0]) for kind, own in by_kind.items()}

    def draw() -> tuple[Any, list[Tensor]]:
        kind, at = places[rng.integers(len(places))]
        own, reach = ordered[kind], max(len(ordered[kind]) // 10, TASKS_IN_A_BATCH)
        near = np.arange(max(at - reach, 0), min(at + reach + 1, len(own)))
        count = int(np.clip(MOST_ITEMS // (kind[0] * (own[at][0] + SAMPLE)), 2, TASKS_IN_A_BATCH))
        chosen = [own[each][1] for each in rng.permutation(near)[:count]]
        return kind, [tensor(_padded(parts)) for parts in zip(*chosen, strict=True)]

    return draw


def _padded(parts: Arrays) -> np.ndarray:
    whole = np.zeros((len(parts), *np.max([part.shape for part in parts], axis=0).astype(int)), np.float32)
    for place, part in enumerate(parts):
        whole[(place, *map(slice, part.shape))] = part
    return whole


def _one_hot(codes: np.ndarray, classes: int) -> np.ndarray:
    return np.arange(classes)[:, None] == codes


def _log_loss(logits: Tensor, truth: Tensor, floor: float = 0.5) -> Tensor:
    """Of each task, over the loss that the fit expects plus `floor`, so that easy tasks are not neglected. A
    task with few rows counts for less."""
    logs, rows = torch.log_softmax(logits, -2).clip(-12), truth.sum((-2, -1)) + 2
    expected = -((logs.exp() * logs).sum(-2) * truth.sum(-2)).sum(-1).detach() / rows
    return -(logs * truth).sum((-2, -1)) / rows / (expected + floor)


def train_stacker(examples: Iterable[Example], path: Path) -> None:
    def arrays(one: Example) -> tuple[Any, int, Arrays]:
        evidence, classes = gather_evidence(one.scores, one.task), one.task.classes
        labels = len(evidence.importance)
        truths = (
            _one_hot(one.truth[:SAMPLE], classes),
            _one_hot(one.true_codes[:labels], classes) * evidence.importance,
        )
        supervised = np.array([member.supervised for member in one.scores.members])
        return (
            (classes, *(member.name for member in one.scores.members)),
            labels,
            [*evidence, *truths, supervised],
        )

    draw = batcher(map(arrays, examples))

    def loss(net: Networks) -> Tensor:
        (_, *names), (*parts, truth, true_codes, supervised) = draw()
        evidence = Evidence(*parts)
        # Members go missing at times, and so do their identities, so that any list of them can be weighed.
        kept = (torch.rand(supervised.shape) > 0.04) & (
            (supervised > 0) | (torch.rand(len(supervised), 1) > 0.04)
        )
        evidence = evidence._replace(priors=evidence.priors * (kept | ~kept.any(1, keepdim=True)))
        identities = member_identities(net, names) * (torch.rand(*kept.shape, 1) > 0.05)
        fitted = fit_weights(net, evidence, identities)
        logits = combine(
            net, fitted.weights, fitted.offsets + fit_shift(net, evidence, fitted), evidence.sample
        )
        # The labels' own logits are judged on rows that stand for them: the sample, in their classes' shares.
        alike = truth * (true_codes.sum(-1) / (truth.sum(-1) + 5))[..., None]
        plain = combine(net, fitted.weights, fitted.offsets, evidence.sample)
        return (
            (_log_loss(logits, truth) + 0.2 * _log_loss(plain, alike)).sum()
            / TASKS_IN_A_BATCH**0.5
            / len(truth) ** 0.5
        )

    train(loss, STACKER_STEPS, 0.005, 0.03, path)


def run_later_steps(one: Example) -> Example:
    stack = fit_stack(one.scores, one.task)
    refined = refine(stack, one.task)
    return replace(one, later=(stack, refined, measure_coverage(stack, refined.metric, one.task)))


def train_calibration(examples: Iterable[Example], path: Path) -> None:
    def arrays(one: Example) -> tuple[Any, int, Arrays]:
        task, of_rows, nodes, opinions, held_out, labels, testable, one_hot, paired, totals = take_readings(
            *one.later, one.task
        )
        rows, truth, classes = one.task.hidden[:NODES], one.truth[:NODES], one.task.classes
        of_labels = [each[..., :LABELS].copy() for each in (held_out, labels.T, testable, one_hot, paired)]
        of_labels[1] = of_labels[1].T
        truths = _one_hot(truth, classes), truth < 0, _one_hot(one.true_codes[:LABELS], classes)
        return (
            (classes,),
            len(testable),
            [task, of_rows, nodes[rows], opinions[:, :, rows], *of_labels, totals, *truths],
        )

    noisy = ((arrays(one), np.mean(one.true_codes != one.task.codes) > NOISY) for one in examples)
    draw = batcher(task for task, twice in noisy for _ in range(1 + twice))

    def loss(net: Networks) -> Tensor:
        *parts, truth, novel, true_codes = draw()[1]
        readings, real = Readings(*parts), truth.sum(-2) + novel
        logits, novelty, _ = judge_nodes(net, readings)
        strange = binary_cross_entropy_with_logits(novelty, novel, real, reduction="none").sum(-1)
        confidence, best = torch.softmax(logits, -2).max(-2)
        excess = (confidence * logsigmoid(-novelty).exp() - truth.gather(-2, best[:, None])[:, 0]) * real
        of_rows = (strange + 0.5 * (excess**2).sum(-1)) / (real.sum(-1) + 2)
        audit = _log_loss(torch.log(judge_labels(net, readings) + 1e-6), true_codes, 0.04) / 3.5
        return (_log_loss(logits, truth) + of_rows + audit).sum() / TASKS_IN_A_BATCH**0.5 / len(truth) ** 0.5

    train(loss, CALIBRATION_STEPS, 0.005, 0.03, path)


def outlook_and_outcome(one: Example) -> tuple[Outlook, list[float]]:
    """The latter is the accuracy, the gain, whether the labels are random, and whether X is a frame."""
    (stack, refined, coverage), task = one.later, one.task
    readings = take_readings(stack, refined, coverage, task)
    calibrated = calibrate(readings, coverage, task)
    chosen = calibrated.probabilities(task).argmax(axis=1)
    ours, alone = (
        np.mean(each[task.hidden] == one.truth) for each in (chosen, stack.baseline.argmax(axis=1))
    )
    outcome = [ours, ours - alone, one.habit == "at_random", task.features.dataset.schema is not None]
    return survey(chosen, stack, readings, calibrated, task), outcome


def train_estimates(examples: Iterable[Example], path: Path) -> None:
    outlooks, outcomes = zip(
        *(outlook_and_outcome(one) for one in examples if len(one.truth) >= 30), strict=True
    )
    columns = [
        tensor(np.array(each, np.float32))
        for each in (*zip(*outlooks, strict=True), *zip(*outcomes, strict=True))
    ]

    def pinball(excess: Tensor, level: Tensor | float) -> Tensor:
        return torch.maximum(level * excess, (level - 1) * excess)

    def loss(net: Networks) -> Tensor:
        chosen = torch.randint(len(outlooks), (1024,))
        *parts, accuracy, gain, random, frame = (each[chosen] for each in columns)
        outlook = Outlook(*parts)
        noisy = outlook._replace(figures=outlook.figures + BLUR * torch.randn(outlook.figures.shape))
        new_rows, below, above, gained = judge_outlook(net, noisy)
        low, high = map(
            torch.sigmoid,
            interval_logits(net, outlook.accuracy.clip(0.01, 0.998), below, above, outlook.rows),
        )
        level = torch.where(random + frame > 0, LOW, LOW_BY_HABIT)
        interval = pinball(accuracy - low, level) * LOW / level + pinball(accuracy - high, HIGH)
        return (
            10 * (interval + (gained - gain) ** 2 + random * (torch.sigmoid(new_rows) - accuracy) ** 2).mean()
        )

    train(loss, ESTIMATE_STEPS, 0.005, 0.1, path)
