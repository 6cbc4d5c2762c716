// What every search shares: true distances, and the best ones so far.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "fewlabel/neighbors.hpp"
#include "linalg/simd.hpp"

namespace fewlabel {

inline constexpr const char* kSearchStage = "Finding neighbours";

template <class Storage>
void validate(const Points<Storage>& points) {
  if constexpr (std::is_same_v<Storage, SparseMatrix>) points.matrix.validate();
  require(points.dimensions() > 0 && points.size() <= kMaxId,
          "points need a column, and fewer than 2^31 rows");
  require_ids(points.rows, 0, points.matrix.rows(), "a chosen row lies outside the matrix");
}

// Checks a search's arguments and allocates its result.
template <class Storage>
Neighbors start_search(const Points<Storage>& points, const Points<Storage>& queries, Index count) {
  validate(points);
  validate(queries);
  require(queries.dimensions() == points.dimensions(),
          "queries and points differ in their number of columns");
  require(count >= 1 && count <= points.size(),
          "the neighbour count must lie between 1 and the number of points");
  return {.ids = Matrix<Id>::filled(queries.size(), count, 0),
          .distances = Matrix<double>(queries.size(), count)};
}

template <class T>
const T* row_of(const DensePoints<T>& points, Index point) {
  return points.matrix.row(points.rows[point]);
}

// The squared distance `sum`, redone in double precision if its terms may have left the range of a float.
template <class T>
double in_range(T sum, const T* x, const T* y, Index size) {
  if (std::is_same_v<T, double> || (sum > 1e-28F && sum < 1e38F)) return sum;
  double wide = 0;
#pragma omp simd reduction(+ : wide)
  for (Index i = 0; i < size; ++i) {
    const double difference = static_cast<double>(x[i]) - y[i];
    wide += difference * difference;
  }
  return wide;
}

template <class T>
double true_distance(const T* x, const T* y, Index size) {
  return in_range(squared_distance(x, y, size), x, y, size);
}

// What distances are ranked by. Rounding to 11 digits restores ties that rounding errors broke, so rescaled
// data ranks the same.
inline std::uint64_t rank_bits(double squared_distance) {
  return (std::bit_cast<std::uint64_t>(std::abs(squared_distance)) + 0x8000U) & ~std::uint64_t{0xffff};
}

// The `count` nearest points offered so far, as a max-heap.
class Nearest {
 public:
  explicit Nearest(Index count) : heap_(count, Entry{.bits = kEmpty, .id = 0}) {}

  // The squared distance to beat; infinite until `count` points were offered.
  double limit() const { return full() ? std::bit_cast<double>(heap_[0].bits) : kInfinity; }
  bool full() const { return heap_[0].bits != kEmpty; }

  void offer(double squared_distance, Id id) {
    const Entry entry{.bits = rank_bits(squared_distance), .id = id};
    if (!(entry < heap_[0])) return;
    const auto size = static_cast<Index>(heap_.size());
    Index hole = 0;
    for (Index child = 1; child < size; hole = child, child = (2 * child) + 1) {
      child += static_cast<Index>(child + 1 < size && heap_[child] < heap_[child + 1]);
      if (!(entry < heap_[child])) break;
      heap_[hole] = heap_[child];
    }
    heap_[hole] = entry;
  }

  // Writes one row of the result, and empties the heap.
  void finish(const Neighbors& result, Index query) {
    std::sort(heap_.begin(), heap_.end());
    for (Index i = 0; i < result.ids.cols(); ++i) {
      result.ids(query, i) = heap_[i].id;
      result.distances(query, i) = std::sqrt(std::bit_cast<double>(heap_[i].bits));
      heap_[i] = {.bits = kEmpty, .id = 0};
    }
  }

 private:
  static constexpr std::uint64_t kEmpty = std::numeric_limits<std::uint64_t>::max();
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  // Comparing bits orders non-negative doubles, and gives even NaN a place.
  struct Entry {
    std::uint64_t bits;
    Id id;
    bool operator<(const Entry& other) const {
      return bits != other.bits ? bits < other.bits : id < other.id;
    }
  };

  std::vector<Entry> heap_;
};

// A float that is at least `value`, with room for what underflow takes from the scores compared with it.
inline float float_above(double value) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  return static_cast<float>(std::min(kLargest, value + (std::abs(value) * 0x1p-22) + 1e-30));
}

}  // namespace fewlabel
