"""A conjugate-gradient solver for linear systems on a graph."""

from dataclasses import dataclass

import numpy as np

from fewlabel._utils import Array, Run, Sparse, core, sparse_parts


@dataclass
class GraphSolver:
    """Conjugate gradients, with a record over all its solves."""

    run: Run
    tolerance: float
    max_iterations: int
    iterations: int = 0
    converged: bool = True

    def solve(self, weights: Sparse, diagonal: Array, right: Array) -> Array:
        """X such that (diag(diagonal) - weights) X = right, in the type of `right`: float32 or float64."""
        values, iterations, converged = core.solve_graph_system(
            sparse_parts(weights),
            np.ascontiguousarray(diagonal),
            np.ascontiguousarray(right),
            self.tolerance,
            self.max_iterations,
            self.run,
        )
        self.iterations += iterations
        self.converged &= converged
        return values
