#include "linalg/panels.hpp"

namespace fewlabel {
namespace {

constexpr Index kPanelVectors = kPanelWidth / kLanes<float>;

template <Index kRows>
void multiply_tile(const float* rows, Index depth, const float* panel, float* out, Index out_stride) {
  Simd<float> sums[kRows][kPanelVectors];
#pragma GCC unroll 16
  for (Index r = 0; r < kRows; ++r) {
    for (Index v = 0; v < kPanelVectors; ++v) sums[r][v] = load(panel + (v * kLanes<float>));
  }
#pragma GCC unroll 2
  for (Index t = 0; t < depth; ++t) {
    panel += kPanelWidth;
#pragma GCC unroll 16
    for (Index r = 0; r < kRows; ++r) {
      const float coordinate = rows[(r * depth) + t];
      for (Index v = 0; v < kPanelVectors; ++v) sums[r][v] += coordinate * load(panel + (v * kLanes<float>));
    }
  }
#pragma GCC unroll 16
  for (Index r = 0; r < kRows; ++r) {
    for (Index v = 0; v < kPanelVectors; ++v) store(out + (r * out_stride) + (v * kLanes<float>), sums[r][v]);
  }
}

// Takes as many tiles of kRows rows as fit, and leaves the rest to smaller tiles.
template <Index kRows>
void multiply_rows(const float* rows, Index row_count, Index depth, const float* panels, Index panel_count,
                   float* out, Index out_stride) {
  for (; row_count >= kRows; row_count -= kRows, rows += kRows * depth, out += kRows * out_stride) {
    for (Index p = 0; p < panel_count; ++p) {
      multiply_tile<kRows>(rows, depth, panels + (p * panel_floats(depth)), out + (p * kPanelWidth),
                           out_stride);
    }
  }
  if constexpr (kRows > 1)
    multiply_rows<kRows - 1>(rows, row_count, depth, panels, panel_count, out, out_stride);
}

Index depth_of(const Matrix<float>& panels) { return (panels.cols() / kPanelWidth) - 1; }

}  // namespace

void pack(const Matrix<float>& panels, Index slot, const float* vector, float factor, float bias) {
  float* const target = panel_slot(panels, slot);
  const Index depth = depth_of(panels);
  target[0] = bias;
  for (Index t = 0; t < depth; ++t) target[(t + 1) * kPanelWidth] = factor * vector[t];
}

void pack_for_distance(const Matrix<float>& panels, Index slot, const float* vector) {
  pack(panels, slot, vector, -2, squared_norm(vector, depth_of(panels)));
}

Matrix<float> pack_for_distance(const Matrix<const float>& vectors) {
  Matrix<float> panels = make_panels(vectors.rows(), vectors.cols());
  for (Index slot = 0; slot < vectors.rows(); ++slot) pack_for_distance(panels, slot, vectors.row(slot));
  return panels;
}

void multiply_panels(const float* rows, Index row_count, Index depth, const float* panels, Index panel_count,
                     float* out, Index out_stride) {
  multiply_rows<kTileRows>(rows, row_count, depth, panels, panel_count, out, out_stride);
}

}  // namespace fewlabel
