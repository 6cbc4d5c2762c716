// Finding equal rows, and putting them back into a search's result.
#include <bit>
#include <cmath>

#include "fewlabel/random.hpp"
#include "graph/nearest.hpp"

namespace fewlabel {
namespace {

constexpr Index kGrain = 1024;

// Random keys for a hash of `size` 32-bit words.
Vector<std::uint32_t> hash_keys(Index size) {
  Vector<std::uint32_t> keys(size);
  Random random(0, 0);
  for (std::uint32_t& key : keys) key = static_cast<std::uint32_t>(random.bits());
  return keys;
}

// One pass gives a row's hash and its largest magnitude. Both work on the bits, in which NaN exceeds
// infinity. The hash is a sum of products of keyed halves (Black et al.'s NH), which vectorises.
template <class T>
std::uint64_t hash_row(const T* row, Index size, const std::uint32_t* keys, double& magnitude) {
  using Bits = std::conditional_t<std::is_same_v<T, float>, std::int32_t, std::int64_t>;
  std::uint64_t hash = 0;
  Bits largest = 0;
  for (Index i = 0; i < size; ++i) {
    const auto bits = std::bit_cast<Bits>(row[i] + T{0});  // adding 0 turns -0 into 0
    largest = std::max<Bits>(largest, bits & std::numeric_limits<Bits>::max());
    const std::uint32_t low = static_cast<std::uint32_t>(bits) + keys[i];
    const std::uint32_t high = static_cast<std::uint32_t>(bits >> (4 * sizeof(T))) + keys[size + i];
    hash += static_cast<std::uint64_t>(low) * high;
  }
  magnitude = std::bit_cast<T>(largest);
  return mix_bits(hash);
}

// hash(row, magnitude) also sets the magnitude; equal(row, other) compares two rows.
template <class Hash, class Equal>
RowSurvey survey(Index rows, const Hash& hash, const Equal& equal, Team& team) {
  require(rows <= kMaxId, "at most 2^31 - 1 rows are supported");
  RowSurvey result{.first_copy = Vector<Id>(rows), .magnitudes = Vector<double>(rows)};
  const Vector<std::uint64_t> hashes(rows);
  team.parallel_for(rows, kGrain, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) hashes[row] = hash(row, result.magnitudes[row]);
  });
  // An open-addressing table of first copies, at most half full.
  const std::uint64_t mask = std::bit_ceil(static_cast<std::uint64_t>((2 * rows) + 1)) - 1;
  const auto table = Vector<Id>::filled(static_cast<Index>(mask) + 1, -1);
  for (Id row = 0; row < rows; ++row) {
    result.first_copy[row] = row;
    if (std::isnan(result.magnitudes[row])) continue;  // equals nothing
    auto slot = static_cast<Index>(hashes[row] & mask);
    while (table[slot] >= 0 && (hashes[table[slot]] != hashes[row] || !equal(table[slot], row))) {
      slot = static_cast<Index>((slot + 1) & mask);
    }
    if (table[slot] < 0) table[slot] = row;
    result.first_copy[row] = table[slot];
    if (row % kGrain == 0) team.checkpoint();
  }
  return result;
}

}  // namespace

template <class T>
RowSurvey survey_rows(const Matrix<const T>& matrix, Team& team) {
  const Index width = matrix.cols();
  const Vector<std::uint32_t> keys = hash_keys(2 * width);
  return survey(
      matrix.rows(),
      [&](Index row, double& magnitude) { return hash_row(matrix.row(row), width, keys.data(), magnitude); },
      [&](Index row, Index other) {
        return std::equal(matrix.row(row), matrix.row(row + 1), matrix.row(other));
      },
      team);
}

template RowSurvey survey_rows(const Matrix<const float>&, Team&);
template RowSurvey survey_rows(const Matrix<const double>&, Team&);

RowSurvey survey_rows(const SparseMatrix& matrix, Team& team) {
  matrix.validate();
  const auto hash = [&](Index row, double& magnitude) {
    std::uint64_t sum = 0;
    std::uint64_t largest = 0;
    for (Index at = matrix.starts[row]; at < matrix.starts[row + 1]; ++at) {
      sum += mix_bits(mix_bits(matrix.columns[at] + 1U) + std::bit_cast<std::uint64_t>(matrix.values[at]));
      largest = std::max(largest, std::bit_cast<std::uint64_t>(std::abs(matrix.values[at])));
    }
    magnitude = std::bit_cast<double>(largest);
    return sum;
  };
  const auto equal = [&](Index row, Index other) {
    const auto same = [&](const auto& entries) {
      return std::ranges::equal(entries.slice(matrix.starts[row], matrix.starts[row + 1]),
                                entries.slice(matrix.starts[other], matrix.starts[other + 1]));
    };
    return same(matrix.columns) && same(matrix.values);
  };
  return survey(matrix.rows(), hash, equal, team);
}

Neighbors expand_copies(const Matrix<const Id>& ids, const Matrix<const double>& distances,
                        const Vector<const Index>& starts, const Vector<const Id>& members, Index count,
                        Team& team) {
  require_offsets(starts, members.size(), "the groups of copies are malformed");
  require_ids(ids.items(), 0, starts.size() - 1, "a neighbour has no group of copies");
  require(distances.rows() == ids.rows() && distances.cols() == ids.cols(),
          "ids and distances differ in shape");
  require(count >= 1 && count <= members.size(),
          "the neighbour count must lie between 1 and the number of rows");
  Neighbors result{.ids = Matrix<Id>(ids.rows(), count), .distances = Matrix<double>(ids.rows(), count)};
  team.parallel_for(ids.rows(), kGrain, [&](Index begin, Index end) {
    Nearest nearest(count);
    for (Index query = begin; query < end; ++query) {
      for (Index i = 0; i < ids.cols(); ++i) {
        const Index first = starts[ids(query, i)];
        const Index last = std::min(starts[ids(query, i) + 1], first + count);
        for (Index at = first; at < last; ++at)
          nearest.offer(distances(query, i) * distances(query, i), members[at]);
      }
      nearest.finish(result, query);
    }
  });
  return result;
}

}  // namespace fewlabel
