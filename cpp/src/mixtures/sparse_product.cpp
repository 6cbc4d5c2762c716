#include "mixtures/sparse_product.hpp"

#include "linalg/simd.hpp"

namespace fewlabel::mixtures {
namespace {

constexpr Index kMaxVectors = 8;  // sums that stay in registers
constexpr Index kCacheLine = 8;   // doubles
constexpr Index kLookAhead = 24;  // entries

// Some consecutive columns of the product.
struct Band {
  const SparseMatrix* sparse;
  Index begin;
  Index end;
  const double* dense;
  double* out;
  Index stride;  // of `dense` and of `out`
  Index width;
};

// The last vector ends where the band does, so it may overlap the one before, and needs no padding or mask.
template <Index kWidth, Index kVectors>
void add_band(const Band& band) {
  if constexpr (kVectors > 1) {
    if (band.width <= (kVectors - 1) * kWidth) return add_band<kWidth, kVectors - 1>(band);
  }
  using Lanes = Simd<double, kWidth * sizeof(double)>;
  const auto offset = [last = band.width - kWidth](Index v) { return v + 1 < kVectors ? v * kWidth : last; };
  const auto read = [](const double* source) {
    Lanes lanes;
    std::memcpy(&lanes, source, sizeof lanes);
    return lanes;
  };
  const Id* const columns = band.sparse->columns.data();
  const double* const values = band.sparse->values.data();
  const Index final_entry = band.sparse->columns.size() - 1;
  double* out = band.out;
  for (Index row = band.begin; row < band.end; ++row, out += band.stride) {
    Lanes sums[kVectors];
#pragma GCC unroll 8
    for (Index v = 0; v < kVectors; ++v) sums[v] = read(out + offset(v));
    const Index stop = band.sparse->starts[row + 1];
    for (Index at = band.sparse->starts[row]; at < stop; ++at) {
      if constexpr (kVectors * kWidth > kCacheLine) {  // narrower tables tend to stay in cache
        const double* const coming =
            band.dense + (columns[std::min(at + kLookAhead, final_entry)] * band.stride);
        for (Index i = 0; i < kVectors * kWidth; i += kCacheLine) __builtin_prefetch(coming + i);
      }
      const double* const source = band.dense + (columns[at] * band.stride);
#pragma GCC unroll 8
      for (Index v = 0; v < kVectors; ++v) sums[v] += values[at] * read(source + offset(v));
    }
#pragma GCC unroll 8
    for (Index v = 0; v < kVectors; ++v) {
      const Lanes sum = sums[v];
      std::memcpy(out + offset(v), &sum, sizeof sum);
    }
  }
}

// Takes the widest vector that fits in the band.
template <Index kWidth>
void add_any_band(const Band& band) {
  if constexpr (kWidth > 2) {
    if (band.width < kWidth) return add_any_band<kWidth / 2>(band);
  }
  add_band<kWidth, kWidth == kLanes<double> ? kMaxVectors : 2>(band);
}

}  // namespace

void add_product(const SparseMatrix& sparse, Index begin, Index end, const Matrix<const double>& dense,
                 double* out) {
  const Index width = dense.cols();
  const Index bands = divide_up(width, kMaxVectors * kLanes<double>);
  for (Index band = 0; band < bands; ++band) {
    const Index first = band * width / bands;
    add_any_band<kLanes<double>>({.sparse = &sparse,
                                  .begin = begin,
                                  .end = end,
                                  .dense = dense.data() + first,
                                  .out = out + first,
                                  .stride = width,
                                  .width = ((band + 1) * width / bands) - first});
  }
}

}  // namespace fewlabel::mixtures
