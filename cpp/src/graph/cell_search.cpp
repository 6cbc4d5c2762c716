// Approximate search: route each query's sketch to nearby cells, shortlist points by their sketches, and
// measure the shortlist in the full space.
#include <array>
#include <vector>

#include "graph/cell_levels.hpp"
#include "graph/cell_scanner.hpp"
#include "graph/nearest.hpp"
#include "graph/sketch.hpp"
#include "linalg/kmeans.hpp"
#include "linalg/prefetch.hpp"

namespace fewlabel {
namespace {

constexpr Index kMostCounted = 32;

// The true distances to the listed points. Their rows come from far down the memory hierarchy, so several
// are read at once, and nothing that depends on a distance is done in between.
template <class T>
void measure(const T* query, const DensePoints<T>& points, const Shortlist& list, double* distances) {
  constexpr Index kAtOnce = 4;
  const Index width = points.dimensions();
  for (Index first = 0; first < list.size(); first += kAtOnce) {
    const Index count = std::min(kAtOnce, list.size() - first);
    std::array<const T*, kAtOnce> rows{};
    for (Index i = 0; i < kAtOnce; ++i) rows[i] = row_of(points, list.id(first + std::min(i, count - 1)));
    const std::array<T, kAtOnce> sums = squared_distances(query, rows, width);
    for (Index i = 0; i < count; ++i) distances[first + i] = in_range(sums[i], query, rows[i], width);
  }
}

// Starts fetching what a later query will touch. The processor follows a long row by itself.
template <class T>
void look_ahead(const DensePoints<T>& points, const Shortlist& list, const Neighbors& result, Index query) {
  for (Index i = 0; i < list.size(); ++i)
    prefetch(row_of(points, list.id(i)), std::min<Index>(points.dimensions(), 64));
  prefetch(result.ids.row(query), result.ids.cols());
  prefetch(result.distances.row(query), result.ids.cols());
}

// Writes a query's nearest candidates. Each one's place is the number that beat it: with few candidates,
// comparing all pairs without a branch is quicker than a heap.
void place_by_counting(const Shortlist& list, const double* distances, const Neighbors& result, Index query) {
  std::array<std::int64_t, kMostCounted> bits;
  std::array<std::int64_t, kMostCounted> ties;
  const Index size = list.size();
  for (Index i = 0; i < size; ++i) {
    bits[i] = static_cast<std::int64_t>(rank_bits(distances[i]));
    ties[i] = (list.id(i) * kMostCounted) + i;  // distinct even if a damaged index repeats a point
  }
  for (Index i = 0; i < size; ++i) {
    Index place = 0;  // the lowest of the bits is clear, and so free to break a tie
#pragma omp simd reduction(+ : place)
    for (Index j = 0; j < size; ++j)
      place += static_cast<Index>((bits[j] | static_cast<Index>(ties[j] >= ties[i])) <= bits[i]);
    if (place >= result.ids.cols()) continue;
    result.ids(query, place) = list.id(i);
    result.distances(query, place) = std::sqrt(std::bit_cast<double>(bits[i]));
  }
}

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
  const CellScanner scanner(index.levels, points.size(), sketch_depth(index.projection, points.dimensions()));
  const Index candidates = std::clamp(index.candidates, count, points.size());

  // Queries are taken cell by cell, so that a range of them reads the same cells and the same rows.
  Matrix<float> sketches;
  Vector<const Id> order = index.levels[0].members;
  if (new_queries) {
    sketches = sketch_rows(index.projection, queries, team);
    const Vector<Id> cells =
        near_centroids(sketches, index.levels[0].centroids, std::span(index.levels).subspan(1), team);
    order = group_by(cells, scanner.cells()).members;
  }

  const auto answered = Vector<bool>::filled(queries.size(), false);
  const auto search = [&](Index begin, Index end) {
    const Matrix<float> batch =
        new_queries ? gather_rows(sketches, order.slice(begin, end)) : scanner.member_sketches(begin, end);
    const Shortlists lists = scanner.shortlist(batch, scanner.route(batch, scanner.probes(), team),
                                               candidates, residual_cosine(index.projection), team);
    Nearest nearest(count);
    const Vector<double> distances(candidates);
    for (Index i = 0; i < lists.size(); ++i) {
      const Id query = order[begin + i];
      if (i + 1 < lists.size()) look_ahead(points, lists[i + 1], result, order[begin + i + 1]);
      measure(row_of(queries, query), points, lists[i], distances.data());
      answered[query] = lists[i].size() >= count;
      if (lists[i].size() <= kMostCounted) {
        place_by_counting(lists[i], distances.data(), result, query);
      } else {
        for (Index c = 0; c < lists[i].size(); ++c) nearest.offer(distances[c], lists[i].id(c));
        nearest.finish(result, query);
      }
      if (i % 16 == 0) team.checkpoint();
    }
  };
  // Among more cells, it takes more queries to share each cell that is read from memory.
  const Index batch_size = std::clamp<Index>(queries.size() / 128, 768, 3072);
  team.parallel_for(queries.size(), std::clamp<Index>((Index{1} << 17U) / candidates, 1, batch_size), search,
                    kSearchStage);
  complete(points, queries, answered, result, team);
  return result;
}

template Neighbors search_cells(const CellIndex&, const DensePoints<float>&,
                                const std::optional<DensePoints<float>>&, Index, Team&);
template Neighbors search_cells(const CellIndex&, const DensePoints<double>&,
                                const std::optional<DensePoints<double>>&, Index, Team&);

}  // namespace fewlabel
