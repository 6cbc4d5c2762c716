// Counting sort.
#pragma once

#include <numeric>

#include "fewlabel/arrays.hpp"

namespace fewlabel {

// Group g holds members[starts[g]] .. members[starts[g + 1] - 1], which rise.
struct Groups {
  Vector<Index> starts;
  Vector<Id> members;
};

// Groups the positions of `keys` by their value, which lies in 0 .. group_count - 1.
inline Groups group_by(const Vector<const Id>& keys, Index group_count) {
  // Counting two places on leaves each start where it belongs once the members are placed.
  const auto starts = Vector<Index>::filled(group_count + 2, 0);
  for (const Id key : keys) ++starts[key + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const Vector<Id> members(keys.size());
  for (Index i = 0; i < keys.size(); ++i) members[starts[keys[i] + 1]++] = static_cast<Id>(i);
  return {.starts = starts.slice(0, group_count + 1), .members = members};
}

}  // namespace fewlabel
