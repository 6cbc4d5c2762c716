// The most that one core can do, to set the kernels' rates against.
#include "cases.hpp"
#include "linalg/simd.hpp"

namespace fewlabel::micro {
namespace {

// Independent chains of multiply-adds in registers: more than the multipliers' latency times their number.
template <class T>
Workload multiply_adds() {
  constexpr Index kChains = 12;
  constexpr Index kSteps = 100'000;
  const Matrix<T> values = uniform_matrix<T>(kChains, kLanes<T>);
  return {2 * kChains * kSteps * kLanes<T>, [=] {
            const Simd<T> factor = load(values.row(0)) / 2;
            Simd<T> chains[kChains];
            for (Index chain = 0; chain < kChains; ++chain) chains[chain] = load(values.row(chain));
            for (Index step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
              for (Simd<T>& chain : chains) chain = (chain * factor) + factor;
            }
            Simd<T> sum = {};
            for (const Simd<T>& chain : chains) sum += chain;
            keep(sum);
          }};
}

Workload read(Index bytes) {
  constexpr Index kChains = 8;
  const auto values = Vector<Id>::filled(bytes / 4, 1);
  return {bytes, [=] {
            Simd<Id> bits[kChains] = {};
            for (const Id* at = values.begin(); at < values.end(); at += kChains * kLanes<Id>) {
#pragma GCC unroll 8
              for (Index chain = 0; chain < kChains; ++chain) bits[chain] ^= load(at + (chain * kLanes<Id>));
            }
            Simd<Id> all = {};
            for (const Simd<Id>& chain : bits) all ^= chain;
            keep(all);
          }};
}

const Register kCases{
    {"peak/multiply-adds, single precision", "FLOP", multiply_adds<float>},
    {"peak/multiply-adds, double precision", "FLOP", multiply_adds<double>},
    {"peak/reading 16 KiB", "byte", [] { return read(Index{1} << 14U); }},
    {"peak/reading 256 KiB", "byte", [] { return read(Index{1} << 18U); }},
    {"peak/reading 8 MiB", "byte", [] { return read(Index{1} << 23U); }},
    {"peak/reading 512 MiB", "byte", [] { return read(Index{1} << 29U); }},
};

}  // namespace
}  // namespace fewlabel::micro
