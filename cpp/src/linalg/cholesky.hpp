// Dense products, triangular solves and Cholesky factors in double precision, column-major.
//
// Eigen's heavy kernels are instantiated once, behind these functions. A function that takes a Team runs in
// parallel; the others suit the body of a parallel loop. Only the lower triangle of a symmetric or
// triangular argument is read or written.
#pragma once

#include <Eigen/Core>

#include "fewlabel/arrays.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel {

using Block = Eigen::Ref<Eigen::MatrixXd>;
using ConstBlock = Eigen::Ref<const Eigen::MatrixXd>;

// A row-major matrix as Eigen sees it without a copy: one of its rows to a column.
inline Eigen::Map<Eigen::MatrixXd> columns_of(const Matrix<double>& rows) {
  return {rows.data(), rows.cols(), rows.rows()};
}

inline Eigen::Map<const Eigen::MatrixXd> columns_of(const Matrix<const double>& rows) {
  return {rows.data(), rows.cols(), rows.rows()};
}

// A B and A^T B.
Eigen::MatrixXd product(const ConstBlock& left, const ConstBlock& right);
Eigen::MatrixXd inner_products(const ConstBlock& left, const ConstBlock& right);
Eigen::MatrixXd inner_products(const ConstBlock& left, const ConstBlock& right, Team& team);

// symmetric += factor C C^T.
void add_gram(Block symmetric, const ConstBlock& columns, double factor, Team& team);

// Replaces the symmetric matrix [A B^T; B D], where A has `count` rows, by [C 0; B C^-T  D - B A^-1 B^T],
// where C C^T = A. Throws std::domain_error unless A is positive definite.
void factor_leading(Block symmetric, Index count, Team& team);

// B <- C^-1 B, and B <- C^-T B.
void solve_lower(const ConstBlock& lower, Block right);
void solve_lower(const ConstBlock& lower, Block right, Team& team);
void solve_upper(const ConstBlock& lower, Block right, Team& team);

// The diagonal of (C C^T)^-1.
Eigen::VectorXd inverse_diagonal(const ConstBlock& lower, Team& team);

}  // namespace fewlabel
