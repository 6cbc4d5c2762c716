// Dense prototypes under the Euclidean distance.
//
// Reading every prototype for every row is bound by the cache. So a block of rows is measured in one pass,
// and only the prototypes that then move are measured again. Each distance is summed in one fixed order,
// whichever tile computes it, so blocks leave no trace in the result.
#include <cmath>
#include <utility>
#include <vector>

#include "linalg/simd.hpp"
#include "prototypes/scaling.hpp"
#include "prototypes/space.hpp"

namespace fewlabel::prototypes {
namespace {

using Floats = Simd<float>;
using Four = Simd<float, 16>;
constexpr Index kWide = kLanes<float>;

// Within each group of four lanes: two lanes of `a` and two of `b`, starting at `kFirst` and 2 apart.
template <std::size_t kFirst, std::size_t... kLane>
Floats alternate(Floats a, Floats b, std::index_sequence<kLane...> /*lanes*/) {
  return Floats{(kLane % 4 < 2 ? a : b)[(kLane / 4 * 4) + (kLane % 2 * 2) + kFirst]...};
}

Floats add_pairs(Floats a, Floats b) {
  constexpr auto kAll = std::make_index_sequence<kWide>();
  return alternate<0>(a, b, kAll) + alternate<1>(a, b, kAll);
}

// The lane sums of four vectors, for less than the price of two separate ones.
Four sum_each(const Floats (&vectors)[4]) {
  const Floats mixed = add_pairs(add_pairs(vectors[0], vectors[1]), add_pairs(vectors[2], vectors[3]));
  Four groups[kWide / 4];
  std::memcpy(groups, &mixed, sizeof mixed);
  for (Index group = 1; group < kWide / 4; ++group) groups[0] += groups[group];
  return groups[0];
}

// The squared distances from each of kFew vectors to four others.
template <Index kFew>
[[gnu::always_inline]] inline std::array<Four, kFew> measure_tile(const std::array<const float*, kFew>& few,
                                                                  const std::array<const float*, 4>& four,
                                                                  Index length) {
  Floats sums[kFew][4] = {};
  for (Index at = 0; at < length; at += kWide) {
#pragma GCC unroll 4
    for (Index j = 0; j < 4; ++j) {
      const Floats other = load(four[j] + at);
#pragma GCC unroll 4
      for (Index i = 0; i < kFew; ++i) {
        const Floats difference = other - load(few[i] + at);
        sums[i][j] += difference * difference;
      }
    }
  }
  std::array<Four, kFew> distances;
#pragma GCC unroll 4
  for (Index i = 0; i < kFew; ++i) distances[i] = sum_each(sums[i]);
  return distances;
}

class EuclideanSpace final : public Space {
 public:
  EuclideanSpace(const Store& store, const Rows& rows)
      : Space(store, rows),
        length_(round_up(store.width(), kWide)),
        block_(Matrix<float>::filled(kBlock, store.coordinates.cols(), 0)),
        distances_(Matrix<float>::filled(kBlock, round_up(store.capacity() + 1, kPadding), kFar)),
        is_stale_(store.capacity()),
        stale_(store.capacity() + 4) {}

  Index take(const Index* rows, Index count, const Id* codes) override {
    Index taken = 0;
    for (; taken < count; ++taken) {
      if (codes != nullptr) {
        const bool rescales = rescales_at_next_row(store_);
        if (rescales && taken > 0) break;
        if (samples_next_row(store_)) add_to_statistics(store_, as_doubles(rows[taken]));
        const Id code = codes[rows[taken]];
        if (samples_label(store_, code)) add_to_class(store_, as_doubles(rows[taken]), code);
        if (rescales) rescale(store_, size_);
        store_.totals[Store::kRows] += 1;
      }
      if (const auto* const floats = std::get_if<Matrix<const float>>(&rows_)) {
        scale_row(floats->row(rows[taken]), block_.row(taken));
      } else {
        scale_row(as_doubles(rows[taken]), block_.row(taken));
      }
    }
    for (Index at = 0; at < stale_count_; ++at) is_stale_[stale_[at]] = 0;
    stale_count_ = 0;
    if (taken == kBlock) {
      measure_all<kBlock>(0);
    } else {
      for (Index position = 0; position < taken; ++position) measure_all<1>(position);
    }
    return taken;
  }

  const float* visit(Index position) override {
    current_ = block_.row(position);
    float* const distances = distances_.row(position);
    if (stale_count_ > 0) std::fill_n(&stale_[stale_count_], 3, stale_[0]);
    for (Index at = 0; at < stale_count_; at += 4) {
      const Id* const ids = &stale_[at];
      const Four fresh = measure_tile<1>(
          {current_}, {point(ids[0]), point(ids[1]), point(ids[2]), point(ids[3])}, length_)[0];
      for (Index j = 0; j < 4; ++j) distances[ids[j]] = fresh[j];
    }
    return distances;
  }

  void move(const Id* prototypes, const float* steps, Index count) override {
    const float* const x = current_;
    const Index length = length_;
    for (Index i = 0; i < count; ++i) {
      float* const w = point(prototypes[i]);
      const float step = steps[i];
      for (Index at = 0; at < length; at += kWide)
        store(w + at, load(w + at) + (step * (load(x + at) - load(w + at))));
      mark_stale(prototypes[i]);
    }
  }

 private:
  void overwrite(Index prototype) override {
    std::copy_n(current_, length_, point(prototype));
    mark_stale(static_cast<Id>(prototype));
  }

  float* point(Index prototype) const { return store_.coordinates.row(prototype); }

  void mark_stale(Id prototype) {
    stale_[stale_count_] = prototype;
    stale_count_ += 1 - std::exchange(is_stale_[prototype], 1);
  }

  const double* as_doubles(Index row) {
    if (const auto* const doubles = std::get_if<Matrix<const double>>(&rows_)) return doubles->row(row);
    if (const auto* const floats = std::get_if<Matrix<const float>>(&rows_)) {
      widened_.assign(floats->row(row), floats->row(row + 1));
    } else {
      const auto& sparse = std::get<SparseMatrix>(rows_);
      widened_.assign(store_.width(), 0);
      for (Index at = sparse.starts[row]; at < sparse.starts[row + 1]; ++at) {
        widened_[sparse.columns[at]] = sparse.values[at];
      }
    }
    return widened_.data();
  }

  template <class T>
  void scale_row(const T* row, float* scaled) const {
    const double* const origins = store_.columns.row(Store::kOrigin);
    const double* const scales = store_.columns.row(Store::kScale);
    const Index width = store_.width();
#pragma omp simd
    for (Index f = 0; f < width; ++f) scaled[f] = static_cast<float>((row[f] - origins[f]) * scales[f]);
    const Floats limit = Floats{} + kLargestCoordinate;
    for (Index at = 0; at < length_; at += kWide) {
      Floats lanes = load(scaled + at);
      lanes = lanes < limit ? lanes : limit;
      store(scaled + at, lanes > -limit ? lanes : -limit);
    }
  }

  // The distances from kFew rows of the block to every prototype.
  template <Index kFew>
  void measure_all(Index position) {
    const Index size = size_;
    const Index length = length_;
    const Index stride = block_.cols();
    std::array<const float*, kFew> few{};
    std::array<float*, kFew> distances{};
    for (Index i = 0; i < kFew; ++i) {
      few[i] = block_.row(position + i);
      distances[i] = distances_.row(position + i);
    }
    const auto keep = [&](Index j, const std::array<Four, kFew>& tile) {
      for (Index i = 0; i < kFew; ++i) std::memcpy(distances[i] + j, &tile[i], sizeof(Four));
    };
    Index j = 0;
    for (const float* w = point(0); j + 4 <= size; j += 4, w += 4 * stride) {
      keep(j, measure_tile<kFew>(few, {w, w + stride, w + (2 * stride), w + (3 * stride)}, length));
    }
    if (j == size) return;
    const float* const last = point(size - 1);
    keep(j, measure_tile<kFew>(few, {point(j), point(std::min(j + 1, size - 1)), last, last}, length));
    for (float* const row : distances) std::fill(row + size, row + j + 4, kFar);
  }

  Index length_;  // the width, in whole vectors
  Matrix<float> block_;
  Matrix<float> distances_;
  const float* current_ = nullptr;
  std::vector<double> widened_;
  // The prototypes that have changed since the block was measured.
  std::vector<Id> is_stale_;
  std::vector<Id> stale_;
  Index stale_count_ = 0;
};

}  // namespace

std::unique_ptr<Space> open_euclidean(const Store& store, const Rows& rows) {
  return std::make_unique<EuclideanSpace>(store, rows);
}

}  // namespace fewlabel::prototypes
