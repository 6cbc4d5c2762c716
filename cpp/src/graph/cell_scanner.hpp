// Scanning the cells of a CellIndex. Everything here works on sketches; no original row is read.
#pragma once

#include <array>
#include <memory>
#include <span>

#include "fewlabel/neighbors.hpp"
#include "linalg/grouping.hpp"
#include "linalg/panels.hpp"
#include "linalg/selection.hpp"

namespace fewlabel {

// The first panel of each cell, and the number of panels.
Vector<Index> first_panels(const Vector<const Index>& starts);

// Throws unless the cells hold that many points of `depth` coordinates. The panels are not looked at.
void validate(const CellLevel& level, Index points, Index depth);

// Scans the first of some levels, and finds its cells through the others.
class CellScanner {
 public:
  // Throws unless the levels are well formed for that many points of `depth` coordinates.
  CellScanner(std::span<const CellLevel> levels, Index points, Index depth);

  Index cells() const { return level_.centroids.rows(); }
  Index depth() const { return level_.centroids.cols(); }
  Index cell_size(Index cell) const { return level_.starts[cell + 1] - level_.starts[cell]; }
  Index probes() const { return std::clamp<Index>(level_.probes, 1, cells()); }

  // How many points the cells of a route hold.
  Index points_in(const Shortlist& route) const {
    Index points = 0;
    for (Index i = 0; i < route.size(); ++i) points += cell_size(route.id(i));
    return points;
  }

  // The sketches of members[begin] .. members[end - 1].
  Matrix<float> member_sketches(Index begin, Index end) const;

  // Each query's `probes` nearest cells, of those that the level above leads to.
  Shortlists route(const Matrix<const float>& queries, Index probes, Team& team) const;

  // Each query's `count` most promising points in the cells that it was routed to.
  Shortlists shortlist(const Matrix<const float>& queries, const Shortlists& routes, Index count,
                       float residual_weight, Team& team) const;

  // Offers collectors[q] the points in query q's cells, as Shortlist::offer_all takes them. A score is the
  // squared distance between sketches, the query's residual length first multiplied by `residual_weight`.
  // Queries that share a cell are multiplied with it together.
  template <class Collectors>
  void scan(const Matrix<const float>& queries, const Shortlists& routes, float residual_weight,
            Collectors& collectors, Team& team) const;

 private:
  static constexpr Index kBlock = 256;  // points multiplied at a time

  // Visit v is to cell v % cells(). A query's nearest cell comes in the first round, which tightens its
  // limit before the rest. Members are query numbers.
  Groups plan_visits(const Shortlists& routes) const;

  // out = query - centroid, so that the product loses no precision in cells far from the origin.
  float localise(const float* query, Index cell, float residual_weight, float* out) const;

  CellLevel level_;
  Vector<Index> first_panels_;
  std::shared_ptr<const CellScanner> above_;
  Matrix<float> centroid_panels_;  // of the top level only
};

template <class Collectors>
void CellScanner::scan(const Matrix<const float>& queries, const Shortlists& routes, float residual_weight,
                       Collectors& collectors, Team& team) const {
  const Groups visits = plan_visits(routes);
  const Matrix<float> rows(kTileRows, depth());
  const Matrix<float> scores(kTileRows, kBlock);
  std::array<float, kTileRows> norms{};
  std::array<Id, kBlock> hits{};

  const auto scan_tile = [&](Index cell, const Id* visitors, Index count) {
    for (Index r = 0; r < count; ++r)
      norms[r] = localise(queries.row(visitors[r]), cell, residual_weight, rows.row(r));
    for (Index first = 0; first < cell_size(cell); first += kBlock) {
      const Index size = std::min(kBlock, cell_size(cell) - first);
      const Id* const members = &level_.members[level_.starts[cell] + first];
      multiply_panels(rows.data(), count, depth(),
                      level_.panels.row(first_panels_[cell] + (first / kPanelWidth)),
                      divide_up(size, kPanelWidth), scores.data(), kBlock);
      for (Index r = 0; r < count; ++r)
        collectors[visitors[r]].offer_all(scores.row(r), norms[r], members, size, hits.data());
    }
  };

  Index unchecked = 0;
  for (Index visit = 0; visit < 2 * cells(); ++visit) {
    const Index end = visits.starts[visit + 1];
    for (Index at = visits.starts[visit]; at < end; at += kTileRows) {
      scan_tile(visit % cells(), &visits.members[at], std::min(kTileRows, end - at));
      unchecked += cell_size(visit % cells());
      if (unchecked < 16 * kBlock) continue;
      unchecked = 0;
      team.checkpoint();
    }
  }
}

}  // namespace fewlabel
