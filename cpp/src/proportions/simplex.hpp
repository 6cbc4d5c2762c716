// The Euclidean projection onto the simplex under a bound on the number of non-zero entries.
#pragma once

#include <vector>

#include "fewlabel/arrays.hpp"

namespace fewlabel::proportions {

// The nearest such point is the plain projection of the largest entries (Kyrillidis et al. 2013).
class SimplexProjector {
 public:
  SimplexProjector(Index size, Index sparsity) : kept_(size), sparsity_(sparsity) {}

  // Ties go to the lower index. An entry of minus infinity is never chosen.
  void project(const float* values, float* out);

 private:
  struct Entry {
    float value;  // less the largest one
    Id index;
  };

  // Drops those of the first `count` entries that project to zero, and returns the threshold.
  float shrink(Index& count);

  std::vector<Entry> kept_;
  Index sparsity_;
};

}  // namespace fewlabel::proportions
