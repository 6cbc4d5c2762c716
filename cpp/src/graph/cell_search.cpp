// Approximate search: route each query's sketch to nearby cells, shortlist points by their sketches, and
// measure the shortlist in the full space.
#include <vector>

#include "graph/cell_scanner.hpp"
#include "graph/nearest.hpp"
#include "graph/sketch.hpp"
#include "linalg/kmeans.hpp"

namespace fewlabel {
namespace {

// Searches exactly for the queries whose cells held too few points.
template <class T>
void complete(const DensePoints<T>& points, const DensePoints<T>& queries, const Vector<bool>& answered,
              const Neighbors& result, Team& team) {
  std::vector<Index> missing;
  std::vector<Id> rows;
  for (Index query = 0; query < queries.size(); ++query) {
    if (answered[query]) continue;
    missing.push_back(query);
    rows.push_back(queries.rows[query]);
  }
  if (missing.empty()) return;
  const Index count = result.ids.cols();
  const Neighbors exact =
      search_exact<T>(points, {queries.matrix, {rows.data(), std::ssize(rows)}}, count, team);
  for (Index i = 0; i < std::ssize(missing); ++i) {
    std::copy_n(exact.ids.row(i), count, result.ids.row(missing[i]));
    std::copy_n(exact.distances.row(i), count, result.distances.row(missing[i]));
  }
}

}  // namespace

template <class T>
Neighbors search_cells(const CellIndex& index, const DensePoints<T>& points,
                       const std::optional<DensePoints<T>>& new_queries, Index count, Team& team) {
  const DensePoints<T>& queries = new_queries ? *new_queries : points;
  Neighbors result = start_search(points, queries, count);
  const CellScanner scanner(index, points.size(), points.dimensions());
  const Index probes = std::clamp<Index>(index.probes, 1, scanner.cells());
  const Index candidates = std::clamp(index.candidates, count, points.size());

  // Queries are taken cell by cell, so that a range of them reads the same cells and the same rows.
  Matrix<float> sketches;
  Vector<const Id> order = index.members;
  if (new_queries) {
    sketches = sketch_rows(index.projection, queries, team);
    order = group_by(nearest_centroids(sketches, index.centroids, team), scanner.cells()).members;
  }

  const auto answered = Vector<bool>::filled(queries.size(), false);
  const auto search = [&](Index begin, Index end) {
    const Matrix<float> batch =
        new_queries ? gather_rows(sketches, order.slice(begin, end)) : scanner.member_sketches(begin, end);
    const Shortlists lists = scanner.shortlist(batch, scanner.route(batch, probes), candidates, team);
    Nearest nearest(count);
    for (Index i = 0; i < lists.size(); ++i) {
      const Id query = order[begin + i];
      for (Index c = 0; c < lists[i].size(); ++c) {
        const Id point = lists[i].id(c);
        nearest.offer(true_distance(row_of(queries, query), row_of(points, point), points.dimensions()),
                      point);
      }
      answered[query] = nearest.full();
      nearest.finish(result, query);
      if (i % 16 == 0) team.checkpoint();
    }
  };
  team.parallel_for(queries.size(), std::clamp<Index>((Index{1} << 17U) / candidates, 1, 768), search,
                    kSearchStage);
  complete(points, queries, answered, result, team);
  return result;
}

template Neighbors search_cells(const CellIndex&, const DensePoints<float>&,
                                const std::optional<DensePoints<float>>&, Index, Team&);
template Neighbors search_cells(const CellIndex&, const DensePoints<double>&,
                                const std::optional<DensePoints<double>>&, Index, Team&);

}  // namespace fewlabel
