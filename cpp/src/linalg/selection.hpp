// Picking the smallest of many scores. Their order is unpredictable, so these routines avoid branches.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

#include "fewlabel/arrays.hpp"

namespace fewlabel {

// Writes the positions of the values that are at most `limit`, rising, and returns how many there are.
// `positions` must have room for `size` of them.
Index positions_at_most(const float* values, Index size, float limit, Id* positions);

// The first position of the smallest value. `size` must be positive.
Index position_of_minimum(const float* values, Index size);

// A quick limit that at least `count` of the values are within, and usually not many more. Infinite when
// `count` is not small beside `size`.
float bound_on_smallest(const float* values, Index size, Index count);

// Moves the `count` smallest of `size` keys to the front, the largest of them last. 1 <= count <= size.
void partition_smallest(std::uint64_t* keys, Index size, Index count);

// Keeps the `count` lowest-scoring ids that it is offered, ties going to the lower id. Offers pile up in
// a buffer that is cut back when full, which costs far less than a heap. Negative scores count as 0.
class Shortlist {
 public:
  static constexpr Index capacity_for(Index count) { return (3 * count) + 16; }

  // `buffer` has room for capacity_for(count) keys.
  Shortlist(std::uint64_t* buffer, Index count) : keys_(buffer), count_(count) {}

  // No score above this can make the list.
  float limit() const { return limit_; }

  void offer(float score, Id id) {
    keys_[size_] = key_of(score, id);
    size_ += static_cast<Index>(score <= limit_);
    if (size_ == capacity_for(count_)) trim();
  }

  // Offers scores[i] + offset for ids[i]. `hits` is room for `size` positions.
  void offer_all(const float* scores, float offset, const Id* ids, Index size, Id* hits) {
    // An empty list would take everything, so the scores set their own limit.
    const bool empty = size_ == 0;
    const float bound = empty ? bound_on_smallest(scores, size, count_) : limit_ - offset;
    const Index found = positions_at_most(scores, size, bound, hits);
    for (Index h = 0; h < found;) {
      const Index taken = std::min(found - h, capacity_for(count_) - size_);
      std::uint64_t* const keys = keys_ + size_;
      for (Index i = 0; i < taken; ++i, ++h) keys[i] = key_of(scores[hits[h]] + offset, ids[hits[h]]);
      size_ += taken;
      if (size_ == capacity_for(count_)) trim();
    }
    if (empty || size_ >= 2 * count_) trim();
  }

  // Drops all but the best `count`. Call it before reading the list.
  void trim() {
    if (size_ < count_ || (size_ == count_ && limit_ < kUnlimited)) return;
    partition_smallest(keys_, size_, count_);
    size_ = count_;
    limit_ = std::bit_cast<float>(static_cast<std::uint32_t>(keys_[count_ - 1] >> 32U));
  }

  Index size() const { return size_; }
  Id id(Index position) const { return id_in(keys_[position]); }
  Id best() const { return id_in(*std::min_element(keys_, keys_ + size_)); }

  // How many ids beat this one, or kMaxId if it is not on the list.
  Index rank_of(Id wanted) const {
    const auto* const found =
        std::find_if(keys_, keys_ + size_, [&](auto key) { return id_in(key) == wanted; });
    if (found == keys_ + size_) return kMaxId;
    return std::count_if(keys_, keys_ + size_, [&](auto key) { return key < *found; });
  }

 private:
  static constexpr float kUnlimited = std::numeric_limits<float>::infinity();

  // The bits of non-negative floats sort as the floats do.
  static std::uint64_t key_of(float score, Id id) {
    const std::uint64_t bits = std::max(std::bit_cast<std::int32_t>(score), 0);
    return (bits << 32U) | static_cast<std::uint32_t>(id);
  }
  static Id id_in(std::uint64_t key) { return static_cast<Id>(key & 0xffffffffU); }

  std::uint64_t* keys_;
  Index count_;
  Index size_ = 0;
  float limit_ = kUnlimited;
};

// One shortlist for each of a batch of queries.
class Shortlists {
 public:
  Shortlists(Index queries, Index count) : buffers_(queries, Shortlist::capacity_for(count)) {
    lists_.reserve(queries);
    for (Index query = 0; query < queries; ++query) lists_.emplace_back(buffers_.row(query), count);
  }

  Index size() const { return buffers_.rows(); }
  Shortlist& operator[](Index query) { return lists_[query]; }
  const Shortlist& operator[](Index query) const { return lists_[query]; }

 private:
  Matrix<std::uint64_t> buffers_;
  std::vector<Shortlist> lists_;
};

}  // namespace fewlabel
