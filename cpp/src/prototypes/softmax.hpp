// Branch-free passes over one row's distances. Every array is padded to a multiple of kPadding.
#pragma once

#include <bit>

#include "linalg/simd.hpp"
#include "prototypes/space.hpp"

namespace fewlabel::prototypes {

using Floats = Simd<float>;

// exp(-x) for x >= 0, to a relative error of 1e-5. It levels off near 1e-17, so products stay normal numbers.
inline Floats exp_minus(Floats x) {
  constexpr float kRounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
  const Floats limit = Floats{} + 40.0F;
  const Floats power = (x < limit ? x : limit) * -1.44269504F;
  const Floats rounded = power + kRounder;
  const Floats rest = (power - (rounded - kRounder)) * 0.69314718F;
  const Floats square = rest * rest;
  const Floats series =
      (1.0F + rest) +
      (square * ((0.5F + (rest * (1.0F / 6))) + (square * ((1.0F / 24) + (rest * (1.0F / 120))))));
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
    const Floats terms = exp_minus((load(distances + j) - least) * sharpness);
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
  Floats own_sums{};
  Floats rival_sums{};
  Floats own_moments{};
  Floats rival_moments{};
  for (Index j = 0; j < size; j += kLanes<float>) {
    const auto is_own = load(owners + j) == code;
    const Floats least = is_own ? zero + nearest.own : zero + nearest.rival;
    const Floats terms = exp_minus((load(distances + j) - least) * sharpness);
    store(pulls + j, terms);
    own_sums += is_own ? terms : zero;
    rival_sums += is_own ? zero : terms;
    const Floats moments = terms * (load(distances + j) < kFar ? load(distances + j) : zero);
    own_moments += is_own ? moments : zero;
    rival_moments += is_own ? zero : moments;
  }
  const float lag = exp_minus(zero + (std::abs(nearest.own - nearest.rival) * sharpness))[0];
  const float own_level = nearest.own <= nearest.rival ? 1 : lag;
  const float rival_level = nearest.own <= nearest.rival ? lag : 1;
  const float own_sum = sum_lanes<float>(own_sums);
  const float rival_sum = sum_lanes<float>(rival_sums);
  const float share = 1 / ((own_level * own_sum) + (rival_level * rival_sum));
  const Floats own_factor = zero + (((1 + attraction) / own_sum) - (own_level * share));
  const Floats rival_factor = zero - (rival_level * share);
  for (Index j = 0; j < size; j += kLanes<float>) {
    store(pulls + j, load(pulls + j) * (load(owners + j) == code ? own_factor : rival_factor));
  }
  return sharpness * rival_level * share * ((rival_sum * sum_lanes<float>(own_moments) / own_sum) - sum_lanes<float>(rival_moments));
}

}  // namespace fewlabel::prototypes
