// Sending rows down a forest.
#pragma once

#include <functional>
#include <limits>

#include "fewlabel/forest.hpp"

namespace fewlabel::forest {

inline constexpr float kLeaf = std::numeric_limits<float>::infinity();

// Each class's votes over `voters`, from the trees for which counts(row, tree); from all, if that is empty.
Matrix<float> tally(const Trees& trees, const Matrix<const float>& rows,
                    const std::function<bool(Index, Index)>& counts, Index voters, Team& team);

}  // namespace fewlabel::forest
