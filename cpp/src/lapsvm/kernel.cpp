#include "lapsvm/kernel.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/nearest.hpp"

namespace fewlabel::lapsvm {
namespace {

template <class T>
void scale_into(Block scaled, const Kernel& kernel, const DensePoints<T>& points, Index begin, double limit) {
  for (Index column = 0; column < scaled.cols(); ++column) {
    const T* const x = row_of(points, begin + column);
    for (Index t = 0; t < scaled.rows(); ++t) scaled(t, column) = kernel.scale * (x[t] - kernel.origin[t]);
  }
  scaled = scaled.cwiseMax(-limit).cwiseMin(limit);
}

}  // namespace

Index size_of(const AnyPoints& points) {
  return std::visit([](const auto& held) { return held.size(); }, points);
}

Index dimensions_of(const AnyPoints& points) {
  return std::visit([](const auto& held) { return held.dimensions(); }, points);
}

AnyPoints choose(const AnyPoints& points, const Vector<const Id>& positions) {
  return std::visit(
      [&](auto chosen) -> AnyPoints {
        const Vector<Id> rows(positions.size());
        for (Index i = 0; i < rows.size(); ++i) rows[i] = chosen.rows[positions[i]];
        chosen.rows = rows;
        return chosen;
      },
      points);
}

void validate(const Kernel& kernel, const AnyPoints& centres, const AnyPoints& queries) {
  for (const AnyPoints* points : {&centres, &queries}) {
    std::visit([](const auto& held) { validate(held); }, *points);
  }
  const bool sparse = std::holds_alternative<SparsePoints>(centres);
  require(size_of(centres) > 0, "a kernel needs a centre");
  require(sparse == std::holds_alternative<SparsePoints>(queries) &&
              dimensions_of(centres) == dimensions_of(queries),
          "centres and queries differ in their storage or their number of columns");
  require(sparse || kernel.origin.size() == dimensions_of(centres), "the origin needs one entry a column");
  require(kernel.scale > 0 && std::isfinite(kernel.scale), "the kernel's scale must be positive and finite");
}

Eigen::MatrixXd scaled_points(const Kernel& kernel, const AnyPoints& points, Index begin, Index end,
                              double limit) {
  Eigen::MatrixXd scaled(dimensions_of(points), end - begin);
  if (const auto* const narrow = std::get_if<DensePoints<float>>(&points)) {
    scale_into(scaled, kernel, *narrow, begin, limit);
  } else {
    scale_into(scaled, kernel, std::get<DensePoints<double>>(points), begin, limit);
  }
  return scaled;
}

KernelColumns::KernelColumns(Kernel kernel, const AnyPoints& centres, Team& team)
    : kernel_(std::move(kernel)), squared_norms_(size_of(centres)) {
  if (const auto* const sparse = std::get_if<SparsePoints>(&centres)) {
    const InvertedIndex index = build_inverted(*sparse, {.recall = 1}, team);
    postings_ = index.postings;
    std::copy(index.squared_norms.begin(), index.squared_norms.end(), squared_norms_.data());
    squared_norms_ = squared_norms_ * kernel_.scale * kernel_.scale;
  } else {
    dense_ = scaled_points(kernel_, centres, 0, size_of(centres));
    squared_norms_ = dense_.colwise().squaredNorm();
  }
}

Eigen::MatrixXd KernelColumns::against(const AnyPoints& queries, Index begin, Index end) const {
  Eigen::MatrixXd values;
  Eigen::VectorXd own_norms = Eigen::VectorXd::Zero(end - begin);
  if (const auto* const sparse = std::get_if<SparsePoints>(&queries)) {
    values.setZero(squared_norms_.size(), end - begin);
    const SparseMatrix& matrix = sparse->matrix;
    for (Index query = 0; query < values.cols(); ++query) {
      const Id row = sparse->rows[begin + query];
      double* const sums = values.col(query).data();
      for (Index at = matrix.starts[row]; at < matrix.starts[row + 1]; ++at) {
        const double z = std::clamp(kernel_.scale * matrix.values[at], -1e100, 1e100);
        const double factor = z * kernel_.scale;
        const Id column = matrix.columns[at];
        own_norms[query] += z * z;
        for (Index k = postings_.starts[column]; k < postings_.starts[column + 1]; ++k) {
          sums[postings_.columns[k]] += factor * postings_.values[k];
        }
      }
    }
  } else {
    const Eigen::MatrixXd scaled = scaled_points(kernel_, queries, begin, end);
    values = inner_products(dense_, scaled);
    own_norms = scaled.colwise().squaredNorm();
  }
  if (kernel_.linear) return values;
  for (Index query = 0; query < values.cols(); ++query) {
    auto column = values.col(query).array();
    column = (2 * column - squared_norms_ - own_norms[query]).min(0.0).max(kLeastExponent);
  }
  values = values.array().exp();
  return values;
}

void KernelColumns::fill(Block values, const AnyPoints& queries, Team& team) const {
  team.parallel_for(
      values.cols(), kGrain,
      [&](Index begin, Index end) { values.middleCols(begin, end - begin) = against(queries, begin, end); },
      "Computing the kernel");
}

}  // namespace fewlabel::lapsvm
