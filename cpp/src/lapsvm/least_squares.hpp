// The regularised least-squares problems on the labels that make up a Newton step. The graph is already
// folded into the penalty, so unlabelled points play no further part.
#pragma once

#include <memory>
#include <vector>

#include "linalg/cholesky.hpp"

namespace fewlabel::lapsvm {

struct Regression {
  Eigen::MatrixXd weights;  // one column an output
  Eigen::RowVectorXd biases;
  Eigen::MatrixXd fitted;  // f at every label, active or not
};

class LeastSquares {
 public:
  virtual ~LeastSquares() = default;

  // The labelled points' variance in feature space, which is the unit of gamma.
  virtual double variance() const = 0;

  // Minimises sum_active (y - f)^2 + gamma |weights|^2. `active` rises and is not empty.
  virtual Regression solve(const std::vector<Id>& active, const ConstBlock& targets, double gamma,
                           Team& team) = 0;

  // 1 - leverage in the last solve, for these labels. Hiding a label divides its residual by this.
  virtual Eigen::VectorXd freedoms(const Vector<const Id>& labels, Team& team) const = 0;

  // P w, where |w|^2 = w^T P w.
  virtual Eigen::VectorXd penalize(const Eigen::VectorXd& weights) const = 0;
};

// f = G w + b and P = G, with a weight for each label. Only the lower triangle of `gram` is read.
std::unique_ptr<LeastSquares> dual_problem(const ConstBlock& gram);

// The features of the labelled points, and the sums over them that every penalty shares.
class LabelFeatures {
 public:
  // Label i has the features table.row(rows[i]).
  LabelFeatures(Matrix<const float> table, Vector<const Id> rows, Team& team);

  Index size() const { return rows_.size(); }
  const Eigen::VectorXd& mean() const { return mean_; }
  // The sum of v v^T over all labels, where v is a label's features less their mean, and then a 1.
  const Eigen::MatrixXd& gram() const { return gram_; }

  // v for `count` labels, one to a column.
  Eigen::MatrixXd gather(const Id* labels, Index count) const;
  // v . weights for one label.
  double dot(Index label, const double* weights) const;
  // sum += factor v v^T for each of `labels`.
  void accumulate(Eigen::MatrixXd& sum, const std::vector<Id>& labels, double factor, Team& team) const;

 private:
  Matrix<const float> table_;
  Vector<const Id> rows_;
  Eigen::VectorXd mean_;
  Eigen::MatrixXd gram_;
};

// f = features . w + b, with a weight for each feature: the cheaper form when labels outnumber features.
// Only the lower triangle of `penalty`, which is P, is read. `features` must outlive the result.
std::unique_ptr<LeastSquares> primal_problem(const LabelFeatures& features, const ConstBlock& penalty,
                                             Team& team);

}  // namespace fewlabel::lapsvm
