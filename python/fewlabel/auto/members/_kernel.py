"""Ridge regression with a Gaussian kernel, which suits smooth boundaries."""

from dataclasses import dataclass

import numpy as np

from fewlabel._operators import Affine, GaussianKernel, Program, squared_distances
from fewlabel.auto.members._base import Member, Output, Problem
from fewlabel.auto.members._ridge import MOST_LABELS, ridge

_CENTRING_ROWS = 128


@dataclass(frozen=True, kw_only=True)
class Kernel(Member):
    """The kernel is as wide as the median distance, and centred on a sample of all rows."""

    penalty: float
    supervised: bool = True

    def fit(self, problem: Problem) -> Output:
        (labeled,), codes = problem.labels(self.view, MOST_LABELS)
        others, count = problem.sample(self.view)[0][-_CENTRING_ROWS:], len(codes)
        gamma = 1 / (float(np.median(squared_distances(others, others))) + 1e-6)
        kernel = GaussianKernel(np.vstack([labeled, others]), gamma)
        gram = kernel(kernel.centres)
        means = gram[count:].mean(axis=0)
        offsets = means[:count] - means[count:].mean()
        centred = gram[:count, :count] - means[:count, None] - offsets
        dual, held_out = ridge(centred, codes, problem.classes, self.penalty)
        weights = np.vstack([dual, np.tile(dual.sum(axis=0) / -len(others), (len(others), 1))])
        program = Program().then("kernel", kernel, *self.view).then("scores", Affine((weights,)))
        return Output(program, held_out + offsets @ dual)
