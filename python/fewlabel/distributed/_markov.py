"""`MarkovLapSVM`: the workers score the candidates, and only the chosen rows come to this process."""

from functools import partial
from typing import Any

from fewlabel._operators import Program
from fewlabel._stats import without_repeats
from fewlabel._utils import Array, Features, Run, Table, check_shape, draw_seed, spread_sample
from fewlabel.distributed._labels import on_all_rows, read_labeled
from fewlabel.distributed._partitions import Partitions
from fewlabel.distributed._points import RemotePoints
from fewlabel.graph import Space, as_points
from fewlabel.lapsvm import MarkovLapSVM, Training, check_settings, fit_subsample


class RemoteTraining(Training):
    def scores(self, scorer: Program, points: Array) -> Array:
        return self.points.matrix.take(self.points.rows[points], partial(_score, scorer=scorer))


def fit_markov(model: MarkovLapSVM, X: Partitions, first_row: Table, run: Run, y: Any) -> None:
    settings = check_settings(model)
    check_shape((len(X),))
    labeled, labels = read_labeled(y, model.unlabeled, len(X))
    space = Space.of(spread_sample(X), model.metric)
    points = RemotePoints.of(X, space)
    labels = without_repeats(on_all_rows(labels, labeled, len(X)), points.of_row)
    training = RemoteTraining(space, points, labels, draw_seed(model.random_state), run)
    fit_subsample(model, first_row, X, training, settings, score_all=False)


def _score(X: Features, scorer: Program) -> Array:
    return scorer(X=as_points(X), run=Run(1))
