#include <numeric>

#include "cases.hpp"
#include "fewlabel/layout.hpp"
#include "fewlabel/neighbors.hpp"
#include "fewlabel/weights.hpp"
#include "graph/cell_levels.hpp"
#include "graph/cell_scanner.hpp"
#include "graph/sketch.hpp"

namespace fewlabel::micro {
namespace {

Vector<const Id> first_rows(Index count) {
  const Vector<Id> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

DensePoints<float> uniform_points(Index rows, Index cols) {
  return {uniform_matrix(rows, cols), first_rows(rows)};
}

Workload survey() {
  const Matrix<const float> rows = uniform_matrix(20000, 784);
  return {4 * rows.items().size(), [=] {
            Team team;
            keep(survey_rows(rows, team));
          }};
}

Workload exact(Index width) {
  const DensePoints<float> points = uniform_points(12288, width);
  return {2 * points.size() * points.size() * width, [=] {
            Team team;
            keep(search_exact(points, points, 11, team));
          }};
}

Workload sketch() {
  const DensePoints<float> points = uniform_points(20000, 784);
  Team setup;
  Random random(0, 0);
  const Projection projection = fit_basis(fit_frame(points), points, 64, random, setup);
  return {2 * points.size() * 784 * 64, [=] {
            Team team;
            keep(sketch_rows(projection, points, team));
          }};
}

// Routing, scanning and shortlisting for one range of queries; only the products count as work.
Workload cell_scan() {
  constexpr Index kProbes = 15;
  const DensePoints<float> points = uniform_points(70000, 64);
  Team setup;
  const Projection frame = fit_frame(points);
  const CellScanner scanner(make_levels(sketch_rows(frame, points, setup), 0, setup), points.size(), 64);
  const Matrix<float> queries = scanner.member_sketches(0, 768);
  const Shortlists routes = scanner.route(queries, kProbes, setup);
  Index pairs = queries.rows() * scanner.cells();
  for (Index query = 0; query < routes.size(); ++query) pairs += scanner.points_in(routes[query]);
  return {2 * pairs * 64, [=] {
            Team team;
            keep(scanner.shortlist(queries, scanner.route(queries, kProbes, team), 50, 1, team));
          }};
}

Workload inverted() {
  constexpr Index kRows = 20000;
  constexpr Index kWidth = 2000;
  constexpr Index kEntries = 100;
  const SparsePoints points{uniform_sparse(kRows, kWidth, kEntries), first_rows(kRows)};
  const SparsePoints queries{points.matrix, first_rows(2048)};
  Team setup;
  const InvertedIndex index = build_inverted(points, {.recall = 1}, setup);
  return {12 * queries.size() * kEntries * (kRows * kEntries / kWidth), [=] {  // 12 bytes a posting
            Team team;
            keep(search_inverted(index, points, queries, 11, team));
          }};
}

Workload symmetrizing() {
  const SparseMatrix directed = uniform_sparse(70000, 70000, 15);
  return {directed.values.size(), [=] {
            Team team;
            keep(symmetrize(directed, 1, 0.05, team));
          }};
}

Workload weighing() {
  const Matrix<const double> distances = uniform_matrix<double>(70000, 15);
  return {distances.items().size(), [=] {
            Team team;
            keep(excess_weights(distances, 3, team));
          }};
}

Workload laying_out() {
  const SparseMatrix affinities = uniform_sparse(2000, 2000, 40);
  const Matrix<const float> places = uniform_matrix(2, 2000);
  return {13 * places.cols() * places.cols(), [=] {  // a division among them
            Team team;
            keep(layout_gradient(affinities, places, team));
          }};
}

const Register kCases{
    {"graph/symmetrize", "link", symmetrizing},
    {"graph/excess weights", "link", weighing},
    {"graph/layout gradient", "FLOP", laying_out},
    {"graph/survey rows", "byte", survey},
    {"graph/exact search, 50 columns", "FLOP", [] { return exact(50); }},
    {"graph/exact search, 784 columns", "FLOP", [] { return exact(784); }},
    {"graph/sketch rows", "FLOP", sketch},
    {"graph/cell scan", "FLOP", cell_scan},
    {"graph/inverted index", "byte", inverted},
};

}  // namespace
}  // namespace fewlabel::micro
