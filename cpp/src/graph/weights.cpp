#include "fewlabel/weights.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

namespace fewlabel {
namespace {

constexpr Index kGrain = 2048;

// A matrix's transpose, without its zeros.
SparseMatrix transposed(const SparseMatrix& matrix, Team& team) {
  const auto starts = Vector<Index>::filled(matrix.cols() + 2, 0);
  for (Index at = 0; at < matrix.columns.size(); ++at)
    starts[matrix.columns[at] + 2] += static_cast<Index>(matrix.values[at] != 0);
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const Vector<Id> columns(starts[matrix.cols() + 1]);
  const Vector<double> values(columns.size());
  for (Index row = 0; row < matrix.rows(); ++row) {
    for (Index at = matrix.starts[row]; at < matrix.starts[row + 1]; ++at) {
      const Index upcoming = starts[matrix.columns[std::min(at + 16, matrix.columns.size() - 1)] + 1];
      __builtin_prefetch(columns.data() + upcoming);
      __builtin_prefetch(values.data() + upcoming);
      if (matrix.values[at] == 0) continue;
      const Index to = starts[matrix.columns[at] + 1]++;
      columns[to] = static_cast<Id>(row);
      values[to] = matrix.values[at];
    }
    if (row % kGrain == 0) team.checkpoint();
  }
  return {starts.slice(0, matrix.cols() + 1), columns, values, matrix.rows()};
}

struct Link {
  Id column = 0;
  double out = 0;
  double in = 0;
};

// A row's links either way, by rising column. Those of `reverse` rise already.
void gather(const SparseMatrix& directed, const SparseMatrix& reverse, Index row, std::vector<Link>& own,
            std::vector<Link>& links) {
  constexpr Index kMostCounted = 64;
  const Index size = directed.starts[row + 1] - directed.starts[row];
  const Id* const columns = directed.columns.data() + directed.starts[row];
  const double* const values = directed.values.data() + directed.starts[row];
  own.resize(size);
  for (Id i = 0; i < size; ++i) {
    Id place = size > kMostCounted ? i : 0;  // among few, counting the lower ones is quicker than sorting
    for (Id j = 0; size <= kMostCounted && j < size; ++j)
      place += static_cast<Id>(columns[j] - static_cast<Id>(j < i) < columns[i]);
    own[place] = {.column = columns[i], .out = values[i]};
  }
  if (size > kMostCounted) std::ranges::stable_sort(own, {}, &Link::column);

  links.clear();
  const auto add = [&](const Link& link) {
    if (links.empty() || links.back().column != link.column) links.push_back({.column = link.column});
    links.back().out += link.out;
    links.back().in += link.in;
  };
  auto next = own.begin();
  for (Index at = reverse.starts[row]; at < reverse.starts[row + 1]; ++at) {
    for (; next != own.end() && next->column <= reverse.columns[at]; ++next) add(*next);
    add({.column = reverse.columns[at], .in = reverse.values[at]});
  }
  std::for_each(next, own.end(), add);
}

}  // namespace

SparseMatrix symmetrize(const SparseMatrix& directed, double mutual, double one_way, Team& team) {
  directed.validate();
  const Index size = directed.rows();
  require(directed.cols() == size && directed.columns.size() <= kMaxId,
          "the weights must be square, with fewer than 2^31 entries");
  const SparseMatrix reverse = transposed(directed, team);

  // Each range writes from where it would start if no link were returned; then the gaps are closed.
  const auto room = [&](Index row) { return directed.starts[row] + reverse.starts[row]; };
  const Vector<Id> columns(room(size));
  const Vector<double> values(room(size));
  const auto starts = Vector<Index>::filled(size + 1, 0);
  team.parallel_for(size, kGrain, [&](Index begin, Index end) {
    std::vector<Link> own;
    std::vector<Link> links;
    for (Index row = begin, to = room(begin); row < end; ++row) {
      gather(directed, reverse, row, own, links);
      const Index first = to;
      for (const Link& link : links) {
        columns[to] = link.column;
        values[to] = (mutual * std::sqrt(link.out * link.in)) + (one_way * (link.out + link.in));
        to += static_cast<Index>(values[to] != 0);
      }
      starts[row + 1] = to - first;
    }
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (Index begin = kGrain; begin < size; begin += kGrain) {
    const Index count = starts[std::min(begin + kGrain, size)] - starts[begin];
    std::memmove(columns.data() + starts[begin], columns.data() + room(begin), count * sizeof(Id));
    std::memmove(values.data() + starts[begin], values.data() + room(begin), count * sizeof(double));
  }
  return {starts, columns.slice(0, starts[size]), values.slice(0, starts[size]), size};
}

Matrix<double> excess_weights(const Matrix<const double>& distances, double decay, Team& team) {
  Matrix<double> weights(distances.rows(), distances.cols());
  const Index count = distances.cols();
  team.parallel_for(count > 0 ? distances.rows() : 0, kGrain, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      const double* const d = distances.row(row);
      const double slope = -decay / std::max((d[count - 1] * d[count - 1]) - (d[0] * d[0]), 1e-30);
      double total = 0;
      for (Index j = 0; j < count; ++j) {
        weights(row, j) = std::exp(static_cast<float>(slope * (d[j] - d[0]) * (d[j] + d[0])));
        total += weights(row, j);
      }
      for (Index j = 0; j < count; ++j) weights(row, j) /= total;
    }
  });
  return weights;
}

}  // namespace fewlabel
