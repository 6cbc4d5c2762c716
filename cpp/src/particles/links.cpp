#include "particles/links.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace fewlabel {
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

}  // namespace

Links build_links(const SparseMatrix& graph, Team& team) {
  graph.validate();
  require(graph.rows() == graph.cols(), "the graph must be square");
  Links links{
      .graph = graph, .slots = Vector<Link>(graph.values.size()), .breadths = Vector<float>(graph.rows())};
  team.parallel_for(graph.rows(), kGrain, [&](Index begin, Index end) {
    AliasBuilder builder;
    for (Index node = begin; node < end; ++node) {
      const Index first = graph.starts[node];
      const Index degree = graph.starts[node + 1] - first;
      require(degree <= graph.rows(), "a node has more links than the graph has nodes");
      links.breadths[node] = builder.build(graph.columns.data() + first, graph.values.data() + first, degree,
                                           links.slots.data() + first);
    }
  });
  return links;
}

}  // namespace fewlabel
