#include "fewlabel/forest.hpp"

#include "cases.hpp"

namespace fewlabel::micro {
namespace {

// Trees grown on some labelled rows of 64 columns vote on 20,000. Small ones are swept, large ones descended.
Workload voting(Index labels) {
  const Matrix<const float> labeled = uniform_matrix(labels, 64);
  const Vector<Id> codes(labeled.rows());
  for (Index row = 0; row < codes.size(); ++row) codes[row] = static_cast<Id>(9.9F * labeled(row, 0));
  Team setup;
  const forest::Trees trees =
      forest::grow(labeled, codes, 10, {.rounds = 16, .tries = 8, .most_rows = labels}, setup).trees;
  const Matrix<const float> rows = uniform_matrix(20000, 64, 1);
  return {rows.rows() * trees.roots.size(), [=] {
            Team team;
            keep(forest::vote(trees, rows, team));
          }};
}

const Register kCases{
    {"auto/trees' votes, 100 labels", "vote", [] { return voting(100); }},
    {"auto/trees' votes, 3,000 labels", "vote", [] { return voting(3000); }},
};

}  // namespace
}  // namespace fewlabel::micro
