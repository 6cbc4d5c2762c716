// Choosing an approximate search's effort from the data. A sample of the points is searched exactly; where
// its true neighbours rank among the cells, and on the shortlists, tells how many of each reach the recall.
#include <cmath>
#include <vector>

#include "graph/cell_scanner.hpp"
#include "graph/nearest.hpp"
#include "graph/recall_sample.hpp"
#include "graph/sketch.hpp"
#include "linalg/kmeans.hpp"

namespace fewlabel {
namespace {

constexpr Index kSampleGrain = 32;

// A query's time, in multiply-adds of the panel product.
struct Cost {
  double scanning = 0;
  double measuring = 0;
  double total() const { return scanning + measuring; }
};

struct Plan {
  CellIndex index;
  Cost cost;
};

// Measures every point that its sketch, a lower bound, cannot rule out: an exact search.
template <class T>
class BoundedNearest {
 public:
  BoundedNearest(const DensePoints<T>& points, Id query, Index count, double scale, float sketch_norm)
      : points_(&points),
        query_(query),
        squared_scale_(scale * scale),
        slack_(1e-5 * sketch_norm),
        nearest_(count) {}

  float limit() const { return limit_; }

  void offer(float bound, Id point) {
    if (bound > limit_) return;
    nearest_.offer(true_distance(row_of(*points_, query_), row_of(*points_, point), points_->dimensions()),
                   point);
    limit_ = float_above((1.01 * nearest_.limit() * squared_scale_) + slack_);
  }

  Nearest& nearest() { return nearest_; }

 private:
  const DensePoints<T>* points_;
  Id query_;
  double squared_scale_;
  double slack_;  // for rounding in the sketches
  Nearest nearest_;
  float limit_ = std::numeric_limits<float>::infinity();
};

template <class T>
void find_truth(const CellIndex& index, const DensePoints<T>& points, const Matrix<const float>& sketches,
                const RecallSample& sample, Team& team) {
  const CellScanner scanner(index, points.size(), points.dimensions());
  const auto search = [&](Index begin, Index end) {
    const Matrix<float> batch = gather_rows(sketches, sample.points.slice(begin, end));
    std::vector<BoundedNearest<T>> collectors;
    collectors.reserve(end - begin);
    for (Index i = begin; i < end; ++i) {
      collectors.emplace_back(points, sample.points[i], sample.truth.ids.cols(), index.projection.scale,
                              squared_norm(batch.row(i - begin), batch.cols()));
    }
    scanner.scan(batch, scanner.route(batch, scanner.cells()), 1, collectors, team);
    for (Index i = begin; i < end; ++i) collectors[i - begin].nearest().finish(sample.truth, i);
  };
  team.parallel_for(sample.points.size(), kSampleGrain, search, kPlanStage);
}

// How many of the lowest ranks cover a `share` of `ranks`.
Index count_covering(const Matrix<Index>& ranks, double share) {
  std::vector<Index> sorted(ranks.items().begin(), ranks.items().end());
  const auto covered = static_cast<Index>(std::ceil(share * static_cast<double>(sorted.size())));
  const auto last = sorted.begin() + std::clamp<Index>(covered - 1, 0, std::ssize(sorted) - 1);
  std::nth_element(sorted.begin(), last, sorted.end());
  return *last + 1;
}

class Planner {
 public:
  Planner(const CellIndex& index, const Matrix<const float>& sketches, const RecallSample& sample, Team& team)
      : index_(index), sketches_(sketches), sample_(sample), team_(team) {}

  // The cheapest of a few ways to share the allowed misses between cells and shortlists.
  std::optional<Plan> cheapest(double recall) const {
    const Matrix<Index> cell_ranks = rank_cells();
    std::optional<Plan> best;
    Index tried = 0;
    for (const double share : {0.7, 0.45, 0.2}) {
      const Index probes = std::min(scanner_.cells(), count_covering(cell_ranks, 1 - (share * (1 - recall))));
      if (probes == std::exchange(tried, probes)) continue;
      const std::optional<Plan> plan = plan_with(probes, recall);
      if (plan && (!best || plan->cost.total() < best->cost.total())) best = plan;
    }
    return best;
  }

 private:
  // For each sample point's true neighbours, itself aside, ranker(batch)(query, neighbour).
  template <class Ranker>
  Matrix<Index> rank_neighbors(const Ranker& ranker) const {
    Matrix<Index> ranks(sample_.points.size(), sample_.truth.ids.cols() - 1);
    team_.parallel_for(ranks.rows(), kSampleGrain, [&](Index begin, Index end) {
      const auto rank = ranker(gather_rows(sketches_, sample_.points.slice(begin, end)), begin);
      for (Index i = begin; i < end; ++i) {
        for (Index j = 0; j < ranks.cols(); ++j) ranks(i, j) = rank(i - begin, sample_.truth.ids(i, j + 1));
      }
    });
    return ranks;
  }

  Matrix<Index> rank_cells() const {
    const Vector<Id> cell_of(sketches_.rows());
    for (Id cell = 0; cell < scanner_.cells(); ++cell) {
      for (Index at = index_.starts[cell]; at < index_.starts[cell + 1]; ++at)
        cell_of[index_.members[at]] = cell;
    }
    return rank_neighbors([&](const Matrix<const float>& batch, Index) {
      return [&, routes = scanner_.route(batch, scanner_.cells())](Index query, Id point) {
        return routes[query].rank_of(cell_of[point]);
      };
    });
  }

  std::optional<Plan> plan_with(Index probes, double recall) const {
    const Index count = sample_.truth.ids.cols();
    const Index longest = std::min(sketches_.rows(), std::max<Index>(2048, 8 * count));
    const auto scanned = Vector<Index>::filled(sample_.points.size(), 0);
    const Matrix<Index> ranks = rank_neighbors([&](const Matrix<const float>& batch, Index first) {
      const Shortlists routes = scanner_.route(batch, probes);
      for (Index query = 0; query < routes.size(); ++query) {
        scanned[first + query] = scanner_.points_in(routes[query]);
      }
      return [lists = scanner_.shortlist(batch, routes, longest, team_)](Index query, Id point) {
        return lists[query].rank_of(point);
      };
    });
    Plan plan{.index = index_, .cost = {}};
    plan.index.probes = probes;
    plan.index.candidates = std::max(count, count_covering(ranks, recall));
    if (plan.index.candidates > longest) return std::nullopt;

    // The constants are the measured costs of selection, of a visit to a cell, and of fetching a row.
    const Index mean_scanned = std::reduce(scanned.begin(), scanned.end()) / scanned.size();
    plan.cost.scanning =
        static_cast<double>(((scanner_.cells() + mean_scanned) * (scanner_.depth() + 16)) + (1500 * probes));
    plan.cost.measuring = static_cast<double>(plan.index.candidates * ((4 * dimensions()) + 1500));
    return plan;
  }

  Index dimensions() const { return index_.projection.centre.size(); }

  const CellIndex& index_;
  Matrix<const float> sketches_;
  const RecallSample& sample_;
  Team& team_;
  CellScanner scanner_{index_, sketches_.rows(), dimensions()};
};

}  // namespace

template <class T>
std::optional<CellIndex> build_cells(const DensePoints<T>& points, const PlanOptions& options, Team& team) {
  const RecallSample sample = draw_recall_sample(points, options);
  const Projection frame = fit_frame(points);
  const Index dimensions = points.dimensions();

  std::optional<CellIndex> best;
  double best_cost = 0.7 * static_cast<double>(points.size() * (dimensions + 8));  // of exact search
  bool truth_known = false;
  // Longer sketches are tried only when short ones leave too many rows to measure.
  for (const Index depth : {64, 256}) {
    const bool whole = 4 * dimensions <= 5 * depth;
    Random random(options.seed, depth);
    const Projection projection = whole ? frame : fit_basis(frame, points, depth, random, team);
    const Matrix<float> sketches = sketch_rows(projection, points, team);
    const CellIndex index = make_cells(projection, sketches, options.seed, team);
    if (!std::exchange(truth_known, true)) find_truth(index, points, sketches, sample, team);

    const std::optional<Plan> plan = Planner(index, sketches, sample, team).cheapest(options.recall);
    if (plan && plan->cost.total() < best_cost) {
      best = plan->index;
      best_cost = plan->cost.total();
    }
    if (whole || (plan && plan->cost.measuring < 4 * plan->cost.scanning)) break;
  }
  return best;
}

template std::optional<CellIndex> build_cells(const DensePoints<float>&, const PlanOptions&, Team&);
template std::optional<CellIndex> build_cells(const DensePoints<double>&, const PlanOptions&, Team&);

}  // namespace fewlabel
