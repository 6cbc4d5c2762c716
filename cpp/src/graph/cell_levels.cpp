#include "graph/cell_levels.hpp"

#include <cmath>
#include <numeric>

#include "graph/cell_scanner.hpp"
#include "graph/nearest.hpp"
#include "graph/sketch.hpp"
#include "linalg/kmeans.hpp"
#include "linalg/prefetch.hpp"

namespace fewlabel {
namespace {

// Cells stop growing at this mean size, so that the work for one query hardly depends on the number of
// points.
constexpr Index kCellSize = 160;
// Up to this many centroids, comparing a query with all of them is quicker than another level.
constexpr Index kMostInTopLevel = 1024;
constexpr Index kUpperCellSize = 48;

// Orders centroids along a greedy shortest path, so that consecutive cells read the same rows.
Matrix<float> chain(const Matrix<const float>& centroids, Team& team) {
  const Vector<Id> order(centroids.rows());
  std::iota(order.begin(), order.end(), 0);
  const Vector<float> distances(centroids.rows());
  for (Index next = 1; next < order.size(); ++next) {
    for (Index i = next; i < order.size(); ++i) {
      distances[i] =
          squared_distance(centroids.row(order[next - 1]), centroids.row(order[i]), centroids.cols());
    }
    std::swap(order[next], order[next + position_of_minimum(&distances[next], order.size() - next)]);
    team.checkpoint();
  }
  return gather_rows(centroids, order);
}

Matrix<float> pack_cells(const Matrix<const float>& rows, const CellLevel& cells, Team& team) {
  const Matrix<const float>& centroids = cells.centroids;
  const Index depth = rows.cols();
  const Vector<Index> firsts = first_panels(cells.starts);
  Matrix<float> panels(firsts[centroids.rows()], panel_floats(depth));
  team.parallel_for(centroids.rows(), 16, [&](Index begin, Index end) {
    std::fill(panels.row(firsts[begin]), panels.row(firsts[end]), 0);
    const Vector<float> local(depth);
    for (Index cell = begin; cell < end; ++cell) {
      for (Index at = cells.starts[cell]; at < cells.starts[cell + 1]; ++at) {
        prefetch(rows.row(cells.members[std::min(at + 4, rows.rows() - 1)]), depth);
        const float* const row = rows.row(cells.members[at]);
        std::transform(row, row + depth, centroids.row(cell), local.begin(), std::minus());
        pack_for_distance(panels, (firsts[cell] * kPanelWidth) + at - cells.starts[cell], local.data());
      }
    }
  });
  return panels;
}

std::vector<CellLevel> sort_into_cells(const Matrix<const float>& rows, Index count, Random& random,
                                       Team& team) {
  const auto levels_above = [&](const Matrix<const float>& centroids) {
    if (count <= kMostInTopLevel) return std::vector<CellLevel>();
    return sort_into_cells(centroids, round_up(count / kUpperCellSize, kPanelWidth), random, team);
  };
  const auto assign = [&](const Matrix<const float>& sample, const Matrix<const float>& centroids) {
    return near_centroids(sample, centroids, levels_above(centroids), team);
  };
  Matrix<float> centroids = rough_centroids(rows, count, assign, random, team);
  std::vector<CellLevel> levels = levels_above(centroids);
  if (levels.empty()) {
    centroids = chain(centroids, team);
  } else {
    // Cells are numbered in the order of the level above, which keeps near cells together.
    centroids = gather_rows(centroids, levels[0].members);
    const Vector<Id> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    levels[0].members = numbers;
  }
  const Groups cells = group_by(near_centroids(rows, centroids, levels, team), count);
  CellLevel level{.centroids = centroids,
                  .starts = cells.starts,
                  .members = cells.members,
                  .panels = {},
                  .probes = kProbesToAssign};
  level.panels = pack_cells(rows, level, team);
  levels.insert(levels.begin(), level);
  return levels;
}

}  // namespace

std::vector<CellLevel> make_levels(const Matrix<const float>& sketches, std::uint64_t seed, Team& team) {
  // On one level, routing costs in proportion to the cells and scanning to their size; 2 sqrt(n) balances
  // them.
  const Index size = sketches.rows();
  const Index count = std::max(static_cast<Index>(2 * std::sqrt(size)), size / kCellSize);
  Random random(seed, 0);
  team.report("Sorting rows into cells", 0);
  return sort_into_cells(sketches, std::min(size, round_up(count, kPanelWidth)), random, team);
}

template <class T>
Matrix<float> pack_points(const CellIndex& index, const DensePoints<T>& points, Team& team) {
  validate(points);
  require(!index.levels.empty(), "the index has no cells");
  validate(index.levels[0], points.size(), sketch_depth(index.projection, points.dimensions()));
  return pack_cells(sketch_rows(index.projection, points, team), index.levels[0], team);
}

template Matrix<float> pack_points(const CellIndex&, const DensePoints<float>&, Team&);
template Matrix<float> pack_points(const CellIndex&, const DensePoints<double>&, Team&);

Vector<Id> near_centroids(const Matrix<const float>& rows, const Matrix<const float>& centroids,
                          std::span<const CellLevel> above, Team& team) {
  if (above.empty()) return nearest_centroids(rows, centroids, team);
  const CellScanner scanner(above, centroids.rows(), rows.cols());
  Vector<Id> near(rows.rows());
  team.parallel_for(rows.rows(), 2048, [&](Index begin, Index end) {
    const Matrix<const float> batch = slice_rows(rows, begin, end);
    const Shortlists lists =
        scanner.shortlist(batch, scanner.route(batch, kProbesToAssign, team), 1, 1, team);
    for (Index i = begin; i < end; ++i) near[i] = lists[i - begin].size() > 0 ? lists[i - begin].id(0) : 0;
  });
  return near;
}

}  // namespace fewlabel
