#include "fewlabel/lapsvm.hpp"

#include "convert.hpp"
#include "points.hpp"
#include "topics.hpp"

namespace fewlabel::bindings {

using namespace lapsvm;

template <>
struct Fields<Kernel> {
  static auto of(auto& kernel) { return std::tie(kernel.linear, kernel.origin, kernel.scale); }
};

template <>
struct Fields<LapSvmProblem> {
  static auto of(auto& problem) {
    return std::tie(problem.points, problem.kernel, problem.weights, problem.labeled, problem.targets,
                    problem.tested, problem.graph_weights, problem.ridges);
  }
};

template <>
struct Fields<LapSvmFit> {
  static auto of(auto& fit) {
    return std::tie(fit.coefficients, fit.biases, fit.scores, fit.held_out, fit.graph_choice,
                    fit.ridge_choice, fit.gamma, fit.steps, fit.converged);
  }
};

template <>
struct Fields<Expansion> {
  static auto of(auto& expansion) {
    return std::tie(expansion.centres, expansion.kernel, expansion.coefficients, expansion.biases);
  }
};

template <>
struct Fields<ChainSample> {
  static auto of(auto& sample) {
    return std::tie(sample.rows, sample.proposals, sample.accepted, sample.filled);
  }
};

namespace {

void bind_lapsvm(py::module_& module) {
  module.def("fit_exact_lapsvm", [](const LapSvmProblem& problem, const Run& run) {
    return call(run, [&](Team& team) { return fit_exact_lapsvm(problem, team); });
  });
  module.def("fit_nystrom_lapsvm", [](const LapSvmProblem& problem, const Vector<const Id>& landmarks,
                                      Index smoothing, const Run& run) {
    return call(run, [&](Team& team) { return fit_nystrom_lapsvm(problem, landmarks, smoothing, team); });
  });
  module.def("evaluate_expansion", [](const Expansion& expansion, const AnyPoints& queries, double tolerance,
                                      const Run& run) {
    return call(run, [&](Team& team) { return evaluate_expansion(expansion, queries, tolerance, team); });
  });
  module.def("run_chain", [](const Vector<const double>& energies, Index count, Index burn_in,
                             std::uint64_t seed, const Run& run) {
    return call(run, [&](Team& team) { return run_chain(energies, count, burn_in, seed, team); });
  });
}

const Topic kTopic(bind_lapsvm);

}  // namespace
}  // namespace fewlabel::bindings
