// The weights of a graph's links.
#pragma once

#include "fewlabel/arrays.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel {

// mutual sqrt(A o A^T) + one_way (A + A^T), with rising columns and without zeros. A is square and not
// negative; its columns may come in any order, and repeated ones add up.
SparseMatrix symmetrize(const SparseMatrix& directed, double mutual, double one_way, Team& team);

// For each row of rising distances d, exp(-decay (d^2 - first^2) / (last^2 - first^2)) over their sum. In
// many dimensions all neighbours are about as far, so what counts is the excess over the nearest.
Matrix<double> excess_weights(const Matrix<const double>& distances, double decay, Team& team);

}  // namespace fewlabel
