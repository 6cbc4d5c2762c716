// The objective of the softmax models, in three passes: probabilities, the groups' losses, the gradient.
#include <cmath>
#include <numeric>

#include "proportions/design.hpp"
#include "proportions/lbfgs.hpp"

namespace fewlabel::proportions {
namespace {

constexpr double kLeastVariance = 0.25;  // of a count that is known exactly
constexpr double kCurvature = 0.02;      // a typical q (1 - q), for the preconditioner

class SoftmaxObjective {
 public:
  SoftmaxObjective(const SoftmaxProblem& problem, Team& team)
      : problem_(problem),
        bags_(problem.bags),
        team_(team),
        // An odd number of cache lines to a row keeps the classes from competing for the same cache sets.
        probabilities_(Matrix<float>::filled(bags_.classes(), (problem.design.rows() | 1) * kPanelWidth, 0)),
        terms_(Matrix<float>::filled(bags_.classes(), probabilities_.cols(), 0)),
        losses_(bags_.groups()) {}

  Fit evaluate(const Matrix<const double>& weights) {
    const Matrix<const float> narrow = cast<float>(weights);
    team_.parallel_for(slots_of(problem_.design), kBlock,
                       [&](Index begin, Index end) { predict(narrow, begin, end); });
    team_.parallel_for(bags_.groups(), group_grain(bags_), [&](Index begin, Index end) {
      std::fill(losses_.begin() + begin, losses_.begin() + end, 0);
      for (Index k = 0; k < bags_.classes(); ++k) {
        for (Index group = begin; group < end; ++group)
          losses_[group] += group < bags_.mixed ? bag_loss(group, k) : target_loss(group, k);
      }
    });
    const auto source = [&](Index begin, Index end, const Matrix<float>& out) { chain(begin, end, out); };
    Fit result{.weights = weighted_sums(problem_.design, bags_.classes(), source, team_),
               .objective = std::accumulate(losses_.begin(), losses_.end(), 0.0)};
    for (Index k = 0; k < weights.rows(); ++k) {
      for (Index j = 0; j < weights.cols(); ++j) {
        result.weights(k, j) += problem_.penalties[j] * weights(k, j);
        result.objective += problem_.penalties[j] * weights(k, j) * weights(k, j) / 2;
      }
    }
    return result;
  }

 private:
  // Sets q, and for rows with targets leaves log q in `terms_`.
  void predict(const Matrix<const float>& weights, Index begin, Index end) const {
    const Index count = end - begin;
    const bool has_targets = end > bags_.starts[bags_.mixed];
    score_rows(problem_.design, weights, begin, end, &probabilities_(0, begin), probabilities_.cols());
    float peaks[kBlock];
    float totals[kBlock] = {};
    std::copy_n(&probabilities_(0, begin), count, peaks);
    for (Index k = 1; k < bags_.classes(); ++k) {
      const float* const q = &probabilities_(k, begin);
      for (Index i = 0; i < count; ++i) peaks[i] = std::max(peaks[i], q[i]);
    }
    for (Index k = 0; k < bags_.classes(); ++k) {
      float* const q = &probabilities_(k, begin);
      for (Index i = 0; i < count; ++i) q[i] -= peaks[i];
      if (has_targets) std::copy_n(q, count, &terms_(k, begin));
      exponentiate(q, count);
      for (Index i = 0; i < count; ++i) totals[i] += q[i];
    }
    float logs[kBlock];
    for (Index i = 0; has_targets && i < count; ++i) logs[i] = std::log(totals[i]);
    for (Index k = 0; k < bags_.classes(); ++k) {
      float* const q = &probabilities_(k, begin);
      for (Index i = 0; i < count; ++i) q[i] /= totals[i];
      float* const terms = &terms_(k, begin);
      for (Index i = 0; has_targets && i < count; ++i) terms[i] -= logs[i];
    }
  }

  // Leaves the loss's derivative in each row's q in `terms_`.
  double bag_loss(Index group, Index k) const {
    const float* const q = &probabilities_(k, bags_.starts[group]);
    float* const terms = &terms_(k, bags_.starts[group]);
    const Index size = bags_.size(group);
    const double count = bags_.counts(group, k);
    const double least = kLeastVariance + bags_.variances(group, k);
    const double weight = problem_.bag_weight;
    double mean = 0;
    double variance = 0;
    // Single precision within a short run, which is quicker, and double between the runs.
    for (Index first = 0; first < size; first += kBlock) {
      const Index run = std::min(kBlock, size - first);
      mean += sum_over(q + first, q + first, run, [](auto a, auto) { return a; });
      variance += sum_over(q + first, q + first, run, [](auto a, auto) { return a * (1 - a); });
    }
    if (problem_.divergence) {
      std::fill_n(terms, size, static_cast<float>(-weight * count / mean));
      return count > 0 ? weight * count * std::log(count / mean) : 0;
    }
    variance += least;
    const double residual = (mean - count) / variance;
    const auto bend = static_cast<float>(weight * ((1 / variance) - (residual * residual)));
    const auto level = static_cast<float>((weight * residual) + (bend / 2));
    for (Index i = 0; i < size; ++i) terms[i] = level - (bend * q[i]);
    return weight * ((residual * residual * variance) + std::log(variance / least)) / 2;
  }

  // Replaces log q in `terms_` by the target.
  double target_loss(Index group, Index k) const {
    float* const terms = &terms_(k, bags_.starts[group]);
    const Index size = bags_.size(group);
    const double target = bags_.counts(group, k) / size;
    const double loss = target == 0 ? 0 : -target * std::accumulate(terms, terms + size, 0.0);
    std::fill_n(terms, size, static_cast<float>(target));
    return loss;
  }

  // The derivative in the scores: q (g - q . g) in a bag, and q - target elsewhere.
  void chain(Index begin, Index end, const Matrix<float>& out) const {
    const Index bagged = std::clamp(bags_.starts[bags_.mixed], begin, end) - begin;
    const Index used = std::clamp(bags_.rows(), begin, end) - begin;
    float means[kBlock] = {};
    for (Index k = 0; k < bags_.classes(); ++k) {
      const float* const q = &probabilities_(k, begin);
      const float* const terms = &terms_(k, begin);
      for (Index i = 0; i < bagged; ++i) means[i] += q[i] * terms[i];
    }
    for (Index k = 0; k < bags_.classes(); ++k) {
      const float* const q = &probabilities_(k, begin);
      const float* const terms = &terms_(k, begin);
      float* const slopes = out.row(k);
      for (Index i = 0; i < bagged; ++i) slopes[i] = q[i] * (terms[i] - means[i]);
      for (Index i = bagged; i < used; ++i) slopes[i] = q[i] - terms[i];
      std::fill(slopes + used, slopes + kBlock, 0.0F);
    }
  }

  const SoftmaxProblem& problem_;
  const Bags& bags_;
  Team& team_;
  Matrix<float> probabilities_;  // classes x rows
  Matrix<float> terms_;
  Vector<double> losses_;
};

void validate_problem(const SoftmaxProblem& problem, const Matrix<const double>& weights) {
  validate(problem.design);
  problem.bags.validate(slots_of(problem.design));
  require(weights.rows() == problem.bags.classes() && weights.cols() == depth_of(problem.design) &&
              problem.penalties.size() == weights.cols(),
          "the weights and penalties do not fit the design and the classes");
}

// For each feature, about 1 / sqrt(the objective's curvature along it).
std::vector<double> feature_units(const SoftmaxProblem& problem, Team& team) {
  std::vector<double> units(depth_of(problem.design));
  for (Index p = 0; p < problem.design.rows(); ++p) {
    for (Index j = 0; j < std::ssize(units); ++j)
      units[j] += squared_norm(problem.design.row(p) + ((j + 1) * kPanelWidth), kPanelWidth);
    team.checkpoint();
  }
  for (Index j = 0; j < std::ssize(units); ++j)
    units[j] = 1 / std::sqrt((kCurvature * units[j]) + problem.penalties[j]);
  return units;
}

}  // namespace

Fit softmax_gradient(const SoftmaxProblem& problem, const Matrix<const double>& weights, Team& team) {
  validate_problem(problem, weights);
  return SoftmaxObjective(problem, team).evaluate(weights);
}

Fit minimize_weights(const Gradient& gradient, const Vector<const double>& units,
                     const Matrix<const double>& start, double tolerance, Index max_iterations, Team& team) {
  require(units.size() == start.cols(), "the weights need a unit for each column");
  const auto scale = [&](const double* from, double* to) {
    for (Index k = 0; k < start.rows(); ++k, from += start.cols(), to += start.cols())
      std::transform(units.data(), units.data() + units.size(), from, to, std::multiplies<>());
  };
  const Matrix<double> weights(start.rows(), start.cols());
  const auto evaluate = [&](Iterate& at) {
    scale(at.position.data(), weights.data());
    const Fit result = gradient(weights);
    require(result.weights.rows() == start.rows() && result.weights.cols() == start.cols(),
            "the gradient must have the shape of the weights");
    scale(result.weights.data(), at.gradient.data());
    at.value = result.objective;
  };
  std::vector<double> position(start.items().size());
  for (Index i = 0; i < std::ssize(position); ++i) position[i] = start.data()[i] / units[i % start.cols()];
  const Minimum minimum = minimize(evaluate, std::move(position), tolerance, max_iterations, team);
  scale(minimum.best.position.data(), weights.data());
  return {.weights = weights,
          .objective = minimum.best.value,
          .iterations = minimum.iterations,
          .converged = minimum.converged};
}

Fit fit_softmax(const SoftmaxProblem& problem, const Matrix<const double>& start, double tolerance,
                Index max_iterations, Team& team) {
  validate_problem(problem, start);
  const std::vector<double> units = feature_units(problem, team);
  SoftmaxObjective objective(problem, team);
  const auto gradient = [&](const Matrix<const double>& weights) { return objective.evaluate(weights); };
  return minimize_weights(gradient, {units.data(), std::ssize(units)}, start, tolerance, max_iterations,
                          team);
}

}  // namespace fewlabel::proportions
