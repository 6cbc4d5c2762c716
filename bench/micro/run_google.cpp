#include <benchmark/benchmark.h>

#include "cases.hpp"

int main(int argc, char** argv) {
  for (const auto& one : fewlabel::micro::chosen_cases(argc, argv)) {
    benchmark::RegisterBenchmark(one.name.c_str(), [one](benchmark::State& state) {
      const auto workload = one.prepare();
      for ([[maybe_unused]] auto step : state) workload.call();
      state.counters[one.unit] = {static_cast<double>(workload.work),
                                  benchmark::Counter::kIsIterationInvariantRate};
    })->Unit(benchmark::kMicrosecond);
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
