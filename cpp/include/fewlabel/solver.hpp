// Linear systems on a weighted graph.
#pragma once

#include "fewlabel/arrays.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel {

struct SolverOptions {
  double tolerance = 1e-8;  // on each column's plain and preconditioned residuals, relative to their start
  Index max_iterations = 1000;
};

template <class T>  // float or double
struct Solution {
  Matrix<T> values;
  Index iterations = 0;  // of the slowest column
  bool converged = true;
};

// Solves (diag(diagonal) - weights) X = right by Jacobi-preconditioned conjugate gradients, many columns
// to each pass over the graph. The matrix must be symmetric and positive semidefinite, with a positive
// `diagonal`; where it is singular, `right` must lie in its range. The work is done in single precision
// where the tolerance is loose and the diagonal dominates enough, whatever T is.
template <class T>
Solution<T> solve_graph_system(const SparseMatrix& weights, const Vector<const double>& diagonal,
                               const Matrix<const T>& right, const SolverOptions& options, Team& team);

}  // namespace fewlabel
