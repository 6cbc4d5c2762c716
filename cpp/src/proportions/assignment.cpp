// Probabilities and labels for the rows of a bag, given its counts.
#include <cmath>
#include <limits>
#include <queue>
#include <vector>

#include "proportions/design.hpp"

namespace fewlabel::proportions {
namespace {

constexpr Index kMostRounds = 100;
constexpr double kCountTolerance = 1e-3;
constexpr double kLeastLogit = -60;  // below a row's best, so that scaling can still reach every class
constexpr double kInfinity = std::numeric_limits<double>::infinity();

void validate_logits(const Matrix<const double>& logits, const Bags& bags) {
  bags.validate(logits.rows());
  require(logits.rows() == bags.rows() && logits.cols() == bags.classes(), "the logits do not fit the bags");
  require(
      std::all_of(logits.items().begin(), logits.items().end(), [](double x) { return std::abs(x) < 1e100; }),
      "the logits must be finite");
}

// Sinkhorn's scaling. For a count c of variance s, the fixed point has s log(scale) = c log(c / sum), which
// is near c - sum: the condition for the most probable scale if the count's error is normal.
void scale_bag(const Matrix<const double>& logits, const Bags& bags, Index bag, const Matrix<double>& out,
               Team& team) {
  const Index classes = bags.classes();
  const double* const counts = bags.counts.row(bag);
  const Index first = bags.starts[bag];
  const Index last = bags.starts[bag + 1];
  for (Index row = first; row < last; ++row) {
    double peak = -kInfinity;
    for (Index k = 0; k < classes; ++k) peak = counts[k] > 0 ? std::max(peak, logits(row, k)) : peak;
    for (Index k = 0; k < classes; ++k)
      out(row, k) = counts[k] > 0 ? std::exp(std::max(logits(row, k) - peak, kLeastLogit)) : 0;
  }
  std::vector<double> scales(classes, 1);
  std::vector<double> sums(classes);
  const auto total = [&](Index row) {
    return sum_over<double>(out.row(row), scales.data(), classes, [](auto q, auto v) { return q * v; });
  };
  double error = kInfinity;
  for (Index round = 0; round < kMostRounds && error > kCountTolerance; ++round) {
    std::fill(sums.begin(), sums.end(), 0);
    for (Index row = first; row < last; ++row) {
      const double share = 1 / total(row);
      for (Index k = 0; k < classes; ++k) sums[k] += out(row, k) * share;
    }
    if (last - first > kBlock) team.checkpoint();
    error = 0;
    for (Index k = 0; k < classes; ++k) {
      if (!(counts[k] > 0)) continue;
      const double variance = bags.variances(bag, k);
      const double exact = counts[k] / sums[k];
      const double next = variance > 0 ? std::pow(exact, counts[k] / (counts[k] + variance)) : exact;
      error = std::max(error, std::abs(next - scales[k]) * sums[k]);
      scales[k] = next;
    }
  }
  for (Index row = first; row < last; ++row) {
    const double share = 1 / total(row);
    for (Index k = 0; k < classes; ++k) out(row, k) *= scales[k] * share;
  }
}

// One bag's transportation problem, by successive shortest paths between its classes. Every row starts in
// its best class; each path then takes one row from a class with too many to one with too few, at least loss.
class Transport {
 public:
  Transport(const Matrix<const double>& logits, const Bags& bags, Index bag)
      : logits_(logits), first_(bags.starts[bag]), places_(bags.size(bag)) {
    double total = 0;
    for (Index k = 0; k < bags.classes(); ++k) {
      const double count = bags.counts(bag, k);
      require(count >= 0 && count <= bags.size(bag) && count == std::floor(count), "counts must be whole");
      total += count;
      if (count == 0) continue;
      classes_.push_back(static_cast<Id>(k));
      surplus_.push_back(-static_cast<Index>(count));
    }
    require(total == bags.size(bag), "a bag's counts must sum to its size");
    size_ = std::ssize(classes_);
    prices_.resize(size_);
    exits_.resize(size_ * size_);
  }

  void solve(Id* labels, Team& team) {
    for (Index row = 0; row < std::ssize(places_); ++row) {
      Index best = 0;
      for (Index k = 1; k < size_; ++k) best = logit(row, k) > logit(row, best) ? k : best;
      place(row, best);
      if (row % kBlock == 0) team.checkpoint();
    }
    for (Index source = 0; source < size_; ++source) {
      while (surplus_[source] > 0) {
        augment(source);
        team.checkpoint();
      }
    }
    for (Index row = 0; row < std::ssize(places_); ++row) labels[row] = classes_[places_[row]];
  }

 private:
  using Exit = std::pair<double, Index>;  // what moving a row would lose, and the row
  using Exits = std::priority_queue<Exit, std::vector<Exit>, std::greater<>>;

  double logit(Index row, Index k) const { return logits_(first_ + row, classes_[k]); }

  void place(Index row, Index k) {
    places_[row] = k;
    ++surplus_[k];
    for (Index to = 0; to < size_; ++to) {
      if (to != k) exits_[(k * size_) + to].emplace(logit(row, k) - logit(row, to), row);
    }
  }

  // `from` must hold a row. Rows that have since left are dropped here.
  const Exit& cheapest(Index from, Index to) {
    Exits& exits = exits_[(from * size_) + to];
    while (places_[exits.top().second] != from) exits.pop();
    return exits.top();
  }

  // Dijkstra's search, on losses that the prices keep from being negative. It passes only through classes
  // that have their count, and so a row.
  void augment(Index source) {
    std::vector<double> distances(size_, kInfinity);
    std::vector<Index> arrivals(size_);  // the row that would move into each class
    std::vector<char> settled(size_);
    distances[source] = 0;
    Index at = source;
    while (surplus_[at] >= 0) {
      settled[at] = 1;
      Index nearest = -1;
      for (Index to = 0; to < size_; ++to) {
        if (settled[to] != 0) continue;
        const auto [loss, row] = cheapest(at, to);
        const double distance = distances[at] + loss + prices_[at] - prices_[to];
        if (distance < distances[to]) {
          distances[to] = distance;
          arrivals[to] = row;
        }
        if (nearest < 0 || distances[to] < distances[nearest]) nearest = to;
      }
      at = nearest;
    }
    for (Index k = 0; k < size_; ++k) prices_[k] += std::min(distances[k], distances[at]);
    while (at != source) {
      const Index from = places_[arrivals[at]];
      --surplus_[from];
      place(arrivals[at], at);
      at = from;
    }
  }

  const Matrix<const double>& logits_;
  Index first_;
  std::vector<Index> places_;  // each row's position in `classes_`
  std::vector<Id> classes_;    // those that the bag holds
  Index size_ = 0;
  std::vector<Index> surplus_;
  std::vector<double> prices_;
  std::vector<Exits> exits_;  // for each pair of classes
};

}  // namespace

Matrix<double> match_counts(const Matrix<const double>& logits, const Bags& bags, Team& team) {
  validate_logits(logits, bags);
  const Matrix<double> probabilities(logits.rows(), logits.cols());
  const auto scale = [&](Index begin, Index end) {
    for (Index bag = begin; bag < end; ++bag) scale_bag(logits, bags, bag, probabilities, team);
  };
  team.parallel_for(bags.groups(), group_grain(bags), scale, "Matching counts");
  return probabilities;
}

Vector<Id> assign_labels(const Matrix<const double>& logits, const Bags& bags, Team& team) {
  validate_logits(logits, bags);
  const Vector<Id> labels(logits.rows());
  const auto assign = [&](Index begin, Index end) {
    for (Index bag = begin; bag < end; ++bag)
      Transport(logits, bags, bag).solve(&labels[bags.starts[bag]], team);
  };
  team.parallel_for(bags.groups(), group_grain(bags), assign, "Assigning labels");
  return labels;
}

}  // namespace fewlabel::proportions
