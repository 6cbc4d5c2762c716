// The weights' step of the augmented Lagrangian: a ridge problem whose right-hand side keeps changing.
#pragma once

#include "fewlabel/proportions.hpp"

namespace fewlabel::proportions {

class RidgeSolver {
 public:
  // Throws unless the problem has `depth` features.
  RidgeSolver(const Ridge& ridge, Index depth);

  // Moves `parts`, which holds W+ above W-, to the solution if the inverse is known, and otherwise `steps`
  // multiplicative updates towards it.
  void update(const Matrix<const double>& right, const Matrix<float>& parts, Index steps, Team& team) const;

 private:
  void solve(const Matrix<const double>& right, const Matrix<float>& parts, Index begin, Index end) const;
  void multiply(const Matrix<const double>& right, const Matrix<float>& parts, Index begin, Index end) const;

  Vector<const double> penalties_;
  // As panels: the inverse, or else the Gram matrix G and |G|.
  Matrix<float> inverse_;
  Matrix<float> gram_;
  Matrix<float> magnitudes_;
};

}  // namespace fewlabel::proportions
