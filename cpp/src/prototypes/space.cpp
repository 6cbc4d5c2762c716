#include "prototypes/space.hpp"

#include <cmath>
#include <limits>

namespace fewlabel::prototypes {
namespace {

template <class T>
void require_finite(const Vector<const T>& values) {
  const auto limit = static_cast<T>(std::min<double>(1e150, std::numeric_limits<T>::max()));
  int outside = 0;
  for (const T value : values) outside |= static_cast<int>(!(std::abs(value) <= limit));
  if (outside == 0) return;
  require(std::none_of(values.begin(), values.end(), [](T value) { return std::isnan(value); }),
          "X contains NaN. Fill in missing values, or drop their rows.");
  require(false, "X contains infinity, or a value beyond 1e150.");
}

template <class T>
void require_values(const Matrix<const T>& rows) {
  require_finite(rows.items());
}

void require_values(const SparseMatrix& rows) {
  rows.validate();
  require_finite(rows.values);
}

}  // namespace

Space::Space(const Store& store, const Rows& rows)
    : store_(store), rows_(rows), size_(stored_count(store.totals[Store::kSize], store.capacity())) {}

std::unique_ptr<Space> Space::open(const Store& store, const Rows& rows) {
  return store.geometry == Geometry::kCosine ? open_cosine(store, rows) : open_euclidean(store, rows);
}

Index count_rows(const Rows& rows) {
  return std::visit([](const auto& matrix) { return matrix.rows(); }, rows);
}

Index Space::rows_per_range() const {
  Index entries = store_.width();
  if (const auto* const sparse = std::get_if<SparseMatrix>(&rows_);
      sparse != nullptr && store_.geometry == Geometry::kCosine) {
    entries = sparse->values.size() / (sparse->rows() + 1);
  }
  return round_up(1 + ((Index{1} << 24U) / ((store_.capacity() + 16) * (entries + 16))), kBlock);
}

void validate(const Store& store) {
  const bool cosine = store.geometry == Geometry::kCosine;
  require(store.columns.rows() == Store::kColumnFields && store.lengths.cols() == Store::kLengthFields &&
              store.centers.cols() == store.width() + 1 && store.totals.size() == Store::kTotalFields &&
              store.width() > 0 && store.width() <= kMaxId && store.capacity() <= kMaxId - kPadding &&
              store.coordinates.rows() == (cosine ? store.width() : store.capacity()) &&
              store.coordinates.cols() == (cosine ? store.capacity() : round_up(store.width(), kPadding)),
          "malformed state: the prototypes' arrays do not match");
}

void validate(const Store& store, const Rows& rows) {
  validate(store);
  std::visit(
      [&](const auto& matrix) {
        require(matrix.cols() == store.width(), "the rows and the prototypes differ in width");
        require_values(matrix);
      },
      rows);
}

Matrix<double> positions(const Store& store) {
  validate(store);
  const Matrix<double> result(stored_count(store.totals[Store::kSize], store.capacity()), store.width());
  for (Index j = 0; j < result.rows(); ++j) {
    for (Index f = 0; f < result.cols(); ++f) {
      result(j, f) = store.geometry == Geometry::kCosine
                         ? store.coordinates(f, j) * store.lengths(j, Store::kFactor)
                         : store.columns(Store::kOrigin, f) +
                               (store.coordinates(j, f) / store.columns(Store::kScale, f));
    }
  }
  return result;
}

}  // namespace fewlabel::prototypes
