// A weighted graph laid out so that drawing a neighbour reads one place in memory.
#pragma once

#include <cstdint>

#include "fewlabel/arrays.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel::particles {

// One of a node's equally likely slots in Walker's alias method. 32 random bits choose between its ends.
struct Link {
  Id ends[2];
  std::uint32_t cut;

  Id end(std::uint32_t bits) const { return ends[bits > cut ? 1 : 0]; }
  double share_of_first() const { return (cut + 1.0) * 0x1p-32; }
  static Link to(Id node) { return {.ends = {node, node}, .cut = UINT32_MAX}; }
};

// Nodes are renumbered breadth first, so that neighbours, and particles that move together, share cache.
struct Links {
  Vector<Id> originals;  // each node's number in the graph
  Vector<Index> starts;  // of each node's neighbours and slots
  Vector<Id> neighbors;
  Vector<Link> slots;
  // (sum w)^2 / sum w^2: the number of equal links that a node's links are worth.
  Vector<float> breadths;

  Index nodes() const { return originals.size(); }
};

// Throws unless the graph is well formed and square, with finite, positive weights.
Links build_links(const SparseMatrix& graph, Team& team);

}  // namespace fewlabel::particles
