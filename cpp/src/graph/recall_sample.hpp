// The points on which an approximate search measures its own recall.
#pragma once

#include <algorithm>

#include "fewlabel/random.hpp"
#include "graph/nearest.hpp"

namespace fewlabel {

inline constexpr const char* kPlanStage = "Measuring recall";

struct RecallSample {
  Vector<const Id> points;
  Vector<const Id> rows;  // of the points' matrix
  Neighbors truth;        // for the caller to fill; each point is its own first neighbour
};

// 256 points measure a recall of 0.98 to about 0.004. Larger inputs can afford more.
template <class Storage>
RecallSample draw_recall_sample(const Points<Storage>& points, const PlanOptions& options) {
  validate(points);
  require(options.neighbors >= 2, "planning needs a neighbour besides the point itself");
  require(options.recall > 0 && options.recall <= 1, "the recall must lie in (0, 1]");
  require(options.effort > 0, "the effort must be positive");
  const Vector<Id> chosen =
      Random(options.seed, 1).sample(std::clamp<Index>(points.size() / 512, 256, 512), points.size());
  const Vector<Id> rows(chosen.size());
  std::ranges::transform(chosen, rows.begin(), [&](Id point) { return points.rows[point]; });
  return {.points = chosen,
          .rows = rows,
          .truth = start_search(points, {points.matrix, rows}, options.neighbors)};
}

}  // namespace fewlabel
