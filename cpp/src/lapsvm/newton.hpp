// What both solvers share: the search over penalties, and Newton's method on the squared hinge.
#pragma once

#include <functional>
#include <memory>

#include "fewlabel/lapsvm.hpp"
#include "lapsvm/least_squares.hpp"

namespace fewlabel::lapsvm {

// The problem on the labels for one graph weight r.
struct Reduction {
  std::unique_ptr<LeastSquares> problem;
  // Sets the fit's coefficients and scores from its biases and the problem's weights.
  std::function<void(const Eigen::MatrixXd& weights, LapSvmFit& fit)> expand;
};

void validate(const LapSvmProblem& problem);

// Takes the penalties with the least leave-one-out loss, the first of equals, and solves for them. With
// many labels it tries each graph weight at the best ridge so far, and other ridges only while they improve.
LapSvmFit search_and_solve(const LapSvmProblem& problem, const std::function<Reduction(double)>& reduce,
                           Team& team);

inline Matrix<double> row_major(const ConstBlock& values) {
  Matrix<double> result(values.rows(), values.cols());
  columns_of(result) = values.transpose();
  return result;
}

// Row `node` of the Laplacian D - W, applied to whatever `value` gives for a node.
template <class Value>
double laplacian_at(const SparseMatrix& weights, Index node, const Value& value) {
  const double own = value(node);
  double sum = 0;
  for (Index at = weights.starts[node]; at < weights.starts[node + 1]; ++at)
    sum += weights.values[at] * (own - value(weights.columns[at]));
  return sum;
}

}  // namespace fewlabel::lapsvm
