#include "proportions/lbfgs.hpp"

#include <cmath>
#include <deque>
#include <optional>

#include "linalg/simd.hpp"

namespace fewlabel::proportions {
namespace {

using Values = std::vector<double>;

constexpr std::size_t kMemory = 10;
constexpr int kMostTrials = 16;
constexpr double kSufficientGain = 1e-4;
constexpr double kSufficientFlattening = 0.9;

double dot(const Values& x, const Values& y) {
  return sum_over(x.data(), y.data(), std::ssize(x), [](auto a, auto b) { return a * b; });
}

// x + factor y.
Values plus(Values x, double factor, const Values& y) {
  for (std::size_t i = 0; i < x.size(); ++i) x[i] += factor * y[i];
  return x;
}

struct Secant {
  Values step;
  Values change;     // of the gradient
  double curvature;  // step . change
};

// The two-loop recursion. Without a history, the step has length 1.
Values descent_direction(const std::deque<Secant>& history, Values direction) {
  Values shares(history.size());
  for (Index i = std::ssize(history) - 1; i >= 0; --i) {
    shares[i] = dot(history[i].step, direction) / history[i].curvature;
    direction = plus(std::move(direction), -shares[i], history[i].change);
  }
  const double scale = history.empty()
                           ? 1 / std::sqrt(dot(direction, direction))
                           : history.back().curvature / dot(history.back().change, history.back().change);
  for (double& value : direction) value *= -scale;
  for (Index i = 0; i < std::ssize(history); ++i) {
    const double share = shares[i] + (dot(history[i].change, direction) / history[i].curvature);
    direction = plus(std::move(direction), -share, history[i].step);
  }
  return direction;
}

// A point that meets the weak Wolfe conditions, or failing that the last one with a sufficient gain.
std::optional<Iterate> search_line(const Objective& objective, const Iterate& from, const Values& direction,
                                   double least_gain) {
  const double slope = dot(from.gradient, direction);
  std::optional<Iterate> found;
  double too_short = 0;
  double too_long = 0;  // 0 until one is seen
  double length = 1;
  for (int trial = 0; trial < kMostTrials && slope < 0; ++trial) {
    Iterate next{.position = plus(from.position, length, direction), .gradient = Values(direction.size())};
    objective(next);
    const double rise = next.value - from.value;
    if (rise <= kSufficientGain * length * slope) {
      found = std::move(next);
      if (dot(found->gradient, direction) >= kSufficientFlattening * slope) break;
      too_short = length;
      length = too_long > 0 ? (too_short + too_long) / 2 : 4 * length;
    } else {
      too_long = length;
      const double parabola = -slope * length / (2 * (rise - (slope * length)));
      length = found ? (too_short + too_long) / 2 : length * std::fmin(std::fmax(parabola, 0.1), 0.5);
      if (-slope * length < least_gain) break;
    }
  }
  return found;
}

}  // namespace

Minimum minimize(const Objective& objective, Values start, double tolerance, Index max_iterations,
                 Team& team) {
  Minimum result;
  Iterate& best = result.best;
  best.gradient.resize(start.size());
  best.position = std::move(start);
  objective(best);
  std::deque<Secant> history;
  while (!result.converged && result.iterations < max_iterations) {
    team.report("Fitting", static_cast<double>(result.iterations++) / max_iterations);
    team.checkpoint();
    const double least_gain = tolerance * std::max(std::abs(best.value), 1.0);
    auto next = search_line(objective, best, descent_direction(history, best.gradient), least_gain);
    result.converged = !next || !(best.value - next->value > least_gain);
    if (!next) break;
    Secant secant{.step = plus(next->position, -1, best.position),
                  .change = plus(next->gradient, -1, best.gradient),
                  .curvature = 0};
    secant.curvature = dot(secant.step, secant.change);
    if (secant.curvature > 0) history.push_back(std::move(secant));
    if (history.size() > kMemory) history.pop_front();
    best = std::move(*next);
  }
  return result;
}

}  // namespace fewlabel::proportions
