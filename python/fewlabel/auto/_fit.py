"""The steps of a fit that depend on the labels."""

from dataclasses import dataclass

import numpy as np

from fewlabel._operators import Program
from fewlabel._utils import Array
from fewlabel.auto import _constants as c
from fewlabel.auto._audit import audit_labels
from fewlabel.auto._calibration import Calibrated, calibrate
from fewlabel.auto._estimates import Estimates, estimate
from fewlabel.auto._predictor import build_predictor, predict
from fewlabel.auto._refinement import Refinement, refine
from fewlabel.auto._task import Task
from fewlabel.auto.stacking import fit_stack, score_members


@dataclass(frozen=True)
class Fit:
    predictor: Program
    distributions: Array  # by row, as are the next two
    embedding: Array
    unreached: Array
    estimates: Estimates
    noise: float
    weights: dict[str, float]


def fit(task: Task) -> Fit:
    scores = score_members(task)
    stack = fit_stack(scores, task)
    audit = audit_labels(stack, task)
    refined = refine(stack, audit, task)
    calibrated = calibrate(stack, refined, task)
    predictor = build_predictor(stack, refined, calibrated, task)
    distributions, embedding, unreached = _label_rows(predictor, refined, calibrated, task)
    estimates = estimate(distributions, stack, audit, task)
    return Fit(predictor, distributions, embedding, unreached, estimates, audit.noise, stack.weights_by_name)


def _label_rows(predictor: Program, refined: Refinement, calibrated: Calibrated, task: Task) -> list[Array]:
    """Each row's probabilities, its embedding, and whether it is unreached."""
    nodes, known = task.features.node_of_row, task.labels_by_row.known
    distributions, embedding, unreached = (
        each[nodes] for each in (calibrated.probabilities, refined.embedding, calibrated.unreached)
    )
    if len(others := np.flatnonzero(nodes < 0)):
        outputs = "probabilities", "embedding", "trust", "proximity"
        distributions[others], embedding[others], trust, proximity = predict(
            predictor, outputs, task.features.dataset.blocks, others, np.float32, task.run
        )
        unreached[others] = trust * proximity < c.UNREACHED_TRUST[1] + 0.01
    label_of_node = np.zeros(task.nodes, np.intp)
    label_of_node[task.labeled] = np.arange(len(task.labeled))
    distributions[known] = calibrated.of_labels[label_of_node[nodes[known]]]  # for mere copies of a label
    distributions[task.label_rows] = calibrated.of_labels
    return [distributions, embedding, unreached]
