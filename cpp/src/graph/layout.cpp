#include "fewlabel/layout.hpp"

#include <numeric>

namespace fewlabel {

Matrix<float> layout_gradient(const SparseMatrix& affinities, const Matrix<const float>& places, Team& team) {
  affinities.validate();
  const Index size = places.cols();
  require(places.rows() == 2 && affinities.rows() == size && affinities.cols() == size,
          "each node needs two coordinates");
  const float* const x = places.row(0);
  const float* const y = places.row(1);
  Matrix<float> gradient(2, size);
  const Matrix<float> repulsion(2, size);
  const Vector<float> totals(size);
  team.parallel_for(size, 128, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const float own_x = x[i];
      const float own_y = y[i];
      float total = 0;
      float along_x = 0;
      float along_y = 0;
#pragma omp simd reduction(+ : total, along_x, along_y)
      for (Index j = 0; j < size; ++j) {
        const float dx = own_x - x[j];
        const float dy = own_y - y[j];
        const float kernel = 1 / (1 + (dx * dx) + (dy * dy));
        total += kernel;
        along_x += kernel * kernel * dx;
        along_y += kernel * kernel * dy;
      }
      totals[i] = total - 1;  // without the node itself
      repulsion(0, i) = along_x;
      repulsion(1, i) = along_y;
      gradient(0, i) = gradient(1, i) = 0;
      for (Index at = affinities.starts[i]; at < affinities.starts[i + 1]; ++at) {
        const float dx = own_x - x[affinities.columns[at]];
        const float dy = own_y - y[affinities.columns[at]];
        const float pull = static_cast<float>(affinities.values[at]) / (1 + (dx * dx) + (dy * dy));
        gradient(0, i) += pull * dx;
        gradient(1, i) += pull * dy;
      }
    }
  });
  const auto total = static_cast<float>(std::accumulate(totals.begin(), totals.end(), 1e-30));
  for (Index at = 0; at < 2 * size; ++at) gradient.data()[at] -= repulsion.data()[at] / total;
  return gradient;
}

}  // namespace fewlabel
