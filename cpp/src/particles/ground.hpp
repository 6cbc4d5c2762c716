// What the teams hold and know of each node.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "fewlabel/arrays.hpp"
#include "linalg/simd.hpp"

namespace fewlabel::particles {

// A team's domination of a node in the upper bits, and its hop count from the team's labels in the low byte,
// so that a greedy pick reads one word. Whole numbers keep each node's total exact.
using Cell = std::int32_t;

inline constexpr Cell kMaxHops = 255;                  // the largest distance, and the mask of its bits
inline constexpr Cell kStep = 256;                     // the smallest amount of domination
inline constexpr Cell kWhole = 0x7fffffff - kMaxHops;  // all of a node

constexpr Cell domination_of(Cell cell) { return cell & ~kMaxHops; }
constexpr Cell distance_of(Cell cell) { return cell & kMaxHops; }

class Ground {
 public:
  // Every class has an equal share of every node, and is far from it.
  Ground(Index nodes, Index classes)
      : classes_(classes),
        even_share_(static_cast<Cell>(kWhole / kStep / classes * kStep)),
        cells_(Matrix<Cell>::filled(nodes, round_up(classes, kWidth), kMaxHops)),
        top_total_(nodes * even_share_) {
    for (Index node = 0; node < nodes; ++node) std::fill_n(cells_.row(node), classes, even_share_ | kMaxHops);
  }

  // Gives a node that nobody has visited to a team, as its home.
  void settle(Id node, Id team) {
    std::fill_n(cells_.row(node), classes_, kMaxHops);
    cells_(node, team) = total();
    top_total_ += total() - even_share_;
  }

  struct Outcome {
    Cell held;
    bool leads;  // no other team holds more
  };

  // The team takes `amount`, a multiple of kStep, from each other team, or all that it has left.
  Outcome contest(Id node, Id team, Cell amount) {
    Cell* const row = cells_.row(node);
    const Cell own = row[team];
    Lanes taken{};
    Lanes tops{};
    // Taking from the team itself too, and giving that back, spares a mask.
    for (Index at = 0; at < cells_.cols(); at += kWidth) {
      Lanes cells;
      std::memcpy(&cells, row + at, sizeof cells);
      const Lanes held = cells & ~kMaxHops;
      const Lanes loss = held < amount ? held : amount;
      tops = held > tops ? held : tops;
      taken += loss;
      cells -= loss;
      std::memcpy(row + at, &cells, sizeof cells);
    }
    const Cell top = std::max({tops[0], tops[1], tops[2], tops[3]});
    const Cell after = own - std::min(domination_of(own), amount) + sum_lanes<Cell, sizeof(Lanes)>(taken);
    row[team] = after;
    const Cell held = domination_of(after);
    top_total_ += std::max(held, top - amount) - top;
    return {.held = held, .leads = held >= top - amount};
  }

  void set_distance(Id node, Id team, Cell distance) {
    cells_(node, team) = domination_of(cells_(node, team)) | distance;
  }

  const Cell& operator()(Index node, Index team) const { return cells_(node, team); }
  Index nodes() const { return cells_.rows(); }
  Index classes() const { return classes_; }
  // The sum of any node's dominations: kWhole, rounded down to divide evenly.
  Cell total() const { return static_cast<Cell>(even_share_ * classes_); }
  // The sum over nodes of the largest domination.
  Index top_total() const { return top_total_; }

  bool untouched(Index node) const {
    return std::all_of(cells_.row(node), cells_.row(node) + classes_,
                       [&](Cell cell) { return cell == (even_share_ | kMaxHops); });
  }

 private:
  // Few problems have enough classes to fill a wider vector, and padding costs cache.
  static constexpr Index kWidth = 4;
  using Lanes = Simd<Cell, kWidth * sizeof(Cell)>;

  Index classes_;
  Cell even_share_;
  Matrix<Cell> cells_;
  Index top_total_;
};

}  // namespace fewlabel::particles
