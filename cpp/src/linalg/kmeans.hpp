#pragma once

#include "fewlabel/arrays.hpp"
#include "fewlabel/random.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel {

// A few Lloyd iterations on a sample of the rows: enough to cut space into compact cells, not to converge.
// 1 <= count <= rows.
Matrix<float> rough_centroids(const Matrix<const float>& rows, Index count, Random& random, Team& team);

// Each row's nearest centroid.
Vector<Id> nearest_centroids(const Matrix<const float>& rows, const Matrix<const float>& centroids,
                             Team& team);

// The chosen rows, copied.
Matrix<float> gather_rows(const Matrix<const float>& rows, const Vector<const Id>& chosen);

}  // namespace fewlabel
