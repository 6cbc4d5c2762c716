#include "particles/links.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace fewlabel::particles {
namespace {

constexpr Index kGrain = 1024;

// Vose's construction, with its work space.
class AliasBuilder {
 public:
  // Fills a node's slots and returns its breadth.
  float build(const Id* neighbors, const double* weights, Index degree, Link* slots) {
    if (degree == 0) return 0;
    require(std::all_of(weights, weights + degree, [](double w) { return w > 0 && std::isfinite(w); }),
            "the graph's weights must be finite and positive");
    const double largest = *std::max_element(weights, weights + degree);
    masses_.resize(degree);
    double sum = 0;
    double squares = 0;
    for (Index i = 0; i < degree; ++i) {
      masses_[i] = weights[i] / largest;
      sum += masses_[i];
      squares += masses_[i] * masses_[i];
    }
    light_.clear();
    heavy_.clear();
    for (Index i = 0; i < degree; ++i) {
      masses_[i] *= static_cast<double>(degree) / sum;
      (masses_[i] < 1 ? light_ : heavy_).push_back(i);
      slots[i] = Link::to(neighbors[i]);
    }
    while (!light_.empty() && !heavy_.empty()) {
      const Index taker = light_.back();
      const Index giver = heavy_.back();
      light_.pop_back();
      slots[taker].ends[1] = neighbors[giver];
      slots[taker].cut = static_cast<std::uint32_t>(std::max(masses_[taker], 0.0) * 0x1p32);
      masses_[giver] -= 1 - masses_[taker];
      if (masses_[giver] < 1) {
        heavy_.pop_back();
        light_.push_back(giver);
      }
    }
    return static_cast<float>(sum * sum / squares);
  }

 private:
  std::vector<double> masses_;
  std::vector<Index> light_;
  std::vector<Index> heavy_;
};

// Fills `originals` with the nodes in breadth-first order, and returns each node's place in it.
Vector<Id> renumber(const SparseMatrix& graph, const Vector<Id>& originals, Team& team) {
  constexpr Index kAhead = 4;
  const auto numbers = Vector<Id>::filled(graph.rows(), -1);
  Id found = 0;
  const auto find = [&](Id node) {
    if (numbers[node] >= 0) return;
    originals[found] = node;
    numbers[node] = found++;
  };
  for (Id next = 0, root = 0; next < graph.rows(); ++next) {
    while (found == next) find(root++);
    if (next + kAhead < found)
      __builtin_prefetch(graph.columns.data() + graph.starts[originals[next + kAhead]]);
    const Id node = originals[next];
    for (Index at = graph.starts[node]; at < graph.starts[node + 1]; ++at) find(graph.columns[at]);
    if (next % kGrain == 0) team.checkpoint();
  }
  return numbers;
}

}  // namespace

Links build_links(const SparseMatrix& graph, Team& team) {
  graph.validate();
  require(graph.rows() == graph.cols(), "the graph must be square");
  const Index nodes = graph.rows();
  Links links{.originals = Vector<Id>(nodes),
              .starts = Vector<Index>::filled(nodes + 1, 0),
              .neighbors = Vector<Id>(graph.values.size()),
              .slots = Vector<Link>(graph.values.size()),
              .breadths = Vector<float>(nodes)};
  const Vector<Id> numbers = renumber(graph, links.originals, team);
  for (Index node = 0; node < nodes; ++node) {
    const Index degree = graph.starts[links.originals[node] + 1] - graph.starts[links.originals[node]];
    require(degree <= nodes, "a node has more links than the graph has nodes");
    links.starts[node + 1] = links.starts[node] + degree;
  }
  // In the graph's order, because scattered writes cost less than scattered reads.
  team.parallel_for(nodes, kGrain, [&](Index begin, Index end) {
    AliasBuilder builder;
    for (Index original = begin; original < end; ++original) {
      const Index from = graph.starts[original];
      const Index degree = graph.starts[original + 1] - from;
      const Index to = links.starts[numbers[original]];
      for (Index i = 0; i < degree; ++i) links.neighbors[to + i] = numbers[graph.columns[from + i]];
      links.breadths[numbers[original]] = builder.build(
          links.neighbors.data() + to, graph.values.data() + from, degree, links.slots.data() + to);
    }
  });
  return links;
}

}  // namespace fewlabel::particles
