#pragma once

#include "fewlabel/arrays.hpp"
#include "fewlabel/random.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel {

// `rank` orthonormal rows that nearly span the leading right singular vectors of `rows`, in no particular
// order. `rank` is at most the number of columns.
Matrix<float> principal_subspace(const Matrix<const float>& rows, Index rank, Random& random, Team& team);

}  // namespace fewlabel
