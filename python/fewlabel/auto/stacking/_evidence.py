"""What the stacker's networks are told of a task and of each member. No figure names a member or a data
set."""

from typing import NamedTuple

import numpy as np

from fewlabel._utils import Array
from fewlabel.auto import _constants as c
from fewlabel.auto._networks import Tensor
from fewlabel.auto._task import Task
from fewlabel.auto.stacking._scores import Scores

MOST_LABELS, SAMPLE = 2000, 1000


class Evidence(NamedTuple):
    """Training puts an axis of tasks before each, and pads the labels and rows with weights of 0."""

    task: Tensor  # figures
    members: Tensor  # by figures
    priors: Tensor  # 0 leaves a member out
    means: Tensor  # members by classes: what was taken off the scores
    held_out: Tensor  # members by classes by labels
    one_hot: Tensor  # classes by labels
    importance: Tensor  # of each label
    sample: Tensor  # members by classes by some unlabelled rows
    presence: Tensor  # 1 for each of those


def gather_evidence(scores: Scores, task: Task) -> Evidence:
    codes, counts = task.codes[:MOST_LABELS], task.counts
    held_out, one_hot = scores.held_out[:, :, :MOST_LABELS], np.arange(task.classes)[:, None] == codes
    means = scores.scales[:, None] * (scores.means - scores.means.mean(axis=1, keepdims=True))[:, :, 0]
    # A class's first label is there because the user saw to it, and has no other to be predicted from.
    importance = 1 - 1 / counts[codes]
    members = _member_figures(scores, task, means, held_out, importance)
    priors = np.array([member.prior for member in scores.members]) * np.where(scores.scales > 0, 1, 1e-6)
    sample = scores.everywhere[:, :, task.hidden[:SAMPLE]]
    figures = np.r_[task_figures(task), np.arcsinh(skill_z_scores(scores, task)) - 2]
    parts = figures, members, priors, means, held_out, one_hot, importance, sample
    return Evidence(*(np.asarray(part, np.float32) for part in (*parts, np.ones(sample.shape[2]))))


def skill_z_scores(scores: Scores, task: Task) -> Array:
    """How far beyond chance held-out labels are predicted: by the members in equal parts, and by the best."""
    honest = [member.holds_out_fully for member in scores.members]
    held_out, codes = scores.held_out[honest][:, :, task.testable], task.codes[task.testable]
    held_out = held_out - held_out.sum(axis=2, keepdims=True) / max(len(codes), 1)
    own = held_out[:, codes, np.arange(len(codes))]
    own = np.vstack([own.mean(axis=0), own])
    # Two labels each vouch for the other, which doubles the variance under chance.
    z_scores = own.sum(axis=1) / np.sqrt(2 * np.sum(own**2, axis=1) + 1e-12)
    return np.array([z_scores[0], z_scores.max()])


def task_figures(task: Task) -> Array:
    """Each is held within the range that training has seen."""
    labels, classes, features = len(task.codes), task.classes, task.features
    shares, (columns,) = task.counts / labels, task.view(["columns"], np.arange(min(task.nodes, 300)))
    levels = 1 + np.count_nonzero(np.diff(np.sort(columns, axis=0), axis=0), axis=0)
    levels = np.log(np.clip(levels, 2, 100)) / 2
    components = features.views["components"][: c.LANDMARKS].var(axis=0) + 1e-12
    words = features.views["topics"].shape[1] > 0
    return np.array(
        [
            np.log(np.clip(labels, 2, 1000) / 80),
            np.log(min(classes, 40) / 3),
            np.log(min(labels / classes, 300) / 15),
            np.log(np.clip(task.nodes / labels, 1, 300) / 15),
            np.mean(task.testable),
            3 * (1 + shares @ np.log(shares) / np.log(classes)) - 2.5,
            # Counts more even than chance would make them betray a quota.
            np.log(np.clip(labels * classes * shares.var() * classes / (classes - 1), 0.02, 300)) / 2,
            task.near_copies / (task.near_copies + labels),
            np.log(np.clip(len(np.unique(task.sources)), 2, 300) / 20) * (len(task.sources) > 0),
            3 * levels.std(),  # columns that are all alike, as pixels are, suit distances
            levels.mean() - 1.5,
            np.log(components.sum() ** 2 / np.sum(components**2) / 8),
            min(components.sum() / (columns.var(axis=0).sum() + 1e-12), 1) * (not words),
            words,
        ]
    )


def _member_figures(scores: Scores, task: Task, means: Array, held_out: Array, importance: Array) -> Array:
    members, codes, tested = scores.members, task.codes[: len(importance)], importance.sum() + 1e-6
    graph = task.features.landmarks["fine"]
    nodes = scores.everywhere[:, :, : graph.first_rows.max() + 1]
    flat = nodes.reshape(len(members), -1)
    correlations = flat @ flat.T / flat.shape[1]
    supervised = np.array([member.supervised for member in members])
    best, uncentred = nodes.argmax(axis=1), (nodes + means[:, :, None]).argmax(axis=1)
    cuts = np.log(graph.cuts(np.vstack([best, uncentred]), task.classes).reshape(2, -1) + 0.01)
    sizes = np.array([np.bincount(each, minlength=task.classes) for each in uncentred]) / nodes.shape[2]

    own = held_out[:, codes, np.arange(len(codes))]
    skill = own @ importance / (tested + 2) / np.sqrt(task.classes - 1)
    hits = np.array(
        [(each.argmax(axis=1) == codes) @ importance for each in (held_out, held_out + means[:, :, None])]
    )
    hits = (hits + 1) / (tested + 2)
    return np.column_stack(
        [
            supervised,
            [member.uses_distances for member in members],
            np.log(np.clip(scores.scales, 0.1, 30)),
            np.log(means.std(axis=1) + 0.1).clip(max=2),
            np.log(np.mean(flat**2 * flat**2, axis=1) / task.classes + 0.1),
            np.log(np.mean(held_out**2, axis=(1, 2)) + 0.1).clip(max=2),
            3 * correlations[:, supervised].mean(axis=1) - 2,
            3 * correlations[:, ~supervised].mean(axis=1) - 2,
            3 * np.mean(best == nodes.mean(axis=0).argmax(axis=0), axis=1) - 2,
            *(cuts + 2) / 2,
            *(cuts - cuts.mean()),
            2 * np.abs(sizes - task.counts / len(task.codes)).sum(axis=1),
            2 * skill.clip(-1, 2),
            np.arcsinh((skill - skill.mean()) * np.sqrt(tested)),
            *(3 * hits - 2),
            *np.arcsinh((hits - hits.mean()) * np.sqrt(tested)),
        ]
    )
