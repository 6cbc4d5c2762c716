// Prototypes of wide sparse rows, such as text. A row costs time in proportion to its entries.
//
// Rows are scaled to length 1, and the distance is 2 - 2 cos(x - m, w - m), where m is the mean row so far.
// Without m, the prototype that has averaged most rows is nearest to every row and takes them all.
// A prototype is stored as a factor times a column, so that shrinking it touches one number; |w|^2 and w.m
// are carried along from the products that the distances need anyway.
#include <cmath>
#include <vector>

#include "prototypes/space.hpp"

namespace fewlabel::prototypes {
namespace {

constexpr double kPriorRows = 10;  // m starts as the mean of this many empty rows

class CosineSpace final : public Space {
 public:
  CosineSpace(const Store& store, const Rows& rows)
      : Space(store, rows),
        products_(store.capacity()),
        distances_(round_up(store.capacity() + 1, kPadding), kFar) {}

  Index take(const Index* rows, Index /*count*/, const Id* codes) override {
    entries_.clear();
    std::visit([&](const auto& matrix) { read(matrix, rows[0]); }, rows_);
    normalize();
    multiply();
    if (codes != nullptr) add_to_mean();
    return 1;
  }

  const float* visit(Index /*position*/) override {
    const double mean_squared = store_.totals[Store::kMeanSquared];
    const double row_squared = squared_length_ - (2 * along_mean_) + mean_squared;
    for (Index j = 0; j < size_; ++j) {
      const double* const w = store_.lengths.row(j);
      const double product =
          (w[Store::kFactor] * products_[j]) - along_mean_ - w[Store::kAlongMean] + mean_squared;
      const double squared = w[Store::kSquaredLength] - (2 * w[Store::kAlongMean]) + mean_squared;
      const double distance = 2 - (2 * product / std::sqrt(std::max(squared * row_squared, 1e-20)));
      distances_[j] = distance > 1e-5 ? static_cast<float>(std::min(distance, 4.0)) : 0;  // less is rounding
    }
    return distances_.data();
  }

  void move(const Id* prototypes, const float* steps, Index count) override {
    for (Index i = 0; i < count; ++i) {
      const Index j = prototypes[i];
      const double step = steps[i];
      const double keep = 1 - step;
      double* const w = store_.lengths.row(j);
      if (step < 0 && w[Store::kSquaredLength] > 4) continue;  // pushing would only lengthen it, without end
      w[Store::kSquaredLength] = (keep * keep * w[Store::kSquaredLength]) + (step * step * squared_length_) +
                                 (2 * keep * step * w[Store::kFactor] * products_[j]);
      w[Store::kAlongMean] = (keep * w[Store::kAlongMean]) + (step * along_mean_);
      w[Store::kFactor] *= keep;
      if (w[Store::kFactor] < 1e-6 || w[Store::kFactor] > 1e6) absorb_factor(j);
      const auto share = static_cast<float>(step / w[Store::kFactor]);
      for (const auto& [column, value] : entries_)
        store_.coordinates(column, j) += share * static_cast<float>(value);
    }
  }

 private:
  struct Entry {
    Index column;
    double value;
  };

  void overwrite(Index prototype) override {
    double* const w = store_.lengths.row(prototype);
    if (w[Store::kFactor] != 0) {
      for (Index f = 0; f < store_.width(); ++f) store_.coordinates(f, prototype) = 0;
    }
    for (const auto& [column, value] : entries_)
      store_.coordinates(column, prototype) = static_cast<float>(value);
    w[Store::kFactor] = 1;
    w[Store::kSquaredLength] = squared_length_;
    w[Store::kAlongMean] = along_mean_;
  }

  template <class T>
  void read(const Matrix<const T>& matrix, Index row) {
    for (Index f = 0; f < matrix.cols(); ++f) {
      if (matrix(row, f) != 0) entries_.push_back({f, matrix(row, f)});
    }
  }

  void read(const SparseMatrix& matrix, Index row) {
    for (Index at = matrix.starts[row]; at < matrix.starts[row + 1]; ++at) {
      if (matrix.values[at] != 0) entries_.push_back({matrix.columns[at], matrix.values[at]});
    }
  }

  void normalize() {
    double largest = 0;
    for (const Entry& entry : entries_) largest = std::max(largest, std::abs(entry.value));
    double sum = 0;
    for (Entry& entry : entries_) {
      entry.value /= largest;
      sum += entry.value * entry.value;
    }
    const double factor = entries_.empty() ? 0 : 1 / std::sqrt(sum);
    for (Entry& entry : entries_) entry.value *= factor;
    squared_length_ = entries_.empty() ? 0 : 1;
  }

  // The products of the row with the stored columns and with m. The kMean statistics hold the rows' sum.
  void multiply() {
    float* const products = products_.data();
    const Index size = size_;
    std::fill_n(products, size, 0);
    along_mean_ = 0;
    for (const auto& [column, value] : entries_) {
      const float* const coordinates = store_.coordinates.row(column);
      const auto weight = static_cast<float>(value);
#pragma omp simd
      for (Index j = 0; j < size; ++j) products[j] += weight * coordinates[j];
      along_mean_ += value * store_.columns(Store::kMean, column);
    }
    along_mean_ /= store_.totals[Store::kRows] + kPriorRows;
  }

  void add_to_mean() {
    const double share = 1 / ((store_.totals[Store::kRows] += 1) + kPriorRows);
    const double keep = 1 - share;
    for (const auto& [column, value] : entries_) store_.columns(Store::kMean, column) += value;
    for (Index j = 0; j < size_; ++j) {
      double* const w = store_.lengths.row(j);
      w[Store::kAlongMean] = (keep * w[Store::kAlongMean]) + (share * w[Store::kFactor] * products_[j]);
    }
    double& mean_squared = store_.totals[Store::kMeanSquared];
    mean_squared =
        (keep * keep * mean_squared) + (2 * keep * share * along_mean_) + (share * share * squared_length_);
    along_mean_ = (keep * along_mean_) + (share * squared_length_);
  }

  // Multiplies the factor into the column before either leaves the range of a float.
  void absorb_factor(Index prototype) {
    double* const w = store_.lengths.row(prototype);
    w[Store::kSquaredLength] = std::max(w[Store::kSquaredLength], 0.0);
    for (Index f = 0; f < store_.width(); ++f) {
      const double value = store_.coordinates(f, prototype) * w[Store::kFactor];
      store_.coordinates(f, prototype) = std::abs(value) > 1e-20 ? static_cast<float>(value) : 0;
    }
    w[Store::kFactor] = 1;
  }

  std::vector<Entry> entries_;  // of the current row
  double squared_length_ = 0;
  double along_mean_ = 0;
  std::vector<float> products_;
  std::vector<float> distances_;
};

}  // namespace

std::unique_ptr<Space> open_cosine(const Store& store, const Rows& rows) {
  return std::make_unique<CosineSpace>(store, rows);
}

}  // namespace fewlabel::prototypes
