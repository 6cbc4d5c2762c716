// The two products with a design. Scores are held one class to a row, so that vectors run across the data's
// rows and no lane is wasted however few classes there are.
#pragma once

#include <functional>

#include "fewlabel/proportions.hpp"
#include "linalg/panels.hpp"

namespace fewlabel::proportions {

// Rows are worked on in blocks of this many, the last block being a smaller multiple of the panel width.
inline constexpr Index kBlock = 256;

inline Index depth_of(const Design& design) { return (design.cols() / kPanelWidth) - 1; }
inline Index slots_of(const Design& design) { return design.rows() * kPanelWidth; }

void validate(const Design& design);

// Groups to a range of a parallel loop that passes over their rows.
inline Index group_grain(const Bags& bags) { return 1 + (4 * kBlock * bags.groups() / (bags.rows() + 1)); }

template <class To, class From>
Matrix<To> cast(const Matrix<From>& matrix) {
  const Matrix<To> result(matrix.rows(), matrix.cols());
  std::copy(matrix.items().begin(), matrix.items().end(), result.data());
  return result;
}

// e^max(x, -30) in place, for a whole number of panel widths. The floor keeps products from turning
// subnormal.
void exponentiate(float* values, Index count);

// out[k stride + i - begin] = weights_k . a_i for the rows begin .. end - 1, which are whole panels.
void score_rows(const Design& design, const Matrix<const float>& weights, Index begin, Index end, float* out,
                Index stride);

// Writes s_ik to factors(k, i - begin) for the rows begin .. end - 1 of a block.
using FactorSource = std::function<void(Index begin, Index end, const Matrix<float>& factors)>;

// The matrix whose row k is sum_i s_ik a_i.
Matrix<double> weighted_sums(const Design& design, Index outputs, const FactorSource& source, Team& team);

}  // namespace fewlabel::proportions
