// Features of the graph's nodes, one node to a row, in single precision.
#pragma once

#include "linalg/cholesky.hpp"

namespace fewlabel::lapsvm {

// Takes `steps` times Phi <- Phi - D^-1 L Phi / 2: each node moves half way to its neighbours' mean.
// The result is right to about 1e-4 of the features' size.
void smooth_features(const Matrix<float>& features, const SparseMatrix& weights, Index steps, Team& team);

// The lower triangle of (L Phi)^T (L Phi).
Eigen::MatrixXd roughness_of(const Matrix<const float>& features, const SparseMatrix& weights, Team& team);

}  // namespace fewlabel::lapsvm
