// The matrix product behind dense search: plain rows times vectors packed once into panels.
//
// A panel holds 16 vectors side by side: first a bias for each, then their first coordinates, and so on.
// It is one row of a Matrix<float>. A product's value does not depend on where its row or vector sits,
// so a query gets the same answer in any batch.
#pragma once

#include "fewlabel/arrays.hpp"
#include "linalg/simd.hpp"

namespace fewlabel {

inline constexpr Index kPanelWidth = 16;

// Rows per register tile: enough sums in flight to keep the multipliers busy, with none spilled.
#if defined(__AVX512F__)
inline constexpr Index kTileRows = 12;
#elif defined(__AVX2__)
inline constexpr Index kTileRows = 6;
#elif defined(__aarch64__)
inline constexpr Index kTileRows = 4;
#else
inline constexpr Index kTileRows = 3;
#endif

constexpr Index panel_floats(Index depth) { return (depth + 1) * kPanelWidth; }

// Zeroed panels with room for `count` vectors of `depth` coordinates.
inline Matrix<float> make_panels(Index count, Index depth) {
  return Matrix<float>::filled(divide_up(count, kPanelWidth), panel_floats(depth), 0);
}

// Slot s's bias. Its coordinate t lies (t + 1) kPanelWidth floats further on.
template <class Float>
Float* panel_slot(const Matrix<Float>& panels, Index slot) {
  return panels.row(slot / kPanelWidth) + (slot % kPanelWidth);
}

// Stores `factor` times `vector`, and its bias.
void pack(const Matrix<float>& panels, Index slot, const float* vector, float factor, float bias);

// Stores -2 y with the bias |y|^2, so that the product with x is |x - y|^2 - |x|^2.
void pack_for_distance(const Matrix<float>& panels, Index slot, const float* vector);
Matrix<float> pack_for_distance(const Matrix<const float>& vectors);

// out[r out_stride + s] = bias_s + rows_r . vector_s, for `row_count` consecutive rows of `depth` floats
// and every slot of `panel_count` consecutive panels.
void multiply_panels(const float* rows, Index row_count, Index depth, const float* panels, Index panel_count,
                     float* out, Index out_stride);

}  // namespace fewlabel
