#include "graph/sparse_searcher.hpp"

#include <numeric>

#include "linalg/selection.hpp"

namespace fewlabel {
namespace {

constexpr Index kCandidatesPerNeighbor = 4;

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

}  // namespace

SparseSearcher::SparseSearcher(const InvertedIndex& index, const SparsePoints& points, Index count)
    : index_(index),
      points_(points),
      count_(count),
      nearest_(count),
      all_(points.size()),
      scores_(index.squared_norms.begin(), index.squared_norms.end()),
      is_touched_(points.size()) {
  std::iota(all_.begin(), all_.end(), 0);
}

Index SparseSearcher::search(const SparseRow& query, const Neighbors& result, Index position) {
  const double norm = squared_norm(query.values, query.size);
  Index work = add_products(query, index_.cutoff * std::sqrt(norm));
  const std::vector<Id>& scored = 4 * work < points_.size() ? touched_and_shortest() : all_;
  if (index_.cutoff > 0) {
    // Completing scores gets as much work as summing them did.
    const Index typical_size = (index_.postings.values.size() / points_.size()) + 16;
    const std::vector<Id>& best =
        shortlist(scored, norm, std::max(kCandidatesPerNeighbor * count_, work / typical_size));
    work += complete_scores(query, best);
    measure(query, norm, best);
  } else {
    measure(query, norm, scored);
  }
  nearest_.finish(result, position);
  if (&scored == &all_) {
    std::ranges::copy(index_.squared_norms, scores_.begin());
  } else {
    for (const Id point : scored) scores_[point] = index_.squared_norms[point];
  }
  return work + (2 * std::ssize(scored));
}

Index SparseSearcher::add_products(const SparseRow& query, double smallest) {
  double* const scores = scores_.data();
  Index work = 0;
  postings_read_.clear();
  for (Index i = 0; i < query.size; ++i) {
    SparseRow list = row_of(index_.postings, query.columns[i]);
    const double factor = query.values[i];
    const auto large = [&](double value) { return std::abs(factor * value) >= smallest; };
    if (smallest > 0)
      list.size = std::partition_point(list.values, list.values + list.size, large) - list.values;
#pragma GCC unroll 4
    for (Index j = 0; j < list.size; ++j) scores[list.columns[j]] -= 2 * factor * list.values[j];
    postings_read_.push_back(list);
    work += list.size;
  }
  return work;
}

const std::vector<Id>& SparseSearcher::touched_and_shortest() {
  touched_.clear();
  const auto touch = [&](Id point) {
    if (!is_touched_[point]) touched_.push_back(point);
    is_touched_[point] = true;
  };
  for (const SparseRow& list : postings_read_) std::for_each_n(list.columns, list.size, touch);
  const Index wanted = std::ssize(touched_) + count_;
  for (Index i = 0; i < index_.by_norm.size() && std::ssize(touched_) < wanted; ++i) touch(index_.by_norm[i]);
  for (const Id point : touched_) is_touched_[point] = false;
  return touched_;
}

const std::vector<Id>& SparseSearcher::shortlist(const std::vector<Id>& points, double norm, Index size) {
  Shortlists lists(1, size);
  Shortlist& list = lists[0];
  const double unit = norm > 0 ? norm : 1;  // brings the scores into the range of a float
  double limit = std::numeric_limits<double>::infinity();
  for (const Id point : points) {
    if (scores_[point] >= limit) continue;
    list.offer(float_above((scores_[point] + norm) / unit), point);
    limit = (list.limit() * unit) - norm;
  }
  list.trim();
  shortlist_.resize(list.size());
  for (Index i = 0; i < list.size(); ++i) shortlist_[i] = list.id(i);
  return shortlist_;
}

Index SparseSearcher::complete_scores(const SparseRow& query, const std::vector<Id>& points) {
  spread_query_.resize(points_.dimensions());
  double* const spread = spread_query_.data();
  for (Index i = 0; i < query.size; ++i) spread[query.columns[i]] = query.values[i];
  Index work = 0;
  for (const Id point : points) {
    const SparseRow row = row_of(points_, point);
    double product = 0;
#pragma omp simd reduction(+ : product)
    for (Index j = 0; j < row.size; ++j) product += row.values[j] * spread[row.columns[j]];
    scores_[point] = index_.squared_norms[point] - (2 * product);
    work += 2 * (row.size + 16);  // rows are scattered, where postings are read in sequence
  }
  for (Index i = 0; i < query.size; ++i) spread[query.columns[i]] = 0;
  return work;
}

void SparseSearcher::measure(const SparseRow& query, double norm, const std::vector<Id>& points) {
  const double error = static_cast<double>((4 * query.size) + 64) * 0x1p-53;
  const auto lowest = [&](Id point) { return scores_[point] - (error * index_.squared_norms[point]); };
  Nearest upper_bounds(count_);
  double limit = upper_bounds.limit();
  contenders_.clear();
  for (const Id point : points) {
    if (lowest(point) > limit) continue;
    contenders_.push_back(point);
    upper_bounds.offer(scores_[point] + norm + (error * (norm + index_.squared_norms[point])), point);
    limit = ((1 + 1e-10) * upper_bounds.limit()) - ((1 - error) * norm);  // Nearest rounds to 11 digits
  }
  for (const Id point : contenders_) {
    if (lowest(point) <= limit) nearest_.offer(true_distance(query, row_of(points_, point)), point);
  }
}

}  // namespace fewlabel
