// The arrays that cross the core's boundary. Each is a cheap handle: it either borrows the caller's
// memory or shares memory that the core allocated, which NumPy then adopts without a copy.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>

namespace fewlabel {

using Index = std::int64_t;  // sizes and offsets
using Id = std::int32_t;     // stored row and column numbers

inline constexpr Index kMaxId = std::numeric_limits<Id>::max();

// Throws std::invalid_argument, which Python sees as ValueError.
inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

constexpr Index divide_up(Index count, Index step) { return (count + step - 1) / step; }
constexpr Index round_up(Index count, Index step) { return divide_up(count, step) * step; }

// Uninitialised memory for `count` items, aligned to a cache line.
std::shared_ptr<void> allocate(Index count, std::size_t item_bytes);

template <class T>
class Vector {
 public:
  Vector() = default;
  Vector(T* data, Index size, std::shared_ptr<void> owner = {})
      : owner_(std::move(owner)), data_(data), size_(size) {}
  // Leaves the items uninitialised.
  explicit Vector(Index size)
      : owner_(allocate(size, sizeof(T))), data_(static_cast<T*>(owner_.get())), size_(size) {}
  static Vector filled(Index size, T value) {
    Vector result(size);
    std::fill(result.begin(), result.end(), value);
    return result;
  }
  operator Vector<const T>() const { return {data_, size_, owner_}; }

  Index size() const { return size_; }
  T* data() const { return data_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](Index position) const { return data_[position]; }
  Vector slice(Index first, Index last) const { return {data_ + first, last - first, owner_}; }
  const std::shared_ptr<void>& owner() const { return owner_; }

 private:
  std::shared_ptr<void> owner_;
  T* data_ = nullptr;
  Index size_ = 0;
};

// Row-major, with no gaps between rows.
template <class T>
class Matrix {
 public:
  Matrix() = default;
  Matrix(Vector<T> items, Index rows, Index cols) : items_(std::move(items)), rows_(rows), cols_(cols) {}
  // Leaves the items uninitialised.
  Matrix(Index rows, Index cols) : Matrix(Vector<T>(rows * cols), rows, cols) {}
  static Matrix filled(Index rows, Index cols, T value) {
    return {Vector<T>::filled(rows * cols, value), rows, cols};
  }
  operator Matrix<const T>() const { return {items_, rows_, cols_}; }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  T* data() const { return items_.data(); }
  T* row(Index position) const { return data() + (position * cols_); }
  T& operator()(Index position, Index column) const { return row(position)[column]; }
  const Vector<T>& items() const { return items_; }

 private:
  Vector<T> items_;
  Index rows_ = 0;
  Index cols_ = 0;
};

// Compressed sparse rows: row i holds the entries starts[i] .. starts[i + 1] - 1.
struct SparseMatrix {
  Vector<const Index> starts;
  Vector<const Id> columns;
  Vector<const double> values;
  Index width = 0;

  Index rows() const { return starts.size() - 1; }
  Index cols() const { return width; }
  // Throws unless every entry lies inside the arrays and the width.
  void validate() const;
};

// Throws `message` unless lowest <= id < limit for every id.
void require_ids(const Vector<const Id>& ids, Index lowest, Index limit, const char* message);

// Throws `message` unless the offsets rise from 0 to `total`.
void require_offsets(const Vector<const Index>& offsets, Index total, const char* message);

}  // namespace fewlabel
