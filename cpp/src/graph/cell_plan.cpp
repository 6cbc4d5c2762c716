// Choosing an approximate search's effort from the data. A sample of the points is searched exactly; where
// its true neighbours rank among the cells, and on the shortlists, tells how many of each reach the recall.
#include <atomic>
#include <cmath>
#include <vector>

#include "graph/cell_levels.hpp"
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
  double shortfall = 0;  // of recall, where the effort ran out

  bool beats(const Plan& other) const {
    return std::pair(shortfall, cost.total()) < std::pair(other.shortfall, other.cost.total());
  }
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

  void offer_all(const float* bounds, float offset, const Id* ids, Index size, Id* hits) {
    const T* const query = row_of(*points_, query_);
    for (const Id hit : std::span(hits, positions_at_most(bounds, size, limit_ - offset, hits))) {
      if (bounds[hit] + offset > limit_) continue;
      nearest_.offer(true_distance(query, row_of(*points_, ids[hit]), points_->dimensions()), ids[hit]);
      limit_ = float_above((1.01 * nearest_.limit() * squared_scale_) + slack_);
    }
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
  const CellScanner scanner(std::span(index.levels).first(1), points.size(), sketches.cols());
  const auto search = [&](Index begin, Index end) {
    const Matrix<float> batch = gather_rows(sketches, sample.points.slice(begin, end));
    std::vector<BoundedNearest<T>> collectors;
    collectors.reserve(end - begin);
    for (Index i = begin; i < end; ++i) {
      collectors.emplace_back(points, sample.points[i], sample.truth.ids.cols(), index.projection.scale,
                              squared_norm(batch.row(i - begin), batch.cols()));
    }
    scanner.scan(batch, scanner.route(batch, scanner.cells(), team), 1, collectors, team);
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

double share_below(const Matrix<Index>& ranks, Index limit) {
  const auto below = std::ranges::count_if(ranks.items(), [&](Index rank) { return rank < limit; });
  return static_cast<double>(below) / static_cast<double>(ranks.items().size());
}

// Measuring a candidate takes as long as scanning dozens of sketches, so a bound on the effort covers both.
Index longest_shortlist(const PlanOptions& options, Index points) {
  const Index longest = options.effort < points ? std::min<Index>(2048, options.effort / 16) : 2048;
  return std::min(points, std::max(longest, 8 * options.neighbors));
}

class Planner {
 public:
  Planner(CellIndex index, const Matrix<const float>& sketches, const RecallSample& sample,
          const PlanOptions& options, Team& team)
      : index_(std::move(index)),
        queries_(gather_rows(sketches, sample.points)),
        truth_(sample.truth.ids),
        options_(options),
        team_(team) {}

  // The cheapest of a few ways to share the allowed misses between cells and shortlists.
  std::optional<Plan> cheapest() {
    const double misses = 1 - options_.recall;
    for (Index level = std::ssize(index_.levels) - 1; level > 0; --level) {
      const Index wanted = count_covering(rank_cells(level), 1 - (0.15 * misses));
      // With fewer probes than placed it, a point could miss its own cell.
      index_.levels[level].probes = std::max(kProbesToAssign, affordable(level, wanted, options_.effort / 4));
    }
    const Matrix<Index> cell_ranks = rank_cells(0);
    std::optional<Plan> best;
    Index tried = 0;
    for (const double share : {0.7, 0.45, 0.2}) {
      const Index probes = affordable(0, count_covering(cell_ranks, 1 - (share * misses)), options_.effort);
      if (probes == std::exchange(tried, probes)) continue;
      index_.levels[0].probes = probes;
      // Where the effort buys too few cells, the shortlist still keeps nearly all that they hold.
      const std::optional<Plan> plan =
          plan_for(std::min(options_.recall, share_below(cell_ranks, probes) - (0.3 * misses)));
      if (plan && (!best || plan->beats(*best))) best = plan;
    }
    return best;
  }

 private:
  CellScanner scanner_of(Index level) const {
    return {std::span(index_.levels).subspan(level), index_.levels[level].members.size(), queries_.cols()};
  }

  // Where each sample point's true neighbours, itself aside, rank on lists(its batch), under their `names`.
  template <class Lists>
  Matrix<Index> rank_neighbors(const Vector<const Id>& names, const Lists& lists) const {
    Matrix<Index> ranks(queries_.rows(), truth_.cols() - 1);
    team_.parallel_for(ranks.rows(), kSampleGrain, [&](Index begin, Index end) {
      const Shortlists found = lists(slice_rows(queries_, begin, end));
      for (Index i = begin; i < end; ++i) {
        for (Index j = 0; j < ranks.cols(); ++j)
          ranks(i, j) = found[i - begin].rank_of(names[truth_(i, j + 1)]);
      }
    });
    return ranks;
  }

  // For each point, the cell that holds it at `level`. Level -1 is the points themselves.
  Vector<Id> cells_at(Index level) const {
    const Vector<Id> names(index_.levels[0].members.size());
    std::iota(names.begin(), names.end(), 0);
    for (const CellLevel& cells : std::span(index_.levels).first(level + 1)) {
      const Vector<Id> cell_of(cells.members.size());
      for (Id cell = 0; cell < cells.centroids.rows(); ++cell) {
        for (const Id member : cells.members.slice(cells.starts[cell], cells.starts[cell + 1]))
          cell_of[member] = cell;
      }
      for (Id& name : names) name = cell_of[name];
    }
    return names;
  }

  Matrix<Index> rank_cells(Index level) const {
    const CellScanner scanner = scanner_of(level);
    return rank_neighbors(cells_at(level), [&](const Matrix<const float>& batch) {
      return scanner.route(batch, scanner.cells(), team_);
    });
  }

  // How many members a query meets, on average, in `probes` cells of a level.
  Index mean_scanned(Index level, Index probes) const {
    const CellScanner scanner = scanner_of(level);
    std::atomic<Index> total = 0;
    team_.parallel_for(queries_.rows(), kSampleGrain, [&](Index begin, Index end) {
      const Shortlists routes = scanner.route(slice_rows(queries_, begin, end), probes, team_);
      for (Index query = 0; query < routes.size(); ++query) total += scanner.points_in(routes[query]);
    });
    return total / queries_.rows();
  }

  // The probes, up to `wanted`, that scan no more than `effort` members; at least one.
  Index affordable(Index level, Index wanted, Index effort) const {
    Index probes = std::min(wanted, index_.levels[level].centroids.rows());
    while (probes > 1 && effort < index_.levels[level].members.size()) {
      const Index scanned = mean_scanned(level, probes);
      if (scanned <= effort) break;
      probes = std::max<Index>(1, probes * effort / scanned);
    }
    return probes;
  }

  // The shortlist's length for `recall`, given the probes.
  std::optional<Plan> plan_for(double recall) const {
    const Index count = truth_.cols();
    const Index size = index_.levels[0].members.size();
    const Index longest = longest_shortlist(options_, size);
    const CellScanner scanner = scanner_of(0);
    const Matrix<Index> ranks = rank_neighbors(cells_at(-1), [&](const Matrix<const float>& batch) {
      return scanner.shortlist(batch, scanner.route(batch, scanner.probes(), team_), longest,
                               residual_cosine(index_.projection), team_);
    });
    const Index needed = std::max(count, count_covering(ranks, recall));
    if (needed > longest && options_.effort >= size) return std::nullopt;
    Plan plan{.index = index_, .cost = {}};
    plan.index.candidates = std::min(needed, longest);
    plan.shortfall = std::max(0.0, options_.recall - share_below(ranks, plan.index.candidates));

    // The constants are the measured costs of selection, of a visit to a cell, and of fetching a row.
    const Index per_pair = queries_.cols() + 16;
    Index scanning = index_.levels.back().centroids.rows() * per_pair;
    for (Index level = 0; level < std::ssize(index_.levels); ++level) {
      const Index probes = index_.levels[level].probes;
      scanning += (mean_scanned(level, probes) * per_pair) + (1500 * probes);
    }
    plan.cost.scanning = static_cast<double>(scanning);
    plan.cost.measuring =
        static_cast<double>(plan.index.candidates * ((4 * index_.projection.centre.size()) + 1500));
    return plan;
  }

  CellIndex index_;
  Matrix<const float> queries_;  // the sample's sketches
  Matrix<const Id> truth_;
  PlanOptions options_;
  Team& team_;
};

}  // namespace

template <class T>
std::optional<CellIndex> build_cells(const DensePoints<T>& points, const PlanOptions& options, Team& team) {
  const RecallSample sample = draw_recall_sample(points, options);
  const Projection frame = fit_frame(points);
  const Index dimensions = points.dimensions();

  std::optional<Plan> best;
  const double exact_cost = 0.7 * static_cast<double>(points.size() * (dimensions + 8));
  bool truth_known = false;
  // Longer sketches are tried only when short ones leave too many rows to measure.
  for (const Index depth : {64, 256}) {
    const bool whole = 4 * dimensions <= 5 * depth;
    Random random(options.seed, depth);
    const Projection projection = whole ? frame : fit_basis(frame, points, depth, random, team);
    const Matrix<float> sketches = sketch_rows(projection, points, team);
    const CellIndex index{.projection = projection, .levels = make_levels(sketches, options.seed, team)};
    if (!std::exchange(truth_known, true)) find_truth(index, points, sketches, sample, team);

    const std::optional<Plan> plan = Planner(index, sketches, sample, options, team).cheapest();
    if (plan && plan->cost.total() < exact_cost && (!best || plan->beats(*best))) best = plan;
    const bool short_of_candidates =
        !plan || plan->index.candidates == longest_shortlist(options, points.size());
    if (whole || (!short_of_candidates && plan->cost.measuring < 4 * plan->cost.scanning)) break;
  }
  return best ? std::optional(best->index) : std::nullopt;
}

template std::optional<CellIndex> build_cells(const DensePoints<float>&, const PlanOptions&, Team&);
template std::optional<CellIndex> build_cells(const DensePoints<double>&, const PlanOptions&, Team&);

}  // namespace fewlabel
