#pragma once

#include <functional>

#include "fewlabel/arrays.hpp"
#include "fewlabel/random.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel {

// Gives each of the rows a centroid near it.
using Assign =
    std::function<Vector<Id>(const Matrix<const float>& rows, const Matrix<const float>& centroids)>;

// A few Lloyd iterations on a sample of the rows: enough to cut space into compact cells, not to converge.
// 1 <= count <= rows.
Matrix<float> rough_centroids(const Matrix<const float>& rows, Index count, const Assign& assign,
                              Random& random, Team& team);

// Each row's nearest centroid.
Vector<Id> nearest_centroids(const Matrix<const float>& rows, const Matrix<const float>& centroids,
                             Team& team);

// Rows begin .. end - 1, not copied.
inline Matrix<const float> slice_rows(const Matrix<const float>& rows, Index begin, Index end) {
  return {rows.items().slice(begin * rows.cols(), end * rows.cols()), end - begin, rows.cols()};
}

// The chosen rows, copied.
Matrix<float> gather_rows(const Matrix<const float>& rows, const Vector<const Id>& chosen);

}  // namespace fewlabel
