#include "fewlabel/features.hpp"

#include "cases.hpp"

namespace fewlabel::micro {
namespace {

constexpr Index kRows = 2048;  // a batch, which stays in the cache
constexpr Index kWidth = 64;

Workload scaling(bool damped) {
  const Matrix<const float> rows = uniform_matrix(kRows, kWidth);
  const auto all = [](float value) { return Vector<float>::filled(kWidth, value); };
  const ColumnScales<float> scales{.lows = all(0),
                                   .highs = all(1),
                                   .centres = all(0.5F),
                                   .units = all(0.1F),
                                   .weights = damped ? all(1) : Vector<float>(),
                                   .bound = 10};
  return {8 * rows.items().size(), [=] {
            Team team;
            keep(scale_columns(rows, scales, team));
          }};
}

Workload mapping() {
  constexpr Index kKnots = 128;
  const Matrix<const float> rows = uniform_matrix(kRows, kWidth);
  const Vector<Index> starts(kWidth + 1);
  const Vector<double> x(kWidth * kKnots);
  for (Index j = 0; j <= kWidth; ++j) starts[j] = j * kKnots;
  for (Index at = 0; at < x.size(); ++at) x[at] = static_cast<double>(at % kKnots) / kKnots;
  return {rows.items().size(), [=] {
            Team team;
            keep(map_columns(rows, Lines{.starts = starts, .x = x, .y = x}, team));
          }};
}

const Register kCases{
    {"features/scale columns", "byte", [] { return scaling(false); }},
    {"features/scale columns, with asinh", "byte", [] { return scaling(true); }},
    {"features/map columns", "value", mapping},
};

}  // namespace
}  // namespace fewlabel::micro
