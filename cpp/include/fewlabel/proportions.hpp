// Linear models learned from the class counts of groups of rows. Weights have one row a class.
// Each function validates the shapes and ids it is given.
#pragma once

#include <cstdint>
#include <functional>

#include "fewlabel/arrays.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel::proportions {

// Feature vectors in panels of 16, as in linalg/panels.hpp, with biases of zero.
using Design = Matrix<const float>;

// Rows of a design, in groups: group g holds the rows starts[g] .. starts[g + 1] - 1, and is not empty.
// The first `mixed` groups are bags. In the others, every row has the target counts / size.
struct Bags {
  Vector<const Index> starts;
  Matrix<const double> counts;     // groups x classes
  Matrix<const double> variances;  // of the counts; 0 where they are exact
  Index mixed = 0;

  Index groups() const { return counts.rows(); }
  Index classes() const { return counts.cols(); }
  Index rows() const { return starts[groups()]; }
  Index size(Index group) const { return starts[group + 1] - starts[group]; }
  // Throws unless the groups are well formed and lie within `limit` rows.
  void validate(Index limit) const;
};

struct Fit {
  Matrix<double> weights;
  double objective = 0;
  Index iterations = 0;
  bool converged = false;
};

// ---- Features.

// transform [k(x), 1] for the chosen rows x, with k_j(x) = exp(-|x - landmarks_j|^2). Without landmarks,
// k(x) = x. A row's result does not depend on the other rows.
Matrix<float> map_rows(const Matrix<const float>& matrix, const Vector<const Id>& rows,
                       const Matrix<const float>& landmarks, const Matrix<const float>& transform,
                       Team& team);

// The mean feature vector of each group.
Matrix<float> group_means(const Design& design, const Bags& bags, Team& team);

// The sum over rows of weight a a^T, with one weight a row.
Matrix<double> weighted_gram(const Design& design, const Vector<const float>& row_weights, Team& team);

// ---- Softmax models. The objective is the bags' loss, plus the cross-entropy of the other groups, plus
// sum_jk penalties_j W_kj^2 / 2. With M and V the mean and variance of the prediction of a bag's count c,
// its loss is ((M - c)^2 / V + log(V / V_least)) / 2.

struct SoftmaxProblem {
  Design design;
  Bags bags;
  Vector<const double> penalties;
  double bag_weight = 1;    // of the bags' loss
  bool divergence = false;  // whether the loss is c log(c / M) instead
};

// The objective at `weights`, with its gradient in the place of the weights.
Fit softmax_gradient(const SoftmaxProblem& problem, const Matrix<const double>& weights, Team& team);

// Any objective, in the form of `softmax_gradient`.
using Gradient = std::function<Fit(const Matrix<const double>& weights)>;

// L-BFGS from `start`, with each column of the weights measured in its entry of `units`, until an iteration
// gains less than `tolerance` of the objective.
Fit minimize_weights(const Gradient& gradient, const Vector<const double>& units,
                     const Matrix<const double>& start, double tolerance, Index max_iterations, Team& team);

// The same, on the softmax objective.
Fit fit_softmax(const SoftmaxProblem& problem, const Matrix<const double>& start, double tolerance,
                Index max_iterations, Team& team);

// ---- Least squares onto the sparse simplex, by an augmented Lagrangian.

// Each row's nearest point that is not negative, sums to 1 and has at most `sparsity` entries above zero.
Matrix<float> project_rows(const Matrix<const float>& rows, Index sparsity, Team& team);

// The ridge problem min tr(W (gram + diag(penalties)) W^T) / 2 - tr(W right^T).
struct Ridge {
  Matrix<const double> gram;
  Vector<const double> penalties;
  Matrix<const double> inverse;  // of gram + diag(penalties); empty to use multiplicative updates
};

// `steps` multiplicative updates of W = W+ - W-. `parts` holds W+ above W-, and so does the result.
Matrix<float> update_parts(const Ridge& ridge, const Matrix<const double>& right,
                           const Matrix<const float>& parts, Index steps, Team& team);

struct AlmOptions {
  Vector<const Index> sparsities;  // for each iteration; the last one holds from then on
  double gain = 1;                 // the scores are multiplied by this before confidences are fitted to them
  double bag_weight = 100;         // beta
  double tolerance = 1e-3;
  Index max_iterations = 300;
};

// Rows past the last group have neither bag nor label. The objective is the last residual |Y - Z|.
Fit fit_alm(const Design& design, const Bags& bags, const Vector<const float>& row_weights,
            const Ridge& ridge, const Matrix<const double>& start, const AlmOptions& options, Team& team);

// ---- Support-vector regression.

struct TubeOptions {
  double cost = 100;
  double tolerance = 1e-4;
  Index max_passes = 300;
  std::uint64_t seed = 0;
};

// For each row k of `targets`: min |w|^2 / 2 + cost sum_b max(0, |w . points_b - targets_kb| - widths_kb),
// by coordinate descent on the dual.
Fit fit_tubes(const Matrix<const float>& points, const Matrix<const double>& targets,
              const Matrix<const double>& widths, const TubeOptions& options, Team& team);

// ---- Labels that agree with the counts. `logits` has a row for each row of the groups.

// Probabilities softmax(logits + v), with one v a group, whose sums meet its counts within their variances.
Matrix<double> match_counts(const Matrix<const double>& logits, const Bags& bags, Team& team);

// The labels with the highest total logit that give each group exactly its counts, which must be whole.
Vector<Id> assign_labels(const Matrix<const double>& logits, const Bags& bags, Team& team);

}  // namespace fewlabel::proportions
