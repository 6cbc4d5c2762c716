// Search among sparse rows through an inverted index: a query's products with all points are summed column
// by column. The approximate search skips the small products, which are most of them in weighted text.
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "graph/nearest.hpp"
#include "graph/recall_sample.hpp"
#include "graph/sparse_searcher.hpp"

namespace fewlabel {
namespace {

constexpr Index kGrain = 64;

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
  const Vector<Id> by_norm(points.size());
  std::iota(by_norm.begin(), by_norm.end(), 0);
  std::ranges::stable_sort(by_norm, {}, [&](Id point) { return rank_bits(norms[point]); });
  return {.postings = {.starts = starts, .columns = owners, .values = values, .width = points.size()},
          .squared_norms = norms,
          .by_norm = by_norm};
}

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
  // Each range sets up arrays as long as a row and a column, so large matrices need long ranges.
  team.parallel_for(queries.size(), std::max(kGrain, (points.size() + points.dimensions()) / 1024), search,
                    stage);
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
  require_ids(index.by_norm, 0, points.size(), "the index does not belong to these points");
  search_into(result, index, points, queries, kSearchStage, team);
  return result;
}

}  // namespace fewlabel
