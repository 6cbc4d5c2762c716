// Seeded random numbers, written out because the standard distributions differ between libraries.
#pragma once

#include <cstdint>

#include "fewlabel/arrays.hpp"

namespace fewlabel {

// The SplitMix64 finaliser: a bijection in which every input bit affects every output bit.
constexpr std::uint64_t mix_bits(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

// SplitMix64 (Steele, Lea and Flood 2014). Key each stream by its item of work, never by its thread.
class Random {
 public:
  Random(std::uint64_t seed, std::uint64_t stream) : state_(mix_bits(mix_bits(seed) + stream)) {}

  std::uint64_t bits() { return mix_bits(state_ += 0x9e3779b97f4a7c15U); }

  // Uniform on [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }

  // Uniform on 0 .. limit - 1, as the high word of a product. The bias is below limit / 2^64.
  Index below(Index limit) {
    return static_cast<Index>((static_cast<__uint128_t>(bits()) * static_cast<std::uint64_t>(limit)) >> 64U);
  }

  // min(count, limit) distinct numbers below `limit`, rising, every such set being equally likely.
  Vector<Id> sample(Index count, Index limit);

 private:
  std::uint64_t state_;
};

}  // namespace fewlabel
