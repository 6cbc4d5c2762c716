// Scoring rows with a kernel expansion. The fast path takes a panel of 16 queries through distances,
// exponentials and the sum over centres without leaving the cache.
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "lapsvm/kernel.hpp"
#include "linalg/panels.hpp"

namespace fewlabel::lapsvm {
namespace {

constexpr const char* kStage = "Scoring rows";
// Beyond this no centre is near, and the squares of 2^31 such coordinates still fit a float.
constexpr double kLargestCoordinate = 1e14;

// 2^x to a relative 3e-7, for x below 128. It stops at the least exponent.
Simd<float> power_of_two(Simd<float> x) {
  using Bits = Simd<std::uint32_t>;
  constexpr auto kLeast = static_cast<float>(kLeastExponent * std::numbers::log2e);
  constexpr float kRounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
  const Simd<float> least = Simd<float>{} + kLeast;
  x = x > least ? x : least;
  const Simd<float> shifted = x + kRounder;
  const Simd<float> u = (x - (shifted - kRounder)) * std::numbers::ln2_v<float>;
  Simd<float> series = (u * (1.0F / 720)) + (1.0F / 120);
  for (const float term : {1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) series = (series * u) + term;
  return std::bit_cast<Simd<float>>(std::bit_cast<Bits>(series) + (std::bit_cast<Bits>(shifted) << 23U));
}

// An RBF expansion over dense centres, rounded to single precision.
class NarrowExpansion {
 public:
  explicit NarrowExpansion(const Expansion& expansion)
      : expansion_(expansion),
        centres_(size_of(expansion.centres), dimensions_of(expansion.centres)),
        offsets_(centres_.rows()),
        coefficients_(expansion.biases.size(), centres_.rows()) {
    const Eigen::MatrixXd scaled =
        scaled_points(expansion.kernel, expansion.centres, 0, centres_.rows(), kLargestCoordinate);
    Eigen::VectorXd variances = Eigen::VectorXd::Zero(coefficients_.rows());
    for (Index j = 0; j < centres_.rows(); ++j) {
      const double squared_norm = scaled.col(j).squaredNorm();
      offsets_[j] = static_cast<float>(-std::numbers::log2e * squared_norm);
      for (Index t = 0; t < centres_.cols(); ++t)
        centres_(j, t) = static_cast<float>(2 * std::numbers::log2e * scaled(t, j));
      // A term's relative error is that of its exponent, a difference of numbers as large as 2 |z|^2.
      const double growth = 2 + (4 * squared_norm);
      near_origin_ = near_origin_ && squared_norm < 1e4;
      for (Index output = 0; output < coefficients_.rows(); ++output) {
        const double coefficient = expansion.coefficients(j, output);
        coefficients_(output, j) = static_cast<float>(coefficient);
        variances[output] += growth * growth * coefficient * coefficient;
      }
    }
    error_ = std::numeric_limits<float>::epsilon() * std::sqrt(variances.maxCoeff());
  }

  bool within(double tolerance) const { return near_origin_ && error_ <= tolerance; }

  void score(const AnyPoints& queries, Index begin, Index end, const Matrix<double>& scores) const {
    const Index depth = centres_.cols();
    const Matrix<float> panel = make_panels(kPanelWidth, depth);
    // The kernel values come out as a panel too, with one coordinate for each centre.
    const Matrix<float> values = make_panels(kPanelWidth, centres_.rows());
    const Matrix<float> sums(coefficients_.rows(), kPanelWidth);
    for (Index first = begin; first < end; first += kPanelWidth) {
      const Index count = std::min(kPanelWidth, end - first);
      const Eigen::MatrixXf scaled =
          scaled_points(expansion_.kernel, queries, first, first + count, kLargestCoordinate).cast<float>();
      for (Index slot = 0; slot < count; ++slot) {
        const float* const z = scaled.col(slot).data();
        pack(panel, slot, z, 1, -std::numbers::log2e_v<float> * squared_norm(z, depth));
      }
      float* exponents = values.data() + kPanelWidth;
      multiply_panels(centres_.data(), centres_.rows(), depth, panel.data(), 1, exponents, kPanelWidth);
      for (const float offset : offsets_) {
        for (Index lane = 0; lane < kPanelWidth; lane += kLanes<float>, exponents += kLanes<float>) {
          store(exponents, power_of_two(load(exponents) + offset));
        }
      }
      multiply_panels(coefficients_.data(), sums.rows(), centres_.rows(), values.data(), 1, sums.data(),
                      kPanelWidth);
      for (Index slot = 0; slot < count; ++slot) {
        for (Index output = 0; output < sums.rows(); ++output)
          scores(first + slot, output) = sums(output, slot) + expansion_.biases[output];
      }
    }
  }

 private:
  const Expansion& expansion_;
  // log2 k(x, centre j) = centres_j . z + offsets_j - log2(e) |z|^2.
  Matrix<float> centres_;
  Vector<float> offsets_;
  Matrix<float> coefficients_;  // outputs x centres
  double error_ = 0;
  bool near_origin_ = true;  // so that every exponent is right to about 0.01
};

}  // namespace

Matrix<double> evaluate_expansion(const Expansion& expansion, const AnyPoints& queries, double tolerance,
                                  Team& team) {
  validate(expansion.kernel, expansion.centres, queries);
  const Index outputs = expansion.biases.size();
  require(outputs > 0 && expansion.coefficients.cols() == outputs &&
              expansion.coefficients.rows() == size_of(expansion.centres),
          "the coefficients need a row for each centre and a column for each bias");
  const Matrix<double> scores(size_of(queries), outputs);

  if (tolerance > 0 && !expansion.kernel.linear && !std::holds_alternative<SparsePoints>(queries)) {
    const NarrowExpansion narrow(expansion);
    if (narrow.within(tolerance)) {
      team.parallel_for(
          scores.rows(), 16 * kPanelWidth,
          [&](Index begin, Index end) { narrow.score(queries, begin, end, scores); }, kStage);
      return scores;
    }
  }
  const KernelColumns kernel(expansion.kernel, expansion.centres, team);
  const Eigen::MatrixXd coefficients = columns_of(expansion.coefficients).transpose();
  const Eigen::Map<const Eigen::VectorXd> biases(expansion.biases.data(), outputs);
  team.parallel_for(
      scores.rows(), KernelColumns::kGrain,
      [&](Index begin, Index end) {
        columns_of(scores).middleCols(begin, end - begin) =
            inner_products(coefficients, kernel.against(queries, begin, end)).colwise() + biases;
      },
      kStage);
  return scores;
}

}  // namespace fewlabel::lapsvm
