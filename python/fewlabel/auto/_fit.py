"""The steps of a fit that depend on the labels."""

from dataclasses import dataclass

import numpy as np

from fewlabel._operators import Program
from fewlabel._utils import Array
from fewlabel.auto import _constants as c
from fewlabel.auto._calibration import Calibrated, calibrate
from fewlabel.auto._cautions import find_cautions
from fewlabel.auto._coverage import measure_coverage
from fewlabel.auto._estimates import Estimates, estimate, survey
from fewlabel.auto._placement import Placement
from fewlabel.auto._predictor import build_predictor, predict_in_parts
from fewlabel.auto._readings import take_readings
from fewlabel.auto._refinement import refine
from fewlabel.auto._task import Task
from fewlabel.auto.features import compact
from fewlabel.auto.stacking import fit_stack, score_members


@dataclass(frozen=True)
class Fit:
    predictor: Program
    distributions: Array  # by row, as is the next
    unreached: Array
    placement: Placement
    estimates: Estimates
    cautions: list[str]
    weights: dict[str, float]


def fit(task: Task) -> Fit:
    stack = fit_stack(score_members(task), task)
    refined = refine(stack, task)
    coverage = measure_coverage(stack, refined.metric, task)
    readings = take_readings(stack, refined, coverage, task)
    calibrated = calibrate(readings, coverage, task)
    predictor = build_predictor(stack, calibrated, task)
    of_nodes = calibrated.probabilities(task)
    distributions, unreached, others = _label_rows(of_nodes, predictor, calibrated, task)
    cautions = find_cautions(stack, refined.metric, coverage, calibrated, task)
    estimates = estimate(
        survey(of_nodes.argmax(axis=1), stack, readings, calibrated, task),
        bool(task.labels_by_row.known.all()),
        bool(cautions) and not stack.unskilled,
    )
    if task.features.dataset.blocks.vectors.shape[1]:
        estimates = estimates.widened(c.VECTORS_ERROR)
    placement = Placement.of(task.features, others, refined.metric)
    return Fit(predictor, distributions, unreached, placement, estimates, cautions, stack.weights_by_name)


def _label_rows(of_nodes: Array, predictor: Program, calibrated: Calibrated, task: Task) -> list[Array]:
    """Each row's probabilities; whether it is unreached; and the fine view of the rows outside the graphs."""
    features, known = task.features, task.labels_by_row.known
    (others, places), view = features.others, compact(features.views["fine"][:1])
    size, fine = places.max() + 1, np.empty((len(others), view.shape[1]), view.dtype)
    distributions, unreached = np.empty((size, task.classes)), np.empty(size, bool)
    outputs, blocks = ("probabilities", "unreached", "fine"), features.dataset.blocks
    for part, found in predict_in_parts(predictor, outputs, blocks, others, np.float32, task.run):
        at = places[others[part]]
        distributions[at], unreached[at], fine[part] = found
    at = places[features.rows]
    distributions[at], unreached[at] = of_nodes, (calibrated.trust < c.UNREACHED) | task.blank
    distributions = distributions[places]
    distributions[known] = calibrated.of_labels[task.stand_ins]
    return [distributions, unreached[places] & ~known, fine]
