// The widest vector of the CPU level being compiled, as a GCC and Clang vector extension.
#pragma once

#include <array>
#include <cstring>

#include "fewlabel/arrays.hpp"

namespace fewlabel {

#if defined(__AVX512F__)
inline constexpr Index kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr Index kVectorBytes = 32;
#else
inline constexpr Index kVectorBytes = 16;
#endif

template <class T>
inline constexpr Index kLanes = kVectorBytes / static_cast<Index>(sizeof(T));

template <class T, Index kBytes>
struct SimdOf {
  using Type [[gnu::vector_size(kBytes)]] = T;
};

template <class T, Index kBytes = kVectorBytes>
using Simd = typename SimdOf<T, kBytes>::Type;

// Loads and stores need no alignment.
template <class T>
Simd<T> load(const T* source) {
  Simd<T> lanes;
  std::memcpy(&lanes, source, sizeof lanes);
  return lanes;
}

template <class T>
void store(T* target, Simd<T> lanes) {
  std::memcpy(target, &lanes, sizeof lanes);
}

// Adds by halves, which compiles to shuffles rather than a chain of scalar additions.
template <class T, Index kBytes = kVectorBytes>
T sum_lanes(Simd<T, kBytes> lanes) {
  if constexpr (kBytes == 2 * sizeof(T)) {
    return lanes[0] + lanes[1];
  } else {
    Simd<T, kBytes / 2> halves[2];
    std::memcpy(halves, &lanes, kBytes);
    return sum_lanes<T, kBytes / 2>(halves[0] + halves[1]);
  }
}

// The sum over i of term(x[i], y[i]), in an order fixed by `size`. `term` takes vectors and scalars.
template <class T, class Term>
T sum_over(const T* x, const T* y, Index size, const Term& term) {
  constexpr Index kChains = 4;  // independent sums hide the latency of addition
  Simd<T> sums[kChains] = {};
  Index i = 0;
  for (; i + (kChains * kLanes<T>) <= size; i += kChains * kLanes<T>) {
    for (Index chain = 0; chain < kChains; ++chain) {
      sums[chain] += term(load(x + i + (chain * kLanes<T>)), load(y + i + (chain * kLanes<T>)));
    }
  }
  for (; i + kLanes<T> <= size; i += kLanes<T>) sums[0] += term(load(x + i), load(y + i));
  T sum = sum_lanes<T>((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; i < size; ++i) sum += term(x[i], y[i]);
  return sum;
}

template <class T>
T squared_norm(const T* x, Index size) {
  return sum_over(x, x, size, [](auto a, auto) { return a * a; });
}

template <class T>
T squared_distance(const T* x, const T* y, Index size) {
  return sum_over(x, y, size, [](auto a, auto b) { return (a - b) * (a - b); });
}

// The squared distances from x to several rows, in one pass over x.
template <class T, std::size_t kRows>
std::array<T, kRows> squared_distances(const T* x, const std::array<const T*, kRows>& rows, Index size) {
  Simd<T> lanes[kRows] = {};
  const Index whole = size - (size % kLanes<T>);
#pragma GCC unroll 2
  for (Index i = 0; i < whole; i += kLanes<T>) {
    for (std::size_t r = 0; r < kRows; ++r) {
      const Simd<T> difference = load(x + i) - load(rows[r] + i);
      lanes[r] += difference * difference;
    }
  }
  std::array<T, kRows> sums{};
  for (std::size_t r = 0; r < kRows; ++r) sums[r] = sum_lanes<T>(lanes[r]);
  for (Index i = whole; i < size; ++i) {
    for (std::size_t r = 0; r < kRows; ++r) sums[r] += (x[i] - rows[r][i]) * (x[i] - rows[r][i]);
  }
  return sums;
}

}  // namespace fewlabel
