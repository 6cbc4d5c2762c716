// Support-vector regression with a tube of its own width around each target.
#include <cmath>
#include <numeric>
#include <vector>

#include "fewlabel/proportions.hpp"
#include "fewlabel/random.hpp"
#include "linalg/simd.hpp"

namespace fewlabel::proportions {
namespace {

// One regression, with w = sum_b dual_b points_b.
class DualDescent {
 public:
  DualDescent(const Matrix<const float>& points, const double* targets, const double* widths, double cost)
      : points_(points),
        targets_(targets),
        widths_(widths),
        cost_(cost),
        norms_(points.rows()),
        dual_(points.rows()),
        weights_(points.cols()) {
    for (Index b = 0; b < points.rows(); ++b) norms_[b] = squared_norm(points.row(b), points.cols());
  }

  // Minimises over one dual variable, and returns how far that moved its own prediction.
  double update(Index b) {
    if (!(norms_[b] > 0)) return 0;
    const float* const point = points_.row(b);
    const float predicted =
        sum_over<float>(point, weights_.data(), points_.cols(), [](auto x, auto w) { return x * w; });
    const double free = dual_[b] + ((targets_[b] - predicted) / norms_[b]);
    const double next =
        std::copysign(std::min(cost_, std::max(0.0, std::abs(free) - (widths_[b] / norms_[b]))), free);
    const auto change = static_cast<float>(next - std::exchange(dual_[b], next));
    if (change == 0) return 0;
    for (Index j = 0; j < points_.cols(); ++j) weights_[j] += change * point[j];
    return std::abs(change) * norms_[b];
  }

  const std::vector<float>& weights() const { return weights_; }

 private:
  const Matrix<const float>& points_;
  const double* targets_;
  const double* widths_;
  double cost_;
  std::vector<double> norms_;
  std::vector<double> dual_;
  std::vector<float> weights_;
};

}  // namespace

Fit fit_tubes(const Matrix<const float>& points, const Matrix<const double>& targets,
              const Matrix<const double>& widths, const TubeOptions& options, Team& team) {
  const Index count = points.rows();
  require(targets.rows() > 0 && targets.cols() == count && widths.rows() == targets.rows() &&
              widths.cols() == count,
          "each point needs a target and a width in each regression");
  const Matrix<double> weights(targets.rows(), points.cols());
  std::vector<Index> passes(targets.rows());
  const auto regress = [&](Index k, Index /*end*/) {
    DualDescent descent(points, targets.row(k), widths.row(k), options.cost);
    Random random(options.seed, 0);  // the same for each class, so that their order does not matter
    std::vector<Index> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (bool moving = true; moving && passes[k] < options.max_passes; ++passes[k]) {
      moving = false;
      for (Index i = 0; i < count; ++i) {
        std::swap(order[i], order[i + random.below(count - i)]);
        moving |= descent.update(order[i]) > std::max(options.tolerance, 0.0);
        if (i % 4096 == 0) team.checkpoint();
      }
    }
    std::copy(descent.weights().begin(), descent.weights().end(), weights.row(k));
  };
  team.parallel_for(targets.rows(), 1, regress, "Fitting");
  const Index longest = *std::max_element(passes.begin(), passes.end());
  return {.weights = weights, .iterations = longest, .converged = longest < options.max_passes};
}

}  // namespace fewlabel::proportions
