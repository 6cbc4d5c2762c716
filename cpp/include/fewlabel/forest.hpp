// Extremely randomised trees (Geurts, Ernst and Wehenkel 2006), grown until their leaves are pure.
#pragma once

#include <cstdint>

#include "fewlabel/arrays.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel::forest {

// From node i, a row goes to node children[i] + (row[columns[i]] > thresholds[i]). A leaf is its own child,
// and has an infinite threshold.
struct Trees {
  Vector<const Id> roots;
  Vector<const Id> columns;
  Vector<const float> thresholds;
  Vector<const Id> children;
  Vector<const Id> codes;  // the class that a leaf votes for
  Index classes = 0;
};

struct Options {
  Index rounds = 1;     // each deals the rows into four folds, and grows one tree without each fold
  Index tries = 1;      // random cuts compared at a node
  Index most_rows = 1;  // that one tree is grown on
  std::uint64_t seed = 0;
};

struct Grown {
  Trees trees;
  Matrix<float> held_out;  // each row's shares of the votes of the trees that left its fold out
};

Grown grow(const Matrix<const float>& rows, const Vector<const Id>& codes, Index classes,
           const Options& options, Team& team);

// Each row's shares of the trees' votes, rows by classes.
Matrix<float> vote(const Trees& trees, const Matrix<const float>& rows, Team& team);

}  // namespace fewlabel::forest
