// Kernel values between fixed centres and any other points, in double precision.
#pragma once

#include "fewlabel/lapsvm.hpp"
#include "linalg/cholesky.hpp"

namespace fewlabel::lapsvm {

// RBF values stop at e^-40, which is zero beside 1 and keeps their products from turning subnormal.
inline constexpr double kLeastExponent = -40;

Index size_of(const AnyPoints& points);
Index dimensions_of(const AnyPoints& points);

// The points at these positions, which must be valid.
AnyPoints choose(const AnyPoints& points, const Vector<const Id>& positions);

// Throws unless both sets are well formed, and the kernel can compare them.
void validate(const Kernel& kernel, const AnyPoints& centres, const AnyPoints& queries);

// z for the dense points begin .. end - 1, one to a column, each coordinate kept within +-limit.
Eigen::MatrixXd scaled_points(const Kernel& kernel, const AnyPoints& points, Index begin, Index end,
                              double limit = 1e100);

class KernelColumns {
 public:
  // How many queries to ask for at a time.
  static constexpr Index kGrain = 96;

  KernelColumns(Kernel kernel, const AnyPoints& centres, Team& team);

  // The centres' values against the queries begin .. end - 1, one query to a column.
  Eigen::MatrixXd against(const AnyPoints& queries, Index begin, Index end) const;

  // The values against all queries.
  void fill(Block values, const AnyPoints& queries, Team& team) const;

 private:
  Kernel kernel_;
  Eigen::MatrixXd dense_;  // z, one centre to a column
  SparseMatrix postings_;  // for sparse centres: those that use each column
  Eigen::ArrayXd squared_norms_;
};

}  // namespace fewlabel::lapsvm
