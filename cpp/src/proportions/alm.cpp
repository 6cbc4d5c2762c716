// min sum_i w_i |a_i W - y_i|^2 / 2 + beta sum_b m_b |mean_b(y) - p_b|^2 / 2 + penalty, where y_i = z_i and
// z_i lies on the sparse simplex. The constraint has multipliers L and the coupling rho.
#include <cmath>
#include <limits>
#include <numeric>

#include "proportions/design.hpp"
#include "proportions/ridge.hpp"
#include "proportions/simplex.hpp"

namespace fewlabel::proportions {
namespace {

constexpr Index kUpdatesPerIteration = 10;
constexpr float kFirstPart = 0.01F;
// Rows move freely between classes while rho is small, and freeze as it passes 1.
constexpr double kFirstCoupling = 0.1;
constexpr double kCouplingGrowth = 1.05;
constexpr double kMostCoupling = 1e4;
// The variance of a score's error, against which that of an uncertain count is weighed.
constexpr double kScoreVariance = 0.05;

class Lagrangian {
 public:
  Lagrangian(const Design& design, const Bags& bags, const Vector<const float>& row_weights,
             const AlmOptions& options, Team& team)
      : design_(design),
        bags_(bags),
        row_weights_(row_weights),
        options_(options),
        team_(team),
        classes_(bags.classes()),
        group_of_(Vector<Index>::filled(row_weights.size(), bags.groups())),
        y_(row_weights.size(), classes_),
        z_(Matrix<float>::filled(y_.rows(), classes_, 0)),
        multipliers_(Matrix<float>::filled(y_.rows(), classes_, 0)),
        shifts_(Matrix<float>::filled(bags.groups() + 1, classes_, 0)),
        barriers_(Matrix<float>::filled(bags.groups() + 1, classes_, 0)),
        gaps_(divide_up(slots_of(design), kBlock)),
        moves_(gaps_.size()) {
    for (Index group = 0; group < bags.groups(); ++group) {
      std::fill_n(&group_of_[bags.starts[group]], bags.size(group), group);
      for (Index k = 0; k < classes_; ++k) {
        if (bags.counts(group, k) == 0 && bags.variances(group, k) == 0)
          barriers_(group, k) = -std::numeric_limits<float>::infinity();
      }
    }
  }

  // z is the scores' projection onto the plain simplex.
  void start(const Matrix<const float>& weights) const {
    relax(weights, 0, 1);
    team_.parallel_for(y_.rows(), kBlock, [&](Index begin, Index end) {
      SimplexProjector projector(classes_, classes_);
      for (Index row = begin; row < end; ++row) {
        for (Index k = 0; k < classes_; ++k) y_(row, k) += barriers_(group_of_[row], k);
        projector.project(y_.row(row), z_.row(row));
      }
    });
  }

  // Updates y, z and the multipliers, and returns the right-hand side for the weights, sum_i w_i y_i a_i.
  Matrix<double> step(const Matrix<const float>& weights, double coupling, Index sparsity) const {
    relax(weights, static_cast<float>(coupling), static_cast<float>(options_.gain));
    team_.parallel_for(bags_.mixed, group_grain(bags_), [&](Index begin, Index end) {
      for (Index bag = begin; bag < end; ++bag) find_shift(bag, coupling);
    });
    const auto source = [&](Index begin, Index end, const Matrix<float>& out) {
      project(begin, end, static_cast<float>(coupling), sparsity, out);
    };
    return weighted_sums(design_, classes_, source, team_);
  }

  // The larger of the root-mean-square row norms of y - z and of the last change in z.
  double residual() const {
    const auto total = [](const Vector<double>& sums) {
      return std::accumulate(sums.begin(), sums.end(), 0.0);
    };
    return std::sqrt(std::max(total(gaps_), total(moves_)) / y_.rows());
  }

 private:
  // The best y if there were no bags.
  void relax(const Matrix<const float>& weights, float coupling, float gain) const {
    team_.parallel_for(slots_of(design_), kBlock, [&](Index begin, Index end) {
      const Matrix<float> scores(classes_, kBlock + kPanelWidth);
      score_rows(design_, weights, begin, end, scores.data(), scores.cols());
      const float share = 1 / (1 + coupling);
      for (Index row = begin; row < std::min(end, y_.rows()); ++row) {
        for (Index k = 0; k < classes_; ++k)
          y_(row, k) =
              ((gain * scores(k, row - begin)) + (coupling * z_(row, k)) - multipliers_(row, k)) * share;
      }
    });
  }

  // What the bag's term adds to each of its rows. An uncertain count pulls less.
  void find_shift(Index bag, double coupling) const {
    std::vector<double> sums(classes_);
    for (Index row = bags_.starts[bag]; row < bags_.starts[bag + 1]; ++row) {
      for (Index k = 0; k < classes_; ++k) sums[k] += y_(row, k);
    }
    const auto size = static_cast<double>(bags_.size(bag));
    for (Index k = 0; k < classes_; ++k) {
      const double weight =
          1 / ((1 / options_.bag_weight) + (bags_.variances(bag, k) / (kScoreVariance * size)));
      shifts_(bag, k) = weight * (bags_.counts(bag, k) - sums[k]) / (size * (1 + coupling + weight));
    }
  }

  void project(Index begin, Index end, float coupling, Index sparsity, const Matrix<float>& out) const {
    SimplexProjector projector(classes_, sparsity);
    std::vector<float> wanted(classes_);
    std::vector<float> before(classes_);
    double gap = 0;
    double move = 0;
    const Index used = std::clamp(y_.rows(), begin, end);
    for (Index row = begin; row < used; ++row) {
      const Index group = group_of_[row];
      float* const y = y_.row(row);
      float* const z = z_.row(row);
      if (group >= bags_.mixed && group < bags_.groups()) {
        for (Index k = 0; k < classes_; ++k) y[k] = z[k] = bags_.counts(group, k) / bags_.size(group);
      } else {
        float* const multipliers = multipliers_.row(row);
        for (Index k = 0; k < classes_; ++k) y[k] += shifts_(group, k);
        for (Index k = 0; k < classes_; ++k)
          wanted[k] = y[k] + (multipliers[k] / coupling) + barriers_(group, k);
        std::copy_n(z, classes_, before.data());
        projector.project(wanted.data(), z);
        for (Index k = 0; k < classes_; ++k) multipliers[k] += coupling * (y[k] - z[k]);
        gap += squared_distance(y, z, classes_);
        move += squared_distance(before.data(), z, classes_);
      }
      // y equals z in the end, but is not bounded: fitted to it under a gain, the weights would diverge.
      const float* const target = options_.gain > 1 ? z : y;
      for (Index k = 0; k < classes_; ++k) out(k, row - begin) = row_weights_[row] * target[k];
    }
    for (Index k = 0; k < classes_; ++k) std::fill(out.row(k) + used - begin, out.row(k) + kBlock, 0.0F);
    gaps_[begin / kBlock] = gap;
    moves_[begin / kBlock] = move;
  }

  const Design& design_;
  const Bags& bags_;
  const Vector<const float>& row_weights_;
  const AlmOptions& options_;
  Team& team_;
  Index classes_;
  Vector<Index> group_of_;  // rows outside all groups share one more
  Matrix<float> y_;
  Matrix<float> z_;
  Matrix<float> multipliers_;
  Matrix<float> shifts_;    // by group
  Matrix<float> barriers_;  // by group: minus infinity for a class that it cannot hold, and otherwise 0
  Vector<double> gaps_;     // by block
  Vector<double> moves_;
};

}  // namespace

Fit fit_alm(const Design& design, const Bags& bags, const Vector<const float>& row_weights,
            const Ridge& ridge, const Matrix<const double>& start, const AlmOptions& options, Team& team) {
  validate(design);
  require(row_weights.size() <= slots_of(design), "there are more weights than rows");
  bags.validate(row_weights.size());
  require(start.rows() == bags.classes() && start.cols() == depth_of(design),
          "the weights do not fit the design and the classes");
  const Vector<const Index>& sparsities = options.sparsities;
  require(sparsities.size() > 0 && *std::min_element(sparsities.begin(), sparsities.end()) > 0,
          "the sparsity must be positive");
  const RidgeSolver solver(ridge, start.cols());
  const Lagrangian lagrangian(design, bags, row_weights, options, team);
  const Matrix<float> weights = cast<float>(start);
  const Matrix<float> parts(2 * start.rows(), start.cols());
  const Index size = weights.items().size();
  for (Index i = 0; i < size; ++i) {
    parts.data()[i] = std::max(weights.data()[i], 0.0F) + kFirstPart;
    parts.data()[size + i] = std::max(-weights.data()[i], 0.0F) + kFirstPart;
  }
  lagrangian.start(weights);
  Fit fit;
  double coupling = kFirstCoupling;
  while (!fit.converged && fit.iterations < options.max_iterations) {
    team.report("Fitting", static_cast<double>(fit.iterations) / options.max_iterations);
    const Index sparsity = sparsities[std::min(fit.iterations++, sparsities.size() - 1)];
    solver.update(lagrangian.step(weights, coupling, sparsity), parts, kUpdatesPerIteration, team);
    for (Index i = 0; i < size; ++i) weights.data()[i] = parts.data()[i] - parts.data()[size + i];
    coupling = std::min(kCouplingGrowth * coupling, kMostCoupling);
    fit.objective = lagrangian.residual();
    fit.converged = fit.iterations >= sparsities.size() && fit.objective < options.tolerance;
  }
  fit.weights = cast<double>(weights);
  return fit;
}

}  // namespace fewlabel::proportions
