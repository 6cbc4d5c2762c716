#include "fewlabel/forest.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "auto/votes.hpp"
#include "fewlabel/random.hpp"

namespace fewlabel::forest {
namespace {

constexpr Index kFolds = 4;
constexpr Index kGrain = 256;

struct Node {
  Id column = 0;
  float threshold = kLeaf;
  Id child = 0;
  Id code = 0;
};

bool left_out(Index row, Index tree, std::uint64_t seed) {
  return Random(mix_bits(seed) + (tree / kFolds), row).below(kFolds) == tree % kFolds;
}

class Grower {
 public:
  Grower(const Matrix<const float>& columns, const Vector<const Id>& codes, Index classes, Index tries,
         Random random)
      : columns_(columns),
        codes_(codes),
        tries_(tries),
        random_(random),
        order_(columns.rows()),
        totals_(classes),
        above_(classes) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  // Breadth first, so that a node's children follow it, side by side.
  std::vector<Node> grow(std::vector<Id> rows, Team& team) {
    std::vector<Node> nodes;
    std::vector<std::span<Id>> parts{rows};
    while (nodes.size() < parts.size()) {
      const std::span<Id> part = parts[nodes.size()];
      if (part.size() >= kGrain) team.checkpoint();
      Node node = best_cut(part);
      node.child = static_cast<Id>(node.threshold == kLeaf ? nodes.size() : parts.size());
      nodes.push_back(node);
      if (node.threshold == kLeaf) continue;
      const float* values = columns_.row(node.column);
      size_t below = 0;
      for (Id& row : part) {  // std::partition's order would differ between libraries
        if (!(values[row] > node.threshold)) std::swap(row, part[below++]);
      }
      parts.push_back(part.first(below));
      parts.push_back(part.subspan(below));
    }
    return nodes;
  }

 private:
  // A leaf if the rows agree or are all equal. Equal rows that disagree vote for one of their labels.
  Node best_cut(std::span<const Id> part) {
    Node best{.code = codes_[part[random_.below(std::ssize(part))]]};
    present_.clear();
    for (const Id row : part) {
      if (totals_[codes_[row]]++ == 0) present_.push_back(codes_[row]);
    }
    double best_purity = 0;
    const Index width = present_.size() > 1 ? columns_.rows() : 0;
    for (Index drawn = 0, tried = 0; drawn < width && tried < tries_; ++drawn) {
      std::swap(order_[drawn], order_[drawn + random_.below(width - drawn)]);
      const float* values = columns_.row(order_[drawn]);
      float low = kLeaf;
      float high = -kLeaf;
      for (const Id row : part) {
        low = std::min(low, values[row]);
        high = std::max(high, values[row]);
      }
      const float threshold = low + (static_cast<float>(random_.uniform()) * (high - low));
      if (!(low <= threshold && threshold < high)) continue;
      ++tried;
      if (const double found = purity(part, values, threshold); found > best_purity) {
        best_purity = found;
        best.column = order_[drawn];
        best.threshold = threshold;
      }
    }
    for (const Id code : present_) totals_[code] = 0;
    return best;
  }

  // The sum over both sides of sum_c n_c^2 / n, which rises as Gini's impurity falls.
  double purity(std::span<const Id> part, const float* values, float threshold) {
    for (const Id row : part) above_[codes_[row]] += values[row] > threshold ? 1 : 0;
    Index size = 0;
    Index squares_above = 0;
    Index squares_below = 0;
    for (const Id code : present_) {
      size += above_[code];
      squares_above += above_[code] * above_[code];
      squares_below += (totals_[code] - above_[code]) * (totals_[code] - above_[code]);
      above_[code] = 0;
    }
    return (static_cast<double>(squares_above) / static_cast<double>(size)) +
           (static_cast<double>(squares_below) / static_cast<double>(std::ssize(part) - size));
  }

  Matrix<const float> columns_;
  Vector<const Id> codes_;
  Index tries_;
  Random random_;
  std::vector<Id> order_;  // of the columns
  std::vector<Id> present_;
  std::vector<Index> totals_;
  std::vector<Index> above_;
};

std::vector<Id> training_rows(Index rows, Index tree, const Options& options, Random& random) {
  std::vector<Id> chosen;
  for (const Id row : random.sample(options.most_rows, rows)) {
    if (!left_out(row, tree, options.seed)) chosen.push_back(row);
  }
  if (chosen.empty()) chosen.push_back(static_cast<Id>(random.below(rows)));
  return chosen;
}

Trees joined(const std::vector<std::vector<Node>>& grown, Index classes) {
  Index total = 0;
  for (const auto& tree : grown) total += std::ssize(tree);
  require(total <= kMaxId, "The forest has too many nodes.");
  const Vector<Id> roots(std::ssize(grown));
  const Vector<Id> columns(total);
  const Vector<float> thresholds(total);
  const Vector<Id> children(total);
  const Vector<Id> codes(total);
  for (Id tree = 0, at = 0; tree < roots.size(); ++tree) {
    roots[tree] = at;
    for (const Node& node : grown[tree]) {
      columns[at] = node.column;
      thresholds[at] = node.threshold;
      children[at] = roots[tree] + node.child;
      codes[at++] = node.code;
    }
  }
  return {.roots = roots,
          .columns = columns,
          .thresholds = thresholds,
          .children = children,
          .codes = codes,
          .classes = classes};
}

}  // namespace

Grown grow(const Matrix<const float>& rows, const Vector<const Id>& codes, Index classes,
           const Options& options, Team& team) {
  require(rows.rows() > 0 && rows.cols() > 0 && codes.size() == rows.rows(), "Each row needs a class.");
  require(std::max({rows.rows(), rows.cols(), classes}) <= kMaxId, "The forest's input is too large.");
  require_ids(codes, 0, classes, "A class is out of range.");
  require(options.rounds > 0 && options.rounds <= kMaxId / kFolds && options.most_rows > 0,
          "The forest's options are out of range.");
  const Matrix<float> columns(rows.cols(), rows.rows());
  team.parallel_for(rows.rows(), kGrain, [&](Index begin, Index end) {
    for (Index column = 0; column < rows.cols(); ++column) {
      for (Index row = begin; row < end; ++row) columns(column, row) = rows(row, column);
    }
  });
  std::vector<std::vector<Node>> grown(options.rounds * kFolds);
  team.parallel_for(std::ssize(grown), 1, [&](Index tree, Index /*end*/) {
    Random random(options.seed, tree);
    std::vector<Id> chosen = training_rows(rows.rows(), tree, options, random);
    grown[tree] = Grower(columns, codes, classes, options.tries, random).grow(std::move(chosen), team);
  });
  const Trees trees = joined(grown, classes);
  const auto is_held_out = [&](Index row, Index tree) { return left_out(row, tree, options.seed); };
  return {.trees = trees, .held_out = tally(trees, rows, is_held_out, options.rounds, team)};
}

}  // namespace fewlabel::forest
