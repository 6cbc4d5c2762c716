// Turning rows into small single-precision vectors that bound or estimate their distances.
#pragma once

#include <algorithm>

#include "fewlabel/neighbors.hpp"
#include "fewlabel/random.hpp"

namespace fewlabel {

// A projection without a basis: it moves the bulk of the points to the origin and to a size near 1.
// Medians decide, so outliers do not cost the other rows their precision.
template <class T>
Projection fit_frame(const DensePoints<T>& points);

// Adds to `frame` a basis of leading principal directions, for sketches of `depth` numbers.
template <class T>
Projection fit_basis(Projection frame, const DensePoints<T>& points, Index depth, Random& random, Team& team);

// Computes z = scale (x - centre) in the rows' own precision.
template <class T>
class Frame {
 public:
  explicit Frame(const Projection& projection)
      : centre_(projection.centre.size()), scale_(static_cast<T>(projection.scale)) {
    std::ranges::transform(projection.centre, centre_.begin(),
                           [](double value) { return static_cast<T>(value); });
  }

  // Clamping keeps sums of squares finite. It only shortens distances, so lower bounds stay valid.
  void apply(const T* __restrict row, float* __restrict out) const {
    constexpr T kLimit = 1e12F;
    const T* const centre = centre_.data();
    const T scale = scale_;
    for (Index i = 0; i < centre_.size(); ++i) {
      const T value = (row[i] - centre[i]) * scale;
      const T raised = value > -kLimit ? value : -kLimit;
      out[i] = static_cast<float>(raised < kLimit ? raised : kLimit);
    }
  }

 private:
  Vector<T> centre_;
  T scale_;
};

inline bool has_basis(const Projection& projection) { return projection.basis.rows() > 0; }

// What a query's last coordinate is multiplied by, to estimate distances rather than bound them.
//
// Two rows' squared distance is |p - p'|^2 + r^2 + r'^2 - 2 c r r', where p is the part inside the basis,
// r the residual's length and c the cosine between the residuals. For one query that is, up to a constant,
// |p - p'|^2 + (c r - r')^2. Near neighbours' residuals agree in part: assuming c = 0.6 instead of ignoring
// them saves about a quarter of the candidates at equal recall.
inline float residual_cosine(const Projection& projection) { return has_basis(projection) ? 0.6F : 1; }

// The length of a sketch. Throws if the projection does not suit rows of `dimensions` columns.
Index sketch_depth(const Projection& projection, Index dimensions);

// Two sketches are never further apart than `scale` times the distance of their rows, up to rounding.
template <class T>
Matrix<float> sketch_rows(const Projection& projection, const DensePoints<T>& points, Team& team);

}  // namespace fewlabel
