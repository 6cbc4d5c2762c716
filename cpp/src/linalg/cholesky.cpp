#include "linalg/cholesky.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace fewlabel {
namespace {

constexpr Index kTile = 96;
constexpr Index kPanel = 192;  // columns eliminated between two updates of the rest
constexpr Index kLeaf = 12;

// Fewer right-hand sides to a range as the triangle grows, so that no range takes long.
Index solve_grain(Index size) { return std::clamp<Index>(2'000'000'000 / ((size * size) + 1), 4, kTile); }

// symmetric += factor C C^T, on the columns begin .. end - 1.
void add_gram_strip(Block symmetric, const ConstBlock& columns, double factor, Index begin, Index end) {
  const Index width = end - begin;
  const Index below = symmetric.rows() - end;
  const auto own = columns.middleRows(begin, width);
  Eigen::MatrixXd corner = Eigen::MatrixXd::Zero(width, width);
  corner.noalias() += factor * own * own.transpose();
  for (Index j = 0; j < width; ++j) {
    symmetric.col(begin + j).segment(begin + j, width - j) += corner.col(j).tail(width - j);
  }
  symmetric.block(end, begin, below, width).noalias() += factor * columns.bottomRows(below) * own.transpose();
}

// B <- B C^-T, by halves, which leaves nearly all the work to matrix products.
void divide_by_transpose(const ConstBlock& lower, Block rows) {
  const Index size = lower.rows();
  if (size <= kLeaf) {
    for (Index j = 0; j < size; ++j) {
      for (Index k = 0; k < j; ++k) rows.col(j) -= lower(j, k) * rows.col(k);
      rows.col(j) *= 1 / lower(j, j);
    }
    return;
  }
  const Index half = round_up(size / 2, kLeaf);
  const Index rest = size - half;
  divide_by_transpose(lower.topLeftCorner(half, half), rows.leftCols(half));
  rows.rightCols(rest).noalias() -= rows.leftCols(half) * lower.bottomLeftCorner(rest, half).transpose();
  divide_by_transpose(lower.bottomRightCorner(rest, rest), rows.rightCols(rest));
}

void factor_small(Block symmetric) {
  const Index size = symmetric.rows();
  if (size <= kLeaf) {
    for (Index j = 0; j < size; ++j) {
      auto column = symmetric.col(j).tail(size - j);
      for (Index k = 0; k < j; ++k) column -= symmetric(j, k) * symmetric.col(k).tail(size - j);
      if (!(column[0] > 0) || std::isinf(column[0]))
        throw std::domain_error("the matrix is not positive definite to working precision");
      column /= std::sqrt(column[0]);
    }
    return;
  }
  const Index half = round_up(size / 2, kLeaf);
  const Index rest = size - half;
  factor_small(symmetric.topLeftCorner(half, half));
  divide_by_transpose(symmetric.topLeftCorner(half, half), symmetric.bottomLeftCorner(rest, half));
  add_gram_strip(symmetric.bottomRightCorner(rest, rest), symmetric.bottomLeftCorner(rest, half), -1, 0,
                 rest);
  factor_small(symmetric.bottomRightCorner(rest, rest));
}

}  // namespace

Eigen::MatrixXd product(const ConstBlock& left, const ConstBlock& right) { return left * right; }

Eigen::MatrixXd inner_products(const ConstBlock& left, const ConstBlock& right) {
  return left.transpose() * right;
}

Eigen::MatrixXd inner_products(const ConstBlock& left, const ConstBlock& right, Team& team) {
  Eigen::MatrixXd result(left.cols(), right.cols());
  team.parallel_for(left.cols(), kPanel, [&](Index begin, Index end) {
    result.middleRows(begin, end - begin) = inner_products(left.middleCols(begin, end - begin), right);
  });
  return result;
}

void add_gram(Block symmetric, const ConstBlock& columns, double factor, Team& team) {
  if (columns.cols() == 0) return;
  team.parallel_for(symmetric.cols(), kTile,
                    [&](Index begin, Index end) { add_gram_strip(symmetric, columns, factor, begin, end); });
}

void factor_leading(Block symmetric, Index count, Team& team) {
  for (Index first = 0; first < count; first += kPanel) {
    const Index width = std::min(kPanel, count - first);
    const Index rest = symmetric.rows() - first - width;
    const Block corner = symmetric.block(first, first, width, width);
    Block panel = symmetric.block(first + width, first, rest, width);
    factor_small(corner);
    team.parallel_for(rest, kPanel, [&](Index begin, Index end) {
      divide_by_transpose(corner, panel.middleRows(begin, end - begin));
    });
    add_gram(symmetric.bottomRightCorner(rest, rest), panel, -1, team);
  }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): solveInPlace writes through a const reference
void solve_lower(const ConstBlock& lower, Block right) {
  lower.triangularView<Eigen::Lower>().solveInPlace(right);
}

void solve_lower(const ConstBlock& lower, Block right, Team& team) {
  team.parallel_for(right.cols(), solve_grain(lower.rows()), [&](Index begin, Index end) {
    solve_lower(lower, right.middleCols(begin, end - begin));
  });
}

void solve_upper(const ConstBlock& lower, Block right, Team& team) {
  team.parallel_for(right.cols(), solve_grain(lower.rows()), [&](Index begin, Index end) {
    Block part = right.middleCols(begin, end - begin);
    lower.transpose().triangularView<Eigen::Upper>().solveInPlace(part);
  });
}

Eigen::VectorXd inverse_diagonal(const ConstBlock& lower, Team& team) {
  Eigen::VectorXd diagonal(lower.rows());
  // Entry i is the squared length of row i of C^-T, which is zero before column i.
  team.parallel_for(lower.rows(), solve_grain(lower.rows()), [&](Index begin, Index end) {
    const Index rest = lower.rows() - begin;
    Eigen::MatrixXd rows = Eigen::MatrixXd::Identity(end - begin, rest);
    divide_by_transpose(lower.bottomRightCorner(rest, rest), rows);
    diagonal.segment(begin, end - begin) = rows.rowwise().squaredNorm();
  });
  return diagonal;
}

}  // namespace fewlabel
