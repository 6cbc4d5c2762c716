#include <algorithm>

#include "lapsvm/least_squares.hpp"

namespace fewlabel::lapsvm {
namespace {

// On the active labels, [G + gamma I, 1; 1^T, 0] [w; b] = [y; 0]. With A = G + gamma I and u = A^-1 1, this
// gives b = u . y / sum(u) and w = A^-1 y - b u.
class DualProblem final : public LeastSquares {
 public:
  explicit DualProblem(const ConstBlock& gram) : gram_(gram.selfadjointView<Eigen::Lower>()) {}

  double variance() const override { return gram_.diagonal().mean() - gram_.mean(); }

  Regression solve(const std::vector<Id>& active, const ConstBlock& targets, double gamma,
                   Team& team) override {
    const auto count = static_cast<Index>(active.size());
    const Index outputs = targets.cols();
    active_ = active;
    gamma_ = gamma;
    factor_.resize(count, count);
    Eigen::MatrixXd solved = Eigen::MatrixXd::Ones(count, outputs + 1);
    team.parallel_for(count, 256, [&](Index begin, Index end) {
      for (Index j = begin; j < end; ++j) {
        for (Index i = j; i < count; ++i) factor_(i, j) = gram_(active[i], active[j]);
        factor_(j, j) += gamma;
        solved.row(j).head(outputs) = targets.row(active[j]);
      }
    });
    factor_leading(factor_, count, team);
    solve_lower(factor_, solved, team);
    solve_upper(factor_, solved, team);
    ones_ = solved.col(outputs);

    Regression result;
    result.biases = solved.leftCols(outputs).colwise().sum() / ones_.sum();
    result.weights.setZero(gram_.rows(), outputs);
    for (Index i = 0; i < count; ++i)
      result.weights.row(active[i]) = solved.row(i).head(outputs) - (ones_[i] * result.biases);
    result.fitted = inner_products(gram_, result.weights, team).rowwise() + result.biases;
    return result;
  }

  Eigen::VectorXd freedoms(const Vector<const Id>& labels, Team& team) const override {
    const Eigen::VectorXd bordered = inverse_diagonal(factor_, team) - (ones_.cwiseAbs2() / ones_.sum());
    Eigen::VectorXd all = Eigen::VectorXd::Ones(gram_.rows());
    for (Index i = 0; i < bordered.size(); ++i) all[active_[i]] = gamma_ * bordered[i];
    Eigen::VectorXd result(labels.size());
    for (Index i = 0; i < labels.size(); ++i) result[i] = all[labels[i]];
    return result;
  }

  Eigen::VectorXd penalize(const Eigen::VectorXd& weights) const override { return product(gram_, weights); }

 private:
  Eigen::MatrixXd gram_;
  // Of the last solve:
  std::vector<Id> active_;
  double gamma_ = 0;
  Eigen::MatrixXd factor_;  // of A
  Eigen::VectorXd ones_;    // u
};

}  // namespace

std::unique_ptr<LeastSquares> dual_problem(const ConstBlock& gram) {
  return std::make_unique<DualProblem>(gram);
}

}  // namespace fewlabel::lapsvm
