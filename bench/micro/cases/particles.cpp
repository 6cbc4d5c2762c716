#include <memory>

#include "cases.hpp"
#include "particles/walk.hpp"

namespace fewlabel::micro {
namespace {

using namespace particles;

constexpr Index kClasses = 4;
constexpr Index kDegree = 32;

// Each node links to those at 16 scattered offsets, in both directions. Three in four offsets keep the
// class, which is the node's number modulo 4. No layout can give such a graph locality.
SparseMatrix scattered_graph(Index nodes) {
  const Vector<Index> starts(nodes + 1);
  const Vector<Id> columns(nodes * kDegree);
  Random random(0, 0);
  for (Index node = 0; node <= nodes; ++node) starts[node] = node * kDegree;
  for (Index pair = 0; pair < kDegree / 2; ++pair) {
    const Index offset = (kClasses * (1 + random.below((nodes / kClasses) - 2))) + (pair % 4 == 0 ? 1 : 0);
    for (Index node = 0; node < nodes; ++node) {
      columns[(node * kDegree) + (2 * pair)] = static_cast<Id>((node + offset) % nodes);
      columns[(node * kDegree) + (2 * pair) + 1] = static_cast<Id>((node + nodes - offset) % nodes);
    }
  }
  return {.starts = starts,
          .columns = columns,
          .values = Vector<double>::filled(columns.size(), 1),
          .width = nodes};
}

// Moves of a walk that is under way, with a tenth of the nodes labelled and a fifth of those at random.
Workload moves(Index nodes) {
  constexpr Index kMoves = 100'000;
  Team team;
  const auto links = std::make_shared<Links>(build_links(scattered_graph(nodes), team));
  const auto codes = Vector<Id>::filled(nodes, -1);
  Random random(0, 1);
  for (const Id node : random.sample(nodes / 10, nodes)) {
    codes[node] = static_cast<Id>(random.below(5) == 0 ? random.below(kClasses) : node % kClasses);
  }
  const auto walk = std::make_shared<Walk>(*links, codes, kClasses, WalkOptions{}, random);
  for (Index done = 0; done < 30 * nodes;) done += walk->advance();
  return {kMoves, [links, walk] {
            for (Index done = 0; done < kMoves;) done += walk->advance();
          }};
}

Workload alias_tables() {
  const SparseMatrix graph = uniform_sparse(70'000, 70'000, kDegree);
  return {graph.values.size(), [=] {
            Team team;
            keep(build_links(graph, team));
          }};
}

const Register kCases{
    {"particles/move, 1,000 nodes", "move", [] { return moves(1'000); }},
    {"particles/move, 70,000 nodes", "move", [] { return moves(70'000); }},
    {"particles/move, 700,000 nodes", "move", [] { return moves(700'000); }},
    {"particles/alias tables", "link", alias_tables},
};

}  // namespace
}  // namespace fewlabel::micro
