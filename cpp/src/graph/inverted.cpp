// Search among sparse rows through an inverted index: a query's products with all points are summed column
// by column. The approximate search skips the small products, which are most of them in weighted text.
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "graph/nearest.hpp"
#include "graph/recall_sample.hpp"
#include "linalg/selection.hpp"

namespace fewlabel {
namespace {

constexpr Index kGrain = 64;
constexpr Index kCandidatesPerNeighbor = 4;

struct SparseRow {
  const Id* columns;
  const double* values;
  Index size;
};

SparseRow row_of(const SparseMatrix& matrix, Index row) {
  const Index start = matrix.starts[row];
  return {.columns = matrix.columns.data() + start,
          .values = matrix.values.data() + start,
          .size = matrix.starts[row + 1] - start};
}

SparseRow row_of(const SparsePoints& points, Index point) {
  return row_of(points.matrix, points.rows[point]);
}

double true_distance(const SparseRow& x, const SparseRow& y) {
  double sum = 0;
  Index i = 0;
  Index j = 0;
  while (i < x.size && j < y.size) {
    const bool in_x = x.columns[i] <= y.columns[j];
    const bool in_y = y.columns[j] <= x.columns[i];
    const double difference =
        (x.values[i] * static_cast<double>(in_x)) - (y.values[j] * static_cast<double>(in_y));
    sum += difference * difference;
    i += static_cast<Index>(in_x);
    j += static_cast<Index>(in_y);
  }
  return sum + squared_norm(x.values + i, x.size - i) + squared_norm(y.values + j, y.size - j);
}

InvertedIndex invert(const SparsePoints& points, Team& team) {
  const Index width = points.dimensions();
  const auto starts = Vector<Index>::filled(width + 1, 0);
  const Vector<double> norms(points.size());
  for (Index point = 0; point < points.size(); ++point) {
    const SparseRow row = row_of(points, point);
    norms[point] = squared_norm(row.values, row.size);
    require(std::isfinite(norms[point]), "the points must be finite");
    for (Index i = 0; i < row.size; ++i) ++starts[row.columns[i]];
    if (point % kGrain == 0) team.checkpoint();
  }
  // Filling each list from its end turns these ends into starts.
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const Vector<Id> owners(starts[width]);
  const Vector<double> values(starts[width]);
  for (Index point = points.size() - 1; point >= 0; --point) {
    const SparseRow row = row_of(points, point);
    for (Index i = 0; i < row.size; ++i) {
      const Index at = --starts[row.columns[i]];
      owners[at] = static_cast<Id>(point);
      values[at] = row.values[i];
    }
    if (point % kGrain == 0) team.checkpoint();
  }
  team.parallel_for(width, kGrain, [&](Index begin, Index end) {
    std::vector<std::pair<double, Id>> list;
    for (Index column = begin; column < end; ++column) {
      list.clear();
      for (Index at = starts[column]; at < starts[column + 1]; ++at)
        list.emplace_back(values[at], owners[at]);
      std::ranges::stable_sort(list, std::greater(), [](const auto& entry) { return std::abs(entry.first); });
      for (Index at = starts[column]; const auto& [value, owner] : list) {
        values[at] = value;
        owners[at++] = owner;
      }
    }
  });
  return {.postings = {.starts = starts, .columns = owners, .values = values, .width = points.size()},
          .squared_norms = norms};
}

// Answers queries one at a time, on one thread.
class SparseSearcher {
 public:
  SparseSearcher(const InvertedIndex& index, const SparsePoints& points, Index count)
      : index_(index), points_(points), count_(count) {}

  // Returns the work done, in entries read.
  Index search(const SparseRow& query, const Neighbors& result, Index position) {
    const double norm = squared_norm(query.values, query.size);
    Index work = add_products(query, index_.cutoff * std::sqrt(norm));
    if (index_.cutoff > 0) {
      // Completing scores gets as much work as summing them did.
      const Index typical_size = (index_.postings.values.size() / points_.size()) + 16;
      Shortlists lists(1, std::max(kCandidatesPerNeighbor * count_, work / typical_size));
      shortlist(norm, lists[0]);
      work += complete_scores(query, lists[0]);
      measure(query, norm, lists[0].size(), [&](Index i) { return lists[0].id(i); });
    } else {
      measure(query, norm, points_.size(), [](Index i) { return static_cast<Id>(i); });
    }
    nearest_.finish(result, position);
    return work + (2 * points_.size());
  }

 private:
  // scores[y] = |y|^2 - 2 x.y, without the products below `smallest`.
  Index add_products(const SparseRow& query, double smallest) {
    std::ranges::copy(index_.squared_norms, scores_.begin());
    double* const scores = scores_.data();
    Index work = 0;
    for (Index i = 0; i < query.size; ++i) {
      const SparseRow list = row_of(index_.postings, query.columns[i]);
      const double factor = query.values[i];
      const auto large = [&](double value) { return std::abs(factor * value) >= smallest; };
      const Index size = smallest > 0
                             ? std::partition_point(list.values, list.values + list.size, large) - list.values
                             : list.size;
#pragma GCC unroll 4
      for (Index j = 0; j < size; ++j) scores[list.columns[j]] -= 2 * factor * list.values[j];
      work += size;
    }
    return work;
  }

  void shortlist(double norm, Shortlist& list) const {
    const double unit = norm > 0 ? norm : 1;  // brings the scores into the range of a float
    double limit = std::numeric_limits<double>::infinity();
    for (Id point = 0; point < points_.size(); ++point) {
      if (scores_[point] >= limit) continue;
      list.offer(float_above((scores_[point] + norm) / unit), point);
      limit = (list.limit() * unit) - norm;
    }
    list.trim();
  }

  // Scores the listed points again, with every product.
  Index complete_scores(const SparseRow& query, const Shortlist& list) {
    spread_query_.resize(points_.dimensions());
    double* const spread = spread_query_.data();
    for (Index i = 0; i < query.size; ++i) spread[query.columns[i]] = query.values[i];
    Index work = 0;
    for (Index i = 0; i < list.size(); ++i) {
      const SparseRow row = row_of(points_, list.id(i));
      double product = 0;
#pragma omp simd reduction(+ : product)
      for (Index j = 0; j < row.size; ++j) product += row.values[j] * spread[row.columns[j]];
      scores_[list.id(i)] = index_.squared_norms[list.id(i)] - (2 * product);
      work += 2 * (row.size + 16);  // rows are scattered, where postings are read in sequence
    }
    for (Index i = 0; i < query.size; ++i) spread[query.columns[i]] = 0;
    return work;
  }

  // Measures those of point_at(0 .. size - 1) that their scores, give or take rounding, cannot rule out.
  template <class PointAt>
  void measure(const SparseRow& query, double norm, Index size, const PointAt& point_at) {
    const double error = static_cast<double>((4 * query.size) + 64) * 0x1p-53;
    const auto lowest = [&](Id point) { return scores_[point] - (error * index_.squared_norms[point]); };
    Nearest upper_bounds(count_);
    double limit = upper_bounds.limit();
    contenders_.clear();
    for (Index i = 0; i < size; ++i) {
      const Id point = point_at(i);
      if (lowest(point) > limit) continue;
      contenders_.push_back(point);
      upper_bounds.offer(scores_[point] + norm + (error * (norm + index_.squared_norms[point])), point);
      limit = ((1 + 1e-10) * upper_bounds.limit()) - ((1 - error) * norm);  // Nearest rounds to 11 digits
    }
    for (const Id point : contenders_) {
      if (lowest(point) <= limit) nearest_.offer(true_distance(query, row_of(points_, point)), point);
    }
  }

  const InvertedIndex& index_;
  const SparsePoints& points_;
  Index count_;
  Nearest nearest_{count_};
  Vector<double> scores_{points_.size()};
  std::vector<double> spread_query_;  // zero between queries
  std::vector<Id> contenders_;
};

// Returns the work done.
Index search_into(const Neighbors& result, const InvertedIndex& index, const SparsePoints& points,
                  const SparsePoints& queries, const char* stage, Team& team) {
  const Vector<Index> work(queries.size());
  const auto search = [&](Index begin, Index end) {
    SparseSearcher searcher(index, points, result.ids.cols());
    for (Index query = begin; query < end; ++query) {
      work[query] = searcher.search(row_of(queries, query), result, query);
      team.checkpoint();
    }
  };
  // Each range clears an array as long as a row, so very wide rows need long ranges.
  team.parallel_for(queries.size(), std::max(kGrain, points.dimensions() / 8192), search, stage);
  return std::reduce(work.begin(), work.end());
}

// The share of true neighbours, the query itself aside, that `found` matches in distance.
double recall_of(const Neighbors& found, const Neighbors& truth) {
  const Index count = truth.ids.cols();
  Index misses = 0;
  for (Index query = 0; query < truth.ids.rows(); ++query) {
    const double radius = truth.distances(query, count - 1);
    misses += std::count_if(found.distances.row(query), found.distances.row(query) + count,
                            [&](double distance) { return distance > radius; });
  }
  return 1 - (static_cast<double>(misses) / static_cast<double>(truth.ids.rows() * (count - 1)));
}

}  // namespace

InvertedIndex build_inverted(const SparsePoints& points, const PlanOptions& options, Team& team) {
  validate(points);
  InvertedIndex exact = invert(points, team);
  if (options.recall == 1) return exact;

  const RecallSample sample = draw_recall_sample(points, options);
  const SparsePoints queries{points.matrix, sample.rows};
  const Neighbors found = start_search(points, queries, options.neighbors);
  const Index exact_work = search_into(sample.truth, exact, points, queries, kPlanStage, team);

  // Halve the cutoff, from a tenth of a typical row's length, until the recall is met or little is saved.
  std::vector<double> norms(exact.squared_norms.begin(), exact.squared_norms.end());
  const auto middle = norms.begin() + (points.size() / 2);
  std::nth_element(norms.begin(), middle, norms.end());
  InvertedIndex pruned = exact;
  pruned.cutoff = 0.1 * std::sqrt(*middle);
  for (int attempt = 0; attempt < 16; ++attempt, pruned.cutoff /= 2) {
    if (10 * search_into(found, pruned, points, queries, kPlanStage, team) > 7 * exact_work) break;
    if (recall_of(found, sample.truth) >= options.recall) return pruned;
  }
  return exact;
}

Neighbors search_inverted(const InvertedIndex& index, const SparsePoints& points, const SparsePoints& queries,
                          Index count, Team& team) {
  Neighbors result = start_search(points, queries, count);
  index.postings.validate();
  require(index.postings.rows() == points.dimensions() && index.postings.cols() == points.size() &&
              index.squared_norms.size() == points.size(),
          "the index does not belong to these points");
  search_into(result, index, points, queries, kSearchStage, team);
  return result;
}

}  // namespace fewlabel
