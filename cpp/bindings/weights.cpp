#include "fewlabel/weights.hpp"

#include "convert.hpp"
#include "fewlabel/layout.hpp"
#include "topics.hpp"

namespace fewlabel::bindings {
namespace {

void bind_weights(py::module_& module) {
  module.def("symmetrize", [](const SparseMatrix& directed, double mutual, double one_way, const Run& run) {
    return call(run, [&](Team& team) { return symmetrize(directed, mutual, one_way, team); });
  });
  module.def("excess_weights", [](const Matrix<const double>& distances, double decay, const Run& run) {
    return call(run, [&](Team& team) { return excess_weights(distances, decay, team); });
  });
  module.def("layout_gradient",
             [](const SparseMatrix& affinities, const Matrix<const float>& places, const Run& run) {
               return call(run, [&](Team& team) { return layout_gradient(affinities, places, team); });
             });
}

const Topic kTopic(bind_weights);

}  // namespace
}  // namespace fewlabel::bindings
