"""`MarkovLapSVM`: the workers score the candidates, and only the chosen rows come to this process."""

from functools import partial
from typing import Any

import numpy as np

from fewlabel._stats import without_repeats
from fewlabel._utils import Array, Features, Run, Table, check_shape, draw_seed
from fewlabel.distributed._labels import on_all_rows, read_labeled
from fewlabel.distributed._partitions import Partitions
from fewlabel.distributed._points import RemotePoints, spread_sample
from fewlabel.graph import Space, as_points
from fewlabel.lapsvm import MarkovLapSVM, Scorer, Training


class RemoteTraining(Training):
    def scores(self, scorer: Scorer, points: Array) -> Array:
        return self.points.matrix.take(self.points.rows[points], partial(_score, scorer=scorer))


def fit_markov(model: MarkovLapSVM, X: Partitions, first_row: Table, run: Run, y: Any) -> None:
    settings = model._settings()
    check_shape((len(X),))
    labeled, labels = read_labeled(y, model.unlabeled, len(X))
    space = Space.of(spread_sample(X), model.metric)
    points = RemotePoints.of(X, space)
    labels = without_repeats(on_all_rows(labels, labeled, len(X)), points.of_row)
    training = RemoteTraining(space, points, labels, draw_seed(model.random_state), run)
    choice = model._choose(training, settings)
    calibration = choice.calibrate(partial(training.scores, choice.fit.scorer), len(points))
    model._record_choice(first_row, labels, choice, calibration, np.empty((0, len(labels.classes))))
    del model.label_distributions_, model.transduction_


def _score(X: Features, scorer: Scorer) -> Array:
    return scorer.at(as_points(X), Run(1))
