#include "auto/votes.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "linalg/simd.hpp"

namespace fewlabel::forest {
namespace {

constexpr Index kVectors = 8;
constexpr Index kBlock = kVectors * kLanes<float>;  // rows that go down a tree together
// A sweep visits every split for a whole vector of rows at once. With more splits, descending is quicker.
constexpr Index kMostSwept = 32 * kLanes<float>;

using Leaves = std::array<Id, kBlock>;

// Every path must end in a leaf, inside the arrays.
void validate(const Trees& trees, Index width) {
  const Index size = trees.children.size();
  const char* message = "The forest is malformed.";
  require(trees.roots.size() > 0 && std::max(trees.classes, size) <= kMaxId, message);
  require(trees.columns.size() == size && trees.thresholds.size() == size && trees.codes.size() == size,
          message);
  require_ids(trees.roots, 0, size, message);
  require_ids(trees.columns, 0, width, message);
  require_ids(trees.codes, 0, trees.classes, message);
  for (Index node = 0; node < size; ++node) {
    const Index child = trees.children[node];
    require(child == node ? trees.thresholds[node] == kLeaf : child > node && child + 1 < size, message);
  }
}

// Several rows abreast, so that their loads overlap. The last row stands in for any beyond it.
void descend(const Trees& trees, Index tree, const Matrix<const float>& rows, Index first, Leaves& leaves) {
  constexpr Index kAbreast = 8;
  for (Index at = 0; at < std::min(kBlock, rows.rows() - first); at += kAbreast) {
    std::array<Id, kAbreast> nodes{};
    std::array<const float*, kAbreast> values{};
    nodes.fill(trees.roots[tree]);
    for (Index i = 0; i < kAbreast; ++i) values[i] = rows.row(std::min(first + at + i, rows.rows() - 1));
    for (Id moved = 1; moved != 0;) {
      moved = 0;
      for (Index i = 0; i < kAbreast; ++i) {
        const Id node = nodes[i];
        nodes[i] =
            trees.children[node] + static_cast<Id>(values[i][trees.columns[node]] > trees.thresholds[node]);
        moved |= nodes[i] ^ node;
      }
    }
    std::ranges::copy(nodes, leaves.begin() + at);
  }
}

// The small trees' splits, parents first, and the columns that they read.
class Sweeps {
 public:
  Sweeps(const Trees& trees, const Matrix<const float>& rows) : splits_(trees.roots.size()) {
    if (rows.rows() < kBlock) return;
    std::vector<Id> slots(rows.cols(), -1);
    for (Index tree = 0; tree < trees.roots.size(); ++tree) {
      const Id root = trees.roots[tree];
      Id last = root;
      for (Id node = root; node <= last && last - root <= 2 * kMostSwept; ++node) {
        if (trees.children[node] != node) last = std::max(last, trees.children[node] + 1);
      }
      for (Id node = root; node <= last && last - root <= 2 * kMostSwept; ++node) {
        if (trees.children[node] == node) continue;
        Id& slot = slots[trees.columns[node]];
        if (slot < 0) {
          slot = static_cast<Id>(columns_.size());
          columns_.push_back(trees.columns[node]);
        }
        splits_[tree].push_back({node, slot, trees.children[node] - node, trees.thresholds[node]});
      }
    }
  }

  bool covers(Index tree) const { return !splits_[tree].empty(); }

  Matrix<float> make_block() const { return Matrix<float>::filled(std::ssize(columns_), kBlock, 0); }

  // A row of `block` for each column that is read.
  void transpose(const Matrix<const float>& rows, Index first, const Matrix<float>& block) const {
    const Index count = std::min(kBlock, rows.rows() - first);
    for (Index at = 0; at < count; at += kLanes<float>) {
      for (Index slot = 0; slot < block.rows(); ++slot) {
        for (Index i = at; i < std::min(at + kLanes<float>, count); ++i)
          block(slot, i) = rows(first + i, columns_[slot]);
      }
    }
  }

  // Each split moves on the rows that are at it.
  void sweep(Index tree, const Matrix<float>& block, Leaves& leaves) const {
    Simd<Id> nodes[kVectors];
    for (Simd<Id>& lanes : nodes) lanes = Simd<Id>{} + splits_[tree].front().node;
    for (const Split& split : splits_[tree]) {
      const float* const values = block.row(split.slot);
#pragma GCC unroll 8
      for (Index v = 0; v < kVectors; ++v) {  // true is -1
        const Simd<Id> above = load(values + (v * kLanes<float>)) > split.threshold;
        nodes[v] += (nodes[v] == split.node) & (split.step - above);
      }
    }
#pragma GCC unroll 8
    for (Index v = 0; v < kVectors; ++v) store(leaves.data() + (v * kLanes<float>), nodes[v]);
  }

 private:
  struct Split {
    Id node;
    Id slot;
    Id step;  // to its first child
    float threshold;
  };

  std::vector<std::vector<Split>> splits_;
  std::vector<Id> columns_;
};

}  // namespace

Matrix<float> tally(const Trees& trees, const Matrix<const float>& rows,
                    const std::function<bool(Index, Index)>& counts, Index voters, Team& team) {
  const Sweeps sweeps(trees, rows);
  const float share = 1 / static_cast<float>(voters);
  auto votes = Matrix<float>::filled(rows.rows(), trees.classes, 0);
  team.parallel_for(rows.rows(), 256, [&](Index begin, Index end) {
    const Matrix<float> block = sweeps.make_block();
    Leaves leaves{};
    for (Index first = begin; first < end; first += kBlock) {
      const Index size = std::min(kBlock, end - first);
      sweeps.transpose(rows, first, block);
      for (Index tree = 0; tree < trees.roots.size(); ++tree) {
        sweeps.covers(tree) ? sweeps.sweep(tree, block, leaves) : descend(trees, tree, rows, first, leaves);
        if (counts) {
          for (Index i = 0; i < size; ++i)
            votes(first + i, trees.codes[leaves[i]]) += counts(first + i, tree) ? share : 0;
        } else {
          for (Index i = 0; i < size; ++i) votes(first + i, trees.codes[leaves[i]]) += share;
        }
      }
    }
  });
  return votes;
}

Matrix<float> vote(const Trees& trees, const Matrix<const float>& rows, Team& team) {
  validate(trees, rows.cols());
  return tally(trees, rows, {}, trees.roots.size(), team);
}

}  // namespace fewlabel::forest
