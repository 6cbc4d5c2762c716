// Particle competition and cooperation, after Breve and Zhao (2012).
#pragma once

#include <cstdint>

#include "fewlabel/arrays.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel::particles {

// Domination is held in 23 bits, which leaves each of this many classes a share of 2,048 steps.
inline constexpr Index kMaxTeams = 4096;

struct WalkOptions {
  double p_greedy = 0.5;  // the share of moves that prefer the team's own ground near its labels
  double delta_v = 0.1;   // the most domination that one visit takes
  Index moves_per_node = 500;
  // Whether to stop only after `moves_per_node` without a record in the mean top domination.
  bool until_stable = false;
  std::uint64_t seed = 0;
};

struct Territories {
  // Row run * nodes + node holds the node's domination by each class, averaged over the end of that run.
  // It is all 0 if no particle reached the node.
  Matrix<float> domination;
  Vector<Index> moves;  // of each run
};

// One independent run for each row of `codes`, which gives every node a class or -1. Each labelled node
// releases a particle and is linked to all others of its class; together those links weigh no more than its
// links in `graph`, which should be symmetric, with positive weights.
Territories compete(const SparseMatrix& graph, const Matrix<const Id>& codes, Index classes,
                    const WalkOptions& options, Team& team);

// What tests can see of a run: its state after some sweeps, and draws of its next move.
struct WalkState {
  Matrix<double> domination;  // nodes x classes
  Matrix<Id> distances;       // nodes x classes
  Vector<Id> teams;           // this and the rest have a row for each particle
  Vector<Id> positions;
  Vector<double> strengths;
  Matrix<Id> picks;  // independent draws of the node that it visits next; -1 if it has no neighbour
};

// The first draw is the one that a further sweep would make, for the first 256 particles.
WalkState inspect_walk(const SparseMatrix& graph, const Vector<const Id>& codes, Index classes,
                       const WalkOptions& options, Index sweeps, Index draws, Team& team);

}  // namespace fewlabel::particles
