// One query against an inverted index.
#pragma once

#include <vector>

#include "graph/nearest.hpp"

namespace fewlabel {

struct SparseRow {
  const Id* columns;
  const double* values;
  Index size;
};

inline SparseRow row_of(const SparseMatrix& matrix, Index row) {
  const Index start = matrix.starts[row];
  return {.columns = matrix.columns.data() + start,
          .values = matrix.values.data() + start,
          .size = matrix.starts[row + 1] - start};
}

inline SparseRow row_of(const SparsePoints& points, Index point) {
  return row_of(points.matrix, points.rows[point]);
}

// Answers queries one at a time, on one thread. A query costs in proportion to the postings that it reads,
// not to the number of points.
class SparseSearcher {
 public:
  SparseSearcher(const InvertedIndex& index, const SparsePoints& points, Index count);

  // Writes one row of the result. Returns the work done, in entries read.
  Index search(const SparseRow& query, const Neighbors& result, Index position);

 private:
  // Sets scores[y] = |y|^2 - 2 x.y, without the products below `smallest`. Returns how many it used.
  Index add_products(const SparseRow& query, double smallest);
  // The points that got a product, and the shortest `count` of the others, whose score is their norm.
  const std::vector<Id>& touched_and_shortest();
  // The `size` points with the best scores.
  const std::vector<Id>& shortlist(const std::vector<Id>& points, double norm, Index size);
  // Scores these points again, with every product. Returns the work done.
  Index complete_scores(const SparseRow& query, const std::vector<Id>& points);
  // Measures the points that their scores, give or take rounding, cannot rule out.
  void measure(const SparseRow& query, double norm, const std::vector<Id>& points);

  const InvertedIndex& index_;
  const SparsePoints& points_;
  Index count_;
  Nearest nearest_;
  std::vector<SparseRow> postings_read_;
  std::vector<Id> all_;
  std::vector<Id> touched_;
  std::vector<Id> shortlist_;
  std::vector<Id> contenders_;
  // Between queries these hold the squared norms, false and zeros.
  std::vector<double> scores_;
  std::vector<bool> is_touched_;
  std::vector<double> spread_query_;
};

}  // namespace fewlabel
