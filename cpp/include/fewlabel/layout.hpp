// A graph drawn in the plane by t-SNE (van der Maaten and Hinton 2008).
#pragma once

#include "fewlabel/arrays.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel {

// The gradient of KL(P || Q) at `places`, a row of x above a row of y, over 4. P is `affinities`, which are
// symmetric, and q_ij is in proportion to 1 / (1 + d_ij^2). All pairs are summed, so this suits a few
// thousand.
Matrix<float> layout_gradient(const SparseMatrix& affinities, const Matrix<const float>& places, Team& team);

}  // namespace fewlabel
