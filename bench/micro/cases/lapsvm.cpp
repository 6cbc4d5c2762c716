#include "fewlabel/lapsvm.hpp"

#include <numeric>

#include "cases.hpp"

namespace fewlabel::micro {
namespace {

using namespace lapsvm;

DensePoints<float> uniform_points(Index rows, Index cols, std::uint64_t seed) {
  const Vector<Id> all(rows);
  std::iota(all.begin(), all.end(), 0);
  return {.matrix = uniform_matrix(rows, cols, seed), .rows = all};
}

// 1,000 centres of 50 columns. The exponentials are not counted.
Workload scoring(Index outputs, double tolerance) {
  constexpr Index kRows = 8192;
  constexpr Index kCentres = 1000;
  constexpr Index kDepth = 50;
  const Kernel kernel{.origin = Vector<double>::filled(kDepth, 0.5), .scale = 0.35};
  const Expansion expansion{.centres = uniform_points(kCentres, kDepth, 0),
                            .kernel = kernel,
                            .coefficients = uniform_matrix<double>(kCentres, outputs),
                            .biases = Vector<double>::filled(outputs, 0)};
  const AnyPoints queries = uniform_points(kRows, kDepth, 1);
  return {2 * kRows * kCentres * (kDepth + outputs), [=] {
            Team team;
            keep(evaluate_expansion(expansion, queries, tolerance, team));
          }};
}

// A long burn-in fixes the number of proposals.
Workload chain(Index rows) {
  constexpr Index kProposals = 1'000'000;
  const Vector<double> energies = uniform_matrix<double>(rows, 1).items();
  for (double& energy : energies) energy *= 3;
  return {kProposals, [=] {
            Team team;
            keep(run_chain(energies, 1, kProposals, 0, team));
          }};
}

const Register kCases{
    {"lapsvm/scoring, 2 classes", "FLOP", [] { return scoring(1, 1e-3); }},
    {"lapsvm/scoring, 10 classes", "FLOP", [] { return scoring(10, 1e-3); }},
    {"lapsvm/scoring, 10 classes, double", "FLOP", [] { return scoring(10, 0); }},
    {"lapsvm/chain over 20,000 rows", "proposal", [] { return chain(20'000); }},
    {"lapsvm/chain over 1,000,000 rows", "proposal", [] { return chain(1'000'000); }},
};

}  // namespace
}  // namespace fewlabel::micro
