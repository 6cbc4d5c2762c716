#include "proportions/simplex.hpp"

#include <limits>

#include "proportions/design.hpp"

namespace fewlabel::proportions {

// Michelot's method: the threshold of any superset of the support is a lower bound on the true one.
float SimplexProjector::shrink(Index& count) {
  float total = 0;
  for (Index i = 0; i < count; ++i) total += kept_[i].value;
  while (true) {
    const float threshold = (total - 1) / static_cast<float>(count);
    const Index before = std::exchange(count, 0);
    total = 0;
    for (Index i = 0; i < before; ++i) {
      const Entry entry = kept_[i];
      const bool stays = entry.value > threshold;
      kept_[count] = entry;
      count += static_cast<Index>(stays);
      total += entry.value * static_cast<float>(stays);
    }
    if (count == before) return threshold;
  }
}

void SimplexProjector::project(const float* values, float* out) {
  const Index size = std::ssize(kept_);
  float peak = -std::numeric_limits<float>::infinity();
#pragma omp simd reduction(max : peak)
  for (Index i = 0; i < size; ++i) peak = values[i] > peak ? values[i] : peak;
  std::fill_n(out, size, 0.0F);
  if (sparsity_ == 1) {
    out[std::find(values, values + size - 1, peak) - values] = 1;
    return;
  }
  Index count = 0;
  for (Index i = 0; i < size; ++i) {
    kept_[count] = {.value = values[i] - peak, .index = static_cast<Id>(i)};
    count += static_cast<Index>(values[i] - peak > -1);
  }
  float threshold = shrink(count);
  if (count > sparsity_) {
    std::nth_element(kept_.begin(), kept_.begin() + sparsity_, kept_.begin() + count, [](Entry a, Entry b) {
      return a.value > b.value || (a.value == b.value && a.index < b.index);
    });
    count = sparsity_;
    threshold = shrink(count);
  }
  for (Index i = 0; i < count; ++i) out[kept_[i].index] = kept_[i].value - threshold;
}

Matrix<float> project_rows(const Matrix<const float>& rows, Index sparsity, Team& team) {
  require(sparsity > 0 && rows.cols() > 0, "the simplex needs at least one entry");
  const Matrix<float> projected(rows.rows(), rows.cols());
  team.parallel_for(rows.rows(), kBlock, [&](Index begin, Index end) {
    SimplexProjector projector(rows.cols(), sparsity);
    for (Index row = begin; row < end; ++row) projector.project(rows.row(row), projected.row(row));
  });
  return projected;
}

}  // namespace fewlabel::proportions
