// Sorting rows into k-means cells, and those cells' centroids into further levels of cells.
#pragma once

#include <span>
#include <vector>

#include "fewlabel/neighbors.hpp"

namespace fewlabel {

// A row joins the nearest cell within this many cells of the level above.
inline constexpr Index kProbesToAssign = 3;

// The levels' probes are still to be planned.
std::vector<CellLevel> make_levels(const Matrix<const float>& sketches, std::uint64_t seed, Team& team);

// A near centroid for each row, found through the levels `above` the centroids. Without any, the nearest.
Vector<Id> near_centroids(const Matrix<const float>& rows, const Matrix<const float>& centroids,
                          std::span<const CellLevel> above, Team& team);

}  // namespace fewlabel
