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
from fewlabel.auto._predictor import build_predictor, predict
from fewlabel.auto._readings import take_readings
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
    cautions: list[str]
    weights: dict[str, float]
    searched: Array  # the nodes among which the predictor finds a row's "neighbors"


def fit(task: Task) -> Fit:
    stack = fit_stack(score_members(task), task)
    refined = refine(stack, task)
    coverage = measure_coverage(stack, refined.embedding, task)
    readings = take_readings(stack, refined, coverage, task)
    calibrated = calibrate(readings, coverage, task)
    predictor = build_predictor(stack, refined, calibrated, task)
    of_nodes = calibrated.probabilities(task)
    distributions, embedding, unreached = _label_rows(of_nodes, predictor, refined, calibrated, task)
    estimates = estimate(
        survey(of_nodes.argmax(axis=1), stack, readings, calibrated, task),
        bool(task.labels_by_row.known.all()),
    )
    if task.features.dataset.blocks.vectors.shape[1]:
        estimates = estimates.widened(c.VECTORS_ERROR)
    cautions = find_cautions(stack, refined, coverage, calibrated, task)
    weights, searched = stack.weights_by_name, refined.search.index.points.rows
    return Fit(predictor, distributions, embedding, unreached, estimates, cautions, weights, searched)


def _label_rows(
    of_nodes: Array, predictor: Program, refined: Refinement, calibrated: Calibrated, task: Task
) -> list[Array]:
    """Each row's probabilities, its embedding, and whether it is unreached."""
    nodes, known = task.features.node_of_row, task.labels_by_row.known
    doubted = (calibrated.trust < c.UNREACHED) | task.blank
    distributions, embedding, unreached = (each[nodes] for each in (of_nodes, refined.embedding, doubted))
    if len(others := np.flatnonzero(nodes < 0)):
        outputs, blocks = ("probabilities", "embedding", "unreached"), task.features.dataset.blocks
        found = predict(predictor, outputs, blocks, others, np.float32, task.run)
        distributions[others], embedding[others], unreached[others] = found
    distributions[known] = calibrated.of_labels[task.stand_ins]
    return [distributions, embedding, unreached & ~known]
