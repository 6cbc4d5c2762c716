#include "lapsvm/newton.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "lapsvm/kernel.hpp"

namespace fewlabel::lapsvm {
namespace {

constexpr Index kMaxSteps = 200;
// Beyond this, a solve is dear, and the leave-one-out loss is smooth enough to follow downhill.
constexpr Index kManyLabels = 500;
constexpr double kLongestStep = 16;
// Kernel values are of order 1, so a smaller variance is rounding noise: the labelled points coincide.
constexpr double kLeastVariance = 1e-9;
// A step that moves no score by more than this only carries labels back and forth across the margin.
constexpr double kSettled = 1e-10;

std::vector<Id> inside_margin(const Eigen::VectorXd& targets, const ConstBlock& fitted) {
  std::vector<Id> active;
  for (Id i = 0; i < targets.size(); ++i) {
    if (targets[i] * fitted(i, 0) < 1) active.push_back(i);
  }
  return active;
}

// f at the tested labels had each been hidden: exact for squared loss, and for the hinge as long as hiding
// the label changes no other's side of the margin.
Eigen::MatrixXd held_out_scores(const ConstBlock& targets, const ConstBlock& fitted,
                                const Vector<const Id>& tested, const Eigen::VectorXd& freedoms) {
  Eigen::MatrixXd scores(tested.size(), targets.cols());
  for (Index i = 0; i < tested.size(); ++i) {
    const auto wanted = targets.row(tested[i]);
    scores.row(i) = wanted - ((wanted - fitted.row(tested[i])) / std::max(freedoms[i], 1e-12));
  }
  return scores;
}

double mean_loss(const ConstBlock& targets, const Vector<const Id>& tested, const Eigen::MatrixXd& scores) {
  double sum = 0;
  for (Index i = 0; i < tested.size(); ++i)
    sum += (1 - targets.row(tested[i]).array() * scores.row(i).array()).max(0.0).square().sum();
  return sum / static_cast<double>(std::max<Index>(tested.size(), 1));
}

// The multiple of the way from `point` to `goal` at which the objective is least. Its slope rises along the
// way, so bisection finds it.
double step_length(const LeastSquares& problem, const Eigen::VectorXd& targets, double gamma,
                   const Regression& point, const Regression& goal) {
  const Eigen::VectorXd direction = goal.weights - point.weights;
  const Eigen::VectorXd penalized = gamma * problem.penalize(direction);
  const double start = penalized.dot(point.weights.col(0));
  const double curvature = penalized.dot(direction);
  const Eigen::ArrayXd gaps = 1 - targets.array() * point.fitted.col(0).array();
  const Eigen::ArrayXd gains = targets.array() * (goal.fitted - point.fitted).col(0).array();
  const auto rising = [&](double t) {
    return start + (t * curvature) > ((gaps - t * gains).max(0.0) * gains).sum();
  };
  double low = 0;
  double high = 1;
  while (high < kLongestStep && !rising(high)) low = std::exchange(high, 2 * high);
  for (int halving = 0; halving < 30; ++halving) {
    const double middle = (low + high) / 2;
    (rising(middle) ? high : low) = middle;
  }
  return high;
}

void step_towards(const Regression& goal, const LeastSquares& problem, const Eigen::VectorXd& targets,
                  double gamma, Regression& point) {
  const double length = step_length(problem, targets, gamma, point, goal);
  point.weights += length * (goal.weights - point.weights);
  point.biases += length * (goal.biases - point.biases);
  point.fitted += length * (goal.fitted - point.fitted);
}

// Newton's method for one output, from the solution with every label active. Each step solves least squares
// on the labels inside the margin; it ends when that solution keeps the same labels inside.
Regression minimize_hinge(LeastSquares& problem, const Eigen::VectorXd& targets, double gamma,
                          Regression point, LapSvmFit& fit, Team& team) {
  // Least squares leaves about half the labels inside the margin. Stretching it first sheds most of them,
  // which spares the dearest steps.
  step_towards({.weights = 2 * point.weights, .biases = 2 * point.biases, .fitted = 2 * point.fitted},
               problem, targets, gamma, point);
  for (Index step = 2; step <= kMaxSteps; ++step) {
    fit.steps = std::max(fit.steps, step);
    const std::vector<Id> active = inside_margin(targets, point.fitted);
    Regression goal = point;
    if (active.empty()) {  // only the penalty is left
      goal.weights.setZero();
      goal.fitted.setConstant(point.biases[0]);
    } else {
      goal = problem.solve(active, targets, gamma, team);
      if (inside_margin(targets, goal.fitted) == active ||
          (goal.fitted - point.fitted).cwiseAbs().maxCoeff() < kSettled)
        return goal;
    }
    step_towards(goal, problem, targets, gamma, point);
  }
  fit.converged = false;
  return point;
}

struct Choice {
  Reduction reduction;
  Regression solution;  // with every label active
  LapSvmFit fit;
};

Choice choose_penalties(const LapSvmProblem& problem, const Eigen::MatrixXd& targets,
                        const std::function<Reduction(double)>& reduce, Team& team) {
  const Index rows = problem.graph_weights.size();
  const Index ridges = problem.ridges.size();
  std::vector<Id> all(targets.rows());
  std::iota(all.begin(), all.end(), 0);
  Choice best;
  best.fit.ridge_choice = (ridges - 1) / 2;
  double least = 0;
  for (Index row = 0; row < rows; ++row) {
    team.report("Choosing penalties", static_cast<double>(row) / static_cast<double>(rows));
    Reduction reduction = reduce(problem.graph_weights[row]);
    const double unit = std::max(reduction.problem->variance(), kLeastVariance);
    const auto improves = [&](Index column) {
      const double gamma = problem.ridges[column] * unit;
      Regression squared = reduction.problem->solve(all, targets, gamma, team);
      const Eigen::VectorXd freedoms = reduction.problem->freedoms(problem.tested, team);
      const double loss = mean_loss(targets, problem.tested,
                                    held_out_scores(targets, squared.fitted, problem.tested, freedoms));
      // A tie, as between graph weights on a graph without links, is not left to rounding.
      if (best.fit.gamma > 0 && !(loss < least * (1 - 1e-9))) return false;
      least = loss;
      best.solution = std::move(squared);
      best.fit.graph_choice = row;
      best.fit.ridge_choice = column;
      best.fit.gamma = gamma;
      return true;
    };
    if (targets.rows() <= kManyLabels) {
      for (Index column = 0; column < ridges; ++column) improves(column);
    } else if (const Index start = best.fit.ridge_choice; improves(start)) {
      for (Index column = start - 1; column >= 0 && improves(column);) --column;
      if (best.fit.ridge_choice == start) {
        for (Index column = start + 1; column < ridges && improves(column);) ++column;
      }
    }
    if (best.fit.graph_choice == row) best.reduction = std::move(reduction);
  }
  return best;
}

bool all_within(const Vector<const double>& values, double low, double high) {
  return values.size() > 0 && std::all_of(values.begin(), values.end(),
                                          [&](double value) { return value >= low && value <= high; });
}

}  // namespace

void validate(const LapSvmProblem& problem) {
  validate(problem.kernel, problem.points, problem.points);
  problem.weights.validate();
  const Index size = size_of(problem.points);
  const Index labels = problem.labeled.size();
  require(problem.weights.rows() == size && problem.weights.cols() == size,
          "the graph needs one node for each point");
  require(labels > 0 && labels <= kMaxId && problem.targets.rows() == labels && problem.targets.cols() > 0,
          "the targets need a column, and a row for each of at least one label");
  require(std::all_of(problem.targets.items().begin(), problem.targets.items().end(),
                      [](double target) { return std::abs(target) == 1; }),
          "the targets must be -1 or +1");
  require_ids(problem.labeled, 0, size, "a label lies outside the points");
  require(problem.tested.size() <= labels, "more labels are tested than there are");
  require_ids(problem.tested, 0, labels, "a tested label lies outside the labels");
  require(all_within(problem.graph_weights, 0, 1e100) && all_within(problem.ridges, 1e-100, 1e100),
          "a graph weight of at least 0 and a positive ridge are needed");
}

LapSvmFit search_and_solve(const LapSvmProblem& problem, const std::function<Reduction(double)>& reduce,
                           Team& team) {
  const Eigen::MatrixXd targets = columns_of(problem.targets).transpose();
  const Vector<const Id>& tested = problem.tested;
  auto [best, solution, fit] = choose_penalties(problem, targets, reduce, team);

  Eigen::MatrixXd held_out(tested.size(), targets.cols());
  fit.biases = Vector<double>(targets.cols());
  for (Index output = 0; output < targets.cols(); ++output) {
    team.report("Solving", static_cast<double>(output) / static_cast<double>(targets.cols()));
    const Regression start{.weights = solution.weights.col(output),
                           .biases = solution.biases.col(output),
                           .fitted = solution.fitted.col(output)};
    const Regression hinge = minimize_hinge(*best.problem, targets.col(output), fit.gamma, start, fit, team);
    solution.weights.col(output) = hinge.weights;
    fit.biases[output] = hinge.biases[0];
    held_out.col(output) =
        held_out_scores(targets.col(output), hinge.fitted, tested, best.problem->freedoms(tested, team));
  }
  fit.held_out = row_major(held_out);
  best.expand(solution.weights, fit);
  return fit;
}

}  // namespace fewlabel::lapsvm
