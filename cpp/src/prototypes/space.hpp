// Where prototypes live: distances from a row to all of them, and moves towards or away from that row.
#pragma once

#include <algorithm>
#include <array>
#include <memory>

#include "fewlabel/prototypes.hpp"

namespace fewlabel::prototypes {

inline constexpr Index kPadding = 16;        // floats in the widest vector of any CPU level
inline constexpr float kFar = 1e37F;         // beyond any distance
inline constexpr float kSamePoint = 1e-10F;  // distances are scaled to be about 1

class Space {
 public:
  static constexpr Index kBlock = 3;  // rows measured in one pass over the prototypes

  // The store and the rows must have passed `validate`.
  static std::unique_ptr<Space> open(const Store& store, const Rows& rows);

  Space(const Space&) = delete;
  Space& operator=(const Space&) = delete;
  virtual ~Space() = default;

  Index size() const { return size_; }
  // How many rows make a few milliseconds of work.
  Index rows_per_range() const;

  // Prepares the first of `count` <= kBlock rows and as many more as it can, and returns how many. Given
  // the `codes` of all rows, they also enter the running statistics.
  virtual Index take(const Index* rows, Index count, const Id* codes) = 0;

  // Makes a row of the block the current one; they must be visited in order. Returns its squared distances to
  // the prototypes as they are now, followed by kFar up to a multiple of kPadding.
  virtual const float* visit(Index position) = 0;

  // w += step (x - w), for the current row x and each listed prototype w.
  virtual void move(const Id* prototypes, const float* steps, Index count) = 0;

  // Puts a prototype on the current row. If it is number size(), it is a new one.
  void place(Index prototype) {
    if (prototype == size_) store_.totals[Store::kSize] = static_cast<double>(++size_);
    overwrite(prototype);
  }

 protected:
  Space(const Store& store, const Rows& rows);
  virtual void overwrite(Index prototype) = 0;

  const Store& store_;
  const Rows& rows_;
  Index size_;
};

std::unique_ptr<Space> open_euclidean(const Store& store, const Rows& rows);
std::unique_ptr<Space> open_cosine(const Store& store, const Rows& rows);

// A count kept among a state's doubles. Throws unless it lies in 0 .. limit.
inline Index stored_count(double value, Index limit = Index{1} << 53U) {
  require(value >= 0 && value <= static_cast<double>(limit), "malformed state: a count is out of range");
  return static_cast<Index>(value);
}

Index count_rows(const Rows& rows);

void validate(const Store& store);
// Also throws if a value is not finite, or too large to add up.
void validate(const Store& store, const Rows& rows);

// Calls learn_row(row, distances) for each row that is `wanted`, in order.
template <class Wanted, class Learn>
void learn_rows(Space& space, const Vector<const Id>& codes, Team& team, const Wanted& wanted,
                const Learn& learn_row) {
  const Index rows = codes.size();
  const Index range = space.rows_per_range();
  std::array<Index, Space::kBlock> block{};
  for (Index next = 0, checked = 0; next < rows;) {
    // The first rows are checked more often: they can be slow, as they are the first to touch the memory.
    if (next - checked >= std::min(range, 1 + (next / 8))) {
      team.report("Learning", static_cast<double>(next) / static_cast<double>(rows));
      team.checkpoint();
      checked = next;
    }
    Index count = 0;
    for (; next < rows && count < Space::kBlock; ++next) {
      if (wanted(next)) block[count++] = next;
    }
    if (count == 0) break;
    const Index taken = space.take(block.data(), count, codes.data());
    if (taken < count) next = block[taken];
    for (Index position = 0; position < taken; ++position) learn_row(block[position], space.visit(position));
  }
}

// Calls use(row, distances) for the rows begin .. end - 1, changing nothing.
template <class Use>
void measure_rows(Space& space, Index begin, Index end, const Use& use) {
  std::array<Index, Space::kBlock> block{};
  while (begin < end) {
    for (Index position = 0; position < Space::kBlock; ++position) block[position] = begin + position;
    const Index taken = space.take(block.data(), std::min(end - begin, Space::kBlock), nullptr);
    for (Index position = 0; position < taken; ++position) use(begin++, space.visit(position));
  }
}

// Moves a mean of `count` values, or of the last `window` or so, towards a new one. A value counts as at most
// 20 times the mean, or 1, so that one wild row cannot set the scale for thousands.
inline void track(double& mean, double value, double count, double window) {
  value = std::min(value, std::max(20 * mean, 1.0));
  mean += (value - mean) / std::min(count, window);
}

}  // namespace fewlabel::prototypes
