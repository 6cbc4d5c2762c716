#include "proportions/ridge.hpp"

#include <cmath>

#include "proportions/design.hpp"

namespace fewlabel::proportions {
namespace {

constexpr float kLeastPart = 1e-9F;  // a part that reached zero could never grow again
constexpr Index kClassGrain = 6;

Matrix<float> as_panels(const Matrix<const double>& square, Index depth) {
  require(square.rows() == depth && square.cols() == depth, "the ridge problem does not fit the features");
  const Matrix<float> panels = make_panels(depth, depth);
  const Matrix<float> narrow = cast<float>(square);
  for (Index j = 0; j < depth; ++j) pack(panels, j, narrow.row(j), 1, 0);
  return panels;
}

// Each row times the symmetric matrix in `panels`.
Matrix<float> times(const Matrix<float>& rows, const Matrix<float>& panels) {
  const Matrix<float> out(rows.rows(), panels.rows() * kPanelWidth);
  multiply_panels(rows.data(), rows.rows(), rows.cols(), panels.data(), panels.rows(), out.data(),
                  out.cols());
  return out;
}

// part (h + sqrt(h^2 + 4 u v)) / (2 u), in a form that does not cancel when h is negative.
float updated(float part, float h, float u, float v) {
  const float sum = std::abs(h) + std::sqrt((h * h) + (4 * u * v));
  const float next = part * 2 * (h < 0 ? v : sum / 4) / (h < 0 ? sum : u);
  return next > kLeastPart ? next : kLeastPart;
}

}  // namespace

RidgeSolver::RidgeSolver(const Ridge& ridge, Index depth) : penalties_(ridge.penalties) {
  require(depth > 0 && penalties_.size() == depth, "each feature needs a penalty");
  if (ridge.inverse.rows() > 0) {
    inverse_ = as_panels(ridge.inverse, depth);
    return;
  }
  gram_ = as_panels(ridge.gram, depth);
  magnitudes_ = cast<float>(gram_);
  for (float& value : magnitudes_.items()) value = std::abs(value);
}

void RidgeSolver::update(const Matrix<const double>& right, const Matrix<float>& parts, Index steps,
                         Team& team) const {
  team.parallel_for(right.rows(), kClassGrain, [&](Index begin, Index end) {
    if (inverse_.rows() > 0) {
      solve(right, parts, begin, end);
      return;
    }
    for (Index step = 0; step < steps; ++step) {
      multiply(right, parts, begin, end);
      team.checkpoint();
    }
  });
}

void RidgeSolver::solve(const Matrix<const double>& right, const Matrix<float>& parts, Index begin,
                        Index end) const {
  const Matrix<float> own(end - begin, right.cols());
  std::copy(right.row(begin), right.row(end), own.data());
  const Matrix<float> solution = times(own, inverse_);
  for (Index k = begin; k < end; ++k) {
    for (Index j = 0; j < right.cols(); ++j) {
      parts(k, j) = std::max(solution(k - begin, j), 0.0F);
      parts(right.rows() + k, j) = std::max(-solution(k - begin, j), 0.0F);
    }
  }
}

// The update of Sha, Lin, Saul and Lee (2007) on T = [W+, W-], whose Hessian is H = [G + R, -G; -G, G + R].
// It needs u = max(H, 0) T and v = max(-H, 0) T, eight block products, but all follow from two:
// with a, b = (|G| (W+ + W-) +- G (W+ - W-)) / 2, u = [a, b] + R T and v = [b, a].
void RidgeSolver::multiply(const Matrix<const double>& right, const Matrix<float>& parts, Index begin,
                           Index end) const {
  const Index depth = right.cols();
  const Matrix<float> sums(end - begin, depth);
  const Matrix<float> differences(end - begin, depth);
  const Index offset = right.rows() * depth;
  for (Index i = 0; i < sums.items().size(); ++i) {
    sums.data()[i] = (parts.row(begin)[i] + parts.row(begin)[offset + i]) / 2;
    differences.data()[i] = (parts.row(begin)[i] - parts.row(begin)[offset + i]) / 2;
  }
  const Matrix<float> even = times(sums, magnitudes_);
  const Matrix<float> odd = times(differences, gram_);
  for (Index k = begin; k < end; ++k) {
    float* const positive = parts.row(k);
    float* const negative = positive + offset;
#pragma omp simd
    for (Index j = 0; j < depth; ++j) {
      const float a = std::abs(even(k - begin, j) + odd(k - begin, j));  // only rounding makes these negative
      const float b = std::abs(even(k - begin, j) - odd(k - begin, j));
      const auto h = static_cast<float>(right(k, j));
      const auto penalty = static_cast<float>(penalties_[j]);
      positive[j] = updated(positive[j], h, a + (penalty * positive[j]), b);
      negative[j] = updated(negative[j], -h, b + (penalty * negative[j]), a);
    }
  }
}

Matrix<float> update_parts(const Ridge& ridge, const Matrix<const double>& right,
                           const Matrix<const float>& parts, Index steps, Team& team) {
  require(parts.rows() == 2 * right.rows() && parts.cols() == right.cols(),
          "there must be two parts to each right-hand side");
  const Matrix<float> result = cast<float>(parts);
  RidgeSolver(ridge, right.cols()).update(right, result, steps, team);
  return result;
}

}  // namespace fewlabel::proportions
