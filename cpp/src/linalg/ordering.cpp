#include "linalg/ordering.hpp"

#include <vector>

#include "linalg/prefetch.hpp"

namespace fewlabel {

Vector<Id> breadth_first_order(const SparseMatrix& graph, Team& team) {
  Vector<Id> order(graph.rows());
  std::vector<bool> seen(graph.rows());
  Index size = 0;
  const auto visit = [&](Id node) {
    if (seen[node]) return;
    seen[node] = true;
    order[size++] = node;
  };
  Id root = 0;
  for (Index head = 0; head < graph.rows(); ++head) {
    while (head == size) visit(root++);
    __builtin_prefetch(&graph.starts[order[std::min(head + 16, size - 1)]]);
    const Id upcoming = order[std::min(head + 8, size - 1)];
    prefetch(graph.columns.data() + graph.starts[upcoming],
             graph.starts[upcoming + 1] - graph.starts[upcoming]);
    for (Index at = graph.starts[order[head]]; at < graph.starts[order[head] + 1]; ++at)
      visit(graph.columns[at]);
    if (head % 2048 == 0) team.checkpoint();
  }
  return order;
}

}  // namespace fewlabel
