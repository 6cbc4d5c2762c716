#include "linalg/selection.hpp"

#include <array>
#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "linalg/simd.hpp"

namespace fewlabel {
namespace {

#ifdef __AVX2__
// For each 8-bit mask, the positions of its set bits, one to a byte.
constexpr auto kSetBits = [] {
  std::array<std::int64_t, 256> table{};
  for (unsigned mask = 0; mask < table.size(); ++mask) {
    for (int bit = 7; bit >= 0; --bit) {
      if (((mask >> bit) & 1U) != 0) table[mask] = (table[mask] << 8U) | bit;
    }
  }
  return table;
}();
#endif

}  // namespace

Index positions_at_most(const float* values, Index size, float limit, Id* positions) {
  Index found = 0;
  Index i = 0;
#ifdef __AVX2__
  const __m256 limits = _mm256_set1_ps(limit);
  __m256i firsts = _mm256_setzero_si256();
  for (; i + 8 <= size; i += 8, firsts = _mm256_add_epi32(firsts, _mm256_set1_epi32(8))) {
    const unsigned mask = _mm256_movemask_ps(_mm256_cmp_ps(_mm256_loadu_ps(values + i), limits, _CMP_LE_OQ));
    const __m256i hits = _mm256_add_epi32(firsts, _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(kSetBits[mask])));
    std::memcpy(positions + found, &hits, sizeof hits);  // found <= i, so all 8 fit
    found += std::popcount(mask);
  }
#endif
  for (; i < size; ++i) {
    positions[found] = static_cast<Id>(i);
    found += static_cast<Index>(values[i] <= limit);
  }
  return found;
}

Index position_of_minimum(const float* values, Index size) {
  float lowest = values[0];
  Index position = 0;
  Index i = 0;
  if (size >= kLanes<float>) {
    Simd<float> lows = load(values);
    Simd<Id> firsts = {};  // where each lane's minimum was loaded from
    for (i = kLanes<float>; i + kLanes<float> <= size; i += kLanes<float>) {
      const Simd<float> lanes = load(values + i);
      firsts = lanes < lows ? Simd<Id>{} + static_cast<Id>(i) : firsts;
      lows = lanes < lows ? lanes : lows;
    }
    for (Index lane = 0; lane < kLanes<float>; ++lane) lowest = std::min(lowest, float{lows[lane]});
    position = size - 1;
    for (Index lane = 0; lane < kLanes<float>; ++lane) {
      position = std::min(position, lows[lane] == lowest ? firsts[lane] + lane : position);
    }
  }
  for (; i < size; ++i) {
    if (values[i] < lowest) {
      lowest = values[i];
      position = i;
    }
  }
  return position;
}

float bound_on_smallest(const float* values, Index size, Index count) {
  // Deal the values into 64 hands. `count` hands' minima are `count` different values.
  constexpr Index kHands = 64;
  float bound = std::numeric_limits<float>::infinity();
  if (size < kHands || count > kHands) return bound;
  float minima[kHands];
  std::copy_n(values, kHands, minima);
  for (Index first = kHands; first + kHands <= size; first += kHands) {
    for (Index hand = 0; hand < kHands; hand += kLanes<float>) {
      const Simd<float> lows = load(minima + hand);
      const Simd<float> lanes = load(values + first + hand);
      store(minima + hand, lanes < lows ? lanes : lows);
    }
  }
  // The lowest minimum that has `count` minima at or below it.
  constexpr Index kVectors = kHands / kLanes<float>;
  Simd<Id> within[kVectors] = {};
  for (const float other : minima) {
#pragma GCC unroll 16
    for (Index v = 0; v < kVectors; ++v)
      within[v] -= other <= load(minima + (v * kLanes<float>));  // true is -1
  }
  Simd<float> bounds = Simd<float>{} + bound;
  for (Index v = 0; v < kVectors; ++v) {
    const Simd<float> lows = load(minima + (v * kLanes<float>));
    bounds = ((within[v] >= static_cast<Id>(count)) & (lows < bounds)) ? lows : bounds;
  }
  for (Index lane = 0; lane < kLanes<float>; ++lane) bound = std::min(bound, float{bounds[lane]});
  return bound;
}

void partition_smallest(std::uint64_t* keys, Index size, Index count) {
  // Quickselect with a branch-free Lomuto partition around the median of three.
  Index low = 0;
  Index high = size - 1;
  while (low < high) {
    std::uint64_t& middle = keys[low + ((high - low) / 2)];
    const std::uint64_t first = std::min(keys[low], keys[high]);
    const std::uint64_t last = std::max(keys[low], keys[high]);
    const std::uint64_t centre = middle;
    const std::uint64_t pivot = std::clamp(centre, first, last);
    middle = std::max(last, centre);
    keys[low] = high - low > 1 ? std::min(first, centre) : first ^ last ^ pivot;

    Index split = low;
    for (Index i = low; i < high; ++i) {
      const std::uint64_t key = keys[i];
      keys[i] = keys[split];
      keys[split] = key;
      split += static_cast<Index>(key < pivot);
    }
    keys[high] = keys[split];
    keys[split] = pivot;
    if (split == count - 1) return;
    if (split < count - 1) {
      low = split + 1;
    } else {
      high = split - 1;
    }
  }
}

}  // namespace fewlabel
