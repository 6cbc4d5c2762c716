#include "fewlabel/proportions.hpp"

#include "cases.hpp"
#include "linalg/panels.hpp"
#include "proportions/ridge.hpp"

namespace fewlabel::micro {
namespace {

using namespace proportions;

Workload projection(Index classes, Index sparsity) {
  const Matrix<float> rows = uniform_matrix(4096, classes);
  return {rows.rows(), [=] {
            Team team;
            keep(project_rows(rows, sparsity, team));
          }};
}

// Ten updates, as in one iteration. The work counted is that of the two products in each.
Workload multiplicative_update(Index depth, Index classes) {
  constexpr Index kSteps = 10;
  const Matrix<double> gram = uniform_matrix<double>(depth, depth);
  for (Index i = 0; i < depth; ++i) {
    for (Index j = 0; j < i; ++j) gram(j, i) = gram(i, j) -= 0.5;
    gram(i, i) += depth;
  }
  const RidgeSolver solver({.gram = gram, .penalties = Vector<double>::filled(depth, 1), .inverse = {}},
                           depth);
  const Matrix<double> right = uniform_matrix<double>(classes, depth, 1);
  const Matrix<float> start = uniform_matrix(2 * classes, depth, 2);
  const Matrix<float> parts(2 * classes, depth);
  return {kSteps * 4 * depth * depth * classes, [=] {
            Team team;
            std::copy(start.items().begin(), start.items().end(), parts.data());
            solver.update(right, parts, kSteps, team);
          }};
}

Workload count_gradient(Index classes) {
  constexpr Index kBags = 640;
  constexpr Index kSize = 16;
  constexpr Index kDepth = 301;
  const Vector<Index> starts(kBags + 1);
  for (Index bag = 0; bag <= kBags; ++bag) starts[bag] = bag * kSize;
  const SoftmaxProblem problem{
      .design = uniform_matrix(kBags * kSize / kPanelWidth, panel_floats(kDepth)),
      .bags = {.starts = starts,
               .counts = Matrix<double>::filled(kBags, classes, static_cast<double>(kSize) / classes),
               .variances = Matrix<double>::filled(kBags, classes, 0),
               .mixed = kBags},
      .penalties = Vector<double>::filled(kDepth, 1)};
  const Matrix<double> weights = uniform_matrix<double>(classes, kDepth, 1);
  return {4 * kBags * kSize * kDepth * classes, [=] {
            Team team;
            keep(softmax_gradient(problem, weights, team));
          }};
}

const Register kCases{
    {"proportions/projection, 1 of 10", "row", [] { return projection(10, 1); }},
    {"proportions/projection, 3 of 10", "row", [] { return projection(10, 3); }},
    {"proportions/projection, 1 of 101", "row", [] { return projection(101, 1); }},
    {"proportions/projection, 3 of 101", "row", [] { return projection(101, 3); }},
    {"proportions/multiplicative update, 301 x 10", "FLOP", [] { return multiplicative_update(301, 10); }},
    {"proportions/multiplicative update, 506 x 101", "FLOP", [] { return multiplicative_update(506, 101); }},
    {"proportions/count gradient, 10 classes", "FLOP", [] { return count_gradient(10); }},
    {"proportions/count gradient, 101 classes", "FLOP", [] { return count_gradient(101); }},
};

}  // namespace
}  // namespace fewlabel::micro
