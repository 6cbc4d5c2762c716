#include "graph/cell_scanner.hpp"

#include <cmath>
#include <numeric>

#include "graph/sketch.hpp"
#include "linalg/kmeans.hpp"

namespace fewlabel {
namespace {

// Two rows' squared distance is |p - p'|^2 + r^2 + r'^2 - 2 c r r', where p is the part inside the basis,
// r the residual's length and c the cosine between the residuals. For one query that is, up to a constant,
// |p - p'|^2 + (c r - r')^2. Near neighbours' residuals agree in part: assuming c = 0.6 instead of ignoring
// them saves about a quarter of the candidates at equal recall.
constexpr float kResidualCosine = 0.6F;

Vector<Index> first_panels(const Vector<const Index>& starts) {
  Vector<Index> firsts(starts.size());
  firsts[0] = 0;
  for (Index cell = 0; cell + 1 < starts.size(); ++cell) {
    firsts[cell + 1] = firsts[cell] + divide_up(starts[cell + 1] - starts[cell], kPanelWidth);
  }
  return firsts;
}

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

}  // namespace

CellIndex make_cells(const Projection& projection, const Matrix<const float>& sketches, std::uint64_t seed,
                     Team& team) {
  // Routing costs in proportion to the cells and scanning to their size; this balances the two.
  const Index depth = sketches.cols();
  const auto balanced = static_cast<Index>(2 * std::sqrt(sketches.rows()));
  const Index count = std::min(sketches.rows(), round_up(balanced, kPanelWidth));
  Random random(seed, 0);
  team.report("Sorting rows into cells", 0);
  const Matrix<float> centroids = chain(rough_centroids(sketches, count, random, team), team);
  const Groups cells = group_by(nearest_centroids(sketches, centroids, team), count);

  const Vector<Index> firsts = first_panels(cells.starts);
  const Matrix<float> panels(firsts[count], panel_floats(depth));
  team.parallel_for(count, 16, [&](Index begin, Index end) {
    std::fill(panels.row(firsts[begin]), panels.row(firsts[end]), 0);
    const Vector<float> local(depth);
    for (Index cell = begin; cell < end; ++cell) {
      for (Index at = cells.starts[cell]; at < cells.starts[cell + 1]; ++at) {
        const float* const sketch = sketches.row(cells.members[at]);
        std::transform(sketch, sketch + depth, centroids.row(cell), local.begin(), std::minus());
        pack_for_distance(panels, (firsts[cell] * kPanelWidth) + at - cells.starts[cell], local.data());
      }
    }
  });
  return {.projection = projection,
          .centroids = centroids,
          .starts = cells.starts,
          .members = cells.members,
          .panels = panels};
}

CellScanner::CellScanner(const CellIndex& index, Index points, Index dimensions) : index_(index) {
  const char* const message = "the index does not belong to these points";
  require(cells() > 0 && 2 * cells() < kMaxId && depth() == sketch_depth(index.projection, dimensions) &&
              index.starts.size() == cells() + 1 && index.members.size() == points,
          message);
  require_offsets(index.starts, points, message);
  require_ids(index.members, 0, points, message);
  first_panels_ = first_panels(index.starts);
  require(index.panels.rows() == first_panels_[cells()] && index.panels.cols() == panel_floats(depth()),
          message);
  centroid_panels_ = pack_for_distance(index.centroids);
}

Matrix<float> CellScanner::member_sketches(Index begin, Index end) const {
  Matrix<float> sketches(end - begin, depth());
  Index cell = std::ranges::upper_bound(index_.starts, begin) - index_.starts.begin() - 1;
  for (Index at = begin; at < end; ++at) {
    while (at >= index_.starts[cell + 1]) ++cell;
    const float* const packed =
        panel_slot(index_.panels, (first_panels_[cell] * kPanelWidth) + at - index_.starts[cell]);
    const float* const centroid = index_.centroids.row(cell);
    float* const sketch = sketches.row(at - begin);
    for (Index t = 0; t < depth(); ++t) sketch[t] = centroid[t] - (0.5F * packed[(t + 1) * kPanelWidth]);
  }
  return sketches;
}

Shortlists CellScanner::route(const Matrix<const float>& queries, Index probes) const {
  Shortlists routes(queries.rows(), probes);
  const Matrix<float> scores(kTileRows, centroid_panels_.rows() * kPanelWidth);
  const Vector<Id> hits(cells());
  for (Index first = 0; first < queries.rows(); first += kTileRows) {
    const Index count = std::min(kTileRows, queries.rows() - first);
    multiply_panels(queries.row(first), count, depth(), centroid_panels_.data(), centroid_panels_.rows(),
                    scores.data(), scores.cols());
    for (Index r = 0; r < count; ++r) {
      const float* const row = scores.row(r);
      const float norm = squared_norm(queries.row(first + r), depth());
      const Index found =
          positions_at_most(row, cells(), bound_on_smallest(row, cells(), probes), hits.data());
      for (Index h = 0; h < found; ++h) routes[first + r].offer(row[hits[h]] + norm, hits[h]);
      routes[first + r].trim();
    }
  }
  return routes;
}

Shortlists CellScanner::shortlist(const Matrix<const float>& queries, const Shortlists& routes, Index count,
                                  Team& team) const {
  Shortlists lists(queries.rows(), count);
  scan(queries, routes, kResidualCosine, lists, team);
  for (Index query = 0; query < lists.size(); ++query) lists[query].trim();
  return lists;
}

Groups CellScanner::plan_visits(const Shortlists& routes) const {
  Index total = 0;
  for (Index query = 0; query < routes.size(); ++query) total += routes[query].size();
  const Vector<Id> visits(total);
  const Vector<Id> visitors(total);
  for (Index query = 0, at = 0; query < routes.size(); ++query) {
    const Shortlist& route = routes[query];
    if (route.size() == 0) continue;
    const Id nearest = route.best();
    for (Index i = 0; i < route.size(); ++i, ++at) {
      visits[at] = route.id(i) + (route.id(i) == nearest ? 0 : static_cast<Id>(cells()));
      visitors[at] = static_cast<Id>(query);
    }
  }
  Groups groups = group_by(visits, 2 * cells());
  for (Id& member : groups.members) member = visitors[member];
  return groups;
}

float CellScanner::localise(const float* query, Index cell, float residual_weight, float* out) const {
  const float* const centroid = index_.centroids.row(cell);
  const Index last = depth() - 1;
  for (Index t = 0; t <= last; ++t) out[t] = query[t] - centroid[t];
  const float norm = squared_distance(query, centroid, depth());
  if (!has_basis(index_.projection)) return norm;
  const float plain = query[last] - centroid[last];
  out[last] = (residual_weight * query[last]) - centroid[last];
  return norm - (plain * plain) + (out[last] * out[last]);
}

}  // namespace fewlabel
