#include "fewlabel/forest.hpp"

#include "convert.hpp"
#include "topics.hpp"

namespace fewlabel::bindings {

template <>
struct Fields<forest::Trees> {
  static auto of(auto& trees) {
    return std::tie(trees.roots, trees.columns, trees.thresholds, trees.children, trees.codes, trees.classes);
  }
};

template <>
struct Fields<forest::Options> {
  static auto of(auto& options) {
    return std::tie(options.rounds, options.tries, options.most_rows, options.seed);
  }
};

template <>
struct Fields<forest::Grown> {
  static auto of(auto& grown) { return std::tie(grown.trees, grown.held_out); }
};

namespace {

void bind_forest(py::module_& module) {
  module.def("grow_forest", [](const Matrix<const float>& rows, const Vector<const Id>& codes, Index classes,
                               const forest::Options& options, const Run& run) {
    return call(run, [&](Team& team) { return forest::grow(rows, codes, classes, options, team); });
  });
  module.def("vote_forest", [](const forest::Trees& trees, const Matrix<const float>& rows, const Run& run) {
    return call(run, [&](Team& team) { return forest::vote(trees, rows, team); });
  });
}

const Topic kTopic(bind_forest);

}  // namespace
}  // namespace fewlabel::bindings
