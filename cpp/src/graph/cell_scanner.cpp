#include "graph/cell_scanner.hpp"

#include <numeric>

namespace fewlabel {

constexpr const char* kForeign = "the index does not belong to these points";

Vector<Index> first_panels(const Vector<const Index>& starts) {
  Vector<Index> firsts(starts.size());
  firsts[0] = 0;
  for (Index cell = 0; cell + 1 < starts.size(); ++cell) {
    firsts[cell + 1] = firsts[cell] + divide_up(starts[cell + 1] - starts[cell], kPanelWidth);
  }
  return firsts;
}

void validate(const CellLevel& level, Index points, Index depth) {
  const Index cells = level.centroids.rows();
  require(cells > 0 && 2 * cells < kMaxId && level.centroids.cols() == depth &&
              level.starts.size() == cells + 1 && level.members.size() == points,
          kForeign);
  require_offsets(level.starts, points, kForeign);
  require_ids(level.members, 0, points, kForeign);
}

CellScanner::CellScanner(std::span<const CellLevel> levels, Index points, Index depth) {
  constexpr std::size_t kMostLevels = 8;  // 2^31 points need five
  require(!levels.empty() && levels.size() <= kMostLevels, kForeign);
  level_ = levels[0];
  validate(level_, points, depth);
  first_panels_ = first_panels(level_.starts);
  require(level_.panels.rows() == first_panels_[cells()] && level_.panels.cols() == panel_floats(depth),
          kForeign);
  if (levels.size() > 1) {
    above_ = std::make_shared<CellScanner>(levels.subspan(1), cells(), depth);
  } else {
    centroid_panels_ = pack_for_distance(level_.centroids);
  }
}

Matrix<float> CellScanner::member_sketches(Index begin, Index end) const {
  Matrix<float> sketches(end - begin, depth());
  Index cell = std::ranges::upper_bound(level_.starts, begin) - level_.starts.begin() - 1;
  for (Index at = begin; at < end; ++at) {
    while (at >= level_.starts[cell + 1]) ++cell;
    const float* const packed =
        panel_slot(level_.panels, (first_panels_[cell] * kPanelWidth) + at - level_.starts[cell]);
    const float* const centroid = level_.centroids.row(cell);
    float* const sketch = sketches.row(at - begin);
    for (Index t = 0; t < depth(); ++t) sketch[t] = centroid[t] - (0.5F * packed[(t + 1) * kPanelWidth]);
  }
  return sketches;
}

Shortlists CellScanner::route(const Matrix<const float>& queries, Index probes, Team& team) const {
  if (above_)
    return above_->shortlist(queries, above_->route(queries, above_->probes(), team), probes, 1, team);
  Shortlists routes(queries.rows(), probes);
  const Matrix<float> scores(kTileRows, centroid_panels_.rows() * kPanelWidth);
  const Vector<Id> hits(cells());
  const Vector<Id> numbers(cells());
  std::iota(numbers.begin(), numbers.end(), 0);
  for (Index first = 0; first < queries.rows(); first += kTileRows) {
    const Index count = std::min(kTileRows, queries.rows() - first);
    multiply_panels(queries.row(first), count, depth(), centroid_panels_.data(), centroid_panels_.rows(),
                    scores.data(), scores.cols());
    for (Index r = 0; r < count; ++r) {
      const float norm = squared_norm(queries.row(first + r), depth());
      routes[first + r].offer_all(scores.row(r), norm, numbers.data(), cells(), hits.data());
      routes[first + r].trim();
    }
  }
  return routes;
}

Shortlists CellScanner::shortlist(const Matrix<const float>& queries, const Shortlists& routes, Index count,
                                  float residual_weight, Team& team) const {
  Shortlists lists(queries.rows(), count);
  scan(queries, routes, residual_weight, lists, team);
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
  const float* const centroid = level_.centroids.row(cell);
  const Index last = depth() - 1;
  for (Index t = 0; t <= last; ++t) out[t] = query[t] - centroid[t];
  const float norm = squared_distance(query, centroid, depth());
  if (residual_weight == 1) return norm;
  const float plain = query[last] - centroid[last];
  out[last] = (residual_weight * query[last]) - centroid[last];
  return norm - (plain * plain) + (out[last] * out[last]);
}

}  // namespace fewlabel
