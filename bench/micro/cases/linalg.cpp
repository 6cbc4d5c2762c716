#include "cases.hpp"
#include "fewlabel/solver.hpp"
#include "linalg/kmeans.hpp"
#include "linalg/panels.hpp"
#include "linalg/selection.hpp"
#include "linalg/subspace.hpp"

namespace fewlabel::micro {
namespace {

Workload panel_product(Index depth, Index vectors) {
  const Matrix<float> rows = uniform_matrix(96, depth);
  const Matrix<float> panels = pack_for_distance(uniform_matrix(vectors, depth));
  const Matrix<float> out(rows.rows(), vectors);
  return {2 * rows.rows() * vectors * depth, [=] {
            multiply_panels(rows.data(), rows.rows(), depth, panels.data(), panels.rows(), out.data(),
                            vectors);
          }};
}

Workload distances(Index stored_rows) {
  constexpr Index kWidth = 784;
  const Matrix<float> rows = uniform_matrix(stored_rows, kWidth);
  return {4 * kWidth * 4, [=, random = Random(0, 0)]() mutable {
            std::array<const float*, 4> chosen{};
            for (const float*& row : chosen) row = rows.row(random.below(stored_rows));
            keep(squared_distances(rows.row(0), chosen, kWidth));
          }};
}

Workload threshold_filter() {
  const Matrix<float> values = uniform_matrix(1, 4096);
  const Vector<Id> positions(values.cols());
  return {4 * values.cols(),
          [=] { keep(positions_at_most(values.data(), values.cols(), 0.05F, positions.data())); }};
}

Workload shortlists() {
  const Matrix<float> values = uniform_matrix(256, 400);
  return {4 * values.items().size(), [=] {
            Shortlists lists(values.rows(), 50);
            for (Index row = 0; row < values.rows(); ++row) {
              for (Id i = 0; i < values.cols(); ++i) lists[row].offer(values(row, i), i);
              lists[row].trim();
            }
            keep(lists);
          }};
}

Workload assignment() {
  const Matrix<float> rows = uniform_matrix(4800, 64);
  const Matrix<float> centroids = uniform_matrix(512, 64, 1);
  return {2 * rows.items().size() * centroids.rows(), [=] {
            Team team;
            keep(nearest_centroids(rows, centroids, team));
          }};
}

Workload subspace() {
  const Matrix<float> rows = uniform_matrix(1536, 784);
  return {5 * 2 * rows.items().size() * 63, [=] {  // five products; the factorisations are not counted
            Team team;
            Random random(0, 0);
            keep(principal_subspace(rows, 63, random, team));
          }};
}

// Up to 50 iterations on a ring whose nodes link to 14 others, near and far. The work is the bytes that the
// passes move: the links, and six rows of values read and four written. The neighbours' rows come from the
// cache.
Workload conjugate_gradients(Index nodes, bool single) {
  constexpr Index kDegree = 14;
  constexpr Index kColumns = 16;
  constexpr Index kIterations = 50;
  const Vector<Index> starts(nodes + 1);
  const Vector<Id> columns(nodes * kDegree);
  for (Index node = 0; node <= nodes; ++node) starts[node] = node * kDegree;
  for (Index at = 0; at < columns.size(); ++at) {
    const Index length = 1 + (at % kDegree / 2);
    const Index hop = (at % 2 == 0 ? 1 : -1) * length * length * length;
    columns[at] = static_cast<Id>((nodes + (at / kDegree) + hop) % nodes);
  }
  const SparseMatrix weights{starts, columns, Vector<double>::filled(columns.size(), 1), nodes};
  const auto diagonal = Vector<double>::filled(nodes, kDegree + 0.1);
  const Matrix<double> right = uniform_matrix<double>(nodes, kColumns);
  const SolverOptions options{.tolerance = single ? 1e-4 : 1e-30, .max_iterations = kIterations};
  const auto solve = [=] {
    Team team;
    return solve_graph_system<double>(weights, diagonal, right, options, team).iterations;
  };
  const Index bytes = single ? 4 : 8;
  return {solve() * nodes * ((kDegree * (4 + bytes)) + (10 * kColumns * bytes)), [=] { keep(solve()); }};
}

const Register kCases{
    {"linalg/panel product, 64 columns", "FLOP", [] { return panel_product(64, 256); }},
    {"linalg/panel product, 784 columns", "FLOP", [] { return panel_product(784, 64); }},
    {"linalg/distances, rows in cache", "byte", [] { return distances(64); }},
    {"linalg/distances, rows in memory", "byte", [] { return distances(70000); }},
    {"linalg/threshold filter", "byte", threshold_filter},
    {"linalg/shortlist 50 of 400", "byte", shortlists},
    {"linalg/nearest centroids", "FLOP", assignment},
    {"linalg/principal subspace", "FLOP", subspace},
    {"linalg/conjugate gradients, 70,000 nodes, double", "byte",
     [] { return conjugate_gradients(70'000, false); }},
    {"linalg/conjugate gradients, 70,000 nodes, single", "byte",
     [] { return conjugate_gradients(70'000, true); }},
    {"linalg/conjugate gradients, 1,000,000 nodes, single", "byte",
     [] { return conjugate_gradients(1'000'000, true); }},
};

}  // namespace
}  // namespace fewlabel::micro
