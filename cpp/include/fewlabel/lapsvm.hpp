// The Laplacian SVM, and the Markov chain that subsamples rows for it.
//
// For each column y of +-1 targets, the solvers minimise over f = K alpha + b
//   sum_labelled max(0, 1 - y f)^2 + gamma (alpha^T K alpha + r |L f|^2),
// where L = D - W is the graph's Laplacian. Each function validates the shapes and ids it is given.
#pragma once

#include <cstdint>
#include <variant>

#include "fewlabel/arrays.hpp"
#include "fewlabel/neighbors.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel::lapsvm {

using AnyPoints = std::variant<DensePoints<float>, DensePoints<double>, SparsePoints>;

// With z = scale (x - origin), k(x, x') is z . z' if linear and exp(-|z - z'|^2) otherwise.
struct Kernel {
  bool linear = false;
  Vector<const double> origin;  // not used for sparse points
  double scale = 1;
};

struct LapSvmProblem {
  AnyPoints points;
  Kernel kernel;
  SparseMatrix weights;          // W, symmetric, between the points
  Vector<const Id> labeled;      // each label's point; a point may have several labels
  Matrix<const double> targets;  // labels x outputs
  Vector<const Id> tested;       // the labels whose leave-one-out loss chooses the penalties
  // The candidates, rising: r, and gamma as a multiple of the labelled points' variance in feature space.
  Vector<const double> graph_weights;
  Vector<const double> ridges;
};

struct LapSvmFit {
  Matrix<double> coefficients;  // alpha, centres x outputs; empty where f is no kernel expansion
  Vector<double> biases;
  Matrix<double> scores;    // f, points x outputs
  Matrix<double> held_out;  // tested x outputs: f at a label, had that label been hidden
  Index graph_choice = 0;   // the chosen candidates' positions
  Index ridge_choice = 0;
  double gamma = 0;
  Index steps = 0;  // Newton steps of the slowest output
  bool converged = true;
};

// Every point is a centre. Memory is at most n^2 + 3 (n + labels)^2 doubles for n points.
LapSvmFit fit_exact_lapsvm(const LapSvmProblem& problem, Team& team);

// The `landmarks`, positions among the points, are the centres. Where r > 0, their Nystrom features are
// first smoothed over the graph `smoothing` times. Memory is (n + labels) x landmarks floats.
LapSvmFit fit_nystrom_lapsvm(const LapSvmProblem& problem, const Vector<const Id>& landmarks, Index smoothing,
                             Team& team);

// f(x) = sum_j coefficients_j k(centres_j, x) + biases.
struct Expansion {
  AnyPoints centres;
  Kernel kernel;
  Matrix<const double> coefficients;
  Vector<const double> biases;
};

// f at each query. It works in single precision where the error expected of that is within `tolerance`.
Matrix<double> evaluate_expansion(const Expansion& expansion, const AnyPoints& queries, double tolerance,
                                  Team& team);

struct ChainSample {
  Vector<Id> rows;  // distinct, in the order collected
  Index proposals = 0;
  Index accepted = 0;
  Index filled = 0;  // the last rows, drawn directly because the chain ran out of proposals
};

// Walks over the rows by Metropolis steps with uniform proposals, so that it stays at a row in proportion to
// exp(-energy), and collects the first `count` distinct rows that it moves to after `burn_in` proposals.
ChainSample run_chain(const Vector<const double>& energies, Index count, Index burn_in, std::uint64_t seed,
                      Team& team);

}  // namespace fewlabel::lapsvm
