#include "fewlabel/particles.hpp"

#include "convert.hpp"
#include "topics.hpp"

namespace fewlabel::bindings {

using namespace particles;

template <>
struct Fields<WalkOptions> {
  static auto of(auto& options) {
    return std::tie(options.p_greedy, options.delta_v, options.moves_per_node, options.until_stable,
                    options.seed);
  }
};

template <>
struct Fields<Territories> {
  static auto of(auto& territories) { return std::tie(territories.domination, territories.moves); }
};

template <>
struct Fields<WalkState> {
  static auto of(auto& state) {
    return std::tie(state.domination, state.distances, state.teams, state.positions, state.strengths,
                    state.picks);
  }
};

namespace {

void bind_particles(py::module_& module) {
  module.attr("MAX_TEAMS") = kMaxTeams;
  module.def("compete", [](const SparseMatrix& graph, const Matrix<const Id>& codes, Index classes,
                           const WalkOptions& options, const Run& run) {
    return call(run, [&](Team& team) { return compete(graph, codes, classes, options, team); });
  });
  module.def("inspect_walk", [](const SparseMatrix& graph, const Vector<const Id>& codes, Index classes,
                                const WalkOptions& options, Index sweeps, Index draws, const Run& run) {
    return call(
        run, [&](Team& team) { return inspect_walk(graph, codes, classes, options, sweeps, draws, team); });
  });
}

const Topic kTopic(bind_particles);

}  // namespace
}  // namespace fewlabel::bindings
