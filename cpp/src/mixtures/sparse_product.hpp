#pragma once

#include "fewlabel/arrays.hpp"

namespace fewlabel::mixtures {

// Adds rows begin .. end - 1 of `sparse` times `dense` to the consecutive rows at `out`. `dense` has at
// least two columns.
void add_product(const SparseMatrix& sparse, Index begin, Index end, const Matrix<const double>& dense,
                 double* out);

}  // namespace fewlabel::mixtures
