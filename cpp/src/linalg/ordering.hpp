#pragma once

#include "fewlabel/arrays.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel {

// The nodes of a valid, square graph. The order keeps each cluster together, and most links short.
Vector<Id> breadth_first_order(const SparseMatrix& graph, Team& team);

}  // namespace fewlabel
