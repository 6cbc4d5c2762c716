#include "graph/sketch.hpp"

#include <cmath>
#include <vector>

#include "graph/nearest.hpp"
#include "linalg/panels.hpp"
#include "linalg/subspace.hpp"

namespace fewlabel {
namespace {

// Reorders `values`, which holds no NaN.
double median(std::vector<double>& values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + (std::ssize(values) / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace

template <class T>
Projection fit_frame(const DensePoints<T>& points) {
  const Index samples = std::min<Index>(points.size(), 63);
  const auto sample = [&](Index i) { return row_of(points, i * points.size() / samples); };
  const Vector<double> centre(points.dimensions());
  std::vector<double> values;
  for (Index column = 0; column < centre.size(); ++column) {
    values.clear();
    for (Index i = 0; i < samples; ++i) {
      if (std::isfinite(sample(i)[column])) values.push_back(sample(i)[column]);
    }
    centre[column] = median(values);
  }
  values.clear();
  for (Index i = 0; i < samples; ++i) {
    double reach = 0;
    for (Index column = 0; column < centre.size(); ++column) {
      reach = std::max(reach, std::abs(sample(i)[column] - centre[column]));
    }
    if (reach > 0) values.push_back(reach);
  }
  constexpr double kSmallest = std::is_same_v<T, float> ? 1e-37 : 1e-150;
  const double size = values.empty() ? 1 : std::clamp(median(values), kSmallest, 1 / kSmallest);
  return {.centre = centre, .scale = static_cast<T>(1 / size), .basis = {}};
}

template <class T>
Projection fit_basis(Projection frame, const DensePoints<T>& points, Index depth, Random& random,
                     Team& team) {
  const Index width = points.dimensions();
  const Vector<Id> chosen = random.sample(std::max<Index>(1536, 8 * depth), points.size());
  const Matrix<float> sample(chosen.size(), width);
  const Frame<T> centring(frame);
  team.parallel_for(sample.rows(), 128, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      float* const row = sample.row(i);
      centring.apply(row_of(points, chosen[i]), row);
      // Rows count by direction alone, so that an outlier cannot claim the basis.
      const float factor = 1 / std::sqrt(squared_norm(row, width) + 1e-30F);
      for (Index t = 0; t < width; ++t) row[t] *= factor;
    }
  });
  // The last slot stays empty: the sketch keeps the residual's length there.
  const Matrix<float> directions = principal_subspace(sample, depth - 1, random, team);
  const Matrix<float> basis = make_panels(depth, width);
  for (Index slot = 0; slot < directions.rows(); ++slot) pack(basis, slot, directions.row(slot), 1, 0);
  frame.basis = basis;
  return frame;
}

Index sketch_depth(const Projection& projection, Index dimensions) {
  require(projection.centre.size() == dimensions &&
              (!has_basis(projection) || projection.basis.cols() == panel_floats(dimensions)),
          "the index was built for another number of columns");
  return has_basis(projection) ? projection.basis.rows() * kPanelWidth : dimensions;
}

template <class T>
Matrix<float> sketch_rows(const Projection& projection, const DensePoints<T>& points, Team& team) {
  const Index width = points.dimensions();
  const Index depth = sketch_depth(projection, width);
  const Frame<T> frame(projection);
  Matrix<float> sketches(points.size(), depth);
  const auto sketch = [&](Index begin, Index end) {
    if (!has_basis(projection)) {
      for (Index i = begin; i < end; ++i) frame.apply(row_of(points, i), sketches.row(i));
      return;
    }
    const Matrix<float> rows(kTileRows, width);
    for (Index first = begin; first < end; first += kTileRows) {
      const Index count = std::min(kTileRows, end - first);
      for (Index r = 0; r < count; ++r) frame.apply(row_of(points, first + r), rows.row(r));
      multiply_panels(rows.data(), count, width, projection.basis.data(), projection.basis.rows(),
                      sketches.row(first), depth);
      for (Index r = 0; r < count; ++r) {
        float* const out = sketches.row(first + r);
        out[depth - 1] =
            std::sqrt(std::max(0.0F, squared_norm(rows.row(r), width) - squared_norm(out, depth)));
      }
    }
  };
  team.parallel_for(points.size(), 480, sketch, "Sketching rows");
  return sketches;
}

template Projection fit_frame(const DensePoints<float>&);
template Projection fit_frame(const DensePoints<double>&);
template Projection fit_basis(Projection, const DensePoints<float>&, Index, Random&, Team&);
template Projection fit_basis(Projection, const DensePoints<double>&, Index, Random&, Team&);
template Matrix<float> sketch_rows(const Projection&, const DensePoints<float>&, Team&);
template Matrix<float> sketch_rows(const Projection&, const DensePoints<double>&, Team&);

}  // namespace fewlabel
