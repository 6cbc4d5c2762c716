#include "fewlabel/features.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>

namespace fewlabel {
namespace {

constexpr Index kGrainItems = 1 << 15;

Index grain_for(Index width) { return divide_up(kGrainItems, width + 1); }

template <class T>
T within(T value, T low, T high) {
  const T raised = value < low ? low : value;
  return raised > high ? high : raised;
}

// asinh |z| = log(1 + |z| + z^2 / (1 + sqrt(1 + z^2))), which is accurate near 0. Every value goes through a
// whole block, and so through the same vector instructions.
template <class T>
void asinh_in_place(T* values, Index size) {
  constexpr Index kBlock = 64;
  using Block = Eigen::Array<T, kBlock, 1>;
  for (Index first = 0; first < size; first += kBlock) {
    const Index count = std::min(kBlock, size - first);
    Block z = Block::Zero();
    std::copy_n(values + first, count, z.data());
    z = (z.abs() + (z.square() / (1 + (1 + z.square()).sqrt()))).log1p();
    for (Index i = 0; i < count; ++i) values[first + i] = std::copysign(z[i], values[first + i]);
  }
}

// Several rows are bisected together, so that their loads overlap.
template <class T>
void map_column(T* values, Index stride, Index size, const double* x, const double* y, Index knots) {
  constexpr Index kAbreast = 8;
  for (Index first = 0; first < size; first += kAbreast) {
    std::array<double, kAbreast> held{};
    std::array<Index, kAbreast> left{};
    for (Index i = 0; i < kAbreast; ++i)
      held[i] = within<double>(values[std::min(first + i, size - 1) * stride], x[0], x[knots - 1]);
    for (Index span = knots; span > 1; span -= span / 2) {
      for (Index i = 0; i < kAbreast; ++i)
        left[i] += (span / 2) & -static_cast<Index>(x[left[i] + (span / 2)] <= held[i]);
    }
    for (Index i = 0; i < std::min(kAbreast, size - first); ++i) {
      const Index right = std::min(left[i] + 1, knots - 1);
      const double run = x[right] - x[left[i]];
      const double share = (held[i] - x[left[i]]) / (run + static_cast<double>(run == 0));
      values[(first + i) * stride] = static_cast<T>(y[left[i]] + (share * (y[right] - y[left[i]])));
    }
  }
}

}  // namespace

template <class T>
Matrix<T> scale_columns(const Matrix<const T>& rows, const ColumnScales<T>& scales, Team& team) {
  const Index width = rows.cols();
  const bool damped = scales.weights.size() > 0;
  require(scales.lows.size() == width && scales.highs.size() == width && scales.centres.size() == width &&
              scales.units.size() == width && (!damped || scales.weights.size() == width),
          "the scales are for another number of columns");
  const auto bound = static_cast<T>(std::min<double>(std::abs(scales.bound), std::numeric_limits<T>::max()));
  Matrix<T> result(rows.rows(), width);
  team.parallel_for(rows.rows(), grain_for(width), [&](Index begin, Index end) {
    const T* const lows = scales.lows.data();
    const T* const highs = scales.highs.data();
    const T* const centres = scales.centres.data();
    const T* const units = scales.units.data();
    for (Index row = begin; row < end; ++row) {
      const T* const x = rows.row(row);
      T* const z = result.row(row);
#pragma omp simd
      for (Index j = 0; j < width; ++j)
        z[j] = within((within(x[j], lows[j], highs[j]) - centres[j]) / units[j], -bound, bound);
    }
    if (!damped) return;
    asinh_in_place(result.row(begin), (end - begin) * width);
    for (Index row = begin; row < end; ++row) {
      for (Index j = 0; j < width; ++j) result(row, j) *= scales.weights[j];
    }
  });
  return result;
}

template <class T>
Matrix<T> map_columns(const Matrix<const T>& rows, const Lines& lines, Team& team) {
  const char* const message = "the lines are malformed, or for more columns";
  require_offsets(lines.starts, lines.x.size(), message);
  require(lines.y.size() == lines.x.size() && lines.starts.size() - 1 <= rows.cols() &&
              std::ranges::adjacent_find(lines.starts) == lines.starts.end(),
          message);
  Matrix<T> result(rows.rows(), rows.cols());
  team.parallel_for(rows.rows(), grain_for(rows.cols()), [&](Index begin, Index end) {
    std::copy(rows.row(begin), rows.row(end), result.row(begin));
    for (Index j = 0; j + 1 < lines.starts.size(); ++j) {
      const Index first = lines.starts[j];
      map_column(&result(begin, j), rows.cols(), end - begin, &lines.x[first], &lines.y[first],
                 lines.starts[j + 1] - first);
    }
  });
  return result;
}

template Matrix<float> scale_columns(const Matrix<const float>&, const ColumnScales<float>&, Team&);
template Matrix<double> scale_columns(const Matrix<const double>&, const ColumnScales<double>&, Team&);
template Matrix<float> map_columns(const Matrix<const float>&, const Lines&, Team&);
template Matrix<double> map_columns(const Matrix<const double>&, const Lines&, Team&);

}  // namespace fewlabel
