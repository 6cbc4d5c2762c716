// Branch-free passes over one row's distances. Every array is padded to a multiple of kPadding.
#pragma once

#include <bit>

#include "linalg/simd.hpp"
#include "prototypes/space.hpp"

namespace fewlabel::prototypes {

using Floats = Simd<float>;

inline constexpr float kLog2E = 1.44269504F;

// Exponents level off here, so that products of the powers stay normal numbers.
inline Floats capped(Floats exponents) {
  const Floats limit = Floats{} + 56.0F;
  return exponents < limit ? exponents : limit;
}

// 2^-x for a capped x >= 0, to a relative error of 6e-5.
inline Floats power_of_half(Floats x) {
  constexpr float kRounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
  const Floats rounded = kRounder - x;
  const Floats rest = (kRounder - rounded) - x;
  // The Taylor series of 2^rest, for |rest| <= 1/2.
  const Floats series =
      1.0F + (rest * (0.69314718F + (rest * (0.24022651F + (rest * (0.05550411F + (rest * 0.00961813F)))))));
  using Bits = Simd<std::uint32_t>;
  return std::bit_cast<Floats>(std::bit_cast<Bits>(series) + (std::bit_cast<Bits>(rounded) << 23U));
}

template <Index kBytes = kVectorBytes>
float smallest_lane(Simd<float, kBytes> lanes) {
  if constexpr (kBytes == 2 * sizeof(float)) {
    return std::min(lanes[0], lanes[1]);
  } else {
    Simd<float, kBytes / 2> halves[2];
    std::memcpy(halves, &lanes, kBytes);
    return smallest_lane<kBytes / 2>(halves[0] < halves[1] ? halves[0] : halves[1]);
  }
}

struct Nearest {
  float own;    // the least distance to a prototype of the class, or kFar
  float rival;  // to one of any other class
};

inline Nearest nearest_by_class(const float* distances, const Id* owners, Index size, Id code) {
  const Floats far = Floats{} + kFar;
  Floats own = far;
  Floats rival = far;
  for (Index j = 0; j < size; j += kLanes<float>) {
    const auto is_own = load(owners + j) == code;
    const Floats if_own = is_own ? load(distances + j) : far;
    const Floats if_rival = is_own ? far : load(distances + j);
    own = if_own < own ? if_own : own;
    rival = if_rival < rival ? if_rival : rival;
  }
  return {.own = smallest_lane(own), .rival = smallest_lane(rival)};
}

// weights = softmax(-sharpness distances), given the least distance.
inline void soften(const float* distances, Index size, float least, float sharpness, float* weights) {
  Floats sums{};
  for (Index j = 0; j < size; j += kLanes<float>) {
    const Floats terms = power_of_half(capped((load(distances + j) - least) * (sharpness * kLog2E)));
    store(weights + j, terms);
    sums += terms;
  }
  const float share = 1 / sum_lanes<float>(sums);
  for (Index j = 0; j < size; j += kLanes<float>) store(weights + j, load(weights + j) * share);
}

// pulls = (1 + attraction) Q - P, where P is the softmax over all prototypes and Q that over class `code`.
// Each side is measured from its own least distance, so Q is defined however far away the class is.
// Returns the derivative of the loss -log P(class) by log(sharpness).
inline float likelihood_pulls(const float* distances, const Id* owners, Index size, Id code, Nearest nearest,
                              float sharpness, float attraction, float* pulls) {
  const Floats zero{};
  const float rate = sharpness * kLog2E;
  const Floats own_least = zero + nearest.own;
  const Floats rival_least = zero + nearest.rival;
  Floats sums{};
  Floats own_sums{};
  Floats moments{};
  Floats own_moments{};
  for (Index j = 0; j < size; j += kLanes<float>) {
    const auto is_own = load(owners + j) == code;
    const Floats exponents = capped((load(distances + j) - (is_own ? own_least : rival_least)) * rate);
    const Floats terms = power_of_half(exponents);
    const Floats own_terms = is_own ? terms : zero;
    store(pulls + j, terms);
    sums += terms;
    own_sums += own_terms;
    moments += terms * exponents;
    own_moments += own_terms * exponents;
  }
  // The side that is further away counts for `level` of the other.
  const float lag = std::clamp((nearest.own - nearest.rival) * rate, -1e6F, 1e6F);
  const float own_level = power_of_half(capped(zero + std::max(lag, 0.0F)))[0];
  const float rival_level = power_of_half(capped(zero + std::max(-lag, 0.0F)))[0];
  const float own_sum = sum_lanes<float>(own_sums);
  const float rival_sum = sum_lanes<float>(sums - own_sums);
  const float share = 1 / ((own_level * own_sum) + (rival_level * rival_sum));
  const Floats own_factor = zero + (((1 + attraction) / own_sum) - (own_level * share));
  const Floats rival_factor = zero - (rival_level * share);
  for (Index j = 0; j < size; j += kLanes<float>) {
    store(pulls + j, load(pulls + j) * (load(owners + j) == code ? own_factor : rival_factor));
  }
  const float own_exponent = lag + (sum_lanes<float>(own_moments) / own_sum);
  return rival_level * share * ((rival_sum * own_exponent) - sum_lanes<float>(moments - own_moments)) /
         kLog2E;
}

}  // namespace fewlabel::prototypes
